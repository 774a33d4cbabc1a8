use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type, Int64Type};
use arrow_array::*;
use arrow_buffer::NullBuffer;
use arrow_schema::TimeUnit::*;

use super::super::convert::{Rules, row_by_row};
use super::*;
use crate::column::{Input, Shape};

fn array(name: &str, values: &[Value]) -> ArrayRef {
    let data_type = ty(name);
    let cells: Vec<_> = values
        .iter()
        .map(|value| cell(value, &data_type).unwrap())
        .collect();
    Shape::of(&data_type)
        .unwrap()
        .array_of_cells(cells.iter().map(Option::as_deref))
        .unwrap()
}

fn values(array: &ArrayRef) -> Vec<Value<'static>> {
    array.to_data().validate_full().unwrap();
    let (shape, input) = (Shape::of(array.data_type()).unwrap(), Input::new(array));
    let value = |row| {
        decode(input.cell(&shape, row, &mut Vec::new()), array.data_type())
            .unwrap()
            .into_owned()
    };
    (0..array.len()).map(value).collect()
}

const TYPES: &[&str] = &[
    "null",
    "bool",
    "int8",
    "int64",
    "uint32",
    "uint64",
    "halffloat",
    "float",
    "double",
    "decimal32(5, 2)",
    "decimal128(30, 3)",
    "decimal256(40, 0)",
    "date32",
    "date64",
    "time32[s]",
    "time64[ns]",
    "timestamp[s]",
    "timestamp[ns]",
    "timestamp[ms, tz=UTC]",
    "timestamp[us, tz=Asia/Tokyo]",
    "duration[s]",
    "duration[us]",
    "day_time_interval",
    "string",
    "large_string",
    "string_view",
    "binary",
    "large_binary",
    "binary_view",
    "fixed_size_binary[1]",
    "dictionary<values=string, indices=int8>",
    "dictionary<values=string_view, indices=uint32>",
    "dictionary<values=int64, indices=int16>",
    "run_end_encoded<run_ends: int16, values: int64>",
    "list<int64>",
    "list<element: int8 not null>",
    "large_list<float>",
    "list_view<string>",
    "fixed_size_list<int64>[2]",
    "fixed_size_list<double not null>[2]",
    "struct<a: int64, b: string>",
    "struct<b: large_string, c: bool, a: int8 not null>",
    "struct<a: double>",
    "map<string, int64>",
    "map<large_string ('k'), int8 ('v')>",
    "map<string, int64, keys_sorted>",
    "dense_union<i: int64=0, s: string=1>",
    "dense_union<i: int8=0, s: binary=1>",
    "sparse_union<s: string=5, i: double=2>",
];

#[test]
fn an_array_of_the_exact_type_is_passed_through() {
    let odd: ArrayRef = Arc::new(Date64Array::from(vec![1]));
    assert!(Arc::ptr_eq(
        &convert(&odd, &DataType::Date64).unwrap(),
        &odd
    ));
}

#[test]
fn a_column_of_nulls_fits_every_type() {
    let nulls: ArrayRef = Arc::new(NullArray::new(3));
    for name in TYPES {
        let converted = convert(&nulls, &ty(name)).unwrap();
        assert_eq!(converted.data_type(), &ty(name));
        assert_eq!(
            values(&converted),
            [Value::Null, Value::Null, Value::Null],
            "{name}"
        );
    }
}

#[test]
fn kernels_agree_with_the_conversion_of_each_row() {
    let mut samples = vec![
        Value::Null,
        v(true),
        v(0.1),
        v(u64::MAX),
        v(b"\xff"),
        interval(0, 1, 0),
    ];
    samples.extend([0, 1, -1, 300, 86_400_000, i64::MAX].map(v));
    samples.extend(["", "7", "longer than a view holds"].map(v));
    samples.extend([
        list([1, 2]),
        list([Some(1), None]),
        list([300]),
        list(["7"]),
    ]);
    samples.extend([
        record([("a", v(1))]),
        record([("b", v("x"))]),
        record([("b", v(1)), ("a", v(300))]),
    ]);
    let mut by_kernel = 0;
    for from in TYPES {
        let fitting = samples
            .iter()
            .filter(|value| cell(value, &ty(from)).is_ok());
        let whole = array(from, &fitting.cloned().collect::<Vec<_>>());
        let slices = (0..whole.len())
            .map(|row| whole.slice(row, 1))
            .chain([whole.slice(1, 0), whole.clone()]);
        for (slice, rules) in
            slices.flat_map(|slice| [(slice.clone(), Rules::Write), (slice, Rules::Cast)])
        {
            for to in TYPES.iter().filter(|to| *to != from) {
                let Some(fast) = kernels::convert(rules, &slice, &ty(to)) else {
                    continue;
                };
                assert_eq!(fast.data_type(), &ty(to));
                let slow = row_by_row(rules, &slice, &ty(to))
                    .unwrap_or_else(|error| panic!("{from} to {to}: {error}"));
                assert_eq!(values(&fast), values(&slow), "{from} to {to}");
                by_kernel += 1;
            }
        }
    }
    assert!(by_kernel > 1_000, "{by_kernel}");
}

#[test]
fn arrays_convert_when_nothing_is_lost() {
    let cases: [(ArrayRef, ArrayRef); _] = [
        (
            Arc::new(Int64Array::from(vec![Some(-1), None])),
            Arc::new(Int8Array::from(vec![Some(-1), None])),
        ),
        (
            Arc::new(Float64Array::from(vec![Some(3.0), None])),
            Arc::new(UInt8Array::from(vec![Some(3), None])),
        ),
        (
            Arc::new(Float32Array::from(vec![0.1])),
            Arc::new(
                Decimal128Array::from(vec![10])
                    .with_precision_and_scale(5, 2)
                    .unwrap(),
            ),
        ),
        (
            Arc::new(Float32Array::from(vec![0.1])),
            Arc::new(Float64Array::from(vec![0.100_000_001_490_116_12])),
        ),
        (
            Arc::new(TimestampNanosecondArray::from(vec![-2_000])),
            Arc::new(TimestampMicrosecondArray::from(vec![-2])),
        ),
        (
            Arc::new(StringViewArray::from(vec!["a", "b", "a"])),
            Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"])),
        ),
        (
            Arc::new(LargeListArray::from_iter_primitive::<Int64Type, _, _>([
                Some([Some(1), None]),
                None,
            ])),
            Arc::new(ListArray::from_iter_primitive::<Int8Type, _, _>([
                Some([Some(1), None]),
                None,
            ])),
        ),
    ];
    for (given, expected) in cases {
        assert_eq!(&convert(&given, expected.data_type()).unwrap(), &expected);
    }
}

#[test]
fn a_refusal_names_the_first_row_that_does_not_fit() {
    for (from, given, to, message) in [
        (
            "int64",
            vec![v(1), v(300), v(400)],
            "int8",
            "row 1: 300 does not fit int8",
        ),
        (
            "int64",
            vec![v((1_i64 << 53) + 1)],
            "double",
            "row 0: 9007199254740993 does not fit double",
        ),
        (
            "double",
            vec![Value::Null, v(3.5)],
            "int64",
            "row 1: 3.5 does not fit int64",
        ),
        (
            "decimal(5, 2)",
            vec![v(100)],
            "decimal(4, 2)",
            "row 0: 100.00 does not fit decimal128(4, 2)",
        ),
        (
            "duration[ms]",
            vec![v(1000), v(1500)],
            "duration[s]",
            "row 1: 1500 ms does not fit duration[s]",
        ),
        (
            "int32",
            vec![v(86_400)],
            "time32[s]",
            "row 0: 86400 does not fit time32[s]",
        ),
        (
            "string",
            vec![v("1")],
            "int8",
            "row 0: \"1\" does not fit int8",
        ),
        (
            "list<int64>",
            vec![list([1, 2]), list([300])],
            "list<int8>",
            "row 1: 300 does not fit int8",
        ),
        (
            "struct<a: int8>",
            vec![record([])],
            "struct<a: int8 not null>",
            "row 0: field \"a\": null does not fit int8 not null",
        ),
        (
            "int64",
            (0..200).map(v).collect(),
            "dictionary<values=int64, indices=int8>",
            "row 128: one array of dictionary<values=int64, indices=int8, ordered=0> has no room for more values",
        ),
    ] {
        assert_eq!(refusal(convert(&array(from, &given), &ty(to))), message);
    }
}

#[test]
fn values_that_no_row_shows_do_not_matter() {
    let second_is_null = Some(NullBuffer::from(vec![true, false]));
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 300]));
    let structs = StructArray::new(
        vec![Field::new("a", DataType::Int64, true)].into(),
        vec![numbers.clone()],
        second_is_null,
    );
    let converted = convert(&(Arc::new(structs) as _), &ty("struct<a: int8>")).unwrap();
    assert_eq!(values(&converted), [record([("a", v(1))]), Value::Null]);

    let dictionary = DictionaryArray::<Int32Type>::new(vec![0].into(), numbers);
    let converted = convert(
        &(Arc::new(dictionary) as _),
        &ty("dictionary<values=int8, indices=int8>"),
    )
    .unwrap();
    assert_eq!(values(&converted), [v(1)]);
}

#[test]
fn a_dictionary_keeps_its_order_and_its_nulls() {
    let entries = StringArray::from(vec![Some("low"), None, Some("high")]);
    let given: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::new(
        vec![2, 1, 0].into(),
        Arc::new(entries),
    ));
    assert_eq!(
        values(&convert(&given, &DataType::Utf8View).unwrap()),
        [v("high"), Value::Null, v("low")]
    );
    let narrow = convert(&given, &ty("dictionary<values=large_string, indices=int8>")).unwrap();
    assert_eq!(
        values(narrow.as_any_dictionary().values()),
        [v("low"), Value::Null, v("high")]
    );
}

#[test]
fn a_cast_goes_there_and_back() {
    for (from, value, to, result) in [
        ("int8", v(-7), "string", v("-7")),
        (
            "uint64",
            v(u64::MAX),
            "string_view",
            v("18446744073709551615"),
        ),
        ("double", v(1.0), "string", v("1.0")),
        ("float", v(0.1), "string", v("0.1")),
        ("halffloat", v(0.1), "string", v("0.1")),
        ("decimal(5, 2)", v(-0.5), "string", v("-0.50")),
        ("bool", v(true), "string", v("true")),
        ("bool", v(true), "int8", v(1)),
        ("date32", date(19_782), "string", v("2024-02-29")),
        ("time32[ms]", v(3_723_004), "string", v("01:02:03.004")),
        (
            "timestamp[ns]",
            v(i64::MIN),
            "string",
            v("1677-09-21 00:12:43.145224192"),
        ),
        (
            "timestamp[s, tz=Asia/Tokyo]",
            v(60),
            "string",
            v("1970-01-01 00:01:00Z"),
        ),
        ("duration[ms]", v(5), "string", v("5")),
        ("list_view<int8>", list([1]), "list<string>", list(["1"])),
        (
            "struct<a: bool>",
            record([("a", v(false))]),
            "struct<a: int8>",
            record([("a", v(0))]),
        ),
    ] {
        let given = array(from, &[value, Value::Null]);
        refusal(convert(&given, &ty(to)).and_then(|there| convert(&there, &ty(from))));
        let there = cast(&given, &ty(to)).unwrap();
        assert_eq!(values(&there), [result, Value::Null], "{from} to {to}");
        assert_eq!(
            values(&cast(&there, &ty(from)).unwrap()),
            values(&given),
            "{to} to {from}"
        );
    }
}

#[test]
fn a_cast_reads_the_usual_spellings() {
    for (text, to, result) in [
        ("1", "double", v(1.0)),
        ("1.5", "decimal(5, 2)", decimal(150, 2)),
        ("1970-01-02", "timestamp[s]", naive(86_400, Second)),
        (
            "1970-01-01T00:00:01.5+00:00",
            "timestamp[ms, tz=UTC]",
            zoned(1500, Millisecond, "UTC"),
        ),
    ] {
        assert_eq!(
            values(&cast(&array("string", &[v(text)]), &ty(to)).unwrap()),
            [result]
        );
    }
}

#[test]
fn a_cast_that_cannot_be_undone_is_refused() {
    for (from, value, to) in [
        ("string", v("007"), "int64"),
        ("string", v("+7"), "int64"),
        ("string", v(" 7"), "int64"),
        ("string", v("300"), "int8"),
        ("string", v(""), "double"),
        ("string", v("1.10"), "double"),
        ("string", v("9007199254740993"), "double"),
        ("string", v(""), "decimal(5, 2)"),
        ("string", v("1.005"), "decimal(5, 2)"),
        ("string", v("yes"), "bool"),
        ("string", v("2023-02-29"), "date32"),
        ("string", v("2024-02-29 00:00:01"), "date32"),
        ("string", v("23:59:60"), "time32[s]"),
        ("string", v("00:00:00.0000000001"), "time64[ns]"),
        ("string", v("2024-02-29 00:00:00"), "timestamp[s, tz=UTC]"),
        ("string", v("2024-02-29 00:00:00Z"), "timestamp[s]"),
        ("timestamp[s]", v(i64::MAX), "string"),
        ("int8", v(2), "bool"),
        ("double", v(3.5), "int8"),
        (
            "decimal(30, 20)",
            decimal(10_000_000_000_000_000_001, 20),
            "double",
        ),
    ] {
        let message = refusal(cast(&array(from, &[value]), &ty(to)));
        assert!(
            message.starts_with("row 0: ") && message.contains("does not fit"),
            "{message}"
        );
    }
}
