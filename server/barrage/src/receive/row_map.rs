//! The row keys that a stream has named so far.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Result, invalid};
use crate::wire::row_set::RowSet;
use crate::wire::shifts::Shift;

/// Rows with consecutive keys and, if the map numbers its rows, consecutive numbers.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub key: u64,
    pub rows: u64,
    pub number: u64,
}

impl Run {
    pub fn keys(&self) -> Range<u64> {
        self.key..self.key + self.rows
    }

    pub fn numbers(&self) -> Range<u64> {
        self.number..self.number + self.rows
    }

    fn within(self, keys: &Range<u64>) -> Self {
        let (key, end) = (self.key.max(keys.start), self.keys().end.min(keys.end));
        Self {
            key,
            rows: end.saturating_sub(key),
            number: self.number + (key - self.key),
        }
    }
}

/// A set of row keys, each perhaps with a number that follows its row through shifts. A call costs
/// the runs that it touches, however many rows they have.
pub(super) struct RowMap {
    runs: BTreeMap<u64, Run>,
    rows: u64,
    is_numbered: bool,
}

impl RowMap {
    pub fn new(is_numbered: bool) -> Self {
        Self {
            runs: BTreeMap::new(),
            rows: 0,
            is_numbered,
        }
    }

    pub fn len(&self) -> u64 {
        self.rows
    }

    /// Its runs, cut to a range of keys.
    pub fn within(&self, keys: Range<u64>) -> impl Iterator<Item = Run> {
        let before = self.runs.range(..keys.start).next_back();
        let runs = before.into_iter().chain(self.runs.range(keys.clone()));
        runs.map(move |(_, run)| run.within(&keys))
            .filter(|run| run.rows > 0)
    }

    /// The runs of a set of keys, all of which must be there.
    pub fn find(&self, keys: &RowSet) -> Result<Vec<Run>> {
        let runs = keys
            .ranges()
            .iter()
            .flat_map(|range| self.within(range.clone()));
        let runs: Vec<Run> = runs.collect();
        if rows_in(&runs) != keys.len() {
            return Err(invalid!(
                "an update modifies a row that the stream does not have"
            ));
        }
        Ok(runs)
    }

    /// Removes whichever of the keys are there.
    pub fn remove(&mut self, keys: Range<u64>) -> Vec<Run> {
        let removed: Vec<Run> = self.within(keys).collect();
        for part in &removed {
            let (_, &whole) = (self.runs.range(..=part.key).next_back()).expect("a run holds it");
            self.runs.remove(&whole.key);
            for rest in [0..part.key, part.keys().end..u64::MAX].map(|keys| whole.within(&keys)) {
                if rest.rows > 0 {
                    self.runs.insert(rest.key, rest);
                }
            }
            self.rows -= part.rows;
        }
        removed
    }

    pub fn insert(&mut self, mut run: Run) -> Result<()> {
        if let Some(taken) = self.within(run.keys()).next() {
            return Err(invalid!(
                "an update adds row key {}, which is in use",
                taken.key
            ));
        }
        self.rows += run.rows;
        let continues = |a: &Run, b: &Run| {
            a.keys().end == b.key && (!self.is_numbered || a.numbers().end == b.number)
        };
        if let Some(&after) = self
            .runs
            .get(&run.keys().end)
            .filter(|it| continues(&run, it))
        {
            self.runs.remove(&after.key);
            run.rows += after.rows;
        }
        match self.runs.range_mut(..run.key).next_back() {
            Some((_, before)) if continues(before, &run) => before.rows += run.rows,
            _ => drop(self.runs.insert(run.key, run)),
        }
        Ok(())
    }

    /// Applies shifts all at once, and returns those that moved a row, cut to the rows they moved.
    pub fn shift(&mut self, shifts: &[Shift]) -> Result<Vec<Shift>> {
        let (mut moving, mut tight) = (Vec::new(), Vec::new());
        for shift in shifts.iter().filter(|shift| shift.to != shift.first) {
            let runs = self.remove(shift.first..shift.last + 1);
            if let Some((front, back)) = runs.first().zip(runs.last()) {
                let (first, last) = (front.key, back.keys().end - 1);
                tight.push(Shift {
                    first,
                    last,
                    to: shift.moved(first),
                });
            }
            moving.extend(runs.iter().map(|&run| Run {
                key: shift.moved(run.key),
                ..run
            }));
        }
        for shift in &tight {
            let swept = shift.first.min(shift.to)..shift.last.max(shift.moved(shift.last)) + 1;
            if let Some(run) = self.within(swept).next() {
                return Err(invalid!(
                    "a shift would pass row key {}, and so reorder rows",
                    run.key
                ));
            }
        }
        moving.into_iter().try_for_each(|run| self.insert(run))?;
        Ok(tight)
    }

    /// Numbers the rows from zero in order, and returns their runs as they were.
    pub fn renumber(&mut self) -> Vec<Run> {
        let (mut old, mut number) = (Vec::new(), 0);
        for run in self.runs.values_mut() {
            old.push(*run);
            (run.number, number) = (number, number + run.rows);
        }
        old
    }
}

pub(super) fn rows_in(runs: &[Run]) -> u64 {
    runs.iter().map(|run| run.rows).sum()
}
