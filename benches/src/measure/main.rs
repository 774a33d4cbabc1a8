//! Takes one measurement for the runner: `measure WORKLOAD CONTENDER DIRECTORY ROWS SAMPLES BATCH`.
//!
//! It writes the nanoseconds of each sample to standard output, as native 64-bit integers.

mod round_trip;
mod sorted_insert;
mod upsert;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};

pub struct Job {
    pub contender: String,
    /// An empty directory on tmpfs.
    pub directory: PathBuf,
    pub rows: usize,
    pub samples: usize,
    /// Rows in each commit.
    pub batch_rows: usize,
}

/// Times `step` on each input, with one reading of the clock for each.
pub fn time_each<T>(
    inputs: impl ExactSizeIterator<Item = T>,
    mut step: impl FnMut(T) -> Result<()>,
) -> Result<Vec<u64>> {
    let mut samples_ns = vec![u64::MAX; inputs.len()];
    let mut before = Instant::now();
    for (sample_ns, input) in samples_ns.iter_mut().zip(inputs) {
        step(input)?;
        let after = Instant::now();
        *sample_ns = (after - before).as_nanos() as u64;
        before = after;
    }
    Ok(samples_ns)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [workload, contender, directory, rows, samples, batch_rows] = &arguments[..] else {
        bail!("usage: measure WORKLOAD CONTENDER DIRECTORY ROWS SAMPLES BATCH");
    };
    let job = Job {
        contender: contender.clone(),
        directory: directory.into(),
        rows: rows.parse()?,
        samples: samples.parse()?,
        batch_rows: batch_rows.parse()?,
    };
    let samples_ns = match workload.as_str() {
        "round-trip" => round_trip::ping(&job)?,
        round_trip::ECHO => return round_trip::echo(&job),
        "upsert" => upsert::measure(&job)?,
        "sorted-insert" => sorted_insert::measure(&job)?,
        _ => bail!("no workload {workload:?}"),
    };
    let bytes: Vec<u8> = samples_ns.into_iter().flat_map(u64::to_ne_bytes).collect();
    Ok(io::stdout().write_all(&bytes)?)
}
