//! From frames to commits.

mod edits;
mod key_store;
mod key_values;
mod replica;
mod row_map;
mod target;
mod writes;

use arrow_schema::SchemaRef;
use ticktable::{Store, Table};

use replica::Replica;
use target::Target;

use crate::error::{Result, invalid, too_large};
use crate::limits::PUBLISHED_BYTES;
use crate::wire::Frame;
use crate::wire::decoder::{Decoder, Event};
use crate::wire::header::Header;
use crate::wire::request::{Options, Request};
use crate::wire::schema::{EDITS, EXISTING, is_set};

/// A row takes at least its row key, however few bytes it came in.
const LEAST_ROW_BYTES: u64 = 8;

/// Where a stream comes from.
#[derive(Clone, Debug)]
pub struct ReceiverOptions {
    pub(crate) wire: Options,
    key: Vec<String>,
    update_bytes: u64,
}

impl ReceiverOptions {
    /// From a client that made this request.
    pub fn publication(request: &Request) -> Self {
        Self {
            wire: request.options,
            key: Vec::new(),
            update_bytes: PUBLISHED_BYTES,
        }
    }

    /// From a subscription to a whole table, with the default encoding. Unless `key` is empty, the
    /// mirror has that key, whatever the source has.
    pub fn mirror(key: Vec<String>) -> Self {
        Self {
            wire: Options::default(),
            key,
            update_bytes: u64::MAX,
        }
    }
}

/// An update that has been committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    /// The update's `last_seq`.
    pub sequence: i64,
    /// The version that it made.
    pub version: u64,
    /// How many rows the table has.
    pub table_rows: u64,
}

impl Applied {
    /// The frame that tells a publisher so.
    pub fn acknowledgement(&self) -> Frame {
        let header = Header {
            first_seq: self.sequence,
            last_seq: self.version as i64,
            table_size: self.table_rows,
            ..Header::default()
        };
        Frame {
            app_metadata: header.encode(),
            ..Frame::default()
        }
    }

    /// Reads an [`acknowledgement`](Self::acknowledgement).
    pub fn acknowledged_by(frame: &Frame) -> Result<Self> {
        let header = Header::decode(&frame.app_metadata)?;
        Ok(Self {
            sequence: header.first_seq,
            version: header.last_seq as u64,
            table_rows: header.table_size,
        })
    }
}

enum State {
    NoSchema,
    Edits { table: Table, only_existing: bool },
    Replica(Box<Replica>),
    Failed,
}

/// Applies a stream to a table, one commit an update. A snapshot is one commit too, however many
/// pieces it comes in.
pub struct Receiver {
    store: Store,
    name: String,
    options: ReceiverOptions,
    decoder: Decoder,
    state: State,
    /// Since the last commit.
    received_bytes: u64,
}

impl Receiver {
    /// If there is no table of that name, the first update creates it.
    pub fn new(store: Store, name: &str, options: ReceiverOptions) -> Self {
        Self {
            store,
            name: name.into(),
            decoder: Decoder::new(options.wire, options.update_bytes / LEAST_ROW_BYTES),
            options,
            state: State::NoSchema,
            received_bytes: 0,
        }
    }

    /// Takes the next frame, and commits the update that it completes, if any. After an error
    /// nothing of that update is in the table, and no more frames are taken.
    pub fn push(&mut self, frame: Frame) -> Result<Option<Applied>> {
        if matches!(self.state, State::Failed) {
            return Err(invalid!("the stream has already failed"));
        }
        self.take(frame).inspect_err(|_| self.state = State::Failed)
    }

    fn take(&mut self, frame: Frame) -> Result<Option<Applied>> {
        self.received_bytes += frame.len_bytes() as u64;
        if self.received_bytes > self.options.update_bytes {
            let most = self.options.update_bytes;
            return Err(too_large!("an update is past the limit of {most} bytes"));
        }
        let update = match self.decoder.push(frame)? {
            None => return Ok(None),
            Some(Event::Schema(schema)) => return self.start(schema).map(|()| None),
            Some(Event::Update(update)) => update,
        };
        let sequence = update.header.last_seq;
        let committed = match &mut self.state {
            State::Edits {
                table,
                only_existing,
            } => Some(edits::apply(table, &update, *only_existing)?),
            State::Replica(replica) => replica.apply(*update)?,
            State::NoSchema | State::Failed => None,
        };
        Ok(committed.map(|(version, table_rows)| {
            self.received_bytes = 0;
            self.decoder.mark_committed();
            Applied {
                sequence,
                version,
                table_rows,
            }
        }))
    }

    fn start(&mut self, schema: SchemaRef) -> Result<()> {
        self.require_complete()?;
        self.state = if is_set(schema.metadata(), EDITS) {
            State::Edits {
                table: self.store.table(&self.name)?,
                only_existing: is_set(schema.metadata(), EXISTING),
            }
        } else {
            let target = Target::new(self.store.clone(), &self.name, &schema, &self.options.key)?;
            State::Replica(Box::new(Replica::new(schema, target)?))
        };
        Ok(())
    }

    /// Call this when the stream ends. It is an error if an update was cut short.
    pub fn finish(self) -> Result<()> {
        self.require_complete()
    }

    fn require_complete(&self) -> Result<()> {
        let is_growing = matches!(&self.state, State::Replica(it) if it.is_within_snapshot());
        if is_growing || self.decoder.is_within_update() {
            return Err(invalid!(
                "the stream ended within an update, which was not applied"
            ));
        }
        Ok(())
    }
}
