//! The fields that we use of Deephaven's messages. A message with none is `()`.

use std::collections::HashMap;

use arrow_flight::Ticket;
use bytes::Bytes;
use prost::Message;

#[derive(Message)]
pub struct Constants {
    #[prost(map = "string, message", tag = "1")]
    pub values: HashMap<String, Constant>,
}

#[derive(Message, PartialEq)]
pub struct Constant {
    #[prost(string, tag = "3")]
    pub text: String,
}

#[derive(Message)]
pub struct Fields {
    #[prost(message, repeated, tag = "1")]
    pub created: Vec<Field>,
}

#[derive(Message)]
pub struct Field {
    #[prost(message, required, tag = "1")]
    pub ticket: TypedTicket,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, tag = "5")]
    pub application_id: String,
}

#[derive(Message)]
pub struct TypedTicket {
    #[prost(message, required, tag = "1")]
    pub ticket: Ticket,
    #[prost(string, tag = "2")]
    pub kind: String,
}

/// A `TableReference`, and also a `ReleaseRequest`.
#[derive(Message)]
pub struct Reference {
    #[prost(message, required, tag = "1")]
    pub ticket: Ticket,
}

#[derive(Message)]
pub struct Fetch {
    #[prost(message, required, tag = "1")]
    pub source: Reference,
    #[prost(message, required, tag = "2")]
    pub result: Ticket,
}

#[derive(Message)]
pub struct Batch {
    #[prost(message, repeated, tag = "1")]
    pub operations: Vec<Operation>,
}

#[derive(Message)]
pub struct Operation {
    #[prost(message, optional, tag = "28")]
    pub fetch: Option<Fetch>,
}

#[derive(Message)]
pub struct Exported {
    #[prost(message, required, tag = "1")]
    pub result: Reference,
    #[prost(bool, tag = "2")]
    pub success: bool,
    /// As it would start an IPC stream.
    #[prost(bytes = "bytes", tag = "4")]
    pub schema: Bytes,
    #[prost(sint64, tag = "6")]
    pub rows: i64,
}
