//! Live views: queries whose answers are tables, kept up to date by their sources' changes.
//!
//! - `circuit` is the hot path. One thread polls the sources, steps the dataflow and commits to
//!   each view's table.
//! - `stored` is what processes share through the store: definitions, status and locks.
//! - `keeper` makes a circuit run the stored definitions, in one server of the store.
//! - `statements` and `introspection` are what SQL sees, in any process.
//! - `temporary` runs views that are stored nowhere, on a circuit of their own.
//! - `cluster` runs the views that several hosts keep together, in a process of its own.
//!
//! This crate is a part of ticktable's commands, and no public API: any release may change it.

#![warn(missing_docs)]

mod circuit;
mod cluster;
mod compile;
mod errors;
mod introspection;
mod keeper;
mod retry;
mod statements;
mod stored;
mod temporary;

use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use ticktable::Store;
use ticktable_sql::{Engine, Result};

pub use crate::cluster::Cluster;
use crate::stored::catalog::Catalog;
use crate::temporary::Temporaries;
pub use crate::temporary::TemporaryView;

/// The views of a store, as any process sees them. It is cheap to make and to clone.
#[derive(Clone)]
pub struct Views {
    store: Store,
    catalog: Catalog,
    temporaries: Arc<Temporaries>,
}

/// What a view is, and what ails it.
#[derive(Clone, Debug)]
pub struct Status {
    /// Its `SELECT`.
    pub query: String,
    /// Why its table is not being kept up to date.
    pub error: Option<String>,
}

impl Views {
    /// Touches nothing in the store yet.
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            catalog: Catalog::new(store),
            temporaries: Arc::default(),
        }
    }

    /// Keeps the store's views for as long as this process lives, on a thread of its own. While
    /// another process keeps them, that thread stands by.
    pub fn keep(&self, engine: &Engine) -> Result<()> {
        keeper::spawn(engine.clone(), self.catalog.clone())
    }

    /// Keeps this host's part of a cluster's views. It ends the process when `lifeline` ends or the
    /// cluster cannot go on, with a status of success if it could mark their tables as stale.
    pub fn keep_on_cluster(
        &self,
        engine: &Engine,
        cluster: &Cluster,
        lifeline: impl Read + Send + 'static,
    ) -> Result<Infallible> {
        cluster::keep(engine, &self.catalog, cluster, lifeline)
    }

    /// Marks the cluster's views as stale, unless a process keeps them.
    pub fn halt_cluster(&self, reason: &str) -> Result<()> {
        cluster::halt_unattended(&self.store, &self.catalog, reason)
    }

    /// `None` if the name is no view's.
    pub fn status(&self, name: &str) -> Result<Option<Status>> {
        let definition = self.catalog.get(name)?.filter(|it| it.exists());
        definition
            .map(|definition| introspection::status(&self.store, definition))
            .transpose()
    }

    /// A view of one table that has no name, and lasts as long as it is held. Equal plans share
    /// one.
    pub async fn temporary(&self, plan: LogicalPlan) -> Result<TemporaryView> {
        self.temporaries.view(&self.store, plan).await
    }
}
