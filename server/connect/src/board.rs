//! `system.connectors`: what the connectors of every process post in the store's `.connectors`.
//!
//! Whoever runs a route holds a lock on that route's file, which the kernel drops at its death.
//! A row counts only while that lock is held, so a killed connector leaves nothing to clean up.

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use arrow_select::{concat::concat_batches, filter::filter_record_batch};
use sha2::{Digest, Sha256};
use ticktable::{Store, Table, TableSpec, Value};

use crate::connector::Route;
use crate::inner::InnerTable;
use crate::progress::{Progress, Report};

const BOARD: InnerTable = InnerTable {
    folder: "connectors",
    name: "status",
    format: 1,
};
const POST_EVERY: Duration = Duration::from_millis(200);

/// The first column is the name of the lock, which is not shown.
fn schema() -> SchemaRef {
    let texts = [
        "lock",
        "name",
        "kind",
        "table_name",
        "location",
        "state",
        "error",
    ];
    let counts = ["lag", "rows", "retries", "pid"];
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let columns = (texts.map(|name| (name, DataType::Utf8)).into_iter())
        .chain(counts.map(|name| (name, DataType::Int64)))
        .chain([("moved_at", time)]);
    let fields = columns.map(|(name, of_type)| Field::new(name, of_type, name != "lock"));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The right to run a route, and a thread that posts its state, until it is dropped.
pub(crate) struct Post {
    _lock: File,
    _alive: mpsc::Sender<()>,
}

impl Post {
    /// `None` if another has it.
    pub fn take(
        store: &Store,
        route: &Route,
        name: Option<&str>,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let table = BOARD.find_or_create(store, TableSpec::new(schema()).key(["lock"]))?;
        let identity = [route.direction.name(), &route.table, &route.location].join("\n");
        let lock_name = format!(".{}.lock", hex::encode(&Sha256::digest(identity)[..16]));
        let path = BOARD.directory(store).join(&lock_name);
        let Some(lock) = try_lock(&path).with_context(|| format!("cannot lock {path:?}"))? else {
            return Ok(None);
        };
        let poster = Poster {
            table: table.with_write_timeout(Some(POST_EVERY)),
            lock_name,
            name: name.map(String::from),
            route: route.clone(),
        };
        let (alive, dropped) = mpsc::channel();
        let (progress, mut posted) = (progress.clone(), None);
        let mut post = move || {
            let report = progress.report().clone();
            // A post that fails is made again. It is no reason to stop the rows.
            if posted.as_ref() != Some(&report) && poster.post(&report).is_ok() {
                posted = Some(report);
            }
        };
        post();
        std::thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(POST_EVERY) == Err(RecvTimeoutError::Timeout) {
                post();
            }
        })?;
        Ok(Some(Self {
            _lock: lock,
            _alive: alive,
        }))
    }
}

fn try_lock(path: &Path) -> io::Result<Option<File>> {
    match File::create_new(path) {
        // The directory decides who gets this far.
        Ok(file) => file.set_permissions(Permissions::from_mode(0o444))?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    let file = File::open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

struct Poster {
    table: Table,
    lock_name: String,
    name: Option<String>,
    route: Route,
}

impl Poster {
    fn post(&self, report: &Report) -> Result<()> {
        let text =
            |text: Option<&str>| text.map_or(Value::Null, |it| Value::Str(it.to_owned().into()));
        let moved_at = report.moved_at.map(|time| Value::Timestamp {
            value: (time.duration_since(UNIX_EPOCH).unwrap_or_default()).as_micros() as i64,
            unit: TimeUnit::Microsecond,
            zone: Some("UTC".into()),
        });
        let row = [
            text(Some(&self.lock_name)),
            text(self.name.as_deref()),
            text(Some(self.route.direction.name())),
            text(Some(&self.route.table)),
            text(Some(&self.route.location)),
            text(Some(report.state.name())),
            text(report.error.as_deref()),
            report.lag.map_or(Value::Null, Value::UInt),
            Value::UInt(report.rows),
            Value::UInt(report.retries),
            Value::UInt(std::process::id().into()),
            moved_at.unwrap_or(Value::Null),
        ];
        self.table.upsert_row(&row[..])?;
        Ok(())
    }
}

/// A row for each connector that runs on the store, in whatever process.
pub fn connectors_table(store: &Store) -> ticktable_sql::Result<RecordBatch> {
    let directory = BOARD.directory(store);
    let batches = match BOARD.find(store)? {
        None => Vec::new(),
        Some(table) => table.snapshot()?.batches()?,
    };
    let all = concat_batches(&schema(), &batches)?;
    let is_held = |lock: Option<&str>| {
        let file = File::open(directory.join(lock?)).ok()?;
        Some(matches!(
            file.try_lock_shared(),
            Err(TryLockError::WouldBlock)
        ))
    };
    let running: BooleanArray = all
        .column(0)
        .as_string::<i32>()
        .iter()
        .map(is_held)
        .collect();
    let mut rows = filter_record_batch(&all, &running)?;
    rows.remove_column(0);
    Ok(rows)
}
