//! The writer lock: one word that names its holder.

use super::Owner;
use super::sync::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence};

#[cfg_attr(not(loom), derive(zerocopy::FromBytes))]
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub(crate) struct WriterLock {
    holder: AtomicU64,
}

impl WriterLock {
    /// Takes the lock, or names its holder.
    #[inline]
    pub fn try_lock(&self, owner: Owner) -> Result<(), Owner> {
        match self.holder.load(Relaxed) {
            0 => self
                .holder
                .compare_exchange(0, owner, Acquire, Relaxed)
                .map(drop),
            holder => Err(holder),
        }
    }

    /// Takes the lock from a dead holder. Owners are never reused, so only one heir succeeds.
    pub fn take_over(&self, dead: Owner, owner: Owner) -> bool {
        // No model needs this acquire, since the fence implies it. It is how any lock is taken.
        let taken = self
            .holder
            .compare_exchange(dead, owner, Acquire, Relaxed)
            .is_ok();
        // Stands in for the fence after a publish that the dead writer may not have reached.
        fence(SeqCst);
        taken
    }

    #[inline]
    pub fn unlock(&self) {
        self.holder.store(0, Release);
    }
}
