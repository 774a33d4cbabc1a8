use std::rc::Rc;
use std::time::Duration;

use super::current;
use crate::explore::{Process, explore, spawn};
use crate::os::futex::{self, SharedFutex};
use crate::protocol::Tick;
use crate::protocol::head::Head;
use crate::protocol::signal::Signal;
use crate::wait;

#[derive(Default)]
struct Table {
    head: Head,
    committed: Signal,
}

impl Table {
    fn commit(&self, tick: Tick) {
        self.head.publish(current(tick, 0));
        self.committed.notify(&SharedFutex);
    }
}

fn tables<const N: usize>() -> Rc<[Table; N]> {
    futex::boot();
    Rc::new([(); N].map(|()| Table::default()))
}

/// Sleeps until one of the first `count` tables is at `tick`.
fn sleeper<const N: usize>(tables: &Rc<[Table; N]>, count: usize, tick: Tick) -> Process<()> {
    spawn(tables, move |tables| {
        let tables = &tables[..count];
        let signals: Vec<_> = tables.iter().map(|table| &table.committed).collect();
        let ready = || tables.iter().find(|table| table.head.tick() >= tick);
        while wait::sleep(&signals, Duration::MAX, ready).is_none() {}
    })
}

#[test]
fn a_sleeper_never_misses_a_commit() {
    explore(3, &["woken"], || {
        let tables = tables::<1>();
        let sleeper = sleeper(&tables, 1, 2);
        tables[0].commit(1);
        tables[0].commit(2);
        sleeper.join();
    });
}

#[test]
fn the_woken_wake_the_rest() {
    explore(2, &["left to the relay"], || {
        let tables = tables::<1>();
        let sleepers = [sleeper(&tables, 1, 1), sleeper(&tables, 1, 1)];
        tables[0].commit(1);
        sleepers.into_iter().for_each(Process::join);
    });
}

#[test]
fn a_relay_left_from_one_commit_loses_no_wake_of_the_next() {
    explore(2, &["left to the relay"], || {
        let tables = tables::<1>();
        let sleepers = [sleeper(&tables, 1, 1), sleeper(&tables, 1, 2)];
        tables[0].commit(1);
        tables[0].commit(2);
        sleepers.into_iter().for_each(Process::join);
    });
}

#[test]
fn a_sleeper_on_several_tables_passes_on_the_wake_of_each() {
    explore(2, &["left to the relay"], || {
        let tables = tables::<2>();
        let sleepers = [sleeper(&tables, 2, 1), sleeper(&tables, 1, 1)];
        tables[0].commit(1);
        sleepers.into_iter().for_each(Process::join);
    });
}

/// The main thread plays two sleepers: one that has just timed out, and one about to sleep.
#[test]
fn a_relay_that_is_taken_early_leaves_nobody_asleep() {
    explore(3, &["left to the relay"], || {
        let tables = tables::<1>();
        let signal = &tables[0].committed;
        let other = sleeper(&tables, 1, 1);
        signal.arm();
        let armed = signal.arm();
        let writer = spawn(&tables, |[table]| table.commit(1));
        signal.pass_on(&SharedFutex);
        futex::sleep(&[armed], Duration::MAX);
        signal.pass_on(&SharedFutex);
        writer.join();
        other.join();
    });
}

/// `Waiter::wake` notifies without the writer lock.
#[test]
fn a_waker_that_finds_the_flag_cleared_by_another_loses_no_wake() {
    explore(2, &["woken"], || {
        let tables = tables::<1>();
        let sleeper = sleeper(&tables, 1, 1);
        let other = spawn(&tables, |[table]| table.committed.notify(&SharedFutex));
        tables[0].commit(1);
        other.join();
        sleeper.join();
    });
}
