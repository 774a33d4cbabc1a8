//! Indexes. Each is a hidden table, sorted by the indexed columns, that says where rows are.
//!
//! Writers know nothing of them. An index records the version that it has reached, and whoever
//! uses it takes the rest from the table's ring, or builds it again. Entries are only ever added:
//! one that is out of date leads to a row that the query's filter then rejects, or to none.

mod layout;
mod search;
mod upkeep;

use std::sync::OnceLock;

use ticktable::{Snapshot, Store, Table, Version};

use crate::error::{Result, error, refuse};
use crate::read::provider::StoreTable;
use crate::tables::{OpenTables, Tables, inner_store};
use layout::Layout;

const FOLDER: &str = "indexes";

/// How far an index has come. It is kept in the positions of the index's table.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub version: Version,
    /// In an append table, the ordinal of the oldest row at that version.
    first: u64,
}

impl Mark {
    const VERSION: &str = "version";
    const FIRST: &str = "first";
}

/// One state of an index.
#[derive(Clone)]
pub(crate) struct Index {
    pub name: String,
    pub columns: Vec<String>,
    /// Named `<id of the indexed table>.<name>`.
    pub storage: Table,
    pub entries: Snapshot,
    pub mark: Mark,
}

impl Index {
    fn read(storage: Table) -> Result<Self> {
        let (entries, positions) = loop {
            let found = (storage.snapshot()?, storage.positions()?);
            if storage.version() == found.0.version() {
                break found;
            }
        };
        let damaged = || error!(Corrupt, "{:?} is no index", storage.path());
        let position = |name| positions.get(name).copied().ok_or_else(damaged);
        Ok(Self {
            name: storage.name().split_once('.').ok_or_else(damaged)?.1.into(),
            columns: storage.order_by()?.into_iter().map(|it| it.name).collect(),
            mark: Mark {
                version: position(Mark::VERSION)?,
                first: position(Mark::FIRST)?,
            },
            entries,
            storage,
        })
    }

    fn is_on(storage_name: &str, table: &Table) -> bool {
        storage_name.starts_with(&table.id().to_string())
    }
}

/// The indexes of a store.
pub(crate) struct Indexes {
    outer: Store,
    store: OnceLock<Store>,
    open: OpenTables,
}

impl Indexes {
    pub fn new(outer: Store) -> Self {
        Self {
            outer,
            store: OnceLock::new(),
            open: OpenTables::default(),
        }
    }

    fn store(&self) -> Result<&Store> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let store = inner_store(&self.outer, FOLDER)?;
        Ok(self.store.get_or_init(|| store))
    }

    fn list(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<Index>> {
        if self.store.get().is_none() && !self.outer.path().join(format!(".{FOLDER}")).exists() {
            return Ok(Vec::new());
        }
        let (store, mut indexes) = (self.store()?, Vec::new());
        for name in store.tables()?.iter().filter(|name| wanted(name)) {
            indexes.extend(
                self.open
                    .get(name, || store.table(name))?
                    .map(Index::read)
                    .transpose()?,
            );
        }
        Ok(indexes)
    }

    pub fn of(&self, table: &Table) -> Result<Vec<Index>> {
        self.list(|name| Index::is_on(name, table))
    }

    /// Each index and its table. One whose table has been dropped is removed.
    pub fn all(&self, tables: &Tables) -> Result<Vec<(Index, Table)>> {
        let mut all = Vec::new();
        for index in self.list(|_| true)? {
            match tables.find(Layout::table_name(index.entries.schema())) {
                Ok(Some(table)) if Index::is_on(index.storage.name(), &table) => {
                    all.push((index, table))
                }
                Ok(_) => _ = self.remove(&index),
                Err(_) => {}
            }
        }
        Ok(all)
    }

    pub fn create(&self, name: &str, table: &StoreTable, columns: &[String]) -> Result<()> {
        let (layout, snapshot) = (Layout::new(table, columns)?, table.table.snapshot()?);
        if *snapshot.schema() != table.schema {
            refuse!(
                Conflict,
                "table {:?}: its columns changed meanwhile; try again",
                table.table.name()
            );
        }
        let storage_name = format!("{}.{name}", table.table.id());
        self.store()?
            .create_with(&storage_name, layout.spec(), |entries| {
                upkeep::build(entries, &layout, &snapshot)
            })?;
        Ok(())
    }

    pub fn remove(&self, index: &Index) -> Result<()> {
        Ok(self.store()?.drop_table(index.storage.name())?)
    }

    /// Brings each index that can be to its table's current version.
    pub fn maintain(&self, tables: &Tables) -> Result<()> {
        for (index, table) in self.all(tables)? {
            if index.mark.version != table.version() {
                _ = StoreTable::new(table, tables).and_then(|table| index.refresh(&table));
            }
        }
        Ok(())
    }

    pub fn sweep(&self) {
        self.open.sweep();
    }
}
