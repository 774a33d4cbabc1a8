//! Clocks. The standard library's take twice as long to read, and rustix's crash under valgrind.

use std::time::Duration;

/// Nanoseconds since the epoch, or zero if the clock says that it is earlier.
#[inline]
pub(crate) fn now_nanos() -> u64 {
    let now = read(libc::CLOCK_REALTIME);
    u64::try_from(now.tv_sec).map_or(0, |seconds| seconds * 1_000_000_000 + now.tv_nsec as u64)
}

pub(crate) fn monotonic() -> Duration {
    let now = read(libc::CLOCK_MONOTONIC);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

#[inline]
fn read(clock: libc::clockid_t) -> libc::timespec {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: The pointer is to a `timespec`. Both clocks always exist, so the call cannot fail.
    unsafe { libc::clock_gettime(clock, &raw mut now) };
    now
}
