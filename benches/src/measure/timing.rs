//! Clocks, and the figures that sum up their samples.

use std::fmt;
use std::time::Instant;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

use crate::Job;

/// A time that every process on the host agrees on.
pub fn now_ns() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// Room for samples, touched beforehand so that storing one takes no page fault.
pub fn room_for(samples: usize) -> Vec<u64> {
    let mut samples_ns = std::hint::black_box(vec![u64::MAX; samples]);
    samples_ns.clear();
    samples_ns
}

/// Times `step` on each input until the time limit, with one reading of the clock for each.
pub fn time_each<T>(
    job: &Job,
    inputs: impl ExactSizeIterator<Item = T>,
    mut step: impl FnMut(T) -> Result<()>,
) -> Result<Vec<u64>> {
    let mut samples_ns = room_for(inputs.len());
    let mut before = now_ns();
    let deadline = before.saturating_add(job.time_limit.as_nanos().try_into().unwrap_or(i64::MAX));
    for input in inputs {
        step(input)?;
        let after = now_ns();
        samples_ns.push((after - before) as u64);
        before = after;
        if after > deadline {
            break;
        }
    }
    Ok(samples_ns)
}

/// Times one call, for workloads that do untimed work between their samples.
pub fn time<T>(samples_ns: &mut Vec<u64>, call: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let outcome = call();
    samples_ns.push(started.elapsed().as_nanos() as u64);
    outcome
}

/// The runner's `Figures`. Times are in nanoseconds.
pub struct Figures {
    sorted_ns: Vec<u64>,
    rows_per_sample: Option<usize>,
    other: Option<(&'static str, f64)>,
}

impl Figures {
    /// Leaves out the first third, as warm-up.
    pub fn of(mut samples_ns: Vec<u64>) -> Self {
        Self::of_all(samples_ns.split_off(samples_ns.len() / 3))
    }

    pub fn of_all(mut samples_ns: Vec<u64>) -> Self {
        samples_ns.sort_unstable();
        Self {
            sorted_ns: samples_ns,
            rows_per_sample: None,
            other: None,
        }
    }

    pub fn with_rate(self, rows_per_sample: usize) -> Self {
        let rows_per_sample = Some(rows_per_sample);
        Self {
            rows_per_sample,
            ..self
        }
    }

    pub fn with_other(self, name: &'static str, value: f64) -> Self {
        let other = Some((name, value));
        Self { other, ..self }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.sorted_ns.len();
        let mean = self.sorted_ns.iter().sum::<u64>() as f64 / count as f64;
        write!(out, r#"{{"mean": {mean:.1}"#)?;
        for (name, per_mille) in [("p50", 500), ("p99", 990), ("p999", 999), ("max", 1000)] {
            let rank = (count * per_mille).div_ceil(1000);
            write!(out, r#", "{name}": {}"#, self.sorted_ns[rank - 1])?;
        }
        if let Some(rows) = self.rows_per_sample {
            let rate = rows as f64 * 1e9 / mean;
            write!(out, r#", "rows_per_second": {rate:.0}"#)?;
        }
        if let Some((name, value)) = self.other {
            write!(out, r#", "other": {{"{name}": {value:.3}}}"#)?;
        }
        write!(out, "}}")
    }
}
