//! The schema `pg_catalog`, for DataFusion.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{
    CatalogProviderList, MemoryCatalogProviderList, SchemaProvider, TableProvider,
};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::pg_catalog::{
    PG_CATALOG_TABLES, PgCatalogSchemaProvider, PgCatalogStaticTables,
};
use futures::stream;

use super::Client;
use super::relations::{self, Builder};

type Library = PgCatalogSchemaProvider<Arc<dyn CatalogProviderList>, EmptyContextProvider>;

pub static FIXED: LazyLock<Arc<PgCatalogStaticTables>> =
    LazyLock::new(|| Arc::new(PgCatalogStaticTables::try_new().expect("they are compiled in")));

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let nothing = Arc::new(MemoryCatalogProviderList::new());
    Library::try_new(nothing, FIXED.clone(), EmptyContextProvider).expect("it only keeps them")
});

#[derive(Debug)]
pub struct PgCatalog(pub Client);

#[async_trait]
impl SchemaProvider for PgCatalog {
    fn table_names(&self) -> Vec<String> {
        PG_CATALOG_TABLES
            .iter()
            .map(|name| name.to_string())
            .collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        PG_CATALOG_TABLES.contains(&name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let Some(build) = relations::builder(name) else {
            return match self.table_exist(name) {
                true => LIBRARY.table(name).await,
                false => Ok(None),
            };
        };
        let schema = build(&self.0, &[])?.schema();
        let rows = Current {
            client: self.0.clone(),
            schema: schema.clone(),
            build,
        };
        Ok(Some(Arc::new(StreamingTable::try_new(
            schema,
            vec![Arc::new(rows)],
        )?)))
    }
}

/// A relation that is made afresh for each scan.
#[derive(Clone, Debug)]
struct Current {
    client: Client,
    schema: SchemaRef,
    build: Builder,
}

impl PartitionStream for Current {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self {
            client,
            schema,
            build,
        } = self.clone();
        let batch = async move {
            let relations = client.catalog.relations();
            let relations = relations.map_err(|it| DataFusionError::External(it.into()))?;
            Ok(build(&client, &relations)?)
        };
        Box::pin(RecordBatchStreamAdapter::new(schema, stream::once(batch)))
    }
}
