//! A writer is killed at each step of a commit, and its heir at each step of recovery.

use std::collections::BTreeSet;

use ticktable::Store;
use ticktable::crash::{self, Age, Point};

use crate::model::{Change, KINDS, Kind, rows};
use crate::process::{When, alone, dies, moments, trace};
use crate::trial::{Brink, Case};
use crate::{cases, lifecycle, scratch, sized};

/// Kills a writer at the first moment, and an heir at each of the others. Returns how many died.
fn kill_in_turn(store: &Store, brink: &Brink, is_pinned: bool, moments: &[When]) -> usize {
    let mut trial = brink.trial(store, is_pinned);
    let mut deaths = 0;
    for &when in moments {
        let died = dies(when, || match deaths {
            0 => trial.commit(),
            _ => trial.table.check().unwrap(),
        });
        if !died {
            break;
        }
        deaths += 1;
        trial.assert_readable();
    }
    trial.assert_writable();
    deaths
}

/// Names the trial that fails.
struct Blame<'a>(bool, &'a [When]);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("with deaths at {:?}; pinned: {}", self.1, self.0);
        }
    }
}

/// Returns the named points at which a process died.
fn walk(cases: &[Case], steps: usize) -> BTreeSet<Point> {
    let (_directory, store) = scratch();
    let (mut reached, mut tried, mut total) = (BTreeSet::new(), BTreeSet::new(), 0);
    for case in cases {
        let brink = case.prepare(&store);
        let mut run = |is_pinned, moments: &[When]| {
            if let (true, Some(When::At(point))) = (crate::is_under_memcheck(), moments.last())
                && !tried.insert((case.kind as u8, is_pinned, *point))
            {
                return;
            }
            let _blame = Blame(is_pinned, moments);
            let deaths = kill_in_turn(&store, &brink, is_pinned, moments);
            reached.extend(moments[..deaths].iter().filter_map(|when| match when {
                When::At(point) => Some(*point),
                When::Step(_) => None,
            }));
            total += deaths;
        };
        for is_pinned in [false, true] {
            let trial = brink.trial(&store, is_pinned);
            for when in moments(&trace(|| trial.commit()), steps) {
                run(is_pinned, &[when]);
            }
        }
        for first in [Point::Drafted, Point::Published, Point::Refused].map(When::At) {
            let trial = brink.trial(&store, true);
            if dies(first, || trial.commit()) {
                let recovery = trace(|| trial.table.check().unwrap());
                for when in moments(&recovery, steps / 3) {
                    run(true, &[first, when, when]);
                }
            }
        }
    }
    println!("{total} deaths");
    reached
}

#[test]
fn a_death_at_any_step_leaves_a_commit_whole_or_undone() {
    alone(|| {
        let cases: Vec<Case> = KINDS.into_iter().flat_map(cases::all).collect();
        let mut reached = walk(&cases, sized(12, usize::MAX));
        reached.extend(lifecycle::POINTS);
        let missed: Vec<_> = Point::ALL
            .iter()
            .filter(|it| !reached.contains(it))
            .collect();
        assert!(missed.is_empty(), "nobody died at {missed:?}");
    });
}

#[test]
fn counters_pass_their_wrap_around_and_the_widths_they_are_packed_into() {
    alone(|| {
        for (tick, epoch) in [(1 << 16, 1 << 16), (1 << 32, 1 << 32), (1 << 48, 1 << 63)] {
            crash::create_at(Age {
                tick: tick - 7,
                epoch: epoch - 3,
                owners: (1 << 40) - 3,
                wakes: u32::MAX - 7,
            });
            walk(
                &[cases::one_row(Kind::Sorted), cases::deletes(Kind::Keyed)],
                sized(6, 600),
            );

            let (_directory, store) = scratch();
            let table = store.create("aged", Kind::Keyed.spec()).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    for version in 0..20 {
                        table.wait(2 * version, None).unwrap();
                        Change::Put(rows([1], 0)).make(&table);
                    }
                });
                for version in 0..20 {
                    // Long enough for the other thread to fall asleep.
                    std::thread::sleep(std::time::Duration::from_millis(1));
                    Change::Delete(vec![1]).make(&table);
                    assert_eq!(
                        table.wait(2 * version + 1, None).unwrap(),
                        Some(2 * version + 2)
                    );
                }
            });
            table.check().unwrap();
        }
    });
}
