//! Bitmaps: the validity of any node, and the values of a boolean one.
//!
//! The spare bits of a new byte are ones, so appending a value to a column with nulls writes no
//! validity seven times out of eight.

use std::ops::Range;

use arrow_buffer::bit_chunk_iterator::UnalignedBitChunk;
use arrow_buffer::{bit_mask, bit_util};

use super::storage::{ONES, Target, ZEROES};
use super::{Lane, Scratch, Sink, Source};
use crate::Result;

#[inline]
pub(super) fn get(source: &impl Source, node: usize, lane: Lane, row: usize) -> bool {
    bit_util::get_bit(source.buffer(node, lane), source.origin(node, lane) + row)
}

#[inline]
pub(super) fn is_valid(source: &impl Source, node: usize, row: usize) -> bool {
    let bitmap = source.buffer(node, Lane::Validity);
    bitmap.is_empty() || bit_util::get_bit(bitmap, source.origin(node, Lane::Validity) + row)
}

pub(super) fn has_nulls(source: &impl Source, node: usize, rows: Range<usize>) -> bool {
    let bitmap = source.buffer(node, Lane::Validity);
    let start = source.origin(node, Lane::Validity) + rows.start;
    !bitmap.is_empty()
        && UnalignedBitChunk::new(bitmap, start, rows.len()).count_ones() < rows.len()
}

/// Changes one bit, or appends it.
#[inline]
pub(super) fn set(sink: &mut impl Sink, to: Target, row: usize, bit: bool) -> Result<()> {
    set_in_byte(sink, to, row / 8, 1 << (row % 8), bit)
}

#[inline]
fn set_in_byte(sink: &mut impl Sink, to: Target, at: usize, mask: u8, bit: bool) -> Result<()> {
    let old = sink.buffer(to.0, to.1).get(at).copied();
    let new = if bit {
        old.unwrap_or(0xFF) | mask
    } else {
        old.unwrap_or(0xFF) & !mask
    };
    if old == Some(new) {
        Ok(())
    } else {
        to.write(sink, at, &[new])
    }
}

/// Sets the bits of `rows`, which start at the node's length, to `bit`.
pub(super) fn fill(sink: &mut impl Sink, to: Target, rows: Range<usize>, bit: bool) -> Result<()> {
    let mut row = rows.start;
    while row < rows.end {
        let left = rows.end - row;
        if row.is_multiple_of(8) && left >= 8 {
            to.fill(sink, row / 8, left / 8, if bit { &ONES } else { &ZEROES })?;
            row += left / 8 * 8;
        } else {
            let count = left.min(8 - row % 8);
            set_in_byte(sink, to, row / 8, ((1 << count) - 1) << (row % 8), bit)?;
            row += count;
        }
    }
    Ok(())
}

/// Copies the bits of `rows` from the same buffer of another column, to follow the first `len`.
pub(super) fn extend(
    sink: &mut impl Sink,
    to: Target,
    len: usize,
    from: &impl Source,
    rows: Range<usize>,
    scratch: &mut Scratch,
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let Target(node, lane) = to;
    let (head, end) = (len % 8, len % 8 + rows.len());
    let staged = scratch.stage();
    staged.resize(end.div_ceil(8), 0);
    let start = from.origin(node, lane) + rows.start;
    bit_mask::set_bits(staged, from.buffer(node, lane), head, start, rows.len());

    let old = &sink.buffer(node, lane)[len / 8..];
    staged[0] |= old.first().unwrap_or(&0xFF) & ((1 << head) - 1);
    if !end.is_multiple_of(8) {
        staged[end / 8] |= 0xFF << (end % 8);
    }
    let same = staged
        .iter()
        .zip(old)
        .take_while(|(new, old)| new == old)
        .count();
    to.write(sink, len / 8 + same, &staged[same..])
}

/// Records whether a row, old or the next, holds a value.
#[inline]
pub(super) fn set_valid(sink: &mut impl Sink, node: usize, row: usize, valid: bool) -> Result<()> {
    if sink.buffer(node, Lane::Validity).is_empty() {
        if valid {
            return Ok(());
        }
        start_validity(sink, node)?;
    }
    set(sink, Target(node, Lane::Validity), row, valid)
}

/// Creates the validity of a node that has had no null so far.
#[cold]
fn start_validity(sink: &mut impl Sink, node: usize) -> Result<()> {
    Target(node, Lane::Validity).fill(sink, 0, sink.len(node).div_ceil(8), &ONES)
}

/// Ends the append of one row, whose value is in place.
#[inline]
pub(super) fn finish_row(sink: &mut impl Sink, node: usize, row: usize, valid: bool) -> Result<()> {
    set_valid(sink, node, row, valid)?;
    sink.set_len(node, row + 1);
    Ok(())
}

/// Ends the append of `count` values, which are in place.
pub(super) fn finish_values(sink: &mut impl Sink, node: usize, count: usize) -> Result<()> {
    let len = sink.len(node);
    if !sink.buffer(node, Lane::Validity).is_empty() {
        fill(sink, Target(node, Lane::Validity), len..len + count, true)?;
    }
    sink.set_len(node, len + count);
    Ok(())
}

/// Ends the append of `count` nulls, whose placeholders are in place.
pub(super) fn finish_nulls(sink: &mut impl Sink, node: usize, count: usize) -> Result<()> {
    let len = sink.len(node);
    if sink.buffer(node, Lane::Validity).is_empty() {
        start_validity(sink, node)?;
    }
    fill(sink, Target(node, Lane::Validity), len..len + count, false)?;
    sink.set_len(node, len + count);
    Ok(())
}

/// Ends the append of `rows` of another column, whose values are in place.
pub(super) fn finish_range(
    sink: &mut impl Sink,
    node: usize,
    from: &impl Source,
    rows: Range<usize>,
    scratch: &mut Scratch,
) -> Result<()> {
    if !has_nulls(from, node, rows.clone()) {
        return finish_values(sink, node, rows.len());
    }
    if sink.buffer(node, Lane::Validity).is_empty() {
        start_validity(sink, node)?;
    }
    let (len, target) = (sink.len(node), Target(node, Lane::Validity));
    extend(sink, target, len, from, rows.clone(), scratch)?;
    sink.set_len(node, len + rows.len());
    Ok(())
}
