//! One host's rounds. Any host with news starts one, and every host takes part in each.
//!
//! In a round the hosts tell each other how far their sources have come, step the dataflow
//! together, and exchange what it put out. Only then does any of them commit, so each commit holds
//! the whole answer at the positions that it records.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use ticktable::{Store, Subscription, Version, wait_any};
use ticktable_dataflow::{Engine, Input};
use ticktable_sql::{Error, ErrorKind, Result};

use super::attendant::Attendant;
use super::tables::Planned;
use crate::circuit::{Mark, PATROL, Pace, Sink, Source, rows_of};
use crate::errors::refusal;

const ABSORB_EVERY: Duration = Duration::from_millis(5);
/// Of each source's commits, this much is kept while the views are built.
const ABSORBED_BYTES: usize = 1 << 30;

pub(super) struct Member<'a> {
    engine: &'a mut Engine,
    attendant: &'a Attendant,
    /// In the order of their names, as on every host.
    shares: Vec<Share>,
    sinks: Vec<Sink>,
}

/// This host's rows of a source.
struct Share {
    source: Source,
    /// For each host, how far the dataflow has come in its rows.
    marks: Vec<Rc<Mark>>,
    /// Whether it gives just the columns that the dataflow reads.
    is_selected: bool,
}

impl<'a> Member<'a> {
    /// Builds the views from snapshots, and commits the difference to their tables.
    pub fn start(
        engine: &'a mut Engine,
        attendant: &'a Attendant,
        store: &Store,
        views: &[Planned],
    ) -> Result<Self> {
        let inputs = views.iter().flat_map(|view| view.plan.inputs());
        let mut sources: BTreeSet<_> = inputs.map(|input| &*input.name).collect();
        sources.retain(|name| views.iter().all(|view| view.table.name() != *name));
        let sources = sources.into_iter().map(|name| {
            let table = store.table(name).map_err(Error::from);
            table.and_then(Source::open).map_err(|it| blame(name, &it))
        });
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let meanwhile = sources.iter().map(Source::subscribe);
        let mut meanwhile = meanwhile.collect::<Result<Vec<_>>>()?;
        let mut member = Self {
            shares: Vec::new(),
            sinks: Vec::new(),
            engine,
            attendant,
        };
        while_absorbing(&mut meanwhile, || {
            for source in sources {
                member.shares.push(Share::new(source, member.engine)?);
            }
            views.iter().try_for_each(|view| member.add(view))
        })?;
        for (share, updates) in member.shares.iter_mut().zip(meanwhile) {
            share.source.resume(updates);
        }
        attendant.announce_start();
        Ok(member)
    }

    fn add(&mut self, Planned { plan, table, .. }: &Planned) -> Result<()> {
        let find = |input: &Input| {
            let share = self.shares.iter().find(|it| it.name() == input.name);
            (share, self.sinks.iter().find(|it| it.name() == input.name))
        };
        let mut marks = Vec::new();
        for (share, sink) in plan.inputs().iter().map(find) {
            marks.extend(share.iter().flat_map(|share| &share.marks).cloned());
            marks.extend(sink.iter().flat_map(|sink| sink.marks()).cloned());
        }
        let contents = self.engine.create_view(table.name(), plan, &mut |input| {
            let (share, sink) = find(input);
            rows_of(input, share.map(|share| &share.source), sink)
        });
        let (contents, _held) = (contents.map_err(refusal)?, self.attendant.hold());
        let sink = Sink::start(table.clone(), marks, contents)?;
        self.sinks.push(sink);
        Ok(())
    }

    pub fn run(mut self, doorbell: &Subscription) -> Result<Infallible> {
        let mut next_patrol = Instant::now();
        loop {
            let is_busy = self.advance()?;
            let patrols = Instant::now() >= next_patrol;
            if patrols {
                next_patrol = Instant::now() + PATROL;
            }
            self.flush(patrols)?;
            if !is_busy {
                let retries = self.sinks.iter().filter_map(Sink::retry_at);
                let until = retries.fold(next_patrol, Instant::min);
                let sources = self.shares.iter_mut().map(|share| share.source.rest());
                let waiters: Vec<_> = sources.chain([doorbell.waiter()]).collect();
                let timeout = until.saturating_duration_since(Instant::now());
                wait_any(&waiters, Some(timeout));
            }
        }
    }

    /// Runs one round. False if no host has news.
    fn advance(&mut self) -> Result<bool> {
        let (mut has_news, mut ours) = (false, Vec::<(Version, bool)>::new());
        for share in &mut self.shares {
            let news = share.source.next(Pace::Merged);
            let news = news.map_err(|error| blame(share.name(), &error))?;
            // Only now, since subscribing again would lose what was absorbed during the build.
            if !std::mem::replace(&mut share.is_selected, true) {
                let columns = self.engine.columns_read(share.name());
                share.source.select(Some(columns))?;
            }
            has_news |= news.is_some();
            let changes = news.unwrap_or_default();
            ours.push((share.source.mark.version.get(), !changes.is_empty()));
            self.engine.feed(share.name(), changes).map_err(refusal)?;
        }
        if !has_news && !self.engine.is_awaited() {
            return Ok(false);
        }
        for (host, theirs) in self.engine.gather(ours).into_iter().enumerate() {
            for (share, (version, has_rows)) in self.shares.iter().zip(theirs) {
                share.marks[host].version.set(version);
                if has_rows {
                    self.engine.touch(share.name());
                }
            }
        }
        for output in self.engine.step() {
            if let Some(sink) = self.sinks.iter_mut().find(|it| it.name() == &*output.view) {
                sink.accept(output);
            }
        }
        Ok(true)
    }

    fn flush(&mut self, patrols: bool) -> Result<()> {
        let _held = self.attendant.hold();
        for sink in &mut self.sinks {
            sink.flush();
            if sink.is_lost() || patrols && !sink.is_intact() {
                let message = format!("someone else changed the table of {:?}", sink.name());
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        Ok(())
    }
}

impl Share {
    fn new(source: Source, engine: &mut Engine) -> Result<Self> {
        let all = engine.gather((source.mark.id.clone(), source.mark.version.get()));
        if BTreeSet::from_iter(all.iter().map(|(id, _)| id)).len() < all.len() {
            let name = source.table.name();
            let message = format!("two hosts have copies of one file as their table {name:?}");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let marks = all.into_iter().map(|(id, version)| Mark::new(id, version));
        Ok(Self {
            source,
            marks: marks.collect(),
            is_selected: false,
        })
    }

    fn name(&self) -> &str {
        self.source.table.name()
    }
}

/// A build waits for every view on every host. If a writer could lap us meanwhile, it would do so
/// in each build that followed too.
fn while_absorbing<T>(updates: &mut [Subscription], build: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_building, end) = mpsc::channel::<()>();
        scope.spawn(move || {
            while end.recv_timeout(ABSORB_EVERY) == Err(RecvTimeoutError::Timeout) {
                for updates in &mut *updates {
                    // The first poll meets the error again.
                    _ = updates.absorb(ABSORBED_BYTES);
                }
            }
        });
        build()
    })
}

fn blame(source: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("cannot follow {source:?}: {error}"))
}
