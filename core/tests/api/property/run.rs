//! One run: a table, its model, its readers, and the steps that drive them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rand::prelude::*;
use ticktable::{
    Error, Settings, SnapshotOptions, SortColumn, SubscribeOptions, Table, TableSpec, Version,
    VersionRef,
};

use super::generate::Generator;
use super::model::{Change, State, Verb, schema_of};
use super::report::Report;
use super::snapshots::{Held, check_get, check_newest};
use super::subscriber::Subscriber;
use super::view::{Committed, Filter, History};
use super::{Plan, RING_BYTES};
use crate::support::TempStore;

pub struct Run<'a> {
    pub plan: &'a Plan,
    pub report: &'a mut Report,
    pub random: Generator,
    pub history: History,
    /// Opened apart, so that each meets what the other wrote.
    handles: [Table; 2],
    settings: Settings,
    tags: BTreeMap<String, Version>,
    oldest_kept: Version,
    held: Vec<Held>,
    subscribers: Vec<Subscriber>,
}

impl<'a> Run<'a> {
    pub fn play(plan: &'a Plan, seed: u64, report: &'a mut Report) {
        report.start(seed);
        let store = TempStore::new();
        let mut run = Self::create(&store, plan, seed, report);
        run.check_structure();
        if seed % 4 != 3 {
            let (options, filter) = (SubscribeOptions::default(), Filter::default());
            let subscriber = Subscriber::new(&run.table(), &run.history, options, filter, 1.0);
            run.subscribers.extend(subscriber);
        }
        for step in 1..=plan.steps {
            run.report.step = step;
            run.step();
        }
        run.read_subscribers(|_, _| usize::MAX);
        for held in std::mem::take(&mut run.held) {
            held.check(&mut run.random.rng, run.report);
        }
        run.subscribers.clear();
        run.commit_few_rows();
        run.table().check().unwrap();
        let ring_bytes = run.table().stats().unwrap().ring_bytes;
        assert!(
            ring_bytes <= 2 * RING_BYTES,
            "a ring of {ring_bytes} bytes for nobody"
        );
    }

    fn create(store: &TempStore, plan: &'a Plan, seed: u64, report: &'a mut Report) -> Self {
        let mut random = Generator::new(seed, plan.rows);
        let plain_columns = random.rng.random_range(1..=plan.plain_columns);
        let mut state = random.empty_table(plan.kind, plain_columns);
        let name = |id| state.column(id).name.clone();
        let mut settings = Settings::default();
        settings.ring_bytes = RING_BYTES;
        settings.time_column = state.roles.time.map(name);
        let order_by = state
            .roles
            .order_by
            .iter()
            .map(|&(id, descending)| match descending {
                true => SortColumn::descending(name(id)),
                false => SortColumn::ascending(name(id)),
            });
        let mut spec = TableSpec::new(schema_of(&state.columns))
            .key(state.roles.key.iter().copied().map(name))
            .order_by(order_by)
            .settings(settings.clone());
        let chunk_rows = plan
            .chunk_rows
            .get(seed as usize % plan.chunk_rows.len().max(1));
        if let Some(rows) = chunk_rows {
            spec = spec.chunk_rows(*rows as _);
        }
        report.table = format!(
            "{:?}, chunks of {chunk_rows:?}, {:?}",
            state.roles, state.columns
        );

        let empty = Committed {
            state: Rc::new(state.clone()),
            rows: Vec::new(),
        };
        let rows = if plan.is_large() || random.chance(0.5) {
            plan.rows
        } else {
            0
        };
        let fill = Change::Write(random.write(Verb::Append, rows, &state, &empty));
        let created = store.create_with("t", spec, |tx| fill.stage(tx, &state, &mut random.rng));
        state.apply(&fill).unwrap();
        let handles = [created, store.table("t")]
            .map(|table| table.unwrap().with_write_timeout(Some(Duration::ZERO)));
        let mut run = Self {
            plan,
            report,
            random,
            history: History::default(),
            handles,
            settings,
            tags: BTreeMap::new(),
            oldest_kept: 0,
            held: Vec::new(),
            subscribers: Vec::new(),
        };
        run.record(state);
        run
    }

    pub fn table(&mut self) -> Table {
        self.handles.choose(&mut self.random.rng).unwrap().clone()
    }

    fn step(&mut self) {
        let readers = self.plan.readers;
        match self.random.rng.random_range(0..100) {
            0..4 => self.configure(),
            4..7 => self.tag_or_untag(),
            7 if !self.plan.is_large() => {
                for _ in 0..self.random.rng.random_range(20..100) {
                    self.commit_few_rows();
                    self.read_subscribers(|s, _| if s.eagerness == 1.0 { usize::MAX } else { 0 });
                }
            }
            _ => self.commit(),
        }
        if self.random.chance(if self.subscribers.len() < readers {
            0.3
        } else {
            0.05
        }) {
            let table = self.table();
            self.subscribers.extend(Subscriber::random(
                &table,
                &self.history,
                &mut self.random.rng,
            ));
            if self.subscribers.len() > readers {
                self.subscribers
                    .remove(self.random.rng.random_range(1..=readers));
            }
        }
        for subscriber in &mut self.subscribers {
            if self.random.chance(0.1) {
                subscriber.move_viewport(&self.history, &mut self.random.rng);
            }
        }
        self.read_subscribers(
            |subscriber, rng| match rng.random_bool(subscriber.eagerness) {
                true if rng.random_bool(0.8) => usize::MAX,
                true => rng.random_range(1..4),
                false => 0,
            },
        );
        self.take_and_release_snapshots();
        self.get_some_keys();
        if self.random.chance(0.3) {
            self.check_structure();
        }
    }

    fn read_subscribers(&mut self, limit: impl Fn(&Subscriber, &mut StdRng) -> usize) {
        self.subscribers
            .retain_mut(|subscriber| match limit(subscriber, &mut self.random.rng) {
                0 => true,
                limit => subscriber.read(limit, &self.history, self.report),
            });
    }

    /// Makes a write, letting the subscribers that hold it back catch up if need be.
    pub fn unblocked<T>(
        &mut self,
        mut write: impl FnMut(&mut StdRng) -> ticktable::Result<T>,
    ) -> ticktable::Result<T> {
        match write(&mut self.random.rng) {
            Err(Error::Timeout(_)) if self.subscribers.iter().any(Subscriber::blocks_writers) => {
                self.report.reach("blocked writer");
                self.assert_unchanged();
                self.read_subscribers(|s, _| if s.blocks_writers() { usize::MAX } else { 0 });
                write(&mut self.random.rng)
            }
            result => result,
        }
    }

    /// Makes `state`, less what retention takes, the model's next version.
    pub fn record(&mut self, mut state: State) {
        state.expire(&self.settings);
        let version = self.history.0.len() as Version;
        self.report
            .log(format!("= version {version}, {} rows", state.rows.len()));
        let rows = check_newest(&self.table(), version, &state);
        self.history.0.push(Committed {
            state: Rc::new(state),
            rows,
        });
        self.forget_versions();
    }

    fn forget_versions(&mut self) {
        let oldest = (self.history.version() + 1).saturating_sub(self.settings.keep_versions);
        self.oldest_kept = self.oldest_kept.max(oldest);
    }

    pub fn assert_unchanged(&mut self) {
        let (table, newest) = (self.table(), self.history.newest());
        let rows = check_newest(&table, self.history.version(), &newest.state);
        assert!(rows == newest.rows, "rows moved without a commit");
    }

    /// A version that must be readable, with a tag if it needs one to be.
    pub fn kept_version(&mut self) -> (Version, Option<String>) {
        let rng = &mut self.random.rng;
        match self.tags.iter().choose(rng) {
            Some((tag, version)) if rng.random() => {
                (*version, rng.random::<bool>().then(|| tag.clone()))
            }
            _ => (
                rng.random_range(self.oldest_kept..=self.history.version()),
                None,
            ),
        }
    }

    fn configure(&mut self) {
        let mut state = self.history.newest().state.next();
        let (rng, rows) = (&mut self.random.rng, self.plan.rows as u64);
        let amount = rng
            .random_bool(0.8)
            .then(|| rng.random_range(rows / 4..rows * 2));
        match rng.random_range(0..3) {
            0 if !state.roles.is_keyed() && !state.roles.is_sorted() => {
                self.settings.keep_rows = amount
            }
            0 | 1 if state.roles.time.is_some() => {
                self.settings.keep_for = amount.map(Duration::from_millis);
            }
            _ => self.settings.keep_versions = *[1, 2, 5, 40].choose(rng).unwrap(),
        }
        self.report.log(format!("configure {:?}", self.settings));
        let (table, wanted) = (self.table(), self.settings.clone());
        let change = |settings: &mut Settings| {
            settings.keep_rows = wanted.keep_rows;
            settings.keep_for = wanted.keep_for;
            settings.keep_versions = wanted.keep_versions;
        };
        self.unblocked(|_| table.configure(change)).unwrap();
        state.expire(&self.settings);
        if state.events.expired.is_empty() {
            self.assert_unchanged();
            self.forget_versions();
        } else {
            self.record(state);
        }
    }

    fn tag_or_untag(&mut self) {
        let (table, name) = (
            self.table(),
            format!("tag{}", self.random.rng.random_range(0..3)),
        );
        if self.tags.contains_key(&name) && self.random.chance(0.6) {
            self.report.log(format!("untag {name}"));
            self.unblocked(|_| table.untag(&name)).unwrap();
            self.tags.remove(&name);
        } else {
            let version = self.random.chance(0.5).then(|| self.kept_version().0);
            self.report.log(format!("tag {version:?} as {name}"));
            self.unblocked(|_| table.tag(&name, version)).unwrap();
            self.tags
                .insert(name, version.unwrap_or(self.history.version()));
        }
        self.assert_unchanged();
    }

    fn take_and_release_snapshots(&mut self) {
        let (table, newest) = (self.table(), self.history.version());
        if self.random.chance(0.25) {
            let (version, named) = match self.kept_version() {
                _ if self.random.chance(0.6) => (newest, None),
                (version, Some(tag)) => (version, Some(VersionRef::Tag(tag))),
                (version, None) => (version, Some(VersionRef::Number(version))),
            };
            self.report
                .reach_if("snapshot of an old version", version < newest);
            let committed = self.history.at(version);
            self.held.push(Held::take(
                &table,
                (version, named),
                committed,
                &mut self.random.rng,
            ));
        }
        if self.held.len() > self.plan.readers || (!self.held.is_empty() && self.random.chance(0.1))
        {
            // The first is seldom released, so that some snapshots grow very old.
            let from = usize::from(self.held.len() > 1 && self.random.chance(0.9));
            let held = self
                .held
                .remove(self.random.rng.random_range(from..self.held.len()));
            self.report
                .reach_if("snapshot held for 20 commits", held.version + 20 <= newest);
            held.check(&mut self.random.rng, self.report);
        }
        let version = self
            .random
            .rng
            .random_range(newest.saturating_sub(50)..=newest);
        if version < self.oldest_kept && !self.tags.values().any(|tagged| *tagged == version) {
            let mut options = SnapshotOptions::default();
            options.version = Some(version.into());
            let found = table
                .snapshot_with(&options)
                .map(|snapshot| snapshot.version());
            assert!(
                matches!(found, Err(Error::NotFound(_))),
                "version {version}: {found:?}"
            );
        }
    }

    fn get_some_keys(&mut self) {
        let (table, newest) = (self.table(), self.history.newest());
        if newest.state.roles.is_keyed() {
            let before = self.history.at(self.history.version().saturating_sub(1));
            let unlikely = self.random.key(&newest.state);
            let known = [newest, before].map(|at| at.rows.choose_multiple(&mut self.random.rng, 3));
            for key in known
                .into_iter()
                .flatten()
                .map(|(key, _)| key)
                .chain([&unlikely])
            {
                check_get(&table, &newest.state, key);
            }
        }
    }

    fn check_structure(&mut self) {
        let (table, state) = (self.table(), &self.history.newest().state);
        table.check().unwrap();
        assert_eq!(table.tags().unwrap(), self.tags);
        let name = |id| state.column(id).name.clone();
        let key: Vec<_> = state.roles.key.iter().copied().map(name).collect();
        assert_eq!(table.key().unwrap(), key);
        assert_eq!(
            table.settings().unwrap().time_column,
            state.roles.time.map(name)
        );
        let stats = table.stats().unwrap();
        assert_eq!(stats.rows, state.rows.len() as u64);

        self.report.reach_if("several chunks", stats.chunks > 1);
        self.report.reach_if("over 64 chunks", stats.chunks > 64);
    }
}
