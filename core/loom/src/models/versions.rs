//! A table with one block for each tick, and the writer that frees them: `commit/writer.rs`.

use std::rc::Rc;

use loom::cell::Cell;

use super::current;
use crate::explore::reach;
use crate::protocol::head::Head;
use crate::protocol::lock::WriterLock;
use crate::protocol::pins::Pins;
use crate::protocol::ring::Floor;
use crate::protocol::{Owner, Tick};

const FREED: u64 = 0;

#[derive(Default)]
pub struct Table {
    pub head: Head,
    pub lock: WriterLock,
    pub pins: Pins<2>,
    pub attachment_floor: Floor,
    /// Plain memory, in which loom reports any race.
    blocks: [Cell<u64>; 5],
}

impl Table {
    /// With no block freed yet.
    pub fn at(tick: Tick) -> Rc<Self> {
        let table = Rc::new(Self::default());
        (0..tick).for_each(|_| table.publish());
        table
    }

    pub fn publish(&self) {
        let tick = self.head.tick() + 1;
        self.blocks[tick as usize].set(tick);
        self.head.publish(current(tick, tick));
    }

    pub fn read(&self, tick: Tick) {
        assert_eq!(
            self.blocks[tick as usize].get(),
            tick,
            "a pinned block was freed"
        );
    }

    pub fn is_freed(&self, tick: Tick) -> bool {
        self.blocks[tick as usize].get() == FREED
    }

    /// Takes a snapshot and closes it. Returns the cell, which stays claimed.
    pub fn look(&self, owner: Owner) -> usize {
        let cell = self.pins.claim(owner).unwrap();
        self.read(self.pins.pin_current(cell, &self.head).root);
        self.pins.unpin(cell);
        cell
    }
}

/// What one handle remembers from commit to commit.
#[derive(Default)]
pub struct Writer {
    /// How many ticks before the current one are kept.
    pub keeps: u64,
    /// The ticks that attachments hold.
    pub holds: Vec<Tick>,
    epoch: Option<u64>,
    pinned: Vec<Tick>,
}

impl Writer {
    pub fn commit(&mut self, table: &Table) {
        table.publish();
        self.sweep(table);
    }

    /// `catch_up`, and then the reuse of all that it finds nobody can see.
    pub fn sweep(&mut self, table: &Table) {
        let epoch = table.pins.epoch();
        if self.epoch == Some(epoch) {
            reach("cached");
        } else {
            table.pins.collect(&mut self.pinned);
            self.pinned.extend(&self.holds);
            self.epoch = Some(epoch);
        }
        for tick in 1..table.head.tick() - self.keeps {
            if self.pinned.contains(&tick) {
                reach("spared");
            } else {
                table.blocks[tick as usize].set(FREED);
            }
        }
    }
}
