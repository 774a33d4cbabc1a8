//! Reads of one version, held against the model.

use arrow_array::RecordBatch;
use rand::prelude::*;
use ticktable::{Snapshot, SnapshotOptions, Table, Version, VersionRef};

use super::cell::{
    Cell, Row, assert_same_rows, read_batches, read_both_ways, read_by_row, read_row,
};
use super::model::{State, schema_of};
use super::report::Report;
use super::view::{Committed, Filter, Slice, View};

/// A snapshot, or only the arrays taken from it, with what it must show for as long as it lives.
pub struct Held {
    pub version: Version,
    description: String,
    expected: View,
    snapshot: Option<Snapshot>,
    batches: Option<Vec<RecordBatch>>,
}

impl Held {
    pub fn take(
        table: &Table,
        (version, named): (Version, Option<VersionRef>),
        committed: &Committed,
        rng: &mut StdRng,
    ) -> Self {
        let filter = Filter::random(rng, committed);
        let mut options = SnapshotOptions::default();
        options.columns = filter.column_names(&committed.state);
        options.rows = filter.rows.map(Slice::window);
        options.between = filter.bounds(&committed.state);
        options.version = named;
        let snapshot = table.snapshot_with(&options).unwrap();
        assert_eq!(snapshot.version(), version);
        // A snapshot that is first read long after it was taken must find its version too.
        let batches = rng.random_bool(0.4).then(|| snapshot.batches().unwrap());
        Self {
            version,
            description: format!("snapshot of version {version}: {filter:?}"),
            expected: filter.view(committed),
            snapshot: (batches.is_none() || rng.random()).then_some(snapshot),
            batches,
        }
    }

    pub fn check(&self, rng: &mut StdRng, report: &mut Report) {
        report.reader.clone_from(&self.description);
        let expected = &self.expected.rows;
        if let Some(batches) = &self.batches {
            assert_same_rows(&read_batches(batches), expected, "held arrays");
        }
        if let Some(snapshot) = &self.snapshot {
            assert_eq!(**snapshot.schema(), schema_of(&self.expected.columns));
            assert_same_rows(&read_both_ways(snapshot), expected, "a held snapshot");
            let at = rng.random_range(0..=expected.len());
            let row = snapshot.row(at).ok().map(|row| read_row(&row));
            assert_eq!(row.as_ref(), expected.get(at), "row({at})");
        }
        report.reader.clear();
    }
}

/// Checks that the table is at `version` and holds `state`, and gives its rows in snapshot order.
pub fn check_newest(table: &Table, version: Version, state: &State) -> Vec<(Row, Row)> {
    assert_eq!(table.version(), version, "the table's version");
    let snapshot = table.snapshot().unwrap();
    assert_eq!(**snapshot.schema(), schema_of(&state.columns));
    let found = read_by_row(&snapshot);
    let mut rows = state.in_order();
    let expected: Vec<_> = rows.iter().map(|(_, row)| row.clone()).collect();
    if state.roles.has_order() {
        assert_same_rows(&found, &expected, "the newest version");
    } else {
        let key: Vec<_> = state
            .roles
            .key
            .iter()
            .map(|id| state.index(*id).unwrap())
            .collect();
        let mut unseen = state.rows.clone();
        rows.clear();
        for row in found {
            let identity: Row = key.iter().map(|&at| row[at].clone()).collect();
            let entry = unseen.remove_entry(&identity);
            assert_eq!(
                Some(&row),
                entry.as_ref().map(|(_, row)| row),
                "the newest version"
            );
            rows.extend(entry);
        }
        assert_eq!(
            unseen.values().next(),
            None,
            "the newest version lacks a row"
        );
    }
    assert_eq!(table.len(), rows.len() as u64);
    assert_eq!(table.positions().unwrap(), state.positions);
    rows
}

pub fn check_get(table: &Table, state: &State, key: &Row) {
    let values: Vec<_> = (key.iter().zip(&state.roles.key))
        .map(|(cell, id)| cell.to_value(&state.column(*id).data_type))
        .collect();
    let found = table
        .get(&values[..])
        .unwrap()
        .map(|row| read_row(&row.row()));
    let identity: Row = key.iter().map(Cell::as_key).collect();
    assert_eq!(found.as_ref(), state.rows.get(&identity), "get({key:?})");
}
