//! LMDB with integer keys and no syncing.

use anyhow::{Context, Result, bail};
use heed::byteorder::NativeEndian;
use heed::types::{Bytes, U64};
use heed::{
    CommitOrAbort, Database, Env, EnvFlags, EnvOpenOptions, IntegerComparator, PutFlags, RoTxn,
};
use ticktable_benches::{Tick, first_ticks};

use crate::Job;

pub struct Lmdb {
    pub environment: &'static Env,
    database: Database<'static, U64<NativeEndian>, Bytes, IntegerComparator>,
}

impl Lmdb {
    pub fn load(job: &Job) -> Result<Self> {
        let flags = EnvFlags::WRITE_MAP
            | EnvFlags::NO_SYNC
            | EnvFlags::NO_META_SYNC
            | EnvFlags::NO_MEM_INIT;
        // SAFETY: the directory is this process's own, and what these flags give up is durability.
        let environment = unsafe {
            EnvOpenOptions::new()
                .map_size(1 << 30)
                .flags(flags)
                .open(&job.directory)?
        };
        // It lasts as long as the process, so that the database can borrow from it.
        let environment: &'static Env = Box::leak(Box::new(environment));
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
        let lmdb = Self {
            environment,
            database,
        };
        lmdb.commit(first_ticks(job.rows), PutFlags::APPEND)?;
        Ok(lmdb)
    }

    pub fn commit(&self, ticks: impl Iterator<Item = Tick>, flags: PutFlags) -> Result<()> {
        let mut transaction = self.environment.write_txn()?;
        for tick in ticks {
            let value = [
                tick.ts.to_ne_bytes(),
                tick.price.to_ne_bytes(),
                tick.size.to_ne_bytes(),
            ];
            let key = tick.id as u64;
            self.database
                .put_with_flags(&mut transaction, flags, &key, value.as_flattened())?;
        }
        Ok(transaction.commit()?)
    }

    pub fn get(&self, reading: &RoTxn, id: i64) -> Result<Tick> {
        let key = id as u64;
        decode((
            key,
            self.database
                .get(reading, &key)?
                .context("a key is missing")?,
        ))
    }

    pub fn read_all(&self) -> Result<Vec<Tick>> {
        let reading = self.environment.read_txn()?;
        self.database
            .iter(&reading)?
            .map(|entry| decode(entry?))
            .collect()
    }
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
