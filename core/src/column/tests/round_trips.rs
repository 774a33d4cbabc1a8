use std::fs::File;
use std::ops::Range;
use std::path::Path;

use arrow_array::{ArrayRef, new_null_array};
use arrow_ipc::reader::StreamReader;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::oracle::{Cell, cells};
use super::{Column, arrays};
use crate::column::{Fit, Input};

fn range_within(rng: &mut StdRng, len: usize) -> Range<usize> {
    let start = rng.random_range(0..=len);
    start..rng.random_range(start..=len)
}

/// Makes one random change to both the column and its model.
fn change(rng: &mut StdRng, column: &mut Column, model: &mut Vec<Cell>) {
    let data_type = column.shape.data_type.clone();
    let size = rng.random_range(1..40);
    let array = arrays::random(rng, &data_type, size, true);
    let (values, rows) = (cells(&array), range_within(rng, size));
    let null = cells(&new_null_array(&data_type, 1)).remove(0);
    let (fit, added) = match rng.random_range(0..8) {
        0 => (column.push(values[0].as_deref()), values[..1].to_vec()),
        1 => (column.append(&array, rows.clone()), values[rows].to_vec()),
        2 => (
            column.extend(&Column::of(&array), rows.clone()),
            values[rows].to_vec(),
        ),
        3 => (column.push(None), vec![null]),
        4 => {
            column
                .shape
                .push_nulls(&mut column.memory, rows.len(), &mut column.scratch)
                .unwrap();
            (Fit::Done, vec![null; rows.len()])
        }
        5 => {
            model.truncate(rng.random_range(0..=model.len()));
            return column.truncate(model.len());
        }
        6 => return *column = column.rewritten(),
        _ => {
            for value in values.into_iter().take(model.len()) {
                let row = rng.random_range(0..model.len());
                if column.overwrite(row, value.as_deref()) == Fit::Done {
                    model[row] = value;
                }
            }
            return;
        }
    };
    match fit {
        Fit::Done => model.extend(added),
        Fit::Full => {
            assert!(
                data_type.to_string().contains("Dictionary(Int8"),
                "{data_type} is full"
            );
            column.truncate(model.len());
        }
    }
}

#[test]
fn random_changes_keep_a_column_of_any_type_equal_to_its_model() {
    let steps = if std::env::var_os("TICKTABLE_LONG").is_some() {
        1000
    } else {
        40
    };
    for (seed, data_type) in arrays::types().iter().enumerate() {
        let mut rng = StdRng::seed_from_u64(seed as u64);
        let (mut column, mut model) = (Column::new(data_type), Vec::new());
        assert!(column.array().is_empty());
        for step in 0..steps {
            change(&mut rng, &mut column, &mut model);
            assert_eq!(column.cells(), model, "cells of {data_type} at step {step}");
            assert_eq!(
                cells(&column.array()),
                model,
                "array of {data_type} at step {step}"
            );
        }
    }
}

/// Copies an array whole, in pieces and by cells. Returns the whole copy.
fn round_trip(array: &ArrayRef) -> ArrayRef {
    let (data_type, expected) = (array.data_type(), cells(array));
    let whole = Column::of(array).rewritten().array();
    assert_eq!(cells(&whole), expected, "{data_type} whole");

    let mut column = Column::new(data_type);
    for start in (0..array.len()).step_by(3) {
        assert_eq!(
            column.append(array, start..array.len().min(start + 3)),
            Fit::Done
        );
    }
    assert_eq!(cells(&column.array()), expected, "{data_type} in pieces");

    let input = Input::new(array);
    for (row, cell) in expected.iter().enumerate() {
        assert_eq!(
            input.cell(&column.shape, row, &mut Vec::new()),
            cell.as_deref()
        );
    }
    let by_cells = column
        .shape
        .array_of_cells(expected.iter().map(Option::as_deref))
        .unwrap();
    by_cells.to_data().validate_full().unwrap();
    assert_eq!(cells(&by_cells), expected, "{data_type} by cells");
    whole
}

#[test]
fn arrays_of_any_type_come_back_as_they_went_in() {
    let mut rng = StdRng::seed_from_u64(1);
    for data_type in arrays::types() {
        for len in [0, 1, 17] {
            round_trip(&arrays::random(&mut rng, &data_type, len, true));
        }
    }
}

#[test]
fn the_size_of_an_input_is_close_to_what_it_takes_when_stored() {
    fn bytes(data: &arrow_data::ArrayData) -> usize {
        let own = data
            .buffers()
            .iter()
            .chain(data.nulls().map(|nulls| nulls.buffer()));
        own.map(|buffer| buffer.len())
            .chain(data.child_data().iter().map(bytes))
            .sum()
    }
    let mut rng = StdRng::seed_from_u64(2);
    for data_type in arrays::types() {
        // The estimate leaves out unused entries, which dominate a dictionary inside another type.
        if data_type.to_string()[1..].contains("Dictionary") {
            continue;
        }
        let array = arrays::random(&mut rng, &data_type, 200, true).slice(100, 100);
        let column = Column::of(&array);
        let stored = bytes(&column.array().to_data());
        let estimate = Input::new(&array).bytes(&column.shape, 0..100);
        assert!(
            estimate.abs_diff(stored) <= 100 + stored / 2,
            "{data_type}: {estimate} for {stored}"
        );
    }
}

#[test]
fn arrows_integration_streams_come_back_as_they_went_in() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/arrow-gold");
    let Ok(files) = folder.read_dir() else {
        return eprintln!("skipped: {} is absent", folder.display());
    };
    let mut checked = 0;
    for path in files.map(|file| file.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if !name.ends_with(".stream") || name.contains("lz4") || name.contains("zstd") {
            continue;
        }
        for batch in StreamReader::try_new(File::open(&path).unwrap(), None).unwrap() {
            for array in batch.unwrap().columns() {
                assert_eq!(&round_trip(array), array, "{name}");
                checked += 1;
            }
        }
    }
    assert!(checked > 0, "{} holds no streams", folder.display());
}
