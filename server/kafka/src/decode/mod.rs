//! From messages to changes. Each message tells its own format, so a topic may mix them.

mod avro;
mod budget;
mod change;
mod connect;
mod debezium;
mod logical;
mod node;
mod protobuf;
mod record;
mod registry;
mod text;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem::Finder;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use ticktable_formats::json_members;

pub use change::{Change, Target};
pub use record::Record;
pub use registry::{Registry, RegistryArgs, Unreachable};

use crate::headers::{self, Headers, Layout};
use crate::limits::CACHED_SCHEMAS;
use budget::Tally;
use change::NO_KEY;
use debezium::Event;
use node::Root;

pub struct Decoder {
    registry: Registry,
    unwraps: bool,
    /// No envelope lacks both, and looking for them costs much less than parsing.
    envelope_marks: [Finder<'static>; 2],
    connect_schemas: HashMap<Vec<u8>, Arc<Root>>,
    layouts: HashMap<Vec<u8>, Arc<Layout>>,
    /// Whether the topic has had a Debezium event.
    has_events: bool,
    tally: Tally,
}

impl Decoder {
    pub fn new(registry: Registry, unwraps: bool) -> Self {
        Self {
            registry,
            unwraps,
            envelope_marks: [Finder::new(r#""op""#), Finder::new(r#""payload""#)],
            connect_schemas: HashMap::new(),
            layouts: HashMap::new(),
            has_events: false,
            tally: Tally::default(),
        }
    }

    pub fn begin_batch(&mut self) {
        self.tally = Tally::default();
    }

    /// Any error but [`Unreachable`] is the fault of the message. Plain JSON is not parsed here.
    #[inline]
    pub fn read<'m>(
        &mut self,
        message: &'m BorrowedMessage,
        target: &Target,
        changes: &mut Vec<Change<'m>>,
    ) -> Result<()> {
        let Some(bytes) = message.payload() else {
            return self.tombstone(message, target, changes);
        };
        let headers = Headers::of(message);
        let row = if let Some(header) = headers.find(headers::TABLE) {
            let layout = cached(&mut self.layouts, header, || Layout::parse(header))?;
            Record::Json(bytes.into(), Some(layout))
        } else {
            let id = headers.find("__value_schema_id");
            let record = self.registry.decode(bytes, id, &mut self.tally)?;
            match &record {
                Record::Json(text, _) if !self.may_be_an_envelope(text) => record,
                _ => return self.open(record, message, target, changes),
            }
        };
        changes.push(Change::whole(row));
        Ok(())
    }

    fn may_be_an_envelope(&self, text: &[u8]) -> bool {
        self.unwraps && (self.envelope_marks.iter()).any(|mark| mark.find(text).is_some())
    }

    fn open<'m>(
        &mut self,
        record: Record<'m>,
        message: &'m BorrowedMessage,
        target: &Target,
        changes: &mut Vec<Change<'m>>,
    ) -> Result<()> {
        let Some(mut row) = self.without_connect_envelope(record)? else {
            return self.tombstone(message, target, changes);
        };
        if self.unwraps
            && let Some(event) = Event::take_from(&mut row)?
        {
            self.has_events = true;
            return event.changes(target, || self.key(message, target), changes);
        }
        changes.push(Change::whole(row));
        Ok(())
    }

    /// What is inside `{"schema": …, "payload": …}`, which is `None` for a null. Any other record
    /// stays as it is.
    fn without_connect_envelope<'m>(&mut self, record: Record<'m>) -> Result<Option<Record<'m>>> {
        let (true, Some(Ok(members))) = (self.unwraps, record.json().map(json_members)) else {
            return Ok(Some(record));
        };
        let (schema, payload) = match &members[..] {
            [(a, schema), (b, payload)] if a == "schema" && b == "payload" => (*schema, *payload),
            [(a, payload), (b, schema)] if a == "payload" && b == "schema" => (*schema, *payload),
            _ => return Ok(Some(record)),
        };
        Ok(match (schema, payload) {
            _ if schema != "null" && !schema.starts_with('{') => Some(record),
            (_, "null") => None,
            ("null", _) => Some(Record::from(payload)),
            _ => {
                let parse = || connect::parse(schema).context("the message's schema");
                let root = cached(&mut self.connect_schemas, schema.as_bytes(), parse)?;
                Some(root.record(connect::read(&root.node, payload, &mut self.tally)?))
            }
        })
    }

    fn tombstone<'m>(
        &mut self,
        message: &'m BorrowedMessage,
        target: &Target,
        changes: &mut Vec<Change<'m>>,
    ) -> Result<()> {
        match self.key(message, target) {
            Ok(key) => changes.extend(key.map(Change::Delete)),
            // Debezium's follow an event that has deleted the row, by whatever key the table has.
            Err(error) if self.has_events && !error.is::<Unreachable>() => {}
            Err(error) => return Err(error.context("a tombstone")),
        }
        Ok(())
    }

    /// The message's key, with the table's key columns.
    fn key<'m>(
        &mut self,
        message: &'m BorrowedMessage,
        target: &Target,
    ) -> Result<Option<Record<'m>>> {
        let Some(columns) = target.key else {
            return Ok(None);
        };
        ensure!(!columns.is_empty(), NO_KEY);
        let key = match (self.whole_key(message)?, columns) {
            (Record::Json(bytes, _), [column]) if !is_an_object(&bytes) => {
                let text = str::from_utf8(&bytes).context("the message's key is not text")?;
                let unquoted = serde_json::from_str::<String>(text);
                Record::one(column, unquoted.as_deref().unwrap_or(text).into())
            }
            (Record::Bare(value), [column]) => Record::one(column, value),
            (key, _) => key,
        };
        if let Some(header) = Headers::of(message).find(headers::TABLE)
            && let Record::Json(text, _) = key
        {
            let layout = cached(&mut self.layouts, header, || Layout::parse(header))?;
            return Ok(Some(Record::Json(text, Some(layout))));
        }
        if key.values_of(columns).is_none() {
            bail!(
                "the message's key lacks some of the table's: {}",
                columns.join(", ")
            );
        }
        match self.has_events {
            true => debezium::respelled(key, target).map(Some),
            false => Ok(Some(key)),
        }
    }

    fn whole_key<'m>(&mut self, message: &'m BorrowedMessage) -> Result<Record<'m>> {
        let bytes = message.key().context("the message has no key")?;
        let id = Headers::of(message).find("__key_schema_id");
        let key = self
            .registry
            .decode(bytes, id, &mut self.tally)
            .context("the message's key")?;
        (self.without_connect_envelope(key)?).context("the message's key is null")
    }

    /// The key that a Debezium event tells a new table to have, in the names of its own key.
    pub fn key_columns(&mut self, message: &BorrowedMessage) -> Result<Vec<String>> {
        match self.has_events && message.key().is_some() {
            true => Ok(self.whole_key(message)?.names()),
            false => Ok(Vec::new()),
        }
    }
}

fn is_an_object(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| json_members(text).is_ok())
}

fn cached<T>(
    cache: &mut HashMap<Vec<u8>, Arc<T>>,
    text: &[u8],
    parse: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    if let Some(known) = cache.get(text) {
        return Ok(known.clone());
    }
    if cache.len() >= CACHED_SCHEMAS {
        cache.clear();
    }
    let parsed = Arc::new(parse()?);
    cache.insert(text.into(), parsed.clone());
    Ok(parsed)
}
