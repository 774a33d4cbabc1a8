//! The floor: cache lines of bare shared memory, and a futex to sleep on.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use anyhow::Result;
use rustix::io::Errno;
use rustix::thread::futex;
use shared_memory::{Shmem, ShmemConf};
use ticktable_benches::Tick;

use super::{Link, backlog};
use crate::Job;

/// Aligned to two cache lines, since processors fetch them in pairs.
#[repr(C, align(128))]
struct Mailbox {
    /// The number of the row that it holds.
    sent: AtomicU32,
    /// The number of the last row that was read from it. Kept only where there is a backlog.
    taken: AtomicU32,
    words: [AtomicU64; 4],
}

pub struct Mailboxes {
    memory: Shmem,
    /// Mailboxes in each channel: a power of two.
    count: u32,
    end: usize,
    sleep: bool,
    sent: u32,
    received: u32,
}

impl Mailboxes {
    fn mailbox(&self, channel: usize, row: u32) -> &Mailbox {
        let count = self.count as usize;
        // SAFETY: the mapping is page-aligned, starts as zeros, has room for both channels and
        // lives as long as `self`. Both processes touch it through atomics alone.
        let all = unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), 2 * count) };
        &all[channel * count + (row as usize & (count - 1))]
    }
}

impl Link for Mailboxes {
    fn open(job: &Job, end: usize) -> Result<Self> {
        let name = job.directory.file_name().unwrap_or_default().display();
        let config = ShmemConf::new()
            .os_id(format!("/{name}-bare"))
            .size(2 * backlog(job) * size_of::<Mailbox>());
        let link = Self {
            memory: if end == 0 {
                config.create()?
            } else {
                config.open()?
            },
            count: backlog(job) as u32,
            end,
            sleep: job.sleep,
            sent: 0,
            received: 0,
        };
        // Takes the page faults now.
        for (channel, row) in (0..link.count).flat_map(|row| [(0, row), (1, row)]) {
            link.mailbox(channel, row).taken.store(0, Relaxed);
        }
        Ok(link)
    }

    fn send(&mut self, ticks: &[Tick]) -> Result<()> {
        for tick in ticks {
            self.sent += 1;
            let mailbox = self.mailbox(self.end, self.sent);
            while self.count > 1 && mailbox.taken.load(Acquire) + self.count < self.sent {
                std::hint::spin_loop();
            }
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
            if self.sleep {
                futex::wake(&mailbox.sent, futex::Flags::empty(), 1)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Tick> {
        self.received += 1;
        let mailbox = self.mailbox(1 - self.end, self.received);
        loop {
            match mailbox.sent.load(Acquire) {
                sent if sent == self.received => break,
                sent if self.sleep => {
                    match futex::wait(&mailbox.sent, futex::Flags::empty(), sent, None) {
                        Ok(()) | Err(Errno::AGAIN | Errno::INTR) => {}
                        Err(error) => return Err(error.into()),
                    }
                }
                _ => std::hint::spin_loop(),
            }
        }
        let [id, ts, price, size] = mailbox.words.each_ref().map(|word| word.load(Relaxed));
        if self.count > 1 {
            mailbox.taken.store(self.received, Release);
        }
        Ok(Tick {
            id: id as i64,
            ts: ts as i64,
            price: f64::from_bits(price),
            size: size as i64,
        })
    }
}
