//! Completing a draft: its history, its record in the ring, and its root.

use std::ops::Range;

use super::attachments;
use super::draft::{Draft, Telling};
use crate::catalog::definition::TableKind;
use crate::crash::{self, Point};
use crate::error::{Error, Result};
use crate::os::mapping::{Access, WordExt};
use crate::protocol::head::Current;
use crate::protocol::ring::Place;
use crate::protocol::{Owner, Tick};
use crate::read::reader::Reader;
use crate::record::{self, Entry, Fate, Header};
use crate::storage::Offset;
use crate::storage::file::RING_PAGE_BYTES;
use crate::storage::object::Object;
use crate::storage::root::Root;
use crate::storage::tree::{Edit, Item};

pub(super) const INLINE_BYTES: usize = RING_PAGE_BYTES as usize / 4;
/// Ranges of rows that take more than this are not copied, but read from the table.
pub(super) const COPIED_BYTES: u64 = 64 << 10;

/// Why a draft is not published.
pub(crate) enum Stop {
    Failed(Error),
    /// A subscriber that asked for back-pressure has yet to read all before `floor`.
    Blocked {
        owner: Owner,
        floor: Tick,
    },
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Ranges = [(Fate, Range<u64>); 3];

impl Draft<'_, '_> {
    /// Leaves only the publishing to be done.
    #[inline]
    pub(super) fn finish(&mut self, makes_version: bool) -> Result<Current, Stop> {
        self.shrink_index()?;
        if makes_version {
            self.root.version += 1;
            self.root.committed_at = self.now.max(self.base.committed_at);
        }
        self.keep_history(makes_version)?;
        let offset = self.space.renew(self.base_offset)?;
        self.describe(offset, makes_version)?;
        self.root.ring_place = self.write_record()?;
        if self.space.heap.grew && self.wrote_rows && !self.definition.key().is_empty() {
            self.reserve_for_deletes()?;
        }
        let Root {
            tick,
            version,
            rows,
            definition,
            ..
        } = self.root;
        self.root.store(self.space.memory, offset);
        let defined_at = self.space.memory.get::<Object>(definition).born.get();
        Ok(Current {
            tick,
            root: offset,
            version,
            rows,
            defined_at,
        })
    }

    #[inline]
    fn keep_history(&mut self, makes_version: bool) -> Result<()> {
        let (memory, history) = (self.space.memory, &mut self.root.history);
        let keep = self.policy.keep_versions - 1;
        if keep == 0 && history.0 == 0 {
            self.root.kept_from = self.root.tick;
            return Ok(());
        }
        if makes_version && keep > 0 {
            history.edit(
                self.space,
                history.span(memory),
                Edit::Insert(Item {
                    value: self.base_offset,
                    span: 1,
                }),
            )?;
        }
        while history.span(memory) > keep {
            history.edit(self.space, 0, Edit::Remove)?;
        }
        let oldest = (history.span(memory) > 0).then(|| history.find(memory, 0).0.value);
        self.root.kept_from =
            oldest.map_or(self.root.tick, |root| memory.get::<Object>(root).born.get());
        Ok(())
    }

    /// A delete needs a twin of one chunk. Setting that aside lets a full table still take it.
    #[cold]
    fn reserve_for_deletes(&mut self) -> Result<()> {
        let reader = self.reader(&self.definition);
        let bytes = |position| reader.chunk_at(position).chunk.block_bytes();
        let largest = if self.root.rows > 0 {
            bytes(0).max(bytes(self.root.rows - 1))
        } else {
            0
        };
        self.space.make_room()?;
        self.space
            .heap
            .keep_in_reserve(&mut self.space.journal, largest * 5 / 4 + (64 << 10))
    }

    /// Completes the record's entries.
    #[inline]
    fn describe(&mut self, root: Offset, makes_version: bool) -> Result<(), Stop> {
        match &self.telling {
            _ if !makes_version => self.tell_only(Entry::Quiet),
            Telling::Reset => self.tell_only(Entry::Reset),
            Telling::Rows => {}
            Telling::Remaining(_) if self.told_rows == Some(self.root.rows) => {}
            Telling::Remaining(remaining) => {
                let ranges = [
                    (Fate::Expired, 0..remaining.start),
                    (Fate::Removed, remaining.end..self.base.rows),
                    (Fate::Added, remaining.end - remaining.start..self.root.rows),
                ];
                if !self.copy_ranges(&ranges) {
                    self.refer_to_ranges(&ranges, root)?;
                }
            }
        }
        if self.buffers.record.len() > INLINE_BYTES {
            let len = (self.buffers.record.len() - record::HEADER_BYTES) as u64;
            self.make_way(len)?;
            let offset = attachments::attach(
                self.space,
                &self.buffers.record[record::HEADER_BYTES..],
                len,
            )?;
            self.tell_only(Entry::Spilled { offset, len });
        }
        Ok(())
    }

    fn tell_only(&mut self, entry: Entry) {
        self.buffers.record.truncate(record::HEADER_BYTES);
        entry.write(&mut self.buffers.record);
    }

    /// False if the rows turn out to take too much.
    #[inline(never)]
    fn copy_ranges(&mut self, ranges: &Ranges) -> bool {
        let (layout, record) = (&self.definition.layout, &mut self.buffers.record);
        record.truncate(record::HEADER_BYTES);
        let count: u64 = ranges.iter().map(|(_, rows)| rows.end - rows.start).sum();
        if count * layout.fixed_bytes as u64 > COPIED_BYTES {
            return false;
        }
        for (fate, rows) in ranges.iter().filter(|(_, rows)| !rows.is_empty()) {
            let root = if *fate == Fate::Added {
                &self.root
            } else {
                self.base
            };
            let reader = Reader::new(self.space.memory, &self.definition, root);
            for (position, row) in rows.clone().zip(reader.rows(rows.clone())) {
                record::begin_row(*fate, position, record);
                layout.pack(&row, record, &mut self.buffers.spill);
                if record.len() as u64 > 2 * COPIED_BYTES {
                    return false;
                }
            }
        }
        true
    }

    fn refer_to_ranges(&mut self, ranges: &Ranges, root: Offset) -> Result<(), Stop> {
        // Holding the versions costs the rows that have gone, and those that may be overwritten.
        let bytes_of = |root: &Root, rows: u64| {
            let reader = Reader::new(self.space.memory, &self.definition, root);
            let first = (rows > 0).then(|| reader.chunk_at(0));
            first.map_or(0, |first| {
                rows * first.chunk.block_bytes() / first.index(first.rows) as u64
            })
        };
        let [expired, removed, added] = ranges.each_ref().map(|(_, rows)| rows.end - rows.start);
        let exposed = if self.definition.kind == TableKind::Append {
            0
        } else {
            added
        };
        let cost = attachments::HOLD_BYTES
            + bytes_of(self.base, expired + removed)
            + bytes_of(&self.root, exposed);
        self.make_way(cost)?;
        attachments::attach(self.space, &[], cost)?;
        self.tell_only(Entry::Roots {
            before: self.base_offset,
            after: root,
        });
        for (fate, rows) in ranges.iter().filter(|(_, rows)| !rows.is_empty()) {
            Entry::Range {
                fate: *fate,
                position: rows.start,
                len: rows.end - rows.start,
            }
            .write(&mut self.buffers.record);
        }
        Ok(())
    }

    /// Evicts attachments until one of `cost` fits the budget, or is the only one.
    fn make_way(&mut self, cost: u64) -> Result<(), Stop> {
        let table = self.space.table;
        while let Some(oldest) = attachments::oldest(table)
            && table.ledger().ring.attachment_bytes.get() + cost > self.policy.ring_budget()
        {
            self.require_read(oldest.tick() + 1)?;
            attachments::evict_oldest(self.space)?;
        }
        Ok(())
    }

    fn require_read(&self, floor: Tick) -> Result<(), Stop> {
        let blocker = self.space.table.control().cursors.blocker(floor);
        blocker.map_or(Ok(()), |owner| Err(Stop::Blocked { owner, floor }))
    }

    #[inline]
    fn write_record(&mut self) -> Result<Place, Stop> {
        let Root {
            tick,
            version,
            committed_at,
            rows,
            ring_place: mut place,
            ..
        } = self.root;
        let (ring, record) = (
            self.space.table.ring(Access::Write),
            &mut self.buffers.record,
        );
        Header {
            version,
            committed_at,
            rows,
        }
        .write(record);
        let len = record.len().next_multiple_of(8);
        record.extend_from_slice(&[0; 8]);
        if !ring.fits(place, len) {
            self.grow_ring(place);
            self.require_read(ring.floor_after_turn(place))?;
            place = ring.turn(place, tick);
            crash::reach(Point::RingTurned);
        }
        Ok(ring.write(place, tick, &self.buffers.record[..len]))
    }

    /// Puts a new page after the current one, if the budget and the memory allow.
    #[cold]
    fn grow_ring(&mut self, place: Place) {
        let (ring, state) = (
            self.space.table.ring(Access::Write),
            &self.space.table.ledger().ring,
        );
        let budget = self.policy.ring_budget();
        let taken = state.page_bytes.get() + state.attachment_bytes.get().min(budget / 2);
        if ring.floor_after_turn(place) > 0
            && taken + RING_PAGE_BYTES <= budget
            && let Ok(page) = self.space.allocate_raw(RING_PAGE_BYTES)
        {
            ring.format(page, ring.next(place.page()).get(), self.root.tick);
            self.space.journal.set(ring.next(place.page()), page);
            crash::reach(Point::RingGrown);
            self.space
                .journal
                .add(&state.page_bytes, RING_PAGE_BYTES as i64);
        }
    }
}
