//! Large batches to a subscriber that sums a column, and the floors: copying the same bytes.

use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result, ensure};
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::publish_subscribe::PortFactory;
use memmap2::{Advice, MmapMut};
use ticktable::arrow_array::RecordBatch;
use ticktable::arrow_array::cast::AsArray;
use ticktable::arrow_array::types::{Float64Type, Int64Type};
use ticktable::{OnLag, Slab, Store, SubscribeOptions};
use ticktable_benches::{BATCH_ROWS, Tick, batch, ticks_of};

use crate::link::tables::{follow, retaining};
use crate::process::{self, Partner};
use crate::timing::{Figures, time_each};
use crate::{Job, peers};

const BATCH_BYTES: usize = BATCH_ROWS * size_of::<Tick>();
const SUMMED_COLUMN: usize = 3;
/// Batches are sent in turn from a few, so that a lost or repeated one gives a wrong sum.
const SOURCES: usize = 3;

struct Source {
    batch: RecordBatch,
    /// The same columns, one after another.
    bytes: Vec<u8>,
    sum: i64,
}

fn source_tick(source: usize, row: usize) -> Tick {
    Tick::new((source * BATCH_ROWS + row) as i64, 1)
}

fn sources() -> [Source; SOURCES] {
    std::array::from_fn(|source| {
        let ticks: Vec<_> = (0..BATCH_ROWS)
            .map(|row| source_tick(source, row))
            .collect();
        let (batch, mut bytes) = (batch(&ticks), Vec::new());
        for column in batch.columns() {
            bytes.extend_from_slice(&column.to_data().buffers()[0]);
        }
        let sum = ticks.iter().map(|tick| tick.size).sum();
        Source { batch, bytes, sum }
    })
}

pub fn measure(job: &Job) -> Result<Figures> {
    let sources = sources();
    if job.warm {
        touch_free_memory(job, &sources[0])?;
    }
    let samples_ns = match job.contender.as_str() {
        "ticktable" | "ticktable-in-place" => from_ticktable(job, &sources),
        "iceoryx2" => from_iceoryx(job, &sources),
        "memcpy" => memcpy(job, &sources),
        "file" => write_file(job, &sources),
        _ => job.no_such_contender(),
    }?;
    Ok(Figures::of(samples_ns).with_rate(BATCH_ROWS))
}

/// Uses and frees as much memory as the run needs, in small pages and in huge ones. The host of a
/// virtual machine may take free memory back within seconds, and is slow to hand it out again.
fn touch_free_memory(job: &Job, source: &Source) -> Result<()> {
    let path = job.directory.join("ballast");
    let batches = job.samples * 5 / 4;
    let mut file = File::create(&path)?;
    for _ in 0..batches {
        file.write_all(&source.bytes)?;
    }
    drop(file);
    fs::remove_file(path)?;

    let mut huge = MmapMut::map_anon(batches * BATCH_BYTES)?;
    huge.advise(Advice::HugePage)?;
    huge.fill(1);
    std::hint::black_box(&huge);
    Ok(())
}

/// The time from each sum to the next, as the subscriber sees it.
fn time_sums(
    job: &Job,
    sources: &[Source],
    mut next_sum: impl FnMut() -> Result<i64>,
) -> Result<Vec<u64>> {
    let partner = Partner::start()?;
    process::pin_to_core(0)?;
    let samples_ns = time_each(job, 0..job.samples, |n| {
        ensure!(
            next_sum()? == sources[n % SOURCES].sum,
            "batch {n} has a wrong sum"
        );
        Ok(())
    })?;
    partner.finish()?;
    Ok(samples_ns)
}

fn from_ticktable(job: &Job, sources: &[Source]) -> Result<Vec<u64>> {
    let table = Store::open(&job.directory)?.create("ticks", retaining(job))?;
    let options = SubscribeOptions::default().on_lag(OnLag::Block).spin(true);
    let mut updates = follow(&table, &options)?;
    let samples_ns = time_sums(job, sources, || {
        let update = updates.poll(None)?.context("the subscription ended")?;
        let sum = |batch: &RecordBatch| -> i64 {
            let sizes = batch.column(SUMMED_COLUMN).as_primitive::<Int64Type>();
            sizes.values().iter().sum()
        };
        Ok(update.added().batches()?.iter().map(sum).sum())
    })?;
    let kept = table.snapshot()?.rows().batches()?;
    let first = job.samples * BATCH_ROWS - table.len() as usize;
    let sent = (first..job.samples * BATCH_ROWS)
        .map(|row| source_tick(row / BATCH_ROWS % SOURCES, row % BATCH_ROWS));
    ensure!(
        kept.iter().flat_map(ticks_of).eq(sent),
        "the table ended with wrong rows"
    );
    Ok(samples_ns)
}

fn iceoryx_service(job: &Job) -> Result<PortFactory<ipc::Service, [u8], ()>> {
    Ok(peers::iceoryx::node(job)?
        .service_builder(&ServiceName::new("batches")?)
        .publish_subscribe::<[u8]>()
        .payload_alignment(Alignment::new(64).context("bad alignment")?)
        .subscriber_max_buffer_size(2)
        .open_or_create()?)
}

fn from_iceoryx(job: &Job, sources: &[Source]) -> Result<Vec<u64>> {
    let subscriber = iceoryx_service(job)?.subscriber_builder().create()?;
    time_sums(job, sources, || {
        loop {
            if let Some(sample) = subscriber.receive()? {
                let (words, _) = sample.payload().as_chunks();
                let sizes = &words[SUMMED_COLUMN * BATCH_ROWS..][..BATCH_ROWS];
                return Ok(sizes.iter().copied().map(i64::from_ne_bytes).sum());
            }
        }
    })
}

pub fn send(job: &Job) -> Result<()> {
    let sources = sources();
    let send_all = |send: &dyn Fn(usize) -> Result<()>| {
        process::ready()?;
        (0..job.samples).try_for_each(|n| send(n % SOURCES))?;
        process::wait_for_finish()
    };
    if job.contender == "iceoryx2" {
        let service = iceoryx_service(job)?;
        let publisher = service
            .publisher_builder()
            .initial_max_slice_len(BATCH_BYTES)
            .create()?;
        return send_all(&|source| {
            let sample = publisher.loan_slice_uninit(BATCH_BYTES)?;
            Ok(sample
                .write_from_slice(&sources[source].bytes)
                .send()
                .map(drop)?)
        });
    }
    let table = Store::open(&job.directory)?.table("ticks")?;
    if job.contender == "ticktable-in-place" {
        return send_all(&|source| {
            Ok(table
                .append_in_place(BATCH_ROWS, |slab| compute(source, slab))
                .map(drop)?)
        });
    }
    send_all(&|source| Ok(table.append(&sources[source].batch).map(drop)?))
}

/// Works out a source's values in the table's own memory.
fn compute(source: usize, slab: &mut Slab) -> ticktable::Result<()> {
    fn fill<T>(column: &mut [T], ticks: impl Iterator<Item = Tick>, value: impl Fn(Tick) -> T) {
        column
            .iter_mut()
            .zip(ticks)
            .for_each(|(slot, tick)| *slot = value(tick));
    }
    let rows = slab.rows();
    let ticks = || rows.clone().map(|row| source_tick(source, row));
    fill(slab.column::<Int64Type>("id")?, ticks(), |tick| tick.id);
    fill(slab.column::<Int64Type>("ts")?, ticks(), |tick| tick.ts);
    fill(slab.column::<Float64Type>("price")?, ticks(), |tick| {
        tick.price
    });
    fill(slab.column::<Int64Type>("size")?, ticks(), |tick| tick.size);
    Ok(())
}

/// Copies a column at a time, round and round as much private memory as the table retains.
fn memcpy(job: &Job, sources: &[Source]) -> Result<Vec<u64>> {
    const COLUMN_BYTES: usize = BATCH_ROWS * size_of::<i64>();
    let slots = job.rows / BATCH_ROWS;
    ensure!(slots > 0, "memcpy needs at least a batch of rows");
    let mut memory = vec![1u8; slots * BATCH_BYTES];
    let slot = |n: usize| n % slots * BATCH_BYTES..(n % slots + 1) * BATCH_BYTES;
    let samples_ns = time_each(job, 0..job.samples, |n| {
        let columns = sources[n % SOURCES].bytes.chunks(COLUMN_BYTES);
        for (to, from) in memory[slot(n)].chunks_mut(COLUMN_BYTES).zip(columns) {
            to.copy_from_slice(from);
        }
        Ok(())
    })?;
    for n in job.samples.saturating_sub(slots)..job.samples {
        ensure!(
            memory[slot(n)] == sources[n % SOURCES].bytes,
            "batch {n} is wrong"
        );
    }
    Ok(samples_ns)
}

fn write_file(job: &Job, sources: &[Source]) -> Result<Vec<u64>> {
    let mut file = File::create(job.directory.join("batches"))?;
    let samples_ns = time_each(job, 0..job.samples, |n| {
        Ok(file.write_all(&sources[n % SOURCES].bytes)?)
    })?;
    ensure!(
        file.metadata()?.len() == (job.samples * BATCH_BYTES) as u64,
        "the file is short"
    );
    Ok(samples_ns)
}
