//! The tables that connectors keep for themselves, in a hidden folder of the store.

use std::path::PathBuf;

use ticktable::{Settings, Store, Table, TableSpec};
use ticktable_sql::{Error, ErrorKind, Result, inner_store};

/// The table `<name>-<format>` in the folder `.<folder>`. One of a later format is refused.
pub struct InnerTable {
    /// Without its dot.
    pub folder: &'static str,
    /// Without its format.
    pub name: &'static str,
    /// The version of its columns, and of what they hold.
    pub format: u32,
}

impl InnerTable {
    /// Looking for it makes nothing.
    pub fn find(&self, store: &Store) -> Result<Option<Table>> {
        if !self.directory(store).exists() {
            return Ok(None);
        }
        match self.open_folder(store)?.table(&self.full_name()) {
            Err(ticktable::Error::NotFound(_)) => Ok(None),
            table => Ok(Some(table?)),
        }
    }

    /// It gets the smallest ring, as nothing follows it.
    pub fn find_or_create(&self, store: &Store, spec: TableSpec) -> Result<Table> {
        let mut settings = Settings::default();
        settings.ring_bytes = ticktable::limits::MIN_RING_BYTES;
        let spec = spec.settings(settings).exist_ok(true);
        Ok(self.open_folder(store)?.create(&self.full_name(), spec)?)
    }

    pub(crate) fn directory(&self, store: &Store) -> PathBuf {
        store.path().join(format!(".{}", self.folder))
    }

    fn full_name(&self) -> String {
        format!("{}-{}", self.name, self.format)
    }

    fn open_folder(&self, store: &Store) -> Result<Store> {
        let (inner, prefix) = (inner_store(store, self.folder)?, format!("{}-", self.name));
        let format_of = |table: &String| table.strip_prefix(&prefix)?.parse::<u32>().ok();
        let newest = inner.tables()?.iter().filter_map(format_of).max();
        if let Some(format) = newest.filter(|format| *format > self.format) {
            let path = inner.path();
            let cause = format!("{path:?} has format {format}, which needs a later ticktable");
            return Err(Error::new(ErrorKind::Corrupt, cause));
        }
        Ok(inner)
    }
}
