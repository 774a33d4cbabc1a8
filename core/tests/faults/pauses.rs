//! A writer stops in the middle of a commit.

use std::time::Duration;

use ticktable::arrow_array::types::Int64Type;
use ticktable::crash::Point;
use ticktable::{Result, Slab, Table, Version};

use crate::model::{KINDS, Kind};
use crate::process::{Child, Status, When, alone, fork, moments, raise_at, succeed, trace};
use crate::trial::Image;
use crate::{assert_refused, cases, scratch, sized};

#[test]
fn a_paused_writer_stops_no_reader_and_other_writers_are_told_who_it_is() {
    alone(|| {
        let (_directory, store) = scratch();
        let cases = KINDS.map(cases::ring_turn).into_iter();
        for case in cases.chain([Kind::Keyed, Kind::Sorted].map(cases::deletes)) {
            let brink = case.prepare(&store);
            let trial = brink.trial(&store, true);
            let steps = trace(|| trial.commit());
            let locked = steps
                .iter()
                .position(|&it| it == Some(Point::Locked))
                .unwrap();
            for when in moments(&steps, sized(12, usize::MAX)) {
                let mut trial = brink.trial(&store, true);
                let mut writer = fork(|_| {
                    raise_at(when, libc::SIGSTOP);
                    trial.commit();
                });
                assert_eq!(writer.wait(), Status::Stopped, "{when:?}");
                trial.assert_readable();
                store.table("trial").unwrap().stats().unwrap();
                if !matches!(when, When::Step(step) if step < locked) {
                    let patience = Some(Duration::from_millis(3));
                    let rival = trial.table.clone().with_write_timeout(patience);
                    let holder = format!("process {} holds the writer lock", writer.pid);
                    assert_refused(rival.append_row((-1, 0)), "Timeout", &holder);
                }
                writer.signal(libc::SIGCONT);
                writer.join();
                trial.assert_readable();
                assert!(trial.is_published);
                trial.assert_writable();
            }
        }
    });
}

/// Kills a writer in mid-commit, but keeps its proof of life for as long as the result lives. The
/// kernel does that too, while it takes a large process apart.
fn kill_slowly(table: &Table, write: impl FnOnce() -> Result<Version>) -> Child {
    let mut writer = fork(|line| {
        // SAFETY: The process has one thread. Unlike `fork`, this runs no handler, so the copy
        // shares the writer's descriptors.
        if unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } == 0 {
            line.wait_for_hang_up();
            // SAFETY: It only ends the process.
            unsafe { libc::_exit(0) };
        }
        let _pin = table.snapshot().unwrap();
        raise_at(When::At(Point::Drafted), libc::SIGKILL);
        write().unwrap();
    });
    assert_eq!(writer.wait(), Status::Killed);
    assert_eq!(table.stats().unwrap().readers.len(), 1, "it seems alive");
    writer
}

#[test]
fn the_next_writer_does_not_wait_until_a_dead_one_has_been_taken_apart() {
    alone(|| {
        let (_directory, store) = scratch();
        let table = store.create("table", Kind::Keyed.spec()).unwrap();
        table.upsert_row((1, 1)).unwrap();
        let _remains = kill_slowly(&table, || table.upsert_row((1, 2)));
        let impatient = table.clone().with_write_timeout(Some(Duration::ZERO));
        assert_eq!(impatient.upsert_row((1, 3)).unwrap(), 2);
        table.check().unwrap();
    });
}

#[test]
fn the_next_writer_waits_for_all_the_threads_of_one_that_lent_out_memory() {
    alone(|| {
        let (_directory, store) = scratch();
        let table = store.create("table", Kind::Append.spec()).unwrap();
        table.append_row((0, 0)).unwrap();
        let fill =
            |slab: &mut Slab| (0..2).try_for_each(|at| slab.column::<Int64Type>(at).map(drop));
        let remains = kill_slowly(&table, || table.append_in_place(1, fill));
        let impatient = table.clone().with_write_timeout(Some(Duration::ZERO));
        assert_refused(impatient.append_row((1, 1)), "Timeout", "writer lock");
        drop(remains);
        assert_eq!(table.append_row((1, 1)).unwrap(), 2);
        table.check().unwrap();
    });
}

fn ptrace(request: libc::c_uint, pid: libc::pid_t) {
    // SAFETY: Neither request that tests make reads its last two arguments as pointers.
    succeed(unsafe { libc::ptrace(request as _, pid, 0_usize, 0_usize) });
}

fn step_one_instruction(child: &mut Child) -> Status {
    ptrace(libc::PTRACE_SINGLESTEP as _, child.pid);
    child.wait()
}

/// Unlike crash points, this sees the stores in the order that the compiler gave them, those of
/// the atomic protocols, and copies that are half done.
#[test]
fn the_file_is_sound_after_every_machine_instruction_of_a_commit() {
    alone(|| {
        let (_directory, store) = scratch();
        let mut cases = vec![cases::lone_append(), cases::one_row(Kind::Append)];
        if crate::is_long() {
            cases.extend([Kind::Keyed, Kind::Sorted].map(cases::deletes));
            cases.extend(KINDS.map(cases::ring_turn));
        }
        for case in cases {
            let brink = case.prepare(&store);
            let mut trial = brink.trial(&store, true);
            let mut writer = fork(|_| {
                ptrace(libc::PTRACE_TRACEME as _, 0);
                raise_at(When::At(Point::Locked), libc::SIGSTOP);
                trial.commit();
            });
            assert_eq!(writer.wait(), Status::Stopped);
            let file = std::fs::File::open(trial.table.path()).unwrap();
            let mut options = memmap2::MmapOptions::new();
            // SAFETY: It is read only within the file's length, and while the writer is stopped.
            let shared = unsafe { options.len(1 << 26).map(&file) }.unwrap();
            let bytes = || &shared[..file.metadata().unwrap().len() as usize];
            let (mut seen, mut instructions, mut states) = (Vec::new(), 0, 0);
            while step_one_instruction(&mut writer) == Status::Stopped {
                instructions += 1;
                if seen != bytes() {
                    let mut remains = brink.trial_from(&store, &Image::new(bytes()));
                    remains.assert_readable();
                    remains.assert_writable();
                    trial.assert_readable();
                    seen = bytes().to_vec();
                    states += 1;
                }
            }
            println!("{instructions} instructions, {states} states of the file");
            assert!(trial.is_published && states > 20);
        }
    });
}
