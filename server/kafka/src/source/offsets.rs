//! The offsets in a table's positions: `NAME:PARTITION` is the next one to read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Error, Result, anyhow, ensure};
use chrono::{DateTime, Utc};
use ticktable::{Table, Transaction, Version};
use ticktable_connect::{Failure, Progress};

use super::Source;
use crate::reader::Reader;

/// The table's offsets are not those that the load went by.
#[derive(Debug, thiserror::Error)]
#[error("another load or a rollback has moved the table's offsets")]
pub struct Moved;

#[derive(Clone, Copy)]
pub enum Start {
    Beginning,
    End,
    Time(DateTime<Utc>),
}

impl FromStr for Start {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let ago = || {
            let age = humantime::parse_duration(text).ok()?;
            let since_1970 = SystemTime::UNIX_EPOCH.elapsed().ok()?.saturating_sub(age);
            DateTime::from_timestamp_millis(since_1970.as_millis() as i64)
        };
        Ok(match text {
            "beginning" => Self::Beginning,
            "end" => Self::End,
            _ => Self::Time(text.parse().ok().or_else(ago).context(
                "give beginning, end, a time with its zone such as 2026-05-02T09:30:00Z, or an \
                 age such as 2h",
            )?),
        })
    }
}

pub struct Offsets {
    pub name: String,
    /// For each partition, the next message to load.
    pub next: Vec<i64>,
    /// What the table has, by partition.
    stored: BTreeMap<usize, i64>,
}

impl Offsets {
    pub fn read(name: String, table: Option<&Table>) -> Result<Self> {
        let stored = table.map(|table| stored(&name, table)).transpose()?;
        Ok(Self {
            name,
            next: Vec::new(),
            stored: stored.unwrap_or_default(),
        })
    }

    /// Finds where each partition goes on, given the offsets that it holds.
    pub fn start(
        &mut self,
        source: &Source,
        reader: &Reader,
        ranges: &[Range<i64>],
        progress: &Progress,
    ) -> Result<(), Failure> {
        let mut known = self.stored.clone();
        if known.is_empty() {
            let first = match source.first_offsets.get() {
                Some(first) => first.clone(),
                None => first_offsets(source.start, reader, ranges)?,
            };
            known.extend(first.iter().copied().enumerate());
            _ = source.first_offsets.set(first);
        }
        for (partition, Range { start, end }) in ranges.iter().cloned().enumerate() {
            // A partition that is not known has been added since, and all of it is new.
            let next = known.get(&partition).copied().unwrap_or(start);
            if (start..=end).contains(&next) {
                self.next.push(next);
                continue;
            }
            let gap = format!(
                "the table goes on at offset {next} of partition {partition}, which now reaches \
                 from {start} to {end}"
            );
            if next > end {
                let advice = "if the topic was made again, read it under a new --source-name";
                return Err(Failure::lasting(anyhow!("{gap}; {advice}")));
            }
            if !source.skip_missing {
                let advice = "to go on with its oldest message, pass --skip-missing";
                return Err(Failure::lasting(anyhow!("{gap}; {advice}")));
            }
            progress.say(&format!("{gap}; going on at {start}"));
            self.next.push(start);
        }
        Ok(())
    }

    /// Moves past what holds no message to load: the markers of transactions, and aborted ones.
    pub fn pass(&mut self, positions: Vec<(usize, i64)>) {
        for (partition, position) in positions {
            self.next[partition] = self.next[partition].max(position);
        }
    }

    pub fn require_unmoved(&self, table: &Table) -> Result<()> {
        ensure!(stored(&self.name, table)? == self.stored, Moved);
        Ok(())
    }

    /// Tries `commit` with a version at which the offsets are as they were, until that is still the
    /// table's. A staged sequence would notice only offsets that have moved on, and no rollback.
    pub fn unmoved<T>(
        &self,
        table: &Table,
        mut commit: impl FnMut(Version) -> ticktable::Result<T>,
    ) -> Result<T> {
        loop {
            let version = table.version();
            self.require_unmoved(table)?;
            match commit(version) {
                Err(ticktable::Error::Conflict(_)) if table.version() != version => {}
                outcome => return Ok(outcome?),
            }
        }
    }

    pub fn are_stored(&self) -> bool {
        self.changes(&self.next).next().is_none()
    }

    /// Stages `next`, such that the commit is skipped if another load has come first.
    pub fn stage(&self, next: &[i64], transaction: &mut Transaction) -> Result<()> {
        for (partition, next, stored) in self.changes(next) {
            let name = format!("{}:{partition}", self.name);
            // Two loads cut different batches, so the second alone would let some rows in twice.
            transaction.sequence(&name, stored.map_or(0, |stored| stored as u64 + 1))?;
            transaction.sequence(&name, next as u64)?;
        }
        Ok(())
    }

    /// The table has these now.
    pub fn committed(&mut self, next: Vec<i64>) {
        self.stored.extend(next.iter().copied().enumerate());
        self.next = next;
    }

    fn changes(&self, next: &[i64]) -> impl Iterator<Item = (usize, i64, Option<i64>)> {
        let all = next.iter().enumerate();
        all.map(|(partition, next)| (partition, *next, self.stored.get(&partition).copied()))
            .filter(|(_, next, stored)| *stored != Some(*next))
    }
}

fn stored(name: &str, table: &Table) -> Result<BTreeMap<usize, i64>> {
    let ours = |(source, offset): (String, u64)| {
        let partition = source.strip_prefix(name)?.strip_prefix(':')?.parse().ok()?;
        Some((partition, offset.try_into().ok()?))
    };
    Ok(table.positions()?.into_iter().filter_map(ours).collect())
}

fn first_offsets(start: Start, reader: &Reader, ranges: &[Range<i64>]) -> Result<Vec<i64>> {
    let found = match start {
        Start::Beginning => ranges.iter().map(|range| Some(range.start)).collect(),
        Start::End => vec![None; ranges.len()],
        Start::Time(time) => reader.offsets_since(ranges.len(), time.timestamp_millis())?,
    };
    let within =
        |(found, range): (Option<i64>, &Range<i64>)| found.unwrap_or(range.end).min(range.end);
    Ok(found.into_iter().zip(ranges).map(within).collect())
}
