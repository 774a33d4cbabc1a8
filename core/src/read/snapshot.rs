//! Snapshots.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::open::OpenTable;
use super::pin::{Version, VersionRef};
use super::rows::Rows;
use super::selection::{self, Between, Bounds, Projection, Window};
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
#[derive(Clone, Debug)]
pub struct Snapshot {
    rows: Rows,
    version: Version,
    committed_at: u64,
}

impl Snapshot {
    pub(crate) fn take(open: &Arc<OpenTable>, options: &SnapshotOptions) -> Result<Self> {
        let pin = open.keep(match &options.version {
            Some(version) => open.hold_version(version)?,
            None => open.hold_current()?,
        })?;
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
        Ok(Self {
            rows,
            version: pin.root.version,
            committed_at: pin.root.committed_at,
        })
    }

    /// The version that it shows.
    pub fn version(&self) -> Version {
        self.version
    }

    /// When that version was committed.
    pub fn committed_at(&self) -> SystemTime {
        system_time(self.committed_at)
    }

    /// Its rows.
    pub fn rows(&self) -> &Rows {
        &self.rows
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
