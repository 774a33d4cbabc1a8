//! Snapshots.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::open::OpenTable;
use super::pin::{Pin, Version, VersionRef};
use super::rows::Rows;
use super::selection::{self, Between, Bounds, Projection, Window};
use crate::catalog::positions;
use crate::error::Result;

/// What a snapshot takes. The default is all of the current version.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SnapshotOptions {
    /// Only these columns, in this order.
    pub columns: Option<Vec<String>>,
    /// Only these positions, counted within `between` if that is given.
    pub rows: Option<Window>,
    /// Only this range of a sorted table.
    pub between: Option<Between>,
    /// An earlier version that the table still keeps.
    pub version: Option<VersionRef>,
}

/// The setters that snapshots and subscriptions have in common.
macro_rules! selection_setters {
    () => {
        /// Sets `columns`.
        #[must_use]
        pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.columns = Some(names.into_iter().map(Into::into).collect());
            self
        }

        /// Sets `rows`.
        #[must_use]
        pub fn rows(mut self, rows: impl Into<Window>) -> Self {
            self.rows = Some(rows.into());
            self
        }

        /// Sets `between`.
        #[must_use]
        pub fn between(mut self, between: Between) -> Self {
            self.between = Some(between);
            self
        }
    };
}
pub(crate) use selection_setters;

impl SnapshotOptions {
    selection_setters!();

    /// Sets `version`.
    #[must_use]
    pub fn version(mut self, version: impl Into<VersionRef>) -> Self {
        self.version = Some(version.into());
        self
    }
}

/// One version of a table, in place. Its bytes stay the same for as long as it is held.
#[derive(Clone)]
pub struct Snapshot {
    rows: Rows,
    pub(crate) pin: Arc<Pin>,
}

impl Snapshot {
    pub(crate) fn take(open: &Arc<OpenTable>, options: &SnapshotOptions) -> Result<Self> {
        let pin = open.keep(match &options.version {
            Some(version) => open.hold_version(version)?,
            None => open.hold_current()?,
        })?;
        Self::of(pin, options)
    }

    /// Other columns or rows of the same version, chosen from the whole table. `options.version`
    /// is ignored.
    pub fn select(&self, options: &SnapshotOptions) -> Result<Self> {
        self.pin.open.call(|| Self::of(self.pin.clone(), options))
    }

    fn of(pin: Arc<Pin>, options: &SnapshotOptions) -> Result<Self> {
        let bounds = options
            .between
            .as_ref()
            .map(|between| Bounds::new(between, &pin.definition));
        let positions =
            selection::positions(pin.reader(), bounds.transpose()?.as_ref(), options.rows);
        let mut rows = Rows::new(Projection::by_name(
            pin.definition.clone(),
            options.columns.as_deref(),
        )?);
        rows.push_stored(&pin, positions);
        Ok(Self { rows, pin })
    }

    /// The version that it shows.
    pub fn version(&self) -> Version {
        self.pin.root.version
    }

    /// When that version was committed.
    pub fn committed_at(&self) -> SystemTime {
        system_time(self.pin.root.committed_at)
    }

    /// The last sequence of each source, as of this version.
    pub fn positions(&self) -> Result<BTreeMap<String, u64>> {
        let Pin { open, root, .. } = &*self.pin;
        open.call(|| Ok(positions::of(&open.file.read, root)))
    }

    /// How many rows had expired by this version, so that a sink can tell if it has seen them all.
    /// In an append table, a row's position plus this stays the same as rows expire.
    #[doc(hidden)]
    pub fn expired_rows(&self) -> u64 {
        self.pin.root.expired_rows
    }

    /// Its rows.
    pub fn rows(&self) -> &Rows {
        &self.rows
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Snapshot")
            .field("version", &self.version())
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}

impl Deref for Snapshot {
    type Target = Rows;

    fn deref(&self) -> &Rows {
        &self.rows
    }
}

pub(crate) fn system_time(nanos: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos)
}
