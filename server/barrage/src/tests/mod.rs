//! Streams from end to end, against plain models and against what Deephaven really sent.

mod client;
mod costs;
mod mirrors;
mod property;
mod refusals;
mod row_sets;
mod subscriptions;
mod types;
mod vectors;

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema};
use tempfile::TempDir;
use ticktable::{Store, Table, TableSpec};

use crate::wire::body::Body;
use crate::wire::header::Header;
use crate::{Frame, Next, Options, Receiver, ReceiverOptions, Request, RequestKind, Sender};

/// The cells of a row as text, so that all types compare alike.
type Row = Vec<Option<String>>;

fn store() -> (TempDir, Store) {
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let store = Store::open(directory.path()).unwrap();
    (directory, store)
}

/// Two integer columns, `id` and `value`.
fn numbers() -> TableSpec {
    let fields = ["id", "value"].map(|name| Field::new(name, DataType::Int64, true));
    TableSpec::new(Schema::new(fields.to_vec()))
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn batch(rows: impl IntoIterator<Item = (i64, i64)>) -> RecordBatch {
    let (ids, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    RecordBatch::try_from_iter([("id", integers(ids)), ("value", integers(values))]).unwrap()
}

fn cells(array: &dyn Array) -> Vec<Option<String>> {
    let nulls = array.logical_nulls();
    let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    let cell = |row| is_valid(row).then(|| array_value_to_string(array, row).unwrap());
    (0..array.len()).map(cell).collect()
}

fn rows_of_batch(batch: &RecordBatch) -> Vec<Row> {
    let columns: Vec<_> = batch.columns().iter().map(|it| cells(it)).collect();
    let row = |row: usize| columns.iter().map(|it| it[row].clone()).collect();
    (0..batch.num_rows()).map(row).collect()
}

fn rows_of(table: &Table) -> Vec<Row> {
    let batches = table.snapshot().unwrap().batches().unwrap();
    batches.iter().flat_map(rows_of_batch).collect()
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort();
    rows
}

fn subscription() -> Request {
    Request::new(RequestKind::Subscription, "")
}

fn viewport(ranges: &[(u64, u64)], reverse_viewport: bool) -> Request {
    Request {
        viewport: Some(ranges.iter().map(|&(start, end)| start..end).collect()),
        reverse_viewport,
        ..subscription()
    }
}

/// All that a sender has to say now.
fn drain(sender: &mut Sender) -> Vec<Frame> {
    let next = || match sender.next_frame(Some(Duration::ZERO)).unwrap() {
        Next::Frame(frame) => Some(frame),
        Next::Idle | Next::End => None,
    };
    std::iter::from_fn(next).collect()
}

/// An update that a test makes up.
fn frame(header: &Header, columns: &[ArrayRef]) -> Frame {
    Frame {
        app_metadata: header.encode(),
        ..Body::new(columns, &Options::default())
            .unwrap()
            .into_frame()
    }
}

/// A sender joined to a receiver that writes the table `mirror`.
struct Mirror {
    sender: Sender,
    receiver: Receiver,
    store: Store,
}

impl Mirror {
    fn new(store: &Store, table: &Table) -> Self {
        Self {
            sender: Sender::new(table.clone(), &subscription()).unwrap(),
            receiver: Receiver::new(store.clone(), "mirror", ReceiverOptions::mirror(Vec::new())),
            store: store.clone(),
        }
    }

    fn catch_up(&mut self) -> Table {
        for frame in drain(&mut self.sender) {
            self.receiver.push(frame).unwrap();
        }
        self.store.table("mirror").unwrap()
    }
}
