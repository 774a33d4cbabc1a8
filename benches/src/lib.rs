//! The row and the tables that every benchmark uses.

use std::sync::Arc;

use ticktable::arrow_array::cast::AsArray;
use ticktable::arrow_array::types::{Float64Type, Int64Type};
use ticktable::arrow_array::{Float64Array, Int64Array, RecordBatch};
use ticktable::arrow_schema::{DataType, Field, Schema, SchemaRef};
use ticktable::{Result, Row, Store, Table, TableSpec};

pub const BATCH_ROWS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Tick {
    pub id: i64,
    pub ts: i64,
    pub price: f64,
    pub size: i64,
}

impl Tick {
    /// Every value follows from `id` and `ts`, so a reader can check a row from those alone.
    /// Prices are scattered evenly.
    #[inline]
    pub fn new(id: i64, ts: i64) -> Self {
        let scattered = (id + ts).wrapping_mul(0x5851_f42d_4c95_7f2d) as u64;
        let price = (scattered >> 24) as f64 / 100.0;
        Self {
            id,
            ts,
            price,
            size: id ^ ts,
        }
    }

    pub fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            ts: row.get(1)?,
            price: row.get(2)?,
            size: row.get(3)?,
        })
    }

    pub fn values(self) -> (i64, i64, f64, i64) {
        (self.id, self.ts, self.price, self.size)
    }
}

pub fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![
        Field::new("id", DataType::Int64, false),
        Field::new("ts", DataType::Int64, false),
        Field::new("price", DataType::Float64, false),
        Field::new("size", DataType::Int64, false),
    ]))
}

pub fn append_spec() -> TableSpec {
    TableSpec::new(schema())
}

pub fn keyed_spec() -> TableSpec {
    append_spec().key(["id"])
}

pub fn batch(ticks: &[Tick]) -> RecordBatch {
    let integers =
        |value: fn(&Tick) -> i64| Arc::new(Int64Array::from_iter_values(ticks.iter().map(value)));
    let prices = Float64Array::from_iter_values(ticks.iter().map(|tick| tick.price));
    let columns = vec![
        integers(|tick| tick.id) as _,
        integers(|tick| tick.ts) as _,
        Arc::new(prices) as _,
        integers(|tick| tick.size) as _,
    ];
    RecordBatch::try_new(schema(), columns).expect("the columns match the schema")
}

pub fn ticks_of(batch: &RecordBatch) -> impl Iterator<Item = Tick> {
    let [ids, times, sizes] = [0, 1, 3].map(|n| batch.column(n).as_primitive::<Int64Type>());
    let prices = batch.column(2).as_primitive::<Float64Type>();
    (0..batch.num_rows()).map(|row| Tick {
        id: ids.value(row),
        ts: times.value(row),
        price: prices.value(row),
        size: sizes.value(row),
    })
}

/// The rows that a table starts with: ids from 0, at time 0.
pub fn first_ticks(rows: usize) -> impl Iterator<Item = Tick> {
    (0..rows as i64).map(|id| Tick::new(id, 0))
}

pub fn load(
    store: &Store,
    spec: TableSpec,
    ticks: impl IntoIterator<Item = Tick>,
) -> Result<Table> {
    let (table, mut ticks) = (store.create("ticks", spec)?, ticks.into_iter());
    loop {
        let part: Vec<_> = ticks.by_ref().take(BATCH_ROWS).collect();
        if part.is_empty() {
            return Ok(table);
        }
        table.append(&batch(&part))?;
    }
}
