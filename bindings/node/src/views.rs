//! Reading live views: their state, waiting for them, and snapshots of several at once.

use std::time::Duration;

use napi::Env;
use napi_derive::napi;
use ticktable::{TableId, Version};

use crate::error::{Coded, Result};
use crate::handles::{self, Handle};
use crate::jobs;
use crate::rows::{Held, PIN_WEIGHT_BYTES, figures};
use crate::table::{WAIT_SLICE, with};

/// How long the event loop waits for views to meet. The server writes them one after the other.
const MEETING: Duration = Duration::from_millis(1);

#[napi(catch_unwind)]
pub fn view_stale(view: Handle) -> Result<Option<String>> {
    with(view, |view| view.stale().coded())
}

/// Starts a job that ends with `version` once the view reflects it.
#[napi(catch_unwind)]
pub fn view_wait(notifier: Handle, view: Handle, source: String, version: i64) -> Result<Handle> {
    let (source, version) = (source.parse().coded()?, version as Version);
    let view = with(view, |view| Ok(view.clone()))?;
    jobs::spawn(notifier, move |job| {
        loop {
            let has_reached = view.wait_for(source, version, Some(WAIT_SLICE))?;
            if has_reached || job.is_cancelled() {
                return Ok(has_reached.then_some(version));
            }
        }
    })
}

#[napi(catch_unwind)]
pub fn view_reflects(view: Handle, source: String, version: i64) -> Result<bool> {
    let source: TableId = source.parse().coded()?;
    with(view, |view| {
        view.wait_for(source, version as Version, Some(Duration::ZERO))
            .coded()
    })
}

/// Each snapshot with its figures.
#[napi(catch_unwind)]
pub fn snapshot_together(env: &Env, views: Vec<Handle>) -> Result<Vec<(Handle, Vec<f64>)>> {
    let views = views
        .into_iter()
        .map(|view| with(view, |view| Ok(view.clone())));
    let views = views.collect::<Result<Vec<_>>>()?;
    let snapshots = ticktable::snapshot_together(&views, Some(MEETING)).coded()?;
    let hand_over = |snapshot| {
        let figures = figures(&snapshot).to_vec();
        let held = Held::Snapshot(snapshot);
        (
            handles::insert_weighing(env, held, PIN_WEIGHT_BYTES),
            figures,
        )
    };
    Ok(snapshots.into_iter().map(hand_over).collect())
}
