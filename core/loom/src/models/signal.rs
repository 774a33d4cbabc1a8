use std::rc::Rc;
use std::time::Duration;

use super::current;
use crate::atomics::AtomicU32;
use crate::explore::{Process, explore, spawn};
use crate::os::futex::{self, SharedFutex};
use crate::protocol::Tick;
use crate::protocol::head::Head;
use crate::protocol::signal::{Futex, Signal};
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

/// Wakes two where the other models wake one, as real writers do.
struct OneMore;

impl Futex for OneMore {
    fn wake(&self, word: &AtomicU32, count: u32) {
        SharedFutex.wake(word, count.max(2));
    }
}

/// Never passes a wake on, unless it has to leave the wait to a thread.
fn event_loop(tables: &Rc<[Table; 1]>) -> Process<()> {
    spawn(tables, |[table]| {
        let signal = &table.committed;
        let ready = || (table.head.tick() >= 1).then_some(());
        while ready().is_none() {
            match signal.arm_alone() {
                Some(armed) if ready().is_none() => {
                    futex::sleep(&[(signal.word(), armed)], Duration::MAX);
                }
                Some(_) => {}
                None => while wait::sleep(&[signal], Duration::MAX, ready).is_none() {},
            }
        }
    })
}

/// The main thread is an ordinary sleeper.
#[test]
fn event_loops_that_pass_nothing_on_leave_nobody_asleep() {
    explore(1, &["left to the relay"], || {
        let tables = tables::<1>();
        let loops = [event_loop(&tables), event_loop(&tables)];
        let writer = spawn(&tables, |[table]| {
            table.head.publish(current(1, 0));
            table.committed.notify(&OneMore);
        });
        let ready = || (tables[0].head.tick() >= 1).then_some(());
        while wait::sleep(&[&tables[0].committed], Duration::MAX, ready).is_none() {}
        writer.join();
        loops.into_iter().for_each(Process::join);
    });
}
