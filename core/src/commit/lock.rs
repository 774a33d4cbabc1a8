//! Taking turns: waiting for the writer lock, and for subscribers that hold writers back.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::os::futex::SharedFutex;
use crate::os::mapping::WordExt;
use crate::os::robust::{Thread, Watch};
use crate::protocol::{Owner, Tick};
use crate::storage::file::{TableFile, process_id, serial};
use crate::storage::wait::{self, Deadline};

/// How soon a waiting writer notices that the holder has died.
const DEATH_CHECK: Duration = Duration::from_millis(2);

pub(super) struct Turn<'a>(&'a TableFile, Option<Watch<'a>>);

impl<'a> Turn<'a> {
    #[inline]
    pub fn take(table: &'a TableFile, owner: Owner, deadline: &mut Deadline) -> Result<Self> {
        if table.control().lock.try_lock(owner).is_err() {
            wait_for_lock(table, owner, deadline)?;
        }
        let thread = Thread::this();
        let signature = table.control().lock.sign(serial(owner), thread.id);
        Ok(Self(table, Some(thread.watch(signature))))
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        let control = self.0.control();
        drop(self.1.take());
        control.lock.unlock();
        // With no fence a wake can be missed, which costs a waiter `DEATH_CHECK` at most.
        control.unlocked.notify(&SharedFutex);
    }
}

#[cold]
fn wait_for_lock(table: &TableFile, owner: Owner, deadline: &mut Deadline) -> Result<()> {
    let control = table.control();
    let attempt = || control.lock.try_lock(owner).ok();
    while wait::spin(attempt).is_none() {
        let Err(holder) = control.lock.try_lock(owner) else {
            break;
        };
        if control.lock.claim_death(serial(holder)) || !table.is_alive(holder) {
            if control.lock.take_over(holder, owner) {
                // It may have died between publishing a root and noting that.
                table.ledger().root.set(control.head.current().root);
                break;
            }
            continue;
        }
        table.require_live()?;
        let left = deadline.left().ok_or_else(|| {
            Error::Timeout(format!(
                "timed out: process {} holds the writer lock",
                process_id(holder)
            ))
        })?;
        if wait::sleep(&[&control.unlocked], left.min(DEATH_CHECK), attempt).is_some() {
            break;
        }
    }
    Ok(())
}

/// Polls, so that subscribers never have to wake a writer. A whole ring lies between the two, so
/// the delay costs no throughput.
#[cold]
pub(super) fn wait_for_subscribers(
    table: &TableFile,
    first: Owner,
    floor: Tick,
    deadline: &mut Deadline,
) -> Result<()> {
    let (mut pause, mut blocker) = (Duration::from_micros(50), Some(first));
    while let Some(owner) = blocker {
        table.require_live()?;
        if table.is_alive(owner) {
            let left = deadline.left().ok_or_else(|| {
                Error::Timeout(format!(
                    "timed out: a subscriber in process {} blocks writers until it catches up",
                    process_id(owner)
                ))
            })?;
            std::thread::sleep(pause.min(left));
            pause = DEATH_CHECK.min(pause * 2);
        } else {
            table.reap();
        }
        blocker = table.control().cursors.blocker(floor);
    }
    Ok(())
}
