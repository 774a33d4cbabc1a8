//! ticktable: an append table in each direction.

use anyhow::{Context, Result};
use ticktable::{Store, SubscribeOptions, Subscription, Table};
use ticktable_benches::{Tick, append_spec};

use super::Link;
use crate::Job;

pub struct Tables {
    outgoing: Table,
    incoming: Subscription,
}

impl Link for Tables {
    fn open(job: &Job, end: usize) -> Result<Self> {
        let store = Store::open(&job.directory)?;
        let channel = |n| store.create(&format!("channel-{n}"), append_spec().exist_ok(true));
        let mut incoming =
            channel(1 - end)?.subscribe_with(&SubscribeOptions::default().spin(true))?;
        incoming.poll(None)?.context("no first snapshot")?;
        Ok(Self {
            outgoing: channel(end)?,
            incoming,
        })
    }

    fn send(&mut self, tick: Tick) -> Result<()> {
        self.outgoing.append_row(tick.values())?;
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        let update = self
            .incoming
            .poll(None)?
            .context("the subscription ended")?;
        Ok(Tick::read(&update.added().row(0)?)?)
    }
}
