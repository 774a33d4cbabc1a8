//! The delta ring: one record a tick, in a circle of pages.
//!
//! Readers take no lock and are never waited for. The writer raises the floor before it reuses a
//! page; a reader copies a record out and then checks that the floor has not passed it. The
//! circle grows by a page at a time, and its pages are never freed.
//!
//! ```text
//! page    | next | previous | first tick | end tick | record | record | ... | jump |
//! record  | tick << 16 | words | payload ... |
//! jump    | page << 16 | 0xFFFF |
//! ```

use super::Tick;
use super::sync::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence};

const NEXT: usize = 0;
const PREVIOUS: usize = 1;
const FIRST_TICK: usize = 2;
const END_TICK: usize = 3;
const FIRST_RECORD: usize = 4;
const JUMP: u64 = 0xFFFF;

pub(crate) trait Pages {
    fn page(&self, offset: u64) -> &[AtomicU64];
}

/// Where a record starts, or will: a page and a word within it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place(pub u64);

impl Place {
    pub fn start_of(page: u64) -> Self {
        Self(page << 16 | FIRST_RECORD as u64)
    }

    pub fn page(self) -> u64 {
        self.0 >> 16
    }

    /// Offsets within the cache lines that a small record here takes.
    #[inline]
    pub fn lines(self) -> impl Iterator<Item = u64> {
        [0, 64, 96]
            .into_iter()
            .map(move |bytes| self.page() + 8 * self.word() as u64 + bytes)
    }

    fn word(self) -> usize {
        (self.0 & 0xFFFF) as usize
    }

    fn after(self, payload_words: usize) -> Self {
        Self(self.0 + 1 + payload_words as u64)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Unreadable {
    /// The writer has reused the record's memory.
    Lapped,
    /// The bytes are not the record that must be there.
    Damaged,
}

/// The oldest tick whose memory is intact.
#[cfg_attr(not(loom), derive(zerocopy::FromBytes))]
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub(crate) struct Floor(AtomicU64);

impl Floor {
    #[inline]
    pub fn get(&self) -> Tick {
        self.0.load(Relaxed)
    }

    /// Gives up every tick before `tick`. Afterwards the writer may overwrite their memory, and
    /// sees the pin of any reader that still finds them intact.
    pub fn raise(&self, tick: Tick) {
        self.0.store(tick.max(self.get()), Relaxed);
        // No model needs more than a release here, because an eviction goes on to touch the pins'
        // epoch, which orders it against each pin. The promise above should not rest on that.
        fence(SeqCst);
    }

    /// Whether all that the caller has read of `tick` so far was really its.
    #[inline]
    pub fn covers(&self, tick: Tick) -> bool {
        fence(Acquire);
        self.get() <= tick
    }
}

pub(crate) struct Ring<'a, P> {
    pub pages: &'a P,
    pub floor: &'a Floor,
}

impl<'a, P: Pages> Ring<'a, P> {
    /// Readies a page that has held nothing yet.
    pub fn format(&self, page: u64, next: u64, first_tick: Tick) {
        let words = self.pages.page(page);
        for (word, value) in words.iter().zip([next, page, first_tick, 0]) {
            word.store(value, Relaxed);
        }
    }

    /// The link from `page` to the one that is written after it.
    pub fn next(&self, page: u64) -> &'a AtomicU64 {
        &self.pages.page(page)[NEXT]
    }

    /// Whether the payload fits at `place` and still leaves room for a jump.
    #[inline]
    pub fn fits(&self, place: Place, payload_bytes: usize) -> bool {
        place.after(payload_bytes / 8).word() < self.pages.page(place.page()).len()
    }

    /// What the floor must be for the writer to go on to the next page. The jump that ends that
    /// page leads to the record of its end tick, so a reader who still needs that is lapped too.
    pub fn floor_after_turn(&self, place: Place) -> Tick {
        match self.pages.page(self.next(place.page()).load(Relaxed))[END_TICK].load(Relaxed) {
            0 => 0,
            end => end + 1,
        }
    }

    /// Goes on to the next page, where the record of `tick` will be the first.
    pub fn turn(&self, place: Place, tick: Tick) -> Place {
        self.floor.raise(self.floor_after_turn(place));
        let page = self.pages.page(place.page());
        let next = page[NEXT].load(Relaxed);
        page[END_TICK].store(tick, Relaxed);
        page[place.word()].store(next << 16 | JUMP, Relaxed);
        self.pages.page(next)[PREVIOUS].store(place.page(), Relaxed);
        // No model needs this release: `rewind` accepts only published ticks. With it, whoever sees
        // the new first tick also sees the raised floor, whatever they know of the head.
        self.pages.page(next)[FIRST_TICK].store(tick, Release);
        Place::start_of(next)
    }

    /// Writes a record of whole words that fits. Readers look at it once `tick` is published.
    #[inline]
    pub fn write(&self, place: Place, tick: Tick, payload: &[u8]) -> Place {
        let (payload, _) = payload.as_chunks();
        let words = &self.pages.page(place.page())[place.word()..];
        words[0].store(tick << 16 | payload.len() as u64, Relaxed);
        for (word, bytes) in words[1..].iter().zip(payload) {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
        place.after(payload.len())
    }

    /// Appends the payload of `tick`, which is published, to `out`. Returns the place after it.
    #[inline]
    pub fn read(&self, place: Place, tick: Tick, out: &mut Vec<u8>) -> Result<Place, Unreadable> {
        let (mut place, (mut header, mut rest)) = (place, self.header(place, tick)?);
        if header & JUMP == JUMP {
            std::hint::cold_path();
            place = Place::start_of(header >> 16);
            (header, rest) = self.header(place, tick)?;
        }
        let len = (header & 0xFFFF) as usize;
        let words = rest.get(..len);
        let words = words.filter(|_| header >> 16 == tick << 16 >> 16);
        let words = words.ok_or(Unreadable::Damaged)?;
        let start = out.len();
        out.resize(start + 8 * len, 0);
        for (bytes, word) in out[start..].as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        if self.intact(place, tick) {
            Ok(place.after(len))
        } else {
            Err(Unreadable::Lapped)
        }
    }

    /// The word at `place`, where the record of `tick` or a jump to it was written, and the rest
    /// of its page.
    #[inline(always)]
    fn header(&self, place: Place, tick: Tick) -> Result<(u64, &'a [AtomicU64]), Unreadable> {
        let Some([header, rest @ ..]) = self.pages.page(place.page()).get(place.word()..) else {
            return Err(Unreadable::Damaged);
        };
        let header = header.load(Relaxed);
        if self.intact(place, tick) {
            Ok((header, rest))
        } else {
            Err(Unreadable::Lapped)
        }
    }

    /// The first record of a page needs no jump, so it outlives the page before.
    #[inline]
    fn intact(&self, place: Place, tick: Tick) -> bool {
        self.floor
            .covers(tick + u64::from(place.word() == FIRST_RECORD))
    }

    /// The first record of the page that holds the record before `tick`, which starts at `place`.
    pub fn rewind(&self, place: Place, tick: Tick) -> Option<(Place, Tick)> {
        let mut page = place.page();
        if place.word() == FIRST_RECORD {
            page = self.pages.page(page)[PREVIOUS].load(Relaxed);
        }
        // No model needs this acquire, which pairs with the release in `turn`.
        let first = self.pages.page(page)[FIRST_TICK].load(Acquire);
        (first < tick && self.floor.covers(first + 1)).then_some((Place::start_of(page), first))
    }
}
