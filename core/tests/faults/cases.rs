//! Commits that between them take every path of the writer.

use ticktable::crash::Point;

use crate::model::{Change, Change::*, Kind, rows, wide_rows};
use crate::trial::Case;

fn case(kind: Kind, name: &'static str, goal: Point, change: fn(i64) -> Change) -> Case {
    let setup = match kind {
        Kind::Append => vec![Put(rows(0..20, 0)), Put(rows(20..23, 0))],
        _ => vec![
            Put(rows(0..23, 0)),
            Put(rows([3, 12], 7)),
            Put(rows([4, 21], 8)),
        ],
    };
    Case {
        name,
        kind,
        chunk_rows: 8,
        configure: |_| (),
        setup,
        change,
        goal,
    }
}

pub fn one_row(kind: Kind) -> Case {
    case(kind, "a new row", Point::Published, |round| {
        Put(rows([100 + round], round))
    })
}

pub fn lone_append() -> Case {
    case(
        Kind::Append,
        "a row and nothing else",
        Point::AppendedOne,
        |round| AppendOne((100 + round, round, Some("alone".into()))),
    )
}

pub fn deletes(kind: Kind) -> Case {
    Case {
        setup: vec![Put(rows(0..46, 0))],
        ..case(kind, "deletes that move hints", Point::HintMoved, |round| {
            Delete((0..46).filter(|id| id % 8 == round).collect())
        })
    }
}

pub fn ring_turn(kind: Kind) -> Case {
    Case {
        configure: |settings| settings.ring_bytes = 64 << 10,
        setup: (100..112).map(|id| Put(wide_rows([id], 0, 5000))).collect(),
        ..case(
            kind,
            "the ring overwrites a page",
            Point::RingTurned,
            |round| Put(wide_rows([200 + round], round, 5000)),
        )
    }
}

pub fn all(kind: Kind) -> Vec<Case> {
    let case = |name, goal, change| case(kind, name, goal, change);
    let mut cases = vec![
        one_row(kind),
        ring_turn(kind),
        case("new chunks", Point::Published, |round| {
            Put(rows(100..120, round))
        }),
        case("a new column", Point::Redefined, |_| AddColumn),
        case("a cast", Point::Redefined, |_| NarrowRank),
        Case {
            configure: |settings| settings.keep_versions = 4,
            setup: vec![
                Put(rows(0..12, 0)),
                Put(rows(12..15, 1)),
                Clear,
                Put(rows(5..19, 2)),
            ],
            ..case("a rollback", Point::RolledBack, |_| Rollback(2))
        },
        Case {
            configure: |settings| settings.max_bytes = Some(1 << 20),
            ..case("no room", Point::GivingBack, |round| {
                Overfill(wide_rows(50..60, round, 100_000))
            })
        },
    ];
    cases.extend(match kind {
        Kind::Append => append_only(),
        _ => with_keys(kind),
    });
    cases
}

fn append_only() -> Vec<Case> {
    let case = |name, goal, change| case(Kind::Append, name, goal, change);
    let large = || PutBatch(wide_rows(0..8, 0, 400_000));
    vec![
        lone_append(),
        case("rows written in place", Point::Published, |_| {
            Fill(Vec::from_iter(100..112))
        }),
        case("a tag", Point::Published, |_| Tag),
        case("a sync", Point::Sealing, |_| Sync),
        Case {
            setup: vec![Put(rows(0..3, 0)), Sync],
            ..case("a write after a sync", Point::Unsealing, |round| {
                Put(rows([100], round))
            })
        },
        case("the ring grows", Point::RingGrown, |round| {
            Put(wide_rows([200 + round], round, 7000))
        }),
        Case {
            configure: |settings| settings.keep_rows = Some(20),
            ..case("rows expire", Point::Published, |round| {
                Put(rows(100..110, round))
            })
        },
        case("the ring holds a version", Point::Attached, |round| {
            PutBatch(wide_rows(100..110, round, 20_000))
        }),
        Case {
            configure: |settings| (settings.ring_bytes, settings.keep_versions) = (64 << 10, 2),
            setup: vec![large(), Clear],
            ..case("memory goes back", Point::Cooled, |_| Clear)
        },
        Case {
            configure: |settings| settings.ring_bytes = 64 << 10,
            setup: vec![large(), Clear, Clear],
            ..case("memory comes back", Point::Reused, |round| {
                PutBatch(wide_rows(0..8, round, 400_000))
            })
        },
    ]
}

fn with_keys(kind: Kind) -> Vec<Case> {
    let case = |name, goal, change| case(kind, name, goal, change);
    vec![
        deletes(kind),
        case("one row changes", Point::Published, |round| {
            Put(rows([12], round))
        }),
        Case {
            setup: vec![Put(rows(0..23, 0)), retext(7), retext(8)],
            ..case("twins", Point::Published, retext)
        },
        case("rows change", Point::Published, |round| {
            Put(rows([2, 3, 13], round))
        }),
        case("the index grows", Point::IndexResized, |round| {
            Put(rows([100 + round], round))
        }),
        case("every row goes", Point::Published, |_| Clear),
        Case {
            chunk_rows: 256,
            setup: vec![Put(rows(0..1000, 0))],
            ..case("the journal overflows", Point::JournalExtended, |_| {
                Delete((5..995).collect())
            })
        },
        Case {
            configure: |settings| settings.ring_bytes = 64 << 10,
            ..case("a record spills", Point::AttachmentEvicted, |round| {
                Put(wide_rows([1, 2], round, 6000))
            })
        },
    ]
}

/// Changes rows where they lie.
fn retext(round: i64) -> Change {
    let text = |(id, rank, _)| (id, rank, Some(format!("{round:03}")));
    Put(rows([2, 3], 0).into_iter().map(text).collect())
}
