//! `tpch-ad-hoc STORE REPEATS QUERY...` times each query on ticktable and on DataFusion's own
//! in-memory tables, by turns. For each run it prints the query's place and both times in
//! nanoseconds.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::datasource::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;
use ticktable::Store;
use ticktable_sql::{Engine, EngineOptions, Output, STACK_BYTES, SessionOptions};

fn main() -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime
        .enable_time()
        .thread_stack_size(STACK_BYTES)
        .build()?;
    runtime.block_on(runtime.spawn(compare(std::env::args().skip(1).collect())))?
}

async fn compare(arguments: Vec<String>) -> Result<()> {
    let [store, repeats, queries @ ..] = &arguments[..] else {
        bail!("usage: tpch-ad-hoc STORE REPEATS QUERY...");
    };
    let store = Store::open(store)?;
    let peer = in_private_memory(&store)?;
    let session = Engine::new(store, EngineOptions::default())?.session(SessionOptions::default());
    for (place, query) in queries.iter().enumerate() {
        for _ in 0..repeats.parse()? {
            let started = Instant::now();
            let Output::Rows(rows) = session.run(query).await? else {
                bail!("{query} gives no rows");
            };
            let ours: Vec<_> = rows.try_collect().await?;
            let (our_time, started) = (started.elapsed(), Instant::now());
            let theirs = peer.sql(query).await?.collect().await?;
            println!(
                "{place} {} {}",
                our_time.as_nanos(),
                started.elapsed().as_nanos()
            );
            require_alike(&ours, &theirs).with_context(|| query.clone())?;
        }
    }
    Ok(())
}

/// A copy of each table, in DataFusion's own size of batch and with a partition for each core.
fn in_private_memory(store: &Store) -> Result<SessionContext> {
    // Without it, `0.06 + 0.01` is not 0.07.
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let (batch_rows, cores) = (config.batch_size(), config.target_partitions());
    let context = SessionContext::new_with_config(config);
    for name in store.tables()? {
        let (snapshot, mut copies) = (store.table(&name)?.snapshot()?, Vec::new());
        for batch in snapshot.batches()? {
            for start in (0..batch.num_rows()).step_by(batch_rows) {
                let rows = start as u32..batch.num_rows().min(start + batch_rows) as u32;
                let rows = UInt32Array::from_iter_values(rows);
                let arrays = batch.columns().iter().map(|array| copy(array, &rows));
                copies.push(RecordBatch::try_new(
                    batch.schema(),
                    arrays.collect::<Result<_>>()?,
                )?);
            }
        }
        let partitions = copies
            .chunks(copies.len().div_ceil(cores))
            .map(<[_]>::to_vec);
        let table = MemTable::try_new(snapshot.schema().clone(), partitions.collect())?;
        context.register_table(name, Arc::new(table))?;
    }
    Ok(context)
}

fn copy(array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    let taken = take(array, rows, None)?;
    // A view would still point into shared memory.
    Ok(match taken.as_string_view_opt() {
        Some(views) => Arc::new(views.gc()),
        None => taken,
    })
}

/// The number of rows, and the sum of each column's numbers. Rows that tie may come in any order.
fn digest(batches: &[RecordBatch]) -> Result<Vec<f64>> {
    let mut sums = vec![0.0];
    for batch in batches {
        sums.resize(1 + batch.num_columns(), 0.0);
        sums[0] += batch.num_rows() as f64;
        for (sum, array) in sums[1..].iter_mut().zip(batch.columns()) {
            if array.data_type().is_numeric() {
                let numbers = cast(array, &DataType::Float64)?;
                *sum += numbers
                    .as_primitive::<Float64Type>()
                    .iter()
                    .flatten()
                    .sum::<f64>();
            }
        }
    }
    Ok(sums)
}

fn require_alike(ours: &[RecordBatch], theirs: &[RecordBatch]) -> Result<()> {
    let (ours, theirs) = (digest(ours)?, digest(theirs)?);
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * b.abs().max(1.0);
    ensure!(
        ours.iter().zip(&theirs).all(is_close),
        "the answers differ: {ours:?} and {theirs:?}"
    );
    Ok(())
}
