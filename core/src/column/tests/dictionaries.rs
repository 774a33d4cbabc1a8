use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, DictionaryArray, Int32Array, StringArray};
use arrow_schema::DataType;

use super::oracle::cells;
use super::{Column, arrays};
use crate::column::Fit;

fn encoded(indices: &[i32], values: &[impl AsRef<str>]) -> DictionaryArray<Int32Type> {
    let values = Arc::new(StringArray::from_iter_values(values));
    DictionaryArray::new(Int32Array::from(indices.to_vec()), values)
}

fn numerals(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

fn entries(column: &Column) -> usize {
    column.array().as_any_dictionary().values().len()
}

#[track_caller]
fn assert_encoding(column: &Column, indices: &[i32], values: &[&str]) {
    let (array, expected) = (column.array(), encoded(indices, values));
    assert_eq!(array.as_dictionary::<Int32Type>().keys(), expected.keys());
    assert_eq!(array.as_any_dictionary().values(), expected.values());
}

#[test]
fn an_empty_column_adopts_a_dictionary_whole_and_in_order() {
    let column = Column::of(&encoded(&[2, 0], &["low", "mid", "high"]));
    assert_encoding(&column, &[2, 0], &["low", "mid", "high"]);
    assert_encoding(&column.rewritten(), &[2, 0], &["low", "mid", "high"]);
}

#[test]
fn indices_carry_over_while_one_dictionary_is_a_prefix_of_the_other() {
    let mut column = Column::of(&encoded(&[1], &["a", "b"]));
    assert_eq!(
        column.append(&encoded(&[3], &["a", "b", "c", "d"]), 0..1),
        Fit::Done
    );
    assert_eq!(column.append(&encoded(&[0], &["a"]), 0..1), Fit::Done);
    assert_encoding(&column, &[1, 3, 0], &["a", "b", "c", "d"]);
}

#[test]
fn another_dictionary_adds_only_the_new_values_in_use() {
    let mut column = Column::of(&encoded(&[0], &["a", "b", "c", "d", "e"]));
    let other = encoded(&[4, 1, 0, 3], &["x", "b", "unused", "x", "y"]);
    assert_eq!(column.append(&other, 0..4), Fit::Done);
    assert_eq!(column.push(Some(b"y")), Fit::Done);
    assert_encoding(
        &column,
        &[0, 6, 1, 5, 5, 6],
        &["a", "b", "c", "d", "e", "x", "y"],
    );
}

#[test]
fn a_dictionary_far_larger_than_a_chunk_is_not_adopted() {
    let column = Column::of(&encoded(&[199_999, 7], &numerals(200_000)));
    assert_encoding(&column, &[1, 0], &["7", "199999"]);
}

#[test]
fn an_adopted_dictionary_is_not_taken_for_dead() {
    let mut column = Column::of(&encoded(&[0], &numerals(5000)));
    assert_eq!(column.push(Some(b"new")), Fit::Done);
    assert_eq!(entries(&column), 5001);
}

#[test]
fn entries_that_another_writer_added_are_found() {
    let mut column = Column::of(&encoded(&[0], &numerals(100)));
    assert_eq!(column.push(Some(b"50")), Fit::Done);
    let ours = std::mem::take(&mut column.scratch);
    assert_eq!(column.push(Some(b"theirs")), Fit::Done);
    column.scratch = ours;
    assert_eq!(column.push(Some(b"theirs")), Fit::Done);
    assert_eq!(entries(&column), 101);
}

#[test]
fn dead_entries_are_reclaimed_by_rare_rewrites() {
    let mut column = Column::of(&encoded(&[0], &["first"]));
    let mut rewrites = 0;
    for value in numerals(10_000) {
        if column.overwrite(0, Some(value.as_bytes())) == Fit::Full {
            column = column.rewritten();
            rewrites += 1;
            assert_eq!(column.overwrite(0, Some(value.as_bytes())), Fit::Done);
        }
    }
    assert!(
        rewrites < 20 && entries(&column) < 2000,
        "{rewrites} rewrites"
    );
    assert_eq!(column.cells(), [Some(b"9999".to_vec())]);
}

#[test]
fn exhausted_indices_are_freed_by_compacting() {
    let data_type = arrays::dictionary(DataType::Int8, &DataType::Utf8);
    let mut column = Column::new(&data_type);
    for value in numerals(128) {
        assert_eq!(column.push(Some(value.as_bytes())), Fit::Done);
    }
    assert_eq!(column.overwrite(0, Some(b"1")), Fit::Done);
    let before = column.cells();
    assert_eq!(column.push(Some(b"new")), Fit::Full);
    assert_eq!(column.overwrite(5, Some(b"new")), Fit::Full);
    assert_eq!(cells(&column.array()), before);

    let mut compact = Column::new(&data_type);
    compact.scratch.set_compacting(true);
    assert_eq!(compact.extend(&column, 0..128), Fit::Done);
    assert_eq!(compact.cells(), before);
    assert_eq!(compact.push(Some(b"new")), Fit::Done);
}
