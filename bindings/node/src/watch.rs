//! Where the event loop cannot sleep on a table itself, one thread waits for all of the process's
//! subscriptions to it, so that a commit wakes one thread however many there are.

use std::sync::Mutex;
use std::time::Duration;

use ticktable::{TableId, Waiter, wait_any};

use crate::error::Result;
use crate::jobs::Job;
use crate::pool::{self, lock};

struct Watch {
    table: TableId,
    /// Waits that the thread has not taken on yet.
    arrivals: Vec<(Waiter, Job)>,
    /// One of the waiters that the thread sleeps on. Waking it makes the thread look for arrivals.
    bell: Option<Waiter>,
}

/// A table is listed exactly while it has a thread.
static WATCHES: Mutex<Vec<Watch>> = Mutex::new(Vec::new());

/// Ends `job` once `waiter` has news or the job is cancelled.
pub fn add(table: TableId, waiter: Waiter, job: Job) -> Result<()> {
    let mut watches = lock(&WATCHES);
    if let Some(watch) = watches.iter_mut().find(|watch| watch.table == table) {
        watch.arrivals.push((waiter, job));
        if let Some(bell) = watch.bell.take() {
            bell.wake();
        }
        return Ok(());
    }
    pool::run(move || serve(table))?;
    watches.push(Watch {
        table,
        arrivals: vec![(waiter, job)],
        bell: None,
    });
    Ok(())
}

fn serve(table: TableId) {
    let (mut waiters, mut jobs) = (Vec::new(), Vec::new());
    while take_arrivals(table, &mut waiters, &mut jobs) {
        wait_any(&waiters, None);
        // The bell rings on a waiter that may have no news, so each is asked again.
        let mut place = 0;
        while place < jobs.len() {
            if waiters[place].wait(Some(Duration::ZERO)) || jobs[place].is_cancelled() {
                waiters.swap_remove(place);
                jobs.swap_remove(place).end(Ok(None));
            } else {
                place += 1;
            }
        }
    }
}

/// False, with the table unlisted, if there is nothing left to wait for.
fn take_arrivals(table: TableId, waiters: &mut Vec<Waiter>, jobs: &mut Vec<Job>) -> bool {
    let mut watches = lock(&WATCHES);
    let Some(place) = watches.iter().position(|watch| watch.table == table) else {
        return false;
    };
    for (waiter, job) in watches[place].arrivals.drain(..) {
        waiters.push(waiter);
        jobs.push(job);
    }
    watches[place].bell = waiters.first().cloned();
    if waiters.is_empty() {
        watches.swap_remove(place);
    }
    !waiters.is_empty()
}
