//! What the engine needs of whoever keeps the live views.

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use ticktable::{Snapshot, Table};

use crate::error::Result;
use crate::session::Session;

#[async_trait]
pub trait Views: Send + Sync {
    /// Returns once the view's table is there. `query` is for [`Session::plan_view`].
    async fn create(&self, session: &Session, name: &str, query: &str) -> Result<()>;

    /// The views that read it go too.
    async fn drop(&self, name: &str) -> Result<()>;

    /// Asked of each table that a statement names.
    fn is_view(&self, name: &str) -> Result<bool>;

    /// The views that read a table.
    fn readers_of(&self, table: &str) -> Result<Vec<String>>;

    /// A whole snapshot of each view that one query reads, in order.
    async fn snapshots(&self, session: &Session, views: &[Table]) -> Result<Vec<Snapshot>>;

    /// The tables that it adds to the schema `system`.
    fn system_tables(&self) -> Vec<String>;

    /// The rows of one of those, now.
    fn system_table(&self, name: &str) -> Result<RecordBatch>;
}
