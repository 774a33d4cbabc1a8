use std::sync::atomic::Ordering::Relaxed;

use super::log::{LARGE, Log, SMALL};
use crate::explore::{explore, explore_deaths, mortal, reach, spawn};
use crate::protocol::ring::Place;

#[test]
fn a_record_is_whole_or_its_reader_is_told_it_was_lapped() {
    explore(2, &["read", "lapped"], || {
        let log = Log::with(&[SMALL]);
        let start = log.end();
        log.commit(SMALL);
        log.commit(LARGE);
        let reader = spawn(&log, move |log| log.follow(start));
        log.commit(LARGE);
        assert!([SMALL, LARGE, LARGE].starts_with(&reader.join()));
        assert_eq!(log.end().0.page(), 0);
    });
}

#[test]
fn a_reader_that_keeps_up_follows_the_ring_round() {
    explore(2, &["read", "went round"], || {
        let log = Log::with(&[LARGE, LARGE]);
        let start = log.end();
        let reader = spawn(&log, move |log| log.follow(start));
        log.commit(LARGE);
        log.commit(LARGE);
        if reader.join() == [LARGE, LARGE] {
            reach("went round");
        }
    });
}

#[test]
fn growth_laps_nobody() {
    explore(2, &["read the new page"], || {
        let log = Log::with(&[LARGE]);
        let start = log.end();
        log.commit(LARGE);
        let reader = spawn(&log, move |log| log.follow(start));
        log.grow();
        log.commit(LARGE);
        match reader.join().len() {
            2 => reach("read the new page"),
            count => assert_eq!(count, 1),
        }
        assert_eq!(log.follow((Place::start_of(0), 1)), [LARGE; 3]);
    });
}

/// The heir's record is smaller, so it goes where the dead writer left a jump.
#[test]
fn a_turn_that_was_never_published_leaves_no_trace() {
    fn model(steps: usize, grows: bool) {
        let log = Log::with(&[LARGE, SMALL]);
        let start = log.end();
        let reader = spawn(&log, move |log| log.follow(start));
        mortal(steps, || {
            if grows {
                log.grow();
            }
            log.commit(LARGE)
        });
        let words = if log.end() == start {
            reach("aborted");
            // As the journal would.
            log.ring().next(1).store(0, Relaxed);
            log.commit(SMALL);
            SMALL
        } else {
            LARGE
        };
        assert!([words].starts_with(&reader.join()));
        log.commit(LARGE);
        assert_eq!(
            log.follow(start).len(),
            if words == SMALL || grows { 2 } else { 0 }
        );
    }
    explore_deaths(1, &["aborted", "read"], |steps| model(steps, false));
    explore_deaths(1, &["aborted", "read"], |steps| model(steps, true));
}

/// As `Feed::start_since`.
#[test]
fn a_rewind_finds_the_start_of_a_record_or_nothing() {
    for grows in [false, true] {
        explore(2, &["reached the first", "stopped short"], move || {
            let log = Log::with(&[LARGE, LARGE]);
            let mut at = log.end();
            let reader = spawn(&log, move |log| {
                while let Some(earlier) = log.ring().rewind(at.0, at.1) {
                    assert_eq!(earlier, (Place::start_of(at.1 - 2), at.1 - 1));
                    at = earlier;
                }
                at.1 == 1 && log.read(at.0, 1).is_some()
            });
            if grows {
                log.grow();
                log.commit(LARGE);
            }
            log.commit(LARGE);
            reach(if reader.join() {
                "reached the first"
            } else {
                "stopped short"
            });
        });
    }
}
