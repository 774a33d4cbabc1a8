//! The floor: one cache line of bare shared memory in each direction.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use anyhow::Result;
use shared_memory::{Shmem, ShmemConf};
use ticktable_benches::Tick;

use super::Link;
use crate::Job;

/// Aligned to two cache lines, since processors fetch them in pairs.
#[repr(C, align(128))]
struct Mailbox {
    sent: AtomicU64,
    words: [AtomicU64; 4],
}

pub struct Mailboxes {
    memory: Shmem,
    end: usize,
    sent: u64,
    received: u64,
}

impl Mailboxes {
    fn channel(&self, n: usize) -> &Mailbox {
        // SAFETY: the mapping is page-aligned, starts as zeros, has room for two mailboxes and
        // lives as long as `self`. Both processes touch it through atomics alone.
        unsafe { &(*self.memory.as_ptr().cast::<[Mailbox; 2]>())[n] }
    }
}

impl Link for Mailboxes {
    fn open(job: &Job, end: usize) -> Result<Self> {
        let name = job.directory.file_name().unwrap_or_default().display();
        let config = ShmemConf::new()
            .os_id(format!("/{name}-bare"))
            .size(size_of::<[Mailbox; 2]>());
        let memory = if end == 0 {
            config.create()?
        } else {
            config.open()?
        };
        Ok(Self {
            memory,
            end,
            sent: 0,
            received: 0,
        })
    }

    fn send(&mut self, tick: Tick) -> Result<()> {
        self.sent += 1;
        let mailbox = self.channel(self.end);
        let words = [
            tick.id as u64,
            tick.ts as u64,
            tick.price.to_bits(),
            tick.size as u64,
        ];
        for (slot, word) in mailbox.words.iter().zip(words) {
            slot.store(word, Relaxed);
        }
        mailbox.sent.store(self.sent, Release);
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        self.received += 1;
        let mailbox = self.channel(1 - self.end);
        while mailbox.sent.load(Acquire) < self.received {
            std::hint::spin_loop();
        }
        let [id, ts, price, size] = mailbox.words.each_ref().map(|word| word.load(Relaxed));
        Ok(Tick {
            id: id as i64,
            ts: ts as i64,
            price: f64::from_bits(price),
            size: size as i64,
        })
    }
}
