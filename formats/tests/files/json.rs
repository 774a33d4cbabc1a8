//! JSON with no declared schema.

use arrow_schema::{DataType, DataType::*, TimeUnit};
use serde_json::json;
use ticktable_formats::{Error, Format, JsonDecoder, Place, json_field, widen};

use crate::support::*;

fn array(path: &str) -> ticktable_formats::ReadOptions {
    options!(array: path.to_string())
}

#[test]
fn every_layout_of_the_same_rows_loads_the_same() {
    let expected = json!([{"a": 1}, {"a": 2}]);
    for file in [
        "{\"a\":1}\n{\"a\":2}\n",
        "\u{feff}\r\n{\"a\":1}\r\n\r\n  {\"a\":2}",
        "[{\"a\":1},{\"a\":2}]",
        "\u{feff} [\r\n  {\r\n \"a\": 1\r\n },\r\n {\"a\": 2}\r\n]\r\n",
        "{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n",
        "[{\"a\":1}]\n[{\"\\u0061\":2}]\n",
    ] {
        assert_eq!(load(file).rows(), expected, "{file:?}");
    }
}

#[test]
fn sparse_and_nested_fields_become_nullable_structs_and_lists() {
    let file = r#"{"id": 1, "at": {"x": 1}, "tags": [], "never": null}
                  {"at": {"x": 2.5, "y": "n\u00e9\n"}, "tags": [{"k": 1}, null, {"j": true}]}"#;
    let loaded = load(file);
    let at = Struct(vec![field("x", Float64), field("y", Utf8)].into());
    let tag = Struct(vec![field("k", Int64), field("j", Boolean)].into());
    assert_eq!(
        loaded.types(),
        [Int64, at, DataType::new_list(tag, true), Null]
    );
    let expected = json!([
        {"id": 1, "at": {"x": 1.0}, "tags": []},
        {"at": {"x": 2.5, "y": "né\n"}, "tags": [{"k": 1}, null, {"j": true}]},
    ]);
    assert_eq!(loaded.rows(), expected);
}

#[test]
fn mixed_types_stay_json_text_at_the_level_where_they_mix() {
    let file = r#"{"v": 1.50, "s": {"k": "1", "n": 1}, "l": [1, "a b"]}
                  {"v": "1.50", "s": {"k": { "a" : [1, "\" "] }, "n": 2}, "l": []}"#;
    let loaded = load(file);
    assert_eq!(loaded.schema().field(0), &json_field("v"));
    let expected = json!([
        {"v": "1.50", "s": {"k": "\"1\"", "n": 1}, "l": ["1", "\"a b\""]},
        {"v": "\"1.50\"", "s": {"k": r#"{"a":[1,"\" "]}"#, "n": 2}, "l": []},
    ]);
    assert_eq!(loaded.rows(), expected);
}

#[test]
fn no_number_loses_a_digit_to_its_type() {
    let file = r#"{"a": 9007199254740993, "b": 18446744073709551615, "c": 1, "d": 9007199254740993}
                  {"a": -1, "b": 0, "c": 123456789012345678901234567890, "d": 0.5}"#;
    let expected = json!([
        {"a": 9007199254740993_i64, "b": u64::MAX, "c": "1", "d": "9007199254740993"},
        {"a": -1, "b": 0, "c": "123456789012345678901234567890", "d": "0.5"},
    ]);
    assert_eq!(load(file).rows(), expected);
}

#[test]
fn a_field_that_comes_late_in_a_long_file_is_there_from_the_first_batch() {
    let early = format!("{{\"n\":1,\"pad\":\"{}\"}}", "x".repeat(1000));
    let mut objects = vec![early.as_str(); 1100];
    objects.push(r#"{"n":0.5,"late":true}"#);
    for file in [objects.join("\n"), format!("[{}]", objects.join(","))] {
        let loaded = load(file);
        assert!(loaded.batches.len() > 1);
        assert_eq!(loaded.types(), [Float64, Utf8, Boolean]);
        assert_eq!(loaded.rows()[1100], json!({"n": 0.5, "late": true}));
    }
}

#[test]
fn an_option_names_the_array_inside_a_document() {
    let file = r#"{"meta": {"n": 2}, "data": {"items": [{"a": 1}, {"a": 2}]}, "next": null}"#;
    assert_eq!(
        load_with(file, array("data.items")).rows(),
        json!([{"a": 1}, {"a": 2}])
    );
    assert_refused(file, options!(), &["--array data.items"]);
    assert_refused(file, array("rows"), &["\"rows\"", "\"meta\", \"data\""]);
    assert_refused(file, array("data"), &["an object", "\"items\""]);
    assert_refused(file, array("meta.n"), &["--array"]);
    let whole = load_with(file, options!(format: Format::JsonLines));
    assert_eq!(whole.names(), ["meta", "data", "next"]);
    assert_eq!(load(r#"{"a": [1]}"#).rows(), json!([{"a": [1]}]));
}

#[test]
fn what_would_be_lost_or_is_not_json_is_refused_with_its_place() {
    let first = "{\"a\":1}\n\n";
    for (line, cause) in [
        (r#"{"a":1,"a":2}"#, "twice"),
        (r#"{"b":[{"k":1,"k":2}]}"#, "twice"),
        (r#"{"a":1"#, "not valid JSON"),
        (r#"{"a":NaN}"#, "not valid JSON"),
        (r#"{"b":"\ud800"}"#, "not valid JSON"),
        (r#"{"a":1} x"#, "not valid JSON"),
        ("[1]", "must be a JSON object"),
    ] {
        assert_refused(format!("{first}{line}\n"), options!(), &["line 3", cause]);
    }
    assert_refused(
        "[{\"a\":1},\n{\"a\":",
        options!(),
        &["line 2", "not valid JSON"],
    );
    assert_refused("[{\"a\":1}, 5]", options!(), &["record 2", "object"]);
    assert_refused("[]", options!(), &["empty"]);
}

#[test]
fn keys_that_are_data_and_deep_nesting_are_kept_as_text() {
    let objects = (0..10_001).map(|key| format!("{{\"by_id\":{{\"{key}\":1}}}}\n"));
    let file: String = objects.collect();
    assert_refused(&file, options!(), &["10000", "--type by_id=json"]);
    let loaded = load_with(&file, options!(types: vec![json_field("by_id")]));
    assert_eq!(loaded.rows()[7], json!({"by_id": "{\"7\":1}"}));

    let deep = format!("{{\"a\":{}{}}}", "[".repeat(5000), "]".repeat(5000));
    assert_eq!(load(deep).rows().to_string().matches('[').count(), 5001);
}

#[test]
fn options_tell_keys_apart_that_differ_in_case() {
    let file = "{\"e\":\"trade\",\"E\":1777689383201,\"p\":\"0.10\"}\n";
    let time = field("E", Timestamp(TimeUnit::Millisecond, None));
    let loaded = load_with(
        file,
        options!(drop: strings(["e"]), types: vec![time, field("P", Float64)]),
    );
    assert_eq!(
        loaded.rows(),
        json!([{"E": "2026-05-02T02:36:23.201", "p": 0.1}])
    );
    assert_refused(
        file,
        options!(select: strings(["q"])),
        &["--select", "\"q\""],
    );
}

#[test]
fn a_tables_columns_gain_fields_but_widen_only_when_asked() {
    let at = Struct(vec![field("x", Int32)].into());
    let table = table([("n", Int64), ("at", at), ("day", Date32)]);
    let file = r#"{"N": 1, "at": {"x": 1, "y": 2}, "day": "2024-03-15", "new": "a"}"#;
    let loaded = load_with(file, options!(table: table.clone()));
    let grown = Struct(vec![field("x", Int32), field("y", Int64)].into());
    assert_eq!(loaded.types(), [Int64, grown, Date32, Utf8]);

    let file = "{\"n\": 1}\n{\"n\": 1.5, \"at\": 3}\n";
    assert_refused(
        file,
        options!(table: table.clone()),
        &["line 2", "1.5", "--widen"],
    );
    let loaded = load_with(file, options!(table: table, widen: true));
    assert_eq!(loaded.rows(), json!([{"n": 1.0}, {"n": 1.5, "at": "3"}]));
}

#[test]
fn earlier_batches_of_documents_widen_to_what_one_batch_would_give() {
    let documents: [&[u8]; 3] = [
        br#"{"n": 1, "v": "a", "s": {"k": 1, "m": [1]}, "z": null, "o": {"a": 1}}"#,
        br#"{"n": 2, "v": null, "s": null, "o": {"b": "x"}}"#,
        br#"{"n": 2.5, "v": 7, "s": {"k": true, "m": [0.5], "j": 1}, "z": [1], "o": 1, "late": 1}"#,
    ];
    let mut decoder = JsonDecoder::new(&options!());
    let early = decoder.decode(&documents[..2]).unwrap();
    let late = decoder.decode(&documents[2..]).unwrap();
    let widened = widen(&early, &late.schema()).unwrap();
    let expected = json!([
        {"n": 1.0, "v": "\"a\"", "s": {"k": "1", "m": [1.0]}, "o": "{\"a\":1}"},
        {"n": 2.0, "o": "{\"b\":\"x\"}"},
    ]);
    assert_eq!(json!(rows(&widened)), expected);
    let at_once = JsonDecoder::new(&options!()).decode(&documents).unwrap();
    assert_eq!(widened, at_once.slice(0, 2));
}

#[test]
fn a_bad_document_is_named_and_leaves_the_decoder_as_it_was() {
    let mut decoder = JsonDecoder::new(&options!());
    let error = decoder.decode(&[br#"{"a": "x"}"#, b"{oops"]).unwrap_err();
    assert!(matches!(
        error,
        Error::Invalid {
            place: Some(Place::Record(2)),
            ..
        }
    ));
    let batch = decoder.decode(&[br#"{"a": 1}"#]).unwrap();
    assert_eq!(batch["a"].data_type(), &Int64);
}
