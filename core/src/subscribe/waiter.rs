//! Waiting until a subscription is worth polling.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crate::protocol::Tick;
use crate::protocol::signal::Signal;
use crate::storage::file::TableFile;
use crate::storage::wait::{self, Deadline, LOOK_UP};

/// Says that there is something to deliver, whether or not the table ticks.
pub(super) const PENDING: Tick = 0;

struct State {
    table: Arc<TableFile>,
    spins: bool,
    /// A tick after this one is news.
    seen: AtomicU64,
    /// There is no point in polling before this many nanoseconds after `origin`.
    quiet_until: AtomicU64,
    origin: Instant,
    woken: AtomicBool,
}

/// Waits for a subscription without borrowing it, so that another thread can do the waiting.
#[derive(Clone)]
pub struct Waiter(Arc<State>);

impl Waiter {
    pub(super) fn new(table: Arc<TableFile>, spins: bool) -> Self {
        let (seen, quiet_until, woken) = (PENDING.into(), 0.into(), false.into());
        Self(Arc::new(State {
            table,
            spins,
            seen,
            quiet_until,
            origin: Instant::now(),
            woken,
        }))
    }

    #[inline]
    pub(super) fn expect(&self, seen: Tick, quiet_until: Option<Instant>) {
        let nanos = quiet_until.map_or(0, |until| (until - self.0.origin).as_nanos() as u64);
        self.0.quiet_until.store(nanos, Relaxed);
        self.0.seen.store(seen, Relaxed);
    }

    #[inline]
    fn quiet_for(&self) -> Option<Duration> {
        let until = Some(self.0.quiet_until.load(Relaxed)).filter(|&nanos| nanos > 0)?;
        Duration::from_nanos(until).checked_sub(self.0.origin.elapsed())
    }

    pub(crate) fn signal(&self) -> &Signal {
        &self.0.table.control().committed
    }

    #[inline]
    fn is_ready(&self) -> bool {
        let State {
            table, seen, woken, ..
        } = &*self.0;
        let has_news = table.control().head.tick() > seen.load(Relaxed) || table.is_dropped();
        has_news && self.quiet_for().is_none() || woken.load(Relaxed) && woken.swap(false, Acquire)
    }

    /// Call this after a poll has found nothing. It returns true once polling is worth another
    /// try, and false on timeout.
    #[inline]
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        wait_any(std::slice::from_ref(self), timeout).is_some()
    }

    /// Makes the wait in progress, or else the next one, return true.
    pub fn wake(&self) {
        self.0.woken.store(true, Release);
        self.0.table.wake_subscribers();
    }
}

impl fmt::Debug for Waiter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Waiter").finish_non_exhaustive()
    }
}

/// Waits on many subscriptions in one thread. Returns the index of the first that is worth
/// polling, or `None` on timeout or if there are none.
pub fn wait_any(waiters: &[Waiter], timeout: Option<Duration>) -> Option<usize> {
    let ready = || waiters.iter().position(Waiter::is_ready);
    let (mut deadline, mut found) = (Deadline::after(timeout), ready());
    let spins = waiters.iter().any(|waiter| waiter.0.spins);
    let mut has_spun = false;
    while found.is_none() && !waiters.is_empty() {
        let left = deadline.left()?;
        if spins || !has_spun {
            (found, has_spun) = (wait::spin(ready), true);
            continue;
        }
        let nap = left.min(LOOK_UP);
        found = match waiters {
            [only] if only.quiet_for().is_none() => wait::sleep(&[only.signal()], nap, ready),
            _ => sleep_on_many(waiters, nap, ready),
        };
    }
    found
}

fn sleep_on_many(
    waiters: &[Waiter],
    mut nap: Duration,
    ready: impl Fn() -> Option<usize>,
) -> Option<usize> {
    let mut signals = Vec::new();
    for waiter in waiters {
        // While a subscription is quiet, commits are not to wake it.
        match waiter.quiet_for() {
            Some(quiet) => nap = nap.min(quiet),
            None => signals.push(waiter.signal()),
        }
    }
    signals.sort_by_key(|signal| std::ptr::from_ref(*signal));
    signals.dedup_by_key(|signal| std::ptr::from_ref(*signal));
    wait::sleep(&signals, nap, ready)
}
