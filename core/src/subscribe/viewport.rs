//! What a change to the table, or a move of the window, does to the rows within the window.

use std::ops::Range;
use std::sync::Arc;

use super::edit::{Edit, Run, carry, rows_in};
use super::merge::Merge;
use crate::read::pin::Pin;
use crate::read::rows::Origin;
use crate::read::selection::Bounds;

/// Up to this many rows that scroll in or out together are copied, so that the update holds no
/// pin.
const COPIED_ROWS: u64 = 1024;

/// Turns the merge's net edit of the table, which leads to `pin`, into one of the window.
pub(super) fn cut(merge: &mut Merge, pin: &Arc<Pin>, old: &Range<u64>, new: &Range<u64>) {
    let table = std::mem::take(&mut merge.edit);
    let stored = |position, len, first| Run {
        position,
        len,
        origin: Origin::Stored(pin.clone(), first),
        expired: false,
    };
    // Each piece of the old window that lasts: its new position, and in its origin its old one.
    let lasting = carry(
        &[stored(old.start, old.end - old.start, old.start)],
        &table.removed,
        &table.added,
    );

    let (mut scrolled_out, mut added, mut filled) = (Vec::new(), Vec::new(), new.start);
    for piece in lasting {
        let Origin::Stored(_, was_at) = piece.origin else {
            continue;
        };
        let [inside_from, inside_to] =
            [new.start, new.end].map(|edge| edge.clamp(piece.position, piece.end()));
        for outside in [piece.position..inside_from, inside_to..piece.end()] {
            if !outside.is_empty() {
                let position = was_at + (outside.start - piece.position) - old.start;
                scrolled_out.push(stored(position, outside.end - outside.start, outside.start));
            }
        }
        if inside_from < inside_to {
            added.push(stored(filled - new.start, inside_from - filled, filled));
            filled = inside_to;
        }
    }
    added.push(stored(filled - new.start, new.end - filled, filled));
    added.retain(|run| run.len > 0);

    merge.unshift(&pin.definition, &mut scrolled_out);
    let mut removed: Vec<Run> = table
        .removed
        .iter()
        .filter_map(|run| run.within(old))
        .collect();
    removed.append(&mut scrolled_out);
    removed.sort_by_key(|run| run.position);
    merge.copy_out(&pin.definition, &mut removed, COPIED_ROWS);
    merge.copy_out(&pin.definition, &mut added, COPIED_ROWS);
    merge.edit = Edit { removed, added };
}

/// The positions that `bounds` took before the merge's net edit, which must have no shifts.
pub(super) fn positions_before(
    merge: &mut Merge,
    pin: &Pin,
    bounds: Option<&Bounds>,
) -> Range<u64> {
    let (mut edit, definition) = (std::mem::take(&mut merge.edit), &*pin.definition);
    let rows = pin.root.rows + rows_in(&edit.removed) - rows_in(&edit.added);
    let positions = bounds.map_or(0..rows, |bounds| {
        merge.copy_out(definition, &mut edit.removed, u64::MAX);
        let removed = edit.removed.iter().filter_map(|run| match run.origin {
            Origin::Packed(offset) => Some(definition.layout.row(&merge.bytes[offset..])),
            Origin::Stored(..) => None,
        });
        let lasting_before = |end| {
            end - edit
                .added
                .iter()
                .filter_map(|run| run.within(&(0..end)))
                .map(|run| run.len)
                .sum::<u64>()
        };
        let now = bounds.positions(pin.reader());
        let start = lasting_before(now.start)
            + removed
                .clone()
                .filter(|row| bounds.is_before(definition, row))
                .count() as u64;
        let is_within =
            |row: &_| !bounds.is_before(definition, row) && !bounds.is_after(definition, row);
        start
            ..start
                + (lasting_before(now.end) - lasting_before(now.start))
                + removed.filter(is_within).count() as u64
    });
    merge.edit = edit;
    positions
}
