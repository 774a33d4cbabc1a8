//! The types that Avro and Kafka Connect share, and the columns that they become.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{DataType, Field, Fields};
use ticktable::Value;
use ticktable_formats::json_field;

use super::budget::Budget;
use super::logical::Logical;
use super::record::Record;

pub type Members = Vec<(String, Arc<Node>)>;

pub enum Node {
    Null,
    Boolean,
    Integer(DataType),
    Float,
    Double,
    Bytes,
    Text,
    Fixed(usize),
    Enum(Vec<String>),
    List(Arc<Node>),
    Map(Arc<Node>, Arc<Node>),
    Record(Members),
    /// Each branch has the name of its type.
    Union(Members),
    /// The record of this name, inside itself. No column type is that deep, so it is JSON text.
    Recursive(String),
    Logical(Arc<Node>, Logical),
}

/// The type of a whole message.
pub struct Root {
    pub node: Arc<Node>,
    fields: Fields,
}

impl Root {
    pub fn new(node: Arc<Node>) -> Result<Self> {
        let fields = columns_of(&node.field("", &mut Budget::default())?);
        Ok(Self { node, fields })
    }

    pub fn record(&self, value: Value<'static>) -> Record<'static> {
        Record::of_struct(&self.fields, value)
    }
}

/// The branches of a union that hold a value. Several make a struct, of which one field is set.
pub fn choices(branches: &Members) -> impl Iterator<Item = &(String, Arc<Node>)> + Clone {
    (branches.iter()).filter(|(_, node)| !matches!(**node, Node::Null))
}

/// A message that is no struct has none.
pub fn columns_of(message: &Field) -> Fields {
    match message.data_type() {
        DataType::Struct(fields) => fields.clone(),
        _ => Fields::empty(),
    }
}

pub fn list_of(item: Field) -> DataType {
    DataType::List(item.with_name("item").into())
}

pub fn map_of(key: Field, value: Field) -> DataType {
    let key = key.with_name("key").with_nullable(false);
    let entries = Field::new_struct("entries", vec![key, value.with_name("value")], false);
    DataType::Map(entries.into(), false)
}

impl Node {
    /// It is nullable whatever the schema says, since a later one may leave it out.
    fn field(&self, name: &str, budget: &mut Budget) -> Result<Field> {
        fn fields<'a>(
            members: impl Iterator<Item = &'a (String, Arc<Node>)>,
            budget: &mut Budget,
        ) -> Result<DataType> {
            let fields = members.map(|(name, node)| node.field(name, budget));
            Ok(DataType::Struct(fields.collect::<Result<_>>()?))
        }
        budget.spend(|budget| {
            let data_type = match self {
                Self::Null => DataType::Null,
                Self::Boolean => DataType::Boolean,
                Self::Integer(data_type) => data_type.clone(),
                Self::Float => DataType::Float32,
                Self::Double => DataType::Float64,
                Self::Bytes => DataType::Binary,
                Self::Text | Self::Enum(_) => DataType::Utf8,
                Self::Fixed(size) => DataType::FixedSizeBinary((*size).try_into()?),
                Self::List(item) => list_of(item.field("", budget)?),
                Self::Map(key, value) => map_of(key.field("", budget)?, value.field("", budget)?),
                Self::Record(members) => fields(members.iter(), budget)?,
                Self::Union(branches) => match choices(branches).collect::<Vec<_>>()[..] {
                    [] => DataType::Null,
                    [(_, only)] => return only.field(name, budget),
                    _ => fields(choices(branches), budget)?,
                },
                Self::Recursive(_) => return Ok(json_field(name)),
                Self::Logical(_, logical) => return Ok(logical.field(name)),
            };
            Ok(Field::new(name, data_type, true))
        })
    }
}
