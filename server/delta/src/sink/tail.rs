//! Following a table, and cutting its changes at versions whose positions are known.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use ticktable::{OnLag, Snapshot, SubscribeOptions, Subscription, Table};

use super::journal::Journal;
use crate::archive::recovery::{Change, Leap, Sight};
use crate::archive::{Definition, Footing};

/// The most changes that wait in memory. The rest wait in the ring.
const HELD_BYTES: u64 = 128 << 20;
const HELD_STEPS: usize = 4;
const MERGED_BYTES: usize = 8 << 20;

/// All that a commit to Delta says of a version, but for its rows.
pub(super) struct Mark {
    pub footing: Footing,
    pub positions: BTreeMap<String, u64>,
    pub definition: Definition,
}

impl Mark {
    fn now(table: &Table) -> Result<(Self, Snapshot)> {
        let (definition, snapshot) = Definition::with_snapshot(table)?;
        let mark = Self {
            footing: Footing::of(&snapshot),
            positions: snapshot.positions()?,
            definition,
        };
        Ok((mark, snapshot))
    }
}

/// The way to a mark from the one before.
pub(super) struct Step {
    /// In the columns of the mark before.
    pub change: Change,
    pub mark: Mark,
    /// The rest of the way, if the change does not lead all of it.
    pub rest: Option<Leap>,
}

pub(super) struct Tail {
    table: Table,
    options: SubscribeOptions,
    updates: Subscription,
    /// The version that the journal leads to, and the expired rows that it has been told of.
    pub reached: Footing,
    /// Whether it looked back, and the ring did not reach the table's start.
    pub lacks_past: bool,
    journal: Journal,
    steps: Vec<Step>,
    /// What `steps` hold.
    held_bytes: u64,
    ring_bytes: u64,
}

impl Tail {
    /// Goes on from a version, at which the table had this definition. With none, the first step
    /// brings every row. If it `looks_back`, that step also brings those that have expired, if the
    /// ring still has them all: a sink may start a moment after its source.
    pub fn start(
        table: &Table,
        (footing, definition): (Option<Footing>, &Definition),
        (on_lag, looks_back): (OnLag, bool),
    ) -> Result<Self> {
        let (mark, snapshot) = Mark::now(table)?;
        let reached = footing.unwrap_or(mark.footing);
        let options = SubscribeOptions::default().on_lag(on_lag);
        let mut tail = Self {
            updates: table.subscribe_with(&options.clone().since(reached.version))?,
            table: table.clone(),
            options,
            reached,
            lacks_past: false,
            journal: Journal::new(definition.clone()),
            steps: Vec::new(),
            held_bytes: 0,
            ring_bytes: ring_bytes(table)?,
        };
        if footing.is_none() {
            let mut leap = match looks_back {
                true => Leap::between(table, Footing::default(), (snapshot, &mark.definition))?,
                false => Leap::to(snapshot),
            };
            // The history starts here, so it has no gap.
            tail.lacks_past = std::mem::replace(&mut leap.sight, Sight::All) == Sight::None;
            leap.counted = 0;
            tail.end_step(mark, Some(leap));
        }
        Ok(tail)
    }

    /// Whether to write before the interval is over. A sink that is killed starts again from its
    /// last commit, which the ring must therefore still reach.
    pub fn is_urgent(&self) -> bool {
        !self.steps.is_empty() || self.journal.bytes > (self.ring_bytes / 4).min(HELD_BYTES / 2)
    }

    /// Takes in the commits so far, as far as there is room.
    pub fn gather(&mut self) -> Result<()> {
        let (newest, settings) = (self.table.version(), self.table.settings()?);
        let expires = settings.keep_rows.is_some()
            || settings.keep_for.is_some()
            || self.table.snapshot()?.expired_rows() > self.reached.expired;
        while self.held_bytes + self.journal.bytes < HELD_BYTES && self.steps.len() < HELD_STEPS {
            // Merging is much faster, but hides the rows that come and expire.
            if !expires {
                self.updates.absorb(MERGED_BYTES)?;
            }
            if !self.take_update()? || self.reached.version >= newest {
                break;
            }
        }
        Ok(())
    }

    /// The steps up to a version that is current now, or was a moment ago.
    pub fn cut(&mut self) -> Result<Vec<Step>> {
        self.gather()?;
        let (mark, snapshot) = Mark::now(&self.table)?;
        let steps = self.steps.len();
        while self.reached.version < mark.footing.version && self.steps.len() == steps {
            if !self.take_update()? {
                bail!("version {} of the table never came", mark.footing.version);
            }
        }
        if self.steps.len() == steps {
            // Retention that came just as updates were merged has hidden rows.
            let counted = mark.footing.expired.saturating_sub(self.reached.expired);
            let rest = (self.journal.has_shifted || (counted > 0 && mark.definition.is_append()))
                .then(|| Leap {
                    counted,
                    ..Leap::to(snapshot)
                });
            self.end_step(mark, rest);
        }
        (self.held_bytes, self.ring_bytes) = (0, ring_bytes(&self.table)?);
        Ok(std::mem::take(&mut self.steps))
    }

    /// False if there is none.
    fn take_update(&mut self) -> Result<bool> {
        match self.updates.poll(Some(Duration::ZERO)) {
            Ok(None) => return Ok(false),
            Ok(Some(update)) if !update.is_snapshot() => {
                let before = std::mem::replace(&mut self.reached.version, update.version());
                self.reached.expired += update.expired().map(u64::from).sum::<u64>();
                self.journal.add(update, update.version() - before)?;
            }
            // That snapshot would come without its positions.
            Ok(Some(_)) | Err(ticktable::Error::Lagged(_)) => {
                let (mark, snapshot) = Mark::now(&self.table)?;
                let options = self.options.clone().since(mark.footing.version);
                self.updates = self.table.subscribe_with(&options)?;
                let to = (snapshot, &mark.definition);
                let mut leap = Leap::between(&self.table, self.reached, to)?;
                // A shifted row is not known by its key, so the comparison alone says what expired.
                if self.journal.has_shifted && leap.sight != Sight::All {
                    self.journal.forget_expired();
                    (leap.expired, leap.sight) = (Vec::new(), Sight::None);
                }
                self.end_step(mark, Some(leap));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    fn end_step(&mut self, mark: Mark, rest: Option<Leap>) {
        let journal = std::mem::replace(&mut self.journal, Journal::new(mark.definition.clone()));
        (self.reached, self.held_bytes) = (mark.footing, self.held_bytes + journal.bytes);
        let change = journal.into_change();
        self.steps.push(Step { change, mark, rest });
    }
}

/// A cap on a table's memory also caps its ring.
fn ring_bytes(table: &Table) -> Result<u64> {
    let settings = table.settings()?;
    let cap = settings.max_bytes.map_or(u64::MAX, |bytes| bytes / 16);
    Ok(settings.ring_bytes.min(cap))
}
