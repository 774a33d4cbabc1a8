//! Sources, a dataflow and sinks, driven by one thread.
//!
//! A round takes whole commits from each source, steps the dataflow once, and makes at most one
//! commit to each view. So no view shows half a commit, and after a round all agree on the
//! versions that they reflect.
//!
//! There is one way to recover from anything: the views concerned are *evicted*. Whoever owns the
//! circuit adds them again, and their tables then get only the difference.

mod backlog;
mod shifts;
mod sink;
mod source;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use ticktable::{Store, Subscription, Table, TableSpec, Waiter, wait_any};
use ticktable_dataflow::{self as dataflow, Changes, Engine, Input, Output, Plan, StateSize};
use ticktable_sql::{Error, ErrorKind, Result};

pub(crate) use self::sink::{Sink, halt, is_trying};
pub(crate) use self::source::{Mark, Pace, Source};
use crate::errors::refusal;

/// How soon it is noticed that someone else wrote to an idle view's table, or dropped it.
pub(crate) const PATROL: Duration = Duration::from_millis(500);

struct View {
    name: String,
    /// The sources and views that its query names.
    inputs: Vec<String>,
    sink: Sink,
}

pub(crate) struct Circuit {
    store: Store,
    engine: Engine,
    sources: Vec<Source>,
    /// Each comes after those that it reads.
    views: Vec<View>,
    evicted: Vec<String>,
    next_patrol: Instant,
    /// Whether each source gives just the columns that the dataflow reads.
    is_selected: bool,
}

/// Why a view could not be added.
pub(crate) enum Failure {
    Refused(Error),
    /// Every other view was evicted over it, so it had better not be tried again.
    Panicked(String),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

impl Failure {
    pub fn into_error(self) -> Error {
        match self {
            Self::Refused(error) => error,
            Self::Panicked(message) => Error::new(ErrorKind::Internal, message),
        }
    }
}

impl Circuit {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            engine: Engine::new(),
            sources: Vec::new(),
            views: Vec::new(),
            evicted: Vec::new(),
            next_patrol: Instant::now(),
            is_selected: true,
        }
    }

    /// Runs one round. False if no source had news.
    pub fn advance(&mut self) -> bool {
        let (mut news, mut lost) = (Vec::new(), Vec::new());
        let is_selected = std::mem::replace(&mut self.is_selected, true);
        for source in &mut self.sources {
            let selected = match is_selected {
                true => Ok(()),
                false => source.select(Some(self.engine.columns_read(source.table.name()))),
            };
            match selected.and_then(|()| source.next(Pace::Merged)) {
                Ok(Some(changes)) => news.push((source.table.clone(), changes)),
                Ok(None) => {}
                Err(_) => lost.push(source.table.name().to_owned()),
            }
        }
        lost.iter().for_each(|name| self.lose_source(name));
        let has_news = !news.is_empty();
        self.step(news);
        has_news
    }

    fn step(&mut self, news: Vec<(Table, Vec<Changes>)>) {
        if !news.is_empty() {
            let outputs = self.guarded(|engine, _, _| {
                for (table, changes) in news {
                    engine.feed(table.name(), changes)?;
                }
                let outputs = engine.step();
                outputs.iter().for_each(fault_point);
                Ok::<_, dataflow::Error>(outputs)
            });
            let Ok(Ok(outputs)) = outputs else {
                return self.evict_all();
            };
            for output in outputs {
                let view = self.views.iter_mut().find(|it| it.name == *output.view);
                // Rows go out first. The views that only note a version can wait for them.
                if let Some(sink) = view.map(|view| &mut view.sink)
                    && sink.accept(output)
                {
                    sink.flush();
                }
            }
        }
        self.views.iter_mut().for_each(|view| view.sink.flush());
        while let Some(view) = self.views.iter().find(|view| view.sink.is_lost()) {
            self.evict(&view.name.clone());
        }
    }

    /// Builds a view from the present rows of its inputs, and brings `table` into line with it.
    /// An input that is not a view of this circuit is a table of the store.
    pub fn add(&mut self, name: &str, plan: &Plan, table: Table) -> Result<(), Failure> {
        self.lose_source(name);
        self.is_selected = false;
        let inputs: Vec<_> = plan.inputs().iter().map(|it| it.name.clone()).collect();
        let sources: Vec<_> = inputs.iter().filter(|it| !self.has(it)).collect();
        for source in sources {
            self.pin(source)?;
        }
        let marks = self.marks_beneath(&inputs)?;
        let contents = self.guarded(|engine, sources, views| {
            let contents = engine.create_view(name, plan, &mut |input| {
                let source = sources.iter().find(|it| it.table.name() == input.name);
                let view = views.iter().find(|it| it.name == input.name);
                rows_of(input, source, view.map(|view| &view.sink))
            });
            contents.inspect(fault_point)
        });
        let contents = contents.map_err(Failure::Panicked)?.map_err(refusal)?;
        let sink = Sink::start(table, marks, contents).inspect_err(|_| self.drop_dataflow(name))?;
        let name = name.to_owned();
        self.views.push(View { name, inputs, sink });
        Ok(())
    }

    /// Holds a snapshot of a source at just the version that the dataflow has. It is held until
    /// the next round, so views that are added together all start from it.
    fn pin(&mut self, name: &str) -> Result<()> {
        if let Some(source) = self.sources.iter_mut().find(|it| it.table.name() == name) {
            if let Ok(changes) = source.pin() {
                let news = vec![(source.table.clone(), changes)];
                self.step(news);
                return Ok(());
            }
            self.lose_source(name);
        }
        self.sources.push(Source::open(self.store.table(name)?)?);
        Ok(())
    }

    fn marks_beneath(&self, inputs: &[String]) -> Result<Vec<Rc<Mark>>> {
        let mut marks: Vec<Rc<Mark>> = Vec::new();
        for input in inputs {
            let source = self.sources.iter().find(|it| it.table.name() == input);
            let beneath = match (source, self.sink(input)) {
                (Some(source), _) => std::slice::from_ref(&source.mark),
                (None, Some(sink)) => sink.marks(),
                (None, None) => {
                    let message = format!("the view {input:?}, which it reads, is being rebuilt");
                    return Err(Error::new(ErrorKind::Conflict, message));
                }
            };
            marks.extend_from_slice(beneath);
        }
        Ok(marks)
    }

    /// Removes a view, or the readers of a source, and all that is built on them.
    pub fn evict(&mut self, name: &str) {
        let reads_it = |view: &&View| view.inputs.iter().any(|input| input == name);
        while let Some(reader) = self.views.iter().find(reads_it) {
            self.evict(&reader.name.clone());
        }
        if let Some(at) = self.views.iter().position(|view| view.name == name) {
            self.evicted.push(self.views.remove(at).name);
            self.drop_dataflow(name);
        }
        self.next_patrol = Instant::now();
    }

    fn drop_dataflow(&mut self, name: &str) {
        self.is_selected = false;
        if let Ok(Err(_)) = self.guarded(|engine, _, _| engine.drop_view(name)) {
            self.evict_all();
        }
    }

    fn lose_source(&mut self, name: &str) {
        if let Some(at) = self.sources.iter().position(|it| it.table.name() == name) {
            self.sources.remove(at);
            self.evict(name);
        }
    }

    /// For when the dataflow can no longer be trusted.
    fn evict_all(&mut self) {
        let names = self.views.drain(..).map(|view| view.name);
        self.evicted.extend(names);
        let broken = std::mem::replace(&mut self.engine, Engine::new());
        let _ = catch_unwind(AssertUnwindSafe(|| drop(broken)));
    }

    fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Engine, &[Source], &[View]) -> T,
    ) -> Result<T, String> {
        let work = AssertUnwindSafe(|| work(&mut self.engine, &self.sources, &self.views));
        catch_unwind(work).map_err(|panic| {
            self.evict_all();
            format!("its dataflow failed: {}", panic_message(&*panic))
        })
    }

    pub fn take_evicted(&mut self) -> Vec<String> {
        std::mem::take(&mut self.evicted)
    }

    /// Evicts the views whose tables were tampered with, and lets go of unread sources. It does
    /// so only now and then, unless `now`, and says whether it did.
    pub fn patrol(&mut self, now: bool) -> bool {
        if !now && Instant::now() < self.next_patrol {
            return false;
        }
        while let Some(view) = self.views.iter().find(|view| !view.sink.is_intact()) {
            self.evict(&view.name.clone());
        }
        let inputs = || self.views.iter().flat_map(|view| &view.inputs);
        self.sources
            .retain(|source| inputs().any(|input| input == source.table.name()));
        self.next_patrol = Instant::now() + PATROL;
        true
    }

    /// Sleeps until a round may have something to do, or `other` has, or it is `until`.
    pub fn wait(&mut self, other: Waiter, until: Option<Instant>) {
        if !self.evicted.is_empty() {
            return;
        }
        let patrol =
            (!self.sources.is_empty() || !self.views.is_empty()).then_some(self.next_patrol);
        let retries = self.views.iter().filter_map(|view| view.sink.retry_at());
        let until = retries.chain(patrol).chain(until).min();
        let sources = self.sources.iter_mut().map(Source::rest);
        let waiters: Vec<_> = sources.chain([other]).collect();
        let timeout = until.map(|until| until.saturating_duration_since(Instant::now()));
        wait_any(&waiters, timeout);
    }

    fn sink(&self, name: &str) -> Option<&Sink> {
        let view = self.views.iter().find(|view| view.name == name);
        view.map(|view| &view.sink)
    }

    pub fn has(&self, name: &str) -> bool {
        self.sink(name).is_some()
    }

    /// What keeps a view's changes from being committed.
    pub fn obstacle(&self, name: &str) -> Option<&ticktable::Error> {
        self.sink(name)?.obstacle()
    }

    pub fn state_size(&self, name: &str) -> Option<StateSize> {
        self.engine.state_size(name)
    }

    /// Goes on with another handle to a view's table.
    pub fn set_table(&mut self, name: &str, table: Table) {
        if let Some(view) = self.views.iter_mut().find(|view| view.name == name) {
            view.sink.set_table(table);
        }
    }
}

/// The rows of an input as the dataflow knows them.
pub(crate) fn rows_of(
    input: &Input,
    source: Option<&Source>,
    view: Option<&Sink>,
) -> Result<Vec<Changes>, dataflow::Error> {
    let rows = match (source, view) {
        (Some(source), _) => source.rows(),
        (None, Some(view)) => view.rows(),
        (None, None) => return Err(dataflow::Error::Unknown(input.name.clone())),
    };
    rows.map_err(|error| datafusion::error::DataFusionError::External(error.into()).into())
}

/// A thread that sleeps on subscriptions is woken through the waiter of this one.
pub(crate) fn doorbell(store: &Store) -> Result<Subscription> {
    let schema = Schema::new(vec![Field::new("ring", DataType::Boolean, true)]);
    let table = store.create_unnamed("doorbell", TableSpec::new(schema))?;
    let mut bell = table.subscribe()?;
    // Its first update would keep it ringing.
    bell.poll(None)?;
    Ok(bell)
}

/// No query is known to make the dataflow panic, so tests name a view whose rows do.
fn fault_point(output: &Output) {
    if cfg!(debug_assertions) && !output.changes.diffs.is_empty() {
        let doomed = std::env::var_os("TICKTABLE_PANIC_IN_VIEW");
        assert!(
            doomed.is_none_or(|view| view != *output.view),
            "a test asked for this"
        );
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
    message.unwrap_or("a panic with no message")
}
