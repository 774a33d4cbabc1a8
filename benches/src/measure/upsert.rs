//! Upserts of random rows.

use std::collections::HashMap;

use anyhow::Result;
use foldhash::fast::FixedState;
use heed::PutFlags;
use ticktable::Store;
use ticktable_benches::{Tick, batch, first_ticks, keyed_spec, load};

use crate::Job;
use crate::model::{Model, random_changes};
use crate::peers::lmdb::Lmdb;
use crate::process::{self, Partner};
use crate::timing::{Figures, time_each};

pub fn measure(job: &Job) -> Result<Figures> {
    let changes = random_changes(job.rows, job.samples * job.batch_rows);
    let samples_ns = match job.contender.as_str() {
        "ticktable" => ticktable(job, &changes, false),
        "ticktable-read" | "ticktable-held" => ticktable(job, &changes, true),
        "lmdb" => lmdb(job, &changes),
        "hash-table" => hash_table(job, &changes),
        _ => job.no_such_contender(),
    }?;
    Ok(Figures::of(samples_ns).with_rate(job.batch_rows))
}

/// The rows after as many commits as there was time for.
fn model(job: &Job, changes: &[Tick], samples_ns: &[u64]) -> Model {
    Model::after(job.rows, &changes[..samples_ns.len() * job.batch_rows])
}

fn ticktable(job: &Job, changes: &[Tick], is_disturbed: bool) -> Result<Vec<u64>> {
    let table = load(
        &Store::open(&job.directory)?,
        keyed_spec(),
        first_ticks(job.rows),
    )?;
    let partner = is_disturbed.then(Partner::start).transpose()?;
    process::pin_to_core(0)?;
    let samples_ns = if job.batch_rows == 1 {
        time_each(job, changes.iter(), |tick| {
            Ok(table.upsert_row(tick.values()).map(drop)?)
        })?
    } else {
        let batches: Vec<_> = changes.chunks(job.batch_rows).map(batch).collect();
        time_each(job, batches.iter(), |rows| {
            Ok(table.upsert(rows).map(drop)?)
        })?
    };
    partner.map(Partner::finish).transpose()?;
    model(job, changes, &samples_ns).check_rows(table.snapshot()?.rows())?;
    Ok(samples_ns)
}

fn lmdb(job: &Job, changes: &[Tick]) -> Result<Vec<u64>> {
    let lmdb = Lmdb::load(job)?;
    // A B-tree likes its keys in order. The sort is stable, so the last change still wins.
    let mut sorted = changes.to_vec();
    for commit in sorted.chunks_mut(job.batch_rows) {
        commit.sort_by_key(|tick| tick.id);
    }
    process::pin_to_core(0)?;
    let samples_ns = time_each(job, sorted.chunks(job.batch_rows), |commit| {
        lmdb.commit(commit.iter().copied(), PutFlags::empty())
    })?;
    model(job, changes, &samples_ns).check(lmdb.read_all()?)?;
    Ok(samples_ns)
}

fn hash_table(job: &Job, changes: &[Tick]) -> Result<Vec<u64>> {
    let entry = |tick: Tick| (tick.id, (tick.ts, tick.price, tick.size));
    let mut map: HashMap<_, _, FixedState> = first_ticks(job.rows).map(entry).collect();
    process::pin_to_core(0)?;
    let samples_ns = time_each(job, changes.chunks(job.batch_rows), |commit| {
        map.extend(commit.iter().copied().map(entry));
        Ok(())
    })?;
    let stored = map.into_iter().map(|(id, (ts, price, size))| Tick {
        id,
        ts,
        price,
        size,
    });
    model(job, changes, &samples_ns).check(stored)?;
    Ok(samples_ns)
}
