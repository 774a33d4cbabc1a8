//! A table's file as memory, addressed by offset.
//!
//! Every access is checked against the file's length, so a damaged offset cannot reach other
//! memory. That bytes do not change while they are borrowed is up to the protocols: readers
//! borrow only what a pin protects, and all else that is shared is atomic.

use std::fs::File;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_buffer::alloc::Allocation;
use arrow_buffer::{ArrowNativeType, Buffer};
use memmap2::Advice;
use once_cell::race::OnceBox;
use rustix::mm::{MapFlags, ProtFlags};
use zerocopy::FromBytes;

use super::aligned::AlignedMap;
use super::cache::{prefetch, prefetch_to_write};
use crate::crash;
use crate::error::{Error, Result, corrupt};
use crate::fault::raise;
use crate::limits;

/// The file is mapped in pieces of this size, each past the file's end at first, so that growth
/// moves nothing. No allocation crosses from one to the next.
pub(crate) const SEGMENT_BYTES: u64 = 1 << 32;

const SMALL_BYTES: u64 = 1024;

pub(crate) type Word = AtomicU64;

/// Plain access to words that the writer lock or a pin protects.
pub(crate) trait WordExt {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

impl WordExt for Word {
    #[inline(always)]
    fn get(&self) -> u64 {
        self.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        crash::step();
        self.store(value, Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

pub(crate) struct Mapping {
    first: AlignedMap,
    /// How much of the first segment the file is known to cover.
    first_len: AtomicU64,
    /// How many of those words a small struct can start at.
    small_words: AtomicU64,
    file_len: AtomicU64,
    later: Box<[OnceBox<AlignedMap>]>,
    file: Arc<File>,
    access: Access,
}

impl Mapping {
    pub fn new(file: Arc<File>, access: Access) -> Result<Self> {
        Ok(Self {
            first: map_segment(&file, 0, access)?,
            first_len: AtomicU64::new(0),
            small_words: AtomicU64::new(0),
            file_len: AtomicU64::new(0),
            later: (1..limits::TABLE_BYTES / SEGMENT_BYTES)
                .map(|_| OnceBox::new())
                .collect(),
            file,
            access,
        })
    }

    #[inline(always)]
    pub fn is_writable(&self) -> bool {
        self.access == Access::Write
    }

    /// The address of `len` mapped bytes that the file covers.
    #[inline(always)]
    fn address(&self, offset: u64, len: usize) -> *mut u8 {
        if offset
            .checked_add(len as u64)
            .is_some_and(|end| end <= self.first_len.get())
        {
            self.first.as_mut_ptr().wrapping_add(offset as usize)
        } else {
            self.far_address(offset, len as u64)
        }
    }

    #[cold]
    #[inline(never)]
    fn far_address(&self, offset: u64, len: u64) -> *mut u8 {
        let end = offset.saturating_add(len);
        if end > self.file_len.get() {
            let metadata = self.file.metadata();
            let metadata = metadata.unwrap_or_else(|e| raise(Error::io("cannot stat its file", e)));
            // A thread that was slow with an older length must not shorten what `offset_of` sees.
            self.file_len.fetch_max(metadata.len(), Relaxed);
            self.first_len.set(metadata.len().min(SEGMENT_BYTES));
            self.small_words.fetch_max(
                metadata
                    .len()
                    .min(SEGMENT_BYTES)
                    .saturating_sub(SMALL_BYTES)
                    / 8,
                Relaxed,
            );
            if end > metadata.len() {
                raise(corrupt!(
                    "its file is cut short or damaged: byte {end} is past the end"
                ));
            }
        }
        let (index, within) = (offset / SEGMENT_BYTES, offset % SEGMENT_BYTES);
        if within + len > SEGMENT_BYTES || offset >= limits::TABLE_BYTES {
            raise(corrupt!(
                "its file is damaged: no object can lie at byte {offset}"
            ));
        }
        let segment = match self.later_segment(offset) {
            None => &self.first,
            Some(segment) => segment
                .get_or_try_init(|| map_segment(&self.file, index, self.access).map(Box::new))
                .unwrap_or_else(|error| raise(error)),
        };
        segment.as_mut_ptr().wrapping_add(within as usize)
    }

    /// The segment of `offset`, mapped or not, unless that is the first or past the limit.
    #[inline]
    fn later_segment(&self, offset: u64) -> Option<&OnceBox<AlignedMap>> {
        let index = (offset / SEGMENT_BYTES).checked_sub(1)?;
        self.later.get(index as usize)
    }

    /// `count` structs that consist of atomics only.
    #[inline(always)]
    pub fn slice<T: FromBytes + Sync>(&self, offset: u64, count: usize) -> &[T] {
        if !offset.is_multiple_of(align_of::<T>() as u64) {
            misaligned(offset);
        }
        let address = self.address(offset, count.saturating_mul(size_of::<T>()));
        // SAFETY: The range is aligned, and mapped for as long as `self` lives. Any bytes are a
        // valid `T`, and its atomics may change under a shared reference.
        unsafe { std::slice::from_raw_parts(address.cast(), count) }
    }

    #[inline(always)]
    pub fn get<T: FromBytes + Sync>(&self, offset: u64) -> &T {
        const { assert!(size_of::<T>() as u64 <= SMALL_BYTES && align_of::<T>() == 8) };
        // The rotation makes a misaligned offset huge, so one comparison checks everything.
        if offset.rotate_right(3) >= self.small_words.get() {
            return self.get_far(offset);
        }
        // SAFETY: As in `slice`: the offset is aligned, and the file covers `SMALL_BYTES` more.
        unsafe { &*self.first.as_ptr().add(offset as usize).cast() }
    }

    #[cold]
    #[inline(never)]
    fn get_far<T: FromBytes + Sync>(&self, offset: u64) -> &T {
        &self.slice(offset, 1)[0]
    }

    /// A struct of atomics at a fixed place, which the caller has seen the file cover.
    #[inline(always)]
    pub fn fixed<T: FromBytes + Sync, const OFFSET: u64>(&self) -> &T {
        const {
            assert!(
                OFFSET.is_multiple_of(align_of::<T>() as u64)
                    && OFFSET + (size_of::<T>() as u64) < SEGMENT_BYTES
            )
        };
        // SAFETY: As in `slice`: the place is aligned, and within the first segment.
        unsafe { &*self.first.as_ptr().add(OFFSET as usize).cast() }
    }

    /// Bytes that a pin or the writer lock keeps from changing.
    #[inline(always)]
    pub fn bytes(&self, offset: u64, len: usize) -> &[u8] {
        // SAFETY: The range is mapped for as long as `self` lives, and a visible byte is never
        // written.
        unsafe { std::slice::from_raw_parts(self.address(offset, len), len) }
    }

    /// Overwrites bytes that no reader can see.
    #[inline(always)]
    pub fn write(&self, offset: u64, bytes: &[u8]) {
        debug_assert!(self.is_writable());
        crash::step();
        let to = self.address(offset, bytes.len());
        // SAFETY: The range is mapped, and nobody borrows bytes that are not yet visible. `copy`
        // allows an overlap, which only a damaged file could cause.
        unsafe {
            match bytes.len() {
                8 => std::ptr::copy(bytes.as_ptr(), to, 8),
                len => std::ptr::copy(bytes.as_ptr(), to, len),
            }
        }
    }

    /// Clears bytes that no reader can see.
    pub fn zero(&self, offset: u64, len: usize) {
        crash::step();
        // SAFETY: As in `write`.
        unsafe { self.address(offset, len).write_bytes(0, len) };
    }

    /// Values for the caller to write.
    ///
    /// # Safety
    ///
    /// Nothing else may use their bytes while the slice lives.
    #[expect(
        clippy::mut_from_ref,
        reason = "the mapping is shared, and the range is not"
    )]
    pub unsafe fn lend<T: ArrowNativeType>(&self, offset: u64, count: usize) -> &mut [T] {
        if !offset.is_multiple_of(align_of::<T>() as u64) {
            misaligned(offset);
        }
        crash::step();
        let address = self.address(offset, count.saturating_mul(size_of::<T>()));
        // SAFETY: The range is aligned and mapped, and any bytes are a valid `T`.
        unsafe { std::slice::from_raw_parts_mut(address.cast(), count) }
    }

    /// Copies within the file, onto bytes that no reader can see.
    #[inline(always)]
    pub fn copy(&self, from: u64, to: u64, len: usize) {
        self.write(to, self.bytes(from, len));
    }

    /// Starts loading the cache line at `offset`.
    #[inline(always)]
    pub fn prefetch(&self, offset: u64) {
        if offset < SEGMENT_BYTES {
            prefetch(self.first.as_ptr().wrapping_add(offset as usize));
        } else {
            self.prefetch_far(offset);
        }
    }

    #[cold]
    fn prefetch_far(&self, offset: u64) {
        if let Some(segment) = self.later_segment(offset).and_then(OnceBox::get) {
            let within = offset % SEGMENT_BYTES;
            prefetch(segment.as_ptr().wrapping_add(within as usize));
        }
    }

    /// As `prefetch`, and takes the line away from other cores.
    #[inline(always)]
    pub fn prefetch_to_write(&self, offset: u64) {
        if offset < SEGMENT_BYTES {
            prefetch_to_write(self.first.as_ptr().wrapping_add(offset as usize));
        }
    }

    /// Turns an aligned range that holds at least one page into huge pages, if the kernel will.
    /// They halve the cost of a random access, and a reader's first touch costs a twentieth.
    pub fn make_huge(&self, offset: u64, len: usize) {
        const MADV_COLLAPSE: i32 = 25;
        // SAFETY: The range is mapped, and the advice changes none of its bytes.
        unsafe { libc::madvise(self.address(offset, len).cast(), len, MADV_COLLAPSE) };
    }

    /// Where in the file `address` lies, if it is in this mapping.
    #[inline(always)]
    pub fn offset_of<T: ?Sized>(&self, address: &T) -> Option<u64> {
        let address = std::ptr::from_ref(address).addr();
        let within = |segment: &AlignedMap| {
            Some(address.wrapping_sub(segment.as_ptr().addr()) as u64)
                .filter(|&offset| offset < SEGMENT_BYTES)
        };
        within(&self.first).or_else(|| {
            let mapped = (self.file_len.get() / SEGMENT_BYTES) as usize;
            (1..)
                .zip(self.later.iter().take(mapped))
                .find_map(|(index, segment)| Some(index * SEGMENT_BYTES + within(segment.get()?)?))
        })
    }

    /// Maps fresh pages in one call, which is cheaper than a fault for each.
    pub fn prefault(&self, range: Range<u64>) {
        if range.end <= SEGMENT_BYTES {
            let (offset, len) = (range.start as usize, (range.end - range.start) as usize);
            // Only an optimisation, and kernels before 5.14 lack it.
            let _ = self.first.advise_range(Advice::PopulateWrite, offset, len);
        }
    }
}

/// Something that keeps a mapping alive, and the part of it that it pins unchanged.
pub(crate) trait Keeper: Allocation + 'static {
    fn mapping(&self) -> &Mapping;
}

/// An Arrow buffer over pinned bytes, which holds its keeper.
pub(crate) fn share<K: Keeper>(keeper: &Arc<K>, offset: u64, len: usize) -> Buffer {
    let address = NonNull::from(keeper.mapping().bytes(offset, len)).cast();
    // SAFETY: The bytes are borrowed from the keeper, which the buffer keeps alive.
    unsafe { Buffer::from_custom_allocation(address, len, keeper.clone()) }
}

fn map_segment(file: &File, index: u64, access: Access) -> Result<AlignedMap> {
    let protection = match access {
        Access::Read => ProtFlags::READ,
        Access::Write => ProtFlags::READ | ProtFlags::WRITE,
    };
    let range = index * SEGMENT_BYTES..(index + 1) * SEGMENT_BYTES;
    AlignedMap::new(file, range, protection, MapFlags::SHARED)
        .map_err(|error| Error::io("cannot map its file", error))
}

#[cold]
fn misaligned(offset: u64) -> ! {
    raise(corrupt!(
        "its file is damaged: no object can lie at byte {offset}"
    ))
}
