use arrow_schema::TimeUnit::*;
use arrow_schema::{DataType::*, IntervalUnit, UnionFields, UnionMode};

use super::*;
use crate::limits;

/// The spellings are those of `str(type)` in pyarrow 27.
#[test]
fn types_are_printed_and_read_as_pyarrow_spells_them() {
    let field = |name, data_type| Field::new(name, data_type, true);
    let required = |name, data_type| Field::new(name, data_type, false);
    let item = || field("item", Int8).into();
    let entries = |key, value| {
        Field::new_struct(
            "entries",
            vec![required(key, Utf8), field(value, Int8)],
            false,
        )
        .into()
    };
    let dictionary = Dictionary(Int8.into(), Utf8.into());
    let children = UnionFields::try_new([3, 7], [required("a", Int8), field("b", Utf8)]).unwrap();
    for (text, data_type) in [
        ("null", Null),
        ("bool", Boolean),
        ("int8", Int8),
        ("int16", Int16),
        ("int32", Int32),
        ("int64", Int64),
        ("uint8", UInt8),
        ("uint16", UInt16),
        ("uint32", UInt32),
        ("uint64", UInt64),
        ("halffloat", Float16),
        ("float", Float32),
        ("double", Float64),
        ("string", Utf8),
        ("large_string", LargeUtf8),
        ("string_view", Utf8View),
        ("binary", Binary),
        ("large_binary", LargeBinary),
        ("binary_view", BinaryView),
        ("fixed_size_binary[3]", FixedSizeBinary(3)),
        ("decimal32(5, 2)", Decimal32(5, 2)),
        ("decimal64(12, -2)", Decimal64(12, -2)),
        ("decimal128(5, 0)", Decimal128(5, 0)),
        ("decimal256(50, 2)", Decimal256(50, 2)),
        ("date32[day]", Date32),
        ("date64[ms]", Date64),
        ("time32[s]", Time32(Second)),
        ("time64[ns]", Time64(Nanosecond)),
        ("timestamp[ms]", Timestamp(Millisecond, None)),
        (
            "timestamp[us, tz=America/New_York]",
            Timestamp(Microsecond, Some("America/New_York".into())),
        ),
        (
            "timestamp[s, tz=+01:00]",
            Timestamp(Second, Some("+01:00".into())),
        ),
        ("duration[ms]", Duration(Millisecond)),
        ("month_interval", Interval(IntervalUnit::YearMonth)),
        ("day_time_interval", Interval(IntervalUnit::DayTime)),
        (
            "month_day_nano_interval",
            Interval(IntervalUnit::MonthDayNano),
        ),
        ("list<item: int8>", List(item())),
        ("list<x: int8 not null>", List(required("x", Int8).into())),
        ("large_list<item: int8>", LargeList(item())),
        ("list_view<item: int8>", ListView(item())),
        ("large_list_view<item: int8>", LargeListView(item())),
        ("fixed_size_list<item: int8>[3]", FixedSizeList(item(), 3)),
        ("struct<>", Struct(Vec::<Field>::new().into())),
        (
            "struct<a b: int8 not null, : string>",
            Struct(vec![required("a b", Int8), field("", Utf8)].into()),
        ),
        (
            "struct<xml:lang: string>",
            Struct(vec![field("xml:lang", Utf8)].into()),
        ),
        ("map<string, int8>", Map(entries("key", "value"), false)),
        (
            "map<string ('k'), int8 ('v'), keys_sorted>",
            Map(entries("k", "v"), true),
        ),
        (
            "dictionary<values=string, indices=int8, ordered=0>",
            dictionary.clone(),
        ),
        (
            "list<item: dictionary<values=string, indices=int8, ordered=1>>",
            List(field("item", dictionary).with_dict_is_ordered(true).into()),
        ),
        (
            "run_end_encoded<run_ends: int32, values: string>",
            RunEndEncoded(
                required("run_ends", Int32).into(),
                field("values", Utf8).into(),
            ),
        ),
        (
            "sparse_union<a: int8 not null=3, b: string=7>",
            Union(children.clone(), UnionMode::Sparse),
        ),
        (
            "dense_union<a: int8 not null=3, b: string=7>",
            Union(children, UnionMode::Dense),
        ),
    ] {
        assert_eq!(type_name(&data_type), text);
        assert_eq!(ty(text), data_type, "{text}");
        assert_eq!(type_name(&ty(text)), text);
    }
}

#[test]
fn aliases_and_loose_spacing_are_understood() {
    for (text, printed) in [
        ("float64", "double"),
        ("f4", "float"),
        ("i8", "int64"),
        ("boolean", "bool"),
        (" utf8 ", "string"),
        ("large_str", "large_string"),
        ("date32", "date32[day]"),
        ("decimal(5,2)", "decimal128(5, 2)"),
        ("timestamp[ns,tz=UTC]", "timestamp[ns, tz=UTC]"),
        (
            "list<timestamp[s, tz=+01:00]>",
            "list<item: timestamp[s, tz=+01:00]>",
        ),
        (
            "list<struct<a:int8,b:list<str>>>",
            "list<item: struct<a: int8, b: list<item: string>>>",
        ),
    ] {
        assert_eq!(type_name(&ty(text)), printed);
    }
}

#[test]
fn a_bad_type_is_refused_with_the_cause() {
    for (text, cause) in [
        ("", "expected a type"),
        ("integer", "\"integer\" is unknown"),
        ("int64 x", "expected the end at \"x\""),
        ("timestamp", "expected \"[\" at the end"),
        ("time32[ns]", "expected s or ms"),
        (
            "timestamp[s, tz=Mars/Olympus]",
            "no time zone \"Mars/Olympus\"",
        ),
        ("decimal128(39, 0)", "from 1 to 38"),
        ("decimal32(0, 0)", "from 1 to 9"),
        ("fixed_size_binary[-1]", "expected a size"),
        ("list<int8", "expected \">\""),
        ("struct<int8>", "expected a field"),
        ("dense_union<a: int8=1, b: int8=1>", "distinct"),
        (
            "dictionary<values=string, indices=float>",
            "expected an integer type",
        ),
        (
            "dictionary<values=string, indices=int8, ordered=1>",
            "ordered dictionary",
        ),
        (
            "run_end_encoded<run_ends: int8, values: string>",
            "int16, int32 or int64",
        ),
    ] {
        let message = refusal(parse_type(text));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn nesting_is_bounded() {
    let lists = |depth: usize| "list<item: ".repeat(depth) + "int8" + &">".repeat(depth);
    assert_eq!(
        type_name(&ty(&lists(limits::NESTING))),
        lists(limits::NESTING)
    );
    for text in [
        lists(limits::NESTING + 1),
        lists(1_000_000),
        "dictionary<values=".repeat(1_000_000),
    ] {
        let message = refusal(parse_type(&text));
        assert!(
            message.ends_with("nested more than 32 levels deep") && message.len() < 200,
            "{message}"
        );
    }
    let deep_type = (0..200).fold(Int8, |item, _| DataType::new_list(item, true));
    assert_eq!(
        type_name(&deep_type),
        lists(limits::NESTING + 1).replace("int8", "...")
    );
    let deep_value = (0..200).fold(v(1), |item, _| list([item]));
    assert_eq!(
        deep_value.to_string(),
        "[".repeat(33) + "..." + &"]".repeat(33)
    );
    assert!(refusal(infer_type(&[deep_value])).contains("32 levels"));
}

#[test]
fn the_inferred_type_holds_every_value() {
    for (values, expected) in [
        (vec![], "null"),
        (vec![Value::Null, v(true)], "bool"),
        (vec![v(1), v(2_u8)], "int64"),
        (vec![v(1), v(u64::MAX)], "uint64"),
        (vec![v(-1), v(u64::MAX)], "decimal128(38, 0)"),
        (vec![v(1), v(2.5)], "double"),
        (
            vec![decimal(15, 1), decimal(125, 2), v(3)],
            "decimal128(38, 2)",
        ),
        (vec![v(i128::MAX)], "decimal256(76, 0)"),
        (vec![decimal(1, 40)], "decimal256(76, 40)"),
        (vec![v("a")], "string"),
        (vec![v("a"), v(b"\xff")], "binary"),
        (vec![date(1)], "date32[day]"),
        (vec![date(1), naive(1, Microsecond)], "timestamp[us]"),
        (
            vec![zoned(1, Second, "Asia/Tokyo"), zoned(1, Millisecond, "UTC")],
            "timestamp[ms, tz=Asia/Tokyo]",
        ),
        (vec![time(1, Second)], "time32[s]"),
        (vec![time(1, Second), time(1, Microsecond)], "time64[us]"),
        (vec![duration(1, Nanosecond)], "duration[ns]"),
        (vec![interval(1, 2, 3)], "month_day_nano_interval"),
        (
            vec![list([1; 0]), list([1]), list([1.5])],
            "list<item: double>",
        ),
        (
            vec![
                record([("b", v(1))]),
                record([("a", v("x")), ("b", Value::Null)]),
            ],
            "struct<b: int64, a: string>",
        ),
        (vec![map([(v(1), v("x"))])], "map<int64, string>"),
    ] {
        let inferred = infer_type(&values).unwrap();
        assert_eq!(type_name(&inferred), expected);
        for value in &values {
            cell(value, &inferred).unwrap();
        }
    }
}

#[test]
fn values_of_different_kinds_have_no_type() {
    assert_eq!(
        refusal(infer_type(&[v(1), v(true)])),
        "no type holds both 1 and true"
    );
    assert_eq!(
        refusal(infer_type(&[
            record([("a", naive(0, Second))]),
            record([("a", zoned(0, Second, "UTC"))])
        ])),
        "field \"a\": no type holds both 1970-01-01 00:00:00 and 1970-01-01 00:00:00Z"
    );
}
