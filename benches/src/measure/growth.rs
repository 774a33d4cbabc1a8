//! Costs that should stay the same as a table gains rows or subscribers.

use std::thread;

use anyhow::{Context, Result, ensure};
use ticktable::{Store, SubscribeOptions, Table};
use ticktable_benches::{Tick, append_spec, first_ticks, load};

use crate::Job;
use crate::link::tables::follow;
use crate::model::Model;
use crate::process::{self, Partner};
use crate::timing::{Figures, room_for, time, time_each};

fn loaded(job: &Job) -> Result<Table> {
    Ok(load(
        &Store::open(&job.directory)?,
        append_spec(),
        first_ticks(job.rows),
    )?)
}

fn append_next(table: &Table, id: usize) -> Result<()> {
    table.append_row(Tick::new(id as i64, 0).values())?;
    Ok(())
}

pub fn append(job: &Job) -> Result<Figures> {
    let table = loaded(job)?;
    let samples_ns = time_each(job, job.rows..job.rows + job.samples, |id| {
        append_next(&table, id)
    })?;
    Model::after(job.rows + samples_ns.len(), &[]).check_rows(table.snapshot()?.rows())?;
    Ok(Figures::of(samples_ns).with_rate(1))
}

/// Takes a snapshot and lets it go. An untimed append makes each one a new version.
pub fn pin(job: &Job) -> Result<Figures> {
    let (table, mut samples_ns) = (loaded(job)?, room_for(job.samples));
    for id in job.rows..job.rows + job.samples {
        append_next(&table, id)?;
        let rows = time(&mut samples_ns, || {
            table.snapshot().map(|pinned| pinned.rows().len())
        })?;
        ensure!(rows == id + 1, "a snapshot has {rows} rows");
    }
    Ok(Figures::of(samples_ns))
}

/// The writer's time for a commit, after a pause in which all subscribers fall asleep.
pub fn fan_out(job: &Job) -> Result<Figures> {
    let (table, mut samples_ns) = (loaded(job)?, room_for(job.samples));
    let partners: Vec<_> = (0..job.subscribers)
        .map(|_| Partner::start())
        .collect::<Result<_>>()?;
    process::pin_to_core(0)?;
    for id in 0..job.samples {
        thread::sleep(job.period);
        time(&mut samples_ns, || append_next(&table, id))?;
    }
    partners.into_iter().try_for_each(Partner::finish)?;
    Ok(Figures::of(samples_ns))
}

pub fn subscribe(job: &Job) -> Result<()> {
    let table = Store::open(&job.directory)?.table("ticks")?;
    let mut updates = follow(&table, &SubscribeOptions::default())?;
    process::ready()?;
    for expected in first_ticks(job.samples) {
        let update = updates.poll(None)?.context("the subscription ended")?;
        let tick = Tick::read(&update.added().row(0)?)?;
        ensure!(tick == expected, "{expected:?} came as {tick:?}");
    }
    Ok(())
}
