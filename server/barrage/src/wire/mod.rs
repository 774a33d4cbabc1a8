//! The bytes of the protocol. Nothing here reads or writes a table's rows.

mod batches;
pub(crate) mod body;
pub(crate) mod decoder;
mod flat;
pub(crate) mod header;
mod nulls;
pub(crate) mod request;
pub(crate) mod row_set;
pub(crate) mod schema;
pub(crate) mod shifts;
pub(crate) mod text;
pub(crate) mod types;

use bytes::Bytes;

/// One message of a stream: the parts of Flight's `FlightData`. An empty part is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// An Arrow IPC message: a schema, or the layout of a batch.
    pub data_header: Bytes,
    /// A Barrage message.
    pub app_metadata: Bytes,
    /// The buffers of a batch.
    pub data_body: Bytes,
}

impl Frame {
    pub(crate) fn len_bytes(&self) -> usize {
        self.data_header.len() + self.app_metadata.len() + self.data_body.len()
    }
}
