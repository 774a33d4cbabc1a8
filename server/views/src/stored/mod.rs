//! What processes share about views, in the directory `.views` of the store.

pub(crate) mod catalog;
pub(crate) mod locks;
pub(crate) mod status;

use std::path::PathBuf;
use std::time::Duration;

use ticktable::{Store, Table, TableSpec};
use ticktable_sql::{Result, inner_store};

const INNER_STORE: &str = "views";
/// A process that is paused in mid-commit holds up others no longer than this.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

fn directory(store: &Store) -> PathBuf {
    store.path().join(format!(".{INNER_STORE}"))
}

/// One of the directory's tables. Looking for it makes nothing.
fn find(store: &Store, name: &str) -> Result<Option<Table>> {
    if !directory(store).exists() {
        return Ok(None);
    }
    match inner_store(store, INNER_STORE)?.table(name) {
        Err(ticktable::Error::NotFound(_)) => Ok(None),
        table => Ok(Some(table?.with_write_timeout(Some(WRITE_TIMEOUT)))),
    }
}

fn find_or_create(store: &Store, name: &str, spec: TableSpec) -> Result<Table> {
    let table = inner_store(store, INNER_STORE)?.create(name, spec.exist_ok(true))?;
    Ok(table.with_write_timeout(Some(WRITE_TIMEOUT)))
}
