//! Reading the row of a random key.

use anyhow::{Context, Result, ensure};
use ticktable::Store;
use ticktable_benches::{Tick, first_ticks, keyed_spec, load};

use crate::Job;
use crate::model::random_changes;
use crate::peers::lmdb::Lmdb;
use crate::timing::{Figures, time_each};

pub fn measure(job: &Job) -> Result<Figures> {
    match job.contender.as_str() {
        "ticktable" => {
            let table = load(
                &Store::open(&job.directory)?,
                keyed_spec(),
                first_ticks(job.rows),
            )?;
            time_gets(job, |id| {
                Ok(Tick::read(
                    &table.get(id)?.context("a key is missing")?.row(),
                )?)
            })
        }
        "lmdb" => {
            let lmdb = Lmdb::load(job)?;
            time_gets(job, |id| lmdb.get(&*lmdb.environment.read_txn()?, id))
        }
        "lmdb-one-transaction" => {
            let lmdb = Lmdb::load(job)?;
            let reading = lmdb.environment.read_txn()?;
            time_gets(job, |id| lmdb.get(&reading, id))
        }
        _ => job.no_such_contender(),
    }
}

fn time_gets(job: &Job, get: impl Fn(i64) -> Result<Tick>) -> Result<Figures> {
    let wanted = random_changes(job.rows, job.samples);
    let samples_ns = time_each(job, wanted.iter(), |&Tick { id, .. }| {
        ensure!(get(id)? == Tick::new(id, 0), "wrong row for id {id}");
        Ok(())
    })?;
    Ok(Figures::of(samples_ns).with_rate(1))
}
