//! Changing the columns, and going back to an earlier version.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::chunks::overflow;
use super::draft::{Draft, Telling};
use super::plan::{Plan, Step};
use super::staged::{Columns, Staged, Write, WriteKind};
use crate::catalog::definition::{Alteration, Definition, Structure, TableKind};
use crate::catalog::packed::Cells;
use crate::catalog::policy::Policy;
use crate::column::{Fit, Input};
use crate::crash::{self, Point};
use crate::error::{Result, invalid};
use crate::read::pin::VersionRef;
use crate::read::reader::{Reader, column_of};
use crate::storage::chunk::{Chunk, release_nodes};
use crate::storage::object;
use crate::storage::root::Root;
use crate::value::{cast, type_name};

impl Draft<'_, '_> {
    pub(super) fn alter(&mut self, alteration: &Alteration, plan: &mut Plan) -> Result<()> {
        let (old, newest) = (
            self.definition.clone(),
            self.clock.map(|it| (self.root.newest_time, it)),
        );
        let new = Arc::new(old.altered(alteration)?);
        match alteration {
            Alteration::Rename(..) => self.redefine(new.clone())?,
            Alteration::Cast(name, ..) if old.places_rows(old.index_of(name)?) => {
                self.reload(&old, new.clone(), plan)?
            }
            _ => {
                self.redefine(new.clone())?;
                self.reshape(&old, &new)?;
            }
        }
        match alteration {
            Alteration::Cast(..) => self.survey_times(&new, newest),
            _ => Ok(()),
        }
    }

    fn redefine(&mut self, definition: Arc<Definition>) -> Result<()> {
        self.clock = self.policy.clock(&definition)?;
        self.root.definition = self
            .space
            .replace_payload(self.root.definition, &definition.encode()?)?;
        self.definition = definition;
        self.telling = Telling::Reset;
        crash::reach(Point::Redefined);
        Ok(())
    }

    /// Gives each chunk the new columns. Only a cast touches any row.
    fn reshape(&mut self, old: &Definition, new: &Definition) -> Result<()> {
        let origins: Vec<_> = new
            .structure
            .ids
            .iter()
            .map(|&id| old.index_of_id(id))
            .collect();
        let mut position = 0;
        while position < self.root.rows {
            let placed = self.locate(old, position);
            let chunk = Chunk::new(self.space, new.nodes)?;
            chunk.inherit(placed.chunk);
            let mut carried = vec![false; old.columns.len()];
            for (column, origin) in origins
                .iter()
                .enumerate()
                .filter_map(|(at, it)| Some((at, (*it)?)))
            {
                let source = column_of(placed.chunk, old, origin);
                if old.field(origin).data_type() == new.field(column).data_type() {
                    let nodes = column_of(chunk, new, column).nodes.iter().zip(source.nodes);
                    nodes.for_each(|(to, from)| to.copy_from(from));
                    carried[origin] = true;
                } else if !source.is_blank() {
                    let array =
                        self.reader(old)
                            .copy_array(&placed, &(position..placed.end()), origin)?;
                    let array = cast(&array, new.field(column).data_type())
                        .map_err(|e| new.blame(column, e))?;
                    // Expired rows at the front need not survive the cast: they become nulls.
                    let (mut sink, scratch) =
                        self.sink_of(new, chunk, column, placed.index(position))?;
                    let shape = &new.columns[column].shape;
                    if shape.extend(&mut sink, &Input::new(&array), 0..array.len(), scratch)?
                        == Fit::Full
                    {
                        return Err(overflow(new, column));
                    }
                }
            }
            require_room_for_nulls(new, chunk, placed.index(placed.end()))?;
            for origin in (0..old.columns.len()).filter(|&origin| !carried[origin]) {
                release_nodes(self.space, column_of(placed.chunk, old, origin).nodes)?;
            }
            self.space.retire_twinned(placed.chunk.offset)?;
            self.put(&placed, chunk, placed.rows)?;
            position = placed.end();
        }
        Ok(())
    }

    /// Casts a key or sort column, which changes hashes and perhaps the order: every row is
    /// taken out and put in again.
    fn reload(&mut self, old: &Definition, new: Arc<Definition>, plan: &mut Plan) -> Result<()> {
        let (reader, mut staged) = (self.reader(old), Staged::default());
        for (placed, positions) in reader.chunks(0..reader.rows) {
            let arrays = (0..old.columns.len()).map(|column| {
                let array = reader.copy_array(&placed, &positions, column)?;
                cast(&array, new.field(column).data_type())
                    .map_err(|error| new.blame(column, error))
            });
            let batch = RecordBatch::try_new(new.schema.clone(), arrays.collect::<Result<_>>()?);
            staged.batch(
                &new,
                WriteKind::Append,
                &batch.map_err(|error| invalid!("{error}"))?,
            )?;
        }
        self.start_over(old, new.clone(), plan)?;
        self.write_rows(Step::new(&new, &staged.writes), plan, &mut staged.bytes)
    }

    /// Removes every row, and takes on other columns.
    fn start_over(
        &mut self,
        old: &Definition,
        new: Arc<Definition>,
        plan: &mut Plan,
    ) -> Result<()> {
        self.telling = Telling::Reset;
        match old.kind {
            TableKind::Append => self.cut_back(old, 0)?,
            _ => self.write_rows(Step::new(old, &[]).replacing(true), plan, &mut Vec::new())?,
        }
        self.redefine(new)
    }

    pub(super) fn rollback(&mut self, version: &VersionRef, plan: &mut Plan) -> Result<()> {
        let memory = self.space.memory;
        let past = Root::load(
            memory,
            version.resolve(memory, self.base, self.base_offset)?,
        );
        let (then, now) = (
            self.open.definition_of(memory, &past)?,
            self.definition.clone(),
        );
        if then.schema != now.schema || then.structure.ids != now.structure.ids {
            // Ids are never reused, or a subscription could follow the wrong column.
            let structure = Structure {
                next_id: now.structure.next_id,
                ..then.structure.clone()
            };
            self.start_over(
                &now,
                Arc::new(Definition::new(then.schema.clone(), structure)?),
                plan,
            )?;
        }
        let reader = Reader::new(memory, &then, &past);
        if then.kind == TableKind::Append {
            self.restore_appended(reader)?;
        } else {
            let mut bytes = Vec::new();
            let pack = |row| then.layout.pack(&row, &mut bytes, &mut self.buffers.spill);
            let whole = |row| Write {
                kind: WriteKind::Append,
                row,
                is_whole: true,
            };
            let writes: Vec<Write> = reader.rows(0..reader.rows).map(pack).map(whole).collect();
            self.write_rows(Step::new(&then, &writes).replacing(true), plan, &mut bytes)?;
        }
        self.root.positions = self
            .space
            .replace_payload(self.root.positions, object::payload(memory, past.positions))?;
        crash::reach(Point::RolledBack);
        // Whatever arrived after that version no longer makes its rows old.
        let same_clock = Policy::of(memory, &past)?.time_column == self.policy.time_column;
        self.survey_times(
            &then,
            self.clock
                .filter(|_| same_clock)
                .map(|clock| (past.newest_time, clock)),
        )
    }

    /// Keeps the rows that both versions start with, and copies the rest.
    fn restore_appended(&mut self, past: Reader) -> Result<()> {
        let (definition, present) = (past.definition, self.reader(past.definition));
        let (shortest, mut same) = (past.rows.min(present.rows), 0);
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        while same < shortest {
            let (a, b) = (past.chunk_at(same), present.chunk_at(same));
            let end = a.end().min(b.end());
            let differs = |&position: &u64| {
                let (a, b) = (a.row(definition, position), b.row(definition, position));
                (0..definition.columns.len()).any(|column| {
                    a.with_cell(column, &mut ours, |a| {
                        b.with_cell(column, &mut theirs, |b| a != b)
                    })
                })
            };
            let shared = a.chunk.offset == b.chunk.offset && a.start == b.start;
            same = if shared {
                end
            } else {
                (same..end).find(differs).unwrap_or(end)
            };
            if same < end {
                break;
            }
        }
        self.cut_back(definition, same)?;
        for (placed, positions) in past.chunks(same..past.rows) {
            let input = |column| {
                Ok(Some(Input::new(
                    &past.copy_array(&placed, &positions, column)?,
                )))
            };
            let inputs = (0..definition.columns.len())
                .map(input)
                .collect::<Result<_>>()?;
            let rows = (positions.end - positions.start) as usize;
            self.append_columns(
                definition,
                &Columns {
                    inputs,
                    rows,
                    batch: None,
                },
            )?;
        }
        Ok(())
    }
}

/// A blank column reads as one array of nulls, and becomes one when it is first written.
fn require_room_for_nulls(definition: &Definition, chunk: Chunk, len: usize) -> Result<()> {
    for (index, column) in definition.columns.iter().enumerate() {
        if column_of(chunk, definition, index).is_blank() && !column.shape.holds_nulls(len) {
            let data_type = type_name(definition.field(index).data_type());
            let cause = invalid!(
                "the {len} rows of one chunk do not fit one array of {data_type}; \
                 use wider run ends or shorter lists"
            );
            return Err(definition.blame(index, cause));
        }
    }
    Ok(())
}
