//! Sleeping on words of shared memory.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::io::Errno;
use rustix::thread::futex::{self, ClockId, Flags, Timespec, Wait, WaitFlags, WaitPtr, WaitvFlags};

use super::clock;
use crate::protocol::signal::Futex;

pub(crate) struct SharedFutex;

impl Futex for SharedFutex {
    fn wake(&self, word: &AtomicU32, count: u32) {
        // Sleepers look up by themselves, so a failure only delays them.
        let _ = futex::wake(word, Flags::empty(), count);
    }
}

/// Sleeps while every word has its value, for at most `timeout`. It may return early.
pub(crate) fn sleep(words: &[(&AtomicU32, u32)], timeout: Duration) {
    let span = Timespec::try_from(timeout).unwrap_or_default();
    if let [(word, value)] = words {
        let _ = futex::wait(word, Flags::empty(), *value, Some(&span));
        return;
    }
    if words.is_empty() {
        return std::thread::sleep(timeout);
    }
    let waits: Vec<Wait> = words
        .iter()
        .map(|(word, value)| {
            let mut wait = Wait::new();
            wait.val = (*value).into();
            wait.uaddr = WaitPtr::new(word.as_ptr().cast());
            wait.flags = WaitFlags::SIZE_U32;
            wait
        })
        .collect();
    let deadline = Timespec::try_from(clock::monotonic() + timeout).unwrap_or_default();
    match futex::waitv(
        &waits,
        WaitvFlags::empty(),
        Some(&deadline),
        ClockId::Monotonic,
    ) {
        Ok(_) | Err(Errno::AGAIN | Errno::TIMEDOUT | Errno::INTR) => {}
        // The call takes at most 128 words, and kernels before 5.16 lack it.
        Err(_) => std::thread::sleep(timeout.min(Duration::from_millis(1))),
    }
}
