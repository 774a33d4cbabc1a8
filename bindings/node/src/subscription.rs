//! Subscriptions and their updates.

use std::time::Duration;

use napi::Env;
use napi::bindgen_prelude::BigInt;
use napi_derive::napi;
use ticktable::{OnLag, SubscribeOptions, Subscription, TableId, Update, Version};

use crate::error::{Coded, Result, invalid};
use crate::handles::{self, Handle};
use crate::rows::{Header, Held, PIN_WEIGHT_BYTES, Part, Selection, Slice, moment, with_update};
use crate::{jobs, pool, ring, table};

/// An update of up to this many values is taken to be a private copy, with no pin.
const SMALL_UPDATE_VALUES: usize = 1024;
const MAX_UPDATE_WEIGHT_BYTES: i64 = 8 << 20;

struct OpenSubscription {
    subscription: Subscription,
    /// The table with whose other subscriptions it waits. One with an interval waits alone: its
    /// sleep cannot be cut short, and would hold up the others.
    watch: Option<TableId>,
}

#[napi(object, object_to_js = false)]
pub struct Pace {
    pub min_interval_ms: f64,
    pub since: Option<i64>,
    pub since_table: Option<String>,
    pub on_lag: String,
}

#[napi(object, object_from_js = false)]
pub struct ShiftInfo {
    pub first: BigInt,
    pub last: BigInt,
    pub by: BigInt,
}

#[napi(catch_unwind)]
pub fn subscribe(table: Handle, selection: Selection, pace: Pace) -> Result<Handle> {
    let mut options = SubscribeOptions::default();
    options.min_interval = table::duration(pace.min_interval_ms)
        .ok_or_else(|| invalid("minIntervalMs must be finite"))?;
    options.since = pace.since.map(|version| version as Version);
    if let Some(id) = pace.since_table {
        let refusal = |_| invalid(format_args!("since: {id:?} is not the id of a table"));
        options.since_table = Some(id.parse().map_err(refusal)?);
    }
    options.on_lag = match pace.on_lag.as_str() {
        "resync" => OnLag::Resync,
        "error" => OnLag::Error,
        "block" => OnLag::Block,
        other => {
            return Err(invalid(format_args!(
                r#"onLag is "resync", "error" or "block", not {other:?}"#
            )));
        }
    };
    let subscription = table::with(table, |table| {
        options.between = selection.between(table).coded()?;
        options.columns = selection.columns;
        options.rows = selection.rows.map(Slice::window);
        Ok(OpenSubscription {
            subscription: table.subscribe_with(&options).coded()?,
            watch: options.min_interval.is_zero().then(|| table.id()),
        })
    })?;
    Ok(handles::insert(subscription))
}

/// Takes the next update if there is one, and writes its figures to `header`.
#[napi(catch_unwind)]
pub fn subscription_poll(
    env: &Env,
    subscription: Handle,
    header: Header,
) -> Result<Option<Handle>> {
    let update = handles::with(subscription, |open: &mut OpenSubscription| {
        Ok(open
            .subscription
            .poll(Some(Duration::ZERO))
            .coded()?
            .cloned())
    })?;
    let Some(update) = update else {
        return Ok(None);
    };
    let [millis, nanos] = moment(update.committed_at());
    header[..8].copy_from_slice(&[
        update.version() as f64,
        millis,
        nanos,
        update.table_rows() as f64,
        u8::from(update.is_snapshot()).into(),
        update.removed().len() as f64,
        update.added().len() as f64,
        update.modified().len() as f64,
    ]);
    let weight = weight_bytes(&update);
    Ok(Some(handles::insert_weighing(
        env,
        Held::Update(update),
        weight,
    )))
}

/// A guess at the memory that an update keeps from being reused.
fn weight_bytes(update: &Update) -> i64 {
    let rows = update.removed().len() + update.added().len() + 2 * update.modified().len();
    let values = rows * update.schema().fields().len();
    let bytes = 512 + 8 * values as i64;
    if values <= SMALL_UPDATE_VALUES && !update.is_snapshot() {
        return bytes;
    }
    bytes.clamp(PIN_WEIGHT_BYTES, MAX_UPDATE_WEIGHT_BYTES)
}

#[napi(catch_unwind)]
pub fn subscription_set_rows(subscription: Handle, rows: Option<Slice>) -> Result<()> {
    handles::with(subscription, |open: &mut OpenSubscription| {
        open.subscription.set_rows(rows.map(Slice::window)).coded()
    })
}

/// Starts a job that ends when polling is worth another try.
#[napi(catch_unwind)]
pub fn subscription_wait(notifier: Handle, subscription: Handle) -> Result<Handle> {
    let (waiter, watch) = handles::with(subscription, |open: &mut OpenSubscription| {
        Ok((open.subscription.waiter(), open.watch))
    })?;
    jobs::start(notifier, Some(waiter.clone()), |job| match watch {
        Some(table) => ring::add(table, waiter, job),
        None => pool::run(move || {
            waiter.wait(None);
            job.end(Ok(None));
        }),
    })
}

#[napi(catch_unwind)]
pub fn update_expired(update: Handle) -> Result<Vec<bool>> {
    with_update(update, |update| update.expired().collect())
}

#[napi(catch_unwind)]
pub fn update_shifts(update: Handle) -> Result<Vec<ShiftInfo>> {
    with_update(update, |update| {
        let shifts = update.shifts().iter().map(|shift| ShiftInfo {
            first: shift.first.into(),
            last: shift.last.into(),
            by: shift.by.into(),
        });
        shifts.collect()
    })
}

#[napi(catch_unwind)]
pub fn update_modified_columns(update: Handle) -> Result<Vec<String>> {
    with_update(update, |it| it.modified_columns().map(Into::into).collect())
}

#[napi(catch_unwind)]
pub fn update_positions(update: Handle, part: Part) -> Result<Option<Vec<f64>>> {
    fn numbers(positions: Option<impl Iterator<Item = u64>>) -> Option<Vec<f64>> {
        positions.map(|positions| positions.map(|at| at as f64).collect())
    }
    with_update(update, |update| match part {
        Part::Removed => numbers(update.removed_at()),
        Part::Added => numbers(update.added_at()),
        Part::Modified => numbers(update.modified_at()),
        Part::Previous => numbers(update.previous_at()),
    })
}
