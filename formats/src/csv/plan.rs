//! Turns records into a batch, once it is settled how to read each column.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};

use super::reading::Reading;
use super::records::Records;
use crate::error::{Result, argument, invalid, quoted};
use crate::event::{Batch, Places};
use crate::json;
use crate::text::{self, Misfit};

/// Takes the cells of a column out of records.
#[derive(Clone)]
pub struct Cells {
    pub trims: bool,
    pub nulls: Vec<String>,
}

impl Cells {
    pub fn gather<'a>(&self, records: &'a Records, index: usize, cells: &mut Vec<Option<&'a str>>) {
        let fields = records.rows.iter().map(|row| records.field(*row, index));
        cells.clear();
        cells.extend(fields.map(|field| Some(field).filter(|field| !field.is_empty())));
        if self.trims || !self.nulls.is_empty() {
            for cell in cells {
                let trimmed = cell.map(str::trim);
                let is_null = self.nulls.iter().any(|null| Some(null.trim()) == trimmed);
                let kept = if self.trims { trimmed } else { *cell };
                *cell = kept.filter(|text| !text.is_empty() && !is_null);
            }
        }
    }
}

#[derive(PartialEq)]
pub struct Column {
    /// Among the fields of a record.
    pub index: usize,
    pub reading: Reading,
    /// `None` for a column with no name and no values, which a trailing delimiter makes.
    pub field: Option<Field>,
}

pub struct Plan {
    pub columns: Vec<Column>,
    pub notes: Vec<String>,
    cells: Cells,
    schema: SchemaRef,
}

impl Plan {
    pub fn new(columns: Vec<Column>, cells: Cells, notes: Vec<String>) -> Self {
        let fields: Vec<_> = columns.iter().filter_map(|it| it.field.clone()).collect();
        Self {
            columns,
            notes,
            cells,
            schema: Arc::new(Schema::new(fields)),
        }
    }

    pub fn empty_batch(&self) -> Batch {
        let rows = RecordBatch::new_empty(self.schema.clone());
        Batch::new(rows, Places::Lines(Vec::new()))
    }

    pub fn build(&self, records: &Records) -> Result<Batch> {
        let places = Places::Lines(records.rows.iter().map(|row| row.line).collect());
        let (mut cells, mut arrays) = (Vec::new(), Vec::new());
        for column in &self.columns {
            self.cells.gather(records, column.index, &mut cells);
            arrays.extend(column.build(&cells, &places)?);
        }
        let rows = RecordBatch::try_new(self.schema.clone(), arrays)?;
        Ok(Batch::new(rows, places))
    }
}

impl Column {
    fn build(&self, cells: &[Option<&str>], places: &Places) -> Result<Option<ArrayRef>> {
        let Reading {
            data_type,
            spelling,
        } = &self.reading;
        let name = self.field.as_ref().map_or("", |field| field.name());
        if let Some(field) = self.field.as_ref().filter(|it| json::is_for_json(it)) {
            let array = json::parse_cells(cells, field, spelling);
            return array.map(Some).map_err(|it| it.placed(places));
        }
        let explain = |misfit| match misfit {
            Misfit::Type(error) => invalid!("column {}: {error}", quoted(name)),
            Misfit::Row(row) => {
                let value = cells[row].unwrap_or_default();
                let advice = match value.len() {
                    ..20 => format!("if it means no value, pass --null={}", argument(value)),
                    _ => format!("correct it, or pass --drop {}", argument(name)),
                };
                text::explain(name, value, data_type, spelling, &advice).at(places.of(row))
            }
        };
        let array = self.reading.parse(cells).map_err(explain)?;
        match self.field.as_ref().map(Field::data_type) {
            None => Ok(None),
            Some(to) if to == data_type => Ok(Some(array)),
            Some(to) => text::parse(cells, to, spelling).map(Some).map_err(explain),
        }
    }
}
