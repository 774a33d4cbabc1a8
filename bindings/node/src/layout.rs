//! Where each buffer of some rows lies, so that JavaScript can lay typed arrays over them.
//!
//! Buffers are grouped in regions, each of which becomes one `ArrayBuffer`: V8 takes far longer
//! over many external buffers than over one large one. Region 0 is a copy of all that is not in the
//! table's file. Each other region maps what the rows use of one segment of the file.

use std::ops::Range;

use arrow_buffer::{Buffer, ToByteSlice};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use napi::{Env, Unknown};
use napi_derive::napi;
use ticktable::{Rows, foreign};

use crate::error::{Coded, Result};
use crate::handles::Handle;
use crate::mapping;
use crate::rows::{self, Part};

/// No buffer crosses a multiple of this in the file, and no `ArrayBuffer` may be larger.
const SEGMENT_BYTES: u64 = 1 << 32;
/// Enough for any typed array.
const ALIGNMENT: u64 = 8;

#[napi(object, object_from_js = false)]
pub struct Layout<'env> {
    /// As `f64`s, for each batch its length, then each column's array: length, null count, number of buffers,
    /// number of children; each buffer as region, offset and bytes, validity first; each child.
    pub words: Unknown<'env>,
    pub regions: Vec<Unknown<'env>>,
    /// What to take from an offset to get a place in its region.
    pub bases: Vec<f64>,
}

struct Survey<'a> {
    rows: &'a Rows,
    shared: bool,
    words: Vec<f64>,
    private: Vec<u8>,
    spans: Vec<Range<u64>>,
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
        let same_segment = |span: &Range<u64>| span.start / SEGMENT_BYTES == start / SEGMENT_BYTES;
        let index = self.spans.iter().position(same_segment).unwrap_or_else(|| {
            self.spans.push(start..end);
            self.spans.len() - 1
        });
        let span = &mut self.spans[index];
        *span = span.start.min(start)..span.end.max(end);
        self.note([1 + index, offset as usize, buffer.len()]);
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
        spans: Vec::new(),
    };
    for batch in rows.batches().coded()? {
        survey.note([batch.num_rows()]);
        for column in batch.columns() {
            survey.array(&column.to_data());
        }
    }
    let mut regions = vec![mapping::copy(env, &survey.private)?];
    let mut bases = vec![0.0];
    for span in survey.spans {
        bases.push(span.start as f64);
        let Some(region) = mapping::share(env, foreign::map_private(&rows, span).coded()?)? else {
            return Ok(None);
        };
        regions.push(region);
    }
    Ok(Some(Layout {
        words: mapping::copy(env, survey.words.to_byte_slice())?,
        regions,
        bases,
    }))
}
