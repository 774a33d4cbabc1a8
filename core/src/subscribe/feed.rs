//! A subscription's way through the ring.

use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::edit::Run;
use super::merge::Merge;
use super::update::Part;
use crate::catalog::definition::Definition;
use crate::catalog::packed::RowLayout;
use crate::error::{Error, Result, corrupt};
use crate::limits;
use crate::os::mapping::Access;
use crate::protocol::ring::{Place, Unreadable};
use crate::protocol::{Owner, Tick};
use crate::read::open::OpenTable;
use crate::read::pin::{Pin, Version};
use crate::read::rows::Origin;
use crate::record::{self, Entry, Fate, Header};
use crate::storage::Offset;
use crate::storage::root::Root;

/// What a record came to.
pub(super) enum Read {
    /// Its changes are in the merge.
    Commit(Header),
    /// It made no version.
    Nothing,
    /// The columns changed.
    Reset,
    Lapped,
}

pub(super) struct Feed {
    pub open: Arc<OpenTable>,
    blocks: bool,
    /// Its cursor, and the owner that claimed it.
    cursor: (usize, Owner),
    /// The last tick read, and where the record after it lies.
    pub tick: Tick,
    place: Place,
}

impl Feed {
    /// Writers see the feed from here on. It is nowhere until `start_after` is called.
    pub fn register(open: Arc<OpenTable>, blocks: bool) -> Result<Self> {
        let cursor = claim(&open, blocks)?;
        Ok(Self {
            open,
            blocks,
            cursor,
            tick: 0,
            place: Place(0),
        })
    }

    /// In a forked child, the cursor is the parent's.
    #[inline]
    pub fn follow_fork(&mut self) -> Result<()> {
        if self.open.seat.owner()? != self.cursor.1 {
            self.cursor = claim(&self.open, self.blocks)?;
            self.move_to(self.tick, self.place);
        }
        Ok(())
    }

    /// Tells writers that it needs no record, until `rejoin`.
    pub fn stand_aside(&self) {
        if self
            .open
            .seat
            .owner()
            .is_ok_and(|owner| owner == self.cursor.1)
        {
            self.open
                .file
                .control()
                .cursors
                .advance(self.cursor.0, Tick::MAX);
        }
    }

    /// Tells writers that it needs every record.
    pub fn rejoin(&self) {
        self.open.file.control().cursors.require_all(self.cursor.0);
    }

    pub fn start_after(&mut self, root: &Root) {
        self.move_to(root.tick, root.ring_place);
    }

    #[inline]
    fn move_to(&mut self, tick: Tick, place: Place) {
        (self.tick, self.place) = (tick, place);
        self.open
            .file
            .control()
            .cursors
            .advance(self.cursor.0, tick + 1);
    }

    /// Starts with the commit after `version`, if the ring still has it. `root` is a later one.
    pub fn start_since(&mut self, version: Version, root: &Root) -> bool {
        let ring = self.open.file.ring(Access::Read);
        let read = |place, tick| {
            let mut record = Vec::new();
            let next = ring.read(place, tick, &mut record).ok()?;
            Some((
                Header::read(&record).version,
                record::is_quiet(&record),
                next,
            ))
        };
        let (mut place, mut tick) = (root.ring_place, root.tick + 1);
        while let Some(earlier) = ring.rewind(place, tick) {
            let Some((first_version, ..)) = read(earlier.0, earlier.1) else {
                break;
            };
            (place, tick) = earlier;
            if first_version <= version {
                break;
            }
        }
        while tick <= root.tick {
            match read(place, tick) {
                Some((found, _, next)) if found <= version => (place, tick) = (next, tick + 1),
                Some((found, false, _)) if found == version + 1 => {
                    self.move_to(tick - 1, place);
                    return true;
                }
                _ => break,
            }
        }
        false
    }

    /// Reads the next record of an append table straight into `added`, which is empty, if it has
    /// new rows and nothing else. Otherwise it is left for `read`, and `added` must be emptied.
    #[inline]
    pub fn read_appended(&mut self, layout: &RowLayout, added: &mut Part) -> Option<Header> {
        let (ring, tick) = (self.open.file.ring(Access::Read), self.tick + 1);
        let next = ring.read(self.place, tick, added.rows.packed_mut()).ok()?;
        let mut at = record::HEADER_BYTES;
        loop {
            let record = added.rows.packed_mut();
            let mut rest = record.get(at..)?;
            match Entry::read(&mut rest, layout).ok()? {
                Some(Entry::Row {
                    fate: Fate::Added,
                    position,
                    row,
                }) => {
                    let len = row.bytes.len();
                    at = record.len() - rest.len();
                    added.rows.adopt_packed(at - len);
                    added.places.push((position..position + 1, false));
                }
                None if at > record::HEADER_BYTES => break,
                _ => return None,
            }
        }
        self.move_to(tick, next);
        Some(Header::read(added.rows.packed_mut()))
    }

    /// Whether the next record is published. If so, it starts loading.
    #[inline]
    pub fn has_news(&self) -> bool {
        let has_news = self.open.file.control().head.tick() > self.tick;
        if has_news {
            self.place
                .lines()
                .for_each(|line| self.open.file.read.prefetch(line));
        }
        has_news
    }

    /// Reads the next record, which must be published.
    #[inline]
    pub fn read(&mut self, definition: &Definition, merge: &mut Merge) -> Result<Read> {
        merge.end_step(definition);
        merge.compact(definition);
        let (tick, start) = (self.tick + 1, merge.bytes.len());
        let next = match self
            .open
            .file
            .ring(Access::Read)
            .read(self.place, tick, &mut merge.bytes)
        {
            Ok(next) => next,
            Err(Unreadable::Lapped) => return Ok(Read::Lapped),
            Err(Unreadable::Damaged) => return Err(corrupt!("its ring is damaged at tick {tick}")),
        };
        let header = Header::read(&merge.bytes[start..]);
        let (mut at, mut roots) = (start + record::HEADER_BYTES, None);
        let mut has_spilled = false;
        let read = loop {
            let mut rest = &merge.bytes[at..];
            let Some(entry) = Entry::read(&mut rest, &definition.layout)? else {
                break Read::Commit(header);
            };
            at = merge.bytes.len() - rest.len();
            match entry {
                Entry::Row {
                    fate,
                    position,
                    row,
                } => {
                    let run = Run::packed(position, at - row.bytes.len(), fate == Fate::Expired);
                    Merge::add(&mut merge.edit, fate, run);
                }
                Entry::Range {
                    fate,
                    position,
                    len,
                } => {
                    let (before, after) =
                        roots.ok_or_else(|| corrupt!("its ring is damaged at tick {tick}"))?;
                    let (held, root) = if fate == Fate::Added {
                        (tick, after)
                    } else {
                        (tick - 1, before)
                    };
                    let Some(pin) = self.pin_held(tick, held, root)? else {
                        return Ok(Read::Lapped);
                    };
                    merge.pins += 1;
                    let run = Run {
                        position,
                        len,
                        origin: Origin::Stored(pin, position),
                        expired: fate == Fate::Expired,
                    };
                    Merge::add(&mut merge.edit, fate, run);
                }
                Entry::Roots { before, after } => roots = Some((before, after)),
                Entry::Spilled { offset, len } => {
                    if std::mem::replace(&mut has_spilled, true) {
                        return Err(corrupt!("its ring is damaged at tick {tick}"));
                    }
                    merge.bytes.truncate(at);
                    if !self.read_spilled(tick, offset, len, &mut merge.bytes)? {
                        return Ok(Read::Lapped);
                    }
                }
                Entry::Step | Entry::Shift(_) => {
                    // Both may pack rows onto the end of the bytes, so the rest moves after those.
                    let shift = if let Entry::Shift(shift) = entry {
                        Some(shift)
                    } else {
                        None
                    };
                    let end = merge.bytes.len();
                    match shift {
                        Some(shift) => merge.shift(definition, shift),
                        None => merge.end_step(definition),
                    }
                    if merge.bytes.len() > end {
                        let moved = merge.bytes.len();
                        merge.bytes.extend_from_within(at..end);
                        at = moved;
                    }
                }
                Entry::Reset => return Ok(Read::Reset),
                Entry::Quiet => break Read::Nothing,
            }
        };
        self.move_to(tick, next);
        Ok(read)
    }

    /// Pins a version that the attachment of `tick` holds, unless that is gone.
    fn pin_held(&self, tick: Tick, held: Tick, root: Offset) -> Result<Option<Arc<Pin>>> {
        let is_kept = || Ok(self.open.file.control().attachment_floor.covers(tick));
        self.open
            .hold_earlier(held, root, is_kept)?
            .map(|hold| self.open.keep(hold))
            .transpose()
    }

    /// By a system call, since the memory may be freed meanwhile, and touching a hole in a full
    /// tmpfs would raise SIGBUS.
    fn read_spilled(
        &self,
        tick: Tick,
        offset: Offset,
        len: u64,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let (file, start) = (&self.open.file, out.len());
        if !file.control().attachment_floor.covers(tick) {
            return Ok(false);
        }
        out.resize(start + file.read.bytes(offset, len as usize).len(), 0);
        let read = file.file.read_exact_at(&mut out[start..], offset);
        read.map_err(|error| Error::io("cannot read its file", error))?;
        Ok(file.control().attachment_floor.covers(tick))
    }
}

fn claim(open: &OpenTable, blocks: bool) -> Result<(usize, Owner)> {
    let owner = open.seat.owner()?;
    let claim = || open.file.control().cursors.claim(owner, blocks);
    let cell = claim().or_else(|| {
        open.file.reap();
        claim()
    });
    let limit = limits::SUBSCRIPTIONS;
    let cell = cell
        .ok_or_else(|| Error::OutOfSpace(format!("it is at the limit of {limit} subscriptions")))?;
    Ok((cell, owner))
}

impl Drop for Feed {
    fn drop(&mut self) {
        if let Ok(owner) = self.open.seat.owner()
            && owner == self.cursor.1
        {
            self.open
                .file
                .control()
                .cursors
                .release(self.cursor.0, owner);
        }
    }
}
