//! Reboots.
//!
//! A disk gets a mapped file's pages in no particular order, so after a reboot a table is known to
//! be whole only if it was *sealed*: synced, and not written since. A writer breaks the seal, on
//! the disk too, before it changes anything.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zerocopy::FromBytes;

use super::file::TableFile;
use crate::crash::{self, Point};
use crate::error::{Error, Result, corrupt};
use crate::os::files;
use crate::os::mapping::{Word, WordExt};

const UNSEALED: u64 = 0;
const SEALED: u64 = 1;
/// The disk may still say `SEALED`.
const UNSEALING: u64 = 2;
/// More owners than can have come since the disk last got their count.
const OWNERS_PER_BOOT: u64 = 1 << 32;

#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct BootState {
    /// The boot in which the file was last used.
    id: [Word; 2],
    seal: Word,
}

/// What a new file records. Zero if the boot cannot be told, which only matters on a disk.
pub(super) fn id_for_new_file() -> u128 {
    files::boot_id().unwrap_or_default()
}

impl TableFile {
    #[inline(always)]
    fn boot(&self) -> &BootState {
        &self.control().identity.boot
    }

    /// Refuses a file that a reboot may have torn, and takes a sealed one into this boot.
    pub(super) fn require_whole(&self) -> Result<()> {
        // Memory survives no reboot, and some containers make up a boot id of their own.
        if files::is_in_memory(&self.file) {
            return Ok(());
        }
        let id = files::boot_id().map_err(|e| Error::io("cannot read the boot id", e))?;
        let (boot, id) = (self.boot(), [id as u64, (id >> 64) as u64]);
        // In this order: another process may adopt the file and break its seal meanwhile.
        let is_sealed = boot.seal.load(Acquire) == SEALED;
        if boot.id.each_ref().map(|word| word.load(Acquire)) == id {
            return Ok(());
        }
        if !is_sealed {
            return Err(corrupt!(
                "its file may be torn: it was written before a reboot or on another host, and \
                 not synced afterwards; drop it and create it again"
            ));
        }
        // The lock, pins and cursors may name old owners, whom no new one must pass for.
        let owners = &self.control().identity.owners;
        owners.fetch_add(OWNERS_PER_BOOT, Relaxed);
        self.reap();
        for (word, half) in boot.id.iter().zip(id) {
            word.store(half, Release);
        }
        Ok(())
    }

    /// Needs the writer lock, and a table that has been recovered.
    pub fn seal(&self) -> Result<()> {
        self.flush()?;
        self.boot().seal.set(SEALED);
        crash::reach(Point::Sealing);
        self.flush()
    }

    /// Comes before any change, under the writer lock.
    #[inline]
    pub fn unseal(&self) -> Result<()> {
        match self.boot().seal.get() {
            UNSEALED => Ok(()),
            _ => self.break_seal(),
        }
    }

    #[cold]
    fn break_seal(&self) -> Result<()> {
        self.boot().seal.store(UNSEALING, Release);
        crash::reach(Point::Unsealing);
        self.flush()?;
        self.boot().seal.store(UNSEALED, Release);
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        files::flush(&self.file).map_err(|error| Error::io("cannot sync its file", error))
    }
}
