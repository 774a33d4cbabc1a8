//! For runtimes such as Node, which bring their own buffers and their own event loop.
//!
//! They cannot be kept from writing to a buffer that they are given. A write to the read-only
//! mapping would kill the process, so they map the same bytes again, copy-on-write.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::mm::{MapFlags, ProtFlags};

use crate::Waiter;
use crate::error::{Error, Result, invalid};
use crate::os::aligned::AlignedMap;
use crate::read::pin::Pin;
use crate::read::rows::Rows;
use crate::storage::wait;

/// How often an event loop must ask its waiters, since a writer may die before it wakes anyone.
pub const LOOK_UP: Duration = wait::LOOK_UP;

/// The shared futex that commits to the waiter's table wake.
pub fn futex(waiter: &Waiter) -> &AtomicU32 {
    waiter.signal().word()
}

/// Asks writers to wake `futex(waiter)`. The caller asks the waiter once more, and sleeps while the
/// futex has the value returned.
///
/// `None` if the table has a sleeper already. The others have to pass a wake on, which a busy event
/// loop would delay, so they need a thread in `Waiter::wait`.
pub fn arm(waiter: &Waiter) -> Option<u32> {
    waiter.signal().arm_alone()
}

/// Where a buffer of `rows.batches()` lies in the table's file. `None` if it is private memory.
pub fn file_offset(rows: &Rows, bytes: &[u8]) -> Option<u64> {
    rows.pins().next()?.open.file.read.offset_of(bytes)
}

/// A copy-on-write mapping of part of a table's file. It keeps the rows that it was made for
/// pinned. Any other bytes within it may change at any time.
pub struct PrivateMapping {
    mapping: AlignedMap,
    _pins: Vec<Arc<Pin>>,
}

/// Maps a range of the file that holds `rows`.
pub fn map_private(rows: &Rows, range: Range<u64>) -> Result<PrivateMapping> {
    let pins: Vec<_> = rows.pins().cloned().collect();
    let open = &pins
        .first()
        .ok_or_else(|| invalid!("the rows are not in shared memory"))?
        .open;
    let mapping = open.call(|| {
        let len = range
            .end
            .checked_sub(range.start)
            .ok_or_else(|| invalid!("the range is reversed"))?;
        // Checks that the file covers the range.
        open.file.read.bytes(range.start + len, 0);
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        AlignedMap::new(&open.file.file, range, protection, flags)
            .map_err(|error| Error::io("cannot map its file", error))
    })?;
    Ok(PrivateMapping {
        mapping,
        _pins: pins,
    })
}

impl PrivateMapping {
    /// The first byte of the range.
    pub fn as_mut_ptr(&self) -> *mut u8 {
        self.mapping.as_mut_ptr()
    }

    /// The length of the range.
    pub fn len(&self) -> usize {
        self.mapping.len()
    }

    /// Whether the range is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
