//! Ways to pass rows between two processes.

pub mod bare;
pub mod iceoryx;
pub mod tables;

use anyhow::Result;
use ticktable_benches::Tick;

use crate::Job;

/// One end of two channels, numbered 0 and 1. End `n` sends on channel `n`, and end 0 opens first.
pub trait Link: Sized {
    fn open(job: &Job, end: usize) -> Result<Self>;
    /// Sends rows, as one commit if the contender has commits.
    fn send(&mut self, ticks: &[Tick]) -> Result<()>;
    /// Spins or sleeps, as the job says, until it has read a row.
    fn receive(&mut self) -> Result<Tick>;
}

/// How many rows may be on their way. A paced sender goes on while its receiver is stalled.
fn backlog(job: &Job) -> usize {
    if job.period.is_zero() { 1 } else { 1 << 14 }
}
