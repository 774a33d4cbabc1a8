//! Snapshots, and the rows of snapshots and updates.

use std::time::{SystemTime, UNIX_EPOCH};

use napi::Env;
use napi::bindgen_prelude::{BigInt, Buffer, Either, Uint8Array};
use napi_derive::napi;
use ticktable::{Between, Rows, Snapshot, SnapshotOptions, Table, Update, Window};

use crate::error::{Coded, Result, internal};
use crate::handles::{self, Handle};
use crate::reply::{Out, Reply};
use crate::request::Request;
use crate::schema::{SchemaInfo, describe};
use crate::table::{self, OpenTable};
use crate::tag;
use crate::write::version_ref;

/// What V8 is told that a pin weighs. It collects after some tens of megabytes of such growth,
/// which is long before forgotten snapshots have used up a table's pins.
pub(crate) const PIN_WEIGHT_BYTES: i64 = 256 << 10;

/// Where JavaScript wants the figures of a snapshot or an update.
pub type Header<'a> = &'a mut [f64];

#[allow(clippy::large_enum_variant, reason = "every handle is boxed already")]
pub(crate) enum Held {
    Snapshot(Snapshot),
    Update(Update),
}

/// Which rows of an update. A snapshot has only one part, and answers to any.
#[napi]
#[derive(Clone, Copy)]
pub enum Part {
    Removed,
    Added,
    Modified,
    Previous,
}

pub(crate) fn with<R>(
    held: Handle,
    part: Part,
    work: impl FnOnce(&Rows) -> Result<R>,
) -> Result<R> {
    handles::with(held, |held: &mut Held| {
        work(match (&*held, part) {
            (Held::Snapshot(snapshot), _) => snapshot.rows(),
            (Held::Update(update), Part::Removed) => update.removed(),
            (Held::Update(update), Part::Added) => update.added(),
            (Held::Update(update), Part::Modified) => update.modified(),
            (Held::Update(update), Part::Previous) => update.previous(),
        })
    })
}

pub(crate) fn with_update<R>(held: Handle, work: impl FnOnce(&Update) -> R) -> Result<R> {
    handles::with(held, |held: &mut Held| match held {
        Held::Update(update) => Ok(work(update)),
        Held::Snapshot(_) => Err(internal("a snapshot is not an update")),
    })
}

#[napi(object, object_to_js = false)]
pub struct Slice {
    pub start: Option<i64>,
    pub end: Option<i64>,
}

impl Slice {
    pub(crate) fn window(self) -> Window {
        let mut window = Window::from(..);
        (window.start, window.end) = (self.start, self.end);
        window
    }
}

/// The part of a table that a snapshot or a subscription shows.
#[napi(object, object_to_js = false)]
pub struct Selection {
    pub columns: Option<Vec<String>>,
    pub rows: Option<Slice>,
    /// Two encoded lists: the low bound and the high one.
    pub between: Option<Uint8Array>,
}

impl Selection {
    pub(crate) fn between(&self, table: &Table) -> ticktable::Result<Option<Between>> {
        let Some(bounds) = &self.between else {
            return Ok(None);
        };
        let names: Vec<_> = table.order_by()?.into_iter().map(|it| it.name).collect();
        let mut bounds = Request(bounds);
        let (mut low, mut high) = (bounds.list()?, bounds.list()?);
        table::fit_to(table, &mut low, &names)?;
        table::fit_to(table, &mut high, &names)?;
        Ok(Some(Between::new(&low[..], &high[..])))
    }
}

/// Milliseconds since 1970, and further nanoseconds.
pub(crate) fn moment(time: SystemTime) -> [f64; 2] {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let nanos = since.subsec_nanos() % 1_000_000;
    [since.as_millis() as u64 as f64, nanos.into()]
}

/// A snapshot's version, moment and length.
pub(crate) fn figures(snapshot: &Snapshot) -> [f64; 4] {
    let [millis, nanos] = moment(snapshot.committed_at());
    [
        snapshot.version() as f64,
        millis,
        nanos,
        snapshot.len() as f64,
    ]
}

/// Takes a snapshot, and writes to `header` its figures, and whether its schema differs from that
/// of the handle's last snapshot.
#[napi(catch_unwind)]
pub fn snapshot(
    env: &Env,
    table: Handle,
    header: Header,
    selection: Option<Selection>,
    version: Option<Either<i64, String>>,
) -> Result<Handle> {
    let (snapshot, other_schema) = handles::with(table, |open: &mut OpenTable| {
        let table = &open.table;
        let mut options = SnapshotOptions::default();
        options.version = version.map(version_ref);
        if let Some(selection) = selection {
            options.between = selection.between(table).coded()?;
            options.columns = selection.columns;
            options.rows = selection.rows.map(Slice::window);
        }
        let snapshot = table.snapshot_with(&options).coded()?;
        let other_schema = open.snapshot_schema.changes_to(snapshot.schema());
        Ok((snapshot, f64::from(u8::from(other_schema))))
    })?;
    header[..4].copy_from_slice(&figures(&snapshot));
    header[4] = other_schema;
    let held = Held::Snapshot(snapshot);
    Ok(handles::insert_weighing(env, held, PIN_WEIGHT_BYTES))
}

#[napi(catch_unwind)]
pub fn snapshot_positions(held: Handle) -> Result<Vec<(String, BigInt)>> {
    let positions = handles::with(held, |held: &mut Held| match held {
        Held::Snapshot(snapshot) => snapshot.positions().coded(),
        Held::Update(_) => Err(internal("an update is not a snapshot")),
    })?;
    Ok(positions
        .into_iter()
        .map(|(name, at)| (name, at.into()))
        .collect())
}

#[napi(catch_unwind)]
pub fn rows_schema(env: &Env, held: Handle) -> Result<SchemaInfo<'_>> {
    let schema = with(held, Part::Added, |rows| Ok(rows.schema().clone()))?;
    describe(env, &schema)
}

/// Replies with rows from `start` on, and then null. It stops at `end`, or once `out` is half full.
#[napi(catch_unwind)]
pub fn rows_read(
    held: Handle,
    part: Part,
    start: i64,
    end: i64,
    out: Out,
) -> Result<Option<Buffer>> {
    let mut reply = Reply::new();
    with(held, part, |rows| {
        for index in start..end {
            reply.row(&rows.row(index as usize).coded()?).coded()?;
            if reply.len() > out.len() / 2 {
                break;
            }
        }
        Ok(())
    })?;
    reply.tag(tag::NULL);
    Ok(reply.send(out))
}
