//! SQL's `history('table')`: the rows that have expired, and then the live ones.
//!
//! Three parts that cannot overlap make it up: what had expired by the archive's version, what has
//! expired between that version and a snapshot, and the snapshot.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, cast, ident, lit,
};
use datafusion::physical_plan::ExecutionPlan;
use deltalake::arrow::array::RecordBatch;
use deltalake::arrow::datatypes::SchemaRef;
use ticktable::{Store, Table};
use ticktable_connect::Secrets;
use ticktable_sql::{Error, ErrorKind};
use tokio::runtime::Handle;

use crate::archive::file::{Shelf, live_files, live_rows};
use crate::archive::recovery::{Change, Leap, Sight};
use crate::archive::types::{convert_batch, plain_schema};
use crate::archive::{Archive, Definition, Reshape};
use crate::failure::{Refusal, refuse};
use crate::lake::{Address, Lake};
use crate::multiset::split;
use crate::registry::Entry;

/// The table function `history`. It takes the name of a table and never a path, and reads the
/// Delta table that a sink has recorded for that table in the store.
#[derive(Debug)]
pub struct History(Store);

impl History {
    /// For the tables of this store.
    pub fn new(store: Store) -> Self {
        Self(store)
    }
}

impl TableFunctionImpl for History {
    fn call_with_args(&self, arguments: TableFunctionArgs) -> PlanResult<Arc<dyn TableProvider>> {
        let name = match arguments.exprs() {
            [Expr::Literal(name, _)] => name.try_as_str().flatten(),
            _ => None,
        };
        let usage = "history takes the name of a table, as in history('trades')";
        let name = name.ok_or_else(|| Error::new(ErrorKind::Invalid, usage))?;
        let table = self.0.table(name).map_err(Error::from)?;
        Ok(Arc::new(TableHistory {
            store: self.0.clone(),
            name: name.into(),
            schema: plain_schema(&*table.schema().map_err(Error::from)?),
        }))
    }
}

/// It holds no table and no version, as a plan may be kept and run again.
#[derive(Clone, Debug)]
struct TableHistory {
    store: Store,
    name: String,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for TableHistory {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Exact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let (this, runtime) = (self.clone(), Handle::current());
        let parts = tokio::task::spawn_blocking(move || this.find_parts(&runtime)).await;
        let parts = parts.map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))??;
        let failed = |cause: anyhow::Error| of_sql(&cause, Vec::new());
        let session = parts.lake.own_session(session).map_err(failed)?;
        let view = ViewTable::new(parts.plan(&session, &self.schema).map_err(failed)?, None);
        view.scan(&session, projection, filters, limit).await
    }
}

impl TableHistory {
    fn find_parts(&self, runtime: &Handle) -> Result<Parts, Error> {
        let (name, table) = (&self.name, self.store.table(&self.name)?);
        let entry = Entry::of(&self.store, &table).map_err(|it| of_sql(&it, Vec::new()))?;
        let Some(address) = &entry.address else {
            let cause = format!("table {name:?} has no history; dump it to delta:PATH");
            return Err(Error::new(ErrorKind::Invalid, cause));
        };
        let parts = self.read_parts(&table, (address, &entry), runtime);
        let parts = parts.with_context(|| format!("the history of table {name:?}"));
        parts.map_err(|it| of_sql(&it, address.secrets()))
    }

    fn read_parts(
        &self,
        table: &Table,
        (address, entry): (&Address, &Entry),
        runtime: &Handle,
    ) -> Result<Parts> {
        let lake = Lake::open(address, runtime)?;
        // The archive is read first, so that it is not ahead of the snapshot.
        let Some(archive) = Archive::open(&lake)? else {
            bail!("{} has no commit", lake.name);
        };
        let (definition, snapshot) = Definition::with_snapshot(table)?;
        if plain_schema(&definition.schema) != self.schema {
            refuse!("its columns have changed; prepare the statement again");
        }
        let live = snapshot.batches()?.into_iter();
        let live: Result<Vec<_>> = live.map(|it| convert_batch(&it, &self.schema)).collect();
        let (earlier, mut skipped) = (&archive.definition, archive.record.skipped);
        let leap = match archive.footing(&lake, (table, entry), (&snapshot, &definition))? {
            Some(footing) => Leap::between(table, footing, (snapshot, &definition))?,
            None => Leap::to(snapshot),
        };

        let files = live_files(&archive.files, skipped);
        let (reshape, mut recent) =
            if leap.sight == Sight::All && earlier.schema == definition.schema {
                (Reshape::none(&self.store, &definition), leap.expired)
            } else {
                let (reshape, change, is_whole) =
                    Reshape::across(&self.store, (&lake, &files, earlier), (leap, &definition))?;
                if !is_whole {
                    refuse!(
                        "rows may have expired that {} lacks, as its sink is not keeping up",
                        lake.name
                    );
                }
                match change {
                    Change::Set { expired, .. } => (reshape, expired),
                    Change::Log { came, expired, .. } => {
                        let held: u64 = files.iter().map(|(file, past)| file.rows - past).sum();
                        skipped += expired.min(held);
                        let [fleeting, _] = split(came, expired.saturating_sub(held));
                        (reshape, fleeting)
                    }
                }
            };

        let mut paths = Vec::new();
        for &file in &archive.files {
            if file.name.shelf == Shelf::Expired {
                paths.push(file.name.path());
            } else if skipped >= file.rows {
                paths.push(file.name.path());
                skipped -= file.rows;
            } else if skipped > 0 {
                let whole = [(file, 0)];
                let rows = live_rows(&lake, &whole, &earlier.stored).map(|it| reshape.apply(&it?));
                let [front, _] = split(rows.collect::<Result<_>>()?, std::mem::take(&mut skipped));
                recent.splice(..0, front);
            }
        }
        let recent = recent.iter().map(|it| convert_batch(it, &self.schema));
        Ok(Parts {
            rows: recent
                .chain(live?.into_iter().map(Ok))
                .collect::<Result<_>>()?,
            lake,
            archive,
            paths,
            reshape,
        })
    }
}

struct Parts {
    lake: Lake,
    archive: Archive,
    /// The files whose every row has expired.
    paths: Vec<String>,
    /// From the columns of those to the table's.
    reshape: Reshape,
    /// All other rows.
    rows: Vec<RecordBatch>,
}

impl Parts {
    fn plan(self, session: &dyn Session, schema: &SchemaRef) -> Result<LogicalPlan> {
        let scan = |name, table| LogicalPlanBuilder::scan(name, provider_as_source(table), None);
        let in_memory = MemTable::try_new(schema.clone(), vec![self.rows])?;
        let in_memory = scan("memory", Arc::new(in_memory) as Arc<dyn TableProvider>)?.build()?;
        if self.paths.is_empty() {
            return Ok(in_memory);
        }
        let mut columns = Vec::new();
        for (column, field) in schema.fields().iter().enumerate() {
            let (from, to) = (&self.reshape.from, field.data_type());
            let value = match self.reshape.origins[column].filter(|_| !to.is_null()) {
                None => lit(ScalarValue::try_from(to)?),
                Some(origin) => {
                    let stored = from.stored.field(origin);
                    let mut value = ident(stored.name());
                    let mut has = stored.data_type();
                    for next in [from.plain.field(origin).data_type(), to] {
                        if std::mem::replace(&mut has, next) != next {
                            value = cast(value, next.clone());
                        }
                    }
                    value
                }
            };
            columns.push(value.alias(field.name()));
        }
        let files = self.lake.scan(session, &self.archive.delta, None)?;
        let in_files = scan("delta", Arc::new(files.with_file_paths(self.paths)))?;
        Ok(in_files.project(columns)?.union(in_memory)?.build()?)
    }
}

fn of_sql(error: &anyhow::Error, secrets: Vec<String>) -> Error {
    let kind = match error.is::<Refusal>() {
        true => ErrorKind::InvalidData,
        false => ErrorKind::Io,
    };
    Error::new(kind, Secrets::new(secrets).hide(&format!("{error:#}")))
}
