//! Append tables. Their chunks may end early: when they are large in bytes, mostly expired, or
//! out of dictionary indices.

use std::ops::Range;

use super::chunks::overflow;
use super::draft::{Draft, Telling};
use super::finish::COPIED_BYTES;
use super::staged::{Columns, Write, value_refused};
use crate::catalog::definition::Definition;
use crate::catalog::policy::time_in;
use crate::column::{Fit, Input, Shape};
use crate::error::Result;
use crate::limits;
use crate::os::mapping::WordExt;
use crate::read::reader::Placed;
use crate::record::{Entry, Fate};
use crate::storage::chunk::Chunk;

const CHUNK_BYTES: u64 = 64 << 20;
/// A chunk with this many expired rows, and no more live ones, makes way for a new one.
const EXPIRED_ROWS: u64 = 1024;

impl<'a> Draft<'a, '_> {
    #[inline(never)]
    pub(super) fn append_rows(
        &mut self,
        definition: &Definition,
        writes: &[Write],
        bytes: &[u8],
    ) -> Result<()> {
        let row = |write: &Write| definition.layout.row(&bytes[write.row..]);
        writes
            .iter()
            .for_each(|write| self.note_time_of(row(write)));
        // These rows are packed already, which spares reading them back for the record.
        let record = &mut self.buffers.record;
        if self.told_rows.take() == Some(self.root.rows) && bytes.len() as u64 <= COPIED_BYTES {
            for (position, write) in (self.root.rows..).zip(writes) {
                Entry::Row {
                    fate: Fate::Added,
                    position,
                    row: row(write),
                }
                .write(record);
            }
            self.told_rows = Some(self.root.rows + writes.len() as u64);
        }
        self.append(
            definition,
            writes.len(),
            |rows| {
                writes[rows]
                    .iter()
                    .map(|write| row(write).bytes.len())
                    .sum()
            },
            |draft, chunk, len, rows| {
                draft.push_columns(definition, (chunk, 0, len), writes[rows].iter().map(row))
            },
        )
    }

    pub(super) fn append_columns(
        &mut self,
        definition: &Definition,
        columns: &Columns,
    ) -> Result<()> {
        let shape = |column: usize| &definition.columns[column].shape;
        if let Some(clock) = self.clock
            && let Some(input) = &columns.inputs[clock.column]
        {
            for row in 0..columns.rows {
                if let Some(time) = input
                    .cell(shape(clock.column), row, &mut Vec::new())
                    .map(time_in)
                {
                    self.note_time(time);
                }
            }
        }
        let given = || {
            columns
                .inputs
                .iter()
                .enumerate()
                .filter_map(|(at, input)| Some((at, input.as_ref()?)))
        };
        self.append(
            definition,
            columns.rows,
            |rows| {
                given()
                    .map(|(column, input)| input.bytes(shape(column), rows.clone()))
                    .sum()
            },
            |draft, chunk, len, rows| {
                for (column, input) in columns.inputs.iter().enumerate() {
                    let (mut sink, scratch) = draft.sink_of(definition, chunk, column, len)?;
                    let shape = shape(column);
                    let fit = match input {
                        // A row that is larger than a chunk comes alone.
                        Some(input)
                            if rows.len() == 1 && is_past_limit(input, shape, rows.start) =>
                        {
                            return Err(value_refused(definition, column));
                        }
                        Some(input) => shape.extend(&mut sink, input, rows.clone(), scratch)?,
                        None => shape.try_push_nulls(&mut sink, rows.len(), scratch)?,
                    };
                    if fit == Fit::Full {
                        return Ok(Some(column));
                    }
                }
                Ok(None)
            },
        )
    }

    /// `extend` adds some of the `count` rows to a chunk of a given length, or names the column
    /// that they do not fit.
    #[inline(always)]
    pub(super) fn append(
        &mut self,
        definition: &Definition,
        count: usize,
        bytes_of: impl Fn(Range<usize>) -> usize,
        mut extend: impl FnMut(&mut Self, Chunk<'a>, usize, Range<usize>) -> Result<Option<usize>>,
    ) -> Result<()> {
        let chunk_rows = definition.structure.chunk_rows as usize;
        let (mut done, mut most, mut tail_is_full) = (0, chunk_rows, false);
        self.expect_rows(definition, count);
        while done < count {
            let tail = self.open_tail(definition, tail_is_full)?;
            if tail.rows == 0 || count > 1 {
                self.reserve_tail(definition, tail.chunk, tail.start)?;
            }
            let len = tail.index(tail.end());
            let mut take = (count - done).min(chunk_rows - len).min(most);
            let mut bytes = bytes_of(done..done + take) as u64;
            while take > 1 && bytes > CHUNK_BYTES {
                take /= 2;
                bytes = bytes_of(done..done + take) as u64;
            }
            let full = extend(self, tail.chunk, len, done..done + take)?;
            tail_is_full = full.is_some();
            match (full, tail.rows) {
                (Some(column), 0) if take == 1 => return Err(overflow(definition, column)),
                (Some(_), 0) => {
                    tail.chunk.release(self.space)?;
                    most = take / 2;
                }
                (Some(_), rows) => {
                    self.truncate_chunk(definition, tail.chunk, len)?;
                    self.put(&tail, tail.chunk, rows)?;
                }
                (None, rows) => {
                    let total = &tail.chunk.header.bytes;
                    total.set(total.get() + bytes);
                    done += take;
                    if len + take == chunk_rows || total.get() >= CHUNK_BYTES {
                        tail.chunk
                            .block_slots()
                            .try_for_each(|slot| self.space.seal_block(slot))?;
                    }
                    match rows {
                        0 => self.insert(tail.start, tail.chunk, take as u64)?,
                        _ => self.put(&tail, tail.chunk, rows + take as u64)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// The last chunk if it has room, or else a new one, which has no rows.
    #[inline]
    fn open_tail(&mut self, definition: &Definition, is_full: bool) -> Result<Placed<'a>> {
        if self.root.rows > 0 && !is_full {
            let last = self.locate(definition, self.root.rows - 1);
            if has_room(definition, last.chunk, last.rows, (0, 0)) {
                return self.open(last);
            }
        }
        Ok(Placed {
            chunk: self.new_chunk(definition)?,
            start: self.root.rows,
            rows: 0,
        })
    }

    /// Keeps only the first `len` rows.
    pub(super) fn cut_back(&mut self, definition: &Definition, len: u64) -> Result<()> {
        if let Telling::Remaining(remaining) = &mut self.telling {
            remaining.end = remaining.end.min(len);
        }
        self.told_rows = None;
        self.truncate(definition, len)
    }

    /// Expires the first `count` rows. Nothing may change the rows after this.
    pub(super) fn expire_front(&mut self, definition: &Definition, mut count: u64) -> Result<()> {
        if let Telling::Remaining(remaining) = &mut self.telling {
            remaining.start = count.min(remaining.end);
        }
        self.told_rows.take_if(|_| count > 0);
        self.root.expired_rows += count;
        while count > 0 {
            let first = self.locate(definition, 0);
            if count < first.rows {
                let placed = self.open(first)?;
                placed
                    .chunk
                    .header
                    .skip
                    .set(placed.chunk.header.skip.get() + count);
                return self.put(&placed, placed.chunk, placed.rows - count);
            }
            count -= first.rows;
            self.remove(&first)?;
        }
        Ok(())
    }
}

/// Builds the cell only if its buffers are large enough to matter.
fn is_past_limit(input: &Input, shape: &Shape, row: usize) -> bool {
    input.bytes(shape, row..row + 1) > limits::VALUE_BYTES
        && input
            .cell(shape, row, &mut Vec::new())
            .is_some_and(|cell| cell.len() > limits::VALUE_BYTES)
}

/// Whether the last chunk, which has `rows`, could take this much more and still not be complete.
#[inline(always)]
pub(super) fn has_room(
    definition: &Definition,
    chunk: Chunk,
    rows: u64,
    (more_rows, more_bytes): (u64, u64),
) -> bool {
    let skip = chunk.header.skip.get();
    skip + rows + more_rows < definition.structure.chunk_rows
        && chunk.header.bytes.get() + more_bytes < CHUNK_BYTES
        && skip < rows.max(EXPIRED_ROWS)
}
