//! Takes one measurement for the runner, and prints its figures as JSON:
//! `measure WORKLOAD CONTENDER DIRECTORY [OPTIONS]`. The options are the fields of [`Job`].

mod bulk;
mod disturb;
mod get;
mod growth;
mod latency;
mod link;
mod model;
mod peers;
mod process;
mod sorted_insert;
mod strings;
mod timing;
mod upsert;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub struct Job {
    pub workload: String,
    pub contender: String,
    /// An empty directory on tmpfs.
    pub directory: PathBuf,
    /// The rows that a table starts with, or that it retains.
    pub rows: usize,
    /// Rows in each commit.
    pub batch_rows: usize,
    pub samples: usize,
    /// Ends a measurement in one process early, for the sake of slow contenders.
    pub time_limit: Duration,
    /// The time from one paced commit to the next.
    pub period: Duration,
    pub subscribers: usize,
    /// Whether subscribers sleep while they wait, rather than spin.
    pub sleep: bool,
    /// Whether to touch free memory just before a run that takes fresh memory.
    pub warm: bool,
    /// Whether this is the second process of the measurement.
    pub is_partner: bool,
}

impl Job {
    fn from_arguments() -> Result<Self> {
        let mut arguments = pico_args::Arguments::from_env();
        let mut number = |name| arguments.opt_value_from_str::<_, usize>(name);
        let job = Self {
            rows: number("--rows")?.unwrap_or(0),
            batch_rows: number("--batch-rows")?.unwrap_or(1),
            samples: number("--samples")?.unwrap_or(1000),
            time_limit: number("--time-limit-ms")?
                .map_or(Duration::MAX, |ms| Duration::from_millis(ms as u64)),
            period: Duration::from_micros(number("--period-us")?.unwrap_or(0) as u64),
            subscribers: number("--subscribers")?.unwrap_or(1),
            sleep: arguments.contains("--sleep"),
            warm: arguments.contains("--warm"),
            is_partner: arguments.contains(process::PARTNER_FLAG),
            workload: arguments.free_from_str()?,
            contender: arguments.free_from_str()?,
            directory: arguments.free_from_str()?,
        };
        let unknown = arguments.finish();
        ensure!(unknown.is_empty(), "unknown arguments {unknown:?}");
        Ok(job)
    }

    pub fn no_such_contender<T>(&self) -> Result<T> {
        bail!("{} has no contender {:?}", self.workload, self.contender)
    }
}

fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    if job.is_partner {
        return match job.workload.as_str() {
            "ping-pong" => latency::echo(&job),
            "paced" => latency::send_paced(&job),
            "bulk" => bulk::send(&job),
            "upsert" => disturb::run(&job),
            "fan-out" => growth::subscribe(&job),
            other => bail!("{other} has no partner"),
        };
    }
    let figures = match job.workload.as_str() {
        "ping-pong" => latency::ping(&job),
        "paced" => latency::receive_paced(&job),
        "bulk" => bulk::measure(&job),
        "upsert" => upsert::measure(&job),
        "strings" => strings::measure(&job),
        "get" => get::measure(&job),
        "append" => growth::append(&job),
        "pin" => growth::pin(&job),
        "fan-out" => growth::fan_out(&job),
        "sorted-insert" => sorted_insert::measure(&job),
        other => bail!("no workload {other:?}"),
    }?;
    println!("{figures}");
    Ok(())
}
