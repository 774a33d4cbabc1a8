//! The row and the tables that every benchmark uses.

use std::sync::Arc;

use ticktable::arrow_array::{Float64Array, Int64Array, RecordBatch};
use ticktable::arrow_schema::{DataType, Field, Schema, SchemaRef};
use ticktable::{Result, Row, Store, Table, TableSpec};

const LOAD_BATCH_ROWS: usize = 1 << 16;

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

fn schema() -> SchemaRef {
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

/// The rows that a table starts with: ids from 0, at time 0.
pub fn first_ticks(rows: usize) -> Vec<Tick> {
    (0..rows as i64).map(|id| Tick::new(id, 0)).collect()
}

pub fn load(store: &Store, name: &str, spec: TableSpec, ticks: &[Tick]) -> Result<Table> {
    let table = store.create(name, spec)?;
    for part in ticks.chunks(LOAD_BATCH_ROWS) {
        table.append(&batch(part))?;
    }
    Ok(table)
}

pub fn read_all(table: &Table) -> Result<Vec<Tick>> {
    table
        .snapshot()?
        .iter()
        .map(|row| Tick::read(&row?))
        .collect()
}
