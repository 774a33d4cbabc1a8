//! Random changes, and the rows that a store must hold after them.

use anyhow::{Result, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use ticktable::Rows;
use ticktable_benches::{Tick, ticks_of};

pub fn random_changes(rows: usize, count: usize) -> Vec<Tick> {
    let mut rng = SmallRng::seed_from_u64(0);
    (1..=count as i64)
        .map(|ts| Tick::new(rng.random_range(0..rows as i64), ts))
        .collect()
}

/// The time of the last change to each id.
pub struct Model(Vec<u32>);

impl Model {
    const SEEN: u32 = u32::MAX;

    pub fn after(rows: usize, changes: &[Tick]) -> Self {
        let mut times = vec![0; rows];
        for tick in changes {
            times[tick.id as usize] = tick.ts as u32;
        }
        Self(times)
    }

    /// Checks that `stored` gives every row once, in any order.
    pub fn check(mut self, stored: impl IntoIterator<Item = Tick>) -> Result<()> {
        for tick in stored {
            let time = self.0.get_mut(tick.id as usize);
            let ts = time.map(|time| std::mem::replace(time, Self::SEEN));
            ensure!(
                ts.is_some_and(|ts| tick == Tick::new(tick.id, ts.into())),
                "wrong row {tick:?}"
            );
        }
        ensure!(
            self.0.iter().all(|&ts| ts == Self::SEEN),
            "rows are missing"
        );
        Ok(())
    }

    pub fn check_rows(self, rows: &Rows) -> Result<()> {
        self.check(rows.batches()?.iter().flat_map(ticks_of))
    }
}

/// Checks that a row is whole, where it is not known which change it shows.
pub fn check_whole(tick: Tick) -> Result<()> {
    ensure!(tick == Tick::new(tick.id, tick.ts), "torn row {tick:?}");
    Ok(())
}
