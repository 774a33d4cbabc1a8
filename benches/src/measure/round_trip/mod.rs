//! One row there and back between two spinning processes.

mod bare;
mod iceoryx;
mod tables;

use std::io::Read;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use ticktable_benches::Tick;

use crate::{Job, time_each};

pub const ECHO: &str = "round-trip-echo";

/// One end of two channels, numbered 0 and 1. End `n` sends on channel `n`, and end 0 opens first.
trait Link: Sized {
    fn open(job: &Job, end: usize) -> Result<Self>;
    fn send(&mut self, tick: Tick) -> Result<()>;
    /// Spins until a row arrives.
    fn receive(&mut self) -> Result<Tick>;
}

pub fn ping(job: &Job) -> Result<Vec<u64>> {
    run(job, 0)
}

pub fn echo(job: &Job) -> Result<()> {
    run(job, 1).map(drop)
}

fn run(job: &Job, end: usize) -> Result<Vec<u64>> {
    match job.contender.as_str() {
        "ticktable" => exchange::<tables::Tables>(job, end),
        "iceoryx2" => exchange::<iceoryx::Ports>(job, end),
        "bare" => exchange::<bare::Mailboxes>(job, end),
        other => bail!("no contender {other:?}"),
    }
}

fn exchange<L: Link>(job: &Job, end: usize) -> Result<Vec<u64>> {
    let mut link = L::open(job, end)?;
    if end == 1 {
        pin_to_core(1)?;
        println!();
        return time_each(0..job.samples, |_| {
            link.receive().and_then(|tick| link.send(tick))
        });
    }

    let mut echo = Command::new(std::env::current_exe()?)
        .arg(ECHO)
        .args(std::env::args().skip(2))
        .stdout(Stdio::piped())
        .spawn()?;
    let mut ready = echo.stdout.take().context("no pipe from the echo")?;
    ready
        .read_exact(&mut [0])
        .context("the echo did not start")?;
    pin_to_core(0)?;
    let samples_ns = time_each(0..job.samples, |sample| {
        let sent = Tick::new(sample as i64, 1);
        link.send(sent)?;
        let received = link.receive()?;
        ensure!(received == sent, "sent {sent:?}, but received {received:?}");
        Ok(())
    })?;
    ensure!(echo.wait()?.success(), "the echo failed");
    Ok(samples_ns)
}

/// Stays on the `nth` of the cores that this process may use.
fn pin_to_core(nth: usize) -> Result<()> {
    let allowed = sched_getaffinity(None)?;
    let core = (0..CpuSet::MAX_CPU)
        .filter(|&core| allowed.is_set(core))
        .nth(nth);
    let mut only = CpuSet::new();
    only.set(core.context("two spinning processes need two cores")?);
    Ok(sched_setaffinity(None, &only)?)
}
