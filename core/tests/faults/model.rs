//! A plain model of a table, and the changes that tests make to both.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ticktable::arrow_array::types::Int64Type;
use ticktable::arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use ticktable::arrow_schema::{DataType, Field, Schema};
use ticktable::{OnLag, Rows, SubscribeOptions, Subscription, Table, TableSpec};

/// An id, a rank and a text.
pub type Row = (i64, i64, Option<String>);

/// A row that differs in each round, in the length of its text too.
pub fn row(id: i64, round: i64) -> Row {
    let rank = (id * 37 + round * 11) % 101;
    (
        id,
        rank,
        (rank % 5 != 0).then(|| format!("{id}/{}", rank * round)),
    )
}

pub fn rows(ids: impl IntoIterator<Item = i64>, round: i64) -> Vec<Row> {
    ids.into_iter().map(|id| row(id, round)).collect()
}

pub fn wide_rows(ids: impl IntoIterator<Item = i64>, round: i64, bytes: usize) -> Vec<Row> {
    let text = |id| {
        char::from(b'a' + ((id + round) % 26) as u8)
            .to_string()
            .repeat(bytes)
    };
    ids.into_iter()
        .map(|id| (id, round, Some(text(id))))
        .collect()
}

fn read_row(row: ticktable::Row) -> Row {
    (
        row.get(0).unwrap(),
        row.get(1).unwrap(),
        row.get(2).unwrap(),
    )
}

pub fn read(rows: &Rows) -> Vec<Row> {
    rows.iter().map(|row| read_row(row.unwrap())).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Append,
    Keyed,
    Sorted,
}

pub const KINDS: [Kind; 3] = [Kind::Append, Kind::Keyed, Kind::Sorted];

impl Kind {
    pub fn spec(self) -> TableSpec {
        let spec = TableSpec::new(Schema::new(vec![
            Field::new("id", DataType::Int64, false),
            Field::new("rank", DataType::Int64, true),
            Field::new("text", DataType::Utf8, true),
        ]));
        match self {
            Self::Append => spec,
            Self::Keyed => spec.key(["id"]),
            Self::Sorted => spec.key(["id"]).order_by(["rank"]),
        }
    }
}

#[derive(Clone)]
pub enum Change {
    /// Appends or upserts, and moves the position of a source.
    Put(Vec<Row>),
    /// The same, from Arrow and with no position.
    PutBatch(Vec<Row>),
    /// A commit of one row and nothing else.
    AppendOne(Row),
    /// Appends ids and ranks, written in place.
    Fill(Vec<i64>),
    /// Rows that `max_bytes` has no room for.
    Overfill(Vec<Row>),
    Delete(Vec<i64>),
    Clear,
    AddColumn,
    NarrowRank,
    Rollback(u64),
    Tag,
    Sync,
}

pub fn batch(rows: &[Row]) -> RecordBatch {
    let ids = Int64Array::from_iter_values(rows.iter().map(|row| row.0));
    let ranks = Int64Array::from_iter_values(rows.iter().map(|row| row.1));
    let texts = StringArray::from_iter(rows.iter().map(|row| row.2.as_deref()));
    let columns: [ArrayRef; 3] = [Arc::new(ids), Arc::new(ranks), Arc::new(texts)];
    RecordBatch::try_from_iter(["id", "rank", "text"].into_iter().zip(columns)).unwrap()
}

impl Change {
    pub fn make(&self, table: &Table) {
        let (mut tx, is_keyed) = (
            table.transaction().unwrap(),
            !table.key().unwrap().is_empty(),
        );
        match self {
            Self::Put(rows) | Self::Overfill(rows) => {
                tx.set_position("feed", table.version() + 1).unwrap();
                rows.iter().try_for_each(|(id, rank, text)| match is_keyed {
                    true => tx.upsert_row((*id, *rank, text.as_deref())),
                    false => tx.append_row((*id, *rank, text.as_deref())),
                })
            }
            Self::PutBatch(rows) if is_keyed => tx.upsert(&batch(rows)),
            Self::PutBatch(rows) => tx.append(&batch(rows)),
            Self::Delete(ids) => ids.iter().try_for_each(|&id| tx.delete_key(id)),
            Self::Clear => tx.replace(&batch(&[])),
            Self::AddColumn => tx.add_column("extra", DataType::Boolean),
            Self::NarrowRank => tx.cast_column("rank", DataType::Int32),
            Self::Rollback(version) => tx.rollback(*version),
            Self::AppendOne((id, rank, text)) => tx.append_row((*id, *rank, text.as_deref())),
            Self::Fill(ids) => {
                let filled = table.append_in_place(ids.len(), |slab| {
                    for column in [0, 1] {
                        slab.column::<Int64Type>(column)?
                            .copy_from_slice(&ids[slab.rows()]);
                    }
                    Ok(())
                });
                return filled.map(drop).unwrap();
            }
            Self::Tag => return table.tag("mark", None).unwrap(),
            Self::Sync => return table.sync().unwrap(),
        }
        .unwrap();
        match self {
            Self::Overfill(_) => crate::assert_refused(tx.commit(), "OutOfSpace", "max_bytes"),
            _ => drop(tx.commit().unwrap()),
        }
    }
}

/// What one version holds. A keyed table's rows are in the order of their ids.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub rows: Vec<Row>,
    types: Vec<DataType>,
    position: Option<u64>,
}

#[derive(Clone)]
pub struct Model {
    pub kind: Kind,
    pub keep_rows: Option<u64>,
    pub versions: Vec<Arc<State>>,
    tag: Option<u64>,
}

impl Model {
    pub fn new(kind: Kind) -> Self {
        let empty = State {
            rows: Vec::new(),
            types: vec![DataType::Int64, DataType::Int64, DataType::Utf8],
            position: None,
        };
        Self {
            kind,
            keep_rows: None,
            versions: vec![empty.into()],
            tag: None,
        }
    }

    pub fn version(&self) -> u64 {
        self.versions.len() as u64 - 1
    }

    pub fn now(&self) -> &State {
        self.versions.last().unwrap()
    }

    pub fn apply(&mut self, change: &Change) {
        let mut next = self.now().clone();
        match change {
            Change::Put(rows) | Change::PutBatch(rows) => next.rows.extend_from_slice(rows),
            Change::AppendOne(row) => next.rows.push(row.clone()),
            Change::Fill(ids) => next.rows.extend(ids.iter().map(|&id| (id, id, None))),
            Change::Delete(ids) => next.rows.retain(|row| !ids.contains(&row.0)),
            Change::Clear => next.rows.clear(),
            Change::AddColumn => next.types.push(DataType::Boolean),
            Change::NarrowRank => next.types[1] = DataType::Int32,
            Change::Rollback(version) => next = State::clone(&self.versions[*version as usize]),
            Change::Tag => return self.tag = Some(self.version()),
            Change::Sync | Change::Overfill(_) => return,
        }
        if matches!(change, Change::Put(_)) {
            next.position = Some(self.version() + 1);
        }
        if self.kind != Kind::Append {
            let by_id: BTreeMap<_, _> = next.rows.into_iter().map(|row| (row.0, row)).collect();
            next.rows = by_id.into_values().collect();
        }
        if self.kind == Kind::Sorted {
            next.rows.sort_by_key(|row| (row.1, row.0));
        }
        let expired = self
            .keep_rows
            .map_or(0, |keep| next.rows.len().saturating_sub(keep as usize));
        next.rows.drain(..expired);
        self.versions.push(next.into());
    }

    /// Makes a change to both.
    pub fn commit(&mut self, table: &Table, change: &Change) {
        change.make(table);
        self.apply(change);
    }

    /// Whether the table is at this model's version, with its tag.
    pub fn is_level_with(&self, table: &Table) -> bool {
        table.version() == self.version() && table.tags().unwrap().get("mark") == self.tag.as_ref()
    }

    #[track_caller]
    pub fn assert_shown_by(&self, snapshot: &ticktable::Snapshot) {
        let state = &self.versions[snapshot.version() as usize];
        let mut rows = read(snapshot);
        if self.kind == Kind::Keyed {
            rows.sort();
        }
        assert!(
            rows == state.rows,
            "version {} has other rows",
            snapshot.version()
        );
        let types = snapshot.schema().fields().iter().map(|it| it.data_type());
        assert!(types.eq(&state.types));
    }

    /// Uses nothing that takes the writer lock, and so nothing that recovers.
    #[track_caller]
    pub fn assert_read_from(&self, table: &Table) {
        assert!(
            self.is_level_with(table),
            "it is at version {}",
            table.version()
        );
        self.assert_shown_by(&table.snapshot().unwrap());
        assert_eq!(
            table.positions().unwrap().get("feed"),
            self.now().position.as_ref()
        );
        if self.kind != Kind::Append {
            let get = |id: i64| table.get(id).unwrap().map(|it| read_row(it.row()));
            for row in &self.now().rows {
                assert!(get(row.0).as_ref() == Some(row), "key {} is lost", row.0);
            }
            let before = self
                .versions
                .iter()
                .rev()
                .nth(1)
                .into_iter()
                .flat_map(|it| &it.rows);
            let present: std::collections::HashSet<_> =
                self.now().rows.iter().map(|it| it.0).collect();
            for gone in before.filter(|row| !present.contains(&row.0)) {
                assert_eq!(get(gone.0), None);
            }
        }
    }
}

/// A subscriber that keeps a copy of the table.
pub struct Follower {
    updates: Subscription,
    version: u64,
    rows: BTreeMap<i64, Row>,
}

impl Follower {
    pub fn since(table: &Table, model: &Model, version: u64) -> Self {
        let options = SubscribeOptions::default()
            .since(version)
            .on_lag(OnLag::Error);
        let rows = model.versions[version as usize].rows.iter();
        Self {
            updates: table.subscribe_with(&options).unwrap(),
            version,
            rows: rows.map(|row| (row.0, row.clone())).collect(),
        }
    }

    /// It must get each version in turn, and a snapshot only when the columns change.
    #[track_caller]
    pub fn assert_follows(&mut self, model: &Model) {
        while let Some(update) = self.updates.poll(Some(Duration::ZERO)).unwrap() {
            let [old, new] =
                [self.version, update.version()].map(|at| &model.versions[at as usize]);
            assert_eq!(update.is_snapshot(), old.types != new.types);
            if update.is_snapshot() {
                self.rows.clear();
            } else {
                assert_eq!(update.version(), self.version + 1);
            }
            for row in [update.removed(), update.previous()]
                .into_iter()
                .flat_map(read)
            {
                assert!(self.rows.remove(&row.0) == Some(row));
            }
            for row in [update.added(), update.modified()]
                .into_iter()
                .flat_map(read)
            {
                assert!(self.rows.insert(row.0, row).is_none());
            }
            assert_eq!(self.rows.len(), new.rows.len());
            assert!(
                new.rows
                    .iter()
                    .all(|row| self.rows.get(&row.0) == Some(row))
            );
            self.version = update.version();
        }
        assert_eq!(self.version, model.version());
    }
}
