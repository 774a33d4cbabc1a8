//! A Delta table's rows as a table of DataFusion.

use std::sync::Arc;

use anyhow::{Context, Result};
use datafusion::catalog::Session;
use datafusion::execution::object_store::DefaultObjectStoreRegistry;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use deltalake::delta_datafusion::{DeltaScanConfig, DeltaScanNext};
use deltalake::kernel::Snapshot;
use deltalake::logstore::object_store::memory::InMemory;

use super::Lake;
use crate::failure::refusal;

impl Lake {
    /// The session learns how to reach the files. It has one client for each bucket, whatever the
    /// endpoint and the credentials, so it must serve no other Delta table.
    pub fn scan(
        &self,
        session: &dyn Session,
        snapshot: &Arc<Snapshot>,
        file_column: Option<&str>,
    ) -> Result<DeltaScanNext> {
        let files = self.log.root_object_store(None);
        (session.runtime_env()).register_object_store(self.log.root_url(), files);
        let mut config = DeltaScanConfig::new_from_session(session);
        (config.wrap_partition_values, config.schema_force_view_types) = (false, false);
        config.file_column_name = file_column.map(String::from);
        let scan = DeltaScanNext::new(snapshot.clone(), config).map_err(refusal);
        scan.with_context(|| format!("cannot read {}", self.name))
    }

    /// A session in which to plan a [`scan`](Self::scan) that a shared one will run.
    pub fn own_session(&self, shared: &dyn Session) -> Result<SessionState> {
        let (runtime, url) = (shared.runtime_env(), self.log.root_url());
        // A plan reads with the client that it was made with, but runs only if its bucket has one.
        if runtime.object_store_registry.get_store(url).is_err() {
            runtime.register_object_store(url, Arc::new(InMemory::new()));
        }
        let mut runtime = RuntimeEnv::clone(runtime);
        runtime.object_store_registry = Arc::new(DefaultObjectStoreRegistry::new());
        let state = shared.as_any().downcast_ref::<SessionState>();
        let state = state.context("the session is not DataFusion's own")?;
        let builder = SessionStateBuilder::new_from_existing(state.clone());
        Ok(builder.with_runtime_env(Arc::new(runtime)).build())
    }
}
