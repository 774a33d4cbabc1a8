//! The cost of each basic call, in one process.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;
use ticktable::{Settings, Store, Table, TableSpec};
use ticktable_benches::{Tick, append_spec, batch, first_ticks, keyed_spec, load};

const ROWS: usize = 1_000_000;

fn scratch_table(spec: TableSpec, rows: usize) -> (TempDir, Table) {
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let store = Store::open(directory.path()).unwrap();
    (directory, load(&store, spec, first_ticks(rows)).unwrap())
}

/// Changes to random rows of a table that holds `ROWS`.
fn random_ticks() -> impl FnMut() -> Tick {
    let (mut rng, mut ts) = (SmallRng::seed_from_u64(0), 0);
    move || {
        ts += 1;
        Tick::new(rng.random_range(0..ROWS as i64), ts)
    }
}

fn append(criterion: &mut Criterion) {
    let mut settings = Settings::default();
    settings.keep_rows = Some(ROWS as u64);
    let (_directory, table) = scratch_table(append_spec().settings(settings), ROWS);
    let row = Tick::new(0, 0).values();
    let rows = batch(&Vec::from_iter(first_ticks(1 << 16)));

    let mut group = criterion.benchmark_group("append with retention");
    group.throughput(Throughput::Elements(rows.num_rows() as u64));
    group.bench_function("64K rows", |bencher| {
        bencher.iter(|| table.append(&rows).unwrap())
    });
    group.throughput(Throughput::Elements(1));
    group.bench_function("one row", |bencher| {
        bencher.iter(|| table.append_row(row).unwrap())
    });
    let mut subscription = table.subscribe().unwrap();
    subscription.poll(None).unwrap();
    group.bench_function("one row, and its update", |bencher| {
        bencher.iter(|| {
            table.append_row(row).unwrap();
            let update = subscription.poll(Some(Duration::ZERO)).unwrap().unwrap();
            Tick::read(&update.added().row(0).unwrap()).unwrap()
        })
    });
}

fn keyed(criterion: &mut Criterion) {
    let (_directory, table) = scratch_table(keyed_spec(), ROWS);
    let mut tick = random_ticks();

    let mut group = criterion.benchmark_group("keyed, 1M rows");
    group.throughput(Throughput::Elements(1));
    group.bench_function("get", |bencher| {
        bencher.iter(|| table.get(tick().id).unwrap().unwrap())
    });
    group.bench_function("upsert one row", |bencher| {
        bencher.iter(|| table.upsert_row(tick().values()).unwrap())
    });
    group.bench_function("delete and insert one row", |bencher| {
        bencher.iter(|| {
            let tick = tick();
            table.delete_key(tick.id).unwrap();
            table.append_row(tick.values()).unwrap()
        })
    });
    group.throughput(Throughput::Elements(1000));
    group.bench_function("upsert 1,000 rows", |bencher| {
        let rows = || batch(&std::array::from_fn::<_, 1000, _>(|_| tick()));
        bencher.iter_batched_ref(
            rows,
            |rows| table.upsert(rows).unwrap(),
            BatchSize::LargeInput,
        )
    });
}

fn snapshot(criterion: &mut Criterion) {
    for rows in [ROWS / 10, ROWS * 10] {
        let (_directory, table) = scratch_table(append_spec(), rows);
        let mut group = criterion.benchmark_group(format!("snapshot, {rows} rows"));
        group.bench_function("pin", |bencher| bencher.iter(|| table.snapshot().unwrap()));
        group.bench_function("pin and export", |bencher| {
            bencher.iter(|| black_box(table.snapshot().unwrap()).batches().unwrap())
        });
    }
}

criterion_group!(benches, append, keyed, snapshot);
criterion_main!(benches);
