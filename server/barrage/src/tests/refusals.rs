//! Bad input gets an error that names the cause, and changes nothing.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::mirrors::{adding, publication};
use super::{batch, drain, frame, integers, numbers, rows_of, store, subscription, viewport};
use crate::wire::header::Header;
use crate::wire::shifts::Shift;
use crate::{Receiver, ReceiverOptions, Request, RowSet, Sender};

#[test]
fn an_update_that_does_not_fit_the_stream_is_refused_whole() {
    let (none, one) = (batch([]), batch([(9, 9)]));
    let removing = |removed: RowSet| Header {
        removed,
        ..adding(20..21)
    };
    let shifting = |first, last, to| Header {
        shifts: vec![Shift { first, last, to }],
        ..Header::default()
    };
    let modifying = |modified| Header {
        modified,
        ..Header::default()
    };
    let ragged = [integers([]), integers([1])];
    for (header, columns, cause) in [
        (
            adding(0..1 << 62),
            one.columns(),
            "claims 4611686018427387904 rows",
        ),
        (adding(20..1 << 39), one.columns(), "an update claims"),
        (
            removing((0..1 << 39).into()),
            one.columns(),
            "removes a row that",
        ),
        (adding(11..12), one.columns(), "row key 11, which is in use"),
        (
            adding(20..21),
            batch([(8, 8), (9, 9)]).columns(),
            "no update's header names",
        ),
        (adding(20..21), &ragged, "row count"),
        (adding(20..21), &ragged[1..], "lacks column \"value\""),
        (adding(20..21), batch([(1, 9)]).columns(), "key"),
        (shifting(10, 10, 30), none.columns(), "reorder rows"),
        (
            shifting(10, 12, i64::MAX as u64),
            none.columns(),
            "overflows",
        ),
        (
            modifying(vec![RowSet::default(), (5..6).into()]),
            &ragged,
            "modifies a row that",
        ),
        (
            modifying(vec![RowSet::default(); 3]),
            none.columns(),
            "more columns",
        ),
    ] {
        let (_directory, store) = store();
        let table = store.create("t", numbers().key(["id"])).unwrap();
        let rows = batch([(1, 1), (2, 2), (3, 3)]);
        let mut receiver = publication(&store, &rows.schema());
        let snapshot = Header {
            is_snapshot: true,
            ..adding(10..13)
        };
        receiver.push(frame(&snapshot, rows.columns())).unwrap();

        let error = receiver
            .push(frame(&header, columns))
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error:?} lacks {cause:?}");
        assert!(
            receiver
                .push(frame(&adding(30..31), one.columns()))
                .is_err()
        );
        assert_eq!((table.version(), rows_of(&table).len()), (1, 3));
    }
}

#[test]
fn a_stream_that_ends_within_an_update_is_an_error() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    let mut receiver = publication(&store, &table.schema().unwrap());
    assert_eq!(
        receiver
            .push(frame(&adding(0..2), batch([(1, 1)]).columns()))
            .unwrap(),
        None
    );
    assert!(
        receiver
            .finish()
            .unwrap_err()
            .to_string()
            .contains("within an update")
    );
    assert_eq!(table.version(), 0);
}

#[test]
fn a_request_for_an_absurd_viewport_is_refused() {
    let error = Request::decode(&viewport(&[(0, 1 << 62)], false).encode()).unwrap_err();
    assert_eq!(error.code(), "TooLarge");
    assert_eq!(
        Request::decode(b"not a flatbuffer").unwrap_err().code(),
        "InvalidData"
    );
}

#[test]
fn a_damaged_frame_never_panics_or_harms_the_table() {
    let (_directory, store) = store();
    let table = store
        .create("source", numbers().key(["id"]).order_by(["value"]))
        .unwrap();
    table
        .add_column("note", arrow_schema::DataType::Utf8)
        .unwrap();
    table
        .append(&batch((0..6).map(|id| (id, 10 * id))))
        .unwrap();
    let mut sender = Sender::new(table.clone(), &subscription()).unwrap();
    let mut frames = drain(&mut sender);
    table.upsert(&batch([(9, 25), (1, 11), (5, -1)])).unwrap();
    table.upsert_row((2, 20, "text")).unwrap();
    frames.extend(drain(&mut sender));

    let (mut random, mut refused) = (StdRng::seed_from_u64(3), 0);
    let damage = |bytes: &[u8], random: &mut StdRng| {
        let mut bytes = bytes.to_vec();
        if let Some(byte) = bytes.get_mut(random.random_range(0..400)) {
            *byte = [0, 1, 0x7f, 0xff, random.random()][random.random_range(0..5)];
        }
        bytes
    };
    for _ in 0..500 {
        drop(Request::decode(&damage(
            &viewport(&[(1, 5)], true).encode(),
            &mut random,
        )));
        let mut frames = frames.clone();
        let frame = &mut frames[random.random_range(0..4)];
        for part in [
            &mut frame.data_header,
            &mut frame.app_metadata,
            &mut frame.data_body,
        ] {
            *part = damage(part, &mut random).into();
        }
        let mut receiver = Receiver::new(store.clone(), "t", ReceiverOptions::mirror(Vec::new()));
        refused += usize::from(
            frames
                .into_iter()
                .any(|frame| receiver.push(frame).is_err()),
        );
        if let Ok(table) = store.table("t") {
            table.check().unwrap();
            store.drop_table("t").unwrap();
        }
    }
    assert!((30..470).contains(&refused), "{refused} were refused");
}
