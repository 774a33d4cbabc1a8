//! The tables that a plan names. They hold no version: a scan takes that from its [`Reading`].

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::UInt64Array;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Constraint, Constraints};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use ticktable::Table;

use super::Reading;
use super::filter::Wanted;
use super::source::Source;
use crate::error::{Result, blocking, error};
use crate::tables::{Tables, is_dropped, lock};
use crate::values::batch_of;

fn reading(state: &dyn Session) -> Result<Arc<Reading>> {
    let reading = state.config().get_extension();
    reading.ok_or_else(|| error!(Internal, "a table was scanned outside a statement"))
}

/// A table of the store, with the columns that it had when a statement was planned.
#[derive(Clone, Debug)]
pub(crate) struct StoreTable {
    pub table: Table,
    pub schema: SchemaRef,
    pub key: Vec<usize>,
    /// Each sort column, and whether it descends.
    pub order: Vec<(usize, bool)>,
    pub is_view: bool,
    constraints: Constraints,
}

impl StoreTable {
    pub fn new(table: Table, tables: &Tables) -> Result<Self> {
        let (schema, key, order) = loop {
            let found = (table.schema()?, table.key()?, table.order_by()?);
            if table.schema()? == found.0 {
                break found;
            }
        };
        let key = key.iter().map(|name| schema.index_of(name));
        let key = key.collect::<Result<Vec<_>, _>>()?;
        let order = order
            .iter()
            .map(|it| Ok((schema.index_of(&it.name)?, it.descending)));
        let is_view = tables.is_view(table.name())?;
        Ok(Self {
            constraints: Constraints::default(),
            order: order.collect::<Result<_>>()?,
            table,
            schema,
            key,
            is_view,
        })
    }

    /// Not the default, as DataFusion draws wrong conclusions from a key: it takes one to be
    /// unique even after UNNEST.
    pub fn declaring_key(mut self) -> Self {
        if !self.key.is_empty() {
            self.constraints =
                Constraints::new_unverified(vec![Constraint::PrimaryKey(self.key.clone())]);
        }
        self
    }

    pub fn is_current(&self) -> bool {
        !is_dropped(&self.table) && self.table.schema().is_ok_and(|it| it == self.schema)
    }

    pub fn is_read_by(&self, scan: &TableScan) -> bool {
        source_as_provider(&scan.source).is_ok_and(|provider| {
            let scanned = (&*provider as &dyn Any).downcast_ref::<Self>();
            scanned.is_some_and(|it| it.table.id() == self.table.id())
        })
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.schema.fields().len()).collect()
    }
}

#[async_trait]
impl TableProvider for StoreTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn constraints(&self) -> Option<&Constraints> {
        Some(&self.constraints)
    }

    fn table_type(&self) -> TableType {
        if self.is_view {
            TableType::View
        } else {
            TableType::Base
        }
    }

    /// A scan gives at least the rows that pass, and the filter is applied to those.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        let answer = |filter: &&Expr| match Wanted::of([*filter], &self.schema).is_everything() {
            true => TableProviderFilterPushDown::Unsupported,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(answer).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let pinned = reading(state)?.pinned(self)?;
        let columns = projection.cloned().unwrap_or_else(|| self.all_columns());
        let (wanted, limit) = (
            Wanted::of(filters, &self.schema),
            limit.filter(|_| filters.is_empty()),
        );
        let may_rebuild_an_index = !pinned.indexes.is_empty() && !filters.is_empty();
        let scan = move || Source::new(&pinned, &columns, pinned.read(&columns, &wanted, limit)?);
        let source = if may_rebuild_an_index {
            blocking(scan).await?
        } else {
            scan()?
        };
        Ok(DataSourceExec::from_data_source(source))
    }
}

/// A table with no key, and a last column that numbers its rows so that a write can name them.
#[derive(Debug)]
pub(crate) struct Numbered {
    table: Arc<StoreTable>,
    schema: SchemaRef,
}

impl Numbered {
    pub const COLUMN: &str = ".position";

    pub fn new(table: Arc<StoreTable>) -> Self {
        let mut fields = table.schema.fields().to_vec();
        fields.push(Arc::new(Field::new(Self::COLUMN, DataType::UInt64, false)));
        Self {
            table,
            schema: Arc::new(Schema::new(fields)),
        }
    }
}

#[async_trait]
impl TableProvider for Numbered {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let (mut batches, mut next) = (reading(state)?.pinned(&self.table)?.read_all()?, 0);
        for batch in &mut batches {
            let (mut arrays, rows) = (batch.columns().to_vec(), batch.num_rows());
            arrays.push(Arc::new(UInt64Array::from_iter_values(
                next..next + rows as u64,
            )));
            *batch = batch_of(&self.schema, arrays, rows)?;
            next += rows as u64;
        }
        Ok(MemorySourceConfig::try_new_exec(
            &[batches],
            self.schema(),
            projection.cloned(),
        )?)
    }
}

/// The rows that [`Reading::supply`] gives under a name.
#[derive(Debug)]
pub(crate) struct Supplied {
    pub name: &'static str,
    pub schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Supplied {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let reading = reading(state)?;
        let batches = lock(&reading.inputs)
            .get(self.name)
            .cloned()
            .unwrap_or_default();
        Ok(MemorySourceConfig::try_new_exec(
            &[batches],
            self.schema(),
            projection.cloned(),
        )?)
    }
}
