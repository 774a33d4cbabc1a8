//! Waits that run on threads of our own, so that neither the event loop nor libuv's pool is held.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use napi::Status;
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi_derive::napi;
use ticktable::{Version, Waiter};

use crate::error::{Coded, Failure, Result, internal};
use crate::handles::{self, Handle};

/// How long a thread with no job stays for the next one.
const LINGER: Duration = Duration::from_secs(2);

/// Tells JavaScript that a job has ended. It does not keep the event loop alive.
type Notifier = Arc<ThreadsafeFunction<Handle, (), Handle, Status, false, true>>;

type Outcome = ticktable::Result<Option<Version>>;

#[derive(Default)]
pub(crate) struct Job {
    cancelled: AtomicBool,
    outcome: Mutex<Option<Outcome>>,
}

impl Job {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// JavaScript's end of a job. Dropping it cancels the job.
struct Ticket {
    job: Arc<Job>,
    waiter: Option<Waiter>,
}

impl Ticket {
    fn cancel(&self) {
        self.job.cancelled.store(true, Ordering::Relaxed);
        if let Some(waiter) = &self.waiter
            && lock(&self.job.outcome).is_none()
        {
            waiter.wake();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// Runs `work` on another thread. It must end soon once it is cancelled or `waiter` is woken.
pub(crate) fn start(
    notifier: Handle,
    waiter: Option<Waiter>,
    work: impl FnOnce(&Job) -> Outcome + Send + 'static,
) -> Result<Handle> {
    let notifier = handles::with(notifier, |it: &mut Notifier| Ok(it.clone()))?;
    let job = Arc::new(Job::default());
    let handle = handles::insert(Ticket {
        job: job.clone(),
        waiter,
    });
    let started = POOL.run(Box::new(move || {
        *lock(&job.outcome) = catch_unwind(AssertUnwindSafe(|| work(&job))).ok();
        // Refused only when the event loop has ended, and then nobody waits for the answer.
        notifier.call(handle, ThreadsafeFunctionCallMode::NonBlocking);
    }));
    if let Err(error) = started {
        handles::take::<Ticket>(handle)?;
        return Err(Failure::new("Io", format!("starting a thread: {error}")));
    }
    Ok(handle)
}

#[napi(catch_unwind)]
pub fn job_notifier(on_end: Function<Handle, ()>) -> Result<Handle> {
    let builder = on_end.build_threadsafe_function().weak::<true>();
    let notifier: Notifier = Arc::new(builder.build().map_err(internal)?);
    Ok(handles::insert(notifier))
}

/// Asks a job to end early. It still reports its end.
#[napi(catch_unwind)]
pub fn job_cancel(job: Handle) -> Result<()> {
    handles::with(job, |ticket: &mut Ticket| {
        ticket.cancel();
        Ok(())
    })
}

/// Takes the outcome of a job that has ended.
#[napi(catch_unwind)]
pub fn job_outcome(job: Handle) -> Result<Option<i64>> {
    let ticket = handles::take::<Ticket>(job)?;
    let job = ticket.job.clone();
    drop(ticket);
    let outcome = lock(&job.outcome).take();
    let outcome = outcome.ok_or_else(|| internal("a wait in the background panicked"))?;
    Ok(outcome.coded()?.map(|version| version as i64))
}

type Task = Box<dyn FnOnce() + Send>;

/// Has a thread for each task, since tasks sleep rather than compute.
struct Pool {
    queue: Mutex<Queue>,
    filled: Condvar,
}

struct Queue {
    tasks: VecDeque<Task>,
    idle_threads: usize,
}

static POOL: Pool = Pool {
    queue: Mutex::new(Queue {
        tasks: VecDeque::new(),
        idle_threads: 0,
    }),
    filled: Condvar::new(),
};

impl Pool {
    fn run(&'static self, task: Task) -> std::io::Result<()> {
        let mut queue = lock(&self.queue);
        if queue.idle_threads > queue.tasks.len() {
            queue.tasks.push_back(task);
            drop(queue);
            self.filled.notify_one();
            return Ok(());
        }
        drop(queue);
        let serve = move || {
            task();
            while let Some(task) = self.next() {
                task();
            }
        };
        let builder = thread::Builder::new().name("ticktable-wait".into());
        builder.spawn(serve).map(drop)
    }

    fn next(&self) -> Option<Task> {
        let mut queue = lock(&self.queue);
        queue.idle_threads += 1;
        let (mut queue, _) = (self.filled)
            .wait_timeout_while(queue, LINGER, |queue| queue.tasks.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        queue.idle_threads -= 1;
        queue.tasks.pop_front()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
