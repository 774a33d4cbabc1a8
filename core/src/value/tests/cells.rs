use arrow_schema::TimeUnit::*;

use super::*;
use crate::limits;

const UNION: &str = "dense_union<i: int8=3, s: string=7>";

/// Cells are part of the stored format.
#[test]
fn cells_have_these_bytes() {
    let cases: [(_, _, &[u8]); _] = [
        ("bool", v(true), &[1]),
        ("int16", v(-2), &[0xFE, 0xFF]),
        ("halffloat", v(1.0), &[0, 0x3C]),
        ("decimal32(5, 2)", decimal(258, 2), &[2, 1, 0, 0]),
        ("date64", date(1), &[0, 0x5C, 0x26, 5, 0, 0, 0, 0]),
        (
            "day_time_interval",
            interval(0, 1, 2_000_000),
            &[1, 0, 0, 0, 2, 0, 0, 0],
        ),
        (
            "month_day_nano_interval",
            interval(1, 2, 3),
            &[1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0],
        ),
        ("dictionary<values=string, indices=int8>", v("ab"), b"ab"),
        (
            "list<string>",
            list([Some("a"), None, Some("")]),
            &[2, 0, 0, 0, b'a', 0, 0, 0, 0, 1, 0, 0, 0],
        ),
        (
            "struct<a: int8, b: bool>",
            record([("a", v(9)), ("b", Value::Null)]),
            &[2, 0, 0, 0, 9, 0, 0, 0, 0],
        ),
        (
            "map<int8, int8>",
            map([(v(8), v(9))]),
            &[11, 0, 0, 0, 2, 0, 0, 0, 8, 2, 0, 0, 0, 9],
        ),
        (UNION, v("a"), &[7, 2, 0, 0, 0, b'a']),
        (
            "list<dense_union<i: int8=3>>",
            list([Value::Null]),
            &[6, 0, 0, 0, 3, 0, 0, 0, 0],
        ),
    ];
    for (name, value, bytes) in cases {
        let data_type = ty(name);
        assert_eq!(cell(&value, &data_type).unwrap().unwrap(), bytes, "{name}");
        assert_eq!(decode(Some(bytes), &data_type).unwrap(), value, "{name}");
    }
}

#[test]
fn a_value_converts_when_nothing_is_lost() {
    let pair = || map([(v("a"), v(1))]);
    for (value, name, stored) in [
        (Value::Null, "null", Value::Null),
        (v(3.0), "int8", v(3)),
        (v(-128), "int8", v(-128)),
        (v(9_223_372_036_854_775_808.0), "uint64", v(1_u64 << 63)),
        (decimal(300, 2), "uint8", v(3_u8)),
        (decimal(3, -2), "int16", v(300)),
        (v(1_i64 << 53), "double", v(9_007_199_254_740_992.0)),
        (v(1_i128 << 100), "float", v(2_f64.powi(100))),
        (decimal(-375, 3), "double", v(-0.375)),
        (decimal(1, 1), "double", v(0.1)),
        (decimal(-7_831_857, 2), "double", v(-78_318.57)),
        (decimal(10_i128.pow(29), 30), "double", v(0.1)),
        (decimal(30_000_000_000_000_004, 17), "double", v(0.1 + 0.2)),
        (decimal(1, 100), "double", v(1e-100)),
        (decimal(1, 1), "float", v(0.1_f32)),
        (v(0.1), "float", v(0.1_f32)),
        (v(0.1_f32), "float", v(0.1_f32)),
        (v(0.1), "halffloat", v(0.099_975_585_937_5)),
        (v(f64::INFINITY), "halffloat", v(f64::INFINITY)),
        (v(0.1), "decimal(5, 2)", decimal(10, 2)),
        (v(-999.99), "decimal32(5, 2)", decimal(-99_999, 2)),
        (
            v(9_223_372_036_854_775_808.0),
            "decimal(38, 0)",
            decimal(1 << 63, 0),
        ),
        (v(1200), "decimal64(2, -2)", decimal(12, -2)),
        (decimal(1500, 3), "decimal256(2, 1)", decimal(15, 1)),
        (v("é"), "fixed_size_binary[2]", v(b"\xC3\xA9")),
        (v(b"\xC3\xA9"), "string_view", v("é")),
        (v(5), "date32", date(5)),
        (v(86_400_000), "date64", date(1)),
        (naive(-86_400, Second), "date32", date(-1)),
        (date(1), "timestamp[s]", naive(86_400, Second)),
        (
            time(86_399_000, Millisecond),
            "time32[s]",
            time(86_399, Second),
        ),
        (
            zoned(1, Second, "UTC"),
            "timestamp[ns, tz=Asia/Tokyo]",
            zoned(1_000_000_000, Nanosecond, "Asia/Tokyo"),
        ),
        (v(7), "timestamp[us, tz=UTC]", zoned(7, Microsecond, "UTC")),
        (
            duration(-2_000_000, Microsecond),
            "duration[s]",
            duration(-2, Second),
        ),
        (interval(14, 0, 0), "month_interval", interval(14, 0, 0)),
        (list([1, 2]), "fixed_size_list<double>[2]", list([1.0, 2.0])),
        (
            record([("b", v(1))]),
            "struct<a: string, b: double>",
            record([("a", Value::Null), ("b", v(1.0))]),
        ),
        (record([("a", v(1))]), "map<string, int8>", pair()),
        (
            list([list([v("a"), v(1)])]),
            "map<string, int8, keys_sorted>",
            pair(),
        ),
        (
            list([record([("key", v("a")), ("value", v(1))])]),
            "map<string, int8>",
            pair(),
        ),
        (v(3.0), "sparse_union<i: int8=0, f: double=1>", v(3)),
        (v(300), "sparse_union<i: int8=0, f: double=1>", v(300.0)),
    ] {
        let data_type = ty(name);
        let cell = cell(&value, &data_type).unwrap();
        assert_eq!(
            decode(cell.as_deref(), &data_type).unwrap(),
            stored,
            "{value} as {name}"
        );
    }
}

#[test]
fn a_value_is_refused_rather_than_changed() {
    for (value, name) in [
        (v(1), "null"),
        (v(128), "int8"),
        (v(-1), "uint64"),
        (v(u64::MAX), "int64"),
        (v(3.5), "int64"),
        (v(f64::NAN), "int64"),
        (v(f64::INFINITY), "int64"),
        (v(9_223_372_036_854_775_808.0), "int64"),
        (v((1_i64 << 53) + 1), "double"),
        (v(i64::MAX), "double"),
        (v(u64::MAX), "double"),
        (decimal(9_000_000_000_000_001, 15), "double"),
        (decimal(10_000_000_000_000_000_001, 20), "double"),
        (decimal(1, -23), "double"),
        (decimal(1_234_567_891, 10), "float"),
        (decimal(123_456_790, 0), "float"),
        (v(123_456_790), "float"),
        (v(0.123_456_789_1), "float"),
        (v(1e300), "float"),
        (v(1e-300), "float"),
        (v(2049), "halffloat"),
        (v(70_000.0), "halffloat"),
        (v(1000), "decimal128(5, 2)"),
        (v(-1000), "decimal32(5, 2)"),
        (v(0.125), "decimal128(5, 2)"),
        (v(f64::NAN), "decimal128(5, 2)"),
        (v(1e300), "decimal256(76, 0)"),
        (v(5e-324), "decimal256(76, 76)"),
        (decimal(1, -100), "decimal256(76, 76)"),
        (v(1250), "decimal64(2, -2)"),
        (v(true), "int8"),
        (v(1), "bool"),
        (v("1"), "int8"),
        (v(1), "string"),
        (v("abc"), "fixed_size_binary[2]"),
        (date(1 << 31), "date32[day]"),
        (date(i64::MAX), "date64[ms]"),
        (v(1), "date64[ms]"),
        (naive(1, Second), "date32[day]"),
        (naive(1, Second), "date64[ms]"),
        (zoned(0, Second, "UTC"), "date32[day]"),
        (date(0), "timestamp[s, tz=UTC]"),
        (date(0), "int32"),
        (v(86_400), "time32[s]"),
        (time(-1, Second), "time64[ns]"),
        (time(1, Millisecond), "time32[s]"),
        (duration(i64::MAX, Second), "duration[ms]"),
        (duration(1, Second), "timestamp[s]"),
        (interval(1, 1, 0), "month_interval"),
        (interval(0, 0, 1), "day_time_interval"),
        (v(1), "list<item: int8>"),
        (v(1.5), UNION),
    ] {
        assert_eq!(
            refusal(cell(&value, &ty(name))),
            format!("{value} does not fit {name}")
        );
    }
}

#[test]
fn a_refusal_names_the_cause_and_appends_nothing() {
    for (value, name, message) in [
        (
            v(b"\xff"),
            "string",
            r#"b"\xff" does not fit string: it is not UTF-8"#,
        ),
        (
            naive(0, Second),
            "timestamp[s, tz=UTC]",
            "1970-01-01 00:00:00 does not fit timestamp[s, tz=UTC]: it has no time zone",
        ),
        (
            zoned(0, Second, "UTC"),
            "timestamp[s]",
            "1970-01-01 00:00:00Z does not fit timestamp[s]: it has a time zone",
        ),
        (
            naive(1, Millisecond),
            "timestamp[s]",
            "1970-01-01 00:00:00.001 does not fit timestamp[s]: the unit cannot hold it exactly",
        ),
        (list([1, 300]), "list<int8>", "300 does not fit int8"),
        (
            list([Some(1), None]),
            "list<int8 not null>",
            "null does not fit int8 not null",
        ),
        (
            list([1]),
            "fixed_size_list<int8>[2]",
            "[1] does not fit fixed_size_list<item: int8>[2]: its length is 1",
        ),
        (
            record([]),
            "struct<a: int8 not null>",
            "field \"a\": null does not fit int8 not null",
        ),
        (
            record([("x", v(1))]),
            "struct<a: int8>",
            "struct<a: int8> has no field \"x\"",
        ),
        (
            record([("a", v(1)), ("a", v(2))]),
            "struct<a: int8>",
            "field \"a\" is given twice",
        ),
        (
            map([(Value::Null, v(1))]),
            "map<int8, int8>",
            "field \"key\": null does not fit int8 not null",
        ),
        (
            list([1]),
            "map<int8, int8>",
            "[1] does not fit map<int8, int8>: an item is not a pair",
        ),
        (
            map([(v(2), v(0)), (v(1), v(0))]),
            "map<int8, int8, keys_sorted>",
            "{2: 0, 1: 0} does not fit map<int8, int8, keys_sorted>: its keys are not in order",
        ),
    ] {
        let mut out = vec![42];
        assert_eq!(refusal(encode(&value, &ty(name), &mut out)), message);
        assert_eq!(out, [42]);
    }
}

#[test]
fn a_message_shortens_a_large_value() {
    let message = refusal(cell(&v("é".repeat(100_000)), &DataType::Int8));
    assert_eq!(
        message,
        format!("\"{}... does not fit int8", "é".repeat(59))
    );
}

#[test]
fn a_value_past_the_limit_is_refused() {
    let zeros = vec![0; limits::VALUE_BYTES + 1];
    let framing_overflows = Value::List(vec![v(&zeros[3..])]);
    for (value, name) in [
        (v(&zeros), "large_binary"),
        (framing_overflows, "list<binary>"),
    ] {
        let message = refusal(encode(&value, &ty(name), &mut Vec::new()));
        assert!(
            message.ends_with("a value may take at most 268435456 bytes"),
            "{message}"
        );
    }
}

#[test]
fn a_date64_with_a_time_of_day_keeps_it() {
    assert_eq!(
        decode(Some(&5_i64.to_le_bytes()), &DataType::Date64).unwrap(),
        naive(5, Millisecond)
    );
}

#[test]
fn a_damaged_cell_is_reported_as_corrupt() {
    let cases: [(_, &[u8]); _] = [
        ("null", &[]),
        ("bool", &[2]),
        ("int64", &[0; 7]),
        ("int32", &[0; 5]),
        ("string", &[0xFF]),
        ("fixed_size_binary[2]", &[0]),
        ("list<int8>", &[0, 0]),
        ("list<int8>", &[0xFF, 0xFF, 0xFF, 0xFF, 0]),
        ("fixed_size_list<int8>[2000000000]", &[0; 4]),
        ("struct<a: int8>", &[0; 8]),
        ("map<int8, int8>", &[0; 4]),
        (UNION, &[4, 0, 0, 0, 0]),
    ];
    for (name, bytes) in cases {
        assert!(
            matches!(decode(Some(bytes), &ty(name)), Err(Error::Corrupt(_))),
            "{name}"
        );
    }
}
