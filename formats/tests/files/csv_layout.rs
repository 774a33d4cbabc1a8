//! Delimiters, quotes, headers and encodings.

use arrow_schema::DataType::*;
use serde_json::json;

use crate::support::*;

#[test]
fn a_file_as_people_save_it_loads_as_the_clean_one() {
    let expected = json!([
        {"id": 1, "name": "Zoë", "price": 10.5},
        {"id": 2, "name": "Bo", "price": 7.25},
    ]);
    for file in [
        "id,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        "id,name,price\n1,Zoë,10.5\n2,Bo,7.25",
        "\u{feff}id,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        "\u{feff}\"id\",\"name\",\"price\"\r\n\"1\",\"Zoë\",\"10.5\"\r\n\"2\",\"Bo\",\"7.25\"",
        "id,name,price\r\n1,Zoë,10.5\r\n2,Bo,7.25\r\n",
        "id,name,price\r1,Zoë,10.5\r2,Bo,7.25\r",
        "id,name,price\r1,Zoë,10.5\r2,Bo,7.25\n",
        "id,name,price\r1,Zoë,10.5\n2,Bo,7.25\n",
        "id;name;price\n1;Zoë;10.5\n2;Bo;7.25\n",
        "id;name;price\n1;Zoë;10,5\n2;Bo;7,25\n",
        "sep=;\nid;name;price\n1;Zoë;10,5\n2;Bo;7,25\n",
        "id\tname\tprice\n1\tZoë\t10.5\n2\tBo\t7.25\n",
        "id|name|price\n1|Zoë|10.5\n2|Bo|7.25\n",
        "\n\nid,name,price\n\n1,Zoë,10.5\n,,\n  \n2,Bo,7.25\n,,\n\n",
        "Prices\nid,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        "Prices,,\n,,\nid,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        "Prices, May\nExported:,2024-05-02\n\nid,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        "# Prices, in euros\nid,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        " id , name ,price \n1,Zoë, 10.5\n 2 ,Bo,7.25 \n",
        "id, name, price\n1, \"Zoë\", 10.5\n2, Bo, 7.25\n",
        "id, name, price\n1,\"Zoë\", 10.5\n2, Bo, 7.25\n",
        "  \n\"id\", \"name\", \"price\"\n1, Zoë, 10.5\n  \n \"2\", Bo, 7.25\n  ",
        "Who,,Costs\nid,name,price\n1,Zoë,10.5\n2,Bo,7.25\n",
        "id,name,price,\n1,Zoë,10.5,\n2,Bo,7.25,\n",
        "id,name,price\n1,Zoë,10.5,\n2,Bo,7.25,\n",
        "id,name,price\n1,Zoë,10.5\n\u{feff}id,name,price\n2,Bo,7.25\n",
        "\u{feff}\"id\",name,price\n1,Zoë,10.5\n\u{feff}\"id\",name,price\n2,Bo,7.25\n",
    ] {
        let loaded = load(file);
        assert_eq!(loaded.rows(), expected, "{file:?}");
        assert_eq!(loaded.names(), ["id", "name", "price"], "{file:?}");
    }
}

#[test]
fn a_skipped_title_is_noted_and_header_line_overrules_the_guess() {
    let file = "Prices\nid,name\n1,Bo\n";
    assert_mentions(&load(file).notes[0], &["line 2", "--header-line"]);

    let file = "Desk,North\nid,name\n1,Bo\n";
    let loaded = load_with(file, options!(header_line: 2));
    assert_eq!(loaded.rows(), json!([{"id": 1, "name": "Bo"}]));
}

#[test]
fn quotes_keep_delimiters_line_breaks_and_quotes() {
    let file = "a,b\n\"x,y\",\"one\r\ntwo\"\n\"say \"\"hi\"\"\",5\" nail\n";
    let expected = json!([{"a": "x,y", "b": "one\r\ntwo"}, {"a": "say \"hi\"", "b": "5\" nail"}]);
    assert_eq!(load(file).rows(), expected);
}

#[test]
fn an_error_names_the_line_counting_breaks_inside_quotes_and_empty_lines() {
    let file = "a,b\r\n\"1\r\n2\",x\r\n\r\n3,y,z\r\n4,w\r\n";
    assert_refused(file, options!(), &["line 5", "3 fields", "--delimiter"]);
    let spaced = "a, b\n\"1\", 2\n  \n3, 4, 5\n";
    assert_refused(spaced, options!(), &["line 4", "3 fields"]);
}

#[test]
fn a_broken_quote_never_swallows_rows() {
    let open = "a,b\n1,x\n2,\"y\n3,z\n";
    assert_refused(open, options!(), &["line 3", "never closed", "--no-quotes"]);
    let two = "a,b\n1,\"x\n2,\"y\n3,z\n";
    assert_refused(two, options!(), &["line 2", "closing quote", "--no-quotes"]);
    let rows = load_with(open, options!(no_quotes: true)).rows();
    assert_eq!(rows[1], json!({"a": 2, "b": "\"y"}));
}

#[test]
fn a_short_row_is_refused_unless_it_may_be_padded() {
    let file = "a,b,c\n1,2,3\n4,5\n";
    assert_refused(file, options!(), &["line 3", "2 fields", "--pad-rows"]);
    let rows = load_with(file, options!(pad_rows: true)).rows();
    assert_eq!(rows[1], json!({"a": 4, "b": 5}));
}

#[test]
fn a_first_row_of_data_is_not_taken_for_a_header() {
    let file = "1\tBo\n2\tAl\n";
    assert_refused(file, options!(), &["line 1", "--no-header"]);
    let rows = load_with(file, options!(no_header: true)).rows();
    assert_eq!(rows[0], json!({"column_1": 1, "column_2": "Bo"}));
    let rows = load_with(
        file,
        options!(no_header: true, names: strings(["id", "name"])),
    )
    .rows();
    assert_eq!(rows[0], json!({"id": 1, "name": "Bo"}));
    let table = table([("n", Int8), ("who", Utf8)]);
    let rows = load_with(file, options!(no_header: true, table: table)).rows();
    assert_eq!(rows[0], json!({"n": 1, "who": "Bo"}));

    let years = load_with("land,2023\nNO,5\n", options!(header_line: 1));
    assert_eq!(years.rows(), json!([{"land": "NO", "2023": 5}]));
}

#[test]
fn a_column_with_no_name_keeps_its_values_and_two_with_one_name_are_refused() {
    assert_eq!(load(",a\n0,x\n").rows(), json!([{"column_1": 0, "a": "x"}]));
    assert_refused("a,a\n1,2\n", options!(), &["line 1", "\"a\"", "--names"]);
}

#[test]
fn two_delimiters_that_fit_equally_are_left_to_the_user() {
    let file = "a,b;c\nx,y;z\n";
    assert_refused(file, options!(), &["--delimiter"]);
    let rows = load_with(file, options!(delimiter: b';')).rows();
    assert_eq!(rows, json!([{"a,b": "x,y", "c": "z"}]));
}

#[test]
fn text_is_decoded_by_its_mark_or_the_option_and_never_mangled() {
    let expected = json!([{"name": "Zoë"}]);
    let units = || "\u{feff}name\r\nZoë\r\n".encode_utf16();
    let little: Vec<_> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = units().flat_map(u16::to_be_bytes).collect();
    assert_eq!(load(&little).rows(), expected);
    assert_eq!(load(big).rows(), expected);
    assert_refused(&little[2..], options!(), &["--encoding utf-16le"]);

    let windows = b"name\nZo\xeb\n";
    assert_refused(windows, options!(), &["line 2", "0xeb", "--encoding"]);
    assert_refused(
        windows,
        options!(encoding: "utf-8".to_string()),
        &["line 2"],
    );
    let loaded = load_with(windows, options!(encoding: "windows-1252".to_string()));
    assert_eq!(loaded.rows(), expected);
    let japanese = options!(encoding: "shift_jis".to_string());
    assert_refused(windows, japanese, &["line 2", "Shift_JIS"]);
    let replaced = b"n\0\n\0\xfd\xff";
    let loaded = load_with(replaced, options!(encoding: "utf-16le".to_string()));
    assert_eq!(loaded.rows(), json!([{"n": "\u{fffd}"}]));
}

#[test]
fn headers_match_the_table_despite_case_and_spaces() {
    let table = table([
        ("bid price", Float32),
        ("symbol", Utf8View),
        ("size", Int32),
    ]);
    let loaded = load_with(
        " SYMBOL ,Bid  Price,extra\n007,10,x\n",
        options!(table: table),
    );
    assert_eq!(loaded.types(), [Utf8View, Float32, Utf8]);
    assert_eq!(
        loaded.rows(),
        json!([{"symbol": "007", "bid price": 10.0, "extra": "x"}])
    );
}

#[test]
fn options_select_drop_and_type_columns() {
    let file = "a,B,c\n1,2,3\n";
    let types = vec![field("A", Utf8)];
    let loaded = load_with(file, options!(select: strings(["b", "a"]), types: types));
    assert_eq!(loaded.names(), ["B", "a"]);
    assert_eq!(loaded.types(), [Int64, Utf8]);
    assert_eq!(
        load_with(file, options!(drop: strings(["a"]))).names(),
        ["B", "c"]
    );
    assert_refused(
        file,
        options!(drop: strings(["d"])),
        &["--drop", "\"d\"", "\"B\""],
    );
}

#[test]
fn a_header_alone_gives_its_columns_and_nothing_at_all_is_an_error() {
    assert_eq!(load("a,b\n").names(), ["a", "b"]);
    assert_eq!(load("a,b").rows(), json!([]));
    assert_refused("", options!(), &["empty"]);
    assert_refused(b"PK\x03\x04....", options!(), &["workbook"]);
}

#[test]
fn messages_hold_no_control_characters() {
    let options = options!(table: table([("n", Int64)]));
    let message = try_load("n\n\x1b[2Jx\n", options).unwrap_err().to_string();
    assert!(!message.contains(char::is_control), "{message:?}");
}

#[test]
fn input_past_a_limit_is_refused() {
    let names: Vec<_> = (0..10_001).map(|number| format!("c{number}")).collect();
    assert_refused(names.join(","), options!(), &["10000"]);
    let endless = format!("a,b\n1,2\n3,\"{}", "x".repeat(64 << 20));
    assert_refused(endless, options!(), &["line 3", "64 MiB"]);
}
