//! Writing.

use std::io;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use serde_json::json;
use ticktable_formats::{Error, Format, WriteOptions, Writer};

use crate::support::*;

fn batch(name: &str, array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([(name, Arc::new(array) as ArrayRef)]).unwrap()
}

fn text(batches: &[RecordBatch], format: Format, spreadsheet: bool) -> String {
    let options = WriteOptions {
        spreadsheet,
        ..Default::default()
    };
    String::from_utf8(written(batches, format, &options)).unwrap()
}

#[test]
fn text_for_a_spreadsheet_never_starts_a_formula() {
    let texts = [
        "=1+1", "+x", "-x", "@x", "\t=x", " =x", "a;=x", "a-b", "plain",
    ];
    let expected = "\u{feff}'=h\n'=1+1\n'+x\n'-x\n'@x\n'\t'=x\n' =x\na;'=x\na-b\nplain\n";
    let plain = batch("=h", StringArray::from(texts.to_vec()));
    let encoded = batch("=h", DictionaryArray::<Int8Type>::from_iter(texts));
    assert_eq!(
        text(std::slice::from_ref(&plain), Format::Csv, true),
        expected
    );
    assert_eq!(text(&[encoded], Format::Csv, true), expected);
    assert!(text(&[plain], Format::Csv, false).starts_with("=h\n=1+1\n"));
    let numbers = batch("n", Int64Array::from(vec![-5]));
    assert_eq!(text(&[numbers], Format::Csv, true), "\u{feff}n\n-5\n");
}

#[test]
fn json_comes_out_as_it_went_in_and_nests_inside_csv() {
    let file = "{\"v\":1,\"s\":{\"k\":[1,\"a\"]}}\n{\"v\":\"x\",\"s\":null}\n";
    let loaded = load(file);
    assert_eq!(text(&loaded.batches, Format::JsonLines, false), file);
    let csv = text(&loaded.batches, Format::Csv, false);
    assert_eq!(
        csv,
        "v,s\n1,\"{\"\"k\"\":[1,\"\"a\"\"]}\"\n\"\"\"x\"\"\",\n"
    );
    assert_eq!(
        load_with(csv, options!(table: loaded.schema())).rows(),
        loaded.rows()
    );
}

#[test]
fn json_keeps_floats_that_it_has_no_number_for() {
    let floats = Float64Array::from(vec![
        Some(f64::NAN),
        Some(f64::NEG_INFINITY),
        Some(0.5),
        None,
    ]);
    let expected = "[\n{\"x\":\"NaN\"},\n{\"x\":\"-inf\"},\n{\"x\":0.5},\n{\"x\":null}\n]\n";
    assert_eq!(text(&[batch("x", floats)], Format::Json, false), expected);
}

#[test]
fn batches_with_different_dictionaries_fit_in_one_file() {
    let batches = ["a", "b"].map(|it| batch("d", DictionaryArray::<Int8Type>::from_iter([it])));
    for (format, arrow_file) in [
        (Format::Arrow, true),
        (Format::Arrow, false),
        (Format::Parquet, false),
    ] {
        let options = WriteOptions {
            arrow_file,
            ..Default::default()
        };
        let file = written(&batches, format, &options);
        assert_eq!(load(file).rows(), json!([{"d": "a"}, {"d": "b"}]));
    }
}

#[test]
fn a_closed_pipe_is_reported_as_one_in_every_format() {
    let rows = batch("n", Int64Array::from(vec![1]));
    for format in [
        Format::Csv,
        Format::JsonLines,
        Format::Parquet,
        Format::Arrow,
    ] {
        let (_, closed) = io::pipe().unwrap();
        let outcome = Writer::new(closed, format, rows.schema(), &WriteOptions::default())
            .and_then(|mut writer| writer.write(&rows).and_then(|()| writer.finish()));
        assert!(matches!(outcome, Err(Error::Io(it)) if it.kind() == io::ErrorKind::BrokenPipe));
    }
}
