use std::rc::Rc;
use std::sync::atomic::Ordering::Release;

use loom::cell::Cell;

use super::versions::{Table, Writer};
use super::{HEIR, OTHER, READER, WRITER};
use crate::explore::{explore, explore_deaths, mortal, reach, spawn};
use crate::protocol::Owner;
use crate::protocol::lock::{DIED, WriterLock};

/// One round of `wait_for_lock`, by a process that knows `WRITER` to be dead.
fn take(lock: &WriterLock, owner: Owner) -> bool {
    match lock.try_lock(owner) {
        Ok(()) => true,
        Err(holder) => holder == WRITER && lock.take_over(holder, owner),
    }
}

fn add_one((lock, count): &(WriterLock, Cell<u64>), owner: Owner) -> u64 {
    if !take(lock, owner) {
        reach("refused");
        return 0;
    }
    count.set(count.get() + 1);
    lock.unlock();
    1
}

#[test]
fn writers_take_turns_even_as_heirs_of_one_dead_holder() {
    for is_orphaned in [false, true] {
        explore(4, &["refused", "both"], move || {
            let books = Rc::new((WriterLock::default(), Cell::new(0)));
            if is_orphaned {
                books.0.try_lock(WRITER).unwrap();
            }
            let other = spawn(&books, |books| add_one(books, OTHER));
            let turns = add_one(&books, HEIR) + other.join();
            assert!(turns > 0, "neither got the lock");
            assert_eq!(books.1.get(), turns);
            if turns == 2 {
                reach("both");
            }
        });
    }
}

#[test]
fn one_heir_follows_a_thread_that_the_kernel_marks_dead_even_if_its_process_goes_on() {
    const TAG: u32 = 7;
    fn inherit(books: &(WriterLock, Cell<u64>), owner: Owner) -> u64 {
        if !(books.0.claim_death(TAG) && books.0.take_over(WRITER, owner)) {
            return 0;
        }
        reach("inherited");
        books.1.set(books.1.get() + 1);
        1
    }
    explore(3, &["inherited"], || {
        let books = Rc::new((WriterLock::default(), Cell::new(0)));
        books.0.try_lock(WRITER).unwrap();
        let sibling = spawn(&books, |books| inherit(books, WRITER));
        let heir = spawn(&books, |books| inherit(books, HEIR));
        let signature = books.0.sign(TAG, 1234);
        books.1.set(1);
        signature.store(u64::from(TAG) << 32 | u64::from(DIED), Release);
        let heirs = sibling.join() + heir.join();
        assert!(heirs <= 1);
        assert_eq!(books.1.get(), 1 + heirs);
    });
}

#[test]
fn a_pin_holds_against_the_heir_of_a_writer_that_died_at_any_step() {
    explore_deaths(2, &["spared", "lost", "published"], |steps| {
        let table = Table::at(1);
        let reader = spawn(&table, |table| table.look(READER));
        mortal(steps, || {
            table.lock.try_lock(WRITER).unwrap();
            table.publish();
            table.lock.unlock();
        });
        assert!(take(&table.lock, HEIR));
        reach(if table.head.tick() == 1 {
            "lost"
        } else {
            "published"
        });
        // A draft takes twins before its own commit has fenced.
        Writer::default().sweep(&table);
        reader.join();
    });
}

#[test]
fn a_pin_holds_against_a_writer_that_follows_another() {
    explore(2, &["spared"], || {
        let table = Table::at(1);
        table.lock.try_lock(OTHER).unwrap();
        let reader = spawn(&table, |table| table.look(READER));
        let next = spawn(&table, |table| {
            if take(&table.lock, HEIR) {
                Writer::default().sweep(table);
            }
        });
        table.publish();
        table.lock.unlock();
        reader.join();
        next.join();
    });
}
