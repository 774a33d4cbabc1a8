//! Mappings whose addresses line up with the huge pages of their file.
//!
//! The kernel makes and maps a huge page only where address and offset agree modulo its size, and
//! on tmpfs it does not choose such an address by itself.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::mm::{self, MapFlags, ProtFlags};

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// A multiple of every size of page.
const GRAIN_BYTES: u64 = 64 << 10;

/// A range of a file as raw memory.
pub(crate) struct AlignedMap {
    /// A little longer than the range, which is mapped again at the right place within it.
    room: MmapRaw,
    data: *mut u8,
    len: usize,
}

// SAFETY: `data` is only an address within `room`, which any thread may use.
unsafe impl Send for AlignedMap {}
// SAFETY: As above.
unsafe impl Sync for AlignedMap {}

impl AlignedMap {
    pub fn new(
        file: &File,
        range: Range<u64>,
        protection: ProtFlags,
        flags: MapFlags,
    ) -> io::Result<Self> {
        let offset = range.start - range.start % GRAIN_BYTES;
        let mapped_len = (range.end - offset) as usize;
        let room = MmapOptions::new()
            .len(mapped_len + HUGE_PAGE_BYTES)
            .map_raw_read_only(file)?;
        let padding = (offset as usize).wrapping_sub(room.as_ptr().addr()) % HUGE_PAGE_BYTES;
        let place = room.as_mut_ptr().wrapping_add(padding);
        let flags = flags | MapFlags::FIXED;
        // SAFETY: The range lies within `room`, which nothing borrows and which unmaps it too.
        unsafe { mm::mmap(place.cast(), mapped_len, protection, flags, file, offset)? };
        Ok(Self {
            room,
            data: place.wrapping_add((range.start - offset) as usize),
            len: (range.end - range.start) as usize,
        })
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        self.data
    }

    #[inline(always)]
    pub fn as_mut_ptr(&self) -> *mut u8 {
        self.data
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn advise_range(&self, advice: Advice, offset: usize, len: usize) -> io::Result<()> {
        let start = self.data.addr() - self.room.as_ptr().addr();
        self.room.advise_range(advice, start + offset, len)
    }
}
