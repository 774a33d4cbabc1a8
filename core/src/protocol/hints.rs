//! The key index: an open-addressed table of hints, from a key's hash to where its row may be.
//!
//! A reader checks each hint against the rows that it has pinned, so a wrong hint does no harm.
//! Hints are added before a commit and removed after it, so the only danger is a miss while
//! removal moves hints about. The epoch moves before each such write, and a miss counts only if
//! it stood still. A writer that stops half way leaves every live hint findable.

use super::sync::{Acquire, AtomicU64, Relaxed, Release, fence};

/// A key's hash above its location plus one. An empty slot is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hint(pub u64);

impl Hint {
    pub fn new(hash: u32, location: u64) -> Self {
        Self(u64::from(hash) << 32 | (location + 1))
    }

    #[inline]
    pub fn hash(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

#[cfg_attr(not(loom), derive(zerocopy::FromBytes))]
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub(crate) struct HintEpoch(AtomicU64);

impl HintEpoch {
    /// Read this before pinning the version to search.
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    /// Whether a search that began at `epoch` saw every hint of its version.
    #[inline]
    pub fn stood_still(&self, epoch: u64) -> bool {
        fence(Acquire);
        self.0.load(Relaxed) == epoch
    }

    fn overwrite(&self, slot: &AtomicU64, value: u64) {
        self.0.store(self.0.load(Relaxed) + 1, Release);
        slot.store(value, Release);
    }
}

/// The first of some slots to try. It goes by the high bits, since the low ones choose a segment.
#[inline]
pub(crate) fn home(hash: u32, slots: usize) -> usize {
    (u64::from(hash).wrapping_mul(slots as u64) >> 32) as usize
}

/// A power of two of slots, at least one of them empty.
#[derive(Clone, Copy)]
pub(crate) struct Hints<'a>(pub &'a [AtomicU64]);

impl<'a> Hints<'a> {
    #[inline]
    fn home(self, hash: u32) -> usize {
        home(hash, self.0.len())
    }

    pub fn all(self) -> impl Iterator<Item = Hint> + 'a {
        self.probe(0)
            .map(|(_, hint)| hint)
            .filter(|hint| hint.0 != 0)
    }

    /// Every slot, starting at `first` and wrapping around, with what it holds.
    #[inline]
    fn probe(self, first: usize) -> impl Iterator<Item = (usize, Hint)> + 'a {
        (first..first + self.0.len()).map(move |slot| {
            let slot = slot & (self.0.len() - 1);
            (slot, Hint(self.0[slot].load(Relaxed)))
        })
    }

    #[inline]
    fn cluster(self, first: usize) -> impl Iterator<Item = (usize, Hint)> + 'a {
        self.probe(first).take_while(|(_, hint)| hint.0 != 0)
    }

    /// The locations at which a key with this hash may be.
    #[inline]
    pub fn candidates(self, hash: u32) -> impl Iterator<Item = u64> + 'a {
        self.cluster(self.home(hash))
            .filter(move |(_, hint)| hint.hash() == hash)
            .map(|(_, hint)| u64::from((hint.0 as u32).wrapping_sub(1)))
    }

    /// Where to store a new hint, unless that would leave no slot empty. Emptying such slots in
    /// reverse order undoes the additions.
    #[inline]
    pub fn vacancy(self, hint: Hint) -> Option<&'a AtomicU64> {
        let mut empty = self
            .probe(self.home(hint.hash()))
            .filter(|(_, held)| held.0 == 0);
        let (slot, _) = empty.next()?;
        empty.next().map(|_| &self.0[slot])
    }

    #[inline]
    pub fn slot_of(self, hint: Hint) -> Option<usize> {
        self.cluster(self.home(hint.hash()))
            .find(|(_, held)| *held == hint)
            .map(|(slot, _)| slot)
    }

    /// Empties `hole`, moving later hints back to keep them findable. `moved` is told each new
    /// hole; after a crash, calling this again on the last one reported finishes the job.
    pub fn vacate(self, mut hole: usize, epoch: &HintEpoch, mut moved: impl FnMut(usize)) {
        let distance = |from: usize, to: usize| to.wrapping_sub(from) & (self.0.len() - 1);
        for (slot, hint) in self.cluster(hole + 1) {
            if distance(self.home(hint.hash()), slot) >= distance(hole, slot) {
                epoch.overwrite(&self.0[hole], hint.0);
                hole = slot;
                moved(hole);
            }
        }
        epoch.overwrite(&self.0[hole], 0);
    }
}
