//! Aggregates from which a row can be taken out again. Each holds the state of all groups, which
//! are numbered, and a group whose rows have all gone is as if new.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, PrimitiveArray};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal32Type, Decimal64Type, Decimal128Type,
    DurationMicrosecondType, DurationMillisecondType, DurationNanosecondType, DurationSecondType,
    Float64Type, Int64Type, TimeUnit, UInt64Type, i256,
};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;

use super::float_sum::FloatSum;
use super::{Size, add_count, track_heap};
use crate::codec::Codec;
use crate::packed::Row;

pub(crate) struct Aggregate {
    pub function: Function,
    /// Columns of the input. A row is left out if the first is null.
    pub arguments: Vec<usize>,
    /// Encodes the argument, if each of its values counts once.
    pub distinct: Option<Arc<Codec>>,
}

pub(crate) enum Function {
    Count,
    Sum {
        argument: DataType,
        result: DataType,
        mean: bool,
    },
    /// The last argument of the row that sorts first, which is what `min`, `max`, `first_value`
    /// and `last_value` all are. The codec is for as many of the last arguments as it is wide.
    Least(Arc<Codec>),
}

pub(super) trait Accumulator {
    /// Rows whose diff is zero are to be left out.
    fn update(&mut self, groups: &[usize], arguments: &[ArrayRef], diffs: &[i64]) -> Result<()>;
    fn evaluate(&self, groups: &[usize]) -> Result<ArrayRef>;
    fn size(&self) -> Size;
}

impl Aggregate {
    /// `None` if there is no exact way to add up the argument's type.
    pub(super) fn accumulator(&self) -> Option<Box<dyn Accumulator>> {
        let inner: Box<dyn Accumulator> = match &self.function {
            Function::Count => Box::new(Count(Vec::new())),
            Function::Sum {
                argument,
                result,
                mean,
            } => sum(argument, result, *mean)?,
            Function::Least(codec) => Box::new(Least(Values::new(codec))),
        };
        Some(match &self.distinct {
            Some(codec) => Box::new(Distinct(Values::new(codec), inner)),
            None => inner,
        })
    }

    pub fn is_supported(&self) -> bool {
        self.accumulator().is_some()
    }
}

fn sum(argument: &DataType, result: &DataType, mean: bool) -> Option<Box<dyn Accumulator>> {
    let whole = match argument {
        DataType::Float64 => {
            return Some(Box::new(Floats {
                sums: Vec::new(),
                mean,
            }));
        }
        DataType::Int64 => Whole::<Int64Type>::boxed,
        DataType::UInt64 => Whole::<UInt64Type>::boxed,
        DataType::Decimal32(..) => Whole::<Decimal32Type>::boxed,
        DataType::Decimal64(..) => Whole::<Decimal64Type>::boxed,
        DataType::Decimal128(..) => Whole::<Decimal128Type>::boxed,
        DataType::Duration(TimeUnit::Second) => Whole::<DurationSecondType>::boxed,
        DataType::Duration(TimeUnit::Millisecond) => Whole::<DurationMillisecondType>::boxed,
        DataType::Duration(TimeUnit::Microsecond) => Whole::<DurationMicrosecondType>::boxed,
        DataType::Duration(TimeUnit::Nanosecond) => Whole::<DurationNanosecondType>::boxed,
        _ => return None,
    };
    Some(whole(argument, result, mean))
}

/// The rows that count: their place in the batch, their group and their diff.
fn counted<'a>(
    groups: &'a [usize],
    diffs: &'a [i64],
) -> impl Iterator<Item = (usize, usize, i64)> + 'a {
    let rows = groups.iter().zip(diffs).enumerate();
    rows.filter_map(|(row, (&group, &diff))| (diff != 0).then_some((row, group, diff)))
}

#[inline]
fn state_of<T: Clone + Default>(states: &mut Vec<T>, group: usize) -> &mut T {
    if group >= states.len() {
        states.resize(group + 1, T::default());
    }
    &mut states[group]
}

fn size_of_states<T>(states: &[T]) -> Size {
    let bytes = size_of_val(states);
    Size { rows: 0, bytes }
}

struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, groups: &[usize], _: &[ArrayRef], diffs: &[i64]) -> Result<()> {
        for (_, group, diff) in counted(groups, diffs) {
            *state_of(&mut self.0, group) += diff;
        }
        Ok(())
    }

    fn evaluate(&self, groups: &[usize]) -> Result<ArrayRef> {
        let counts = groups
            .iter()
            .map(|&group| self.0.get(group).copied().unwrap_or(0));
        Ok(Arc::new(Int64Array::from_iter_values(counts)))
    }

    fn size(&self) -> Size {
        size_of_states(&self.0)
    }
}

/// Sums integers and decimals in 256 bits, so that only a result can overflow, and never a state
/// on the way to it.
struct Whole<T> {
    sums: Vec<(i256, i64)>,
    result: DataType,
    /// For a mean, the power of ten by which the result's scale exceeds the argument's.
    mean_factor: Option<i256>,
    largest: u128,
    of: PhantomData<T>,
}

impl<T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>> Whole<T> {
    fn boxed(argument: &DataType, result: &DataType, mean: bool) -> Box<dyn Accumulator> {
        let digits = |data_type: &DataType| match *data_type {
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale) => (10u128.pow(precision.into()) - 1, scale),
            _ => (u128::MAX, 0),
        };
        let ((_, from), (largest, to)) = (digits(argument), digits(result));
        Box::new(Self {
            sums: Vec::new(),
            result: result.clone(),
            mean_factor: mean.then(|| i256::from_i128(10i128.pow(to.abs_diff(from).into()))),
            largest,
            of: PhantomData,
        })
    }

    fn result(&self, sum: i256, count: i64) -> Result<T::Native> {
        let exact = match self.mean_factor {
            Some(factor) => sum.wrapping_mul(factor).wrapping_div(count.into()),
            None => sum,
        };
        let name = if self.mean_factor.is_some() {
            "avg"
        } else {
            "sum"
        };
        (exact.to_i128())
            .filter(|exact| exact.unsigned_abs() <= self.largest)
            .and_then(|exact| exact.try_into().ok())
            .ok_or_else(|| exec_datafusion_err!("{name} overflows {}", self.result))
    }
}

impl<T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>> Accumulator for Whole<T> {
    fn update(&mut self, groups: &[usize], arguments: &[ArrayRef], diffs: &[i64]) -> Result<()> {
        let terms = arguments[0].as_primitive::<T>().values();
        for (row, group, diff) in counted(groups, diffs) {
            let (sum, count) = state_of(&mut self.sums, group);
            let term = i256::from_i128(terms[row].into());
            *sum = match diff {
                1 => sum.wrapping_add(term),
                -1 => sum.wrapping_sub(term),
                _ => sum.wrapping_add(term.wrapping_mul(diff.into())),
            };
            *count += diff;
        }
        Ok(())
    }

    fn evaluate(&self, groups: &[usize]) -> Result<ArrayRef> {
        let results = groups.iter().map(|&group| {
            let state = self.sums.get(group).filter(|(_, count)| *count != 0);
            state
                .map(|&(sum, count)| self.result(sum, count))
                .transpose()
        });
        let results: PrimitiveArray<T> = results.collect::<Result<_>>()?;
        Ok(Arc::new(results.with_data_type(self.result.clone())))
    }

    fn size(&self) -> Size {
        size_of_states(&self.sums)
    }
}

struct Floats {
    sums: Vec<(FloatSum, i64)>,
    mean: bool,
}

impl Accumulator for Floats {
    fn update(&mut self, groups: &[usize], arguments: &[ArrayRef], diffs: &[i64]) -> Result<()> {
        let terms = arguments[0].as_primitive::<Float64Type>().values();
        for (row, group, diff) in counted(groups, diffs) {
            let (sum, count) = state_of(&mut self.sums, group);
            sum.add(terms[row], diff);
            *count += diff;
        }
        Ok(())
    }

    fn evaluate(&self, groups: &[usize]) -> Result<ArrayRef> {
        let results = groups.iter().map(|&group| {
            let (sum, count) = self.sums.get(group).filter(|(_, count)| *count != 0)?;
            Some(sum.value() / if self.mean { *count as f64 } else { 1.0 })
        });
        Ok(Arc::new(results.collect::<Float64Array>()))
    }

    fn size(&self) -> Size {
        size_of_states(&self.sums)
    }
}

/// The values of each group in order. One tree holds all groups, as most groups are small.
struct Values {
    codec: Arc<Codec>,
    counts: BTreeMap<(usize, Row), i64>,
    heap_bytes: usize,
}

impl Values {
    fn new(codec: &Arc<Codec>) -> Self {
        Self {
            codec: codec.clone(),
            counts: BTreeMap::new(),
            heap_bytes: 0,
        }
    }

    /// Returns a diff for each row: whether its value has now come to its group, or left it.
    fn update(
        &mut self,
        groups: &[usize],
        columns: &[ArrayRef],
        diffs: &[i64],
    ) -> Result<Vec<i64>> {
        let values = self
            .codec
            .encode(&columns[columns.len() - self.codec.width()..])?;
        let mut turns = vec![0; diffs.len()];
        for (row, group, diff) in counted(groups, diffs) {
            let value = Row::new(values.row(row));
            let bytes = value.heap_bytes();
            let before = add_count(&mut self.counts, (group, value), diff);
            track_heap(&mut self.heap_bytes, bytes, before, diff);
            turns[row] = i64::from(before + diff > 0) - i64::from(before > 0);
        }
        Ok(turns)
    }

    fn size(&self) -> Size {
        Size::of_tree(&self.counts, self.heap_bytes)
    }
}

struct Least(Values);

impl Accumulator for Least {
    fn update(&mut self, groups: &[usize], arguments: &[ArrayRef], diffs: &[i64]) -> Result<()> {
        self.0.update(groups, arguments, diffs).map(drop)
    }

    fn evaluate(&self, groups: &[usize]) -> Result<ArrayRef> {
        let Values { codec, counts, .. } = &self.0;
        let nulls = codec.nulls()?;
        let least = groups
            .iter()
            .map(|&group| match counts.range((group, Row::EMPTY)..).next() {
                Some(((found, value), _)) if *found == group => &value[..],
                _ => nulls.row(0),
            });
        Ok(codec.decode(least)?.swap_remove(codec.width() - 1))
    }

    fn size(&self) -> Size {
        self.0.size()
    }
}

struct Distinct(Values, Box<dyn Accumulator>);

impl Accumulator for Distinct {
    fn update(&mut self, groups: &[usize], arguments: &[ArrayRef], diffs: &[i64]) -> Result<()> {
        let turns = self.0.update(groups, arguments, diffs)?;
        self.1.update(groups, arguments, &turns)
    }

    fn evaluate(&self, groups: &[usize]) -> Result<ArrayRef> {
        self.1.evaluate(groups)
    }

    fn size(&self) -> Size {
        [self.0.size(), self.1.size()].into_iter().sum()
    }
}
