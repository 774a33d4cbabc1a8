//! The first tick of a table, written before anyone else can see its file.

use crate::catalog::definition::Definition;
use crate::catalog::policy::Policy;
use crate::error::Result;
use crate::os::clock::now_nanos;
use crate::os::mapping::{Access, WordExt};
use crate::protocol::head::Current;
use crate::protocol::ring::Place;
use crate::storage::file::{RING_PAGE_BYTES, TableFile};
use crate::storage::root::{ROOT_BYTES, Root};
use crate::storage::space::{Space, Visible};
use crate::storage::tree::Tree;

pub(crate) fn initialise(
    table: &TableFile,
    definition: &Definition,
    policy: &Policy,
) -> Result<()> {
    let mut visible = Visible::default();
    let mut space = Space::new(table, &mut visible, table.control().head.tick() + 1);
    let (tick, ring) = (space.tick, table.ring(Access::Write));
    space.heap.format();
    space.heap.max_bytes = policy.max_bytes;
    let pages = [
        space.allocate_raw(RING_PAGE_BYTES)?,
        space.allocate_raw(RING_PAGE_BYTES)?,
    ];
    ring.format(pages[0], pages[1], tick + 1);
    ring.format(pages[1], pages[0], tick + 1);
    table.ledger().ring.page_bytes.set(2 * RING_PAGE_BYTES);
    let root = Root {
        tick,
        version: 0,
        committed_at: now_nanos(),
        rows: 0,
        chunks: Tree::default(),
        chunks_by_id: Tree::default(),
        free_id: 0,
        index: 0,
        definition: space.replace_payload(0, &definition.encode()?)?,
        policy: space.replace_payload(0, &policy.encode()?)?,
        positions: 0,
        history: Tree::default(),
        kept_from: tick,
        ring_place: Place::start_of(pages[0]),
        oldest_time: i64::MAX,
        newest_time: i64::MIN,
        expired_rows: 0,
    };
    let offset = space.allocate_twinned(ROOT_BYTES)?;
    root.store(&table.write, offset);
    table.ledger().root.set(offset);
    space.journal.settle();
    table.control().head.publish(Current {
        tick,
        root: offset,
        version: 0,
        rows: 0,
        defined_at: tick,
    });
    Ok(())
}
