//! Reading tables. A statement pins one version of each, and all its scans share that.

pub(crate) mod access;
pub(crate) mod changes;
pub(crate) mod filter;
pub(crate) mod keys;
mod pauses;
pub(crate) mod provider;
mod source;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use ticktable::Snapshot;

use crate::error::{Result, error, refuse};
use crate::index::Index;
use crate::plan::joins::{self, ExactSemiJoins};
use crate::plan::overflow::CheckOverflow;
use crate::session::Session;
use crate::tables::lock;
use crate::write::pending::Overlay;
use provider::StoreTable;

/// One version of a table, as a statement sees it.
pub(crate) struct Pinned {
    pub table: Arc<StoreTable>,
    pub snapshot: Snapshot,
    /// Read before the snapshot was taken, so none is ahead of it.
    pub indexes: Vec<Index>,
    /// What the session's transaction has written since.
    pub overlay: Option<Arc<Overlay>>,
    pub may_write_indexes: bool,
}

/// What one run of a statement reads.
pub(crate) struct Reading {
    session: Session,
    pins: Vec<Arc<Pinned>>,
    parameters: Vec<ScalarValue>,
    /// Rows that one step of a write hands to the next.
    inputs: Mutex<HashMap<&'static str, Vec<RecordBatch>>>,
}

impl Reading {
    pub async fn pin(
        session: &Session,
        tables: &[Arc<StoreTable>],
        parameters: Vec<ScalarValue>,
    ) -> Result<Arc<Self>> {
        let store = &session.engine().tables;
        // A query does without an index that cannot be read.
        let indexes = tables
            .iter()
            .map(|it| store.indexes.of(&it.table).unwrap_or_default());
        let indexes: Vec<_> = indexes.collect();
        let views = tables
            .iter()
            .filter(|it| it.is_view)
            .map(|it| it.table.clone());
        let views: Vec<_> = views.collect();
        let mut of_views = match &store.views {
            Some(keeper) if !views.is_empty() => {
                keeper.snapshots(session, &views).await?.into_iter()
            }
            _ => Vec::new().into_iter(),
        };
        let mut pins = Vec::new();
        for (table, indexes) in tables.iter().zip(indexes) {
            let staged = session.in_transaction(|pending| {
                let pending = pending.as_ref().filter(|it| it.is_for(table))?;
                Some((pending.base.clone(), pending.overlay.clone()))
            });
            let (snapshot, overlay) = match staged.flatten() {
                Some((base, overlay)) => (base, Some(overlay)),
                None if table.is_view => (
                    of_views
                        .next()
                        .ok_or_else(|| error!(Internal, "a view has no snapshot"))?,
                    None,
                ),
                None => (table.table.snapshot()?, None),
            };
            if *snapshot.schema() != table.schema {
                let name = table.table.name();
                refuse!(
                    Conflict,
                    "table {name:?}: its columns changed meanwhile; try again"
                );
            }
            let (table, may_write_indexes) = (table.clone(), !session.is_read_only());
            pins.push(Arc::new(Pinned {
                table,
                snapshot,
                indexes,
                overlay,
                may_write_indexes,
            }));
        }
        let (session, inputs) = (session.clone(), Mutex::default());
        Ok(Arc::new(Self {
            session,
            pins,
            parameters,
            inputs,
        }))
    }

    pub fn pinned(&self, table: &StoreTable) -> Result<Arc<Pinned>> {
        let pinned = self
            .pins
            .iter()
            .find(|it| it.table.table.id() == table.table.id());
        pinned
            .cloned()
            .ok_or_else(|| error!(Internal, "table {:?} is not pinned", table.table.name()))
    }

    pub fn supply(&self, name: &'static str, batches: Vec<RecordBatch>) {
        lock(&self.inputs).insert(name, batches);
    }

    /// Optimises a plan, now that its parameters and the time are known, and starts it.
    pub async fn stream(self: &Arc<Self>, plan: &LogicalPlan) -> Result<SendableRecordBatchStream> {
        let mut state = self.session.state()?;
        state.config_mut().set_extension(self.clone());
        state.add_analyzer_rule(Arc::new(CheckOverflow));
        state.add_analyzer_rule(Arc::new(ExactSemiJoins));
        state.mark_start_execution();
        let plan = match self.parameters.is_empty() {
            true => plan.clone(),
            false => plan
                .clone()
                .replace_params_with_values(&ParamValues::from(self.parameters.clone()))?,
        };
        let plan = joins::optimise(&plan, &state)?;
        let plan = state
            .query_planner()
            .create_physical_plan(&plan, &state)
            .await?;
        Ok(execute_stream(pauses::add(plan)?, state.task_ctx())?)
    }
}
