//! The writer lock: one word that names its holder.

use super::Owner;
use super::sync::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence};

#[cfg_attr(not(loom), derive(zerocopy::FromBytes))]
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub(crate) struct WriterLock {
    holder: AtomicU64,
    /// 32 bits that tell the holder from others, above its thread's id or `DIED`.
    signature: AtomicU64,
}

/// The kernel's `FUTEX_OWNER_DIED`.
pub(crate) const DIED: u32 = 1 << 30;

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

    /// Says which thread holds the lock, and returns the word in which the kernel is to mark its
    /// death. Thread ids repeat across containers, so it must be asked only while the lock is held.
    #[inline]
    pub fn sign(&self, tag: u32, thread: u32) -> &AtomicU64 {
        self.signature
            .store(u64::from(tag) << 32 | u64::from(thread), Relaxed);
        &self.signature
    }

    /// Whether the holder with this tag has died in its turn. Only one caller is told, since
    /// another thread of that process may go on to take the lock again under the same owner.
    pub fn claim_death(&self, tag: u32) -> bool {
        let died = u64::from(tag) << 32 | u64::from(DIED);
        self.signature.load(Relaxed) == died
            && self
                .signature
                // No model needs this acquire, since `take_over` follows with a fence. It pairs with
                // the mark that the kernel makes after the last store of the dead thread.
                .compare_exchange(died, 0, Acquire, Relaxed)
                .is_ok()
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
