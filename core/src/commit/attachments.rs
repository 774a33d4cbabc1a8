//! What ring records refer to: entries too large for the ring, and versions held for subscribers
//! to read a large append from. They queue, and go oldest first under the ring's budget.

use zerocopy::FromBytes;

use crate::crash::{self, Point};
use crate::error::Result;
use crate::os::mapping::{Word, WordExt};
use crate::protocol::Tick;
use crate::storage::Offset;
use crate::storage::file::TableFile;
use crate::storage::object::{self, Object};
use crate::storage::space::Space;

/// Followed by the spilled entries. One with none holds its tick and the tick before.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct Attachment {
    object: Object,
    /// What it counts for against the budget.
    cost_bytes: Word,
}
const HEADER_BYTES: u64 = size_of::<Attachment>() as u64;

/// What holding versions counts for beyond their rows, so that the budget bounds how many are held.
pub(crate) const HOLD_BYTES: u64 = 64 << 10;

impl Attachment {
    pub fn tick(&self) -> Tick {
        self.object.born.get()
    }

    pub fn holds_versions(&self) -> bool {
        self.object.size.get() == HEADER_BYTES
    }
}

/// Oldest first.
#[inline]
pub(crate) fn all(table: &TableFile) -> impl Iterator<Item = (Offset, &Attachment)> {
    let first = table.ledger().ring.oldest_attachment.get();
    object::list(&table.write, first).map(|at| (at, table.write.get(at)))
}

#[inline]
pub(super) fn oldest(table: &TableFile) -> Option<&Attachment> {
    all(table).next().map(|(_, attachment)| attachment)
}

/// Returns where the entries lie.
pub(super) fn attach(space: &mut Space, entries: &[u8], cost_bytes: u64) -> Result<Offset> {
    let state = &space.table.ledger().ring;
    let offset = space.allocate(HEADER_BYTES + entries.len() as u64)?;
    let attachment: &Attachment = space.memory.get(offset);
    attachment.object.link.set(0);
    attachment.cost_bytes.set(cost_bytes);
    space.memory.write(offset + HEADER_BYTES, entries);
    let link = match state.oldest_attachment.get() {
        0 => &state.oldest_attachment,
        _ => space.memory.get(state.newest_attachment.get()),
    };
    space.journal.set(link, offset);
    space.journal.set(&state.newest_attachment, offset);
    account(space, attachment, 1);
    crash::reach(Point::Attached);
    Ok(offset + HEADER_BYTES)
}

pub(super) fn evict_oldest(space: &mut Space) -> Result<()> {
    let Some((offset, attachment)) = all(space.table).next() else {
        return Ok(());
    };
    space
        .table
        .control()
        .attachment_floor
        .raise(attachment.tick() + 1);
    space.make_room()?;
    space.journal.set(
        &space.table.ledger().ring.oldest_attachment,
        attachment.object.link.get(),
    );
    account(space, attachment, -1);
    crash::reach(Point::AttachmentEvicted);
    space.discard(offset)
}

fn account(space: &mut Space, attachment: &Attachment, sign: i64) {
    let state = &space.table.ledger().ring;
    space.journal.add(
        &state.attachment_bytes,
        sign * attachment.cost_bytes.get() as i64,
    );
    if attachment.holds_versions() {
        space.journal.add(&state.holds, sign);
        space.table.control().pins.touch();
    }
}
