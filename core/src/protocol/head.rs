//! The commit point: which root is current.

use super::Tick;
use super::sync::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence};

/// What can be known of a table without a pin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Current {
    pub tick: Tick,
    /// The root's offset. Only a pin on `tick` makes it safe to follow.
    pub root: u64,
    pub version: u64,
    pub rows: u64,
    /// The tick at which the columns last changed.
    pub defined_at: Tick,
}

/// The writer fills the slot that readers are not using, so a writer that stops half way holds
/// up nobody.
#[cfg_attr(not(loom), derive(zerocopy::FromBytes))]
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub(crate) struct Head {
    tick: AtomicU64,
    slots: [[AtomicU64; 4]; 2],
}

impl Head {
    #[inline]
    pub fn tick(&self) -> Tick {
        self.tick.load(Acquire)
    }

    #[inline]
    pub fn current(&self) -> Current {
        loop {
            let tick = self.tick();
            let slot = &self.slots[tick as usize % 2];
            let [root, version, rows, defined_at] = slot.each_ref().map(|word| word.load(Relaxed));
            // Pairs with the first fence of `publish`: if the slot was reused, the tick has moved.
            fence(Acquire);
            if self.tick.load(Relaxed) == tick {
                return Current {
                    tick,
                    root,
                    version,
                    rows,
                    defined_at,
                };
            }
        }
    }

    /// Commits. Afterwards the writer sees every pin and sleeper that has not seen this tick.
    #[inline]
    pub fn publish(&self, next: Current) {
        fence(Release);
        let values = [next.root, next.version, next.rows, next.defined_at];
        for (word, value) in self.slots[next.tick as usize % 2].iter().zip(values) {
            word.store(value, Relaxed);
        }
        self.tick.store(next.tick, Release);
        fence(SeqCst);
    }
}
