//! The time that a row takes to reach another process: in ping-pong, and at a pace.

use std::thread;

use anyhow::{Result, ensure};
use ticktable_benches::Tick;

use crate::Job;
use crate::link::{Link, bare, iceoryx, tables};
use crate::process::{self, Partner};
use crate::timing::{Figures, now_ns, room_for, time_each};

/// Lets the receiver settle before the first row is due.
const LEAD_IN_NS: i64 = 20_000_000;

/// Calls a function with the job's link. It is compiled for each, so no call is dynamic.
macro_rules! over_link {
    ($function:ident($job:ident, $end:literal)) => {
        match $job.contender.as_str() {
            "ticktable" => $function($job, tables::Appends::open($job, $end)?),
            "ticktable-keyed" => $function($job, tables::Upserts::open($job, $end)?),
            "iceoryx2" => $function($job, iceoryx::Ports::open($job, $end)?),
            "bare" => $function($job, bare::Mailboxes::open($job, $end)?),
            _ => $job.no_such_contender(),
        }
    };
}

/// Half of each round trip.
pub fn ping(job: &Job) -> Result<Figures> {
    fn run(job: &Job, mut link: impl Link) -> Result<Figures> {
        let partner = Partner::start()?;
        process::pin_to_core(0)?;
        let samples_ns = time_each(job, 0..job.samples, |sample| {
            let sent = Tick::new(sample as i64, 1);
            link.send(&[sent])?;
            let received = link.receive()?;
            ensure!(received == sent, "sent {sent:?}, but received {received:?}");
            Ok(())
        })?;
        partner.finish()?;
        Ok(Figures::of(samples_ns.iter().map(|ns| ns / 2).collect()))
    }
    over_link!(run(job, 0))
}

pub fn echo(job: &Job) -> Result<()> {
    fn run(job: &Job, mut link: impl Link) -> Result<()> {
        process::ready()?;
        for _ in 0..job.samples {
            let tick = link.receive()?;
            link.send(&[tick])?;
        }
        process::wait_for_finish()
    }
    over_link!(run(job, 1))
}

/// The time from each row's `ts` until it has been read.
pub fn receive_paced(job: &Job) -> Result<Figures> {
    fn run(job: &Job, mut link: impl Link) -> Result<Figures> {
        let rows = job.samples * job.batch_rows;
        let mut samples_ns = room_for(rows);
        let partner = Partner::start()?;
        process::pin_to_core(0)?;
        let slept = process::sleeps()?;
        for id in 0..rows as i64 {
            let tick = link.receive()?;
            samples_ns.push((now_ns() - tick.ts) as u64);
            ensure!(tick == Tick::new(id, tick.ts), "row {id} came as {tick:?}");
        }
        let sleeps_a_row = (process::sleeps()? - slept) as f64 / rows as f64;
        partner.finish()?;
        Ok(if job.sleep {
            Figures::of(samples_ns).with_other("sleeps a row", sleeps_a_row)
        } else {
            // The stalls of a young table count too.
            Figures::of_all(samples_ns)
        })
    }
    over_link!(run(job, 0))
}

/// For a sleeping receiver, pauses before each row so that it does fall asleep. For a spinning
/// one, keeps to a schedule and stamps rows with when they were due, so a stall delays all that
/// fall due during it.
pub fn send_paced(job: &Job) -> Result<()> {
    fn run(job: &Job, mut link: impl Link) -> Result<()> {
        let mut ticks = Vec::with_capacity(job.batch_rows);
        process::ready()?;
        let mut due_ns = now_ns() + LEAD_IN_NS;
        for first in (0..job.samples).map(|commit| commit * job.batch_rows) {
            if job.sleep {
                thread::sleep(job.period);
                due_ns = now_ns();
            } else {
                due_ns += job.period.as_nanos() as i64;
                while now_ns() < due_ns {}
            }
            ticks.clear();
            ticks.extend((first..first + job.batch_rows).map(|id| Tick::new(id as i64, due_ns)));
            link.send(&ticks)?;
        }
        process::wait_for_finish()
    }
    over_link!(run(job, 1))
}
