//! iceoryx2: a publish-subscribe service in each direction.

use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use ticktable_benches::Tick;

use super::Link;
use crate::Job;

#[derive(Debug)]
#[repr(transparent)]
struct Payload(Tick);

// SAFETY: a `Tick` is four plain numbers in C layout.
unsafe impl ZeroCopySend for Payload {}

pub struct Ports {
    publisher: Publisher<ipc::Service, Payload, ()>,
    subscriber: Subscriber<ipc::Service, Payload, ()>,
}

impl Link for Ports {
    fn open(job: &Job, end: usize) -> Result<Self> {
        set_log_level(LogLevel::Error);
        let mut config = Config::default();
        config
            .global
            .set_root_path(&Path::new(job.directory.as_os_str().as_bytes())?);
        // The runner removes whatever in /dev/shm starts with the directory's name.
        config.global.prefix =
            FileName::new(job.directory.file_name().unwrap_or_default().as_bytes())?;
        let node = NodeBuilder::new()
            .config(&config)
            .signal_handling_mode(SignalHandlingMode::Disabled)
            .create::<ipc::Service>()?;
        let channel = |n: usize| -> Result<_> {
            Ok(node
                .service_builder(&ServiceName::new(&format!("channel-{n}"))?)
                .publish_subscribe::<Payload>()
                .max_publishers(1)
                .max_subscribers(1)
                .history_size(0)
                .subscriber_max_buffer_size(1)
                .enable_safe_overflow(true)
                .open_or_create()?)
        };
        Ok(Self {
            publisher: channel(end)?.publisher_builder().create()?,
            subscriber: channel(1 - end)?.subscriber_builder().create()?,
        })
    }

    fn send(&mut self, tick: Tick) -> Result<()> {
        self.publisher
            .loan_uninit()?
            .write_payload(Payload(tick))
            .send()?;
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        loop {
            if let Some(sample) = self.subscriber.receive()? {
                return Ok(sample.payload().0);
            }
        }
    }
}
