//! This process's seat at a table: its owner number, its proof of life, and its pins.
//!
//! A forked child inherits every snapshot, so just before a `fork` each seat is copied for it,
//! under a new owner. After that, either process may die without harm to the other.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::file::TableFile;
use crate::error::{Error, Result};
use crate::limits;
use crate::os::mapping::{Word, WordExt};
use crate::os::presence::{self, Presence};
use crate::os::robust::Thread;
use crate::protocol::head::Current;
use crate::protocol::{Owner, Tick};

/// Cells kept claimed for the next pins.
const IDLE_CELLS: usize = 4;

#[derive(Clone, Copy)]
struct LocalPin {
    /// `None` once the cell has been given up.
    cell: Option<usize>,
    tick: Tick,
    holders: usize,
}

struct Occupant {
    table: Arc<TableFile>,
    owner: Owner,
    _presence: Presence,
    pins: Vec<LocalPin>,
    /// The pins without holders that have a cell, and those that have none.
    idle: Vec<usize>,
    vacant: Vec<usize>,
    /// The pin taken last, which the next is likeliest to share.
    latest: usize,
}

/// Chairs are reused and never freed, so that the fork handlers can hold their locks.
#[derive(Default)]
struct Chair {
    /// The occupant's owner, or zero in a child that could not get one of its own.
    owner: Word,
    occupant: Mutex<Option<Occupant>>,
}

static CHAIRS: Mutex<Vec<&'static Chair>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names one of a seat's pins. It stays good across a `fork`.
#[derive(Clone, Copy)]
pub(crate) struct PinId(usize);

pub(crate) struct Seat(&'static Chair);

impl Seat {
    pub fn take(table: &Arc<TableFile>) -> Result<Self> {
        watch_forks();
        // Held throughout, so that no child inherits a proof of life that it does not know of.
        let mut chairs = lock(&CHAIRS);
        let occupant = Occupant::new(table)?;
        let chair = chairs
            .iter()
            .copied()
            .find(|chair| lock(&chair.occupant).is_none());
        let chair = chair.unwrap_or_else(|| {
            let chair = Box::leak(Box::default());
            chairs.push(chair);
            chair
        });
        chair.owner.set(occupant.owner);
        *lock(&chair.occupant) = Some(occupant);
        Ok(Self(chair))
    }

    #[inline]
    pub fn owner(&self) -> Result<Owner> {
        match self.0.owner.get() {
            0 => Err(Error::OutOfSpace(
                "descriptors or pins ran out when this process was forked; open the table again"
                    .into(),
            )),
            owner => Ok(owner),
        }
    }

    #[inline]
    fn with<T>(&self, work: impl FnOnce(&mut Occupant) -> Result<T>) -> Result<T> {
        self.owner()?;
        work(
            lock(&self.0.occupant)
                .as_mut()
                .expect("a seat is occupied until it is dropped"),
        )
    }

    #[inline]
    pub fn pin_current(&self) -> Result<(PinId, Current)> {
        self.with(|occupant| {
            let current = occupant.table.control().head.current();
            if let Some(shared) = occupant.share_latest(current.tick) {
                return Ok((shared, current));
            }
            let (index, cell) = occupant.idle_pin()?;
            let control = occupant.table.control();
            let current = control.pins.pin_current(cell, &control.head);
            occupant.pins[index] = LocalPin {
                cell: Some(cell),
                tick: current.tick,
                holders: 1,
            };
            occupant.latest = index;
            Ok((PinId(index), current))
        })
    }

    /// The pin holds only if the caller then finds that the table still keeps `tick`.
    pub fn pin_tentatively(&self, tick: Tick) -> Result<PinId> {
        self.with(|occupant| {
            if let Some(shared) = occupant.share_latest(tick) {
                return Ok(shared);
            }
            let (index, cell) = occupant.idle_pin()?;
            occupant.table.control().pins.announce(cell, tick);
            occupant.pins[index] = LocalPin {
                cell: Some(cell),
                tick,
                holders: 1,
            };
            if occupant.latest == index {
                // It may turn out not to hold, so it must not be shared.
                occupant.latest = usize::MAX;
            }
            Ok(PinId(index))
        })
    }

    /// Says which version a pin holds.
    pub fn label(&self, PinId(index): PinId, version: u64) -> Result<()> {
        self.with(|occupant| {
            if let Some(cell) = occupant.pins[index].cell {
                occupant.table.control().pins.set_label(cell, version);
            }
            Ok(())
        })
    }

    #[inline]
    pub fn unpin(&self, PinId(index): PinId) {
        // Without an owner of its own, a child must leave its parent's cells alone.
        let _ = self.with(|occupant| {
            let pin = &mut occupant.pins[index];
            pin.holders -= 1;
            if let (0, Some(cell)) = (pin.holders, pin.cell) {
                let pins = &occupant.table.control().pins;
                pins.unpin(cell);
                if occupant.idle.len() < IDLE_CELLS {
                    occupant.idle.push(index);
                } else {
                    pins.release(cell, occupant.owner);
                    pin.cell = None;
                    occupant.vacant.push(index);
                }
            }
            Ok(())
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut occupant = lock(&self.0.occupant);
        if let (Some(occupant), Ok(owner)) = (occupant.take(), self.owner()) {
            let unheld = occupant.pins.iter().filter(|pin| pin.holders == 0);
            for cell in unheld.filter_map(|pin| pin.cell) {
                occupant.table.control().pins.release(cell, owner);
            }
        }
    }
}

impl Occupant {
    fn new(table: &Arc<TableFile>) -> Result<Self> {
        let owner = table.new_owner();
        let presence = Presence::announce(&table.file, owner);
        Ok(Self {
            table: table.clone(),
            owner,
            _presence: presence.map_err(|error| Error::io("cannot lock its file", error))?,
            pins: Vec::new(),
            idle: Vec::new(),
            vacant: Vec::new(),
            latest: usize::MAX,
        })
    }

    #[inline]
    fn share_latest(&mut self, tick: Tick) -> Option<PinId> {
        let pin = self
            .pins
            .get_mut(self.latest)
            .filter(|pin| pin.holders > 0 && pin.tick == tick)?;
        pin.holders += 1;
        Some(PinId(self.latest))
    }

    /// A local pin that is not in use, and a cell for it.
    #[inline]
    fn idle_pin(&mut self) -> Result<(usize, usize)> {
        if let Some(index) = self.idle.pop()
            && let Some(cell) = self.pins[index].cell
        {
            return Ok((index, cell));
        }
        let cell = self.claim()?;
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.pins.push(LocalPin {
                cell: None,
                tick: 0,
                holders: 0,
            });
            self.pins.len() - 1
        });
        Ok((index, cell))
    }

    fn claim(&self) -> Result<usize> {
        let claim = || self.table.control().pins.claim(self.owner);
        let cell = claim().or_else(|| {
            self.table.reap();
            claim()
        });
        cell.ok_or_else(|| {
            let limit = limits::PINS;
            Error::OutOfSpace(format!("{limit} versions are pinned; close some snapshots"))
        })
    }

    /// The same pins under another owner.
    fn copy_for_child(&self) -> Result<Self> {
        let mut child = Self::new(&self.table)?;
        for (index, pin) in self.pins.iter().enumerate() {
            let cell = (pin.holders > 0).then(|| child.claim()).transpose()?;
            match cell.zip(pin.cell) {
                Some((cell, original)) => {
                    let pins = &self.table.control().pins;
                    pins.copy(cell, pin.tick);
                    pins.set_label(cell, pins.label(original));
                }
                None => child.vacant.push(index),
            }
            child.pins.push(LocalPin { cell, ..*pin });
        }
        Ok(child)
    }

    /// An owner made before the fork has the parent's process id, which errors would then name.
    fn under_own_process_id(self) -> Self {
        let Ok(renamed) = self.copy_for_child() else {
            return self;
        };
        for cell in self.pins.iter().filter_map(|pin| pin.cell) {
            self.table.control().pins.release(cell, self.owner);
        }
        renamed
    }
}

type AllChairs = MutexGuard<'static, Vec<&'static Chair>>;
type Frozen = (
    &'static Chair,
    MutexGuard<'static, Option<Occupant>>,
    Option<Occupant>,
);

thread_local! {
    /// Every lock of this module, and the child's seats, while this thread forks.
    static FORKING: RefCell<Option<(AllChairs, Vec<Frozen>)>> =
        const { RefCell::new(None) };
}

/// Not a `Once`, on which a child that was forked meanwhile would wait for ever. So threads that
/// race may each register the handlers, and all but the first to run do nothing.
fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Acquire) {
        presence::on_fork(before_fork, after_fork, after_fork_in_child);
        IS_WATCHING.store(true, Release);
    }
}

extern "C" fn before_fork() {
    if FORKING.try_with(|forking| forking.borrow().is_some()) == Ok(true) {
        return;
    }
    let chairs = lock(&CHAIRS);
    let freeze = |&chair: &&'static Chair| {
        let mut guard = lock(&chair.occupant);
        let parent = guard.as_mut().filter(|_| chair.owner.get() != 0);
        let child = parent.and_then(|parent| {
            let child = parent.copy_for_child().ok();
            if child.is_none() {
                // The child will lean on the parent's pins, so those must never go.
                let held = parent.pins.iter_mut().filter(|pin| pin.holders > 0);
                held.for_each(|pin| pin.holders += 1);
            }
            child
        });
        (chair, guard, child)
    };
    let frozen = chairs.iter().map(freeze).collect();
    let _ = FORKING.try_with(|forking| forking.replace(Some((chairs, frozen))));
}

extern "C" fn after_fork() {
    let _ = FORKING.try_with(RefCell::take);
}

extern "C" fn after_fork_in_child() {
    Thread::forget();
    let Ok(Some((_chairs, frozen))) = FORKING.try_with(RefCell::take) else {
        return;
    };
    for (chair, mut occupant, child) in frozen {
        let child = child.map(Occupant::under_own_process_id);
        chair
            .owner
            .set(child.as_ref().map_or(0, |child| child.owner));
        if child.is_some() {
            *occupant = child;
        }
    }
}
