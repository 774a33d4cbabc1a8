//! Conversions of whole arrays at a time, for the common pairs of types.
//!
//! A kernel gives `None` on any doubt, and the row-by-row conversion then decides and words the
//! error. `arrow_cast` gets only pairs that it checks: elsewhere it rounds, or drops nulls.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, Int64Array, MapArray, OffsetSizeTrait,
    StructArray, UnionArray, make_array, new_null_array,
};
use arrow_buffer::{OffsetBuffer, i256};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, Fields, TimeUnit, UnionFields};

use super::convert::{Rules, convert_checked};
use super::number::{to_f64, to_integer};
use super::temporal::{is_zoned, rescale};
use super::{Value, key_and_value};
use crate::limits::VALUE_BYTES;

pub(super) fn convert(rules: Rules, array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    use DataType::*;
    match (array.data_type(), to) {
        (Null, _) if is_flat(to) => Some(new_null_array(to, array.len())),
        (from, _) if from.is_integer() && to.is_integer() => checked_cast(array, to),
        (Float32, Float64) => checked_cast(array, to),
        (from, Float64) if from.is_integer() => integers_to_doubles(array),
        (Decimal128(_, scale), Float64) => decimals_to_doubles(array, *scale),
        (Float64, _) if to.is_integer() => doubles_to_integers(array, to),
        (Int64, Timestamp(..) | Duration(_)) => relabel(array, to),
        (Duration(from), Duration(unit)) => change_unit(array, *from, *unit, to),
        (Timestamp(from, zone), Timestamp(unit, wanted))
            if is_zoned(zone.as_deref()) == is_zoned(wanted.as_deref()) =>
        {
            change_unit(array, *from, *unit, to)
        }
        (from, _) if is_bytes(from) && is_bytes(to) => change_layout(array, to),
        (Dictionary(..), Dictionary(indices, values)) => {
            dictionary(rules, array, indices, values, to)
        }
        (Dictionary(_, values), _) if is_flat(values) => {
            let dictionary = array.as_any_dictionary();
            let plain =
                arrow_select::take::take(dictionary.values(), dictionary.keys(), None).ok()?;
            convert_checked(rules, &plain, to).ok()
        }
        (List(_), List(item)) => list::<i32, i32>(rules, array, item),
        (List(_), LargeList(item)) => list::<i32, i64>(rules, array, item),
        (LargeList(_), List(item)) => list::<i64, i32>(rules, array, item),
        (LargeList(_), LargeList(item)) => list::<i64, i64>(rules, array, item),
        (FixedSizeList(_, from), FixedSizeList(item, size)) if from == size && *size > 0 => {
            let lists = array.as_fixed_size_list();
            let items = convert_checked(rules, lists.values(), item.data_type()).ok()?;
            shared(
                FixedSizeListArray::try_new(item.clone(), *size, items, lists.nulls().cloned())
                    .ok(),
            )
        }
        (Struct(_), Struct(fields)) => shared(by_name(rules, array.as_struct(), fields)),
        (Map(_, was_sorted), Map(entries, sorted)) if *was_sorted || !sorted => {
            map(rules, array.as_map(), entries, *sorted)
        }
        (Union(from, from_mode), Union(children, mode))
            if from_mode == mode && same_children(from, children) =>
        {
            union(rules, array.as_union(), children)
        }
        _ => None,
    }
}

fn is_bytes(data_type: &DataType) -> bool {
    data_type.is_string()
        || matches!(
            data_type,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView
        )
}

fn is_flat(data_type: &DataType) -> bool {
    data_type.is_primitive() || is_bytes(data_type) || *data_type == DataType::Boolean
}

fn shared(array: Option<impl Array + 'static>) -> Option<ArrayRef> {
    Some(Arc::new(array?))
}

fn checked_cast(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    // "Safe" would mean a null in place of each value that does not fit.
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(array, to, &options).ok()
}

/// The same buffers as another type.
fn relabel(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    array
        .to_data()
        .into_builder()
        .data_type(to.clone())
        .build()
        .ok()
        .map(make_array)
}

fn integers_to_doubles(array: &dyn Array) -> Option<ArrayRef> {
    let integers = checked_cast(array, &DataType::Int64)?;
    let exact = |number| to_f64(&Value::Int(number)).ok_or(());
    shared(
        integers
            .as_primitive::<Int64Type>()
            .try_unary::<_, Float64Type, _>(exact)
            .ok(),
    )
}

/// A number with a point is a decimal in SQL.
fn decimals_to_doubles(array: &dyn Array, scale: i8) -> Option<ArrayRef> {
    let double = |digits| {
        let digits = i256::from_i128(digits);
        to_f64(&Value::Decimal { digits, scale }).ok_or(())
    };
    let decimals = array.as_primitive::<Decimal128Type>();
    shared(decimals.try_unary::<_, Float64Type, _>(double).ok())
}

/// pandas holds integers as doubles once one of them is missing.
fn doubles_to_integers(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    let exact = |number| to_integer(&Value::Float(number)).ok_or(());
    let integers: Int64Array = array.as_primitive::<Float64Type>().try_unary(exact).ok()?;
    checked_cast(&integers, to)
}

fn change_unit(
    array: &dyn Array,
    from: TimeUnit,
    unit: TimeUnit,
    to: &DataType,
) -> Option<ArrayRef> {
    if from == unit {
        return relabel(array, to);
    }
    let counts = relabel(array, &DataType::Int64)?;
    let exact = |count| rescale(count, from, unit).ok_or(());
    let scaled: Int64Array = counts.as_primitive::<Int64Type>().try_unary(exact).ok()?;
    relabel(&scaled, to)
}

fn change_layout(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    fn measure(lengths: impl Iterator<Item = usize>) -> (usize, usize) {
        lengths.fold((0, 0), |(longest, total), len| {
            (len.max(longest), total + len)
        })
    }
    let view_length = |view: &u128| *view as u32 as usize;
    let (longest, total) = match array.data_type() {
        DataType::Utf8 => measure(array.as_string::<i32>().offsets().lengths()),
        DataType::LargeUtf8 => measure(array.as_string::<i64>().offsets().lengths()),
        DataType::Binary => measure(array.as_binary::<i32>().offsets().lengths()),
        DataType::LargeBinary => measure(array.as_binary::<i64>().offsets().lengths()),
        DataType::Utf8View => measure(array.as_string_view().views().iter().map(view_length)),
        _ => measure(array.as_binary_view().views().iter().map(view_length)),
    };
    // `arrow_cast` panics when views add up to more than 32-bit offsets reach.
    let overflows =
        matches!(to, DataType::Utf8 | DataType::Binary) && i32::try_from(total).is_err();
    if longest > VALUE_BYTES || overflows {
        None
    } else {
        checked_cast(array, to)
    }
}

/// Keeps the dictionary's order, which matters to ordered categories.
fn dictionary(
    rules: Rules,
    array: &dyn Array,
    indices: &DataType,
    values: &DataType,
    to: &DataType,
) -> Option<ArrayRef> {
    let dictionary = array.as_any_dictionary();
    let indices = checked_cast(dictionary.keys(), indices)?;
    let values = convert_checked(rules, dictionary.values(), values).ok()?;
    let data = indices
        .to_data()
        .into_builder()
        .data_type(to.clone())
        .child_data(vec![values.to_data()]);
    data.build().ok().map(make_array)
}

/// Offsets that start at zero, with the start and the number of the items that they cover.
fn rebase<From: OffsetSizeTrait, To: OffsetSizeTrait>(
    offsets: &OffsetBuffer<From>,
) -> Option<(OffsetBuffer<To>, usize, usize)> {
    let start = offsets[0].as_usize();
    let len = offsets[offsets.len() - 1].as_usize() - start;
    To::from_usize(len)?;
    Some((OffsetBuffer::from_lengths(offsets.lengths()), start, len))
}

fn list<From: OffsetSizeTrait, To: OffsetSizeTrait>(
    rules: Rules,
    array: &dyn Array,
    item: &FieldRef,
) -> Option<ArrayRef> {
    let lists = array.as_list::<From>();
    let (offsets, start, len) = rebase::<From, To>(lists.offsets())?;
    let items = convert_checked(rules, &lists.values().slice(start, len), item.data_type()).ok()?;
    shared(GenericListArray::try_new(item.clone(), offsets, items, lists.nulls().cloned()).ok())
}

fn map(rules: Rules, maps: &MapArray, entries: &FieldRef, sorted: bool) -> Option<ArrayRef> {
    let (key, value) = key_and_value(entries)?;
    let (offsets, start, len) = rebase(maps.offsets())?;
    let columns = vec![
        convert_checked(rules, &maps.keys().slice(start, len), key.data_type()).ok()?,
        convert_checked(rules, &maps.values().slice(start, len), value.data_type()).ok()?,
    ];
    // A cast to or from text changes the order of the keys.
    if sorted && maps.key_type() != key.data_type() {
        return None;
    }
    let pairs =
        StructArray::try_new(vec![key.clone(), value.clone()].into(), columns, None).ok()?;
    shared(
        MapArray::try_new(
            entries.clone(),
            offsets,
            pairs,
            maps.nulls().cloned(),
            sorted,
        )
        .ok(),
    )
}

fn by_name(rules: Rules, structs: &StructArray, fields: &Fields) -> Option<StructArray> {
    let mut unused: Vec<_> = structs.fields().iter().zip(structs.columns()).collect();
    let mut columns = Vec::with_capacity(fields.len());
    for field in fields {
        let column = match unused
            .iter()
            .position(|(given, _)| given.name() == field.name())
        {
            Some(index) => unused.remove(index).1,
            None => &new_null_array(&DataType::Null, structs.len()),
        };
        columns.push(convert_checked(rules, column, field.data_type()).ok()?);
    }
    if !unused.is_empty() {
        return None;
    }
    StructArray::try_new_with_length(
        fields.clone(),
        columns,
        structs.nulls().cloned(),
        structs.len(),
    )
    .ok()
}

fn same_children(a: &UnionFields, b: &UnionFields) -> bool {
    a.iter()
        .map(|(id, field)| (id, field.name()))
        .eq(b.iter().map(|(id, field)| (id, field.name())))
}

/// Each value stays in its own child, even if an earlier one would take it.
fn union(rules: Rules, unions: &UnionArray, children: &UnionFields) -> Option<ArrayRef> {
    let columns = children.iter().map(|(id, field)| {
        let column = convert_checked(rules, unions.child(id), field.data_type()).ok()?;
        (field.is_nullable() || column.logical_null_count() == 0).then_some(column)
    });
    let (ids, offsets) = (unions.type_ids().clone(), unions.offsets().cloned());
    shared(
        UnionArray::try_new(
            children.clone(),
            ids,
            offsets,
            columns.collect::<Option<_>>()?,
        )
        .ok(),
    )
}
