//! Random commits, snapshots and subscribers agree with a plain model of a table.
//!
//! A failure prints its seed, and `TICKTABLE_SEED` runs that seed alone.

mod cell;
mod commit;
mod generate;
mod model;
mod replica;
mod report;
mod run;
mod send;
mod snapshots;
mod subscriber;
mod view;

use generate::Kind;
use report::Report;
use run::Run;

use crate::support::{is_under_memcheck, scaled};

const RING_BYTES: u64 = ticktable::limits::MIN_RING_BYTES;

struct Plan {
    kind: Kind,
    rows: usize,
    /// The runs take these in turn. Empty for the default.
    chunk_rows: &'static [usize],
    plain_columns: usize,
    /// The most subscribers, and the most held snapshots.
    readers: usize,
    steps: usize,
    runs: u64,
}

impl Plan {
    fn is_large(&self) -> bool {
        self.rows > 2000
    }

    /// Also fails unless the runs met each of `marks`.
    fn play(&self, marks: &[&str]) {
        let mut report = Report::default();
        if let Ok(seed) = std::env::var("TICKTABLE_SEED") {
            return Run::play(self, seed.parse().expect("a number"), &mut report);
        }
        let first = 1_000_000 * self.kind as u64;
        for seed in first..first + self.runs {
            Run::play(self, seed, &mut report);
        }
        // The one run that valgrind gets does not meet them all.
        if !is_under_memcheck() {
            report.assert_reached(marks);
        }
    }
}

fn with_small_chunks(kind: Kind, marks: &[&str]) {
    let plan = Plan {
        kind,
        rows: 300,
        chunk_rows: &[4, 16, 4, 128, 8],
        plain_columns: 4,
        readers: 5,
        steps: scaled(160, 400),
        runs: scaled(if is_under_memcheck() { 1 } else { 4 }, 24),
    };
    let always = [
        "over 64 chunks",
        "write past 64 KiB",
        "ring wrap",
        "lap",
        "blocked writer",
        "merged update",
        "moved viewport",
        "resumed update",
        "update of some columns",
        "snapshot after a schema change",
        "snapshot of an old version",
        "snapshot held for 20 commits",
        "expired row",
        "rollback",
        "refusal",
        "conflict",
        "skipped sequence",
    ];
    plan.play(&[&always[..], marks].concat());
}

fn with_default_chunks(kind: Kind, rows: usize) {
    let plan = Plan {
        kind,
        rows,
        chunk_rows: &[],
        plain_columns: 2,
        readers: 2,
        steps: scaled(if rows > 65_536 { 6 } else { 15 }, 40),
        runs: scaled(1, 3),
    };
    plan.play(&["several chunks"]);
}

#[test]
fn append_tables_agree_with_the_model() {
    with_small_chunks(Kind::Append, &[]);
}

#[test]
fn keyed_tables_agree_with_the_model() {
    with_small_chunks(Kind::Keyed, &["modified row"]);
}

#[test]
fn sorted_tables_without_a_key_agree_with_the_model() {
    with_small_chunks(Kind::Sorted, &["update of a range"]);
}

#[test]
fn sorted_tables_with_a_key_agree_with_the_model() {
    with_small_chunks(Kind::SortedAndKeyed, &["update of a range", "modified row"]);
}

#[test]
fn tables_that_shift_agree_with_the_model() {
    with_small_chunks(
        Kind::Shiftable,
        &["update of a range", "modified row", "shift"],
    );
}

#[test]
fn large_append_tables_agree_with_the_model() {
    with_default_chunks(Kind::Append, 70_000);
}

#[test]
fn large_keyed_tables_agree_with_the_model() {
    with_default_chunks(Kind::Keyed, 80_000);
}

#[test]
fn large_sorted_tables_agree_with_the_model() {
    with_default_chunks(Kind::Sorted, 6000);
    with_default_chunks(Kind::SortedAndKeyed, 6000);
    with_default_chunks(Kind::Shiftable, 6000);
}
