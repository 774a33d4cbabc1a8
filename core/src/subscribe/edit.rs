//! Edits by position, and how two make one.

use std::ops::Range;

use crate::buffers::recycle;
use crate::read::rows::Origin;

/// Consecutive rows at a position.
#[derive(Clone)]
pub(super) struct Run {
    pub position: u64,
    pub len: u64,
    pub origin: Origin,
    pub expired: bool,
}

impl Run {
    #[inline]
    pub fn packed(position: u64, offset: usize, expired: bool) -> Self {
        Self {
            position,
            len: 1,
            origin: Origin::Packed(offset),
            expired,
        }
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.position + self.len
    }

    /// Its rows at `positions`, moved to start at `to`.
    pub fn part(&self, positions: Range<u64>, to: u64) -> Self {
        let mut origin = self.origin.clone();
        if let Origin::Stored(_, first) = &mut origin {
            *first += positions.start - self.position;
        }
        Self {
            position: to,
            len: positions.end - positions.start,
            origin,
            expired: self.expired,
        }
    }

    /// What of it lies within `range`, counted from the start of that.
    pub fn within(&self, range: &Range<u64>) -> Option<Self> {
        let shared = self.position.max(range.start)..self.end().min(range.end);
        (!shared.is_empty()).then(|| self.part(shared.clone(), shared.start - range.start))
    }
}

/// Rows to remove from their old positions, and rows to add at their new ones. Both ascend.
#[derive(Default)]
pub(super) struct Edit {
    pub removed: Vec<Run>,
    pub added: Vec<Run>,
}

impl Edit {
    #[inline]
    pub fn runs(&self) -> usize {
        self.removed.len() + self.added.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        recycle(&mut self.removed);
        recycle(&mut self.added);
    }

    #[inline]
    pub fn sort(&mut self) {
        self.removed.sort_unstable_by_key(|run| run.position);
        self.added.sort_unstable_by_key(|run| run.position);
    }

    /// This edit and then `next`, as one. A row that one adds and the other removes is in neither.
    pub fn then(&self, next: &Edit) -> Edit {
        let mut both = Edit {
            removed: carry(&next.removed, &self.added, &self.removed),
            added: carry(&self.added, &next.removed, &next.added),
        };
        both.removed.extend_from_slice(&self.removed);
        both.added.extend_from_slice(&next.added);
        // Each is two ascending stretches, which the stable sort merges in one pass.
        both.removed.sort_by_key(|run| run.position);
        both.added.sort_by_key(|run| run.position);
        both
    }
}

/// Where `runs` end up when the rows at `gone` are taken out, theirs included, and others are
/// then put in at `come`.
pub(super) fn carry(runs: &[Run], gone: &[Run], come: &[Run]) -> Vec<Run> {
    let mut carried = Vec::with_capacity(runs.len() + come.len());
    let (mut gone, mut come) = (gone.iter().peekable(), come.iter().peekable());
    let (mut gone_before, mut come_before) = (0, 0);
    for run in runs {
        let mut at = run.position;
        while at < run.end() {
            while let Some(passed) = gone.next_if(|it| it.end() <= at) {
                gone_before += passed.len;
            }
            let mut end = run.end();
            match gone.peek() {
                Some(next) if next.position <= at => {
                    at = next.end();
                    continue;
                }
                Some(next) => end = end.min(next.position),
                None => {}
            }
            while let Some(passed) =
                come.next_if(|it| it.position <= at - gone_before + come_before)
            {
                come_before += passed.len;
            }
            let to = at - gone_before + come_before;
            if let Some(next) = come.peek() {
                end = end.min(at + (next.position - to));
            }
            carried.push(run.part(at..end, to));
            at = end;
        }
    }
    carried
}

pub(super) fn rows_in(runs: &[Run]) -> u64 {
    runs.iter().map(|run| run.len).sum()
}
