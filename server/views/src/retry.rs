//! When to try again.

use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// However costly an attempt is, failing takes no more than one part in this many of the time.
const PAUSE_PER_COST: u32 = 20;

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    pub due: Instant,
    pause: Duration,
}

impl Retry {
    pub fn at_once() -> Self {
        Self {
            due: Instant::now(),
            pause: Duration::ZERO,
        }
    }

    pub fn is_due(self) -> bool {
        Instant::now() >= self.due
    }

    /// After an attempt that began at `started` has failed.
    pub fn later(self, started: Instant) -> Self {
        let pause = (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let due = Instant::now() + pause.max(started.elapsed() * PAUSE_PER_COST);
        Self { due, pause }
    }
}
