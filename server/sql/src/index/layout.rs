//! The columns of an index: the indexed ones, and then those that lead back to the row.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use ticktable::{Settings, TableSpec, type_name};

use crate::error::{Result, refuse};
use crate::read::provider::StoreTable;
use crate::values::is_ordered;

const TABLE_NAME: &str = "table";

/// What leads from an entry to its row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Locator {
    Key,
    /// The sort columns of a table with no key. Other rows may tie with the one that is meant.
    Order,
    /// In an append table, how many rows came before it, counting those that have expired.
    Ordinal,
}

pub(super) struct Layout {
    pub schema: SchemaRef,
    /// The table's column for each of the index's, but for an ordinal.
    pub sources: Vec<usize>,
    /// How many of them are indexed.
    pub indexed: usize,
    pub locator: Locator,
}

impl Layout {
    pub fn new(table: &StoreTable, columns: &[String]) -> Result<Self> {
        let (mut sources, mut fields) = (Vec::new(), Vec::new());
        for name in columns {
            let Some((column, field)) = table.schema.column_with_name(name) else {
                refuse!(
                    UndefinedColumn,
                    "table {:?} has no column {name:?}",
                    table.table.name()
                );
            };
            if !is_ordered(field.data_type()) {
                refuse!(
                    Unsupported,
                    "column {name:?}: values of {} cannot be indexed",
                    type_name(field.data_type())
                );
            }
            sources.push(column);
            fields.push(Field::new(name, field.data_type().clone(), true));
        }
        let (locator, leading_back) = match (&table.key[..], &table.order[..]) {
            ([], []) => (Locator::Ordinal, Vec::new()),
            ([], order) => (Locator::Order, order.iter().map(|it| it.0).collect()),
            (key, _) => (Locator::Key, key.to_vec()),
        };
        let types = leading_back
            .iter()
            .map(|&it| table.schema.field(it).data_type().clone());
        let types = types.chain((locator == Locator::Ordinal).then_some(DataType::UInt64));
        fields.extend(
            types
                .enumerate()
                .map(|(place, it)| Field::new(format!(".{place}"), it, true)),
        );
        sources.extend(leading_back);
        let metadata = [(TABLE_NAME.into(), table.table.name().into())].into();
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        Ok(Self {
            schema,
            sources,
            indexed: columns.len(),
            locator,
        })
    }

    pub fn table_name(schema: &Schema) -> &str {
        schema.metadata().get(TABLE_NAME).map_or("", String::as_str)
    }

    pub fn spec(&self) -> TableSpec {
        let mut settings = Settings::default();
        // Nobody follows an index.
        settings.ring_bytes = ticktable::limits::MIN_RING_BYTES;
        let order = self.schema.fields()[..self.indexed]
            .iter()
            .map(|it| it.name().as_str());
        TableSpec::new(self.schema.clone())
            .order_by(order)
            .settings(settings)
    }
}
