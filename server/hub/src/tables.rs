//! From a ticket to a table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ticktable::{Error, Table, TableId};

use crate::refusal::{Refusal, Result};
use crate::session::{Session, export_number, lock};
use crate::{Hub, blocking};

/// Deephaven's prefix for a table that is known by name.
const SCOPE: &str = "s/";
/// Also how long the server may keep the memory of a dropped table.
const WARM_TIME: Duration = Duration::from_secs(30);
const WARM_TABLES: usize = 32;

pub fn ticket_of(name: &str) -> String {
    [SCOPE, name].concat()
}

/// The name in a ticket that is `s/<name>`, or just the name.
pub fn table_name(ticket: &[u8]) -> Result<&str> {
    let text = str::from_utf8(ticket)
        .map_err(|_| Refusal::Invalid("the name of a table must be UTF-8".into()))?;
    Ok(text.strip_prefix(SCOPE).unwrap_or(text))
}

impl Hub {
    /// The table that a ticket names, for reading.
    pub async fn table(&self, ticket: &[u8], session: Option<&Session>) -> Result<Table> {
        let (name, id) = match export_number(ticket) {
            None => (table_name(ticket)?.to_owned(), None),
            Some(number) => match session.and_then(|session| session.exported(number)) {
                Some((name, id)) => (name, Some(id)),
                None => {
                    let cause = "this session has no such ticket; fetch the table again";
                    return Err(Error::NotFound(cause.into()).into());
                }
            },
        };
        let store = self.store.clone();
        let table = blocking(move || Ok(store.table(&name)?.read_only())).await?;
        if id.is_some_and(|id| id != table.id()) {
            let cause = format!("table {:?}: it was dropped and made again", table.name());
            return Err(Error::Dropped(cause).into());
        }
        Ok(self.warm.prefer(table))
    }
}

/// Tables that were read lately. Faulting in a fresh mapping costs a good part of sending it.
#[derive(Default)]
pub(crate) struct WarmTables(Arc<Mutex<HashMap<(String, TableId), Table>>>);

impl WarmTables {
    fn prefer(&self, fresh: Table) -> Table {
        let key = (fresh.name().to_owned(), fresh.id());
        let mut tables = lock(&self.0);
        if let Some(warm) = tables.get(&key) {
            return warm.clone();
        }
        if tables.len() < WARM_TABLES {
            tables.insert(key.clone(), fresh.clone());
            let tables = self.0.clone();
            tokio::spawn(async move {
                tokio::time::sleep(WARM_TIME).await;
                let cold = lock(&tables).remove(&key);
                // Unmapping a large table takes a while.
                tokio::task::spawn_blocking(|| drop(cold));
            });
        }
        fresh
    }
}
