//! String and binary views. Long values lie in one data buffer, the heap, where no two rows share
//! bytes. A null is a view of zeroes.

use std::ops::Range;

use super::storage::Target;
use super::{Fit, Lane, Scratch, Sink, Source, bits};
use crate::{Result, limits};

pub(super) const VIEW_BYTES: usize = 16;
/// The longest value that lies in its view.
const INLINE_BYTES: usize = 12;
/// Dead bytes that are never worth a rewrite.
const SLACK_BYTES: usize = 1024;

/// The length, then either the value or its first four bytes, its buffer and its offset.
type View = [u8; VIEW_BYTES];

#[inline]
fn word(view: &View, index: usize) -> usize {
    u32::from_le_bytes(view.as_chunks().0[index]) as usize
}

/// The heap bytes of a view: none if its value is inline.
#[inline]
fn heap_span(view: &View) -> Range<usize> {
    let (len, at) = (word(view, 0), word(view, 3));
    if len <= INLINE_BYTES {
        0..0
    } else {
        at..at + len
    }
}

/// The view of `value`, which lies at `at` if it is long.
#[inline]
fn view_of(value: &[u8], at: usize) -> View {
    let mut view = [0; VIEW_BYTES];
    view[..4].copy_from_slice(&(value.len() as u32).to_le_bytes());
    if value.len() <= INLINE_BYTES {
        view[4..4 + value.len()].copy_from_slice(value);
    } else {
        view[4..8].copy_from_slice(&value[..4]);
        view[12..].copy_from_slice(&(at as u32).to_le_bytes());
    }
    view
}

/// The note of a view node: `used` in its low half and `dead` in its high half.
#[derive(Clone, Copy, Default)]
pub(super) struct Heap {
    pub used: usize,
    /// Bytes among the used that no row refers to any more.
    dead: usize,
}

impl Heap {
    #[inline]
    pub fn of(source: &impl Source, node: usize) -> Self {
        let note = source.note(node);
        Self {
            used: note as u32 as usize,
            dead: (note >> 32) as usize,
        }
    }

    #[inline]
    fn store(self, sink: &mut impl Sink, node: usize) {
        let note = (self.dead as u64) << 32 | self.used as u64;
        if sink.note(node) != note {
            sink.set_note(node, note);
        }
    }

    /// False too once the dead bytes outweigh all that a rewrite of `rows` rows would copy.
    #[inline]
    fn takes(self, bytes: usize, rows: usize) -> bool {
        self.used + bytes <= limits::BLOCK_BYTES
            && 2 * self.dead <= self.used + rows * VIEW_BYTES + SLACK_BYTES
    }
}

/// A node of views.
#[derive(Clone, Copy)]
pub(super) struct Views(pub usize);

impl Views {
    #[inline]
    fn all(self, source: &impl Source) -> &[View] {
        source.buffer(self.0, Lane::Values).as_chunks().0
    }

    #[inline]
    pub fn value(self, source: &impl Source, row: usize) -> &[u8] {
        let view = &self.all(source)[row];
        match word(view, 0) {
            len @ ..=INLINE_BYTES => &view[4..4 + len],
            _ => &source.heap(self.0, word(view, 2))[heap_span(view)],
        }
    }

    /// The heap that `rows` take.
    pub fn heap_bytes(self, source: &impl Source, rows: Range<usize>) -> usize {
        let views = self.all(source);
        rows.filter(|&row| bits::is_valid(source, self.0, row))
            .map(|row| heap_span(&views[row]).len())
            .sum()
    }

    #[inline]
    pub fn push(self, sink: &mut impl Sink, cell: Option<&[u8]>) -> Result<Fit> {
        let row = sink.len(self.0);
        fit!(self.set(sink, row, 0..0, cell));
        sink.set_len(self.0, row + 1);
        Ok(Fit::Done)
    }

    #[inline]
    pub fn overwrite(self, sink: &mut impl Sink, row: usize, cell: Option<&[u8]>) -> Result<Fit> {
        let old = heap_span(&self.all(sink)[row]);
        self.set(sink, row, old, cell)
    }

    /// Stores `cell` in a row that owns the heap bytes `old`, and reuses those if they suffice.
    #[inline]
    fn set(
        self,
        sink: &mut impl Sink,
        row: usize,
        old: Range<usize>,
        cell: Option<&[u8]>,
    ) -> Result<Fit> {
        let (node, value) = (self.0, cell.unwrap_or_default());
        let (mut heap, mut at) = (Heap::of(sink, node), old.start);
        if value.len() <= INLINE_BYTES {
            heap.dead += old.len();
        } else if value.len() <= old.len() {
            Target(node, Lane::Extra).replace(sink, at, value)?;
            heap.dead += old.len() - value.len();
        } else if heap.takes(value.len(), sink.len(node)) {
            at = heap.used;
            Target(node, Lane::Extra).write(sink, at, value)?;
            heap.used += value.len();
            heap.dead += old.len();
        } else {
            return Ok(Fit::Full);
        }
        heap.store(sink, node);
        Target(node, Lane::Values).replace(sink, row * VIEW_BYTES, &view_of(value, at))?;
        bits::set_valid(sink, node, row, cell.is_some())?;
        Ok(Fit::Done)
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let node = self.0;
        let (views_lane, heap_lane) = (Target(node, Lane::Values), Target(node, Lane::Extra));
        let (mut heap, added) = (Heap::of(sink, node), self.heap_bytes(from, rows.clone()));
        if heap.used + added > limits::BLOCK_BYTES {
            return Ok(Fit::Full);
        }
        let at = sink.len(node) * VIEW_BYTES;
        views_lane.make_room(sink, at, rows.len() * VIEW_BYTES)?;
        heap_lane.make_room(sink, heap.used, added)?;

        let staged = scratch.stage();
        staged.extend_from_slice(self.all(from)[rows.clone()].as_flattened());
        // Values that lie side by side in one buffer of the source are copied in one write.
        let (mut buffer, mut run) = (0, 0..0);
        let mut copy = |buffer, run: Range<usize>, end: usize| match run.len() {
            0 => Ok(()),
            len => heap_lane.write(sink, end - len, &from.heap(node, buffer)[run]),
        };
        for (row, view) in rows.clone().zip(staged.as_chunks_mut().0) {
            if !bits::is_valid(from, node, row) {
                *view = [0; VIEW_BYTES];
            }
            let span = heap_span(view);
            if span.is_empty() {
                continue;
            }
            if (word(view, 2), span.start) != (buffer, run.end) {
                copy(buffer, run, heap.used)?;
                (buffer, run) = (word(view, 2), span.clone());
            }
            run.end = span.end;
            view[8..].copy_from_slice(&((heap.used as u64) << 32).to_le_bytes());
            heap.used += span.len();
        }
        copy(buffer, run, heap.used)?;
        views_lane.write(sink, at, staged)?;
        heap.store(sink, node);
        bits::finish_range(sink, node, from, rows, scratch)?;
        Ok(Fit::Done)
    }

    /// Gives up the heap bytes of the rows from `len` on.
    pub fn release(self, sink: &mut impl Sink, len: usize) {
        if len == 0 {
            return Heap::default().store(sink, self.0);
        }
        let mut heap = Heap::of(sink, self.0);
        for span in self.all(sink)[len..sink.len(self.0)]
            .iter()
            .rev()
            .map(heap_span)
        {
            if span.end == heap.used {
                heap.used = span.start;
            } else {
                heap.dead += span.len();
            }
        }
        heap.store(sink, self.0);
    }
}
