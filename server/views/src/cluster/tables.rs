//! The plans of a cluster's views, and the tables for them in this host's store.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableSource};
use ticktable::{Store, Table};
use ticktable_dataflow::Plan;
use ticktable_sql::{Engine, Error, ErrorKind, Result, Session, SessionOptions};
use tokio::runtime::Runtime;

use super::Cluster;
use super::outage::down;
use crate::circuit::halt;
use crate::compile;
use crate::stored::catalog::{Catalog, Definition, FORMAT, Stage, name_taken};

pub(super) struct Planned {
    pub plan: Plan,
    pub table: Table,
    sequence: u64,
}

pub(super) struct Planner<'a> {
    store: &'a Store,
    catalog: &'a Catalog,
    cluster: &'a Cluster,
    session: Session,
    runtime: Runtime,
}

impl<'a> Planner<'a> {
    pub fn new(engine: &'a Engine, catalog: &'a Catalog, cluster: &'a Cluster) -> Result<Self> {
        Ok(Self {
            store: engine.store(),
            catalog,
            cluster,
            session: engine.session(SessionOptions::default()),
            runtime: compile::runtime()?,
        })
    }

    /// A view's table is made before the next view is planned, since that may read it.
    pub fn plan(&self) -> Result<Vec<Planned>> {
        let mut views = Vec::new();
        for (name, query) in &self.cluster.views {
            let plan = self.plan_one(query, &views);
            let view = plan.and_then(|plan| self.with_table(name, query, plan, &views));
            let blame = |it: Error| Error::new(it.kind(), format!("view {name:?}: {it}"));
            views.push(view.map_err(blame)?);
        }
        Ok(views)
    }

    fn plan_one(&self, query: &str, earlier: &[Planned]) -> Result<Plan> {
        let is_earlier = |name: &str| earlier.iter().any(|it| it.table.name() == name);
        let query = self.runtime.block_on(self.session.plan_view(query))?;
        let query = query.transform_down_with_subqueries(|node| match node {
            LogicalPlan::TableScan(mut scan) if !is_earlier(scan.table_name.table()) => {
                scan.source = Arc::new(Keyless(scan.source));
                Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
            }
            other => Ok(Transformed::no(other)),
        });
        // Aliases are numbered from the start, as they are on the other hosts.
        let mut state = self.session.state()?;
        state.mark_start_execution();
        let plan = compile::plan(&query?.data, &state)?;
        for input in plan.inputs().iter().filter(|it| !is_earlier(&it.name)) {
            let definition = self.catalog.get(&input.name)?;
            if definition.is_some_and(|it| it.is_on_cluster()) {
                let message = format!("it reads {:?}, which must come before it", input.name);
                return Err(Error::new(ErrorKind::Invalid, message));
            }
        }
        Ok(plan)
    }

    fn with_table(
        &self,
        name: &str,
        query: &str,
        plan: Plan,
        earlier: &[Planned],
    ) -> Result<Planned> {
        let found = self.catalog.get(name)?.filter(Definition::exists);
        let kept = match &found {
            Some(found) if found.is_on_cluster() => self.keep_or_drop(found, query, &plan)?,
            Some(_) => return Err(name_taken()),
            None => None,
        };
        let table = match &kept {
            Some(table) => table.clone(),
            None if self.store.table(name).is_ok() => return Err(name_taken()),
            None => {
                let spec = compile::table_spec(&plan, compile::key(&plan))?;
                let table = self.store.create_unnamed(name, spec)?;
                halt(&table, &down("starting"))?;
                table
            }
        };
        // A view must be younger than those that it reads.
        let newest = earlier.last().map(|view| view.sequence);
        let sequence = found.map(|it| it.sequence).filter(|&it| Some(it) > newest);
        let sequence = self.catalog.put_on_cluster(name, |next| Definition {
            name: name.into(),
            format: FORMAT,
            sequence: sequence.unwrap_or(next),
            query: query.into(),
            sources: plan.inputs().iter().map(|it| it.name.clone()).collect(),
            stage: Stage::OnCluster,
            table: Some(table.id()),
        })?;
        let table = kept.map_or_else(|| self.store.publish(table), Ok)?;
        Ok(Planned {
            plan,
            table,
            sequence,
        })
    }

    /// The table from before, if it holds this query's answers and can go on doing so.
    fn keep_or_drop(&self, found: &Definition, query: &str, plan: &Plan) -> Result<Option<Table>> {
        let table = match found.open(self.store) {
            Err(ticktable::Error::Corrupt(_)) => {
                self.store.drop_table(&found.name)?;
                None
            }
            table => table?,
        };
        let Some(table) = table else { return Ok(None) };
        let names = |schema: &SchemaRef| -> Vec<String> {
            schema.fields().iter().map(|it| it.name().clone()).collect()
        };
        let fits = found.query == query
            && names(&table.schema()?) == names(plan.schema())
            && compile::require_fit(&table, plan).is_ok();
        if !fits {
            self.store.discard(&table)?;
        }
        Ok(fits.then_some(table))
    }
}

/// A source's key tells apart only the rows of one host.
struct Keyless(Arc<dyn TableSource>);

impl TableSource for Keyless {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        self.0.supports_filters_pushdown(filters)
    }
}
