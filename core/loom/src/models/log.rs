//! A ring of tiny pages, with its writer (`commit/finish.rs`) and a reader (`subscribe/feed.rs`).

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::current;
use crate::atomics::AtomicU64;
use crate::explore::reach;
use crate::protocol::Tick;
use crate::protocol::cursors::Cursors;
use crate::protocol::head::Head;
use crate::protocol::ring::{Floor, Pages, Place, Ring, Unreadable};

/// A page holds two small records, or one large.
pub const SMALL: usize = 1;
pub const LARGE: usize = 2;
const PAGE_WORDS: usize = 9;
/// The page that the ring does not have at first.
const SPARE: u64 = 2;

pub struct Log {
    pub head: Head,
    pub cursors: Cursors<1>,
    floor: Floor,
    pages: [[AtomicU64; PAGE_WORDS]; 3],
}

impl Pages for Log {
    fn page(&self, offset: u64) -> &[AtomicU64] {
        &self.pages[offset as usize]
    }
}

fn payload(tick: Tick, words: usize) -> Vec<u8> {
    (tick * 1000 + words as u64).to_le_bytes().repeat(words)
}

impl Log {
    /// A circle of two pages, with a record of each of these sizes from tick 1 on.
    pub fn with(records: &[usize]) -> Rc<Self> {
        let log = Self {
            head: Head::default(),
            cursors: Cursors::default(),
            floor: Floor::default(),
            // Fresh memory holds anything. This looks like a page number and like an early tick.
            pages: [(); 3].map(|()| [1; PAGE_WORDS].map(AtomicU64::new)),
        };
        log.ring().format(0, 1, 1);
        log.ring().format(1, 0, 1);
        log.head.publish(current(0, Place::start_of(0).0));
        records.iter().for_each(|&words| assert!(log.commit(words)));
        Rc::new(log)
    }

    pub fn ring(&self) -> Ring<'_, Self> {
        Ring {
            pages: self,
            floor: &self.floor,
        }
    }

    /// The next tick, and where its record goes. The head stands in for the root.
    pub fn end(&self) -> (Place, Tick) {
        let current = self.head.current();
        (Place(current.root), current.tick + 1)
    }

    /// False if a subscriber holds it back.
    pub fn commit(&self, words: usize) -> bool {
        let (ring, (mut place, tick)) = (self.ring(), self.end());
        if !ring.fits(place, words * 8) {
            if self.cursors.blocker(ring.floor_after_turn(place)).is_some() {
                reach("blocked");
                return false;
            }
            place = ring.turn(place, tick);
        }
        let end = ring.write(place, tick, &payload(tick, words));
        self.head.publish(current(tick, end.0));
        true
    }

    /// Puts the spare page after the current one.
    pub fn grow(&self) {
        let (ring, (place, tick)) = (self.ring(), self.end());
        let link = ring.next(place.page());
        ring.format(SPARE, link.load(Relaxed), tick);
        link.store(SPARE, Relaxed);
    }

    /// Checks the record of `tick`. Returns its size and the place after it, or `None` if lapped.
    pub fn read(&self, place: Place, tick: Tick) -> Option<(usize, Place)> {
        let mut bytes = Vec::new();
        let read = self.ring().read(place, tick, &mut bytes);
        assert_ne!(read, Err(Unreadable::Damaged));
        reach(if read.is_ok() { "read" } else { "lapped" });
        let (next, words) = (read.ok()?, bytes.len() / 8);
        assert!(
            words > 0 && bytes == payload(tick, words),
            "a wrong record was accepted"
        );
        Some((words, next))
    }

    /// The sizes of the published records from `tick` on, as far as they can be read.
    pub fn follow(&self, (mut place, tick): (Place, Tick)) -> Vec<usize> {
        let read = |tick| {
            let words;
            (words, place) = self.read(place, tick)?;
            Some(words)
        };
        (tick..)
            .take_while(|&tick| tick <= self.head.tick())
            .map_while(read)
            .collect()
    }
}
