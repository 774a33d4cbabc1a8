//! The other process of a disturbed upsert: a subscriber, a reader, and a snapshot held for good.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ticktable::{OnLag, Store, SubscribeOptions};
use ticktable_benches::Tick;

use crate::link::tables::follow;
use crate::model::{Model, check_whole};
use crate::{Job, process};

const SNAPSHOT_PERIOD: Duration = Duration::from_millis(1);

pub fn run(job: &Job) -> Result<()> {
    let holds_each = job.contender == "ticktable-held";
    let table = Store::open(&job.directory)?.table("ticks")?;
    let for_good = table.snapshot()?;
    let mut updates = follow(&table, &SubscribeOptions::default().on_lag(OnLag::Block))?;
    process::ready()?;
    let finish = thread::spawn(process::wait_for_finish);

    let (mut version, mut snapshot_due, mut _held) = (for_good.version(), Instant::now(), None);
    while !finish.is_finished() || version < table.version() {
        // Reading the clock for each update would slow the subscriber down.
        for _ in 0..(64 / job.batch_rows).max(1) {
            let Some(update) = updates.poll(Some(SNAPSHOT_PERIOD))? else {
                break;
            };
            version += 1;
            ensure!(
                update.version() == version && !update.is_snapshot(),
                "update {version} is missing"
            );
            check_whole(Tick::read(&update.modified().row(0)?)?)?;
        }
        if Instant::now() >= snapshot_due {
            snapshot_due += SNAPSHOT_PERIOD;
            let snapshot = table.snapshot()?;
            check_whole(Tick::read(
                &snapshot.rows().row(version as usize % job.rows)?,
            )?)?;
            _held = holds_each.then_some(snapshot);
        }
    }
    Model::after(job.rows, &[]).check_rows(for_good.rows())
}
