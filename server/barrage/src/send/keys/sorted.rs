//! The row keys of a sorted table, which must be in the order of the rows.
//!
//! Rows lie in blocks of consecutive keys, with wide gaps between the blocks:
//!
//! ```text
//! ....[ 512 rows ]..........[ 700 rows ]....[ 513 rows ]..........
//! ```
//!
//! An insert or a delete shifts the smaller side of one block. A full block is split into the gaps
//! around it. When those run out, the nearest blocks are spread evenly, and the more of them that
//! takes, the more room they are given, so that it happens seldom. All that is stored is a few
//! numbers a block.

use super::Rekeying;
use crate::wire::row_set::RowSet;
use crate::wire::shifts::Shift;

/// A new block has about this many rows, and one with over twice as many is split.
const BLOCK_ROWS: u64 = 512;
/// The keys within which a block may drift.
const SLOT_KEYS: u64 = 8 * BLOCK_ROWS;
/// From one slot to the next, where there is room.
const PITCH: u64 = 1 << 24;
/// Leaves room in both directions, within the integers that JavaScript holds exactly.
const ORIGIN: u64 = 1 << 52;
const KEYS: u64 = 2 * ORIGIN;

#[derive(Clone, Copy, Default)]
struct Block {
    slot: u64,
    first: u64,
    rows: u64,
}

/// Consecutive rows, and the first of their keys unless they are new.
#[derive(Clone, Copy)]
struct Piece {
    was: Option<u64>,
    rows: u64,
}

/// A block as it is to be.
struct Draft {
    index: usize,
    pieces: Vec<Piece>,
    /// How many of the old rows are accounted for.
    passed: u64,
}

/// A block while slots are given out.
struct Placing {
    old: Block,
    slot: Option<u64>,
    /// Empty if its rows are as they were.
    pieces: Vec<Piece>,
}

pub(crate) struct SortedKeys {
    /// At least one. Empty ones stay until the next split.
    blocks: Vec<Block>,
    /// A Fenwick tree of their rows.
    sums: Vec<u64>,
}

impl SortedKeys {
    pub fn new(rows: u64) -> Self {
        let count = rows.div_ceil(BLOCK_ROWS).max(1);
        let pitch = PITCH.min(ORIGIN / count);
        let block = |index| {
            let (slot, rows) = (
                ORIGIN + index * pitch,
                BLOCK_ROWS.min(rows - index * BLOCK_ROWS),
            );
            let first = slot + (SLOT_KEYS - rows) / 2;
            Block { slot, first, rows }
        };
        Self::of((0..count).map(block).collect())
    }

    fn of(blocks: Vec<Block>) -> Self {
        let mut sums: Vec<u64> = blocks.iter().map(|block| block.rows).collect();
        for index in 0..sums.len() {
            let sum = sums[index];
            if let Some(parent) = sums.get_mut(index | (index + 1)) {
                *parent += sum;
            }
        }
        Self { blocks, sums }
    }

    pub fn all(&self) -> RowSet {
        self.blocks
            .iter()
            .map(|it| it.first..it.first + it.rows)
            .collect()
    }

    pub fn at(&self, position: u64) -> u64 {
        let (index, offset) = self.locate(position);
        self.blocks[index].first + offset
    }

    /// The block of a position, and its place there. The end of the table is in the last block.
    fn locate(&self, mut position: u64) -> (usize, u64) {
        let mut index = 0;
        for step in (0..=self.sums.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(&rows) = self
                .sums
                .get(index + step - 1)
                .filter(|&&it| it <= position)
            {
                (index, position) = (index + step, position - rows);
            }
        }
        match self.blocks.get(index) {
            Some(_) => (index, position),
            None => (index - 1, self.blocks[index - 1].rows),
        }
    }

    /// `None`, with nothing changed, if the keys have run out.
    pub fn apply(&mut self, removed: &RowSet, added: &RowSet) -> Option<Rekeying> {
        let mut rekeying = Rekeying::default();
        let drafts = self.draft(removed, added, &mut rekeying.removed);
        if drafts.iter().any(|it| rows_in(&it.pieces) > 2 * BLOCK_ROWS) {
            self.split(drafts, &mut rekeying)?;
            return Some(rekeying);
        }
        for Draft { index, pieces, .. } in drafts {
            let old = self.blocks[index];
            let new = lay_out(old.slot, &pieces, &mut rekeying);
            self.blocks[index] = new;
            let mut node = index;
            while let Some(sum) = self.sums.get_mut(node) {
                (*sum, node) = (*sum + new.rows - old.rows, node | (node + 1));
            }
        }
        Some(rekeying)
    }

    /// The blocks that change, in order.
    fn draft(&self, removed: &RowSet, added: &RowSet, removed_keys: &mut RowSet) -> Vec<Draft> {
        let mut drafts = Vec::new();
        let (mut removed, mut added) = (removed.ranges().iter(), added.ranges().iter().peekable());
        let (mut rows_removed, mut rows_added) = (0, 0);
        loop {
            let going = removed.next();
            let lasting_before = going.map_or(u64::MAX, |range| range.start - rows_removed);
            while let Some(coming) = added.next_if(|it| it.start - rows_added <= lasting_before) {
                let rows = coming.end - coming.start;
                let draft = self.reach(&mut drafts, coming.start - rows_added + rows_removed);
                draft.pieces.push(Piece { was: None, rows });
                rows_added += rows;
            }
            let Some(mut going) = going.cloned() else {
                break;
            };
            rows_removed += going.end - going.start;
            while !going.is_empty() {
                let draft = self.reach(&mut drafts, going.start);
                let block = self.blocks[draft.index];
                let rows = (going.end - going.start).min(block.rows - draft.passed);
                removed_keys.push(block.first + draft.passed..block.first + draft.passed + rows);
                draft.passed += rows;
                going.start += rows;
            }
        }
        for draft in &mut drafts {
            self.keep(draft, self.blocks[draft.index].rows);
        }
        drafts
    }

    /// The draft for an old position, with the rows before that kept.
    fn reach<'a>(&self, drafts: &'a mut Vec<Draft>, position: u64) -> &'a mut Draft {
        let (index, offset) = self.locate(position);
        if drafts.last().is_none_or(|draft| draft.index != index) {
            let (pieces, passed) = Default::default();
            drafts.push(Draft {
                index,
                pieces,
                passed,
            });
        }
        let draft = drafts.last_mut().expect("one was just made");
        self.keep(draft, offset);
        draft
    }

    fn keep(&self, draft: &mut Draft, up_to: u64) {
        if up_to > draft.passed {
            let was = Some(self.blocks[draft.index].first + draft.passed);
            draft.pieces.push(Piece {
                was,
                rows: up_to - draft.passed,
            });
            draft.passed = up_to;
        }
    }

    fn split(&mut self, drafts: Vec<Draft>, rekeying: &mut Rekeying) -> Option<()> {
        let (mut placings, mut drafts) = (Vec::new(), drafts.into_iter().peekable());
        for (index, &old) in self.blocks.iter().enumerate() {
            let mut place = |slot, pieces| placings.push(Placing { old, slot, pieces });
            match drafts.next_if(|draft| draft.index == index) {
                Some(draft) if rows_in(&draft.pieces) > 2 * BLOCK_ROWS => {
                    cut(&draft.pieces)
                        .into_iter()
                        .for_each(|part| place(None, part));
                }
                Some(draft) if !draft.pieces.is_empty() => place(Some(old.slot), draft.pieces),
                None if old.rows > 0 => place(Some(old.slot), Vec::new()),
                _ => {}
            }
        }
        for index in 0..placings.len() {
            if placings[index].slot.is_none() {
                spread(&mut placings, index)?;
            }
        }
        let block = |Placing { old, slot, pieces }| {
            let whole = [Piece {
                was: Some(old.first),
                rows: old.rows,
            }];
            let pieces = if pieces.is_empty() {
                &whole[..]
            } else {
                &pieces
            };
            Some(lay_out(slot?, pieces, rekeying))
        };
        *self = Self::of(placings.into_iter().map(block).collect::<Option<_>>()?);
        Some(())
    }
}

fn rows_in(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.rows).sum()
}

/// Cuts the pieces into blocks of about one size.
fn cut(pieces: &[Piece]) -> Vec<Vec<Piece>> {
    let total = rows_in(pieces);
    let each = total.div_ceil(total / BLOCK_ROWS);
    let (mut blocks, mut done) = (vec![Vec::new(); total.div_ceil(each) as usize], 0);
    for &(mut piece) in pieces {
        while piece.rows > 0 {
            let rows = piece.rows.min(each - done % each);
            blocks[(done / each) as usize].push(Piece { rows, ..piece });
            piece.was = piece.was.map(|key| key + rows);
            (piece.rows, done) = (piece.rows - rows, done + rows);
        }
    }
    blocks
}

/// Gives slots to the first blocks without one, at `start`, and to as many neighbours as it takes.
fn spread(placings: &mut [Placing], mut start: usize) -> Option<()> {
    let mut end = start;
    loop {
        end += placings[end..]
            .iter()
            .take_while(|it| it.slot.is_none())
            .count();
        let count = (end - start) as u64;
        let left = placings[..start].last().and_then(|it| it.slot);
        let right = placings.get(end).and_then(|it| it.slot);
        let (origin, pitch) = match (left, right) {
            (Some(left), Some(right)) => (left, (right - left) / (count + 1)),
            (None, Some(right)) => (right.checked_sub((count + 1) * PITCH)?, PITCH),
            (left, None) => (left.unwrap_or(ORIGIN), PITCH),
        };
        if pitch >= (SLOT_KEYS * count).min(PITCH / 2) {
            for (placing, step) in placings[start..end].iter_mut().zip(1..) {
                placing.slot = Some(origin + step * pitch);
            }
            return (origin + count * pitch + SLOT_KEYS <= KEYS).then_some(());
        }
        start = start.saturating_sub(count as usize);
        end = placings.len().min(end + count as usize);
    }
}

/// Gives the pieces consecutive keys in a slot. The largest keeps its keys if it can.
fn lay_out(slot: u64, pieces: &[Piece], rekeying: &mut Rekeying) -> Block {
    let (mut rows, mut anchor) = (0, (0, None));
    for piece in pieces {
        if let Some(key) = piece.was.filter(|_| piece.rows > anchor.0) {
            anchor = (piece.rows, key.checked_sub(rows));
        }
        rows += piece.rows;
    }
    let fits = |first: &u64| slot <= *first && first + rows <= slot + SLOT_KEYS;
    let first = anchor
        .1
        .filter(fits)
        .unwrap_or(slot + (SLOT_KEYS - rows) / 2);
    let mut to = first;
    for piece in pieces {
        match piece.was {
            None => rekeying.added.push(to..to + piece.rows),
            Some(first) if first != to => {
                let last = first + piece.rows - 1;
                rekeying.shifts.push(Shift { first, last, to });
            }
            Some(_) => {}
        }
        to += piece.rows;
    }
    Block { slot, first, rows }
}
