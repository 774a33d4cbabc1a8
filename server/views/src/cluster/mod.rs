//! Views that several hosts keep together, each in a process that does nothing else.
//!
//! That process plans the views and makes their tables (`tables`), meets the other hosts, and runs
//! rounds with them (`member`). There is one way to recover from anything: it marks the tables
//! stale and ends (`attendant`). So do the others, and all start again from snapshots.

mod attendant;
mod member;
mod outage;
mod tables;

use std::convert::Infallible;
use std::io::{self, Read};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use ticktable_dataflow::{self as dataflow, Watcher};
use ticktable_sql::{Engine, Error, ErrorKind, Result};

use self::attendant::Attendant;
use self::member::Member;
pub(crate) use self::outage::{UNATTENDED, down, halt_unattended};
use self::tables::{Planned, Planner};
use crate::circuit::doorbell;
use crate::errors::no_thread;
use crate::retry::Retry;
use crate::stored::catalog::Catalog;

/// Hosts, and the views that they keep together.
pub struct Cluster {
    /// Each as `name:port`, in the same order everywhere.
    pub hosts: Vec<String>,
    /// A place in `hosts`.
    pub this_host: usize,
    /// Names and queries. Each comes after those that it reads.
    pub views: Vec<(String, String)>,
}

pub(crate) fn keep(
    engine: &Engine,
    catalog: &Catalog,
    cluster: &Cluster,
    mut lifeline: impl Read + Send + 'static,
) -> Result<Infallible> {
    let (store, bell) = (engine.store(), doorbell(engine.store())?);
    let attendant = Arc::new(Attendant::new(store, catalog, cluster, bell.waiter()));
    let orphan = attendant.clone();
    let spawned = thread::Builder::new().spawn(move || {
        _ = io::copy(&mut lifeline, &mut io::sink());
        orphan.end(UNATTENDED)
    });
    spawned.map_err(no_thread)?;
    attendant.take_over()?;

    let planner = Planner::new(engine, catalog, cluster)?;
    let views = insist(&attendant, || planner.plan());
    let watcher: Arc<dyn Watcher> = attendant.clone();
    let dataflow = dataflow::Engine::on_cluster(&cluster.hosts, cluster.this_host, &watcher);
    let mut dataflow = dataflow.map_err(no_thread)?;
    if let Some(reason) = disagreement(&mut dataflow, cluster, &views) {
        // Starting again is of no use until this host changes, or another does and so is lost.
        insist(&attendant, || {
            match outline(cluster, &planner.plan()?) == outline(cluster, &views) {
                true => Err(Error::new(ErrorKind::Conflict, &*reason)),
                false => Ok(()),
            }
        });
        attendant.end("the columns of its sources have changed");
    }
    attendant.wait("building the views");
    // The dataflow outlives the failure, or the loss of the other hosts would be blamed for it.
    let member = Member::start(&mut dataflow, &attendant, store, &views);
    let Err(error) = member.and_then(|member| member.run(&bell));
    attendant.end(&error.to_string())
}

fn insist<T>(attendant: &Attendant, attempt: impl Fn() -> Result<T>) -> T {
    let mut retry = Retry::at_once();
    loop {
        let started = Instant::now();
        match attempt() {
            Ok(outcome) => return outcome,
            Err(error) => attendant.wait(&error.to_string()),
        }
        retry = retry.later(started);
        thread::sleep(retry.due.saturating_duration_since(Instant::now()));
    }
}

/// What must be the same on every host: each view's name, query and plan.
fn outline(cluster: &Cluster, views: &[Planned]) -> Vec<((String, String), u64)> {
    let plans = views.iter().map(|view| view.plan.fingerprint());
    cluster.views.iter().cloned().zip(plans).collect()
}

/// If any two hosts differ, every host finds one that differs from itself.
fn disagreement(
    dataflow: &mut dataflow::Engine,
    cluster: &Cluster,
    views: &[Planned],
) -> Option<String> {
    let ours = outline(cluster, views);
    let mut all = cluster.hosts.iter().zip(dataflow.gather(ours.clone()));
    let (host, theirs) = all.find(|(_, theirs)| *theirs != ours)?;
    Some(match ours.iter().zip(&theirs).find(|(a, b)| a != b) {
        Some(((view, _), (same, _))) if view == same => {
            format!("{host} has other columns in the sources of {:?}", view.0)
        }
        Some((((name, _), _), ((same, _), _))) if name == same => {
            format!("{host} has another query for {name:?}")
        }
        _ => format!("{host} has another list of views"),
    })
}
