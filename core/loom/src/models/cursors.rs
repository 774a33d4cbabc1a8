use super::log::{LARGE, Log};
use super::{OTHER, READER};
use crate::explore::{explore, explore_deaths, mortal, spawn};
use crate::protocol::Tick;
use crate::protocol::ring::Place;

/// Reads one record if there is one, as `Feed::read`. Returns where the subscription is then.
fn read_one(log: &Log, cell: usize, (place, tick): (Place, Tick)) -> (Place, Tick) {
    if log.head.tick() < tick {
        return (place, tick);
    }
    let (_, next) = log
        .read(place, tick)
        .expect("a blocking subscriber was lapped");
    log.cursors.advance(cell, tick + 1);
    (next, tick + 1)
}

/// As `Subscription::snapshot`.
fn start(log: &Log, cell: usize) -> (Place, Tick) {
    let at = log.end();
    log.cursors.advance(cell, at.1);
    at
}

#[test]
fn a_blocking_subscriber_is_never_lapped() {
    explore(2, &["blocked", "read"], || {
        let log = Log::with(&[LARGE]);
        let cell = log.cursors.claim(READER, true).unwrap();
        let at = start(&log, cell);
        log.commit(LARGE);
        let reader = spawn(&log, move |log| read_one(log, cell, at));
        let went_on = log.commit(LARGE);
        let at = reader.join();
        assert!(went_on || log.commit(LARGE), "it still blocks");
        assert_eq!(read_one(&log, cell, at).1, 4);
    });
}

#[test]
fn a_blocking_subscriber_that_joins_or_rejoins_misses_nothing() {
    for rejoins in [false, true] {
        explore(2, &["blocked", "read"], move || {
            let log = Log::with(&[LARGE]);
            // The cell's last user needed nothing.
            let cell = log.cursors.claim(READER, rejoins).unwrap();
            log.cursors.advance(cell, Tick::MAX);
            if !rejoins {
                log.cursors.release(cell, READER);
            }
            let reader = spawn(&log, move |log| {
                match rejoins {
                    true => log.cursors.require_all(cell),
                    false => assert_eq!(log.cursors.claim(READER, true), Some(cell)),
                }
                start(log, cell)
            });
            log.commit(LARGE);
            log.commit(LARGE);
            read_one(&log, cell, reader.join());
        });
    }
}

/// Dying stands in for a pause that lasts.
#[test]
fn a_subscriber_that_does_not_block_holds_no_writer_back_wherever_it_stops() {
    explore_deaths(1, &[], |steps| {
        let log = Log::with(&[LARGE, LARGE]);
        let cell = log.cursors.claim(OTHER, true).unwrap();
        log.cursors.release(cell, OTHER);
        mortal(steps, || log.cursors.claim(READER, false));
        assert!(log.commit(LARGE));
    });
}

#[test]
fn a_cell_that_is_handed_on_keeps_nothing_of_its_last_user() {
    explore(3, &["blocked"], || {
        let log = Log::with(&[LARGE, LARGE]);
        let cell = log.cursors.claim(OTHER, false).unwrap();
        let leaver = spawn(&log, move |log| {
            log.cursors.advance(cell, Tick::MAX);
            log.cursors.release(cell, OTHER);
        });
        let joiner = spawn(&log, |log| log.cursors.claim(READER, true).is_some());
        leaver.join();
        let has_joined = joiner.join();
        assert_eq!(log.commit(LARGE), !has_joined);
    });
}
