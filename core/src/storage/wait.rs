//! Waiting for other processes: spin briefly, then sleep.

use std::time::{Duration, Instant};

use crate::os::futex::{self, SharedFutex};
use crate::protocol::signal::Signal;

/// About what a sleep and a wake would cost.
const SPIN: Duration = Duration::from_micros(20);
/// A waker may die between its change and its wake, so a sleeper looks up this often.
pub(crate) const LOOK_UP: Duration = Duration::from_millis(250);

/// When a wait must end. The clock starts when it is first asked, so a wait that is never needed
/// never reads it.
pub(crate) struct Deadline {
    timeout: Option<Duration>,
    started: Option<Instant>,
}

impl Deadline {
    #[inline]
    pub fn after(timeout: Option<Duration>) -> Self {
        Self {
            timeout,
            started: None,
        }
    }

    /// The time left, or `None` once it has run out.
    pub fn left(&mut self) -> Option<Duration> {
        let Some(timeout) = self.timeout else {
            return Some(Duration::MAX);
        };
        if timeout.is_zero() {
            return None;
        }
        let waited = self.started.get_or_insert_with(Instant::now).elapsed();
        timeout.checked_sub(waited).filter(|left| !left.is_zero())
    }
}

/// Polls `ready` for a moment.
pub(crate) fn spin<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let mut started = None;
    loop {
        for _ in 0..32 {
            if let Some(found) = ready() {
                return Some(found);
            }
            std::hint::spin_loop();
        }
        if started.get_or_insert_with(Instant::now).elapsed() >= SPIN {
            return None;
        }
    }
}

/// Sleeps once, for at most `timeout`, unless `ready` finds something first.
pub(crate) fn sleep<T>(
    signals: &[&Signal],
    timeout: Duration,
    mut ready: impl FnMut() -> Option<T>,
) -> Option<T> {
    let (one, many);
    let armed: &[_] = if let [signal] = signals {
        one = [signal.arm()];
        &one
    } else {
        many = signals
            .iter()
            .map(|signal| signal.arm())
            .collect::<Vec<_>>();
        &many
    };
    ready().or_else(|| {
        futex::sleep(armed, timeout);
        signals
            .iter()
            .for_each(|signal| signal.pass_on(&SharedFutex));
        ready()
    })
}

/// Waits until `ready` finds something, which `signal` announces, or time runs out.
pub(crate) fn until<T>(
    signal: &Signal,
    deadline: &mut Deadline,
    mut ready: impl FnMut() -> Option<T>,
) -> Option<T> {
    let mut found = ready().or_else(|| deadline.left().and_then(|_| spin(&mut ready)));
    while found.is_none() {
        found = sleep(&[signal], deadline.left()?.min(LOOK_UP), &mut ready);
    }
    found
}
