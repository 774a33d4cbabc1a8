//! Sorted tables. A row that keeps its place is patched. A chunk that gains or loses rows is
//! written afresh, and split or merged to keep chunks near their size.

use std::ops::Range;

use smallvec::SmallVec;

use super::chunks::Run;
use super::draft::Draft;
use super::patch::Patch;
use super::plan::Plan;
use crate::catalog::definition::{Definition, WHOLE_ORDER};
use crate::catalog::packed::PackedRow;
use crate::column::Fit;
use crate::error::Result;
use crate::os::mapping::WordExt;
use crate::protocol::hints::Hint;
use crate::read::reader::{Placed, StoredRow, column_of};
use crate::record::Fate;
use crate::storage::chunk::Chunk;

/// Needs no allocation in a write of a row or two.
type Few<T> = SmallVec<[T; 8]>;

/// A row that goes before the row at `before`, counted as the table was.
#[derive(Clone, Copy)]
struct Arrival<'r> {
    before: u64,
    row: PackedRow<'r>,
}

/// A row that leaves its position.
#[derive(Clone, Copy)]
struct Departure {
    position: u64,
    hash: u32,
}

impl<'a> Draft<'a, '_> {
    pub(super) fn change_sorted(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        bytes: &[u8],
        fate: Fate,
    ) -> Result<()> {
        let row = |offset: usize| definition.layout.row(&bytes[offset..]);
        let compare = |a: PackedRow, b| definition.compare(&a, b, WHOLE_ORDER, &mut Vec::new());
        let (mut departures, mut arrivals) = (Few::new(), Few::new());
        for change in &plan.changes {
            if let Some((old, position)) = change.old {
                self.tell_row(
                    if change.new.is_some() {
                        Fate::Removed
                    } else {
                        fate
                    },
                    position,
                    row(old),
                );
                if let Some(new) = change
                    .new
                    .filter(|&new| compare(row(old), row(new)).is_eq())
                {
                    plan.patches.push(Patch { position, old, new });
                    continue;
                }
                departures.push(Departure {
                    position,
                    hash: change.hash,
                });
            }
            arrivals.extend(change.new.map(|new| Arrival {
                before: 0,
                row: row(new),
            }));
        }
        plan.patches.sort_unstable_by_key(|patch| patch.position);
        departures.sort_unstable_by_key(|departure| departure.position);
        // Stable, and after their equals: rows with no key tie by arrival.
        arrivals.sort_by(|a, b| compare(a.row, b.row));
        let (reader, mut before) = (self.reader(definition), 0);
        for arrival in &mut arrivals {
            let spill = &mut self.buffers.spill;
            before = reader.partition_point(before, |it| {
                definition
                    .compare(it, arrival.row, WHOLE_ORDER, spill)
                    .is_le()
            });
            arrival.before = before;
        }

        let left_before = |position| departures.partition_point(|it| it.position < position) as u64;
        for (earlier, arrival) in (0..).zip(&arrivals) {
            self.tell_row(
                Fate::Added,
                arrival.before - left_before(arrival.before) + earlier,
                arrival.row,
            );
        }
        for &Patch { position, new, .. } in &plan.patches {
            let came_before = arrivals.partition_point(|it| it.before <= position) as u64;
            self.tell_row(
                Fate::Added,
                position - left_before(position) + came_before,
                row(new),
            );
        }
        self.patch(definition, &plan.patches, bytes)?;
        self.splice(definition, &departures, &arrivals)
    }

    /// Works from the last chunk to the first, so that the positions still to come hold.
    fn splice(
        &mut self,
        definition: &Definition,
        mut departures: &[Departure],
        mut arrivals: &[Arrival],
    ) -> Result<()> {
        let (rows, mut shrunk) = (self.root.rows, Few::new());
        if rows == 0 {
            let runs: Few<Run> = arrivals
                .iter()
                .map(|arrival| Run::New(arrival.row))
                .collect();
            return self.rebuild(definition, None, &runs);
        }
        while let Some(last) = departures
            .last()
            .map(|it| it.position)
            .max(arrivals.last().map(|it| it.before))
        {
            let placed = self.locate(definition, last.min(rows - 1));
            let (leaving, coming);
            (departures, leaving) =
                departures.split_at(departures.partition_point(|it| it.position < placed.start));
            (arrivals, coming) =
                arrivals.split_at(arrivals.partition_point(|it| it.before < placed.start));
            if definition.is_indexed {
                let id = placed.chunk.header.id.get();
                leaving
                    .iter()
                    .try_for_each(|it| self.drop_hint(Hint::new(it.hash, id)))?;
            }
            let len = placed.rows + coming.len() as u64 - leaving.len() as u64;
            let at_end = coming
                .first()
                .is_some_and(|first| first.before == placed.end());
            if at_end && leaving.is_empty() && len <= definition.structure.chunk_rows {
                let placed = self.open(placed)?;
                self.push_rows(
                    definition,
                    placed.chunk,
                    placed.rows as usize,
                    coming.iter().map(|it| it.row),
                )?;
                self.put(&placed, placed.chunk, len)?;
                self.hint_rows(
                    definition,
                    placed.chunk,
                    placed.rows as usize..len as usize,
                    None,
                )?;
                continue;
            }
            self.rebuild(definition, Some(placed), &runs_of(&placed, leaving, coming))?;
            if (1..=definition.structure.chunk_rows / 4).contains(&len) && !leaving.is_empty() {
                // Counted from the end, which the changes still to come do not move.
                shrunk.push(self.root.rows - placed.start);
            }
        }
        shrunk
            .into_iter()
            .try_for_each(|from_end| self.merge_around(definition, self.root.rows - from_end))
    }

    /// Replaces a chunk, if there is one, by as many as `runs` need. The first takes its id.
    fn rebuild(
        &mut self,
        definition: &Definition,
        old: Option<Placed<'a>>,
        runs: &[Run],
    ) -> Result<()> {
        let total: usize = runs.iter().map(Run::len).sum();
        let count = total.div_ceil(definition.structure.chunk_rows as usize);
        let mut pending: Few<Run> = runs.iter().rev().cloned().collect();
        let mut position = old.map_or(0, |old| old.start);
        for index in 0..count {
            let len = total * (index + 1) / count - total * index / count;
            let runs = take_rows(&mut pending, len);
            let chunk = self.new_chunk(definition)?;
            if let Some(old) = old {
                chunk.inherit(old.chunk);
                self.age(chunk);
            }
            for column in 0..definition.columns.len() {
                let source = column_of(old.map_or(chunk, |old| old.chunk), definition, column);
                self.write_column(definition, (chunk, column), source, &runs)?;
            }
            match &old {
                Some(old) if index == 0 => self.put(old, chunk, len as u64)?,
                _ => self.insert(position, chunk, len as u64)?,
            }
            let mut at = 0;
            for run in &runs {
                let came_from = old
                    .filter(|_| matches!(run, Run::Old(_)))
                    .map(|old| old.chunk.header.id.get());
                self.hint_rows(definition, chunk, at..at + run.len(), came_from)?;
                at += run.len();
            }
            position += len as u64;
        }
        match old {
            Some(old) if count == 0 => self.remove(&old),
            Some(old) => old.chunk.release(self.space),
            None => Ok(()),
        }
    }

    /// Points the index at some rows of a chunk, and away from the chunk they came from.
    fn hint_rows(
        &mut self,
        definition: &Definition,
        chunk: Chunk,
        rows: Range<usize>,
        came_from: Option<u64>,
    ) -> Result<()> {
        let (id, seed) = (chunk.header.id.get(), self.hash_seed());
        if !definition.is_indexed || came_from == Some(id) {
            return Ok(());
        }
        self.reserve_hints(rows.len() as u64)?;
        for index in rows {
            let hash = definition.hash_key(
                &StoredRow {
                    chunk,
                    definition,
                    index,
                },
                seed,
                &mut self.buffers.spill,
            );
            self.add_hint(Hint::new(hash, id))?;
            if let Some(id) = came_from {
                self.drop_hint(Hint::new(hash, id))?;
            }
        }
        Ok(())
    }

    /// Joins the chunk at `position` to a neighbour, if the two leave room to grow.
    fn merge_around(&mut self, definition: &Definition, position: u64) -> Result<()> {
        let small = self.locate(definition, position);
        let before = (small.start > 0).then(|| (self.locate(definition, small.start - 1), small));
        let after =
            (small.end() < self.root.rows).then(|| (small, self.locate(definition, small.end())));
        let fits = |(left, right): &(Placed, Placed)| {
            left.rows + right.rows <= definition.structure.chunk_rows * 3 / 4
        };
        let Some((left, right)) = before.filter(fits).or(after.filter(fits)) else {
            return Ok(());
        };

        let left = self.open(left)?;
        let (len, more) = (left.rows as usize, right.rows as usize);
        for (index, column) in definition.columns.iter().enumerate() {
            let source = column_of(right.chunk, definition, index);
            let (mut sink, scratch) = self.sink_of(definition, left.chunk, index, len)?;
            let fit = match source.is_blank() {
                true => column.shape.try_push_nulls(&mut sink, more, scratch)?,
                false => column.shape.extend(&mut sink, &source, 0..more, scratch)?,
            };
            if fit == Fit::Full {
                self.truncate_chunk(definition, left.chunk, len)?;
                return self.put(&left, left.chunk, left.rows);
            }
        }
        let oldest = [left, right].map(|it| it.chunk.header.oldest_time.get() as i64);
        left.chunk
            .header
            .oldest_time
            .set(oldest[0].min(oldest[1]) as u64);
        self.remove(&right)?;
        self.put(&left, left.chunk, left.rows + right.rows)?;
        self.hint_rows(
            definition,
            left.chunk,
            len..len + more,
            Some(right.chunk.header.id.get()),
        )
    }
}

/// What a chunk holds once some rows have left and others have come.
fn runs_of<'r>(placed: &Placed, leaving: &[Departure], coming: &[Arrival<'r>]) -> Few<Run<'r>> {
    let (mut runs, mut next) = (Few::new(), 0);
    let mut leaving = leaving
        .iter()
        .map(|it| placed.index(it.position))
        .peekable();
    let stops = coming
        .iter()
        .map(|it| (placed.index(it.before), Some(it.row)));
    for (stop, row) in stops.chain([(placed.rows as usize, None)]) {
        while let Some(gone) = leaving.next_if(|&gone| gone < stop) {
            runs.push(Run::Old(next..gone));
            next = gone + 1;
        }
        runs.push(Run::Old(next..stop));
        next = stop;
        runs.extend(row.map(Run::New));
    }
    runs.retain(|run| run.len() > 0);
    runs
}

/// Takes runs of `len` rows in all off a stack.
fn take_rows<'r>(stack: &mut Few<Run<'r>>, mut len: usize) -> Few<Run<'r>> {
    let mut taken = Few::new();
    while len > 0
        && let Some(mut run) = stack.pop()
    {
        if let Run::Old(rows) = &mut run
            && rows.len() > len
        {
            stack.push(Run::Old(rows.start + len..rows.end));
            rows.end = rows.start + len;
        }
        len -= run.len();
        taken.push(run);
    }
    taken
}
