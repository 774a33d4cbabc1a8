//! The store as a catalog of DataFusion, which `information_schema` and extensions list.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, SchemaProvider, TableProvider};
use datafusion::error::Result;

use crate::read::provider::StoreTable;
use crate::system::SystemTable;
use crate::tables::Tables;

pub const CATALOG: &str = "ticktable";
/// The schema of the store's tables.
pub const SCHEMA: &str = "public";
/// The schema of the tables that describe them.
const SYSTEM_SCHEMA: &str = "system";

pub(crate) fn of(tables: &Arc<Tables>) -> Result<Arc<dyn CatalogProvider>> {
    let catalog = MemoryCatalogProvider::new();
    catalog.register_schema(SCHEMA, Arc::new(Public(tables.clone())))?;
    catalog.register_schema(SYSTEM_SCHEMA, Arc::new(System(tables.clone())))?;
    Ok(Arc::new(catalog))
}

impl fmt::Debug for Tables {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(formatter)
    }
}

#[derive(Debug)]
struct Public(Arc<Tables>);

#[async_trait]
impl SchemaProvider for Public {
    fn table_names(&self) -> Vec<String> {
        self.0.store.tables().unwrap_or_default()
    }

    /// A damaged table is left out of lists. A statement that names it tells why.
    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let table = self.0.find(name).ok().flatten();
        let table = table.and_then(|table| StoreTable::new(table, &self.0).ok());
        // The key of a view may hold nulls, which a primary key may not.
        let table = table.map(|it| if it.is_view { it } else { it.declaring_key() });
        Ok(table.map(|table| Arc::new(table) as _))
    }

    fn table_exist(&self, name: &str) -> bool {
        matches!(self.0.find(name), Ok(Some(_)))
    }
}

#[derive(Debug)]
struct System(Arc<Tables>);

#[async_trait]
impl SchemaProvider for System {
    fn table_names(&self) -> Vec<String> {
        SystemTable::names(&self.0)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if !self.table_exist(name) {
            return Ok(None);
        }
        Ok(Some(Arc::new(SystemTable::new(name, &self.0)?)))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|known| known == name)
    }
}
