//! Moving a range of keys without moving any row.

use super::draft::Draft;
use crate::catalog::definition::Definition;
use crate::catalog::packed::{Cells, integer};
use crate::column::Fit;
use crate::error::{Result, corrupt, invalid};
use crate::read::reader::StoredRow;
use crate::record::{Entry, Shift};
use crate::value::type_name;

impl Draft<'_, '_> {
    pub(super) fn shift(
        &mut self,
        definition: &Definition,
        Shift { first, last, by }: Shift,
    ) -> Result<()> {
        let (column, descending) = match (definition.key(), &definition.structure.order[..]) {
            (&[key], &[(column, descending)])
                if key == column
                    && definition.field(key).data_type().is_integer()
                    && !definition.columns[key].takes_null =>
            {
                (column, descending)
            }
            _ => {
                return Err(invalid!(
                    "shift needs a table that is sorted by its one integer key, with no nulls"
                ));
            }
        };
        if first > last {
            return Err(invalid!(
                "the shift's first key, {first}, is above its last, {last}"
            ));
        }
        let data_type = definition.field(column).data_type();
        let (signed, width) = (
            data_type.is_signed_integer(),
            data_type.primitive_width().unwrap_or(8),
        );
        let key_of = |row: &StoredRow| {
            row.with_cell(column, &mut Vec::new(), |cell| {
                integer(cell.unwrap_or_default(), signed)
            })
        };
        let precedes = |a: i128, b: i128| if descending { a > b } else { a < b };

        let reader = self.reader(definition);
        let (front, back) = if descending {
            (last, first)
        } else {
            (first, last)
        };
        let start = reader.partition_point(0, |row| precedes(key_of(row), front));
        let end = reader.partition_point(start, |row| !precedes(back, key_of(row)));
        if start == end || by == 0 {
            return Ok(());
        }
        let key_at = |position| key_of(&reader.row(position));
        let moved = |key: i128| {
            let fits = |moved: &i128| integer(&moved.to_le_bytes()[..width], signed) == *moved;
            let overflow = || {
                invalid!(
                    "key {key} shifted by {by} does not fit {}",
                    type_name(data_type)
                )
            };
            key.checked_add(by).filter(fits).ok_or_else(overflow)
        };
        let (front, back) = (key_at(start), key_at(end - 1));
        let (new_front, new_back) = (moved(front)?, moved(back)?);
        let passed_ahead = start
            .checked_sub(1)
            .map(key_at)
            .filter(|&key| !precedes(key, new_front));
        let passed_behind = (end < reader.rows)
            .then(|| key_at(end))
            .filter(|&key| !precedes(new_back, key));
        if let Some(key) = passed_ahead.or(passed_behind) {
            return Err(invalid!(
                "shifting keys {first} to {last} by {by} would reach key {key}, and so reorder rows"
            ));
        }

        self.begin_step();
        self.tell(Entry::Shift(Shift {
            first: front.min(back),
            last: front.max(back),
            by,
        }));
        let (shape, mut position) = (&definition.columns[column].shape, start);
        while position < end {
            let placed = self.open(self.locate(definition, position))?;
            let (mut sink, scratch) =
                self.sink_of(definition, placed.chunk, column, placed.rows as usize)?;
            for position in position..end.min(placed.end()) {
                let cell = (key_of(&placed.row(definition, position)) + by).to_le_bytes();
                if shape.overwrite(
                    &mut sink,
                    placed.index(position),
                    Some(&cell[..width]),
                    scratch,
                )? == Fit::Full
                {
                    return Err(corrupt!("its key column cannot be overwritten"));
                }
            }
            self.put(&placed, placed.chunk, placed.rows)?;
            position = placed.end();
        }
        Ok(())
    }
}
