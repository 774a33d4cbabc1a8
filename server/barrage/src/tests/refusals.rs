//! Bad input gets an error that names the cause, and changes nothing.

use arrow_ipc::{Endianness, FieldArgs, MessageArgs, MessageHeader, NullArgs, SchemaArgs};
use arrow_schema::{DataType, Field, Schema, UnionFields, UnionMode};
use flatbuffers::FlatBufferBuilder;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::mirrors::{adding, publication};
use super::{batch, drain, frame, integers, numbers, rows_of, store, subscription, viewport};
use crate::wire::header::Header;
use crate::wire::schema::schema_frame;
use crate::wire::shifts::Shift;
use crate::{Frame, Receiver, ReceiverOptions, Request, RowSet, Sender};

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
fn the_pieces_of_a_snapshot_share_one_limit_on_rows() {
    let (_directory, store) = store();
    let row = batch([(1, 1)]);
    let piece = |keys| Header {
        is_snapshot: true,
        viewport: Some((0..1).into()),
        ..adding(keys)
    };
    let as_many_as_may_be = frame(&piece(1..1 + (1 << 27)), row.columns());

    let mut receiver = publication(&store, &row.schema());
    receiver.push(frame(&piece(0..1), row.columns())).unwrap();
    let error = receiver.push(as_many_as_may_be.clone()).unwrap_err();
    assert_eq!(error.code(), "TooLarge");

    // Rows that have been committed do not count.
    let mut receiver = publication(&store, &row.schema());
    receiver.push(frame(&adding(0..1), row.columns())).unwrap();
    assert_eq!(receiver.push(as_many_as_may_be).unwrap(), None);
}

/// A schema whose columns all point at one description, as no writer of Arrow's would make it.
fn made_up_schema(endianness: Endianness, name: &str, columns: usize) -> Frame {
    let mut builder = FlatBufferBuilder::new();
    let field = FieldArgs {
        name: Some(builder.create_string(name)),
        type_type: arrow_ipc::Type::Null,
        type_: Some(arrow_ipc::Null::create(&mut builder, &NullArgs {}).as_union_value()),
        ..FieldArgs::default()
    };
    let field = arrow_ipc::Field::create(&mut builder, &field);
    let schema = SchemaArgs {
        endianness,
        fields: Some(builder.create_vector(&vec![field; columns])),
        ..SchemaArgs::default()
    };
    let message = MessageArgs {
        header_type: MessageHeader::Schema,
        header: Some(arrow_ipc::Schema::create(&mut builder, &schema).as_union_value()),
        ..MessageArgs::default()
    };
    let message = arrow_ipc::Message::create(&mut builder, &message);
    builder.finish_minimal(message);
    Frame {
        data_header: builder.finished_data().to_vec().into(),
        ..Frame::default()
    }
}

#[test]
fn a_schema_that_would_be_misread_or_fill_memory_is_refused() {
    let keyed_by = |member| {
        let key = Field::new_struct("id", vec![Field::new("member", member, true)], false);
        let key = key.with_metadata([("ticktable:key".into(), "0".into())].into());
        schema_frame(&Schema::new(vec![key]))
    };
    let long_name = "n".repeat(1 << 20);
    for (schema, cause) in [
        (made_up_schema(Endianness::Big, "n", 1), "little-endian"),
        (
            made_up_schema(Endianness::Little, &long_name, 100),
            "data_header is past the limit",
        ),
        (
            keyed_by(DataType::FixedSizeBinary(i32::MAX)),
            "[\"id\"] is past the limit",
        ),
        (
            keyed_by(DataType::Union(UnionFields::empty(), UnionMode::Sparse)),
            "malformed",
        ),
    ] {
        let (_directory, store) = store();
        let mut receiver = Receiver::new(store, "t", ReceiverOptions::mirror(Vec::new()));
        let error = receiver.push(schema).unwrap_err().to_string();
        assert!(error.contains(cause), "{error:?} lacks {cause:?}");
    }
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
    table.add_column("note", DataType::Utf8).unwrap();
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
