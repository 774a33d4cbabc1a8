//! Lets the event loop sleep on tables itself, so that a commit wakes it with no thread between.
//!
//! io_uring waits on each table's futex, and libuv polls the ring. Where that cannot be done (before
//! Linux 6.7, in a sandbox, or behind another sleeper), `watch` takes the wait.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::LazyLock;
use std::time::Duration;

use io_uring::opcode::{AsyncCancel, FutexWait, Timeout};
use io_uring::types::Timespec;
use io_uring::{IoUring, Probe, squeue};
use napi::Env;
use napi::bindgen_prelude::Function;
use ticktable::{TableId, Waiter, foreign};

use crate::error::{Result, internal};
use crate::handles::Handle;
use crate::jobs::Job;
use crate::{event_loop, watch};

/// Few enough that every completion has room.
const MAX_TABLES: usize = 60;
const RING_ENTRIES: u32 = 64;
const FUTEX2_SIZE_U32: u32 = 2;
const FUTEX_BITSET_MATCH_ANY: u64 = u32::MAX as u64;

/// Completions are known by the address of their futex, or by one of these.
const CANCELLATION: u64 = 0;
const TIMER: u64 = 1;

static LOOK_UP: LazyLock<Timespec> = LazyLock::new(|| foreign::LOOK_UP.into());

struct Wait {
    table: TableId,
    waiter: Waiter,
    job: Job,
}

impl Wait {
    fn futex(&self) -> u64 {
        foreign::futex(&self.waiter).as_ptr().addr() as u64
    }

    fn is_over(&self) -> bool {
        self.waiter.wait(Some(Duration::ZERO)) || self.job.is_cancelled()
    }

    fn give_to_thread(self) -> Result<()> {
        watch::add(self.table, self.waiter, self.job)
    }
}

struct Ring {
    ring: IoUring,
    /// For each futex that the kernel waits on, the waits that it stands for. None is empty.
    futexes: Vec<(u64, Vec<Wait>)>,
    has_timer: bool,
    has_failed: bool,
}

thread_local! {
    // Emptied by the cleanup hook. A thread's destructors run in no set order, so it has none.
    static RING: ManuallyDrop<RefCell<Option<Ring>>> = ManuallyDrop::default();
}

/// Gives this thread a ring, if the kernel will. It tells `on_end` of each job that it ends.
pub fn open(env: &Env, on_end: &Function<Handle, ()>) -> Result<()> {
    // A second copy of the JavaScript may share this library, and has jobs of its own.
    if RING
        .with(|ring| ring.borrow_mut().as_mut().map(Ring::fail))
        .is_some()
    {
        return Ok(());
    }
    let Some(ring) = Ring::new() else {
        return Ok(());
    };
    // SAFETY: the ring is open for the length of the borrow.
    let fd = unsafe { BorrowedFd::borrow_raw(ring.ring.as_raw_fd()) };
    event_loop::listen(env, fd, collect, on_end)?;
    RING.with(|slot| slot.replace(Some(ring)));
    let close = |()| drop(RING.with(|ring| ring.take()));
    env.add_env_cleanup_hook((), close)
        .map(drop)
        .map_err(internal)
}

/// Ends `job` once `waiter` has news or the job is cancelled.
pub fn add(table: TableId, waiter: Waiter, job: Job) -> Result<()> {
    let wait = Wait { table, waiter, job };
    RING.with(|ring| match &mut *ring.borrow_mut() {
        Some(ring) => ring.add(wait),
        None => wait.give_to_thread(),
    })
}

fn collect() -> Vec<Handle> {
    RING.with(|ring| ring.borrow_mut().as_mut().map(Ring::collect))
        .unwrap_or_default()
}

impl Ring {
    fn new() -> Option<Self> {
        // A commit need not interrupt JavaScript: its wake can wait for the next system call.
        let mut builder = IoUring::builder();
        let ring = builder.setup_coop_taskrun().build(RING_ENTRIES).ok()?;
        let mut probe = Probe::new();
        ring.submitter().register_probe(&mut probe).ok()?;
        probe.is_supported(FutexWait::CODE).then(|| Self {
            ring,
            futexes: Vec::new(),
            has_timer: false,
            has_failed: false,
        })
    }

    fn add(&mut self, wait: Wait) -> Result<()> {
        let futex = wait.futex();
        if let Some((_, waits)) = self.futexes.iter_mut().find(|it| it.0 == futex) {
            waits.push(wait);
            return Ok(());
        }
        let has_room = !self.has_failed && self.futexes.len() < MAX_TABLES;
        let Some(armed) = has_room.then(|| foreign::arm(&wait.waiter)).flatten() else {
            return wait.give_to_thread();
        };
        if wait.is_over() {
            // A commit came just before. This takes the request back, and ends the wait below.
            wait.waiter.wake();
        }
        let word = foreign::futex(&wait.waiter).as_ptr();
        let sleep = FutexWait::new(word, armed.into(), FUTEX_BITSET_MATCH_ANY, FUTEX2_SIZE_U32);
        self.futexes.push((futex, vec![wait]));
        self.submit(sleep.build().user_data(futex));
        self.set_timer();
        Ok(())
    }

    /// Takes in the completions, and returns the jobs that have ended.
    fn collect(&mut self) -> Vec<Handle> {
        let mut ended = Vec::new();
        while let Some(completion) = { self.ring.completion().next() } {
            match completion.user_data() {
                CANCELLATION => {}
                TIMER => self.look_up(),
                futex => self.woken(futex, &mut ended),
            }
        }
        ended
    }

    fn woken(&mut self, futex: u64, ended: &mut Vec<Handle>) {
        let Some(place) = self.futexes.iter().position(|it| it.0 == futex) else {
            return;
        };
        for wait in self.futexes.swap_remove(place).1 {
            if wait.is_over() {
                ended.push(wait.job.end_untold());
            } else {
                // A job that nothing can wait for reports its failure as it is dropped.
                let _ = self.add(wait);
            }
        }
    }

    /// Cuts short each wait that a writer owed a wake when it died.
    fn look_up(&mut self) {
        let owed =
            |(futex, waits): &(u64, Vec<Wait>)| waits.iter().any(Wait::is_over).then_some(*futex);
        for futex in self.futexes.iter().filter_map(owed).collect::<Vec<_>>() {
            self.submit(AsyncCancel::new(futex).build().user_data(CANCELLATION));
        }
        self.has_timer = false;
        self.set_timer();
    }

    fn set_timer(&mut self) {
        if !self.has_timer && !self.futexes.is_empty() {
            self.has_timer = true;
            self.submit(Timeout::new(&*LOOK_UP).build().user_data(TIMER));
        }
    }

    fn submit(&mut self, entry: squeue::Entry) {
        // SAFETY: an entry points to a static, or to a futex that its waiter keeps mapped until the
        // completion. After a failure nothing is submitted any more.
        let is_queued = !self.has_failed && unsafe { self.ring.submission().push(&entry) }.is_ok();
        if !(is_queued && self.ring.submit().is_ok_and(|taken| taken == 1)) {
            self.fail();
        }
    }

    /// Leaves all waits to threads from now on.
    fn fail(&mut self) {
        self.has_failed = true;
        for (_, waits) in mem::take(&mut self.futexes) {
            // As in `woken`.
            waits.into_iter().for_each(|it| drop(it.give_to_thread()));
        }
    }
}
