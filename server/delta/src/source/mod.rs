//! `load`: a Delta table's rows, and then its commits, into a table.
//!
//! An `edition` is the Delta table as of one commit, and tells how it differs from the one before.
//! The `target` applies that. The commit's number is a position of the table, so it commits with
//! the rows.

mod edition;
mod target;

use std::time::Duration;

use anyhow::{Result, bail};
use ticktable::{Store, Table};
use ticktable_connect::{Connector, Direction, Failure, Progress, Route};
use ticktable_terminal::creation::Creation;

use crate::failure::{classified, is_missing, refusal, refuse};
use crate::lake::{Address, Commit, Lake, runtime};
use crate::registry::Entry;
pub(crate) use edition::Edition;
pub(crate) use target::Target;

/// Reads a Delta Lake table. One that `dump` wrote comes back with its key, order and positions
#[derive(clap::Args)]
pub struct Source {
    /// The table to fill. It is created if need be
    table: String,
    #[command(flatten)]
    address: Address,
    /// Go on with every commit to the Delta table
    #[arg(short, long)]
    follow: bool,
    /// How often to look for a commit
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "500ms",
        requires = "follow"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    interval: Duration,
    #[command(flatten)]
    creation: Creation,
}

impl Connector for Source {
    fn route(&self) -> Route {
        (self.address).route(Direction::Source, &self.table, self.follow)
    }

    fn secrets(&self) -> Vec<String> {
        self.address.secrets()
    }

    fn attempt(&self, store: &Store, progress: &Progress) -> Result<(), Failure> {
        self.load(store, progress).map_err(classified)
    }
}

impl Source {
    fn load(&self, store: &Store, progress: &Progress) -> Result<()> {
        let runtime = runtime()?;
        let lake = Lake::open(&self.address, runtime.handle())?;
        let latest = Edition::latest(&lake)?;
        if let Some(cause) = &latest.alteration {
            progress.say(&format!("{cause}, so it is read as any Delta table"));
        }
        let mut newest = latest.commit();
        let target = Target {
            store,
            address: &self.address,
            progress,
            // A table that is restored has just the positions that it had.
            keeps_position: self.follow || latest.archive.is_none(),
        };
        let (table, mut edition) = match store.table(&self.table) {
            Err(ticktable::Error::NotFound(_)) => {
                let table = target.create(&self.table, &latest, Some(&self.creation))?;
                (table, latest)
            }
            table => {
                let table = table?;
                self.creation.require_match(&table).map_err(refusal)?;
                let edition = resume(&target, &table, latest)?;
                (table, edition)
            }
        };
        let target = Target {
            keeps_position: true,
            ..target
        };
        progress.working();

        while !progress.is_stopping() {
            while self.follow && lake.entry(newest + 1)?.is_some() {
                newest += 1;
            }
            progress.set_lag(newest.saturating_sub(edition.commit()));
            if self.follow && !edition.still_exists()? {
                bail!("version {} of {} has gone", edition.commit(), lake.name);
            }
            if edition.commit() < newest {
                edition = advance(&target, &table, &edition)?;
                newest = newest.max(edition.commit());
            } else if self.follow {
                progress.pause(self.interval);
            } else {
                break;
            }
        }
        Ok(())
    }
}

/// The edition that a table holds, once it holds one.
fn resume(target: &Target, table: &Table, latest: Edition) -> Result<Edition> {
    let (name, delta) = (table.name(), &latest.lake.name);
    match table.positions()?.get(&latest.source()) {
        Some(&commit) if commit > latest.commit() => {
            refuse!("table {name:?} has version {commit} of {delta}, which has no such version")
        }
        Some(&commit) if commit == latest.commit() => {}
        Some(&commit) => match Edition::at(&latest.lake, commit) {
            Err(cause) if is_vacuumed(&latest.lake, commit, &cause)? => {
                skip_to(target, table, (None, &latest), &cause)?;
            }
            edition => return edition,
        },
        None => {
            let is_as_restored = Entry::of(target.store, table)?.restored.is_some_and(|it| {
                it.delta_id == latest.delta.metadata().id() && it.footing.version == table.version()
            });
            if !(table.is_empty() || is_as_restored) {
                refuse!(
                    "table {name:?} has rows that did not come from {delta}, and would lose them; \
                     drop it, or load into another"
                );
            }
            target.refill(table, None, &latest)?;
        }
    }
    Ok(latest)
}

/// Brings the table to the next commit or, if that cannot be read any more, to the last.
fn advance(target: &Target, table: &Table, edition: &Edition) -> Result<Edition> {
    let step = || -> Result<Edition> {
        let next = edition.next()?;
        match next.difference(edition)? {
            Some(difference) => target.apply(table, (edition, &next), difference)?,
            None => target.refill(table, Some(edition), &next)?,
        }
        Ok(next)
    };
    match step() {
        Err(cause) if is_vacuumed(&edition.lake, edition.commit(), &cause)? => {
            let latest = Edition::latest(&edition.lake)?;
            if latest.source() != edition.source() {
                return Err(cause);
            }
            skip_to(target, table, (Some(edition), &latest), &cause).map(|()| latest)
        }
        outcome => outcome,
    }
}

/// Whether a failure to go on from a commit is for good. No other is a reason to skip commits.
fn is_vacuumed(lake: &Lake, commit: Commit, cause: &anyhow::Error) -> Result<bool> {
    Ok(is_missing(cause) || !lake.reaches(commit)?)
}

fn skip_to(
    target: &Target,
    table: &Table,
    (earlier, latest): (Option<&Edition>, &Edition),
    cause: &anyhow::Error,
) -> Result<()> {
    let target = Target {
        keeps_position: true,
        ..*target
    };
    target.refill(table, earlier, latest)?;
    let commit = latest.commit();
    (target.progress).say(&format!("{cause:#}; went on from version {commit}"));
    Ok(())
}
