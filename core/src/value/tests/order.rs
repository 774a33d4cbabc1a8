use std::cmp::Ordering;

use super::*;

#[test]
fn cells_sort_by_value_with_nan_and_then_null_last() {
    let signed = || [-300, -1, 0, 1, 255, 256].map(v).to_vec();
    let floats = || {
        [f64::NEG_INFINITY, -2.5, 0.0, 0.5, f64::INFINITY]
            .map(v)
            .to_vec()
    };
    let text = || ["", "B", "a", "ab", "é"].map(v).to_vec();
    for (name, mut values) in [
        ("bool", vec![v(false), v(true)]),
        ("int8", [-128, -1, 0, 127].map(v).to_vec()),
        ("int16", signed()),
        ("date32", signed()),
        ("timestamp[s]", signed()),
        ("decimal128(9, 2)", signed()),
        ("decimal256(70, 60)", signed()),
        ("uint16", [1, 255, 256, 65_535].map(v).to_vec()),
        ("uint32", [1, 256, u32::MAX].map(v).to_vec()),
        ("uint64", [1, 256, u64::MAX].map(v).to_vec()),
        ("halffloat", floats()),
        ("float", floats()),
        ("run_end_encoded<run_ends: int32, values: double>", floats()),
        ("string", text()),
        ("dictionary<values=string, indices=int8>", text()),
    ] {
        let data_type = ty(name);
        let collation = Collation::of(&data_type).unwrap();
        let ordinary = values.len();
        values.extend(collation.is_float().then_some(v(f64::NAN)));
        values.push(Value::Null);
        let cells: Vec<_> = values
            .iter()
            .map(|value| cell(value, &data_type).unwrap())
            .collect();
        for (i, a) in cells.iter().enumerate() {
            for (j, b) in cells.iter().enumerate() {
                let descending = if i.max(j) < ordinary {
                    j.cmp(&i)
                } else {
                    i.cmp(&j)
                };
                assert_eq!(
                    collation.compare(a.as_deref(), b.as_deref(), false),
                    i.cmp(&j),
                    "{name} {i} {j}"
                );
                assert_eq!(
                    collation.compare(a.as_deref(), b.as_deref(), true),
                    descending,
                    "{name} {i} {j}"
                );
            }
            if let Some(a) = a {
                assert_eq!(collation.is_nan(a), i == ordinary);
            }
        }
    }
}

#[test]
fn zeros_are_equal_and_so_are_nans() {
    for (a, b) in [(0.0, -0.0), (f64::NAN, -f64::NAN)] {
        let order = Collation::Float.compare(Some(&a.to_le_bytes()), Some(&b.to_le_bytes()), false);
        assert_eq!(order, Ordering::Equal);
    }
}

#[test]
fn some_types_have_no_order() {
    for name in [
        "null",
        "month_interval",
        "list<int8>",
        "struct<a: int8>",
        "dense_union<a: int8=0>",
    ] {
        assert_eq!(Collation::of(&ty(name)), None);
    }
}
