//! What a reader gives.

use std::io;
use std::sync::mpsc::SyncSender;

use arrow_array::RecordBatch;

use crate::error::{Error, Place, Result};

/// One step of reading a file.
#[derive(Debug)]
pub enum Event {
    /// Rows. Without `follow` at least one batch comes, and all have one schema. With it, a batch
    /// may have more columns than those before, or wider ones: see [`widen`](crate::widen).
    Batch(Batch),
    /// The first rows misled. Forget the batches so far, which come again with the types of the
    /// whole file. This happens once at most, and never with `follow`.
    Restart,
    /// Something that the reader decided and the user should know.
    Note(String),
    /// Nothing came in time.
    Idle,
    /// The input has ended.
    End,
}

/// Rows, and where they came from.
#[derive(Debug)]
pub struct Batch {
    /// The rows.
    pub rows: RecordBatch,
    pub(crate) places: Places,
    pub(crate) position: Option<u64>,
}

#[derive(Debug)]
pub(crate) enum Places {
    Lines(Vec<u64>),
    RecordsAfter(u64),
    RowsAfter(u64),
}

impl Places {
    pub fn of(&self, row: usize) -> Place {
        match self {
            Self::Lines(lines) => Place::Line(lines[row]),
            Self::RecordsAfter(before) => Place::Record(before + row as u64 + 1),
            Self::RowsAfter(before) => Place::Row(before + row as u64 + 1),
        }
    }
}

impl Batch {
    pub(crate) fn new(rows: RecordBatch, places: Places) -> Self {
        Self {
            rows,
            places,
            position: None,
        }
    }

    /// Where in the file a row of this batch is.
    ///
    /// # Panics
    /// May panic if the batch has no such row.
    pub fn place(&self, row: usize) -> Place {
        self.places.of(row)
    }

    /// For a followed file, the [`resume`](crate::ReadOptions::resume) that goes on after this
    /// batch. It rises from batch to batch.
    pub fn position(&self) -> Option<u64> {
        self.position
    }
}

/// The reading thread's end of the events. A send fails once the reader is dropped.
pub(crate) struct Sink(pub SyncSender<Result<Event>>);

impl Sink {
    pub fn send(&self, event: Event) -> Result<()> {
        let sent = self.0.send(Ok(event));
        sent.map_err(|_| Error::Io(io::ErrorKind::BrokenPipe.into()))
    }

    pub fn batch(&self, batch: Batch) -> Result<()> {
        self.send(Event::Batch(batch))
    }

    pub fn notes(&self, notes: impl IntoIterator<Item = String>) -> Result<()> {
        (notes.into_iter()).try_for_each(|note| self.send(Event::Note(note)))
    }
}
