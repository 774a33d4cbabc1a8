//! All that is known of a table but its rows. The fields are those of `--json`.

use std::collections::BTreeMap;
use std::fs;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde::{Serialize, Serializer};
use ticktable::{Error, ReaderStats, Store, Table, Version, type_name};

use crate::{output, text};

#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub id: String,
    pub kind: &'static str,
    pub version: Version,
    #[serde(serialize_with = "rfc3339")]
    pub committed_at: SystemTime,
    /// Why a live view has stopped following its sources.
    pub stale: Option<String>,
    pub rows: u64,
    pub bytes: u64,
    pub ring_bytes: u64,
    pub columns: Vec<Column>,
    pub key: Vec<String>,
    pub order_by: Vec<Order>,
    pub settings: Settings,
    pub tags: BTreeMap<String, Version>,
    pub positions: BTreeMap<String, u64>,
    pub readers: Vec<Reader>,
}

#[derive(Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub nullable: bool,
}

#[derive(Serialize)]
pub struct Order {
    pub name: String,
    pub descending: bool,
}

#[derive(Serialize)]
pub struct Settings {
    pub keep_rows: Option<u64>,
    pub keep_for_seconds: Option<f64>,
    pub time_column: Option<String>,
    pub keep_versions: u64,
    pub max_bytes: Option<u64>,
    pub ring_bytes: u64,
}

#[derive(Default, Serialize)]
pub struct Reader {
    pub pid: u32,
    pub program: Option<String>,
    /// Ascending.
    pub pins: Vec<Version>,
    pub lags: Vec<u64>,
}

impl Report {
    pub fn of(store: &Store, name: &str) -> ticktable::Result<Self> {
        let table = store.table(name)?;
        // Before the snapshot, which would make this process a reader.
        let stats = table.stats()?;
        let snapshot = table.snapshot()?;
        let (key, order_by, settings) = (table.key()?, table.order_by()?, table.settings()?);
        let columns = snapshot.schema().fields().iter().map(|field| Column {
            name: field.name().clone(),
            type_name: type_name(field.data_type()),
            nullable: field.is_nullable(),
        });
        Ok(Self {
            name: name.into(),
            id: table.id().to_string(),
            kind: match (order_by.is_empty(), key.is_empty()) {
                (false, _) => "sorted",
                (true, false) => "keyed",
                (true, true) => "append",
            },
            version: snapshot.version(),
            committed_at: snapshot.committed_at(),
            stale: table.stale()?,
            rows: snapshot.len() as u64,
            bytes: stats.bytes,
            ring_bytes: stats.ring_bytes,
            columns: columns.collect(),
            key,
            order_by: (order_by.into_iter())
                .map(|column| Order {
                    name: column.name,
                    descending: column.descending,
                })
                .collect(),
            settings: Settings {
                keep_rows: settings.keep_rows,
                keep_for_seconds: settings.keep_for.map(|time| time.as_secs_f64()),
                time_column: settings.time_column,
                keep_versions: settings.keep_versions,
                max_bytes: settings.max_bytes,
                ring_bytes: settings.ring_bytes,
            },
            tags: table.tags()?,
            positions: table.positions()?,
            readers: readers(&table, stats.readers),
        })
    }

    /// How many versions ago the reader's oldest pin was current.
    pub fn oldest_pin_age(&self, reader: &Reader) -> Option<u64> {
        let oldest = reader.pins.first()?;
        Some(self.version.saturating_sub(*oldest))
    }
}

/// Shows every table. One that cannot be read fails the command, but does not hide the others.
pub fn survey(store: &Store, show: impl FnOnce(&[Report]) -> Result<()>) -> Result<()> {
    let (mut reports, mut unreadable) = (Vec::new(), 0);
    for name in store.tables()? {
        match Report::of(store, &name) {
            Ok(report) => reports.push(report),
            Err(Error::NotFound(_) | Error::Dropped(_)) => {}
            Err(error) => {
                output::complain(&error.into());
                unreadable += 1;
            }
        }
    }
    show(&reports)?;
    ensure!(
        unreadable == 0,
        "{} could not be read",
        text::count(unreadable, "table")
    );
    Ok(())
}

/// One for each process id, which two containers may both use.
fn readers(table: &Table, stats: Vec<ReaderStats>) -> Vec<Reader> {
    let mut readers: BTreeMap<u32, Reader> = BTreeMap::new();
    for found in stats {
        let reader = readers.entry(found.pid).or_insert_with(|| Reader {
            pid: found.pid,
            program: program(found.pid, table),
            ..Reader::default()
        });
        reader.pins.extend(found.pins);
        reader.pins.sort_unstable();
        reader.pins.dedup();
        reader.lags.extend(found.lags);
    }
    readers.into_values().collect()
}

/// An id from another container may be that of a stranger here, who will not have the table mapped.
fn program(pid: u32, table: &Table) -> Option<String> {
    let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
    read("maps").filter(|maps| maps.contains(&*table.path().to_string_lossy()))?;
    Some(read("comm")?.trim_end().into())
}

fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_micros(*time))
}
