//! Expiring rows, at the end of each commit.

use super::draft::{Draft, Telling};
use super::plan::Plan;
use crate::catalog::definition::{Definition, TableKind};
use crate::catalog::policy::Clock;
use crate::error::Result;
use crate::os::mapping::WordExt;
use crate::record::Fate;

impl Draft<'_, '_> {
    /// Where the policy shows every row, a draft that `may_defer` does not expire its own.
    #[inline]
    pub(super) fn expire(&mut self, plan: &mut Plan, may_defer: bool) -> Result<()> {
        let surplus = self
            .policy
            .keep_rows
            .map_or(0, |keep| self.root.rows.saturating_sub(keep));
        let timed = self.clock.zip(self.policy.keep_for);
        if surplus == 0 && timed.is_none() {
            return Ok(());
        }
        let definition = self.definition.clone();
        let may_defer = may_defer && self.policy.shows_every_row;
        let timed = timed.map(|(clock, keep_for)| {
            (
                clock,
                clock.cutoff(self.root.newest_time, self.now, keep_for),
            )
        });
        match (
            definition.kind,
            timed.filter(|&(_, cutoff)| self.root.oldest_time < cutoff),
        ) {
            (TableKind::Append, timed) => {
                let old = timed.map_or(0, |(clock, cutoff)| {
                    self.old_front(&definition, surplus, clock, cutoff)
                });
                let earlier_rows = match &self.telling {
                    Telling::Remaining(earlier) => earlier.end,
                    _ => 0,
                };
                match surplus.max(old) {
                    count if may_defer && count > earlier_rows => self.defer_expiry(),
                    count => self.expire_front(&definition, count),
                }
            }
            (_, Some((_, cutoff))) if may_defer && self.written_since < cutoff => {
                self.defer_expiry()
            }
            (_, Some((clock, cutoff))) => self.expire_anywhere(&definition, plan, clock, cutoff),
            _ => Ok(()),
        }
    }

    #[cold]
    fn defer_expiry(&mut self) -> Result<()> {
        self.buffers.owes_expiry = true;
        Ok(())
    }

    /// Where the old rows that follow `from` end. Rows with no time go with the old rows after
    /// them.
    fn old_front(&self, definition: &Definition, from: u64, clock: Clock, cutoff: i64) -> u64 {
        let rows = (from + 1..).zip(self.reader(definition).rows(from..self.root.rows));
        let timed = rows.filter_map(|(end, row)| Some((end, clock.time_of(&row)?)));
        timed
            .take_while(|&(_, time)| time < cutoff)
            .last()
            .map_or(0, |(end, _)| end)
    }

    /// Looks only into the chunks whose bound says they may hold an old row, and tightens it.
    fn expire_anywhere(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        clock: Clock,
        cutoff: i64,
    ) -> Result<()> {
        plan.clear();
        let (reader, mut bytes) = (self.reader(definition), Vec::new());
        self.root.oldest_time = i64::MAX;
        self.written_since = i64::MAX;
        for (placed, positions) in reader.chunks(0..reader.rows) {
            let bound = &placed.chunk.header.oldest_time;
            if (bound.get() as i64) < cutoff {
                let mut oldest = i64::MAX;
                for position in positions {
                    let row = placed.row(definition, position);
                    match clock.time_of(&row) {
                        Some(time) if time < cutoff => {
                            self.root.expired_rows += 1;
                            self.plan_removal(plan, &row, position, &mut bytes)
                        }
                        time => oldest = oldest.min(time.unwrap_or(i64::MAX)),
                    }
                }
                self.space.make_room()?;
                self.space.journal.set(bound, oldest as u64);
            }
            self.root.oldest_time = self.root.oldest_time.min(bound.get() as i64);
        }
        self.carry_out(definition, plan, &mut bytes, Fate::Expired)
    }

    /// Finds the bounds of the time column afresh. `newest` is the latest time seen before, and
    /// the clock that it is by.
    pub(super) fn survey_times(
        &mut self,
        definition: &Definition,
        newest: Option<(i64, Clock)>,
    ) -> Result<()> {
        (self.root.oldest_time, self.root.newest_time) = (i64::MAX, i64::MIN);
        let Some(clock) = self.clock else {
            return Ok(());
        };
        if let Some((time, by)) = newest.filter(|&(time, _)| time != i64::MIN) {
            self.root.newest_time = clock.convert(time, by);
        }
        let reader = self.reader(definition);
        for (placed, positions) in reader.chunks(0..reader.rows) {
            self.written_since = i64::MAX;
            reader
                .rows(positions)
                .filter_map(|row| clock.time_of(&row))
                .for_each(|time| self.note_time(time));
            self.space.make_room()?;
            self.space
                .journal
                .set(&placed.chunk.header.oldest_time, self.written_since as u64);
        }
        Ok(())
    }
}
