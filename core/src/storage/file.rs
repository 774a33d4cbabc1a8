//! A table's file, and the fixed structures at its start.
//!
//! ```text
//! | Control: identity, head, lock, signals, pins, cursors | Ledger: the writers' books | heap ...
//! ```

use std::fs::File;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use zerocopy::FromBytes;

use super::Offset;
use super::boot::{self, BootState};
use super::heap::HeapState;
use super::journal::JournalState;
use super::space::RetiredState;
use crate::crash::{self, Point};
use crate::error::{Error, Result, corrupt};
use crate::limits;
use crate::os::futex::SharedFutex;
use crate::os::mapping::{Access, Mapping, Word, WordExt};
use crate::os::{files, presence};
use crate::protocol::Owner;
use crate::protocol::cursors::Cursors;
use crate::protocol::head::Head;
use crate::protocol::hints::HintEpoch;
use crate::protocol::lock::WriterLock;
use crate::protocol::pins::Pins;
use crate::protocol::ring::{Floor, Pages, Ring};
use crate::protocol::signal::Signal;

const MAGIC: [u8; 8] = *b"TICKTABL";
const FORMAT_VERSION: u64 = 1;
pub(crate) const PAGE_BYTES: u64 = 4096;
pub(crate) const RING_PAGE_BYTES: u64 = 32 << 10;
const LEDGER_OFFSET: Offset = size_of::<Control>() as u64;
pub(crate) const HEAP_OFFSET: Offset =
    (LEDGER_OFFSET + size_of::<Ledger>() as u64).next_multiple_of(PAGE_BYTES);
/// An owner's number ends in its process id, for people to read.
const PID_BITS: u32 = 22;

#[derive(FromBytes)]
#[repr(C, align(128))]
pub(crate) struct Identity {
    magic: Word,
    format_version: Word,
    id: [Word; 2],
    /// Seeds the hash of keys, so that nobody can prepare keys that collide.
    pub hash_seed: Word,
    dropped: Word,
    pub owners: Word,
    pub(super) boot: BootState,
}

/// What every process may write.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct Control {
    pub identity: Identity,
    pub head: Head,
    pub committed: Signal,
    pub lock: WriterLock,
    pub unlocked: Signal,
    pub ring_floor: Floor,
    pub attachment_floor: Floor,
    pub hint_epoch: HintEpoch,
    pub pins: Pins<{ limits::PINS }>,
    pub cursors: Cursors<{ limits::SUBSCRIPTIONS }>,
}
const _: () = assert!(size_of::<Control>() == 263_424);

/// What the ring takes, and the queue of what its records refer to.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct RingState {
    pub page_bytes: Word,
    pub oldest_attachment: Word,
    pub newest_attachment: Word,
    pub attachment_bytes: Word,
    /// How many of the attachments hold versions.
    pub holds: Word,
}

/// What only the holder of the writer lock touches.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct Ledger {
    /// The head's root again. Subscribers spin on the head, so reading that would be a cache miss.
    pub root: Word,
    /// Counts the dictionaries ever made, to give each an identity.
    pub stamps: Word,
    pub ring: RingState,
    pub retired: RetiredState,
    pub heap: HeapState,
    pub journal: JournalState,
}
const _: () = assert!(HEAP_OFFSET == 286_720);

pub(crate) struct TableFile {
    pub file: Arc<File>,
    /// All that readers follow and hand out is mapped read-only.
    pub read: Mapping,
    /// For commits, and for the control words.
    pub write: Mapping,
}

impl TableFile {
    /// Lays out an empty file.
    pub fn format(file: File) -> Result<Self> {
        files::back(&file, 0..HEAP_OFFSET).map_err(|e| Error::io("cannot grow its file", e))?;
        let random: [u8; 24] = files::random().map_err(|e| Error::io("cannot make its id", e))?;
        let mut header = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &random].concat();
        header.resize(offset_of!(Identity, boot), 0);
        header.extend(boot::id_for_new_file().to_le_bytes());
        file.write_all_at(&header, 0)
            .map_err(|e| Error::io("cannot write its file", e))?;
        let table = Self::map(file)?;
        #[cfg(feature = "crash-points")]
        crash::apply_age(&table);
        crash::reach(Point::Formatted);
        Ok(table)
    }

    pub fn open(file: File) -> Result<Self> {
        let table = Self::map(file)?;
        table.require_uncut()?;
        table.require_whole()?;
        Ok(table)
    }

    /// Makes sure only of the fixed structures.
    pub fn map(file: File) -> Result<Self> {
        let metadata = file
            .metadata()
            .map_err(|e| Error::io("cannot stat its file", e))?;
        let mut header = [[0; 8]; 2];
        if metadata.is_file() && metadata.len() >= 16 {
            let read = file.read_exact_at(header.as_flattened_mut(), 0);
            read.map_err(|e| Error::io("cannot read its file", e))?;
        }
        let format = u64::from_le_bytes(header[1]);
        if header[0] != MAGIC {
            return Err(corrupt!("its file is not a ticktable table"));
        }
        if format != FORMAT_VERSION {
            return Err(corrupt!(
                "its file has format version {format}, and this release reads {FORMAT_VERSION}"
            ));
        }
        require_length(&file, HEAP_OFFSET)?;
        let file = Arc::new(file);
        let read = Mapping::new(file.clone(), Access::Read)?;
        let write = Mapping::new(file.clone(), Access::Write)?;
        Ok(Self { file, read, write })
    }

    /// Touching a mapping past the end of its file would raise SIGBUS.
    pub fn require_uncut(&self) -> Result<()> {
        require_length(&self.file, HEAP_OFFSET)?;
        // The file never shrinks, and has grown by the time that the heap says so.
        require_length(&self.file, self.ledger().heap.backed_end())
    }

    /// Whether a file is that of a dropped table, without mapping it.
    pub fn says_dropped(file: &File) -> bool {
        let mut header = [0; offset_of!(Identity, dropped) + 1];
        file.read_exact_at(&mut header, 0).is_ok()
            && header.starts_with(&MAGIC)
            && header[8..16] == FORMAT_VERSION.to_le_bytes()
            && header.ends_with(&[1])
    }

    #[inline(always)]
    pub fn control(&self) -> &Control {
        self.write.fixed::<_, 0>()
    }

    #[inline(always)]
    pub fn ledger(&self) -> &Ledger {
        self.write.fixed::<_, LEDGER_OFFSET>()
    }

    #[inline(always)]
    pub fn ring(&self, access: Access) -> Ring<'_, Mapping> {
        let pages = if access == Access::Write {
            &self.write
        } else {
            &self.read
        };
        Ring {
            pages,
            floor: &self.control().ring_floor,
        }
    }

    pub fn id(&self) -> u128 {
        let [low, high] = &self.control().identity.id;
        u128::from(high.get()) << 64 | u128::from(low.get())
    }

    #[inline]
    pub fn is_dropped(&self) -> bool {
        self.control().identity.dropped.load(SeqCst) != 0
    }

    #[inline]
    pub fn require_live(&self) -> Result<()> {
        if self.is_dropped() {
            Err(Error::Dropped("it was dropped".into()))
        } else {
            Ok(())
        }
    }

    pub fn mark_dropped(&self) {
        self.control().identity.dropped.store(1, SeqCst);
        crash::reach(Point::MarkedDropped);
        self.wake_subscribers();
    }

    /// Makes every sleeper look at its condition again.
    pub fn wake_subscribers(&self) {
        fence(SeqCst);
        self.control().committed.notify(&SharedFutex);
    }

    pub fn new_owner(&self) -> Owner {
        let serial = self.control().identity.owners.fetch_add(1, Relaxed) % (1 << 40) + 1;
        serial << PID_BITS | (u64::from(std::process::id()) % (1 << PID_BITS))
    }

    pub fn is_alive(&self, owner: Owner) -> bool {
        presence::is_alive(&self.file, owner)
    }

    /// Frees the pins and cursors of processes that have died.
    pub fn reap(&self) {
        let Control { pins, cursors, .. } = self.control();
        let mut verdict = (0, true);
        let mut is_dead = |owner| {
            if verdict.0 != owner {
                verdict = (owner, self.is_alive(owner));
            }
            !verdict.1
        };
        for (cell, owner, _) in pins.claimed().filter(|pin| is_dead(pin.1)) {
            crash::reach(Point::Reaping);
            pins.release(cell, owner);
        }
        for reading in cursors.claimed().filter(|reading| is_dead(reading.owner)) {
            cursors.release(reading.cell, reading.owner);
        }
    }
}

fn require_length(file: &File, bytes: u64) -> Result<()> {
    match file.metadata().map(|metadata| metadata.len()) {
        Ok(len) if len < bytes => Err(corrupt!(
            "its file is cut short: it has {len} bytes, and needs {bytes}"
        )),
        len => len
            .map(drop)
            .map_err(|e| Error::io("cannot stat its file", e)),
    }
}

/// The id that an owner's process has in its own namespace.
pub(crate) fn process_id(owner: Owner) -> u32 {
    (owner % (1 << PID_BITS)) as u32
}

/// Enough of an owner's number to tell it from all others of its time.
#[inline]
pub(crate) fn serial(owner: Owner) -> u32 {
    (owner >> PID_BITS) as u32
}

impl Pages for Mapping {
    #[inline(always)]
    fn page(&self, offset: u64) -> &[Word] {
        self.slice(offset, RING_PAGE_BYTES as usize / 8)
    }
}
