//! Functions that make a large value of small arguments. DataFusion's memory pool knows nothing
//! of them, so one call could take all of a server's memory.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{
    DataType, FieldRef, Float64Type, Int64Type, IntervalMonthDayNanoType, TimeUnit,
};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion::prelude::SessionContext;

/// About how many bytes a call makes, over all its rows.
type Estimate = fn(&[ArrayRef]) -> Result<f64>;

const ESTIMATES: [(&str, Estimate); 7] = [
    ("repeat", |it| {
        Ok(dot(&numbers(&length(&it[0])?)?, &numbers(&it[1])?))
    }),
    ("lpad", |it| Ok(total(&numbers(&it[1])?))),
    ("rpad", |it| Ok(total(&numbers(&it[1])?))),
    ("array_repeat", |it| {
        Ok(item_bytes(&it[0]) * total(&numbers(&it[1])?))
    }),
    ("array_resize", |it| {
        Ok(it.get(2).map_or(WORD_BYTES, item_bytes) * total(&numbers(&it[1])?))
    }),
    ("range", series_bytes),
    ("generate_series", series_bytes),
];
const WORD_BYTES: f64 = 8.0;
const DAY_SECONDS: f64 = 86_400.0;

/// Times and intervals count in seconds, and a null as zero.
fn numbers(array: &ArrayRef) -> Result<Vec<f64>> {
    if let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let seconds = intervals.iter().map(Option::unwrap_or_default).map(|it| {
            (28.0 * f64::from(it.months) + f64::from(it.days)) * DAY_SECONDS
                + it.nanoseconds as f64 / 1e9
        });
        return Ok(seconds.collect());
    }
    if array.data_type().is_temporal() {
        let times = cast(array, &DataType::Timestamp(TimeUnit::Microsecond, None))?;
        let micros = cast(&times, &DataType::Int64)?;
        return Ok(micros
            .as_primitive::<Int64Type>()
            .iter()
            .map(|it| it.unwrap_or(0) as f64 / 1e6)
            .collect());
    }
    let floats = cast(array, &DataType::Float64)?;
    Ok(floats
        .as_primitive::<Float64Type>()
        .iter()
        .map(Option::unwrap_or_default)
        .collect())
}

fn total(counts: &[f64]) -> f64 {
    counts.iter().map(|it| it.max(0.0)).sum()
}

fn dot(sizes: &[f64], counts: &[f64]) -> f64 {
    sizes
        .iter()
        .zip(counts)
        .map(|(size, count)| size * count.max(0.0))
        .sum()
}

fn item_bytes(items: &ArrayRef) -> f64 {
    let bytes = items.to_data().get_slice_memory_size().unwrap_or(0);
    WORD_BYTES.max(bytes as f64 / items.len().max(1) as f64)
}

fn series_bytes(arguments: &[ArrayRef]) -> Result<f64> {
    let rows = arguments[0].len();
    let numbers = arguments.iter().map(numbers).collect::<Result<Vec<_>>>()?;
    let count = |row: usize| match &numbers[..] {
        _ if arguments.iter().any(|it| it.is_null(row)) => 0.0,
        [stop] => stop[row],
        [start, stop] => stop[row] - start[row],
        [start, stop, step] if step[row] != 0.0 => (stop[row] - start[row]) / step[row],
        _ => 0.0,
    };
    Ok(WORD_BYTES * total(&Vec::from_iter((0..rows).map(count))))
}

/// Makes each of them fail where its result would pass the memory limit.
pub(crate) fn install(context: &SessionContext) {
    let state = context.state();
    for (name, estimate) in ESTIMATES {
        if let Some(inner) = state.scalar_functions().get(name).cloned() {
            let pool = state.runtime_env().memory_pool.clone();
            context.register_udf(ScalarUDF::from(Bounded {
                inner,
                estimate,
                pool,
            }));
        }
    }
}

#[derive(Debug)]
struct Bounded {
    inner: Arc<ScalarUDF>,
    estimate: Estimate,
    pool: Arc<dyn MemoryPool>,
}

impl PartialEq for Bounded {
    fn eq(&self, other: &Self) -> bool {
        self.inner == other.inner
    }
}

impl Eq for Bounded {}

impl Hash for Bounded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.inner.hash(state);
    }
}

impl ScalarUDFImpl for Bounded {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn aliases(&self) -> &[String] {
        self.inner.aliases()
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.inner.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.inner.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.inner.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // The function itself knows best what to say of arguments that make no sense.
        let bytes = (self.estimate)(&ColumnarValue::values_to_arrays(&call.args)?).unwrap_or(0.0);
        let memory = MemoryConsumer::new(self.name()).register(&self.pool);
        memory.try_grow((bytes as usize).min(isize::MAX as usize))?;
        self.inner.invoke_with_args(call)
    }
}
