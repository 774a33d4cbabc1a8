use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type};
use arrow_array::{Array, Int32Array, ListArray, NullArray, StringArray, StringViewArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, TimeUnit, UnionFields, UnionMode};

use super::Column;
use super::arrays::{dictionary, field, runs};
use super::oracle::cells;
use crate::column::{Fit, Lane, Shape, Sink, Source};
use crate::{Error, limits};

#[test]
fn validity_is_created_by_the_first_null() {
    let array = Int32Array::from(vec![Some(1), Some(2), None]);
    let mut column = Column::new(&DataType::Int32);
    assert_eq!(column.append(&array, 0..2), Fit::Done);
    assert_eq!(column.push(Some(&[3, 0, 0, 0])), Fit::Done);
    assert!(column.memory.buffer(0, Lane::Validity).is_empty());
    assert_eq!(column.overwrite(1, None), Fit::Done);
    assert_eq!(column.memory.buffer(0, Lane::Validity), [0b1111_1101]);
}

#[test]
fn nulls_of_fixed_width_are_zeroes() {
    let hiding = Int32Array::new(
        vec![7; 4].into(),
        Some(vec![true, false, true, true].into()),
    );
    let mut column = Column::of(&hiding);
    column.truncate(3);
    assert_eq!(column.push(None), Fit::Done);
    assert_eq!(column.overwrite(0, None), Fit::Done);
    assert_eq!(
        column.array().as_primitive::<Int32Type>().values(),
        &[0, 0, 7, 0]
    );
}

#[test]
fn a_string_is_overwritten_only_by_one_of_its_length() {
    let mut column = Column::of(&StringArray::from(vec!["ab", "cd"]));
    assert_eq!(column.overwrite(0, Some(b"xy")), Fit::Done);
    assert_eq!(column.overwrite(1, Some(b"xyz")), Fit::Full);
    assert_eq!(
        column.array().as_string::<i32>(),
        &StringArray::from(vec!["xy", "cd"])
    );
}

#[test]
fn views_are_gathered_from_many_buffers() {
    let mut builder = arrow_array::builder::StringViewBuilder::new().with_fixed_block_size(64);
    (0..50).for_each(|number| builder.append_value(format!("{number:020}")));
    let array = builder.finish();
    assert!(array.data_buffers().len() > 1);
    assert_eq!(Column::of(&array).array().as_string_view(), &array);
}

#[test]
fn dead_bytes_of_views_are_reclaimed_by_rare_rewrites() {
    let mut column = Column::of(&StringViewArray::from(vec!["twenty bytes of text"; 100]));
    let mut rewrites = 0;
    for step in 0..10_000 {
        let value = [b'x'; 50];
        let value = Some(&value[..step % 2 * 50]);
        if column.overwrite(7, value) == Fit::Full {
            column = column.rewritten();
            rewrites += 1;
            assert_eq!(column.overwrite(7, value), Fit::Done);
        }
        assert!(column.memory.buffer(0, Lane::Extra).len() < 8000);
    }
    assert!(rewrites < 100, "{rewrites} rewrites");
}

#[test]
fn exhausted_offsets_leave_the_column_as_it_was() {
    let items = i32::MAX as usize;
    let offsets = OffsetBuffer::from_lengths([items]);
    let list = ListArray::new(
        field(&DataType::Null),
        offsets,
        Arc::new(NullArray::new(items)),
        None,
    );
    let mut column = Column::of(&list);
    assert_eq!(column.append(&list, 0..1), Fit::Full);
    assert_eq!(column.push(Some(&[0; 4])), Fit::Full);
    column.truncate(1);
    assert_eq!(column.push(Some(&[])), Fit::Done);
    assert_eq!(
        column.array().as_list::<i32>().value_offsets(),
        [0, i32::MAX, i32::MAX]
    );
}

#[test]
fn equal_neighbours_share_a_run_until_run_ends_are_exhausted() {
    let mut column = Column::new(&runs(DataType::Int16, &DataType::Utf8));
    let array = column
        .shape
        .array_of_cells(std::iter::repeat_n(Some(&b"a"[..]), 40_000))
        .unwrap();
    assert_eq!(array.as_run::<Int16Type>().run_ends().values(), [i16::MAX]);

    assert_eq!(column.append(&array, 0..30_000), Fit::Done);
    assert_eq!(column.append(&array, 0..2000), Fit::Done);
    assert_eq!(column.append(&array, 0..2000), Fit::Full);
    let refused = column
        .shape
        .push_nulls(&mut column.memory, 2000, &mut column.scratch);
    assert!(matches!(refused, Err(Error::InvalidData(_))));
    assert_eq!(
        column.array().as_run::<Int16Type>().run_ends().values(),
        [32_000]
    );
}

#[test]
fn an_array_of_cells_stops_at_the_last_row_that_fits() {
    let shape = Shape::of(&DataType::List(field(&dictionary(
        DataType::Int8,
        &DataType::UInt8,
    ))))
    .unwrap();
    let list = |items: std::ops::Range<u8>| items.flat_map(|item| [2, 0, 0, 0, item]).collect();
    let rows: [Option<Vec<u8>>; 2] = [Some(list(0..100)), Some(list(100..200))];
    let array = shape
        .array_of_cells(rows.iter().map(Option::as_deref))
        .unwrap();
    array.to_data().validate_full().unwrap();
    assert_eq!(cells(&array), rows[..1]);

    let refused = shape.array_of_cells([Some(&list(0..200)[..])].into_iter());
    assert!(matches!(refused, Err(Error::InvalidData(_))));
}

#[test]
fn a_cell_of_another_type_is_refused() {
    let list = DataType::List(field(&DataType::Int8));
    for data_type in [DataType::Null, DataType::Boolean, DataType::Int32, list] {
        let refused = Shape::of(&data_type)
            .unwrap()
            .array_of_cells([Some(&[9, 0, 0, 0, 1][..])].into_iter());
        assert!(matches!(refused, Err(Error::Corrupt(_))), "{data_type}");
    }
}

#[test]
fn lengths_that_outrun_their_buffers_are_reported_as_damage() {
    let mut column = Column::of(&StringArray::from(vec!["ab", "cd"]));
    column.memory.set_len(0, 3);
    assert!(matches!(column.try_array(), Err(Error::Corrupt(_))));
    column.memory.set_len(0, 2);
    column.memory.write(0, Lane::Values, 8, &[5]).unwrap();
    assert!(matches!(column.try_array(), Err(Error::Corrupt(_))));

    let mut column = Column::of(&ListArray::from_iter_primitive::<Int32Type, _, _>([Some(
        [Some(1)],
    )]));
    column.memory.set_len(1, 0);
    assert!(matches!(column.try_array(), Err(Error::Corrupt(_))));
}

#[test]
fn malformed_and_too_deep_types_are_refused() {
    use DataType::*;
    let nested = |depth| (0..depth).fold(Int8, |item, _| List(field(&item)));
    assert_eq!(
        Shape::of(&nested(limits::NESTING)).unwrap().nodes(),
        limits::NESTING + 1
    );
    for data_type in [
        nested(limits::NESTING + 1),
        FixedSizeBinary(-1),
        FixedSizeList(field(&Int8), -1),
        Time32(TimeUnit::Nanosecond),
        Decimal128(39, 0),
        Map(field(&Int8), false),
        Union(UnionFields::empty(), UnionMode::Dense),
        dictionary(Float32, &Utf8),
        runs(Int8, &Utf8),
    ] {
        assert!(
            matches!(Shape::of(&data_type), Err(Error::InvalidData(_))),
            "{data_type}"
        );
    }
}
