//! Having the kernel say that a thread has died, before it unmaps the process.
//!
//! The lock of `presence` goes only after that, which takes time in proportion to the process's
//! memory. But the kernel first looks at each thread's list of robust futexes, and at one more
//! word that the C library names while it takes a robust mutex. If that word holds the thread's id,
//! the kernel replaces it with `FUTEX_OWNER_DIED`. Naming a word of ours there costs one store.

use std::cell::Cell;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, compiler_fence};

/// The kernel's `robust_list_head`, which the C library registers for each thread.
#[repr(C)]
struct ListHead {
    list: AtomicUsize,
    /// From an entry to its word.
    futex_offset: isize,
    pending: AtomicUsize,
}

#[derive(Clone, Copy)]
pub(crate) struct Thread {
    /// Within its own PID namespace.
    pub id: u32,
    /// `None` if it has no list, or may not ask for it.
    head: Option<NonNull<ListHead>>,
}

thread_local! {
    static THIS: Cell<Option<Thread>> = const { Cell::new(None) };
}

impl Thread {
    #[inline]
    pub fn this() -> Self {
        THIS.get().unwrap_or_else(Self::ask)
    }

    #[cold]
    fn ask() -> Self {
        let (mut head, mut len) = (null_mut::<ListHead>(), 0_usize);
        // SAFETY: The call writes a pointer and a length, or nothing if it fails.
        unsafe { libc::syscall(libc::SYS_get_robust_list, 0, &raw mut head, &raw mut len) };
        let this = Self {
            id: rustix::thread::gettid().as_raw_pid() as u32,
            head: NonNull::new(head),
        };
        THIS.set(Some(this));
        this
    }

    /// In a forked child, the thread has another id, and holds no lock.
    pub fn forget() {
        if let Some(this) = THIS.take() {
            drop(Watch(this.head().map(|head| &head.pending), this));
        }
    }

    #[inline]
    fn head<'a>(self) -> Option<&'a ListHead> {
        // SAFETY: A registered head lives as long as its thread, which neither `Thread` nor
        // `Watch` can leave. The kernel reads it only once the thread has stopped for good.
        self.head.map(|head| unsafe { head.as_ref() })
    }

    /// While the result lives, the thread's death is marked in the low half of `word`, if that
    /// holds its id.
    #[inline]
    pub fn watch(self, word: &AtomicU64) -> Watch<'_> {
        let head = self.head();
        if let Some(head) = head {
            let entry = word
                .as_ptr()
                .addr()
                .wrapping_sub(head.futex_offset as usize);
            compiler_fence(SeqCst);
            head.pending.store(entry, Relaxed);
        }
        Watch(head.map(|head| &head.pending), self)
    }
}

pub(crate) struct Watch<'a>(
    Option<&'a AtomicUsize>,
    #[expect(dead_code, reason = "it keeps the watch on its thread")] Thread,
);

impl Drop for Watch<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(pending) = self.0 {
            pending.store(0, Relaxed);
            compiler_fence(SeqCst);
        }
    }
}
