//! The second process of a measurement: this program again, with the same arguments.

use std::io::{self, Read};
use std::process::{ChildStdin, Command, Stdio, exit};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

pub const PARTNER_FLAG: &str = "--partner";

pub struct Partner {
    lifeline: Option<ChildStdin>,
    watcher: JoinHandle<()>,
}

impl Partner {
    /// Returns once the partner has called [`ready`]. If it fails, this process ends too.
    pub fn start() -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(std::env::args_os().skip(1))
            .arg(PARTNER_FLAG)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (lifeline, output) = (child.stdin.take(), child.stdout.take());
        let watcher = thread::spawn(move || {
            if !child.wait().is_ok_and(|status| status.success()) {
                eprintln!("the partner failed");
                exit(1);
            }
        });
        let mut output = output.context("no pipe from the partner")?;
        output
            .read_exact(&mut [0])
            .context("the partner did not start")?;
        Ok(Self { lifeline, watcher })
    }

    /// Tells the partner that the measurement is over, and waits for its checks.
    pub fn finish(self) -> Result<()> {
        drop(self.lifeline);
        self.watcher.join().ok().context("the watcher panicked")
    }
}

/// In the partner: takes the second core, and lets the measurement begin.
pub fn ready() -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    pin_to_core(1)?;
    println!();
    Ok(())
}

/// In the partner: returns at [`Partner::finish`].
pub fn wait_for_finish() -> Result<()> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// Stays on the `nth` of the cores that this process may use. Later partners would inherit that.
pub fn pin_to_core(nth: usize) -> Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    let mut only = CpuSet::new();
    only.set(cores.nth(nth).context("the benchmarks need two cores")?);
    Ok(sched_setaffinity(None, &only)?)
}

/// How often the main thread has gone to sleep.
pub fn sleeps() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let count = status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    Ok(count
        .context("no count of context switches")?
        .trim()
        .parse()?)
}
