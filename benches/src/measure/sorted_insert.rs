//! One row into a random place of a keyed table that is sorted by price.

use anyhow::{Result, ensure};
use ticktable::Store;
use ticktable_benches::{Tick, first_ticks, keyed_spec, load, ticks_of};

use crate::Job;
use crate::timing::{Figures, room_for, time};

pub fn measure(job: &Job) -> Result<Figures> {
    let mut ticks: Vec<_> = first_ticks(job.rows + job.samples).collect();
    let store = Store::open(&job.directory)?;
    let spec = keyed_spec().order_by(["price"]);
    let table = load(&store, spec, by_price(ticks[..job.rows].to_vec()))?;

    let mut samples_ns = room_for(job.samples);
    for (oldest, tick) in ticks.iter().zip(&ticks[job.rows..]) {
        time(&mut samples_ns, || table.append_row(tick.values()))?;
        // Untimed, and elsewhere in the table: it keeps the size constant.
        table.delete_key(oldest.id)?;
    }
    let stored = table.snapshot()?.rows().batches()?;
    ensure!(
        stored
            .iter()
            .flat_map(ticks_of)
            .eq(by_price(ticks.split_off(job.samples))),
        "the table ended with wrong rows"
    );
    Ok(Figures::of(samples_ns).with_rate(1))
}

fn by_price(mut ticks: Vec<Tick>) -> Vec<Tick> {
    ticks.sort_unstable_by(|a, b| a.price.total_cmp(&b.price).then(a.id.cmp(&b.id)));
    ticks
}
