//! The thread that makes a circuit run what the catalog defines.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, Instant};

use ticktable::{Store, Table};
use ticktable_dataflow::Plan;
use ticktable_sql::{Engine, Error, ErrorKind, Result, STACK_BYTES, Session, SessionOptions};
use tokio::runtime::Runtime;

use crate::circuit::{Circuit, Failure, halt, panic_message};
use crate::cluster::{UNATTENDED, halt_unattended};
use crate::compile;
use crate::errors::no_thread;
use crate::retry::Retry;
use crate::stored::catalog::{Catalog, Definition, FORMAT, Stage};
use crate::stored::locks::Candidacy;
use crate::stored::status::{Board, Report};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub(crate) fn spawn(engine: Engine, catalog: Catalog) -> Result<()> {
    let candidacy = Candidacy::announce(engine.store())?;
    let keep = move || -> Result<Infallible> {
        candidacy.win(engine.store())?;
        Keeper::new(&engine, catalog.clone())?.run()
    };
    let thread = thread::Builder::new().name("views".into());
    let spawned = thread.stack_size(STACK_BYTES).spawn(move || {
        let mut said = String::new();
        loop {
            let cause = match catch_unwind(AssertUnwindSafe(&keep)) {
                Ok(Err(error)) => error.to_string(),
                Err(panic) => panic_message(&*panic).into(),
            };
            if cause != said {
                eprintln!("ticktable: cannot keep the views, and will try again: {cause}");
                said = cause;
            }
            thread::sleep(RESTART_PAUSE);
        }
    });
    spawned.map(drop).map_err(no_thread)
}

struct Kept {
    definition: Definition,
    /// When to start it. `None` if it runs, or never will.
    retry: Option<Retry>,
    /// Why it did not start.
    reason: Option<String>,
    /// Then it is not started again, and a retry only says so where that failed.
    has_panicked: bool,
}

struct Keeper {
    store: Store,
    session: Session,
    runtime: Runtime,
    catalog: Catalog,
    circuit: Circuit,
    /// Oldest first, so that each starts after those that it reads.
    views: Vec<Kept>,
    /// Another process keeps these, so here they are sources.
    on_cluster: Vec<Definition>,
    board: Board,
}

impl Keeper {
    fn new(engine: &Engine, catalog: Catalog) -> Result<Self> {
        Ok(Self {
            store: engine.store().clone(),
            session: engine.session(SessionOptions::default()),
            runtime: compile::runtime()?,
            catalog,
            circuit: Circuit::new(engine.store().clone()),
            views: Vec::new(),
            on_cluster: Vec::new(),
            board: Board::default(),
        })
    }

    fn run(mut self) -> Result<Infallible> {
        let mut definitions = self.catalog.table()?.subscribe()?;
        // In case their process was killed along with its server.
        _ = halt_unattended(&self.store, &self.catalog, UNATTENDED);
        loop {
            let is_busy = self.circuit.advance();
            let mut is_redefined = false;
            while definitions.poll(Some(Duration::ZERO))?.is_some() {
                is_redefined = true;
            }
            if is_redefined {
                self.read_catalog()?;
            }
            let has_patrolled = self.circuit.patrol(is_redefined);
            if has_patrolled {
                self.evict_readers_of_stale_cluster_views();
            }
            if self.start_those_due() || has_patrolled {
                self.report();
            }
            if !is_busy {
                let retries = self.views.iter().filter_map(|view| view.retry);
                let until = retries.map(|retry| retry.due).min();
                self.circuit.wait(definitions.waiter(), until);
            }
        }
    }

    fn read_catalog(&mut self) -> Result<()> {
        let mut known = std::mem::take(&mut self.views);
        self.on_cluster = self.catalog.list()?;
        for definition in self.on_cluster.extract_if(.., |it| !it.is_on_cluster()) {
            let is_same = |it: &Kept| it.definition.sequence == definition.sequence;
            self.views.push(match known.iter().position(is_same) {
                Some(at) => known.remove(at),
                None => Kept {
                    definition,
                    retry: Some(Retry::at_once()),
                    reason: None,
                    has_panicked: false,
                },
            });
        }
        for dropped in known {
            self.circuit.evict(&dropped.definition.name);
        }
        Ok(())
    }

    fn evict_readers_of_stale_cluster_views(&mut self) {
        for Definition { name, .. } in &self.on_cluster {
            let is_read = self.views.iter().any(|view| view.definition.reads(name));
            if is_read && self.stale_on_cluster(name).is_some() {
                self.circuit.evict(name);
            }
        }
    }

    fn stale_on_cluster(&self, name: &str) -> Option<String> {
        let view = self.on_cluster.iter().find(|it| it.name == name)?;
        let reason = view.open(&self.store).ok()??.stale().ok()??;
        Some(format!("in the view {name:?}: {reason}"))
    }

    /// Says whether there were any.
    fn start_those_due(&mut self) -> bool {
        let evicted = self.circuit.take_evicted();
        let mut has_tried = false;
        for at in 0..self.views.len() {
            let view = &mut self.views[at];
            let name = &view.definition.name;
            if evicted.contains(name) && view.reason.is_none() && !self.circuit.has(name) {
                view.retry = Some(Retry::at_once());
            }
            if let Some(retry) = view.retry.filter(|retry| retry.is_due()) {
                if !has_tried && view.reason.is_none() {
                    self.report();
                }
                self.try_to_start(at, retry);
                has_tried = true;
            }
        }
        has_tried
    }

    fn try_to_start(&mut self, at: usize, retry: Retry) {
        let (mut definition, started) = (self.views[at].definition.clone(), Instant::now());
        let outcome = match &self.views[at].reason {
            Some(reason) if self.views[at].has_panicked => Err(Failure::Panicked(reason.clone())),
            _ => self.start_or_catch(&mut definition),
        };
        let has_panicked = matches!(outcome, Err(Failure::Panicked(_)));
        let (retry, reason) = match outcome.map_err(Failure::into_error) {
            Ok(()) => (None, None),
            Err(error) => {
                let is_over = self.stop(&definition, &error).is_ok() && has_panicked;
                (
                    (!is_over).then(|| retry.later(started)),
                    Some(error.to_string()),
                )
            }
        };
        if reason.is_none() {
            let readers = self.views.iter_mut().filter(|it| it.retry.is_some());
            for reader in readers.filter(|it| it.definition.reads(&definition.name)) {
                reader.retry = Some(Retry::at_once());
            }
        }
        self.views[at] = Kept {
            definition,
            retry,
            reason,
            has_panicked,
        };
    }

    fn start_or_catch(&mut self, definition: &mut Definition) -> Result<(), Failure> {
        catch_unwind(AssertUnwindSafe(|| self.start(definition))).unwrap_or_else(|panic| {
            let message = format!("starting it failed: {}", panic_message(&*panic));
            Err(Failure::Panicked(message))
        })
    }

    fn start(&mut self, definition: &mut Definition) -> Result<(), Failure> {
        if definition.format > FORMAT {
            return Err(stopped("a later release of ticktable defined it".into()));
        }
        let table = self.table_of(definition)?;
        if let Some(source) = definition.sources.iter().find(|it| self.is_stopped(it)) {
            return Err(stopped(format!("it reads the stopped view {source:?}")));
        }
        if let Some(reason) = (definition.sources.iter()).find_map(|it| self.stale_on_cluster(it)) {
            return Err(stopped(reason));
        }
        let plan = compile::query(&self.session, &definition.query, table.as_ref());
        let plan = self.runtime.block_on(plan)?;
        match table {
            Some(table) => {
                compile::require_fit(&table, &plan)?;
                self.circuit.add(&definition.name, &plan, table)?;
            }
            None => self.start_in_new_table(definition, &plan)?,
        }
        if definition.stage != Stage::Ready {
            // Whoever asked for it may look at its status next.
            self.report();
            self.amend(definition, |it| it.stage = Stage::Ready)?;
        }
        Ok(())
    }

    /// `None` if one is to be made.
    fn table_of(&self, definition: &mut Definition) -> Result<Option<Table>, Failure> {
        match definition.open(&self.store) {
            Ok(None) if definition.stage == Stage::Ready => Err(stopped(
                "its table was dropped; drop the view too, and create it again".into(),
            )),
            // As after a reboot, in a store on a disk.
            Err(ticktable::Error::Corrupt(_)) if definition.stage != Stage::Requested => {
                self.amend(definition, |it| it.stage = Stage::Remaking)?;
                self.store.drop_table(&definition.name)?;
                Ok(None)
            }
            table => Ok(table?),
        }
    }

    /// Nobody sees the table until it has its rows.
    fn start_in_new_table(
        &mut self,
        definition: &mut Definition,
        plan: &Plan,
    ) -> Result<(), Failure> {
        let name = definition.name.clone();
        let spec = compile::table_spec(plan, compile::key(plan))?;
        let table = self.store.create_unnamed(&name, spec)?;
        self.circuit.add(&name, plan, table.clone())?;
        if let Some(obstacle) = self.circuit.obstacle(&name) {
            let kind = match obstacle {
                ticktable::Error::OutOfSpace(_) => ErrorKind::OutOfSpace,
                _ => ErrorKind::Invalid,
            };
            return Err(Error::new(kind, obstacle.to_string()).into());
        }
        self.amend(definition, |it| it.table = Some(table.id()))?;
        self.circuit.set_table(&name, self.store.publish(table)?);
        Ok(())
    }

    fn amend(&self, definition: &mut Definition, change: impl Fn(&mut Definition)) -> Result<()> {
        let mut amended = definition.clone();
        change(&mut amended);
        self.catalog.amend(&amended)?;
        *definition = amended;
        Ok(())
    }

    fn is_stopped(&self, name: &str) -> bool {
        let is_it = |it: &Kept| it.definition.name == name && it.definition.table.is_some();
        self.views.iter().any(is_it) && !self.circuit.has(name)
    }

    /// Tells whoever asked for the view, or else its readers.
    fn stop(&mut self, definition: &Definition, error: &Error) -> Result<()> {
        if self.circuit.has(&definition.name) {
            self.circuit.evict(&definition.name);
        }
        let table = definition.open(&self.store).ok().flatten();
        if definition.stage == Stage::Requested {
            table.map(|it| self.store.discard(&it)).transpose()?;
            let (code, message) = (error.code().into(), error.to_string());
            self.catalog.amend(&Definition {
                stage: Stage::Refused { code, message },
                ..definition.clone()
            })?;
        } else if let Some(table) = table {
            halt(&table, &format!("the view has stopped: {error}"))?;
        }
        Ok(())
    }

    /// A failure leaves the last report standing until the next patrol.
    fn report(&mut self) {
        let reports = self.views.iter().map(|view| {
            let name = view.definition.name.clone();
            let size = self.circuit.state_size(&name);
            let (state, error) = match (self.circuit.obstacle(&name), &view.reason) {
                (Some(obstacle), _) => ("blocked", Some(obstacle.to_string())),
                _ if self.circuit.has(&name) => ("live", None),
                (None, Some(reason)) => ("stopped", Some(reason.clone())),
                (None, None) => ("starting", None),
            };
            let sizes = size.map(|it| {
                [
                    it.rows,
                    it.bytes,
                    it.index_rows,
                    it.index_bytes,
                    it.shared_indexes,
                ]
                .map(Some)
            });
            Report {
                name,
                state: state.into(),
                error,
                sizes: sizes.unwrap_or_default(),
            }
        });
        let _ = self.board.post(&self.store, reports.collect());
    }
}

fn stopped(reason: String) -> Failure {
    Error::new(ErrorKind::ViewFailed, reason).into()
}
