//! The headers that `dump` gives its messages, and that `load` and a later `dump` read.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, ensure};
use arrow_schema::{Field, Fields, Schema};
use rdkafka::Message;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers as _};
use serde::{Deserialize, Serialize};
use ticktable::{Table, parse_type, type_name};
use ticktable_formats::{is_json_text, json_field};

/// A [`Layout`], as JSON.
pub const TABLE: &str = "ticktable.table";
/// The version that the change leads to.
pub const VERSION: &str = "ticktable.version";
/// `add`, `modify`, `remove` or [`SNAPSHOT`].
pub const CHANGE: &str = "ticktable.change";
/// In an append table, the row's position, counting the rows that have expired.
pub const POSITION: &str = "ticktable.position";
/// A version whose messages, but for this one, had all been acknowledged before it was sent.
pub const COMPLETE: &str = "ticktable.complete";

/// The change of a message that brings the topic up to a snapshot.
pub const SNAPSHOT: &str = "snapshot";
const FORMAT: u32 = 1;

/// Asked for once, as librdkafka looks again each time if there are none.
#[derive(Clone, Copy)]
pub struct Headers<'a>(Option<&'a BorrowedHeaders>);

impl<'a> Headers<'a> {
    #[inline]
    pub fn of(message: &'a BorrowedMessage) -> Self {
        Self(message.headers())
    }

    #[inline]
    pub fn find(self, name: &str) -> Option<&'a [u8]> {
        let headers = self.0?;
        // rdkafka panics at a name that is not UTF-8, and anyone may send one.
        let get = |index| catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok()?;
        let mut latest_first = (0..headers.count()).rev().filter_map(get);
        latest_first.find(|header| header.key == name)?.value
    }

    pub fn number(self, name: &str) -> Option<u64> {
        str::from_utf8(self.find(name)?).ok()?.parse().ok()
    }
}

/// The table that a message is from. Each has one, as compaction may take any other message.
#[derive(Deserialize, Serialize)]
pub struct Layout {
    format: u32,
    pub name: String,
    pub id: String,
    /// Names, and types as `--type` takes them.
    pub columns: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nullable_key: bool,
    /// Names, and whether each is descending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order_by: Vec<(String, bool)>,
}

impl Layout {
    /// `schema` is that of an update, which the table may have left behind.
    pub fn of(table: &Table, schema: &Schema) -> Result<Self> {
        let columns = schema.fields().iter().map(|field| {
            let spelled = match is_json_text(field) {
                true => "json".into(),
                false => type_name(field.data_type()),
            };
            (field.name().clone(), spelled)
        });
        let order = table.order_by()?.into_iter();
        Ok(Self {
            format: FORMAT,
            name: table.name().into(),
            id: table.id().to_string(),
            columns: columns.collect(),
            key: table.key()?,
            nullable_key: table.has_nullable_key()?,
            order_by: order.map(|it| (it.name, it.descending)).collect(),
        })
    }

    pub fn parse(header: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Format {
            format: u32,
        }
        let malformed = || format!("the header {TABLE} is malformed");
        let Format { format } = serde_json::from_slice(header).with_context(malformed)?;
        ensure!(
            format == FORMAT,
            "the header {TABLE} has format {format}, which needs a newer ticktable"
        );
        serde_json::from_slice(header).with_context(malformed)
    }

    pub fn fields(&self) -> Result<Fields> {
        let field = |(name, spelled): &(String, String)| match spelled.as_str() {
            "json" => Ok(json_field(name)),
            _ => Ok(Field::new(name, parse_type(spelled)?, true)),
        };
        self.columns.iter().map(field).collect()
    }
}
