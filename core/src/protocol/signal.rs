//! Sleep and wake. A commit makes a system call only if someone sleeps.
//!
//! Sleepers set a flag that the waker clears, rather than keep a count, so one that dies asleep
//! costs a single needless wake. A waker can die too, so sleepers also look up now and then.

use super::sync::{Acquire, AtomicU32, Relaxed, Release, SeqCst, fence};

const ONE_SLEEPER: u32 = 1;
const MANY_SLEEPERS: u32 = 2;
const EVERYONE: u32 = i32::MAX as u32;
/// Each wake costs the writer some 5 µs, so past this many the woken pass it on.
const WOKEN_BY_WRITER: u32 = if cfg!(loom) { 1 } else { 2 };

pub(crate) trait Futex {
    fn wake(&self, word: &AtomicU32, count: u32);
}

#[cfg_attr(not(loom), derive(zerocopy::FromBytes))]
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub(crate) struct Signal {
    /// The two flags, below a count of wakes.
    word: AtomicU32,
    /// Whether whoever wakes next must wake the rest.
    relay: AtomicU32,
}

impl Signal {
    /// Announces a sleeper. The caller checks its condition once more, sleeps on the futex while
    /// it has the returned value, and then calls `pass_on`.
    pub fn arm(&self) -> (&AtomicU32, u32) {
        let mut armed = self.word.fetch_or(ONE_SLEEPER, Relaxed);
        if armed & ONE_SLEEPER != 0 {
            armed = self.word.fetch_or(ONE_SLEEPER | MANY_SLEEPERS, Relaxed) | MANY_SLEEPERS;
        }
        fence(SeqCst);
        (&self.word, armed | ONE_SLEEPER)
    }

    /// Like `arm`, for a sleeper that cannot promise to call `pass_on` soon. It has to be the first,
    /// so that of the two whom a writer wakes, the other one can.
    pub fn arm_alone(&self) -> Option<u32> {
        let (_, armed) = self.arm();
        (armed & MANY_SLEEPERS == 0).then_some(armed)
    }

    pub fn word(&self) -> &AtomicU32 {
        &self.word
    }

    pub fn pass_on(&self, futex: &impl Futex) {
        if self.relay.load(Relaxed) != 0 && self.relay.swap(0, Acquire) != 0 {
            futex.wake(&self.word, EVERYONE);
        }
    }

    /// Wakes all sleepers. A sequentially consistent fence must follow the change they wait for.
    #[inline]
    pub fn notify(&self, futex: &impl Futex) {
        if self.word.load(Relaxed) & ONE_SLEEPER != 0 {
            self.wake(futex);
        }
    }

    #[cold]
    fn wake(&self, futex: &impl Futex) {
        let next = |word: u32| Some((word | ONE_SLEEPER | MANY_SLEEPERS).wrapping_add(1));
        // No model needs this release, since the caller's fence implies it: a sleeper that sees
        // the new count must see the change too.
        let (Ok(before) | Err(before)) = self.word.fetch_update(Release, Relaxed, next);
        if before & MANY_SLEEPERS == 0 {
            futex.wake(&self.word, EVERYONE);
        } else {
            self.relay.store(1, Release);
            futex.wake(&self.word, WOKEN_BY_WRITER);
        }
    }
}
