//! All that a table is but for its rows, as a property of its archive.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use deltalake::arrow::array::RecordBatch;
use deltalake::arrow::datatypes::SchemaRef;
use deltalake::arrow::ipc::reader::StreamReader;
use deltalake::arrow::ipc::writer::StreamWriter;
use deltalake::kernel::StructType;
use deltalake::kernel::engine::arrow_conversion::TryIntoKernel;
use serde::{Deserialize, Serialize};
use ticktable::{Rows, Settings, Snapshot, SortColumn, Table, TableSpec};

use super::types::{encode, plain_schema, stored_schema};
use crate::failure::refusal;
use crate::multiset::Multiset;

#[derive(Clone, PartialEq)]
pub(crate) struct Definition {
    pub schema: SchemaRef,
    /// A table is given rows in these, and builds its own dictionaries, which a batch could overflow.
    pub plain: SchemaRef,
    /// The columns as Delta has them. Rows are in this form everywhere between the two ends.
    pub stored: SchemaRef,
    pub facts: Facts,
}

/// This is a stored format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// The Arrow schema, as an IPC stream in hexadecimal.
    schema: String,
    pub key: Vec<String>,
    nullable_key: bool,
    /// Each column, and whether it descends.
    order_by: Vec<(String, bool)>,
    pub keep_rows: Option<u64>,
    pub keep_for: Option<Duration>,
    pub time_column: Option<String>,
    keep_versions: u64,
    max_bytes: Option<u64>,
    ring_bytes: u64,
}

impl Definition {
    /// That of a table now, and a snapshot that it describes.
    pub fn with_snapshot(table: &Table) -> Result<(Self, Snapshot)> {
        loop {
            let snapshot = table.snapshot()?;
            if let Some(definition) = Self::of(table, &snapshot)? {
                return Ok((definition, snapshot));
            }
        }
    }

    /// `None` if the table's columns have changed since the snapshot.
    fn of(table: &Table, snapshot: &Snapshot) -> Result<Option<Self>> {
        let (schema, settings) = (snapshot.schema().clone(), table.settings()?);
        let order_by = table.order_by()?.into_iter();
        let facts = Facts {
            schema: hex::encode(StreamWriter::try_new(Vec::new(), &schema)?.into_inner()?),
            key: table.key()?,
            nullable_key: table.has_nullable_key()?,
            order_by: order_by.map(|it| (it.name, it.descending)).collect(),
            keep_rows: settings.keep_rows,
            keep_for: settings.keep_for,
            time_column: settings.time_column,
            keep_versions: settings.keep_versions,
            max_bytes: settings.max_bytes,
            ring_bytes: settings.ring_bytes,
        };
        let is_current = table.schema()? == schema;
        is_current.then(|| Self::new(schema, facts)).transpose()
    }

    pub fn parse(property: &str) -> Result<Self> {
        let facts: Facts = serde_json::from_str(property)?;
        let schema = StreamReader::try_new(&hex::decode(&facts.schema)?[..], None)?.schema();
        Self::new(schema, facts)
    }

    fn new(schema: SchemaRef, facts: Facts) -> Result<Self> {
        Ok(Self {
            stored: Arc::new(stored_schema(&schema)?),
            plain: plain_schema(&schema),
            schema,
            facts,
        })
    }

    pub fn property(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.facts)?)
    }

    pub fn delta_schema(&self) -> Result<StructType> {
        (&*self.stored).try_into_kernel().map_err(refusal)
    }

    pub fn is_append(&self) -> bool {
        self.facts.key.is_empty() && self.facts.order_by.is_empty()
    }

    /// Whether they have the same columns, key and order.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.facts, &other.facts);
        self.schema == other.schema && ours.key == theirs.key && ours.order_by == theirs.order_by
    }

    /// The key columns, and then the sort columns.
    pub fn lasting_columns(&self) -> impl Iterator<Item = &String> {
        let order = self.facts.order_by.iter().map(|(name, _)| name);
        self.facts.key.iter().chain(order)
    }

    /// What tells rows apart: their key columns, or else all.
    pub fn identity(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.facts.key.is_empty() {
            return Ok(batch.clone());
        }
        let key = self.facts.key.iter().map(|it| self.stored.index_of(it));
        Ok(batch.project(&key.collect::<Result<Vec<_>, _>>()?)?)
    }

    pub fn identities<'a>(&self, rows: impl Iterator<Item = &'a RecordBatch>) -> Result<Multiset> {
        Multiset::of(
            &rows
                .map(|it| self.identity(it))
                .collect::<Result<Vec<_>>>()?,
        )
    }

    /// It leaves retention out, which [`retain`](Self::retain) adds.
    pub fn spec(&self) -> TableSpec {
        let (facts, mut settings) = (self.facts.clone(), Settings::default());
        settings.keep_versions = facts.keep_versions;
        settings.max_bytes = facts.max_bytes;
        settings.ring_bytes = facts.ring_bytes;
        let order = facts.order_by.into_iter();
        TableSpec::new(self.schema.clone())
            .key(facts.key)
            .nullable_key(facts.nullable_key)
            .order_by(order.map(|(name, descending)| match descending {
                true => SortColumn::descending(name),
                false => SortColumn::ascending(name),
            }))
            .settings(settings)
    }

    pub fn retain(&self, settings: &mut Settings) {
        settings.keep_rows = self.facts.keep_rows;
        settings.keep_for = self.facts.keep_for;
        settings.time_column = self.facts.time_column.clone();
    }

    pub fn encode(&self, rows: &Rows) -> Result<Vec<RecordBatch>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let encode = |batch: RecordBatch| {
            let columns = batch.columns().iter().zip(self.stored.fields());
            let columns: Result<_> = columns.map(|(it, field)| encode(it, field)).collect();
            Ok(RecordBatch::try_new(self.stored.clone(), columns?)?)
        };
        rows.batches()?.into_iter().map(encode).collect()
    }
}
