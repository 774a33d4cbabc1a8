//! The model's own values, and their conversions to and from Arrow arrays and [`Value`]s.

use std::cmp::Ordering;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type, TimestampMillisecondType};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};
use ticktable::{Rows, Value};

pub type Row = Rc<[Cell]>;

/// Equality is exact, so a NaN equals itself. The derived order serves maps only.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    FloatBits(u64),
    Text(Rc<str>),
    /// The items of a list, or the fields of a struct.
    Nested(Row),
}

impl Cell {
    pub fn float(value: f64) -> Self {
        Self::FloatBits(value.to_bits())
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    fn as_float(&self) -> Option<f64> {
        match self {
            Self::FloatBits(bits) => Some(f64::from_bits(*bits)),
            _ => None,
        }
    }

    fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    fn children(&self) -> &[Cell] {
        match self {
            Self::Nested(cells) => cells,
            _ => &[],
        }
    }

    pub fn can_be_key(&self) -> bool {
        self.sort_class() == 0
    }

    /// The two zeros are one key.
    pub fn as_key(&self) -> Self {
        match self.as_float() {
            Some(0.0) => Self::float(0.0),
            _ => self.clone(),
        }
    }

    /// Ordinary values, then NaN, then null.
    fn sort_class(&self) -> u8 {
        match self {
            Self::Null => 2,
            _ => u8::from(self.as_float().is_some_and(f64::is_nan)),
        }
    }

    pub fn sort_order(&self, other: &Self, descending: bool) -> Ordering {
        if !self.can_be_key() || !other.can_be_key() {
            return self.sort_class().cmp(&other.sort_class());
        }
        let order = match (self.as_float(), other.as_float()) {
            (Some(a), Some(b)) => a.partial_cmp(&b).unwrap(),
            _ => self.cmp(other),
        };
        if descending { order.reverse() } else { order }
    }

    /// No more than the value takes in any encoding without compression.
    pub fn least_bytes(&self) -> u64 {
        match self {
            Self::Null | Self::Bool(_) => 0,
            Self::Int(_) | Self::FloatBits(_) => 4,
            Self::Text(text) => text.len() as u64,
            Self::Nested(cells) => cells.iter().map(Self::least_bytes).sum(),
        }
    }

    pub fn to_value(&self, data_type: &DataType) -> Value<'static> {
        match (self, data_type) {
            (Self::Null, _) => Value::Null,
            (Self::Bool(value), _) => Value::Bool(*value),
            (Self::Int(value), DataType::Timestamp(unit, _)) => Value::Timestamp {
                value: *value,
                unit: *unit,
                zone: None,
            },
            (Self::Int(value), _) => Value::Int(*value),
            (Self::FloatBits(bits), _) => Value::Float(f64::from_bits(*bits)),
            (Self::Text(text), _) => Value::Str(text.to_string().into()),
            (Self::Nested(items), DataType::List(item)) => {
                Value::List(items.iter().map(|c| c.to_value(item.data_type())).collect())
            }
            (Self::Nested(cells), DataType::Struct(fields)) => Value::Struct(
                (fields.iter().zip(cells.iter()))
                    .map(|(f, cell)| (f.name().clone().into(), cell.to_value(f.data_type())))
                    .collect(),
            ),
            _ => panic!("{self:?} is no {data_type}"),
        }
    }

    fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) | Value::Timestamp { value, .. } => Self::Int(*value),
            Value::Float(value) => Self::float(*value),
            Value::Str(text) => Self::Text(text.as_ref().into()),
            Value::List(items) => Self::Nested(items.iter().map(Self::of_value).collect()),
            Value::Struct(fields) => {
                Self::Nested(fields.iter().map(|(_, v)| Self::of_value(v)).collect())
            }
            other => panic!("{other:?} was never written"),
        }
    }

    fn of_array(array: &dyn Array, at: usize) -> Self {
        if array.is_null(at) {
            return Self::Null;
        }
        match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean().value(at)),
            DataType::Int32 => Self::Int(array.as_primitive::<Int32Type>().value(at).into()),
            DataType::Int64 => Self::Int(array.as_primitive::<Int64Type>().value(at)),
            DataType::Timestamp(TimeUnit::Millisecond, None) => {
                Self::Int(array.as_primitive::<TimestampMillisecondType>().value(at))
            }
            DataType::Float64 => Self::float(array.as_primitive::<Float64Type>().value(at)),
            DataType::Utf8 => Self::Text(array.as_string::<i32>().value(at).into()),
            DataType::LargeUtf8 => Self::Text(array.as_string::<i64>().value(at).into()),
            DataType::Utf8View => Self::Text(array.as_string_view().value(at).into()),
            DataType::Dictionary(..) => {
                let dictionary = array.as_dictionary::<Int32Type>();
                Self::of_array(dictionary.values(), dictionary.key(at).unwrap())
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                let items = list.value_offsets()[at]..list.value_offsets()[at + 1];
                let item = |item| Self::of_array(list.values(), item as usize);
                Self::Nested(items.map(item).collect())
            }
            DataType::Struct(_) => Self::Nested(row_of_arrays(array.as_struct().columns(), at)),
            other => panic!("{other} was never declared"),
        }
    }
}

pub fn to_array(cells: &[&Cell], data_type: &DataType) -> ArrayRef {
    let each = cells.iter();
    let nulls = || {
        Some(NullBuffer::from_iter(
            cells.iter().map(|c| **c != Cell::Null),
        ))
    };
    let plain: ArrayRef = match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(
            each.map(|c| (**c != Cell::Null).then_some(**c == Cell::Bool(true))),
        )),
        DataType::Int32 | DataType::Int64 | DataType::Timestamp(..) => {
            Arc::new(Int64Array::from_iter(each.map(|c| c.as_int())))
        }
        DataType::Float64 => Arc::new(Float64Array::from_iter(each.map(|c| c.as_float()))),
        DataType::List(item) => {
            let items: Vec<_> = each.clone().flat_map(|c| c.children()).collect();
            let offsets = OffsetBuffer::from_lengths(each.map(|c| c.children().len()));
            let items = to_array(&items, item.data_type());
            Arc::new(ListArray::new(item.clone(), offsets, items, nulls()))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().enumerate().map(|(at, field)| {
                let child = cells
                    .iter()
                    .map(|c| c.children().get(at).unwrap_or(&Cell::Null));
                to_array(&child.collect::<Vec<_>>(), field.data_type())
            });
            Arc::new(StructArray::new(
                fields.clone(),
                children.collect(),
                nulls(),
            ))
        }
        _ => Arc::new(StringArray::from_iter(each.map(|c| c.as_text()))),
    };
    arrow_cast::cast(&plain, data_type).unwrap()
}

fn row_of_arrays(arrays: &[ArrayRef], at: usize) -> Row {
    arrays.iter().map(|a| Cell::of_array(a, at)).collect()
}

pub fn read_row(row: &ticktable::Row) -> Row {
    (0..row.schema().fields().len())
        .map(|column| Cell::of_value(&row.value(column).unwrap()))
        .collect()
}

pub fn read_by_row(rows: &Rows) -> Vec<Row> {
    let read: Vec<_> = rows.iter().map(|row| read_row(&row.unwrap())).collect();
    assert_eq!(read.len(), rows.len(), "len() against iter()");
    read
}

pub fn read_batches(batches: &[arrow_array::RecordBatch]) -> Vec<Row> {
    let mut read = Vec::new();
    for batch in batches {
        assert!(batch.num_rows() > 0, "an empty batch");
        for column in batch.columns() {
            column.to_data().validate_full().unwrap();
        }
        read.extend((0..batch.num_rows()).map(|at| row_of_arrays(batch.columns(), at)));
    }
    read
}

/// Reads the rows one by one and as Arrow, which must agree.
pub fn read_both_ways(rows: &Rows) -> Vec<Row> {
    let (by_row, batches) = (read_by_row(rows), rows.batches().unwrap());
    for batch in &batches {
        assert_eq!(batch.schema_ref(), rows.schema());
    }
    assert_same_rows(&read_batches(&batches), &by_row, "batches() against iter()");
    by_row
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same_rows(found: &[Row], expected: &[Row], what: &str) {
    let longest = found.len().max(expected.len());
    if let Some(at) = (0..longest).find(|&at| found.get(at) != expected.get(at)) {
        panic!(
            "{what}: {} rows where {} were expected; row {at} is\n  {:?}, not\n  {:?}",
            found.len(),
            expected.len(),
            found.get(at),
            expected.get(at)
        );
    }
}
