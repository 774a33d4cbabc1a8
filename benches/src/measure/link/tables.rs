//! ticktable: a table in each direction.

use anyhow::{Context, Result, ensure};
use ticktable::{OnLag, Settings, Store, SubscribeOptions, Subscription, Table, TableSpec};
use ticktable_benches::{Tick, append_spec, keyed_spec};

use super::Link;
use crate::Job;
use crate::model::check_whole;

/// An append table that retains the job's rows, or with none given, all.
pub fn retaining(job: &Job) -> TableSpec {
    let mut settings = Settings::default();
    settings.keep_rows = (job.rows > 0).then_some(job.rows as u64);
    append_spec().settings(settings)
}

/// Subscribes, and takes the first snapshot.
pub fn follow(table: &Table, options: &SubscribeOptions) -> Result<Subscription> {
    let mut subscription = table.subscribe_with(options)?;
    subscription.poll(None)?.context("no first snapshot")?;
    Ok(subscription)
}

fn open_channels(job: &Job, end: usize, spec: &TableSpec) -> Result<(Table, Subscription)> {
    let store = Store::open(&job.directory)?;
    let channel = |n| store.create(&format!("channel-{n}"), spec.clone().exist_ok(true));
    let mut options = SubscribeOptions::default().spin(!job.sleep);
    if !job.period.is_zero() {
        // As with the peers, a sender that gets too far ahead waits, and its rows are late.
        options = options.on_lag(OnLag::Block);
    }
    Ok((channel(end)?, follow(&channel(1 - end)?, &options)?))
}

/// Each row is a commit to an append table.
pub struct Appends(Table, Subscription);

impl Link for Appends {
    fn open(job: &Job, end: usize) -> Result<Self> {
        let (outgoing, incoming) = open_channels(job, end, &retaining(job))?;
        Ok(Self(outgoing, incoming))
    }

    fn send(&mut self, ticks: &[Tick]) -> Result<()> {
        for tick in ticks {
            self.0.append_row(tick.values())?;
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        let update = self.1.poll(None)?.context("the subscription ended")?;
        ensure!(!update.is_snapshot(), "the subscriber was lapped");
        Ok(Tick::read(&update.added().row(0)?)?)
    }
}

/// Each commit adds its rows to a keyed table, and changes one older row too.
pub struct Upserts {
    outgoing: Table,
    incoming: Subscription,
    /// The rest of the last update, highest id first.
    unread: Vec<Tick>,
}

impl Link for Upserts {
    fn open(job: &Job, end: usize) -> Result<Self> {
        let (outgoing, incoming) = open_channels(job, end, &keyed_spec())?;
        Ok(Self {
            outgoing,
            incoming,
            unread: Vec::new(),
        })
    }

    fn send(&mut self, ticks: &[Tick]) -> Result<()> {
        let mut transaction = self.outgoing.transaction()?;
        for tick in ticks {
            transaction.upsert_row(tick.values())?;
        }
        if let Some(older_id) = ticks[0].ts.checked_rem(ticks[0].id) {
            transaction.upsert_row(Tick::new(older_id, ticks[0].ts).values())?;
        }
        transaction.commit()?;
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        if self.unread.is_empty() {
            let update = self
                .incoming
                .poll(None)?
                .context("the subscription ended")?;
            ensure!(!update.is_snapshot(), "the subscriber was lapped");
            for row in update.modified().iter() {
                check_whole(Tick::read(&row?)?)?;
            }
            for row in update.added().iter() {
                self.unread.push(Tick::read(&row?)?);
            }
            self.unread.sort_unstable_by_key(|tick| -tick.id);
        }
        self.unread.pop().context("an update added no row")
    }
}
