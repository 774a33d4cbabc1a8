//! `dump`: a table's rows and changes into its archive.
//!
//! `tail` follows the table and cuts its changes into steps. The `writer` applies them to the
//! `shelves` of files, and commits those with their `feed` to the `log`.

mod feed;
mod journal;
mod log;
mod parquet;
mod shelves;
mod tail;
mod upkeep;
mod writer;

use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::Result;
use ticktable::{OnLag, Store};
use ticktable_connect::{Connector, Direction, Failure, Progress, Route};

use crate::archive::{Archive, Definition};
use crate::failure::classified;
use crate::lake::{Address, Lake, runtime};
use crate::registry::Entry;
use crate::source::{Edition, Target};
use tail::Tail;
use writer::Writer;

/// Waiting for each commit instead would make the table's writers wake this thread.
const GATHER_EVERY: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Lag {
    /// Stop, and say so
    Error,
    /// Say so, note the gap in the Delta log, and go on
    Resync,
    /// As error, but the table's writers wait for a sink that runs
    Block,
}

/// Writes a table to Delta Lake, where rows stay after they expire
#[derive(clap::Args)]
pub struct Sink {
    /// The table to write
    table: String,
    #[command(flatten)]
    address: Address,
    /// Go on writing every change
    #[arg(short, long)]
    follow: bool,
    /// The longest time between commits, such as 500ms or 1min
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "5s",
        requires = "follow"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    interval: Duration,
    /// What to do if rows expire that the sink has not seen
    #[arg(long, value_enum, value_name = "ACTION", default_value_t = Lag::Error)]
    on_lag: Lag,
    /// How long the change feed and earlier versions stay readable [default: 7days]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    keep_changes: Option<Duration>,
}

impl Connector for Sink {
    fn route(&self) -> Route {
        (self.address).route(Direction::Sink, &self.table, self.follow)
    }

    fn secrets(&self) -> Vec<String> {
        self.address.secrets()
    }

    fn finishes_up(&self) -> bool {
        self.follow
    }

    fn attempt(&self, store: &Store, progress: &Progress) -> Result<(), Failure> {
        self.dump(store, progress).map_err(classified)
    }
}

impl Sink {
    /// Brings the sink's table back from Delta, so that the sink goes on where it was. False if the
    /// store has the table, or there is no Delta table. It is called outside any async runtime.
    pub fn restore(&self, store: &Store, progress: &Progress) -> Result<bool, Failure> {
        let attempt = || {
            match store.table(&self.table) {
                Err(ticktable::Error::NotFound(_)) => {}
                found => return Ok(found.map(|_| false)?),
            }
            let runtime = runtime()?;
            let lake = Lake::open(&self.address, runtime.handle())?;
            let Some(archive) = Archive::open(&lake)? else {
                return Ok(false);
            };
            let target = Target {
                store,
                address: &self.address,
                progress,
                keeps_position: false,
            };
            let table = target.create(&self.table, &Edition::of_archive(&lake, archive)?, None)?;
            let (name, rows) = (&self.table, table.len());
            progress.say(&format!(
                "restored {rows} rows of {name:?} from {}",
                lake.name
            ));
            Ok(true)
        };
        attempt().map_err(classified)
    }

    fn dump(&self, store: &Store, progress: &Progress) -> Result<()> {
        let (table, runtime) = (store.table(&self.table)?, runtime()?);
        table.show_every_row()?;
        let lake = Lake::open(&self.address, runtime.handle())?;
        let (archive, mut entry) = (Archive::open(&lake)?, Entry::of(store, &table)?);
        let (footing, definition) = match (&archive, Definition::with_snapshot(&table)?) {
            (Some(archive), (definition, snapshot)) => (
                archive.footing(&lake, (&table, &entry), (&snapshot, &definition))?,
                archive.definition.clone(),
            ),
            (None, (definition, _)) => (None, definition),
        };
        let on_lag = match self.on_lag {
            Lag::Block => OnLag::Block,
            Lag::Error | Lag::Resync => OnLag::Error,
        };
        let looks_back = self.follow && archive.is_none();
        let mut tail = Tail::start(&table, (footing, &definition), (on_lag, looks_back))?;
        if tail.lacks_past {
            let (name, version) = (&self.table, tail.reached.version);
            progress.say(&format!(
                "the history of table {name:?} starts at version {version}, without any rows that had expired by then"
            ));
        }
        let start = (&table, footing, definition);
        let mut writer = Writer::new((self, store, progress), (&lake, archive), start)?;
        entry.set_address(&self.address, self.follow)?;
        entry.save(store, &table)?;

        loop {
            let (started, is_last) = (Instant::now(), !self.follow || progress.is_stopping());
            let (steps, written) = (tail.cut()?, writer.version());
            let follow = |tail: &mut Tail, written| {
                progress.set_lag(table.version().saturating_sub(written));
                thread::sleep(GATHER_EVERY);
                if is_last { Ok(()) } else { tail.gather() }
            };
            // The ring is emptied meanwhile, as a write may take longer than it lasts.
            thread::scope(|scope| {
                let builder = thread::Builder::new().stack_size(ticktable_sql::STACK_BYTES);
                let writing = builder.spawn_scoped(scope, || {
                    writer.write(steps)?;
                    progress.working();
                    lake.be_patient(progress);
                    writer.tidy()
                })?;
                let mut followed = Ok(());
                while followed.is_ok() && !writing.is_finished() {
                    followed = follow(&mut tail, written);
                }
                let written = writing.join().unwrap_or_else(|it| panic::resume_unwind(it));
                written.and(followed)
            })?;
            if is_last {
                return Ok(());
            }
            loop {
                follow(&mut tail, writer.version())?;
                if started.elapsed() >= self.interval || tail.is_urgent() || progress.is_stopping()
                {
                    break;
                }
            }
        }
    }
}
