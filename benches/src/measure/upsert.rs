//! Upserts of random rows, in ticktable and in LMDB.

use anyhow::{Result, bail, ensure};
use heed::byteorder::NativeEndian;
use heed::types::{Bytes, U64};
use heed::{CommitOrAbort, EnvFlags, EnvOpenOptions, IntegerComparator, PutFlags};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use ticktable::Store;
use ticktable_benches::{Tick, batch, first_ticks, keyed_spec, load, read_all};

use crate::{Job, time_each};

/// The time of each commit, and the rows that the store ended with.
type Outcome = (Vec<u64>, Vec<Tick>);

pub fn measure(job: &Job) -> Result<Vec<u64>> {
    let mut rng = SmallRng::seed_from_u64(0);
    let changes: Vec<Tick> = (1..=job.samples * job.batch_rows)
        .map(|ts| Tick::new(rng.random_range(0..job.rows as i64), ts as i64))
        .collect();
    let mut expected = first_ticks(job.rows);
    let (samples_ns, mut stored) = match job.contender.as_str() {
        "ticktable" => ticktable(job, &expected, &changes)?,
        "lmdb" => lmdb(job, &expected, changes.clone())?,
        other => bail!("no contender {other:?}"),
    };
    for tick in changes {
        expected[tick.id as usize] = tick;
    }
    stored.sort_unstable_by_key(|tick| tick.id);
    ensure!(
        stored == expected,
        "{} ended with wrong rows",
        job.contender
    );
    Ok(samples_ns)
}

fn ticktable(job: &Job, first: &[Tick], changes: &[Tick]) -> Result<Outcome> {
    let table = load(&Store::open(&job.directory)?, "ticks", keyed_spec(), first)?;
    let samples_ns = if job.batch_rows == 1 {
        time_each(changes.iter(), |tick| {
            Ok(table.upsert_row(tick.values()).map(drop)?)
        })?
    } else {
        let batches: Vec<_> = changes.chunks(job.batch_rows).map(batch).collect();
        time_each(batches.iter(), |rows| Ok(table.upsert(rows).map(drop)?))?
    };
    Ok((samples_ns, read_all(&table)?))
}

fn lmdb(job: &Job, first: &[Tick], mut changes: Vec<Tick>) -> Result<Outcome> {
    // SAFETY: the directory is this process's own, and what these flags give up is durability.
    let environment = unsafe {
        EnvOpenOptions::new()
            .map_size(1 << 30)
            .flags(
                EnvFlags::WRITE_MAP
                    | EnvFlags::NO_SYNC
                    | EnvFlags::NO_META_SYNC
                    | EnvFlags::NO_MEM_INIT,
            )
            .open(&job.directory)?
    };
    let database = environment
        .create_databases_and_commit(environment.write_txn()?, |opener, transaction| {
            let options = opener
                .database_options()
                .types::<U64<NativeEndian>, Bytes>();
            let database = options
                .key_comparator::<IntegerComparator>()
                .create(transaction);
            database.map(CommitOrAbort::<_, ()>::Commit)
        })?
        .unwrap_commit();
    let mut loading = environment.write_txn()?;
    for tick in first {
        let (key, value) = (tick.id as u64, encode(tick));
        database.put_with_flags(&mut loading, PutFlags::APPEND, &key, value.as_flattened())?;
    }
    loading.commit()?;

    // A B-tree likes its keys in order. The sort is stable, so the last change still wins.
    for commit in changes.chunks_mut(job.batch_rows) {
        commit.sort_by_key(|tick| tick.id);
    }
    let samples_ns = time_each(changes.chunks(job.batch_rows), |commit| {
        let mut transaction = environment.write_txn()?;
        for tick in commit {
            database.put(
                &mut transaction,
                &(tick.id as u64),
                encode(tick).as_flattened(),
            )?;
        }
        Ok(transaction.commit()?)
    })?;

    let reading = environment.read_txn()?;
    let stored = database.iter(&reading)?.map(|entry| decode(entry?));
    Ok((samples_ns, stored.collect::<Result<_>>()?))
}

fn encode(tick: &Tick) -> [[u8; 8]; 3] {
    [
        tick.ts.to_ne_bytes(),
        tick.price.to_ne_bytes(),
        tick.size.to_ne_bytes(),
    ]
}

fn decode((id, value): (u64, &[u8])) -> Result<Tick> {
    let (&[ts, price, size], []) = value.as_chunks() else {
        bail!("LMDB holds {} bytes for id {id}", value.len());
    };
    Ok(Tick {
        id: id as i64,
        ts: i64::from_ne_bytes(ts),
        price: f64::from_ne_bytes(price),
        size: i64::from_ne_bytes(size),
    })
}
