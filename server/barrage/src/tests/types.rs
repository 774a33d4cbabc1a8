//! Columns of every type.

use arrow_schema::{DataType, Field, Schema, TimeUnit, UnionFields, UnionMode};
use ticktable::{Store, Table, TableSpec, Value, parse_type, type_name};

use super::client::Listener;
use super::{Mirror, drain, rows_of, store, subscription};
use crate::{Request, Sender, deephaven_schema};

/// A type, the one that Deephaven gets, and two values.
fn samples() -> Vec<(DataType, &'static str, [Value<'static>; 2])> {
    let numbers = || [1, 2].map(Value::Int);
    let texts = || ["a", "longer than twelve bytes"].map(Value::from);
    let bytes = || [b"ab", b"cd"].map(|it| Value::Bytes(it[..].into()));
    let lists = |items: [Value<'static>; 2]| items.map(|it| Value::List(vec![it, Value::Null]));
    let unit = TimeUnit::Second;
    let instants = |zone: Option<&'static str>| {
        [1, 2].map(|value| Value::Timestamp {
            value,
            unit,
            zone: zone.map(Into::into),
        })
    };
    let named = [
        ("null", "string", [Value::Null, Value::Null]),
        ("bool", "bool", [true, false].map(Value::Bool)),
        ("int8", "int8", numbers()),
        ("uint8", "int16", numbers()),
        ("uint16", "int32", numbers()),
        ("uint64", "int64", numbers()),
        ("halffloat", "float", numbers()),
        ("double", "double", [f64::NAN, -0.0].map(Value::Float)),
        ("decimal128(9, 2)", "string", numbers()),
        ("large_string", "string", texts()),
        ("string_view", "string", texts()),
        ("binary_view", "string", bytes()),
        ("fixed_size_binary[2]", "string", bytes()),
        (
            "date32[day]",
            "date64[ms]",
            [1, 2].map(|days| Value::Date { days }),
        ),
        (
            "time32[s]",
            "time64[ns]",
            [1, 2].map(|value| Value::Time { value, unit }),
        ),
        ("timestamp[ms]", "timestamp[ns, tz=UTC]", instants(None)),
        (
            "timestamp[s, tz=Asia/Tokyo]",
            "timestamp[ns, tz=UTC]",
            instants(Some("UTC")),
        ),
        (
            "duration[s]",
            "int64",
            [1, 2].map(|value| Value::Duration { value, unit }),
        ),
        (
            "dictionary<values=string, indices=int8, ordered=0>",
            "string",
            texts(),
        ),
        (
            "run_end_encoded<run_ends: int32, values: int64>",
            "int64",
            numbers(),
        ),
        ("list<item: int32>", "list<item: int32>", lists(numbers())),
        (
            "large_list<item: string_view>",
            "list<item: string>",
            lists(texts()),
        ),
        (
            "list_view<item: uint8>",
            "list<item: int16>",
            lists(numbers()),
        ),
        (
            "fixed_size_list<item: double>[2]",
            "list<item: double>",
            lists(numbers()),
        ),
        (
            "struct<a: string_view>",
            "string",
            texts().map(|it| Value::Struct(vec![("a".into(), it)])),
        ),
        (
            "map<string, int64>",
            "string",
            texts().map(|it| Value::Map(vec![(it, Value::Int(1))])),
        ),
    ];
    let members = [
        Field::new("n", DataType::Int64, true),
        Field::new("s", DataType::Utf8, true),
    ];
    let unions = [UnionMode::Dense, UnionMode::Sparse].map(|mode| {
        let union = DataType::Union(UnionFields::from_fields(members.clone()), mode);
        (union, "string", [Value::Int(1), "a".into()])
    });
    let named =
        named.map(|(name, deephaven, values)| (parse_type(name).unwrap(), deephaven, values));
    named.into_iter().chain(unions).collect()
}

fn table_of(store: &Store, data_type: &DataType) -> Table {
    let fields = vec![
        Field::new("id", DataType::Int64, false),
        Field::new("it", data_type.clone(), true),
    ];
    store
        .create("source", TableSpec::new(Schema::new(fields)).key(["id"]))
        .unwrap()
}

fn for_deephaven() -> Request {
    let mut request = subscription();
    request.options.use_deephaven_nulls = true;
    request
}

#[test]
fn every_type_is_mirrored_as_declared_and_reaches_deephaven_in_one_of_its_own() {
    for (data_type, deephaven, [a, b]) in samples() {
        println!("{data_type}");
        let (_directory, store) = store();
        let table = table_of(&store, &data_type);
        let write = |values: [&Value; 3]| {
            for (id, value) in (0..).zip(values) {
                table
                    .upsert_row(&[Value::Int(id), value.clone()][..])
                    .unwrap();
            }
        };
        write([&a, &Value::Null, &b]);
        // One row a batch, so that arrays are sliced.
        let [mut whole, mut sliced] = [0, 1].map(|rows| {
            let mut request = for_deephaven();
            request.options.batch_size = rows;
            Listener::new(&table, &request)
        });
        let (mut mirror, mut request) = (Mirror::new(&store, &table), subscription());
        request.options.batch_size = 1;
        mirror.sender = Sender::new(table.clone(), &request).unwrap();
        for values in [[&a, &Value::Null, &b], [&b, &a, &Value::Null]] {
            write(values);
            let copy = mirror.catch_up();
            assert_eq!(copy.schema().unwrap(), table.schema().unwrap());
            assert_eq!(rows_of(&copy), rows_of(&table));
            whole.catch_up();
            sliced.catch_up();
            assert_eq!(whole.client.rows(), sliced.client.rows());
            let nulls: Vec<bool> = whole
                .client
                .rows()
                .iter()
                .map(|row| row[1].is_none())
                .collect();
            assert_eq!(nulls, values.map(|value| *value == Value::Null));
        }
        let schema = deephaven_schema(&table).unwrap();
        assert_eq!(type_name(schema.field(1).data_type()), deephaven);
        assert_eq!(*whole.client.schema.unwrap(), schema);
    }
}

#[test]
fn a_null_is_sent_to_deephaven_as_its_reserved_value() {
    for (data_type, reserved) in [
        (DataType::Int16, &[0, 0x80][..]),
        (DataType::Date32, &[0, 0, 0, 0, 0, 0, 0, 0x80]),
        (DataType::Float32, &[0xff, 0xff, 0x7f, 0xff]),
    ] {
        let (_directory, store) = store();
        let table = table_of(&store, &data_type);
        table.upsert_row(&[Value::Int(1), Value::Null][..]).unwrap();
        let body = drain(&mut Sender::new(table, &for_deephaven()).unwrap())
            .remove(1)
            .data_body;
        assert!(body[body.len() - 8..].starts_with(reserved), "{data_type}");
    }
}

#[test]
fn a_value_that_deephaven_cannot_hold_ends_the_stream() {
    let (_directory, store) = store();
    let table = table_of(&store, &DataType::UInt64);
    table.upsert_row((1, u64::MAX)).unwrap();
    let mut sender = Sender::new(table, &for_deephaven()).unwrap();
    sender.next_frame(None).unwrap();
    let error = sender.next_frame(None).unwrap_err().to_string();
    assert!(
        error.starts_with("column \"it\" cannot be sent as int64"),
        "{error}"
    );
}
