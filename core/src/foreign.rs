//! For runtimes such as Node, which cannot be kept from writing to a buffer that they are given.
//!
//! A write to the read-only mapping would kill the process, so they map the same bytes again,
//! copy-on-write.

use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapRaw;

use crate::error::{Result, invalid};
use crate::os::mapping;
use crate::read::pin::Pin;
use crate::read::rows::Rows;

/// Where a buffer of `rows.batches()` lies in the table's file. `None` if it is private memory.
pub fn file_offset(rows: &Rows, bytes: &[u8]) -> Option<u64> {
    rows.pins().next()?.open.file.read.offset_of(bytes)
}

/// A copy-on-write mapping of part of a table's file. It keeps the rows that it was made for
/// pinned. Any other bytes within it may change at any time.
pub struct PrivateMapping {
    mapping: MmapRaw,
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
        mapping::map_private(&open.file.file, range)
    })?;
    Ok(PrivateMapping {
        mapping: mapping.into(),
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
