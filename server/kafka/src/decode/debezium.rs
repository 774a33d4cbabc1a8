//! Debezium's change events, in any format.

use std::mem::replace;

use anyhow::{Context, Result, bail, ensure};
use arrow_schema::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use ticktable::Value;
use ticktable_formats::json_members;

use super::change::{Change, NO_KEY, Target};
use super::logical::{Logical, decimal, decimal_of_text};
use super::record::Record;
use super::text::json_of;

/// Stands for a large value that an update left as it was, and that the database's log omits.
const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_IN_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";

pub struct Event {
    op: char,
    before: Option<Record<'static>>,
    after: Option<Record<'static>>,
}

impl Event {
    /// `None`, with the record as it was, if it is no event.
    pub fn take_from(record: &mut Record) -> Result<Option<Self>> {
        if let Record::Typed(fields, values) = record {
            let index_of = |name| fields.find(name).map(|(index, _)| index);
            let (Some(op), Some(before), Some(after)) =
                (index_of("op"), index_of("before"), index_of("after"))
            else {
                return Ok(None);
            };
            let Some(op) = (match &values[op] {
                Value::Str(op) => operation(op),
                _ => None,
            }) else {
                return Ok(None);
            };
            let mut row = |index: usize| match (fields[index].data_type(), &mut values[index]) {
                (_, Value::Null) => Ok(None),
                (DataType::Struct(fields), row) => {
                    Ok(Some(Record::of_struct(fields, replace(row, Value::Null))))
                }
                _ => bail!("the rows of this event are not structs"),
            };
            let (before, after) = (row(before)?, row(after)?);
            return Ok(Some(Self { op, before, after }));
        }
        Ok(record.json().and_then(Self::of_json))
    }

    fn of_json(json: &str) -> Option<Self> {
        let members = json_members(json).ok()?;
        let get = |name| members.iter().find(|it| it.0 == name).map(|it| it.1);
        let op = operation(get("op")?.strip_prefix('"')?.strip_suffix('"')?)?;
        let source = get("source").and_then(|it| json_members(it).ok());
        // A truncate may have no rows at all, and an ordinary message may have an "op".
        let is_an_event = match (get("before"), get("after"), source) {
            (Some(_), Some(_), _) | (Some(_), _, Some(_)) | (_, Some(_), Some(_)) => true,
            (None, None, Some(source)) => source.iter().any(|it| it.0 == "connector"),
            _ => false,
        };
        let row = |name| get(name).filter(|it| *it != "null").map(Record::from);
        is_an_event.then(|| Self {
            op,
            before: row("before"),
            after: row("after"),
        })
    }

    pub fn changes<'m>(
        self,
        target: &Target,
        message_key: impl FnOnce() -> Result<Option<Record<'m>>>,
        changes: &mut Vec<Change<'m>>,
    ) -> Result<()> {
        let Self { op, before, after } = self;
        let key = target.key.unwrap_or_default();
        ensure!(
            !matches!(op, 'u' | 'd') || target.key.is_none() || !key.is_empty(),
            NO_KEY
        );
        let before = before.filter(|row| !key.is_empty() && row.values_of(key).is_some());
        match (op, before) {
            ('t', _) => changes.push(Change::Clear),
            // What an application has written to the database's log, which is about no row.
            ('m', _) => {}
            ('d', Some(before)) => changes.push(Change::Delete(key_of(before, key, target)?)),
            ('d', None) => changes.extend(message_key().context("a delete")?.map(Change::Delete)),
            (_, before) => {
                let mut row = after.context("the event has no row in \"after\"")?;
                if let Some(before) = before.filter(|it| it.values_of(key) != row.values_of(key)) {
                    changes.push(Change::Delete(key_of(before, key, target)?));
                }
                let unchanged = take_unavailable(&mut row);
                let row = respelled(row, target)?;
                changes.push(Change::Write { row, unchanged });
            }
        }
        Ok(())
    }
}

fn operation(op: &str) -> Option<char> {
    op.parse().ok().filter(|op| "crudtm".contains(*op))
}

/// The other columns of an old row may hold anything, so they are not looked at.
fn key_of<'m>(row: Record<'m>, key: &[String], target: &Target) -> Result<Record<'m>> {
    let (Some(_), Some(values)) = (row.json(), row.values_of(key)) else {
        return Ok(row);
    };
    let members = key
        .iter()
        .zip(&values)
        .filter_map(|(name, value)| match value {
            Value::Str(json) => Some((name.as_str(), json.to_string())),
            _ => None,
        });
    respelled(object(members), target)
}

/// Makes each placeholder null, and names their columns.
fn take_unavailable(row: &mut Record) -> Vec<String> {
    let mut names = Vec::new();
    if let Record::Typed(fields, values) = row {
        for (field, value) in fields.iter().zip(values) {
            if is_unavailable(value) {
                names.push(field.name().clone());
                *value = Value::Null;
            }
        }
    } else if let Some(Ok(members)) = row.json().map(json_members) {
        let (missing, present): (Vec<_>, Vec<_>) =
            (members.iter()).partition(|(_, json)| is_unavailable_in_json(json));
        names.extend(missing.iter().map(|(name, _)| name.to_string()));
        if !names.is_empty() {
            *row = object(
                present
                    .iter()
                    .map(|(name, json)| (&**name, json.to_string())),
            );
        }
    }
    names
}

fn is_unavailable(value: &Value) -> bool {
    match value {
        Value::Str(text) => text == UNAVAILABLE || text == UNAVAILABLE_IN_BASE64,
        Value::Bytes(bytes) => **bytes == *UNAVAILABLE.as_bytes(),
        Value::List(items) => match &items[..] {
            [only] => is_unavailable(only),
            _ => (items.iter().cloned()).eq(UNAVAILABLE.bytes().map(|it| Value::Int(it.into()))),
        },
        Value::Map(entries) => matches!(&entries[..], [(key, _)] if is_unavailable(key)),
        _ => false,
    }
}

fn is_unavailable_in_json(json: &str) -> bool {
    // As `is_unavailable`: alone, in a list, or as the key of a map; or byte by byte.
    let inside = json.trim_matches(|c: char| "[]{}".contains(c) || c.is_ascii_whitespace());
    let is_it = |text: &str| {
        let text = text
            .trim()
            .strip_prefix('"')
            .and_then(|it| it.strip_suffix('"'));
        matches!(text, Some(UNAVAILABLE | UNAVAILABLE_IN_BASE64))
    };
    let numbers = inside.split(',').map(|it| it.trim().parse().ok());
    inside.split(':').all(is_it) || numbers.eq(UNAVAILABLE.bytes().map(Some))
}

/// With no schema, only a column's type tells that a number is a date, or a text is base64.
/// This writes such values as `load` reads them.
pub fn respelled<'m>(row: Record<'m>, target: &Target) -> Result<Record<'m>> {
    let Some(Ok(members)) = row.json().map(json_members) else {
        return Ok(row);
    };
    let mut respelled = Vec::with_capacity(members.len());
    for (name, json) in &members {
        let meant = match (target.type_of)(name) {
            Some(to) => meaning(json, &to).with_context(|| format!("column {name:?}"))?,
            None => None,
        };
        let json = meant.map_or_else(|| json.to_string(), |it| json_of(&it));
        respelled.push((&**name, json));
    }
    Ok(object(respelled.into_iter()))
}

fn meaning(json: &str, to: &DataType) -> Result<Option<Value<'static>>> {
    use DataType::*;
    #[derive(Deserialize)]
    struct VariableDecimal {
        scale: i64,
        value: String,
    }
    let counted = |logical: Logical| json.parse().ok().map(|it| logical.apply(Value::Int(it)));
    let text = || serde_json::from_str::<String>(json).ok();
    let bytes = |text: &str| BASE64_STANDARD.decode(text).context("it is not base64");
    match *to {
        Date32 | Date64 => counted(Logical::Date),
        Time32(unit) | Time64(unit) => counted(Logical::Time(unit)),
        Timestamp(unit, None) => counted(Logical::Local(unit)),
        Timestamp(unit, Some(_)) => counted(Logical::Instant(unit)),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            text().map(|text| Ok(Value::Bytes(bytes(&text)?.into())))
        }
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            if let Ok(VariableDecimal { scale, value }) = serde_json::from_str(json) {
                return decimal(&bytes(&value)?, scale).map(Some);
            }
            text().and_then(|text| match (bytes(&text), decimal_of_text(&text)) {
                (Ok(bytes), None) => Some(decimal(&bytes, scale.into())),
                (Ok(_), Some(_)) => Some(Err(anyhow::anyhow!(
                    "{json} may be digits or base64, which only the message's schema could tell"
                ))),
                (Err(_), _) => None,
            })
        }
        _ => None,
    }
    .transpose()
}

fn object<'a>(members: impl Iterator<Item = (&'a str, String)>) -> Record<'static> {
    let member = |(name, json)| format!("{}:{json}", serde_json::Value::from(name));
    let members: Vec<_> = members.map(member).collect();
    Record::from(&*format!("{{{}}}", members.join(",")))
}
