//! How the tables of a cluster's views say that it is down. Any process may mark them.

use ticktable::Store;
use ticktable_sql::Result;

use crate::circuit::halt;
use crate::stored::catalog::{Catalog, Definition};
use crate::stored::locks::while_cluster_is_unattended;

pub(crate) const UNATTENDED: &str = "no server runs it on this host";

pub(crate) fn down(reason: &str) -> String {
    format!("the cluster is down: {reason}")
}

/// Marks the tables of the cluster's views stale, unless a process keeps them.
pub(crate) fn halt_unattended(store: &Store, catalog: &Catalog, reason: &str) -> Result<()> {
    let halt = || halt_all(store, catalog, |_| down(reason));
    while_cluster_is_unattended(store, halt)?.unwrap_or(Ok(()))
}

/// One table that cannot be marked spares no other.
pub(super) fn halt_all(
    store: &Store,
    catalog: &Catalog,
    why: impl Fn(&Definition) -> String,
) -> Result<()> {
    let mut outcome = Ok(());
    for view in catalog.list()?.iter().filter(|it| it.is_on_cluster()) {
        if let Ok(Some(table)) = view.open(store) {
            outcome = outcome.and(halt(&table, &why(view)));
        }
    }
    Ok(outcome?)
}
