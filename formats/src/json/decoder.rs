//! JSON objects to rows.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::Schema;
use indexmap::IndexMap;

use super::build::{Column, Refusal, repeated_key};
use super::node::{self, Members};
use super::shape::Shape;
use crate::ReadOptions;
use crate::error::{Result, invalid, quoted, type_option};
use crate::event::{Batch, Places};
use crate::limits::{CHUNK_BYTES, FIELDS};
use crate::selection::{check_names, choose};
use crate::text::{Spelling, TypeSource};

/// Decodes separate JSON objects, such as messages, with a schema that widens as it must.
///
/// ```
/// use ticktable_formats::{JsonDecoder, ReadOptions};
///
/// let mut decoder = JsonDecoder::new(&ReadOptions::default());
/// let first = decoder.decode(&[br#"{"price": 10}"#])?;
/// let second = decoder.decode(&[br#"{"price": 10.5, "venue": "X"}"#])?;
/// assert!(first["price"].data_type().is_integer());
/// assert!(second["price"].data_type().is_floating());
/// assert_eq!(second.num_columns(), 2);
/// # Ok::<(), ticktable_formats::Error>(())
/// ```
#[derive(Clone)]
pub struct JsonDecoder {
    options: Arc<ReadOptions>,
    /// Every key so far, and its column unless it is left out.
    keys: IndexMap<String, Option<usize>>,
    columns: IndexMap<String, Known>,
    /// At all levels.
    fields: usize,
}

#[derive(Clone)]
struct Known {
    shape: Shape,
    typed: TypeSource,
    rank: usize,
}

impl JsonDecoder {
    /// Takes from `options` the table, and how to select, type and widen columns.
    pub fn new(options: &ReadOptions) -> Self {
        Self {
            options: Arc::new(options.clone()),
            keys: IndexMap::new(),
            columns: IndexMap::new(),
            fields: 0,
        }
    }

    /// One row for each document, with every column so far.
    ///
    /// An error names the document as a [`Place::Record`](crate::Place::Record), and leaves the
    /// decoder as it was.
    pub fn decode(&mut self, documents: &[&[u8]]) -> Result<RecordBatch> {
        let places = Places::RecordsAfter(0);
        let mut objects = Vec::with_capacity(documents.len());
        for (row, bytes) in documents.iter().enumerate() {
            let not_text = |_| invalid!("the document is not UTF-8 text").at(places.of(row));
            objects.push(str::from_utf8(bytes).map_err(not_text)?);
        }
        Ok(self.widen_and_build(&objects, places)?.rows)
    }

    pub(super) fn widen_and_build(&mut self, objects: &[&str], places: Places) -> Result<Batch> {
        let mut wider = self.clone();
        wider.observe(objects, &places)?;
        let batch = wider.build(objects, places)?;
        *self = wider;
        Ok(batch)
    }

    pub(super) fn observe(&mut self, objects: &[&str], places: &Places) -> Result<()> {
        objects.iter().enumerate().try_for_each(|(row, object)| {
            let observed = node::members(object).and_then(|it| self.observe_row(&it));
            observed.map_err(|error| error.at(places.of(row)))
        })
    }

    fn observe_row(&mut self, members: &Members) -> Result<()> {
        for (key, value) in members {
            let column = match self.keys.get(&**key) {
                Some(column) => *column,
                None => self.add_key(key, members),
            };
            if let Some(column) = column {
                self.columns[column]
                    .shape
                    .observe(value, 0, &mut self.fields)?;
            }
            if self.fields > FIELDS {
                return Err(invalid!(
                    "with {} there are more than {FIELDS} fields; if its keys are data, pass {}",
                    quoted(key),
                    type_option(key, "json")
                ));
            }
        }
        Ok(())
    }

    fn add_key(&mut self, key: &str, members: &Members) -> Option<usize> {
        let siblings: Vec<_> = members.iter().map(|(key, _)| &**key).collect();
        let column = choose(&self.options, key, &siblings).map(|chosen| {
            let (shape, typed) = match chosen.field {
                Some((field, TypeSource::Option)) => (Shape::exactly(field), TypeSource::Option),
                Some((field, typed)) => (Shape::of_table(&field, self.options.widen), typed),
                None => (Shape::default(), TypeSource::Table),
            };
            let (entry, rank) = (self.columns.entry(chosen.name), chosen.rank);
            let index = entry.index();
            entry.or_insert(Known { shape, typed, rank });
            index
        });
        self.fields += usize::from(column.is_some());
        self.keys.insert(key.into(), column);
        column
    }

    /// Takes objects that have been observed.
    pub(super) fn build(&self, objects: &[&str], places: Places) -> Result<Batch> {
        let rows = self.rows(objects).map_err(|it| it.placed(&places))?;
        Ok(Batch::new(rows, places))
    }

    fn rows(&self, objects: &[&str]) -> Result<RecordBatch, Refusal> {
        let mut values = vec![vec![None; objects.len()]; self.columns.len()];
        for (row, object) in objects.iter().enumerate() {
            for (key, value) in node::members(object).map_err(Refusal::at(row))? {
                let error = match self.keys.get(&*key) {
                    None => invalid!("the file changed while it was read"),
                    Some(Some(column)) if values[*column][row].replace(value).is_some() => {
                        repeated_key(&key)
                    }
                    _ => continue,
                };
                return Err(Refusal(Some(row), error));
            }
        }
        let mut columns: Vec<_> = self.columns.iter().zip(values).collect();
        columns.sort_by_key(|((_, known), _)| known.rank);
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for ((name, known), values) in columns {
            let field = known.shape.field(name);
            let how = Spelling::new(known.typed, &self.options);
            arrays.push(Column::new(name, &how).build(&values, &field)?);
            fields.push(field);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(objects.len()));
        let schema = Arc::new(Schema::new(fields));
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }

    /// Once a whole file has been observed, refuses what could not be meant.
    pub(super) fn check_complete(&self) -> Result<()> {
        if self.keys.is_empty() {
            let is_for_a_table = self.options.table.is_some();
            return is_for_a_table
                .then_some(())
                .ok_or(invalid!("the input is empty"));
        }
        let keys: Vec<_> = self.keys.keys().map(String::as_str).collect();
        check_names(&self.options, &keys)
    }

    /// How much text to build at once. A field takes room in every row, even where it is absent.
    pub(super) fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES / self.fields.div_ceil(64).max(1)
    }
}
