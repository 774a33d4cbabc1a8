//! Protobuf: the columns of a type of message, and their values.

mod compile;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use prost_reflect::{
    DynamicMessage, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, ReflectMessage,
    Value as Proto,
};
use ticktable::Value;
use ticktable_formats::json_field;

use self::compile::compile;
use super::avro::zigzag;
use super::budget::{Budget, Tally};
use super::logical::{Logical, count, decimal, instant};
use super::node::{columns_of, list_of, map_of};
use super::record::Record;
use super::text::json_of;

pub struct Schema {
    file: FileDescriptor,
    /// For each type that a message has had.
    fields: HashMap<String, Fields>,
}

impl Schema {
    pub fn parse(text: String, references: Vec<(String, String)>) -> Result<Self> {
        Ok(Self {
            file: compile(text, references)?,
            fields: HashMap::new(),
        })
    }

    /// Takes from the front the indexes that lead to a message's type.
    pub fn message_type(&self, bytes: &mut &[u8]) -> Result<MessageDescriptor> {
        let mut next = || usize::try_from(zigzag(bytes)?).ok();
        let mut find = || {
            let len = next()?;
            let first = if len == 0 { 0 } else { next()? };
            let outer = self.file.messages().nth(first)?;
            (1..len).try_fold(outer, |outer, _| outer.child_messages().nth(next()?))
        };
        find().context("the message's indexes lead to no type of its Protobuf schema")
    }

    pub fn decode(
        &mut self,
        of: MessageDescriptor,
        bytes: &[u8],
        tally: &mut Tally,
    ) -> Result<Record<'static>> {
        if !self.fields.contains_key(of.full_name()) {
            let whole = message_field("", &of, &mut Vec::new(), &mut Budget::default())?;
            self.fields
                .insert(of.full_name().into(), columns_of(&whole));
        }
        let message = DynamicMessage::decode(of.clone(), bytes)?;
        let mut reading = Reading {
            around: Vec::new(),
            is_in_json: false,
            tally,
        };
        let value = reading.message(&message)?;
        Ok(Record::of_struct(&self.fields[of.full_name()], value))
    }
}

/// The message types that stand for one value.
enum Known {
    Timestamp,
    Duration,
    Decimal,
    Wrapper,
    Json,
}

fn known(of: &MessageDescriptor) -> Option<Known> {
    Some(match of.full_name() {
        "google.protobuf.Timestamp" => Known::Timestamp,
        "google.protobuf.Duration" => Known::Duration,
        "confluent.type.Decimal" => Known::Decimal,
        "google.protobuf.Struct" | "google.protobuf.Value" | "google.protobuf.ListValue" => {
            Known::Json
        }
        _ if of.parent_file().name() == "google/protobuf/wrappers.proto" => Known::Wrapper,
        _ => return None,
    })
}

/// `around` has the types that it is inside.
fn message_field(
    name: &str,
    of: &MessageDescriptor,
    around: &mut Vec<MessageDescriptor>,
    budget: &mut Budget,
) -> Result<Field> {
    Ok(match known(of) {
        Some(Known::Timestamp) => Logical::Instant(TimeUnit::Nanosecond).field(name),
        Some(Known::Duration) => Logical::Duration(TimeUnit::Nanosecond).field(name),
        Some(Known::Decimal) => Logical::VariableDecimal.field(name),
        Some(Known::Wrapper) => field(&part(of, 1)?, around, budget)?.with_name(name),
        Some(Known::Json) => json_field(name),
        None if around.contains(of) => json_field(name),
        None => {
            around.push(of.clone());
            let fields = of.fields().map(|it| field(&it, around, budget));
            let fields: Fields = fields.collect::<Result<_>>()?;
            around.pop();
            Field::new_struct(name, fields, true)
        }
    })
}

fn field(
    of: &FieldDescriptor,
    around: &mut Vec<MessageDescriptor>,
    budget: &mut Budget,
) -> Result<Field> {
    budget.spend(|budget| {
        let plain = |data_type| Field::new(of.name(), data_type, true);
        let one = match of.kind() {
            Kind::Message(entry) if of.is_map() => {
                let key = field(&entry.map_entry_key_field(), around, budget)?;
                let value = field(&entry.map_entry_value_field(), around, budget)?;
                plain(map_of(key, value))
            }
            Kind::Message(inner) => message_field(of.name(), &inner, around, budget)?,
            Kind::Bool => plain(DataType::Boolean),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => plain(DataType::Int32),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => plain(DataType::Int64),
            Kind::Uint32 | Kind::Fixed32 => plain(DataType::UInt32),
            Kind::Uint64 | Kind::Fixed64 => plain(DataType::UInt64),
            Kind::Float => plain(DataType::Float32),
            Kind::Double => plain(DataType::Float64),
            Kind::String | Kind::Enum(_) => plain(DataType::Utf8),
            Kind::Bytes => plain(DataType::Binary),
        };
        Ok(if of.is_list() {
            plain(list_of(one))
        } else {
            one
        })
    })
}

fn part(of: &MessageDescriptor, number: u32) -> Result<FieldDescriptor> {
    (of.get_field(number)).with_context(|| format!("{} is not as it is known", of.full_name()))
}

struct Reading<'a> {
    tally: &'a mut Tally,
    around: Vec<MessageDescriptor>,
    /// Whether a value further out becomes JSON text as a whole.
    is_in_json: bool,
}

impl Reading<'_> {
    fn message(&mut self, message: &DynamicMessage) -> Result<Value<'static>> {
        let of = message.descriptor();
        let unknown = message.unknown_fields().next().map(|it| it.number());
        ensure!(
            unknown.is_none(),
            "the Protobuf schema has no field {} in {}",
            unknown.unwrap_or_default(),
            of.full_name()
        );
        let known = known(&of);
        let is_json = matches!(known, Some(Known::Json)) || self.around.contains(&of);
        if is_json && !self.is_in_json {
            self.is_in_json = true;
            let value = self.message(message)?;
            self.is_in_json = false;
            return Ok(json_of(&value).into());
        }
        self.tally.add(of.fields().len())?;
        self.around.push(of.clone());
        let values = of.fields().map(|field| {
            let value = match field.supports_presence() && !message.has_field(&field) {
                true => Value::Null,
                false => self.value(&message.get_field(&field), &field.kind())?,
            };
            Ok((field.name().to_owned().into(), value))
        });
        let values: Vec<_> = values.collect::<Result<_>>()?;
        self.around.pop();
        let out_of_range = || format!("a {} is out of range", of.full_name());
        Ok(match (known, &values[..]) {
            (Some(Known::Timestamp), [(_, Value::Int(seconds)), (_, Value::Int(nanos))]) => {
                instant(*seconds, *nanos).with_context(out_of_range)?
            }
            (Some(Known::Duration), [(_, Value::Int(seconds)), (_, Value::Int(nanos))]) => {
                let (value, unit) = count(*seconds, *nanos).with_context(out_of_range)?;
                Value::Duration { value, unit }
            }
            (Some(Known::Decimal), [(_, Value::Bytes(digits)), _, (_, Value::Int(scale))]) => {
                decimal(digits, *scale)?.to_string().into()
            }
            // Each has one field that is set, but a `Value` that is null.
            (Some(Known::Wrapper | Known::Json), _) => (values.into_iter())
                .find(|(name, value)| name != "null_value" && *value != Value::Null)
                .map_or(Value::Null, |(_, value)| value),
            _ => Value::Struct(values),
        })
    }

    fn value(&mut self, value: &Proto, kind: &Kind) -> Result<Value<'static>> {
        Ok(match value {
            Proto::Bool(flag) => Value::Bool(*flag),
            Proto::I32(number) => Value::Int((*number).into()),
            Proto::I64(number) => Value::Int(*number),
            Proto::U32(number) => Value::UInt((*number).into()),
            Proto::U64(number) => Value::UInt(*number),
            Proto::F32(number) => Value::Float((*number).into()),
            Proto::F64(number) => Value::Float(*number),
            Proto::String(text) => text.clone().into(),
            Proto::Bytes(bytes) => Value::Bytes(bytes.to_vec().into()),
            Proto::EnumNumber(number) => (kind.as_enum().and_then(|it| it.get_value(*number)))
                .map_or_else(|| number.to_string(), |it| it.name().into())
                .into(),
            Proto::Message(message) => self.message(message)?,
            Proto::List(items) => {
                let values = items.iter().map(|item| self.value(item, kind));
                Value::List(values.collect::<Result<_>>()?)
            }
            Proto::Map(entries) => {
                let entry = kind.as_message().context("a map has no type of entry")?;
                let value_kind = entry.map_entry_value_field().kind();
                // In no order, the same message would be another row each time.
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(key, _)| *key);
                let entries = entries.into_iter().map(|(key, value)| {
                    let key = self.value(&key.clone().into(), kind)?;
                    Ok((key, self.value(value, &value_kind)?))
                });
                Value::Map(entries.collect::<Result<_>>()?)
            }
        })
    }
}
