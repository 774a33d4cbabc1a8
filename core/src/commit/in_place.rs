//! Appending rows that the caller writes straight into the table's memory.

use std::fmt;
use std::ops::Range;

use arrow_array::{ArrowPrimitiveType, PrimitiveArray};

use super::draft::Draft;
use super::staged::null_refused;
use crate::catalog::definition::{Definition, TableKind};
use crate::column::Lane;
use crate::error::{Result, invalid};
use crate::fault::contain;
use crate::input::ColumnRef;
use crate::os::mapping::Mapping;
use crate::read::reader::StoredRow;
use crate::storage::Offset;
use crate::storage::chunk::Chunk;
use crate::value::type_name;

/// Room in a table for some consecutive rows, which nobody else can see yet.
pub struct Slab<'s> {
    definition: &'s Definition,
    memory: &'s Mapping,
    rows: Range<usize>,
    is_taken: Vec<bool>,
    /// Makes room in a column, given its width.
    extend: &'s mut dyn FnMut(usize, usize) -> Result<Offset>,
}

impl<'s> Slab<'s> {
    /// Which rows these are, among those being appended.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// The values of a column of type `T`, which can be taken once. Write every one: until then
    /// they are leftover bytes. A column that is not taken is null.
    pub fn column<T: ArrowPrimitiveType>(
        &mut self,
        column: impl ColumnRef,
    ) -> Result<&'s mut [T::Native]> {
        let column = column.index_in(&self.definition.schema)?;
        let data_type = self.definition.field(column).data_type();
        let refusal = match (
            PrimitiveArray::<T>::is_compatible(data_type),
            self.is_taken[column],
        ) {
            (false, _) => invalid!(
                "it is {}, not {}",
                type_name(data_type),
                type_name(&T::DATA_TYPE)
            ),
            (_, true) => invalid!("it has been taken already"),
            _ => {
                return contain(|| {
                    let offset = (self.extend)(column, size_of::<T::Native>())?;
                    self.is_taken[column] = true;
                    // SAFETY: `extend` has just set these bytes aside, in a block that nobody can
                    // see. A column is taken once, and the draft leaves it alone during `'s`.
                    Ok(unsafe { self.memory.lend(offset, self.rows.len()) })
                });
            }
        };
        Err(self.definition.blame(column, refusal))
    }
}

impl fmt::Debug for Slab<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Slab")
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}

impl<'a> Draft<'a, '_> {
    pub fn append_in_place(
        &mut self,
        count: usize,
        fill: &mut dyn FnMut(&mut Slab) -> Result<()>,
    ) -> Result<()> {
        let definition = self.definition();
        if definition.kind != TableKind::Append {
            return Err(invalid!(
                "rows can be written in place only if it has no key and no order"
            ));
        }
        // Other threads may do the writing and outlast this one, so an heir must wait until the
        // whole process is gone.
        self.space.table.control().lock.sign(0, 0);
        let row_bytes: usize = definition
            .columns
            .iter()
            .filter_map(|it| it.plain_width)
            .sum();
        self.append(
            &definition,
            count,
            |rows| rows.len() * row_bytes,
            |draft, chunk, len, rows| {
                draft.fill_slab(&definition, (chunk, len), rows, fill)?;
                Ok(None)
            },
        )
    }

    fn fill_slab(
        &mut self,
        definition: &Definition,
        (chunk, len): (Chunk<'a>, usize),
        rows: Range<usize>,
        fill: &mut dyn FnMut(&mut Slab) -> Result<()>,
    ) -> Result<()> {
        let (memory, count) = (self.space.memory, rows.len());
        let mut extend = |column: usize, width: usize| {
            let (sink, _) = self.sink_of(definition, chunk, column, len)?;
            let slot = &sink.column.nodes[0].blocks[Lane::Values as usize];
            sink.space
                .make_writable(slot, (len * width) as u64, count * width)
        };
        let mut slab = Slab {
            definition,
            memory,
            rows,
            is_taken: vec![false; definition.columns.len()],
            extend: &mut extend,
        };
        fill(&mut slab)?;
        for (index, is_taken) in slab.is_taken.into_iter().enumerate() {
            let column = &definition.columns[index];
            let (mut sink, scratch) = self.sink_of(definition, chunk, index, len)?;
            match (is_taken, column.takes_null) {
                (true, _) => column.shape.finish_values(&mut sink, count)?,
                (false, true) => column.shape.push_nulls(&mut sink, count, scratch)?,
                (false, false) => return Err(null_refused(definition, index)),
            }
        }
        if let Some(clock) = self.clock {
            let row = |index| StoredRow {
                chunk,
                definition,
                index,
            };
            let times = (len..len + count).filter_map(|index| clock.time_of(&row(index)));
            times.for_each(|time| self.note_time(time));
            self.age(chunk);
        }
        Ok(())
    }
}
