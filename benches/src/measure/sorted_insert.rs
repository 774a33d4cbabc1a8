//! One row into a random place of a keyed table that is sorted by price.

use std::time::Instant;

use anyhow::{Result, ensure};
use ticktable::Store;
use ticktable_benches::{Tick, first_ticks, keyed_spec, load, read_all};

use crate::Job;

pub fn measure(job: &Job) -> Result<Vec<u64>> {
    let mut ticks = first_ticks(job.rows + job.samples);
    let store = Store::open(&job.directory)?;
    let spec = keyed_spec().order_by(["price"]);
    let table = load(&store, "ticks", spec, &by_price(ticks[..job.rows].to_vec()))?;

    let mut samples_ns = Vec::with_capacity(job.samples);
    for (oldest, tick) in ticks.iter().zip(&ticks[job.rows..]) {
        let started = Instant::now();
        table.append_row(tick.values())?;
        samples_ns.push(started.elapsed().as_nanos() as u64);
        // Untimed, and elsewhere in the table: it keeps the size constant.
        table.delete_key(oldest.id)?;
    }
    ensure!(
        read_all(&table)? == by_price(ticks.split_off(job.samples)),
        "the table ended with wrong rows"
    );
    Ok(samples_ns)
}

fn by_price(mut ticks: Vec<Tick>) -> Vec<Tick> {
    ticks.sort_unstable_by(|a, b| a.price.total_cmp(&b.price).then(a.id.cmp(&b.id)));
    ticks
}
