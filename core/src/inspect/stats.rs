//! A table's size and its readers.

use std::collections::BTreeMap;

use crate::commit::attachments::HOLD_BYTES;
use crate::error::{Error, Result};
use crate::os::files;
use crate::os::mapping::WordExt;
use crate::read::open::OpenTable;
use crate::read::pin::Version;
use crate::storage::file::process_id;

/// A table's size, and who is reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The current version.
    pub version: Version,
    /// Its rows.
    pub rows: u64,
    /// The memory that the table's file takes, all told.
    pub bytes: u64,
    /// How much of that the ring takes or holds on to.
    pub ring_bytes: u64,
    /// How many chunks the rows lie in.
    pub chunks: u64,
    /// Each process that has a pin or a subscription.
    pub readers: Vec<ReaderStats>,
}

/// What one process holds of a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReaderStats {
    /// Its id, in its own namespace.
    pub pid: u32,
    /// The versions that it has pinned, ascending.
    pub pins: Vec<Version>,
    /// For each of its subscriptions, how many commits it has yet to read. A change of tags or
    /// settings counts as one.
    pub lags: Vec<u64>,
}

pub(crate) fn stats(open: &OpenTable) -> Result<Stats> {
    let (table, control) = (&open.file, open.file.control());
    table.reap();
    let mut readers: BTreeMap<_, ReaderStats> = BTreeMap::new();
    for (cell, owner, _) in control.pins.claimed().filter(|(_, _, tick)| tick.is_some()) {
        readers
            .entry(owner)
            .or_default()
            .pins
            .push(control.pins.label(cell));
    }
    let root = open.hold_current()?;
    for reading in control.cursors.claimed() {
        // Zero says that it is just starting.
        let lag = if reading.unread == 0 {
            0
        } else {
            (root.root.tick + 1).saturating_sub(reading.unread)
        };
        readers.entry(reading.owner).or_default().lags.push(lag);
    }
    for (&owner, reader) in &mut readers {
        reader.pid = process_id(owner);
        reader.pins.sort_unstable();
        reader.pins.dedup();
    }
    let ring = &table.ledger().ring;
    Ok(Stats {
        version: root.root.version,
        rows: root.root.rows,
        bytes: files::backed_bytes(&table.file)
            .map_err(|error| Error::io("cannot stat its file", error))?,
        ring_bytes: (ring.page_bytes.get() + ring.attachment_bytes.get())
            .saturating_sub(ring.holds.get() * HOLD_BYTES),
        chunks: root.root.chunks.items(&table.read).count() as u64,
        readers: readers.into_values().collect(),
    })
}
