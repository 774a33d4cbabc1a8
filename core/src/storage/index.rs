//! The key index, as segments of hints. It grows by splitting one segment at a time, so that no
//! commit has to rebuild all of it.
//!
//! ```text
//! | object | slots in a segment | where the hints of each segment lie | the block of each |
//! ```
//!
//! This is linear hashing: the low bits of a hash choose the segment, one more of them for a
//! segment that has been split.

use super::Offset;
use super::block::Block;
use super::object::{OBJECT_BYTES, Object};
use super::space::Space;
use crate::error::Result;
use crate::os::mapping::{Mapping, Word, WordExt};
use crate::protocol::hints::{Hints, home};

const FEWEST_SLOTS: u64 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub segments: u64,
    /// In each segment. A power of two.
    pub slots: u64,
}

impl Size {
    /// The least that holds `hints` in segments of up to `slots`. It comes to 11 to 22 bytes each.
    pub fn holding(hints: u64, slots: u64) -> Self {
        let mut size = Self {
            segments: 1,
            slots: FEWEST_SLOTS,
        };
        while size.slots < slots && size.capacity() < hints {
            size.slots *= 2;
        }
        size.segments = 1 << (hints / size.slots).max(1).ilog2();
        while size.capacity() < hints {
            size.segments += 1;
        }
        size
    }

    /// The segments fill at one pace. The first is split at 21/32 full, and the last at 3/4.
    #[inline]
    pub fn capacity(self) -> u64 {
        match self.segments {
            0 | 1 => self.segments * self.slots * 3 / 4,
            segments => (self.unsplit() * 21 + (segments - self.unsplit()) * 3) * self.slots / 32,
        }
    }

    /// What fills the fullest segments to 7/8.
    pub fn utmost(self) -> u64 {
        self.unsplit() * self.slots * 7 / 8
    }

    /// How many segments there were before this round of splits.
    #[inline]
    fn unsplit(self) -> u64 {
        self.segments.checked_ilog2().map_or(0, |log| 1 << log)
    }

    #[inline(always)]
    fn segment_of(self, hash: u32) -> usize {
        let span = self.segments.next_power_of_two();
        let segment = u64::from(hash) & (span - 1);
        (if segment < self.segments {
            segment
        } else {
            segment - span / 2
        }) as usize
    }

    /// Whether a segment has the same slots, for the same hashes, in both.
    fn shares(self, other: Self, segment: u64) -> bool {
        let span = |size: Self| {
            let is_split = segment < size.segments - size.unsplit() || segment >= size.unsplit();
            size.unsplit() << u32::from(is_split)
        };
        segment < self.segments.min(other.segments)
            && self.slots == other.slots
            && span(self) == span(other)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Index<'a> {
    memory: &'a Mapping,
    pub size: Size,
    words: &'a [Word],
}

impl<'a> Index<'a> {
    /// How many keys ahead of its use a slot should start loading.
    pub const LOOK_AHEAD: usize = 16;

    /// At offset zero, one with no segment.
    #[inline(always)]
    pub fn at(memory: &'a Mapping, offset: Offset) -> Self {
        let mut index = Self {
            memory,
            size: Size {
                segments: 0,
                slots: 0,
            },
            words: &[],
        };
        if offset != 0 {
            let bytes = memory.get::<Object>(offset).size.get();
            let words = memory.slice::<Word>(
                offset + OBJECT_BYTES,
                bytes.wrapping_sub(OBJECT_BYTES) as usize / 8,
            );
            index.words = &words[1..];
            index.size = Size {
                segments: index.words.len() as u64 / 2,
                slots: words[0].get(),
            };
        }
        index
    }

    #[inline(always)]
    fn segment(self, segment: usize) -> Hints<'a> {
        Hints(match self.words.get(segment) {
            Some(at) => self.memory.slice(at.get(), self.size.slots as usize),
            None => &[],
        })
    }

    /// The segment for a hash.
    #[inline(always)]
    pub fn hints(self, hash: u32) -> Hints<'a> {
        self.segment(self.size.segment_of(hash))
    }

    #[inline(always)]
    pub fn prefetch(self, hash: u32) {
        if let Some(at) = self.words.get(self.size.segment_of(hash)) {
            let home = home(hash, self.size.slots as usize) as u64;
            self.memory.prefetch(at.get().wrapping_add(8 * home));
        }
    }

    pub fn segments(self) -> impl Iterator<Item = Hints<'a>> {
        (0..self.size.segments as usize).map(move |segment| self.segment(segment))
    }

    pub fn blocks(self) -> impl Iterator<Item = Offset> {
        self.words[self.size.segments as usize..]
            .iter()
            .map(Word::get)
    }

    /// The block that holds the hints for a hash.
    #[inline]
    pub fn block(self, hash: u32) -> &'a Block {
        let word = &self.words[self.size.segments as usize + self.size.segment_of(hash)];
        self.memory.get(word.get())
    }

    /// A new index, which shares the segments that do not change. The others are empty.
    pub fn resized(self, space: &mut Space, size: Size) -> Result<Offset> {
        let segments = size.segments as usize;
        let offset = space.allocate(OBJECT_BYTES + 8 + 16 * size.segments)?;
        let words = self
            .memory
            .slice::<Word>(offset + OBJECT_BYTES, 1 + 2 * segments);
        words[0].set(size.slots);
        let (places, blocks) = words[1..].split_at(segments);
        for (segment, (place, block)) in places.iter().zip(blocks).enumerate() {
            if self.size.shares(size, segment as u64) {
                place.set(self.words[segment].get());
                block.set(self.words[self.size.segments as usize + segment].get());
            } else {
                block.set(space.new_block(size.slots * 8)?);
                place.set(self.memory.get::<Block>(block.get()).data());
                self.memory.zero(place.get(), size.slots as usize * 8);
            }
        }
        Ok(offset)
    }

    /// The segments that an index of `size` does not share, with their blocks.
    pub fn left_behind(self, size: Size) -> impl Iterator<Item = (Hints<'a>, Offset)> {
        (0..)
            .zip(self.blocks())
            .filter(move |&(segment, _)| !self.size.shares(size, segment))
            .map(move |(segment, block)| (self.segment(segment as usize), block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_sizes_share_a_segment_just_when_it_takes_the_same_hashes() {
        let sizes = || {
            (1..40).map(|segments| Size {
                segments,
                slots: 16,
            })
        };
        let takes =
            |size: Size, segment| (0..128).filter(move |&it| size.segment_of(it) == segment);
        for (a, b) in sizes().flat_map(|a| sizes().map(move |b| (a, b))) {
            for segment in 0..a.segments as usize {
                assert_eq!(
                    a.shares(b, segment as u64),
                    takes(a, segment).eq(takes(b, segment))
                );
            }
        }
    }

    #[test]
    fn a_large_index_takes_at_most_22_bytes_a_hint_and_is_at_most_three_quarters_full() {
        for hints in (1_000_000..5_000_000).step_by(9973) {
            let size = Size::holding(hints, 1 << 14);
            assert!(size.segments * size.slots * 8 <= 22 * hints);
            assert!(hints * 4 <= size.unsplit() * size.slots * 3);
        }
    }
}
