//! iceoryx2: a publish-subscribe service in each direction, and an event to wake a sleeper.

use anyhow::Result;
use iceoryx2::port::listener::Listener;
use iceoryx2::port::notifier::Notifier;
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use ticktable_benches::Tick;

use super::{Link, backlog};
use crate::{Job, peers};

#[derive(Debug)]
#[repr(transparent)]
struct Payload(Tick);

// SAFETY: a `Tick` is four plain numbers in C layout.
unsafe impl ZeroCopySend for Payload {}

pub struct Ports {
    publisher: Publisher<ipc::Service, Payload, ()>,
    subscriber: Subscriber<ipc::Service, Payload, ()>,
    events: Option<(Notifier<ipc::Service>, Listener<ipc::Service>)>,
}

impl Link for Ports {
    fn open(job: &Job, end: usize) -> Result<Self> {
        let node = peers::iceoryx::node(job)?;
        let service = |n: usize| -> Result<_> {
            Ok(node.service_builder(&ServiceName::new(&format!("channel-{n}"))?))
        };
        let rows = |n| -> Result<_> {
            Ok(service(n)?
                .publish_subscribe::<Payload>()
                .subscriber_max_buffer_size(backlog(job))
                // Ping-pong never fills the buffer, so it is spared the check.
                .enable_safe_overflow(backlog(job) == 1)
                .open_or_create()?)
        };
        let events = || -> Result<_> {
            let event = |n| -> Result<_> {
                Ok(service(n)?.event().event_id_max_value(0).open_or_create()?)
            };
            let notifier = event(end)?.notifier_builder().create()?;
            Ok((notifier, event(1 - end)?.listener_builder().create()?))
        };
        Ok(Self {
            publisher: rows(end)?.publisher_builder().create()?,
            subscriber: rows(1 - end)?.subscriber_builder().create()?,
            events: job.sleep.then(events).transpose()?,
        })
    }

    fn send(&mut self, ticks: &[Tick]) -> Result<()> {
        for &tick in ticks {
            self.publisher
                .loan_uninit()?
                .write_payload(Payload(tick))
                .send()?;
        }
        if let Some((notifier, _)) = &self.events {
            notifier.notify()?;
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        loop {
            if let Some(sample) = self.subscriber.receive()? {
                return Ok(sample.payload().0);
            }
            if let Some((_, listener)) = &self.events {
                listener.blocking_wait(|_| {})?;
            }
        }
    }
}
