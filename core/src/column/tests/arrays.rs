//! Random arrays in awkward forms: sliced, with values hidden under nulls, items out of order and
//! dictionaries that repeat themselves.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, StringArray, make_array};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit, UnionFields, UnionMode};
use rand::Rng;
use rand::rngs::StdRng;

pub fn field(data_type: &DataType) -> FieldRef {
    Arc::new(Field::new("item", data_type.clone(), true))
}

fn required(name: &str, data_type: &DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type.clone(), false))
}

pub fn dictionary(index: DataType, values: &DataType) -> DataType {
    DataType::Dictionary(Box::new(index), Box::new(values.clone()))
}

pub fn runs(ends: DataType, values: &DataType) -> DataType {
    DataType::RunEndEncoded(required("run_ends", &ends), field(values))
}

fn union(children: [FieldRef; 2], mode: UnionMode) -> DataType {
    DataType::Union(UnionFields::try_new([5, 2], children).unwrap(), mode)
}

/// Every layout alone, and within every layout that has children.
pub fn types() -> Vec<DataType> {
    use DataType::*;
    let parents = |child: &DataType| {
        let entries = Struct([required("key", &Utf8), field(child)].into());
        let pair = [field(child), required("flag", &Boolean)];
        [
            List(field(child)),
            LargeList(field(child)),
            ListView(field(child)),
            LargeListView(field(child)),
            FixedSizeList(field(child), 2),
            Struct(pair.clone().into()),
            Map(required("entries", &entries), false),
            union(pair.clone(), UnionMode::Sparse),
            union(pair, UnionMode::Dense),
            dictionary(Int8, child),
            runs(Int16, child),
        ]
    };
    let mut types = vec![Null, Boolean, Int32, FixedSizeBinary(0), Utf8, Utf8View];
    types.extend(parents(&Utf8View));
    let nested: Vec<_> = types.iter().flat_map(parents).collect();
    types.extend(nested);
    types.extend([
        UInt8,
        Float16,
        Float64,
        Decimal128(38, 2),
        Decimal256(76, 0),
        Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
        Interval(IntervalUnit::DayTime),
        Interval(IntervalUnit::MonthDayNano),
        FixedSizeBinary(3),
        LargeUtf8,
        Binary,
        LargeBinary,
        BinaryView,
        Struct(Vec::<Field>::new().into()),
        FixedSizeList(field(&Int32), 0),
        dictionary(UInt16, &Int64),
        dictionary(Int32, &Utf8),
        dictionary(UInt64, &LargeBinary),
        runs(Int32, &Float32),
        runs(Int64, &Utf8),
    ]);
    for child in [
        Int16,
        Utf8,
        dictionary(Int32, &Utf8),
        Struct([required("x", &Int8)].into()),
    ] {
        let child = required("item", &child);
        types.extend([
            FixedSizeList(child.clone(), 3),
            Struct([child.clone()].into()),
            union([child.clone(), required("other", &Utf8)], UnionMode::Sparse),
            union([child.clone(), required("other", &Utf8)], UnionMode::Dense),
            RunEndEncoded(required("run_ends", &Int32), child),
        ]);
    }
    types
}

/// A random array of `len` rows, cut from a longer one.
pub fn random(rng: &mut StdRng, data_type: &DataType, len: usize, nullable: bool) -> ArrayRef {
    let skip = rng.random_range(0..4);
    let whole = skip + len + 1;
    let can_be_null = !matches!(
        data_type,
        DataType::Null | DataType::Union(..) | DataType::RunEndEncoded(..)
    );
    let nulls = (nullable && can_be_null && rng.random_bool(0.6))
        .then(|| NullBuffer::from_iter((0..whole).map(|_| rng.random_bool(0.7))));
    let data = without_nulls(rng, data_type, whole, nullable)
        .nulls(nulls)
        .build()
        .unwrap();
    make_array(data).slice(skip, len)
}

fn integers(values: &[usize], data_type: &DataType) -> ArrayData {
    let values = Int64Array::from_iter_values(values.iter().map(|&value| value as i64));
    arrow_cast::cast(&values, data_type).unwrap().to_data()
}

fn buffer(values: &[usize], data_type: &DataType) -> Buffer {
    integers(values, data_type).buffers()[0].clone()
}

fn below(rng: &mut StdRng, bound: usize, count: usize) -> Vec<usize> {
    (0..count).map(|_| rng.random_range(0..bound)).collect()
}

/// `count` totals, each `least` to 3 above the one before.
fn rising(rng: &mut StdRng, least: usize, count: usize) -> Vec<usize> {
    let mut total = 0;
    let mut step = |_| {
        total += rng.random_range(least..=3);
        total
    };
    (0..count).map(&mut step).collect()
}

fn child(rng: &mut StdRng, field: &Field, len: usize) -> ArrayData {
    random(rng, field.data_type(), len, field.is_nullable()).to_data()
}

fn without_nulls(
    rng: &mut StdRng,
    data_type: &DataType,
    len: usize,
    nullable: bool,
) -> ArrayDataBuilder {
    use DataType::*;
    let builder = ArrayData::builder(data_type.clone()).len(len);
    let offset = if matches!(data_type, LargeList(_) | LargeListView(_)) {
        Int64
    } else {
        Int32
    };
    match data_type {
        Null => builder,
        Boolean => {
            let values: Vec<bool> = (0..len).map(|_| rng.random()).collect();
            ArrayData::from(BooleanArray::from(values)).into_builder()
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            let text = |_| ["a", "b", "é"][rng.random_range(0..3)].repeat(rng.random_range(0..20));
            let texts = StringArray::from_iter_values((0..len).map(text));
            arrow_cast::cast(&texts, data_type)
                .unwrap()
                .to_data()
                .into_builder()
        }
        List(item) | LargeList(item) | Map(item, _) => {
            let offsets = rising(rng, 0, len + 1);
            builder
                .add_buffer(buffer(&offsets, &offset))
                .add_child_data(child(rng, item, offsets[len]))
        }
        ListView(item) | LargeListView(item) => builder
            .add_buffer(buffer(&below(rng, 6, len), &offset))
            .add_buffer(buffer(&below(rng, 4, len), &offset))
            .add_child_data(child(rng, item, 8)),
        FixedSizeList(item, size) => builder.add_child_data(child(rng, item, len * *size as usize)),
        Struct(fields) => {
            builder.child_data(fields.iter().map(|field| child(rng, field, len)).collect())
        }
        Union(fields, mode) => {
            let ids: Vec<i8> = fields.iter().map(|(id, _)| id).collect();
            let ids = Buffer::from_iter(below(rng, ids.len(), len).into_iter().map(|at| ids[at]));
            let children = fields
                .iter()
                .map(|(_, field)| child(rng, field, len))
                .collect();
            let builder = builder.add_buffer(ids).child_data(children);
            let slots: Vec<_> = (0..len).map(|row| row / 2).collect();
            match mode {
                UnionMode::Sparse => builder,
                UnionMode::Dense => builder.add_buffer(buffer(&slots, &Int32)),
            }
        }
        Dictionary(index, values) => {
            let entries = rng.random_range(1..20);
            builder
                .add_buffer(buffer(&below(rng, entries, len), index))
                .add_child_data(random(rng, values, entries, nullable).to_data())
        }
        RunEndEncoded(end, values) => {
            let mut ends = rising(rng, 1, len);
            ends.retain(|&end| end < len);
            ends.push(len);
            builder.child_data(vec![
                integers(&ends, end.data_type()),
                child(rng, values, ends.len()),
            ])
        }
        _ => {
            let width = match data_type {
                FixedSizeBinary(width) => *width as usize,
                _ => data_type.primitive_width().unwrap(),
            };
            // Small bytes keep decimals within their precision.
            let mut bytes = MutableBuffer::from_len_zeroed(len * width);
            bytes
                .iter_mut()
                .for_each(|byte| *byte = rng.random_range(0..4));
            builder.add_buffer(bytes.into())
        }
    }
}
