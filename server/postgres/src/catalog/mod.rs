//! `pg_catalog`, from which psql and drivers learn of tables, columns and keys.
//!
//! datafusion-pg-catalog has the relations that never change, and rewrites most of what DataFusion
//! cannot plan. Those that describe the store are made here, since it knows no keys and no views.

mod absent;
mod functions;
mod relations;
mod rewrite;
mod schema;
mod spelling;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Statement;
use ticktable::Table;
use ticktable_hub::{Hub, lock};
use ticktable_sql::{CATALOG, Extension};

use crate::settings::Settings;

const PG_CATALOG: &str = "pg_catalog";
/// The numbers that Postgres gives its own objects, which the fixed relations refer to.
mod oid {
    pub const OWNER: i32 = 10;
    pub const PG_CATALOG: i32 = 11;
    pub const HASH: i32 = 405;
    pub const PUBLIC: i32 = 2200;
    pub const FIRST_FREE: i32 = 16_384;
}
/// Whoever has the token may do everything, so there is one role.
const OWNER: &str = "ticktable";

/// The store's tables, with numbers that stay the same while the server runs.
pub struct Catalog {
    hub: Arc<Hub>,
    numbers: Mutex<Numbers>,
}

#[derive(Default)]
struct Numbers {
    of_name: HashMap<String, i32>,
    issued: i32,
}

/// A table or a view. Its key's index has the next number, and its key's constraint the one after.
struct Relation {
    oid: i32,
    table: Table,
    schema: SchemaRef,
    /// The primary key, as positions from 1.
    key: Vec<i16>,
    is_view: bool,
}

const NUMBERS_EACH: i32 = 4;

impl Catalog {
    pub fn new(hub: Arc<Hub>) -> Self {
        let numbers = Mutex::default();
        Self { hub, numbers }
    }

    /// One that is dropped meanwhile, or is damaged, is left out: asking for it by name tells why.
    fn relations(&self) -> ticktable::Result<Vec<Relation>> {
        let names = self.hub.engine().store().tables()?;
        lock(&self.numbers)
            .of_name
            .retain(|name, _| names.binary_search(name).is_ok());
        Ok(names
            .iter()
            .filter_map(|name| self.relation(name).ok())
            .collect())
    }

    fn relation(&self, name: &str) -> ticktable_sql::Result<Relation> {
        let table = self.hub.engine().table(name)?;
        let (schema, is_view) = (table.schema()?, self.hub.engine().is_view(table.name())?);
        // A view's key may hold nulls, which a primary key never does.
        let key = if is_view { Vec::new() } else { table.key()? };
        let key = key.iter().map(|name| Ok(schema.index_of(name)? as i16 + 1));
        let key = key.collect::<ticktable_sql::Result<_>>()?;
        let Numbers { of_name, issued } = &mut *lock(&self.numbers);
        let oid = *of_name.entry(table.name().into()).or_insert_with(|| {
            *issued += 1;
            oid::FIRST_FREE + *issued * NUMBERS_EACH
        });
        Ok(Relation {
            oid,
            table,
            schema,
            key,
            is_view,
        })
    }

    /// The relation that has this number, or whose index or constraint has.
    fn owner_of(&self, oid: i32) -> Option<Relation> {
        let numbers = lock(&self.numbers);
        let (name, _) = numbers
            .of_name
            .iter()
            .find(|(_, it)| **it == oid - oid % NUMBERS_EACH)?;
        let name = name.clone();
        drop(numbers);
        self.relation(&name).ok()
    }
}

impl Relation {
    fn index_name(&self) -> String {
        format!("{}_pkey", self.table.name())
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Catalog")
    }
}

/// The catalog as one client sees it.
#[derive(Clone, Debug)]
pub struct Client {
    pub catalog: Arc<Catalog>,
    pub settings: Arc<Settings>,
    pub user: String,
    pub pid: i32,
}

impl Extension for Client {
    fn install(&self, context: &SessionContext) -> datafusion::error::Result<()> {
        functions::register(self, context);
        if let Some(catalog) = context.catalog(CATALOG) {
            catalog.register_schema(PG_CATALOG, Arc::new(schema::PgCatalog(self.clone())))?;
        }
        Ok(())
    }

    fn rewrite(&self, statement: Statement) -> Statement {
        rewrite::rewrite(statement)
    }
}
