//! What the text in a column becomes.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_schema::{DataType, DataType::*, TimeUnit::*};
use serde_json::{Value, json};
use ticktable_formats::{DateOrder, DecimalMark, ReadOptions};

use crate::support::*;

/// A file with these values in column `v`.
fn file(values: &[&str]) -> String {
    let rows = values.iter().map(|value| format!("k;{value}\n"));
    "key;v\n".to_string() + &rows.collect::<String>()
}

#[track_caller]
fn column(values: &[&str], options: ReadOptions) -> (DataType, Value) {
    let loaded = load_with(file(values), options);
    let rows = loaded.rows();
    let values = rows.as_array().unwrap().iter().map(|row| row["v"].clone());
    (loaded.types().remove(1), values.collect())
}

#[track_caller]
fn inferred(values: &[&str]) -> (DataType, Value) {
    column(values, options!())
}

fn into(data_type: DataType) -> ReadOptions {
    options!(table: table([("v", data_type)]))
}

fn typed(data_type: DataType) -> ReadOptions {
    options!(types: vec![field("v", data_type)])
}

#[test]
fn a_column_gets_the_narrowest_type_that_holds_it() {
    assert_eq!(
        inferred(&["1", "−2", "+3", ""]),
        (Int64, json!([1, -2, 3, null]))
    );
    assert_eq!(
        inferred(&["1", "2.5", "1e3"]),
        (Float64, json!([1.0, 2.5, 1000.0]))
    );
    assert_eq!(
        inferred(&["TRUE", "false"]),
        (Boolean, json!([true, false]))
    );
    assert_eq!(
        inferred(&["09:30:00"]),
        (Time64(Microsecond), json!(["09:30:00"]))
    );
    assert_eq!(inferred(&["", ""]), (Utf8, json!([null, null])));
    let floats = load(file(&["NaN", "-inf"])).batches[0]["v"].clone();
    let floats = floats.as_primitive::<Float64Type>();
    assert!(floats.value(0).is_nan() && floats.value(1) == f64::NEG_INFINITY);
}

#[test]
fn leading_zeros_long_ids_and_lookalikes_survive() {
    assert_eq!(
        inferred(&["9007199254740993"]).1,
        json!([9007199254740993_i64])
    );
    assert_eq!(
        inferred(&["18446744073709551615", "1"]),
        (UInt64, json!([u64::MAX, 1]))
    );
    for values in [
        ["12", "007"],
        ["1.5", "00.5"],
        ["1", "123456789012345678901234567890"],
        ["0.5", "9007199254740993"],
        ["-1", "18446744073709551615"],
        ["+4915112345678", "+4915112345679"],
        ["555 123 456", "555 123 457"],
        ["1", "12E345"],
        ["INF", "NAN"],
        ["1.2.24", "2024.1.2"],
        ["2024-02-30", "2024-02-01"],
        ["2024-01-02T03:04:05Z", "2024-01-02T03:04:05"],
        ["Y", "N"],
        ["2:10", "3:15"],
    ] {
        assert_eq!(inferred(&values), (Utf8, json!(values)));
    }
}

#[test]
fn words_for_no_value_are_null_among_numbers_and_text_among_text() {
    assert_eq!(
        inferred(&["1", "NA", "null", "#N/A"]),
        (Int64, json!([1, null, null, null]))
    );
    assert_eq!(inferred(&["NO", "NA"]).1, json!(["NO", "NA"]));
    assert_eq!(inferred(&["NA"]).1, json!(["NA"]));
    assert_eq!(
        column(&["1", "-"], options!(nulls: strings(["-"]))),
        (Int64, json!([1, null]))
    );
}

#[test]
fn a_stray_value_that_makes_a_column_text_is_noted() {
    let notes = |file: String| load(file).notes.join("\n");
    assert_mentions(
        &notes(file(&["#DIV/0!", "1", "2"])),
        &["\"v\"", "line 2", "#DIV/0!"],
    );
    assert_mentions(&notes(file(&["1", "2", "(3)"])), &["line 4", "(3)"]);
    assert_mentions(&notes(long_file("5", "Total")), &["line 1102", "Total"]);
    assert_eq!(notes(file(&["a", "b", "3"])), "");
}

#[test]
fn groups_and_decimal_commas_are_read_where_the_file_leaves_no_doubt() {
    assert_eq!(
        inferred(&["1.234,5", "2", "1.000"]).1,
        json!([1234.5, 2.0, 1000.0])
    );
    assert_eq!(inferred(&["1,234.5", "2,000"]).1, json!([1234.5, 2000.0]));
    assert_eq!(inferred(&["1,234,567", "1,000"]).1, json!([1234567, 1000]));
    assert_eq!(inferred(&["1 234,5"]).1, json!([1234.5]));
    assert_eq!(inferred(&["1.234"]).1, json!([1.234]));
    let loaded = load("a;b\n2,5;1.234\n");
    assert_eq!(loaded.rows(), json!([{"a": 2.5, "b": 1234}]));
    assert_mentions(&loaded.notes.join("\n"), &["\"b\"", "decimal comma"]);
}

#[test]
fn a_number_that_may_mean_two_things_is_left_to_the_user() {
    let parts = ["line 3", "\"1,234\"", "--decimal-mark", "--type v=string"];
    assert_refused(file(&["5", "1,234"]), options!(), &parts);
    assert_refused(file(&["5", "1,234"]), into(Float64), &parts[..3]);
    assert_refused(
        "key,v\nk,\"1,5\"\n",
        options!(),
        &["line 2", "--decimal-mark"],
    );
    assert_refused(
        "key,v\nk,\"1,500\"\n",
        options!(),
        &["line 2", "--decimal-mark"],
    );
    assert_refused(file(&["192.168.100.200"]), options!(), &["--type v=string"]);
    let with = |mark: DecimalMark| column(&["1,234"], options!(decimal_mark: mark)).1;
    assert_eq!(with(DecimalMark::Comma), json!([1.234]));
    assert_eq!(with(DecimalMark::Point), json!([1234]));
}

#[test]
fn common_spellings_of_a_date_mean_the_same_day() {
    for date in [
        "2024-03-15",
        "2024/03/15",
        "2024-3-15",
        "2024.03.15",
        "15/03/2024",
        "3/15/2024",
        "15.03.2024",
        "15-03-2024",
        "15 Mar 2024",
        "15-Mar-2024",
        "15-MAR-24",
        "Mar 15, 2024",
        "March 15, 2024",
        "Friday, March 15, 2024",
        "2024-03-15 ",
    ] {
        assert_eq!(inferred(&[date]), (Date32, json!(["2024-03-15"])), "{date}");
    }
    assert_eq!(inferred(&["01.02.2024"]).1, json!(["2024-02-01"]));
    let format = options!(date_format: "%Y%m%d".to_string(), types: vec![field("v", Date32)]);
    assert_eq!(column(&["20240315"], format).1, json!(["2024-03-15"]));
}

#[test]
fn common_spellings_of_a_time_mean_the_same_moment() {
    for time in [
        "2024-03-15T14:05:00",
        "2024-03-15 14:05",
        "3/15/2024 2:05 PM",
        "15.03.2024 14:05:00",
    ] {
        let expected = (Timestamp(Microsecond, None), json!(["2024-03-15T14:05:00"]));
        assert_eq!(inferred(&[time]), expected, "{time}");
    }
    for time in [
        "2024-03-15T14:05:00Z",
        "2024-03-15 16:05:00+02",
        "2024-03-15T09:05:00-05:00",
        "2024-03-15 19:35:00 +0530",
        "2024-03-15 14:05:00 UTC",
        "Fri, 15 Mar 2024 14:05:00 GMT",
    ] {
        assert_eq!(
            inferred(&[time]).1,
            json!(["2024-03-15T14:05:00Z"]),
            "{time}"
        );
    }
    let fine = "1969-12-31T23:59:59.123456789";
    assert_eq!(
        inferred(&[fine]),
        (Timestamp(Nanosecond, None), json!([fine]))
    );
    assert_eq!(
        inferred(&["1/13/2024 12:30 AM"]).1,
        json!(["2024-01-13T00:30:00"])
    );
}

#[test]
fn the_order_of_day_and_month_comes_from_the_file_or_the_user() {
    assert_eq!(
        inferred(&["01/02/2024", "13/02/2024"]).1,
        json!(["2024-02-01", "2024-02-13"])
    );
    assert_eq!(
        inferred(&["01/02/2024", "02/13/2024"]).1,
        json!(["2024-01-02", "2024-02-13"])
    );
    let two = load("a,b\n01/02/2024,13/02/2024\n").rows();
    assert_eq!(two, json!([{"a": "2024-02-01", "b": "2024-02-13"}]));

    let parts = ["line 2", "01/02/2024", "--date-order"];
    assert_refused(file(&["01/02/2024"]), options!(), &parts);
    assert_refused(file(&["01/02/2024"]), into(Date32), &parts);
    assert_refused(file(&["24/01/15"]), options!(), &["--date-order"]);
    assert_refused(
        file(&["13/02/2024", "02/13/2024"]),
        into(Date32),
        &["line 3"],
    );
    let american = options!(date_order: DateOrder::MonthFirst);
    assert_eq!(
        column(&["01/02/2024", "1/2/24"], american).1,
        json!(["2024-01-02", "2024-01-02"])
    );
}

#[test]
fn values_parse_to_the_types_of_the_table() {
    assert_eq!(
        column(&["5.0", "1,234,567"], into(Int32)).1,
        json!([5, 1234567])
    );
    assert_eq!(column(&["yes", "0"], into(Boolean)).1, json!([true, false]));
    assert_eq!(column(&["1.50"], into(LargeUtf8)).1, json!(["1.50"]));
    assert_eq!(
        column(&["[1, 2]"], into(DataType::new_list(Int8, true))).1,
        json!([[1, 2]])
    );
    let labels = Dictionary(Int8.into(), Utf8.into());
    assert_eq!(column(&["a"], into(labels.clone())), (labels, json!(["a"])));
    let paris = Timestamp(Second, Some("Europe/Paris".into()));
    assert_eq!(
        column(&["2024-07-01 12:00"], into(paris)).1,
        json!(["2024-07-01T12:00:00+02:00"])
    );

    let prices = load_with(
        file(&["1.5", "-0.010", "2e1", "0.000"]),
        into(Decimal128(6, 2)),
    );
    assert_eq!(
        prices.batches[0]["v"]
            .as_primitive::<Decimal128Type>()
            .values(),
        &[150, -1, 2000, 0]
    );
}

#[test]
fn a_value_that_the_tables_type_would_change_is_refused() {
    for (value, data_type) in [
        ("1.5", Int64),
        ("300", Int8),
        ("1.005", Int64),
        ("-1", UInt8),
        ("abc", Float64),
        ("16777217", Float32),
        ("1.005", Decimal128(6, 2)),
        ("10000", Decimal128(6, 2)),
        ("2024-01-02 03:04:05", Date32),
        ("2024-01-02 03:04:05.5", Timestamp(Second, None)),
        ("2024-01-02 03:04:05+02:00", Timestamp(Second, None)),
        (
            "2024-10-27 02:30",
            Timestamp(Second, Some("Europe/Paris".into())),
        ),
    ] {
        assert_refused(
            file(&["", value]),
            into(data_type),
            &["line 3", "\"v\"", value, "--"],
        );
    }
}

#[test]
fn only_the_type_option_drops_leading_zeros_or_reads_a_number_as_a_time() {
    assert_refused(file(&["007"]), into(Int64), &["line 2", "--type v=int64"]);
    assert_eq!(column(&["007"], typed(Int64)).1, json!([7]));
    let (millis, count) = (Timestamp(Millisecond, None), ["1777689383201"]);
    assert_refused(
        file(&count),
        into(millis.clone()),
        &["--type 'v=timestamp[ms]'"],
    );
    assert_eq!(
        column(&count, typed(millis)).1,
        json!(["2026-05-02T02:36:23.201"])
    );
}

/// More than a chunk of `early`, and then `late`.
fn long_file(early: &str, late: &str) -> String {
    let padding = "x".repeat(1000);
    format!(
        "key;v\n{}k;{late}\n",
        format!("{padding};{early}\n").repeat(1100)
    )
}

#[test]
fn a_late_value_changes_the_type_of_the_rows_before_it() {
    for (early, late, expected) in [
        ("1.50", "n.a.", json!(["1.50", "n.a."])),
        ("+5", "007", json!(["+5", "007"])),
        ("5", "0.5", json!([5.0, 0.5])),
        ("NA", "5", json!([null, 5])),
        ("1.234", "2,5", json!([1234.0, 2.5])),
        (
            "01/02/2024",
            "02/13/2024",
            json!(["2024-01-02", "2024-02-13"]),
        ),
    ] {
        let loaded = load_with(long_file(early, late), options!(select: strings(["v"])));
        let rows = loaded.rows();
        assert_eq!(rows.as_array().unwrap().len(), 1101);
        assert_eq!(json!([rows[0]["v"], rows[1100]["v"]]), expected);
        assert!(loaded.restarts <= 1);
    }
    assert_eq!(load(long_file("5", "6")).restarts, 0);
    assert_eq!(load(long_file("5", "x")).restarts, 1);
}

#[test]
fn a_late_error_names_its_line() {
    assert_refused(long_file("5", "x"), into(Int64), &["line 1102", "--null=x"]);
    assert_refused(
        long_file("5", "1;2"),
        options!(),
        &["line 1102", "3 fields"],
    );
    assert_refused(
        long_file("5", "1,234"),
        options!(),
        &["line 1102", "--decimal-mark"],
    );
}
