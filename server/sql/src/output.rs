//! What a statement gives.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use ticktable::Version;

use crate::error::{Error, Result};
use crate::session::Cancellation;

pub enum Output {
    Rows(RowStream),
    Done {
        command: Command,
        /// How many rows were written.
        rows: u64,
        /// The version of the commit, if there was one.
        version: Option<Version>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Insert,
    Update,
    Delete,
    Truncate,
    CreateTable,
    DropTable,
    AlterTable,
    CreateIndex,
    DropIndex,
    CreateView,
    DropView,
}

impl Command {
    pub fn tag(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Truncate => "TRUNCATE TABLE",
            Self::CreateTable => "CREATE TABLE",
            Self::DropTable => "DROP TABLE",
            Self::AlterTable => "ALTER TABLE",
            Self::CreateIndex => "CREATE INDEX",
            Self::DropIndex => "DROP INDEX",
            Self::CreateView => "CREATE MATERIALIZED VIEW",
            Self::DropView => "DROP MATERIALIZED VIEW",
        }
    }
}

/// The rows of a query, as they are found. It ends at its first error, and dropping it stops the
/// query.
pub struct RowStream {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl RowStream {
    pub(crate) fn ready(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        let batches = stream::iter(batches).map(Ok).boxed();
        Self { schema, batches }
    }

    /// Gives each batch `schema`, which is what the caller was told: planning may have found that
    /// a column has no nulls, or another layout of its type.
    pub(crate) fn running(
        schema: SchemaRef,
        query: SendableRecordBatchStream,
        cancellation: Cancellation,
    ) -> Self {
        let state = (
            AssertUnwindSafe(query).catch_unwind(),
            schema.clone(),
            cancellation,
        );
        let batches = stream::try_unfold(state, |(mut query, schema, cancellation)| async move {
            let Some(batch) = cancellation.guard(async { Ok(query.next().await) }).await? else {
                return Ok(None);
            };
            let batch = crate::values::conform(&batch.map_err(Error::of_panic)??, &schema)?;
            Ok(Some((batch, (query, schema, cancellation))))
        });
        let batches = batches.boxed();
        Self { schema, batches }
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Stream for RowStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

/// Renames a second column `id` to `id_1`, for whoever goes by names.
pub fn with_distinct_names(schema: &Schema) -> SchemaRef {
    let given: HashSet<_> = schema.fields().iter().map(|field| field.name()).collect();
    let mut taken = HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        let (mut name, mut number) = (field.name().clone(), 0);
        while (number > 0 && given.contains(&name)) || !taken.insert(name.clone()) {
            number += 1;
            name = format!("{}_{number}", field.name());
        }
        Field::clone(field).with_name(name)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
