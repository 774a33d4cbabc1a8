//! Schemas to and from JavaScript.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use napi::bindgen_prelude::Uint8Array;
use napi::{Env, Unknown};
use napi_derive::napi;
use ticktable::{Value, infer_type, parse_type, type_name};

use crate::error::{Coded, Result, invalid, refused};
use crate::fit::{item_type, logical};
use crate::request::Request;
use crate::{mapping, tag};

/// An Arrow IPC stream, or else columns with the names of their types.
#[napi(object, object_to_js = false)]
pub struct SchemaSource {
    pub ipc: Option<Uint8Array>,
    pub columns: Vec<ColumnSource>,
}

#[napi(object, object_to_js = false)]
pub struct ColumnSource {
    pub name: String,
    /// Inferred from the rows if absent.
    pub r#type: Option<String>,
}

#[napi(object, object_from_js = false)]
pub struct ColumnInfo {
    pub name: String,
    pub r#type: String,
    /// How many arrays deep one value is, which tells a row from an object of columns.
    pub depth: u32,
    /// The type of the typed array that shows the column, if there is one.
    pub storage: Option<String>,
}

#[napi(object, object_from_js = false)]
pub struct SchemaInfo<'env> {
    pub columns: Vec<ColumnInfo>,
    /// Absent if Arrow's IPC format cannot express the schema.
    pub ipc: Option<Unknown<'env>>,
}

impl SchemaSource {
    /// The schema. Columns that only `rows` name come last.
    pub(crate) fn resolve(&self, rows: &[u8]) -> ticktable::Result<SchemaRef> {
        if let Some(ipc) = &self.ipc {
            let stream = StreamReader::try_new(&ipc[..], None).map_err(refused)?;
            return Ok(stream.schema());
        }
        let mut samples = Samples::default();
        for column in &self.columns {
            samples.place(&column.name);
        }
        samples.gather(Request(rows))?;
        let mut fields = Vec::new();
        for (index, (name, values)) in samples.columns.iter().enumerate() {
            let declared = self.columns.get(index).and_then(|it| it.r#type.as_deref());
            let data_type = declared
                .map_or_else(|| infer_type(values), parse_type)
                .map_err(|error| refused(format_args!("column {name:?}: {error}")))?;
            fields.push(Field::new(*name, data_type, true));
        }
        Ok(Arc::new(Schema::new(fields)))
    }
}

/// The values of each column, in the order in which the columns first appear.
#[derive(Default)]
struct Samples<'a> {
    columns: Vec<(&'a str, Vec<Value<'a>>)>,
    places: HashMap<&'a str, usize>,
}

impl<'a> Samples<'a> {
    fn place(&mut self, name: &'a str) -> usize {
        *self.places.entry(name).or_insert_with(|| {
            self.columns.push((name, Vec::new()));
            self.columns.len() - 1
        })
    }

    fn gather(&mut self, mut rows: Request<'a>) -> ticktable::Result<()> {
        let mut places = Vec::new();
        loop {
            if rows.skip(tag::NAMES) {
                places = rows.names()?.iter().map(|name| self.place(name)).collect();
            } else if rows.skip(tag::ROW) {
                for &place in &places {
                    self.columns[place].1.push(rows.value()?);
                }
            } else {
                return Ok(());
            }
        }
    }
}

/// The schema that JavaScript was last told of, and has kept.
#[derive(Default)]
pub(crate) struct LastSchema(Option<SchemaRef>);

impl LastSchema {
    /// Notes `schema`, and says whether it is another one.
    pub fn changes_to(&mut self, schema: &SchemaRef) -> bool {
        let differs = self.0.as_ref() != Some(schema);
        if differs {
            self.0 = Some(schema.clone());
        }
        differs
    }
}

pub(crate) fn describe<'env>(env: &'env Env, schema: &Schema) -> Result<SchemaInfo<'env>> {
    let stream = StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner);
    let ipc = stream.ok().map(|bytes| mapping::copy(env, &bytes));
    Ok(SchemaInfo {
        columns: columns(schema),
        ipc: ipc.transpose()?,
    })
}

pub(crate) fn columns(schema: &Schema) -> Vec<ColumnInfo> {
    let columns = schema.fields().iter().map(|field| ColumnInfo {
        name: field.name().clone(),
        r#type: type_name(field.data_type()),
        depth: depth(field.data_type()),
        storage: storage(field.data_type()).as_ref().map(type_name),
    });
    columns.collect()
}

fn depth(data_type: &DataType) -> u32 {
    match logical(data_type) {
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => 1,
        DataType::Map(..) => 2,
        other => item_type(other).map_or(0, |item| 1 + depth(item)),
    }
}

fn storage(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Float16 | DataType::Interval(_) => None,
        DataType::Date32 | DataType::Time32(_) => Some(DataType::Int32),
        _ if data_type.is_temporal() => Some(DataType::Int64),
        _ => (data_type.is_integer() || data_type.is_floating()).then(|| data_type.clone()),
    }
}

/// The name of the type of a schema's first column.
#[napi(catch_unwind)]
pub fn first_type(source: SchemaSource) -> Result<String> {
    let schema = source.resolve(&[]).coded()?;
    let field = schema.fields().first();
    let field = field.ok_or_else(|| invalid("the schema has no column"))?;
    Ok(type_name(field.data_type()))
}
