//! Avro: its schemas, and one datum in its binary encoding.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_schema::DataType;
use serde_json::Value as Json;
use ticktable::Value;

use super::budget::Tally;
use super::logical::Logical;
use super::node::{Members, Node, Root, choices};
use super::record::Record;
use super::text::json_of;
use crate::limits::NESTING;

pub struct Schema {
    root: Root,
    named: Named,
}

/// Types by their full names.
#[derive(Default)]
struct Named(HashMap<String, Arc<Node>>);

impl Schema {
    /// Each of `references` may use those before it.
    pub fn parse<'a>(text: &str, references: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut named = Named::default();
        for reference in references {
            named.node(&serde_json::from_str(reference)?, "")?;
        }
        let root = Root::new(named.node(&serde_json::from_str(text)?, "")?)?;
        Ok(Self { root, named })
    }

    pub fn decode(&self, bytes: &[u8], tally: &mut Tally) -> Result<Record<'static>> {
        let mut datum = Datum {
            tally,
            bytes,
            named: &self.named,
            recursions: 0,
        };
        let value = datum.read(&self.root.node, 0)?;
        let excess = datum.bytes.len();
        ensure!(excess == 0, "{excess} bytes follow the Avro record");
        Ok(self.root.record(value))
    }
}

impl Named {
    fn node(&mut self, schema: &Json, namespace: &str) -> Result<Arc<Node>> {
        let plain = match schema {
            Json::String(name) => return self.by_name(name, namespace),
            Json::Array(branches) => {
                let branch = |it| Ok((branch_name(it).into(), self.node(it, namespace)?));
                let branches = branches.iter().map(branch).collect::<Result<_>>()?;
                return Ok(Arc::new(Node::Union(branches)));
            }
            Json::Object(_) => match (schema["type"].as_str(), schema["connect.type"].as_str()) {
                (Some("record" | "error" | "enum" | "fixed"), _) => {
                    return self.define(schema, namespace);
                }
                (Some("array"), _) => Node::List(self.node(&schema["items"], namespace)?).into(),
                (Some("map"), _) => {
                    Node::Map(Node::Text.into(), self.node(&schema["values"], namespace)?).into()
                }
                (Some("int"), Some("int8")) => Node::Integer(DataType::Int8).into(),
                (Some("int"), Some("int16")) => Node::Integer(DataType::Int16).into(),
                _ => self.node(&schema["type"], namespace)?,
            },
            other => bail!("{other} is no Avro type"),
        };
        with_meaning(plain, schema)
    }

    fn by_name(&self, name: &str, namespace: &str) -> Result<Arc<Node>> {
        Ok(Arc::new(match name {
            "null" => Node::Null,
            "boolean" => Node::Boolean,
            "int" => Node::Integer(DataType::Int32),
            "long" => Node::Integer(DataType::Int64),
            "float" => Node::Float,
            "double" => Node::Double,
            "bytes" => Node::Bytes,
            "string" => Node::Text,
            _ => {
                let found = self.0.get(&full_name(name, namespace)).or(self.0.get(name));
                return (found.cloned()).with_context(|| format!("it has no type {name:?}"));
            }
        }))
    }

    fn define(&mut self, schema: &Json, namespace: &str) -> Result<Arc<Node>> {
        let name = schema["name"].as_str().context("a type has no name")?;
        let name = full_name(name, schema["namespace"].as_str().unwrap_or(namespace));
        let list =
            |key: &str| (schema[key].as_array()).with_context(|| format!("{name} has no {key}"));
        let plain = match schema["type"].as_str() {
            Some("fixed") => {
                let size = schema["size"].as_u64().context("a fixed has no size")?;
                Node::Fixed(size.try_into()?)
            }
            Some("enum") => Node::Enum(serde_json::from_value(list("symbols")?.clone().into())?),
            _ => {
                (self.0).insert(name.clone(), Arc::new(Node::Recursive(name.clone())));
                let namespace = name.rsplit_once('.').map_or("", |it| it.0);
                let member = |field: &Json| {
                    let name = field["name"].as_str().context("a field has no name")?;
                    Ok((name.into(), self.node(&field["type"], namespace)?))
                };
                Node::Record(list("fields")?.iter().map(member).collect::<Result<_>>()?)
            }
        };
        let node = with_meaning(Arc::new(plain), schema)?;
        self.0.insert(name, node.clone());
        Ok(node)
    }
}

fn with_meaning(plain: Arc<Node>, schema: &Json) -> Result<Arc<Node>> {
    Ok(match Logical::of_avro(schema)? {
        Some(logical) => Arc::new(Node::Logical(plain, logical)),
        None => plain,
    })
}

fn full_name(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.into(),
        false => format!("{namespace}.{name}"),
    }
}

fn branch_name(schema: &Json) -> &str {
    let names = [schema, &schema["name"], &schema["type"]];
    let name = names.into_iter().find_map(Json::as_str).unwrap_or_default();
    name.rsplit('.').next().unwrap_or(name)
}

struct Datum<'a> {
    bytes: &'a [u8],
    named: &'a Named,
    tally: &'a mut Tally,
    /// How many recursive types the value being read is inside.
    recursions: usize,
}

impl<'a> Datum<'a> {
    fn read(&mut self, node: &Node, depth: usize) -> Result<Value<'static>> {
        ensure!(depth <= NESTING, "it is over {NESTING} levels deep");
        self.tally.add(1)?;
        let depth = depth + 1;
        Ok(match node {
            Node::Null => Value::Null,
            Node::Boolean => match self.take(1)? {
                [byte @ (0 | 1)] => Value::Bool(*byte == 1),
                _ => bail!("a boolean is neither 0 nor 1"),
            },
            Node::Integer(_) => Value::Int(self.long()?),
            Node::Float => Value::Float(f32::from_le_bytes(self.take(4)?.try_into()?).into()),
            Node::Double => Value::Float(f64::from_le_bytes(self.take(8)?.try_into()?)),
            Node::Bytes => Value::Bytes(self.sized()?.to_vec().into()),
            Node::Text => str::from_utf8(self.sized()?)?.to_owned().into(),
            Node::Fixed(size) => Value::Bytes(self.take(*size)?.to_vec().into()),
            Node::Enum(symbols) => self.one_of(symbols)?.clone().into(),
            Node::List(item) => Value::List(self.blocks(|it| it.read(item, depth))?),
            Node::Map(key, value) => {
                Value::Map(self.blocks(|it| Ok((it.read(key, depth)?, it.read(value, depth)?)))?)
            }
            Node::Record(members) => {
                let mut values = Vec::with_capacity(members.len());
                for (name, node) in members {
                    values.push((name.clone().into(), self.read(node, depth)?));
                }
                Value::Struct(values)
            }
            Node::Union(branches) => self.union(branches, depth)?,
            Node::Recursive(name) => {
                self.recursions += 1;
                let value = self.read(&self.named.0[name], depth)?;
                self.recursions -= 1;
                match self.recursions {
                    0 => json_of(&value).into(),
                    _ => value,
                }
            }
            Node::Logical(plain, logical) => logical.apply(self.read(plain, depth)?)?,
        })
    }

    fn union(&mut self, branches: &Members, depth: usize) -> Result<Value<'static>> {
        let chosen = self.one_of(branches)?;
        let mut value = self.read(&chosen.1, depth)?;
        if value == Value::Null || choices(branches).count() == 1 {
            return Ok(value);
        }
        self.tally.add(branches.len())?;
        let fields = choices(branches).map(|branch| match std::ptr::eq(branch, chosen) {
            true => (
                branch.0.clone().into(),
                std::mem::replace(&mut value, Value::Null),
            ),
            false => (branch.0.clone().into(), Value::Null),
        });
        Ok(Value::Struct(fields.collect()))
    }

    fn blocks<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let count = self.long()?;
            match count {
                0 => return Ok(items),
                // The block's length in bytes follows.
                ..0 => _ = self.long()?,
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(item(self)?);
            }
        }
    }

    fn one_of<'s, T>(&mut self, all: &'s [T]) -> Result<&'s T> {
        let index = self.long()?;
        let found = usize::try_from(index).ok().and_then(|index| all.get(index));
        found.with_context(|| format!("a union or an enum has no choice {index}"))
    }

    fn sized(&mut self) -> Result<&'a [u8]> {
        let len = self.long()?;
        self.take(len.try_into().context("a length is negative")?)
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        (self.bytes.split_off(..len)).context("the Avro record is cut short")
    }

    fn long(&mut self) -> Result<i64> {
        zigzag(&mut self.bytes).context("the Avro record is cut short, or has a bad number")
    }
}

/// Takes a signed number of variable length from the front.
pub fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    let number = prost::encoding::decode_varint(bytes).ok()?;
    Some((number >> 1) as i64 ^ -((number & 1) as i64))
}
