//! What a client asks for.

use std::time::Duration;

use bytes::Bytes;
use flatbuffers::{FlatBufferBuilder, VOffsetT};

use super::flat::{self, Fields, slot};
use super::row_set::RowSet;
use crate::error::{Result, invalid, too_large};
use crate::limits::REQUEST_BYTES;

/// The three uses of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// The rows, and then their changes.
    Subscription = 5,
    /// The rows, once.
    Snapshot = 7,
    /// The client sends the rows.
    Publication = 8,
}

/// How rows are to be sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Use Deephaven's types, and its reserved values for null.
    pub use_deephaven_nulls: bool,
    /// Wrap each column of a batch in a list, which makes a ragged batch valid Arrow.
    pub columns_as_list: bool,
    /// At most one update in this time.
    pub min_update_interval: Duration,
    /// The most rows in a batch, or zero for the default.
    pub batch_size: usize,
    /// The most bytes in a frame, or zero for the default.
    pub max_message_size: usize,
}

/// The first message of a stream, or a later one that changes a subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// What the stream is for.
    pub kind: RequestKind,
    /// Names the table.
    pub ticket: Vec<u8>,
    /// Only the columns at these indexes.
    pub columns: Option<Vec<usize>>,
    /// Only the rows at these positions.
    pub viewport: Option<RowSet>,
    /// Whether the positions count from the end.
    pub reverse_viewport: bool,
    /// How rows are to be sent.
    pub options: Options,
}

const TICKET: VOffsetT = slot(0);

/// Where a kind of request has each field, if it has it.
struct Slots {
    columns: Option<VOffsetT>,
    viewport: Option<VOffsetT>,
    reverse_viewport: Option<VOffsetT>,
    options: VOffsetT,
    // These are within the options.
    use_deephaven_nulls: Option<VOffsetT>,
    min_update_interval_ms: Option<VOffsetT>,
    batch_size: Option<VOffsetT>,
    max_message_size: Option<VOffsetT>,
    columns_as_list: Option<VOffsetT>,
}

const SUBSCRIPTION: Slots = Slots {
    columns: Some(slot(1)),
    viewport: Some(slot(2)),
    options: slot(3),
    reverse_viewport: Some(slot(4)),
    use_deephaven_nulls: Some(slot(1)),
    min_update_interval_ms: Some(slot(2)),
    batch_size: Some(slot(3)),
    max_message_size: Some(slot(4)),
    columns_as_list: Some(slot(5)),
};

const SNAPSHOT: Slots = Slots {
    min_update_interval_ms: None,
    batch_size: Some(slot(2)),
    max_message_size: Some(slot(3)),
    columns_as_list: None,
    ..SUBSCRIPTION
};

const PUBLICATION: Slots = Slots {
    columns: None,
    viewport: None,
    options: slot(1),
    reverse_viewport: None,
    use_deephaven_nulls: Some(slot(0)),
    batch_size: None,
    max_message_size: None,
    ..SNAPSHOT
};

impl RequestKind {
    fn slots(self) -> Slots {
        match self {
            Self::Subscription => SUBSCRIPTION,
            Self::Snapshot => SNAPSHOT,
            Self::Publication => PUBLICATION,
        }
    }
}

impl Request {
    /// A request for the whole of a table, with the default options.
    pub fn new(kind: RequestKind, ticket: impl Into<Vec<u8>>) -> Self {
        Self {
            kind,
            ticket: ticket.into(),
            columns: None,
            viewport: None,
            reverse_viewport: false,
            options: Options::default(),
        }
    }

    /// Reads the `app_metadata` of a client's message. `None` if it has none.
    pub fn decode(app_metadata: &[u8]) -> Result<Option<Self>> {
        use RequestKind::{Publication, Snapshot, Subscription};
        if app_metadata.is_empty() {
            return Ok(None);
        }
        if app_metadata.len() > REQUEST_BYTES {
            return Err(too_large!(
                "a request is past the limit of {REQUEST_BYTES} bytes"
            ));
        }
        let (message_type, fields) = flat::unwrap(app_metadata)?;
        let kind = [Subscription, Snapshot, Publication]
            .into_iter()
            .find(|kind| *kind as u8 == message_type)
            .ok_or_else(|| invalid!("a Barrage message of type {message_type} is not a request"))?;
        let slots = kind.slots();
        let bytes = |slot: Option<VOffsetT>| -> Result<_> {
            let bytes = slot.map_or(Ok(None), |slot| fields.bytes(slot))?;
            Ok(bytes.filter(|bytes| !bytes.is_empty()))
        };
        let options = fields.table(slots.options)?;
        let options = options.map(|options| decode_options(options, &slots));
        Ok(Some(Self {
            kind,
            ticket: fields.bytes(TICKET)?.unwrap_or_default().into(),
            columns: bytes(slots.columns)?
                .map(flat::decode_columns)
                .transpose()?,
            viewport: bytes(slots.viewport)?
                .map(|mut bytes| RowSet::decode(&mut bytes))
                .transpose()?,
            reverse_viewport: slots
                .reverse_viewport
                .map_or(Ok(false), |it| fields.flag(it))?,
            options: options.transpose()?.unwrap_or_default(),
        }))
    }

    /// The `app_metadata` that carries it.
    pub fn encode(&self) -> Bytes {
        let (slots, mut builder) = (self.kind.slots(), FlatBufferBuilder::new());
        let viewport = self.viewport.as_ref().map(|viewport| {
            let mut bytes = Vec::new();
            viewport.encode(&mut bytes);
            bytes
        });
        let vectors = [
            (Some(TICKET), Some(self.ticket.clone())),
            (
                slots.columns,
                self.columns.as_deref().map(flat::encode_columns),
            ),
            (slots.viewport, viewport),
        ]
        .map(|(slot, bytes)| slot.zip(bytes.map(|bytes| builder.create_vector(&bytes))));

        let options = builder.start_table();
        let interval_ms = self.options.min_update_interval.as_millis();
        for (slot, number) in [
            (slots.min_update_interval_ms, interval_ms),
            (slots.batch_size, self.options.batch_size as u128),
            (
                slots.max_message_size,
                self.options.max_message_size as u128,
            ),
        ] {
            if let Some(slot) = slot {
                builder.push_slot(slot, i32::try_from(number).unwrap_or(i32::MAX), 0);
            }
        }
        for (slot, flag) in [
            (slots.use_deephaven_nulls, self.options.use_deephaven_nulls),
            (slots.columns_as_list, self.options.columns_as_list),
        ] {
            if let Some(slot) = slot {
                builder.push_slot(slot, flag, false);
            }
        }
        let options = builder.end_table(options);

        let request = builder.start_table();
        for (slot, vector) in vectors.into_iter().flatten() {
            builder.push_slot_always(slot, vector);
        }
        builder.push_slot_always(slots.options, options);
        if let Some(slot) = slots.reverse_viewport {
            builder.push_slot(slot, self.reverse_viewport, false);
        }
        let request = builder.end_table(request);
        flat::wrap(self.kind as u8, builder, request)
    }
}

fn decode_options(options: Fields, slots: &Slots) -> Result<Options> {
    let flag = |slot: Option<VOffsetT>| slot.map_or(Ok(false), |slot| options.flag(slot));
    let number = |slot: Option<VOffsetT>| -> Result<usize> {
        let number = slot.map_or(Ok(0), |slot| options.number::<i32>(slot))?;
        usize::try_from(number).map_err(|_| invalid!("an option of the request is {number}"))
    };
    Ok(Options {
        use_deephaven_nulls: flag(slots.use_deephaven_nulls)?,
        columns_as_list: flag(slots.columns_as_list)?,
        min_update_interval: Duration::from_millis(number(slots.min_update_interval_ms)? as u64),
        batch_size: number(slots.batch_size)?,
        max_message_size: number(slots.max_message_size)?,
    })
}
