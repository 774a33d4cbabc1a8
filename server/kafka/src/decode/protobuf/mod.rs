//! Protobuf: compiling a registry's schemas, and reading messages by them.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, ReflectMessage,
    Value as Proto,
};
use protox::file::{File, FileResolver, GoogleFileResolver};
use ticktable::Value;
use ticktable_formats::json_field;

use super::Record;
use super::avro::zigzag;
use super::logical::{Logical, count, decimal, instant};
use super::node::{Budget, Tally, list_of, map_of};
use super::text::json_of;

const ROOT: &str = "the-schema.proto";

/// A registry knows these without being told, and so gives no reference to them.
const BUILT_IN: [(&str, &str); 7] = [
    (
        "confluent/meta.proto",
        "package confluent; import 'google/protobuf/descriptor.proto';
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/decimal.proto",
        "package google.type; message Decimal { string value = 1; }",
    ),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
    (
        "google/type/money.proto",
        "package google.type;
        message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type;
        message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

/// Schemas by the names that they are imported by. No file is ever read.
struct Files(HashMap<String, String>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Ok(well_known) = GoogleFileResolver::new().open_file(name) {
            return Ok(well_known);
        }
        let Some(schema) = self.0.get(name) else {
            let (_, source) = (BUILT_IN.iter().find(|it| it.0 == name))
                .ok_or_else(|| protox::Error::file_not_found(name))?;
            return File::from_source(name, &format!("syntax = 'proto3'; {source}"));
        };
        // Some clients register a compiled schema, and some registries give it back so.
        let Ok(bytes) = BASE64_STANDARD.decode(schema) else {
            return File::from_source(name, schema);
        };
        let file = File::decode_file_descriptor_proto(&bytes[..]).map_err(protox::Error::new)?;
        let mut descriptor = file.file_descriptor_proto().clone();
        descriptor.name = Some(name.into());
        Ok(File::from_file_descriptor_proto(descriptor))
    }
}

pub struct Schema {
    file: FileDescriptor,
    /// For each type that a message has had.
    fields: HashMap<String, Fields>,
}

impl Schema {
    pub fn parse(text: String, references: Vec<(String, String)>) -> Result<Self> {
        let files = references.into_iter().chain([(ROOT.into(), text)]);
        let mut compiler = protox::Compiler::with_file_resolver(Files(files.collect()));
        compiler.open_file(ROOT).map_err(|it| anyhow!("{it}"))?;
        let file = compiler.descriptor_pool().get_file_by_name(ROOT);
        Ok(Self {
            file: file.context("it is empty")?,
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
            let fields = match whole.data_type() {
                DataType::Struct(fields) => fields.clone(),
                _ => Fields::empty(),
            };
            self.fields.insert(of.full_name().into(), fields);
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
