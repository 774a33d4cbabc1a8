//! Says why the cluster is down, in its views' tables and on standard error, and ends the process.

use std::fs::File;
use std::io::{self, Write};
use std::process;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ticktable::{Store, Waiter};
use ticktable_dataflow::Watcher;
use ticktable_sql::Result;

use super::Cluster;
use super::outage::{down, halt_all};
use crate::stored::catalog::Catalog;
use crate::stored::locks::attend_cluster;

const DISOWNED: &str = "it is no longer among the cluster's views; drop it";

pub(super) struct Attendant {
    store: Store,
    catalog: Catalog,
    views: Vec<String>,
    doorbell: Waiter,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Without it the tables are another process's.
    lock: Option<File>,
    said: String,
    /// Whether the tables say that too.
    is_marked: bool,
}

impl Attendant {
    pub fn new(store: &Store, catalog: &Catalog, cluster: &Cluster, doorbell: Waiter) -> Self {
        Self {
            store: store.clone(),
            catalog: catalog.clone(),
            views: cluster.views.iter().map(|it| it.0.clone()).collect(),
            doorbell,
            state: Mutex::default(),
        }
    }

    /// Waits until no other process keeps this store's part of a cluster.
    pub fn take_over(&self) -> Result<()> {
        let lock = attend_cluster(&self.store)?;
        let mut state = self.hold();
        state.lock = Some(lock);
        self.halt(&state, "starting");
        Ok(())
    }

    /// Held around commits, so that none takes away the mark with which the process ends.
    pub fn hold(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn announce_start(&self) {
        self.hold().say("the cluster is up".into());
    }

    /// The status says whether the tables were marked.
    pub fn end(&self, reason: &str) -> ! {
        let mut state = self.hold();
        let is_marked = self.halt(&state, reason);
        state.say(down(reason));
        process::exit(i32::from(!is_marked))
    }

    fn halt(&self, state: &State, reason: &str) -> bool {
        let halt = || {
            halt_all(&self.store, &self.catalog, |view| {
                match self.views.contains(&view.name) {
                    true => down(reason),
                    false => DISOWNED.into(),
                }
            })
        };
        state.lock.is_none() || halt().is_ok()
    }
}

impl State {
    fn say(&mut self, news: String) {
        if news != self.said {
            _ = writeln!(io::stderr(), "ticktable: {news}");
            self.said = news;
        }
    }
}

impl Watcher for Attendant {
    fn wait(&self, reason: &str) {
        let mut state = self.hold();
        if state.said != down(reason) || !state.is_marked {
            state.is_marked = self.halt(&state, reason);
            state.say(down(reason));
        }
    }

    fn ring(&self) {
        self.doorbell.wake();
    }

    fn lose(&self, host: &str, cause: &str) -> ! {
        self.end(&format!("{host} was lost: {cause}"))
    }
}
