//! Views that are stored nowhere, such as a grid's sorted copy of a table.
//!
//! They have a thread of their own, so that sorting a large table holds up no stored view. To
//! them a stored view is a table like any other.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use ticktable::{Store, Subscription, Table, Waiter};
use ticktable_dataflow::Plan;
use ticktable_sql::{Error, ErrorKind, Result, STACK_BYTES};
use tokio::sync::watch;

use crate::circuit::{Circuit, Failure, doorbell};
use crate::compile;
use crate::errors::no_thread;

/// A view whose table has no name. The table is dropped with the last clone of this, and also
/// when its source is dropped or changes its columns.
#[derive(Clone)]
pub struct TemporaryView(Arc<Held>);

impl TemporaryView {
    /// Its rows, under its source's key.
    pub fn table(&self) -> Table {
        self.0.table.clone().read_only()
    }

    /// Why its table is not being kept up to date.
    pub fn error(&self) -> Option<String> {
        self.0.table.stale().ok().flatten()
    }
}

type Start = Option<Result<(), (ErrorKind, String)>>;

struct Held {
    query: LogicalPlan,
    store: Store,
    table: Table,
    start: watch::Receiver<Start>,
}

impl Drop for Held {
    fn drop(&mut self) {
        // The thread's next patrol finds it gone.
        let _ = self.store.discard(&self.table);
    }
}

/// The thread starts with the first view.
#[derive(Default)]
pub(crate) struct Temporaries(Mutex<Option<Office>>);

impl Temporaries {
    pub async fn view(&self, store: &Store, query: LogicalPlan) -> Result<TemporaryView> {
        let held = {
            let mut office = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            match &mut *office {
                Some(office) => office.hold(store, query)?,
                None => office.insert(Office::open(store)?).hold(store, query)?,
            }
        };
        let mut start = held.start.clone();
        let start = start.wait_for(Option::is_some).await.map(|it| it.clone());
        match start.ok().flatten().ok_or_else(thread_is_gone)? {
            Ok(()) => Ok(TemporaryView(held)),
            Err((kind, message)) => Err(Error::new(kind, message)),
        }
    }
}

struct Office {
    state: SessionState,
    held: Vec<Weak<Held>>,
    jobs: Sender<Job>,
    doorbell: Waiter,
}

impl Office {
    fn open(store: &Store) -> Result<Self> {
        let (bell, store) = (doorbell(store)?, store.clone());
        let (doorbell, (jobs, inbox)) = (bell.waiter(), mpsc::channel());
        let thread = thread::Builder::new().name("temporary views".into());
        let thread = thread.stack_size(STACK_BYTES);
        let spawned = thread.spawn(move || work(&store, &inbox, &bell));
        spawned.map_err(no_thread)?;
        Ok(Self {
            state: SessionStateBuilder::new().with_default_features().build(),
            held: Vec::new(),
            jobs,
            doorbell,
        })
    }

    fn hold(&mut self, store: &Store, query: LogicalPlan) -> Result<Arc<Held>> {
        self.held.retain(|held| held.strong_count() > 0);
        let mut all = self.held.iter().filter_map(Weak::upgrade);
        if let Some(held) = all.find(|it| it.query == query && is_live(&it.table)) {
            return Ok(held);
        }
        let plan = compile::plan(&query, &self.state)?;
        let [input] = plan.inputs() else {
            let message = "a temporary view reads one table";
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let source = store.table(&input.name)?;
        let table =
            store.create_unnamed(source.name(), compile::table_spec(&plan, source.key()?)?)?;
        let (started, start) = watch::channel(None);
        let job = Job {
            source_schema: source.schema()?,
            source,
            plan,
            table: table.clone(),
            started,
        };
        self.jobs.send(job).map_err(|_| thread_is_gone())?;
        self.doorbell.wake();
        let held = Arc::new(Held {
            query,
            store: store.clone(),
            table,
            start,
        });
        self.held.push(Arc::downgrade(&held));
        Ok(held)
    }
}

struct Job {
    source: Table,
    source_schema: SchemaRef,
    plan: Plan,
    table: Table,
    started: watch::Sender<Start>,
}

impl Job {
    fn start(&self, name: &str, circuit: &mut Circuit) -> Result<()> {
        // Both fail for a table that was dropped.
        self.table.settings()?;
        if *self.source.snapshot()?.schema() != self.source_schema {
            return Err(Error::new(
                ErrorKind::Conflict,
                "its source's columns changed",
            ));
        }
        let added = circuit.add(name, &self.plan, self.table.clone());
        added.map_err(Failure::into_error)
    }
}

fn work(store: &Store, inbox: &Receiver<Job>, bell: &Subscription) {
    let (mut circuit, mut running) = (Circuit::new(store.clone()), HashMap::new());
    loop {
        let is_busy = circuit.advance();
        circuit.patrol(false);
        let evicted = circuit.take_evicted();
        let evicted: Vec<Job> = evicted.iter().filter_map(|it| running.remove(it)).collect();
        for job in evicted.into_iter().chain(inbox.try_iter()) {
            // No table has a name with a slash.
            let name = format!("/{}", job.table.id());
            let outcome = job.start(&name, &mut circuit);
            let outcome = outcome.map_err(|error| (error.kind(), error.to_string()));
            let has_started = outcome.is_ok();
            job.started.send_replace(Some(outcome));
            if has_started {
                running.insert(name, job);
            } else {
                let _ = store.discard(&job.table);
            }
        }
        if !is_busy {
            circuit.wait(bell.waiter(), None);
        }
    }
}

fn is_live(table: &Table) -> bool {
    table.settings().is_ok()
}

fn thread_is_gone() -> Error {
    Error::new(
        ErrorKind::Internal,
        "the thread of temporary views has ended",
    )
}
