//! Upserts of one row with a fifth column, a string whose length changes each time.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ticktable::arrow_schema::{DataType, Field, Schema};
use ticktable::{Store, TableSpec};
use ticktable_benches::{BATCH_ROWS, Tick, first_ticks, schema};

use crate::Job;
use crate::model::random_changes;
use crate::peers::redis::{self, Redis};
use crate::timing::{Figures, time_each};

const TEXT: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Strings have 4 to 35 bytes, so a quarter or so fit inside a view.
const SHORTEST: usize = 4;
const LENGTHS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Noted(Tick, &'static str);

impl Noted {
    fn new(tick: Tick, length: usize) -> Self {
        let start = tick.ts as usize % (TEXT.len() - SHORTEST - LENGTHS);
        Self(tick, &TEXT[start..][..SHORTEST + length % LENGTHS])
    }

    fn values(self) -> (i64, i64, f64, i64, &'static str) {
        (self.0.id, self.0.ts, self.0.price, self.0.size, self.1)
    }

    fn redis_pair(&self) -> [Vec<u8>; 2] {
        let (id, ts, price, size, note) = self.values();
        let numbers = [ts.to_ne_bytes(), price.to_ne_bytes(), size.to_ne_bytes()];
        [
            id.to_ne_bytes().into(),
            [numbers.as_flattened(), note.as_bytes()].concat(),
        ]
    }
}

pub fn measure(job: &Job) -> Result<Figures> {
    let first: Vec<_> = first_ticks(job.rows)
        .map(|tick| Noted::new(tick, tick.id as usize))
        .collect();
    let mut latest = first.clone();
    let change = |tick: Tick| {
        let row = &mut latest[tick.id as usize];
        *row = Noted::new(
            tick,
            row.1.len() - SHORTEST + 1 + tick.ts as usize % (LENGTHS - 1),
        );
        *row
    };
    let changes: Vec<_> = random_changes(job.rows, job.samples)
        .into_iter()
        .map(change)
        .collect();
    let samples_ns = match job.contender.as_str() {
        "string" => ticktable(job, DataType::Utf8, first, &changes),
        "string_view" => ticktable(job, DataType::Utf8View, first, &changes),
        "redis" => redis(job, first, &changes),
        _ => job.no_such_contender(),
    }?;
    Ok(Figures::of(samples_ns).with_rate(1))
}

fn apply(rows: &mut [Noted], changes: &[Noted]) {
    for &change in changes {
        rows[change.0.id as usize] = change;
    }
}

fn ticktable(
    job: &Job,
    data_type: DataType,
    mut rows: Vec<Noted>,
    changes: &[Noted],
) -> Result<Vec<u64>> {
    let mut fields = schema().fields().to_vec();
    fields.push(Arc::new(Field::new("note", data_type, false)));
    let spec = TableSpec::new(Schema::new(fields)).key(["id"]);
    let table = Store::open(&job.directory)?.create("ticks", spec)?;
    for part in rows.chunks(BATCH_ROWS) {
        let mut transaction = table.transaction()?;
        part.iter()
            .try_for_each(|row| transaction.append_row(row.values()))?;
        transaction.commit()?;
    }
    let samples_ns = time_each(job, changes.iter(), |row| {
        Ok(table.upsert_row(row.values()).map(drop)?)
    })?;

    apply(&mut rows, &changes[..samples_ns.len()]);
    let snapshot = table.snapshot()?;
    let mut expected: Vec<_> = rows.into_iter().map(Some).collect();
    for row in snapshot.rows().iter() {
        let row = row?;
        let (tick, note) = (Tick::read(&row)?, row.get::<&str>("note")?);
        let wanted = expected.get_mut(tick.id as usize).and_then(Option::take);
        ensure!(
            wanted.is_some_and(|wanted| (wanted.0, wanted.1) == (tick, note)),
            "wrong row {row:?}"
        );
    }
    ensure!(expected.iter().all(Option::is_none), "rows are missing");
    Ok(samples_ns)
}

fn redis(job: &Job, mut rows: Vec<Noted>, changes: &[Noted]) -> Result<Vec<u64>> {
    const ROWS_A_CALL: usize = 1000;
    let command =
        |name: &str, words: Vec<Vec<u8>>| redis::encode(&[vec![name.into()], words].concat());
    let mut server = Redis::connect(job)?;
    for part in rows.chunks(ROWS_A_CALL) {
        let pairs = part.iter().flat_map(Noted::redis_pair).collect();
        server.call(&command("MSET", pairs), redis::OK)?;
    }
    let sets: Vec<_> = changes
        .iter()
        .map(|row| command("SET", row.redis_pair().into()))
        .collect();
    let samples_ns = time_each(job, sets.iter(), |set| server.call(set, redis::OK))?;

    apply(&mut rows, &changes[..samples_ns.len()]);
    for part in rows.chunks(ROWS_A_CALL) {
        let (keys, values): (Vec<_>, Vec<_>) = part
            .iter()
            .map(|row| row.redis_pair().into())
            .unzip::<Vec<u8>, Vec<u8>, _, _>();
        server.call(&command("MGET", keys), &redis::encode(&values))?;
    }
    Ok(samples_ns)
}
