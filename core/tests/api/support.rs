//! Stores, tables and checks that the tests share.

use std::ops::{Deref, Range};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use tempfile::TempDir;
use ticktable::{Result, Rows, Settings, Store, Subscription, Table, TableSpec, Update, limits};

/// Bounds a wait that should end at once, so that a bug fails instead of hanging.
pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));
pub const AT_ONCE: Option<Duration> = Some(Duration::ZERO);
pub const A_MOMENT: Duration = Duration::from_millis(20);

pub fn scaled<T>(quick: T, long: T) -> T {
    match std::env::var("TICKTABLE_LONG").as_deref() {
        Ok("1") => long,
        _ => quick,
    }
}

pub fn is_under_memcheck() -> bool {
    std::env::var_os("TICKTABLE_MEMCHECK").is_some()
}

pub struct TempStore {
    store: Store,
    _directory: TempDir,
}

impl TempStore {
    /// On tmpfs, unless that is as small as a container's.
    pub fn new() -> Self {
        let directory = match rustix::fs::statvfs("/dev/shm") {
            Ok(space) if space.f_bavail * space.f_frsize > 2 << 30 => TempDir::new_in("/dev/shm"),
            _ => TempDir::new(),
        };
        let directory = directory.unwrap();
        Self {
            store: Store::open(directory.path()).unwrap(),
            _directory: directory,
        }
    }

    /// Creates the table `orders`.
    pub fn with(spec: TableSpec) -> (Self, Table) {
        let store = Self::new();
        let table = store.create("orders", spec).unwrap();
        (store, table)
    }
}

impl Deref for TempStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

pub fn spec(columns: &[(&str, DataType)]) -> TableSpec {
    let field = |(name, data_type): &(&str, DataType)| Field::new(*name, data_type.clone(), true);
    TableSpec::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// An append table of `id` and `size`, both int64.
pub fn orders() -> TableSpec {
    spec(&[("id", DataType::Int64), ("size", DataType::Int64)])
}

pub fn keyed_orders() -> TableSpec {
    orders().key(["id"])
}

pub fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

pub fn small_ring() -> Settings {
    settings(|settings| settings.ring_bytes = limits::MIN_RING_BYTES)
}

pub fn order_batch(ids: Range<i64>, size: i64) -> RecordBatch {
    let sizes: ArrayRef = Arc::new(Int64Array::from_value(size, ids.clone().count()));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
    RecordBatch::try_from_iter([("id", ids), ("size", sizes)]).unwrap()
}

pub fn ints(rows: &Rows, column: &str) -> Vec<i64> {
    rows.iter()
        .map(|row| row.unwrap().get(column).unwrap())
        .collect()
}

#[track_caller]
pub fn next(subscription: &mut Subscription) -> Update {
    subscription
        .poll(PATIENCE)
        .unwrap()
        .expect("an update")
        .clone()
}

/// Checks the kind of an error, and that its message has each of `words`.
#[track_caller]
pub fn assert_error<T>(result: Result<T>, code: &str, words: &[&str]) {
    let Err(error) = result else {
        panic!("succeeded where {code} was expected");
    };
    assert_eq!(error.code(), code, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

/// Runs the calling test in a new process, where no other test disturbs what it measures.
pub fn in_own_process(body: impl FnOnce()) {
    const MARK: &str = "TICKTABLE_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(MARK, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && said.contains("1 passed"),
        "{said}"
    );
}

/// The address ranges at which this process has mapped the table's file.
pub fn mappings(table_path: &std::path::Path) -> Vec<Range<usize>> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let address = |hex| usize::from_str_radix(hex, 16).unwrap();
    maps.lines()
        .filter(|line| line.contains(table_path.to_str().unwrap()))
        .map(|line| line.split_once(' ').unwrap().0.split_once('-').unwrap())
        .map(|(start, end)| address(start)..address(end))
        .collect()
}

/// The bytes of this process's memory that no file backs.
pub fn private_bytes() -> u64 {
    let rollup = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let line = rollup
        .lines()
        .find(|line| line.starts_with("Anonymous:"))
        .unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        << 10
}

/// The memory that the table's file takes, according to the kernel.
pub fn file_bytes(table: &Table) -> u64 {
    std::os::unix::fs::MetadataExt::blocks(&table.path().metadata().unwrap()) * 512
}
