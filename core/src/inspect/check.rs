//! Verifying a table: its rows, its index, and that every byte of its heap is accounted for.

use crate::catalog::definition::{Definition, TableKind, WHOLE_ORDER};
use crate::column::Source;
use crate::commit::attachments;
use crate::commit::writer::Writer;
use crate::error::{Result, corrupt};
use crate::os::mapping::{Access, WordExt};
use crate::read::reader::{Reader, column_of};
use crate::storage::Offset;
use crate::storage::block::Block;
use crate::storage::file::{HEAP_OFFSET, RING_PAGE_BYTES};
use crate::storage::index::Index;
use crate::storage::object::Object;
use crate::storage::space::extents;

macro_rules! require {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            return Err(corrupt!("its file is damaged: {}", format_args!($($cause)*)));
        }
    };
}

pub(crate) fn check(writer: &mut Writer) -> Result<()> {
    let definition = writer.definition()?.clone();
    let reader = Reader::new(writer.space.memory, &definition, &writer.root);
    require!(
        writer.root.chunks.span(reader.memory) == reader.rows,
        "its chunks do not add up to its rows"
    );
    let head = writer.space.table.control().head.current();
    require!(
        (head.root, head.tick) == (writer.root_offset, writer.root.tick),
        "its head and its root disagree"
    );
    check_memory(writer, reader)?;
    check_columns(reader)?;
    check_keys_and_order(writer, reader)
}

fn check_columns(reader: Reader) -> Result<()> {
    let definition = reader.definition;
    for (placed, positions) in reader.chunks(0..reader.rows) {
        let len = placed.index(placed.end());
        require!(
            len as u64 <= definition.structure.chunk_rows,
            "a chunk has {len} rows"
        );
        for (column, field) in definition.schema.fields().iter().enumerate() {
            let (source, name) = (column_of(placed.chunk, definition, column), field.name());
            require!(
                source.is_blank() || source.len(0) == len,
                "column {name:?} is not as long as its chunk"
            );
            let array = reader.copy_array(&placed, &positions, column)?;
            let valid = array.to_data().validate_full();
            valid.map_err(|error| corrupt!("its file is damaged: column {name:?}: {error}"))?;
            require!(
                definition.columns[column].takes_null || array.null_count() == 0,
                "column {name:?} has a null"
            );
        }
    }
    Ok(())
}

fn check_keys_and_order(writer: &Writer, reader: Reader) -> Result<()> {
    let (definition, root): (&Definition, _) = (reader.definition, &writer.root);
    if definition.kind == TableKind::Append {
        return Ok(());
    }
    let seed = writer.space.table.control().identity.hash_seed.get();
    let (mut bytes, mut before, spill) = (Vec::new(), Vec::new(), &mut Vec::new());
    for (position, row) in (0..).zip(reader.rows(0..reader.rows)) {
        std::mem::swap(&mut bytes, &mut before);
        bytes.clear();
        definition.layout.pack(&row, &mut bytes, spill);
        let packed = definition.layout.row(&bytes);
        if definition.kind == TableKind::Sorted && position > 0 {
            let order =
                definition.compare(&definition.layout.row(&before), packed, WHOLE_ORDER, spill);
            require!(
                order.is_lt() || order.is_eq() && definition.key().is_empty(),
                "row {position} is out of order"
            );
        }
        if definition.is_indexed {
            let found = reader.find(
                root,
                packed,
                definition.hash_key(&packed, seed, spill),
                spill,
            );
            let is_itself = found.is_some_and(|(it, _)| {
                (it.chunk.offset, it.index) == (row.chunk.offset, row.index)
            });
            require!(is_itself, "the key of row {position} does not lead to it");
        }
    }
    let segments = Index::at(reader.memory, root.index).segments();
    let count = segments.flat_map(|hints| hints.all()).count() as u64;
    require!(
        count
            == if definition.is_indexed {
                reader.rows
            } else {
                0
            },
        "its index has {count} hints for {} rows",
        reader.rows
    );
    Ok(())
}

/// Each allocation must be exactly one of: in the current version, the ring's, retired, or free.
fn check_memory(writer: &Writer, reader: Reader) -> Result<()> {
    let (space, root, memory) = (&writer.space, &writer.root, reader.memory);
    let chunks = || {
        reader
            .chunks(0..reader.rows)
            .map(|(placed, _)| placed.chunk)
    };
    let blocks = || {
        chunks()
            .flat_map(|chunk| chunk.block_slots())
            .map(|slot| slot.get())
    };
    let trees = [root.chunks, root.chunks_by_id, root.history];
    let twinned = (trees.into_iter().flat_map(|tree| tree.nodes(memory)))
        .chain(chunks().map(|chunk| chunk.offset))
        .chain([writer.root_offset]);
    let objects = twinned
        .flat_map(|offset| [offset, memory.get::<Object>(offset).link.get()])
        .chain([root.index, root.definition, root.policy, root.positions])
        .filter(|&offset| offset != 0)
        .chain(Index::at(memory, root.index).blocks())
        .chain(blocks())
        .chain(blocks().flat_map(|block| memory.get::<Block>(block).relatives(memory)))
        .chain(attachments::all(space.table).map(|(offset, _)| offset));
    let (ring, first_page) = (space.table.ring(Access::Write), root.ring_place.page());
    let next_page = |&page: &Offset| Some(ring.next(page).get()).filter(|&next| next != first_page);
    let all = (objects.flat_map(|offset| extents(memory, offset)))
        .chain(
            std::iter::successors(Some(first_page), next_page).map(|page| (page, RING_PAGE_BYTES)),
        )
        .chain(space.retired_extents())
        .chain(space.heap.free_extents());

    let (mut found, mut total, expected) = (Vec::new(), 0, space.heap.total_bytes());
    let backed = space.table.ledger().heap.backed_end();
    require!(expected < backed, "its heap is longer than its file");
    for (offset, bytes) in all {
        require!(bytes <= expected, "an object has {bytes} bytes");
        let bytes = crate::storage::heap::rounded(bytes);
        // Also ends the walk of a list that runs in a circle.
        total += bytes;
        require!(total <= expected, "more memory is in use than it has");
        memory.bytes(offset, bytes as usize);
        found.push(offset..offset + bytes);
    }
    require!(total == expected, "{} bytes have leaked", expected - total);
    found.sort_unstable_by_key(|extent| extent.start);
    let mut end = HEAP_OFFSET;
    for extent in found {
        require!(extent.start >= end, "byte {} is used twice", extent.start);
        end = extent.end;
    }
    Ok(())
}
