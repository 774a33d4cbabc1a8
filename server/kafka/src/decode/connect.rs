//! JSON that carries its own schema, as Kafka Connect writes it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use arrow_schema::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use ticktable::Value;
use ticktable_formats::json_members;

use super::budget::Tally;
use super::logical::{Logical, decimal_of_text};
use super::node::{Members, Node, Root};

pub fn parse(schema: &str) -> Result<Root> {
    Root::new(node(&serde_json::from_str(schema)?)?)
}

fn node(schema: &Json) -> Result<Arc<Node>> {
    let plain = Arc::new(match schema["type"].as_str().unwrap_or_default() {
        "boolean" => Node::Boolean,
        "int8" => Node::Integer(DataType::Int8),
        "int16" => Node::Integer(DataType::Int16),
        "int32" => Node::Integer(DataType::Int32),
        "int64" => Node::Integer(DataType::Int64),
        "float" | "float32" => Node::Float,
        "double" | "float64" => Node::Double,
        "bytes" => Node::Bytes,
        "string" => Node::Text,
        "array" => Node::List(node(&schema["items"])?),
        "map" => Node::Map(node(&schema["keys"])?, node(&schema["values"])?),
        "struct" => {
            let member = |field: &Json| {
                let name = field["field"].as_str().context("a field has no name")?;
                Ok((name.into(), node(field)?))
            };
            let fields = schema["fields"]
                .as_array()
                .context("a struct has no fields")?;
            Node::Record(fields.iter().map(member).collect::<Result<_>>()?)
        }
        other => bail!("{other:?} is no type of Kafka Connect; to load it as it is, pass --plain"),
    });
    let name = schema["name"].as_str().unwrap_or_default();
    Ok(match Logical::of_connect(name, &schema["parameters"])? {
        Some(logical) => Arc::new(Node::Logical(plain, logical)),
        None => plain,
    })
}

/// `json` is valid, and has no space around it.
pub fn read(node: &Node, json: &str, tally: &mut Tally) -> Result<Value<'static>> {
    let misfit = || anyhow!("{json:.60} does not fit the message's schema");
    let text = || serde_json::from_str::<String>(json).map_err(|_| misfit());
    let items = |json| serde_json::from_str::<Vec<&RawValue>>(json).map_err(|_| misfit());
    // What is not finite comes in quotes.
    let number = json.trim_matches('"');
    Ok(match node {
        _ if json == "null" => Value::Null,
        Node::Boolean => Value::Bool(json.parse().map_err(|_| misfit())?),
        Node::Integer(_) => Value::Int(json.parse().map_err(|_| misfit())?),
        Node::Float => Value::Float(number.parse::<f32>().map_err(|_| misfit())?.into()),
        Node::Double => Value::Float(number.parse().map_err(|_| misfit())?),
        Node::Text => text()?.into(),
        Node::Bytes => {
            Value::Bytes((BASE64_STANDARD.decode(text()?).map_err(|_| misfit())?).into())
        }
        Node::List(item) => {
            let values = items(json)?
                .into_iter()
                .map(|it| read(item, it.get(), tally));
            Value::List(values.collect::<Result<_>>()?)
        }
        Node::Map(_, value) if json.starts_with('{') => {
            let entry = |(key, json)| Ok((String::from(key).into(), read(value, json, tally)?));
            Value::Map((json_members(json)?.into_iter().map(entry)).collect::<Result<_>>()?)
        }
        Node::Map(key, value) => {
            let pairs: Vec<(&RawValue, &RawValue)> =
                serde_json::from_str(json).map_err(|_| misfit())?;
            let entries = (pairs.iter())
                .map(|(k, v)| Ok((read(key, k.get(), tally)?, read(value, v.get(), tally)?)));
            Value::Map(entries.collect::<Result<_>>()?)
        }
        Node::Record(members) if json.starts_with('{') => record(members, json, tally)?,
        // With `decimal.format=NUMERIC`.
        Node::Logical(_, Logical::Decimal { .. }) if !json.starts_with('"') => {
            decimal_of_text(json).ok_or_else(misfit)?
        }
        Node::Logical(plain, logical) => logical.apply(read(plain, json, tally)?)?,
        _ => return Err(misfit()),
    })
}

fn record(members: &Members, json: &str, tally: &mut Tally) -> Result<Value<'static>> {
    // Each value has a copy of its name, which the message itself chose.
    tally.add(
        members
            .iter()
            .map(|it| 1 + it.0.len() / size_of::<Value>())
            .sum(),
    )?;
    let nulls = (members.iter()).map(|(name, _)| (name.clone().into(), Value::Null));
    let mut values: Vec<_> = nulls.collect();
    for (place, (name, json)) in json_members(json)?.into_iter().enumerate() {
        let is_it = |index: &usize| members.get(*index).is_some_and(|it| it.0 == name);
        let index = ([place].into_iter().chain(0..members.len()).find(is_it))
            .with_context(|| format!("the message's schema has no field {name:?}"))?;
        values[index].1 =
            read(&members[index].1, json, tally).with_context(|| format!("field {name:?}"))?;
    }
    Ok(Value::Struct(values))
}
