//! The native module of the Python package `ticktable`.
//!
//! Everything on a hot path is here. What speaks to numpy, pandas, polars or asyncio is in the
//! package's Python modules, which [`helper`] reaches.

mod arguments;
mod arrow;
mod columns;
mod data;
mod doorbell;
mod error;
mod names;
mod rows;
mod schema;
mod settings;
mod shutdown;
mod store;
mod subscription;
mod table;
mod transaction;
mod update;
mod value;
mod wait;

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

/// An attribute of a Python module, imported once.
macro_rules! helper {
    ($py:expr, $module:literal, $name:literal) => {{
        static FOUND: pyo3::sync::PyOnceLock<pyo3::Py<pyo3::PyAny>> = pyo3::sync::PyOnceLock::new();
        $crate::shutdown::protect_thread();
        FOUND.import($py, $module, $name)
    }};
}
pub(crate) use helper;

/// Callers run no Python code and keep the GIL while they hold a guard. So these locks are never
/// contended, and never held across a `fork`.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    shutdown::protect_thread();
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        rows::{Rows, Snapshot},
        schema::Schema,
        store::{create, drop_table, open, tables},
        subscription::{Subscription, wait_any},
        table::{Table, snapshot_together},
        transaction::Transaction,
        update::Update,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
