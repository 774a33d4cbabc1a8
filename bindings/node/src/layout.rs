//! Where each buffer of some rows lies, so that JavaScript can lay typed arrays over them.
//!
//! Buffers are grouped in regions. Region 0 is a copy of all that is not in the table's file. Each
//! other region is one mapping, which spans the buffers in one segment of the file. The bytes
//! between those belong to other versions, so JavaScript gets no buffer over a whole mapping.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_buffer::{Buffer, ToByteSlice};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use napi::{Env, Unknown};
use napi_derive::napi;
use ticktable::{Rows, foreign};

use crate::error::{Coded, Result};
use crate::handles::Handle;
use crate::mapping::{self, Serial};
use crate::rows::{self, Part};

/// No buffer crosses a multiple of this in the file, and no mapping may.
const SEGMENT_BYTES: u64 = 1 << 32;
/// Enough for any typed array.
const ALIGNMENT: u64 = 8;

#[napi(object, object_from_js = false)]
pub struct Layout<'env> {
    /// As `f64`s, for each batch its length, then each column's array: length, null count, number
    /// of buffers, number of children; each buffer as region, offset and bytes, validity first;
    /// each child.
    pub words: Unknown<'env>,
    pub copied: Unknown<'env>,
    pub shared: Vec<Region<'env>>,
}

#[napi(object, object_from_js = false)]
pub struct Region<'env> {
    /// Its number in `words`.
    pub index: u32,
    /// The mapping's first byte. It keeps the mapping, for `share_part`.
    pub buffer: Unknown<'env>,
    pub serial: Serial,
    /// What to take from an offset to get a place in the mapping.
    pub base: f64,
}

struct Survey<'a> {
    rows: &'a Rows,
    shared: bool,
    words: Vec<f64>,
    private: Vec<u8>,
    /// By the number of their region, which rises with the offset.
    spans: BTreeMap<u32, Range<u64>>,
}

impl Survey<'_> {
    fn array(&mut self, data: &ArrayData) {
        let (buffers, children) = (data.buffers(), data.child_data());
        self.note([
            data.len(),
            data.null_count(),
            1 + buffers.len(),
            children.len(),
        ]);
        // apache-arrow mishandles offsets. Of arrow's arrays only bitmaps have one, and they are
        // copied only where a slice starts inside a byte.
        match data.nulls() {
            Some(nulls) => self.buffer(&nulls.inner().sliced()),
            None => self.note([0; 3]),
        }
        for buffer in buffers {
            match data.data_type() {
                DataType::Boolean => self.buffer(&buffer.bit_slice(data.offset(), data.len())),
                _ => self.buffer(buffer),
            }
        }
        children.iter().for_each(|child| self.array(child));
    }

    fn buffer(&mut self, buffer: &Buffer) {
        if buffer.is_empty() {
            return self.note([0; 3]);
        }
        let Some(offset) = foreign::file_offset(self.rows, buffer).filter(|_| self.shared) else {
            let start = self.private.len().next_multiple_of(ALIGNMENT as usize);
            self.private.resize(start, 0);
            self.private.extend_from_slice(buffer);
            return self.note([0, start, buffer.len()]);
        };
        let (start, end) = (offset - offset % ALIGNMENT, offset + buffer.len() as u64);
        let index = 1 + (start / SEGMENT_BYTES) as u32;
        let span = self.spans.entry(index).or_insert(start..end);
        *span = span.start.min(start)..span.end.max(end);
        self.note([index as usize, offset as usize, buffer.len()]);
    }

    fn note<const N: usize>(&mut self, words: [usize; N]) {
        self.words.extend(words.map(|word| word as f64));
    }
}

/// Lays out rows, as a copy unless `shared`. Null if the runtime forbids sharing.
#[napi(catch_unwind)]
pub fn rows_layout(
    env: &Env,
    held: Handle,
    part: Part,
    shared: bool,
) -> Result<Option<Layout<'_>>> {
    let rows = rows::with(held, part, |rows| Ok(rows.clone()))?;
    let mut survey = Survey {
        rows: &rows,
        shared,
        words: Vec::new(),
        private: Vec::new(),
        spans: BTreeMap::new(),
    };
    for batch in rows.batches().coded()? {
        survey.note([batch.num_rows()]);
        for column in batch.columns() {
            survey.array(&column.to_data());
        }
    }
    let words = mapping::copy(env, survey.words.to_byte_slice())?;
    let copied = mapping::copy(env, &survey.private)?;
    Ok(share(env, &rows, survey.spans)?.map(|shared| Layout {
        words,
        copied,
        shared,
    }))
}

/// Maps what the rows use of each segment.
fn share<'env>(
    env: &'env Env,
    rows: &Rows,
    spans: BTreeMap<u32, Range<u64>>,
) -> Result<Option<Vec<Region<'env>>>> {
    let mut regions = Vec::new();
    for (index, span) in spans {
        let base = span.start as f64;
        let mapping = foreign::map_private(rows, span).coded()?;
        let Some((buffer, serial)) = mapping::share(env, mapping)? else {
            return Ok(None);
        };
        regions.push(Region {
            index,
            buffer,
            serial,
            base,
        });
    }
    Ok(Some(regions))
}
