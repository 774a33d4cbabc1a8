//! A subscription with random options, whose every update is held against the model.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::prelude::*;
use ticktable::{Error, OnLag, SubscribeOptions, Subscription, Table, Update, Version};

use super::RING_BYTES;
use super::cell::Cell;
use super::model::{Identity, schema_of};
use super::replica::{Bag, Delta, Replica};
use super::report::Report;
use super::view::{Committed, Filter, History, Slice, View};

pub struct Subscriber {
    subscription: Subscription,
    options: SubscribeOptions,
    filter: Filter,
    /// The chance of being polled after a step.
    pub eagerness: f64,
    /// None before the first snapshot.
    seen: Option<Seen>,
    /// The newest version at which it had nothing left to read.
    caught_up_at: Version,
    /// It asked to resume from a version that may be out of reach.
    resuming: bool,
    moved: bool,
    /// A lower bound on the bytes that it read from the ring since it was last lapped.
    ring_bytes_read: u64,
    /// An earlier update, which must not change while it is held.
    held: Option<(Update, Delta)>,
}

struct Seen {
    version: Version,
    view: View,
    replica: Replica,
}

impl Subscriber {
    /// None if it was rightly refused.
    pub fn random(table: &Table, history: &History, rng: &mut StdRng) -> Option<Self> {
        let newest = history.newest();
        let filter = Filter::random(rng, newest);
        let mut options = SubscribeOptions::default();
        options.columns = filter.column_names(&newest.state);
        options.rows = filter.rows.map(Slice::window);
        options.between = filter.bounds(&newest.state);
        options.on_lag = match rng.random_range(0..8) {
            0 | 1 => OnLag::Block,
            2 | 3 => OnLag::Error,
            _ => OnLag::Resync,
        };
        if rng.random_bool(0.3) {
            options.min_interval = Duration::from_micros(rng.random_range(1..1000));
        }
        if rng.random_bool(0.3) {
            let back = *[0, 1, 3, 10, 200].choose(rng).unwrap();
            options.since = Some(history.version().saturating_sub(back));
            options.since_table = rng.random::<bool>().then(|| table.id());
        }
        let eagerness = *[1.0, 0.5, 0.2, 0.05, 0.01].choose(rng).unwrap();
        Self::new(table, history, options, filter, eagerness)
    }

    pub fn new(
        table: &Table,
        history: &History,
        options: SubscribeOptions,
        filter: Filter,
        eagerness: f64,
    ) -> Option<Self> {
        let resuming = options.since.is_some_and(|since| since < history.version());
        let subscription = match table.subscribe_with(&options) {
            Err(Error::Lagged(_)) if resuming && !matches!(options.on_lag, OnLag::Resync) => {
                return None;
            }
            other => other.unwrap(),
        };
        let seen = options.since.map(|version| {
            let view = filter.view(history.at(version));
            let replica = Replica::new(&view.rows, has_positions(&filter, history));
            Seen {
                version,
                view,
                replica,
            }
        });
        Some(Self {
            subscription,
            caught_up_at: options.since.unwrap_or(history.version()),
            options,
            filter,
            eagerness,
            seen,
            resuming,
            moved: false,
            ring_bytes_read: 0,
            held: None,
        })
    }

    pub fn blocks_writers(&self) -> bool {
        matches!(self.options.on_lag, OnLag::Block)
    }

    pub fn move_viewport(&mut self, history: &History, rng: &mut StdRng) {
        if self.filter.rows.is_some() {
            let slice = Slice::random(rng, history.newest().rows.len());
            self.subscription.set_rows(Some(slice.window())).unwrap();
            self.filter.rows = Some(slice);
            self.moved = true;
        }
    }

    fn merges(&self) -> bool {
        self.filter.limits_rows() || !self.options.min_interval.is_zero()
    }

    /// One commit, however large, laps nobody.
    fn may_be_lapped(&self, history: &History) -> bool {
        let behind = history.span(self.caught_up_at, history.version());
        // Which rows a range had before a shift is known only to a subscription that saw them.
        let is_new = self.options.since == Some(self.caught_up_at);
        let lost_range = is_new
            && self.filter.between.is_some()
            && behind.iter().any(|commit| commit.state.events.shifted);
        self.resuming || lost_range || (!self.blocks_writers() && behind.len() > 1)
    }

    /// Reads up to `limit` updates. False once the subscription has ended with `Lagged`.
    pub fn read(&mut self, limit: usize, history: &History, report: &mut Report) -> bool {
        let at = self.seen.as_ref().map(|seen| seen.version);
        report.reader = format!(
            "subscriber at {at:?}: {:?}, {:?}",
            self.filter, self.options
        );
        for _ in 0..limit {
            match self.poll() {
                Ok(Some(update)) => self.accept(update, history, report),
                Ok(None) => {
                    self.assert_caught_up(history);
                    break;
                }
                Err(Error::Lagged(_)) => {
                    assert!(
                        !matches!(self.options.on_lag, OnLag::Resync),
                        "Lagged unasked"
                    );
                    assert!(self.may_be_lapped(history), "Lagged without cause");
                    report.reach("Lagged");
                    return false;
                }
                Err(error) => panic!("{error}"),
            }
        }
        report.reader.clear();
        true
    }

    fn poll(&mut self) -> ticktable::Result<Option<Update>> {
        let interval = self.options.min_interval;
        let update = self.subscription.poll(Some(Duration::ZERO))?.cloned();
        if update.is_some() || interval.is_zero() {
            return Ok(update);
        }
        std::thread::sleep(interval);
        Ok(self.subscription.poll(Some(Duration::ZERO))?.cloned())
    }

    fn assert_caught_up(&mut self, history: &History) {
        let seen = self.seen.as_mut().expect("a first update");
        if self.filter.is_everything() {
            assert_eq!(seen.version, history.version(), "a commit gave no update");
        } else {
            let view = self.filter.view(history.newest());
            assert_eq!(
                seen.view.columns, view.columns,
                "a schema change gave no update"
            );
            seen.replica.assert_equals(&view.rows);
            (seen.version, seen.view) = (history.version(), view);
        }
        (self.caught_up_at, self.resuming, self.moved) = (history.version(), false, false);
    }

    fn accept(&mut self, update: Update, history: &History, report: &mut Report) {
        let version = update.version();
        let (committed, delta) = (history.at(version), Delta::read(&update));
        report.reader += &format!(
            "\n  got version {version}, snapshot: {}",
            update.is_snapshot()
        );
        let view = self.filter.view(committed);
        assert_eq!(**update.schema(), schema_of(&view.columns));
        assert_eq!(
            update.table_rows(),
            committed.rows.len() as u64,
            "table_rows"
        );
        let place = |id: &_| view.columns.iter().position(|column| column.id == *id);
        let key: Option<Vec<_>> = committed.state.roles.key.iter().map(place).collect();
        let key = key.as_deref().filter(|key| !key.is_empty());

        let seen = self.seen.take();
        if let Some(seen) = &seen {
            assert!(version > seen.version || (self.moved && version == seen.version));
        }
        let mut replica = if update.is_snapshot() {
            assert!(delta.only_adds(), "a snapshot only adds");
            if let Some(seen) = seen {
                self.assert_snapshot_is_due(seen.version, version, history, report);
            }
            Replica::new(&[], has_positions(&self.filter, history))
        } else {
            let seen = seen.expect("the first update is a snapshot");
            assert_eq!(
                seen.view.columns, view.columns,
                "a schema change without a snapshot"
            );
            self.assert_pace(&seen, version, &delta, history);
            delta.assert_net(key, seen.view.rows.len());
            self.assert_same_rows_came_and_went(&seen, &view, version, &delta, history);
            self.note_what_was_reached(version - seen.version, &delta, report);
            seen.replica
        };
        replica.apply(&delta, key);
        replica.assert_equals(&view.rows);
        self.seen = Some(Seen {
            version,
            view,
            replica,
        });
        self.caught_up_at = self.caught_up_at.max(version);
        self.moved = false;

        if version.is_multiple_of(8)
            && let Some((update, then)) = self.held.replace((update, delta))
        {
            let now = Delta::read(&update);
            let parts = |delta: Delta| [delta.removed, delta.added, delta.previous, delta.modified];
            assert!(parts(now) == parts(then), "a held update changed");
        }
    }

    fn assert_snapshot_is_due(
        &mut self,
        from: Version,
        to: Version,
        history: &History,
        report: &mut Report,
    ) {
        if history
            .span(from, to)
            .iter()
            .any(|commit| commit.state.events.changed_schema)
        {
            return report.reach("snapshot after a schema change");
        }
        assert!(self.may_be_lapped(history), "a snapshot without cause");
        assert!(
            !matches!(self.options.on_lag, OnLag::Error),
            "a snapshot in place of Lagged"
        );
        report.reach(if self.resuming {
            "resume out of reach"
        } else {
            "lap"
        });
        self.ring_bytes_read = 0;
    }

    fn assert_pace(&self, seen: &Seen, version: Version, delta: &Delta, history: &History) {
        if !self.filter.is_everything() {
            let is_empty = delta.only_adds() && delta.added.is_empty();
            assert!(!is_empty, "an empty update for a filtered subscriber");
        }
        if !self.merges() {
            for skipped in history.span(seen.version, version).iter().rev().skip(1) {
                assert!(!self.filter.is_everything(), "a commit gave no update");
                seen.replica.assert_equals(&self.filter.view(skipped).rows);
            }
        }
    }

    /// The replica cannot tell a needless remove and add, or a wrong `expired`, but the model can.
    fn assert_same_rows_came_and_went(
        &self,
        seen: &Seen,
        view: &View,
        version: Version,
        delta: &Delta,
        history: &History,
    ) {
        let span = history.span(seen.version, version);
        let events = || span.iter().map(|commit| &commit.state.events);
        if events().all(|events| events.expired.is_empty()) {
            assert!(!delta.expired.contains(&true), "nothing expired");
        }
        let is_keyed = history.newest().state.roles.is_keyed();
        if events().any(|events| events.shifted || (events.rewritten && !is_keyed)) {
            return;
        }
        let staying: BTreeSet<_> = view.identities.iter().collect();
        let mut gone: Vec<_> = seen.view.identities.iter().zip(&seen.view.rows).collect();
        gone.retain(|(identity, _)| !staying.contains(identity));
        assert_eq!(delta.removed.len(), gone.len(), "rows removed");

        // A key may go several times in one span, for different reasons.
        let exits = |identity: &Identity| -> Vec<bool> {
            let holds = |commit: &Committed| commit.state.rows.contains_key(identity);
            let pairs = history.0[seen.version as usize..=version as usize].windows(2);
            let expired = |commit: &Committed| commit.state.events.expired.contains(identity);
            let exits =
                pairs.filter(|pair| expired(&pair[1]) || (holds(&pair[0]) && !holds(&pair[1])));
            exits.map(|pair| expired(&pair[1])).collect()
        };
        let flagged = delta
            .removed
            .iter()
            .zip(&delta.expired)
            .filter(|(_, flag)| **flag);
        let flagged = Bag::of(flagged.map(|(row, _)| row));
        gone.retain(|(identity, _)| exits(identity).contains(&true));
        flagged.assert_within(
            &Bag::of(gone.iter().map(|row| row.1)),
            "wrongly marked as expired",
        );
        // Over several commits, a row may have left the viewport or the range before it expired.
        if !self.filter.limits_rows() || (span.len() == 1 && !self.moved) {
            gone.retain(|(identity, _)| !exits(identity).contains(&false));
            Bag::of(gone.iter().map(|row| row.1)).assert_within(&flagged, "not marked as expired");
        }
    }

    fn note_what_was_reached(&mut self, commits: u64, delta: &Delta, report: &mut Report) {
        let interval = !self.options.min_interval.is_zero();
        report.reach_if("merged update", commits > 1 && interval);
        report.reach_if("moved viewport", self.moved);
        report.reach_if("update of a range", self.filter.between.is_some());
        report.reach_if("update of some columns", self.filter.columns.is_some());
        report.reach_if("resumed update", self.resuming);
        report.reach_if("expired row", delta.expired.contains(&true));
        report.reach_if("modified row", !delta.modified.is_empty());
        report.reach_if("shift", !delta.shifts.is_empty());
        let rows = [
            &delta.removed,
            &delta.added,
            &delta.previous,
            &delta.modified,
        ];
        let rows = rows.into_iter().flatten();
        let bytes: u64 = rows.flat_map(|row| row.iter()).map(Cell::least_bytes).sum();
        // Larger changes may lie outside the ring.
        if !self.merges() && bytes < RING_BYTES / 16 {
            self.ring_bytes_read += bytes;
            if self.ring_bytes_read > RING_BYTES {
                self.ring_bytes_read = 0;
                report.reach("ring wrap");
            }
        }
    }
}

fn has_positions(filter: &Filter, history: &History) -> bool {
    history.newest().state.roles.has_order() || filter.rows.is_some()
}
