//! Blocks: the buffers of a chunk's columns, and their twins.
//!
//! A visible byte is never written. Bytes past a block's high-water mark are written in place.
//! For any other write the block's *twin* takes its place: an earlier block of the same family
//! that nobody can see any more, brought up to date from the family's log of writes.
//!
//! The log is not journalled. A write is logged before it is made, so whatever an unfinished
//! commit did to a twin is replayed over the next time.

use zerocopy::FromBytes;

use super::Offset;
use super::heap::rounded;
use super::journal::ordered_store;
use super::object::{BLOCK, Object};
use super::space::Space;
use crate::crash::{self, Point};
use crate::error::{Error, Result};
use crate::limits;
use crate::os::cache::prefetch;
use crate::os::mapping::{Mapping, Word, WordExt};

/// One for the commit, and two for snapshots that come and go.
const TWINS: usize = 3;
/// Replaying a write costs about as much as copying this many bytes.
const BYTES_PER_LOG_ENTRY: u64 = 256;

/// The header is apart from the bytes, so that those can be a power of two and page-aligned.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct Block {
    pub object: Object,
    data: Word,
    /// The capacity above the high-water mark, 32 bits each.
    sizes: Word,
    family: Word,
    /// In a twin, how many of the family's writes it has.
    synced: Word,
}
const _: () = assert!(size_of::<Block>() == 64);

/// Followed by the log: a circle of `start << 32 | length`.
#[derive(FromBytes)]
#[repr(C)]
struct Family {
    object: Object,
    writes: Word,
    twins: [Word; TWINS],
}
const FAMILY_BYTES: u64 = size_of::<Family>() as u64;
const _: () = assert!(FAMILY_BYTES == 64);

impl Block {
    #[inline(always)]
    pub fn data(&self) -> Offset {
        self.data.get()
    }

    #[inline(always)]
    pub fn capacity(&self) -> u64 {
        self.sizes.get() >> 32
    }

    /// The high-water mark.
    #[inline(always)]
    pub fn filled(&self) -> u64 {
        u64::from(self.sizes.get() as u32)
    }

    pub fn extent(&self) -> (Offset, u64) {
        (self.data(), self.capacity())
    }

    #[inline(always)]
    fn log_entries(&self) -> u64 {
        1 << ((self.capacity() / BYTES_PER_LOG_ENTRY) | 8).ilog2()
    }

    #[inline(always)]
    fn log<'a>(&self, memory: &'a Mapping) -> &'a [Word] {
        memory.slice(
            self.family.get() + FAMILY_BYTES,
            self.log_entries() as usize,
        )
    }

    /// Whether the log no longer has all that a twin has missed. Its oldest entry does not count:
    /// a writer may have died after overwriting that.
    #[inline(always)]
    fn has_outrun(&self, twin: &Block, writes: u64) -> bool {
        writes.wrapping_sub(twin.synced.get()) >= self.log_entries()
    }

    /// With no pins about, the only one. For writers alone.
    #[inline(always)]
    pub fn first_twin<'a>(&self, memory: &'a Mapping) -> Option<&'a Block> {
        let family: &Family = (self.family.get() != 0).then(|| memory.get(self.family.get()))?;
        (family.twins[0].get() != 0).then(|| memory.get(family.twins[0].get()))
    }

    /// The objects that go with this block: its family and its twins.
    pub fn relatives(&self, memory: &Mapping) -> impl Iterator<Item = Offset> + use<> {
        let family = self.family.get();
        let twins = match family {
            0 => [0; TWINS],
            _ => memory.get::<Family>(family).twins.each_ref().map(Word::get),
        };
        twins
            .into_iter()
            .chain([family])
            .filter(|&offset| offset != 0)
    }
}

/// Where a family's log keeps the write with this number.
#[inline(always)]
fn log_slot(log: &[Word], write: u64) -> &Word {
    &log[write as usize & (log.len() - 1)]
}

/// Starts loading what a write to each of these blocks will read on the way to its twin. That is
/// four cache misses in a row, so each is begun for all blocks before the next. For writers alone.
#[inline]
pub(crate) fn prefetch_families(memory: &Mapping, offsets: impl Iterator<Item = Offset> + Clone) {
    offsets.clone().for_each(|offset| memory.prefetch(offset));
    let blocks = offsets.map(|offset| memory.get::<Block>(offset));
    let blocks = blocks.filter(|block| block.family.get() != 0);
    for block in blocks.clone() {
        memory.prefetch(block.family.get());
    }
    let last_write = |block: &Block| {
        let writes = memory.get::<Family>(block.family.get()).writes.get();
        log_slot(block.log(memory), writes.wrapping_sub(1))
    };
    for block in blocks.clone() {
        memory.prefetch(memory.get::<Family>(block.family.get()).twins[0].get());
        prefetch(last_write(block).as_ptr());
    }
    for block in blocks {
        if let Some(twin) = block.first_twin(memory) {
            let at = last_write(block).get() >> 32;
            memory.prefetch(block.data() + at);
            memory.prefetch(twin.data() + at);
        }
    }
}

/// All that was written to the block at `offset`, if there is one.
#[inline(always)]
pub(crate) fn contents(memory: &Mapping, offset: Offset) -> &[u8] {
    if offset == 0 {
        return &[];
    }
    let block: &Block = memory.get(offset);
    memory.bytes(block.data(), block.filled() as usize)
}

/// A block that the tick owns.
pub(crate) struct BlockEditor<'a> {
    memory: &'a Mapping,
    data: Offset,
    filled: usize,
    /// Its family's count of writes, and the log of them.
    log: Option<(&'a Word, &'a [Word])>,
}

impl BlockEditor<'_> {
    #[inline(always)]
    fn log(&self, at: u64, len: usize) {
        if let Some((writes, log)) = self.log {
            log_slot(log, writes.get()).set(at << 32 | len as u64);
            ordered_store(writes, writes.get() + 1);
        }
    }

    #[inline(always)]
    pub fn overwrite(&self, at: usize, bytes: &[u8]) {
        assert!(
            at + bytes.len() <= self.filled,
            "a row lies past the end of its block"
        );
        self.log(at as u64, bytes.len());
        self.memory.write(self.data + at as u64, bytes);
    }

    #[inline(always)]
    pub fn prefetch(&self, at: usize) {
        self.memory.prefetch(self.data + at as u64);
    }
}

/// In these calls `slot` is a word that names a block, in an object that this tick owns.
impl<'a> Space<'a> {
    pub fn new_block(&mut self, capacity: u64) -> Result<Offset> {
        let capacity = rounded(capacity);
        let data = self.allocate_raw(capacity)?;
        let offset = self.allocate(size_of::<Block>() as u64)?;
        let block: &Block = self.memory.get(offset);
        block.object.size.set(BLOCK);
        block.data.set(data);
        block.sizes.set(capacity << 32);
        block.family.set(0);
        Ok(offset)
    }

    #[inline(always)]
    pub fn reserve_block(&mut self, slot: &Word, bytes: u64) -> Result<()> {
        match slot.get() {
            0 if bytes == 0 => Ok(()),
            0 => self.resize_block(slot, bytes),
            offset if bytes <= self.memory.get::<Block>(offset).capacity() => Ok(()),
            _ => self.resize_block(slot, bytes.next_power_of_two()),
        }
    }

    #[inline(never)]
    fn resize_block(&mut self, slot: &Word, capacity: u64) -> Result<()> {
        if capacity > limits::BLOCK_BYTES as u64 + 1 {
            let limit = limits::BLOCK_BYTES;
            return Err(Error::OutOfSpace(format!(
                "a chunk of it would pass {limit} bytes"
            )));
        }
        let offset = self.new_block(capacity)?;
        let (block, old): (&Block, _) =
            (self.memory.get(offset), contents(self.memory, slot.get()));
        self.memory.write(block.data(), old);
        block.sizes.set(block.sizes.get() | old.len() as u64);
        self.release_block(slot.get())?;
        slot.set(offset);
        Ok(())
    }

    #[inline(always)]
    pub fn write_block(&mut self, slot: &Word, at: u64, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            let offset = self.make_writable(slot, at, bytes.len())?;
            self.memory.write(offset, bytes);
        }
        Ok(())
    }

    /// As `write_block`, if that is only a matter of raising the high-water mark. False if not.
    #[inline(always)]
    pub fn push_onto_block(&mut self, slot: &Word, at: u64, bytes: &[u8; 8]) -> bool {
        let block: &Block = self.memory.get(slot.get());
        let (sizes, len) = (block.sizes.get(), bytes.len() as u64);
        let fits = u64::from(sizes as u32) == at
            && at + len <= sizes >> 32
            && !self.journal.is_nearly_full();
        if fits {
            self.journal.set(&block.sizes, sizes + len);
            self.memory.write(block.data() + at, bytes);
        }
        fits
    }

    /// Where the caller may write some bytes of a block, at least one.
    #[inline(always)]
    pub fn make_writable(&mut self, slot: &Word, at: u64, len: usize) -> Result<Offset> {
        let end = at + len as u64;
        self.reserve_block(slot, end)?;
        let mut block: &Block = self.memory.get(slot.get());
        if at < block.filled() {
            self.edit_block(slot)?.log(at, len);
            block = self.memory.get(slot.get());
        }
        if end > block.filled() {
            let sizes = block.capacity() << 32 | end;
            // A block with a family outlives an undo, as a twin if not as the current one.
            if self.owns(&block.object) && block.family.get() == 0 {
                block.sizes.set(sizes);
            } else {
                self.make_room()?;
                self.journal.set(&block.sizes, sizes);
            }
        }
        Ok(block.data() + at)
    }

    /// Readies a block for writes below its high-water mark.
    #[inline(always)]
    pub fn edit_block(&mut self, slot: &Word) -> Result<BlockEditor<'a>> {
        let memory = self.memory;
        let block: &Block = memory.get(slot.get());
        if !self.owns(&block.object) {
            return self.switch_to_twin(slot, block);
        }
        let family = Some(block.family.get()).filter(|&offset| offset != 0);
        let log = family.map(|offset| (&memory.get::<Family>(offset).writes, block.log(memory)));
        Ok(BlockEditor {
            memory,
            data: block.data(),
            filled: block.filled() as usize,
            log,
        })
    }

    /// Puts a block with the same bytes, which this tick owns, in the place of a visible one.
    #[inline(never)]
    fn switch_to_twin(&mut self, slot: &Word, current: &'a Block) -> Result<BlockEditor<'a>> {
        self.make_room()?;
        let memory = self.memory;
        if current.family.get() == 0 {
            self.found_family(current)?;
        }
        let family: &Family = memory.get(current.family.get());
        let (log, writes) = (current.log(memory), family.writes.get());
        let [first, second, third] = &family.twins;
        let is_alone = first.get() != 0 && second.get() | third.get() == 0;
        let (place, offset) = match is_alone && !self.visible.shows(memory.get(first.get())) {
            true => (first, first.get()),
            false => self.choose_twin(current, family)?,
        };

        let twin: &Block = memory.get(offset);
        let (from, to, mut synced) = (current.data(), twin.data(), twin.synced.get());
        let copy = |at: u64, len: u64| memory.copy(from + at, to + at, len as usize);
        let entry = |write: u64| log_slot(log, write).get();
        if current.has_outrun(twin, writes) {
            copy(0, current.filled());
            crash::reach(Point::TwinCopied);
        } else {
            if writes.wrapping_sub(synced) > 1 {
                for at in (synced..writes).map(|write| entry(write) >> 32) {
                    memory.prefetch(from + at);
                    memory.prefetch(to + at);
                }
            }
            while synced != writes {
                copy(entry(synced) >> 32, u64::from(entry(synced) as u32));
                synced = synced.wrapping_add(1);
            }
            crash::reach(Point::TwinReplayed);
            if twin.filled() < current.filled() {
                copy(twin.filled(), current.filled() - twin.filled());
            }
        }
        if twin.sizes.get() != current.sizes.get() {
            self.journal.set(&twin.sizes, current.sizes.get());
        }
        self.journal.set(place, slot.get());
        // These need no undoing: nobody saw the twin, and the others mean nothing while a block
        // is current.
        twin.object.born.set(self.tick);
        current.synced.set(writes);
        current.object.died.set(self.tick);
        slot.set(offset);
        Ok(BlockEditor {
            memory,
            data: to,
            filled: current.filled() as usize,
            log: Some((&family.writes, log)),
        })
    }

    /// The freshest twin that nobody can see, or else a new one, and its place in the family.
    #[cold]
    #[inline(never)]
    fn choose_twin(&mut self, current: &Block, family: &'a Family) -> Result<(&'a Word, Offset)> {
        let (memory, writes) = (self.memory, family.writes.get());
        let twin_at = |place: &Word| (place.get() != 0).then(|| memory.get::<Block>(place.get()));
        let mut best: Option<(&Word, &Block)> = None;
        for place in &family.twins {
            let Some(twin) = twin_at(place).filter(|it| !self.visible.shows(&it.object)) else {
                continue;
            };
            let Some(rival) = best.replace((place, twin)) else {
                continue;
            };
            let mut older = rival;
            if rival.1.synced.get() > twin.synced.get() {
                (best, older) = (Some(rival), (place, twin));
            }
            if current.has_outrun(older.1, writes) {
                self.evict_twin(older.0);
            }
        }
        if let Some((place, _)) = best {
            return Ok((place, place.get()));
        }
        let death = |place: &&Word| twin_at(place).map(|twin| twin.object.died.get());
        let place = family
            .twins
            .iter()
            .min_by_key(death)
            .unwrap_or(&family.twins[0]);
        self.evict_twin(place);
        let offset = self.new_block(current.capacity())?;
        let twin: &Block = memory.get(offset);
        twin.family.set(current.family.get());
        twin.synced.set(writes.wrapping_sub(current.log_entries()));
        Ok((place, offset))
    }

    #[cold]
    fn found_family(&mut self, block: &Block) -> Result<()> {
        let offset = self.allocate(FAMILY_BYTES + 8 * block.log_entries())?;
        let family: &Family = self.memory.get(offset);
        family
            .twins
            .iter()
            .chain([&family.writes])
            .for_each(|word| word.set(0));
        self.journal.set(&block.family, offset);
        Ok(())
    }

    fn evict_twin(&mut self, place: &Word) {
        if place.get() != 0 {
            self.enqueue(place.get());
            self.journal.set(place, 0);
        }
    }

    /// Retires the twins of a block. It gets new ones when it needs them.
    pub fn disband(&mut self, offset: Offset) -> Result<()> {
        let block: &Block = self.memory.get(offset);
        if block.family.get() != 0 {
            self.discard(block.family.get())?;
            for place in &self.memory.get::<Family>(block.family.get()).twins {
                self.evict_twin(place);
            }
            self.journal.set(&block.family, 0);
        }
        Ok(())
    }

    pub fn release_block(&mut self, offset: Offset) -> Result<()> {
        if offset == 0 {
            return Ok(());
        }
        self.disband(offset)?;
        self.retire(offset)
    }

    /// Gives up the room to grow, and the twins, of a block that is complete.
    pub fn seal_block(&mut self, slot: &Word) -> Result<()> {
        if slot.get() == 0 {
            return Ok(());
        }
        let block: &Block = self.memory.get(slot.get());
        if rounded(block.filled()) < block.capacity() {
            self.resize_block(slot, block.filled())
        } else {
            self.disband(slot.get())
        }
    }
}
