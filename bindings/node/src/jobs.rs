//! Waits that hold up neither the event loop nor libuv's pool.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status};
use napi_derive::napi;
use ticktable::{Version, Waiter};

use crate::error::{Coded, Result, internal};
use crate::handles::{self, Handle};
use crate::pool::{self, lock};
use crate::ring;

/// Tells JavaScript that a job has ended. It does not keep the event loop alive.
type Notifier = Arc<ThreadsafeFunction<Handle, (), Handle, Status, false, true>>;

type Outcome = ticktable::Result<Option<Version>>;

#[derive(Default)]
struct State {
    cancelled: AtomicBool,
    outcome: Mutex<Option<Outcome>>,
}

/// The waiting thread's end of a job. Dropping it tells JavaScript, so even a panic does.
pub(crate) struct Job {
    state: Arc<State>,
    handle: Handle,
    notifier: Option<Notifier>,
}

impl Job {
    pub fn is_cancelled(&self) -> bool {
        self.state.cancelled.load(Ordering::Relaxed)
    }

    pub fn end(self, outcome: Outcome) {
        *lock(&self.state.outcome) = Some(outcome);
    }

    /// Ends the job on the event loop's own thread, where the caller can tell JavaScript sooner.
    pub fn end_untold(mut self) -> Handle {
        let handle = self.handle;
        self.notifier = None;
        self.end(Ok(None));
        handle
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // Refused only when the event loop has ended, and then nobody waits for the answer.
        if let Some(notifier) = &self.notifier {
            notifier.call(self.handle, ThreadsafeFunctionCallMode::NonBlocking);
        }
    }
}

/// JavaScript's end of a job. Dropping it cancels the job.
struct Ticket {
    state: Arc<State>,
    waiter: Option<Waiter>,
}

impl Ticket {
    fn cancel(&self) {
        self.state.cancelled.store(true, Ordering::Relaxed);
        if let Some(waiter) = &self.waiter
            && lock(&self.state.outcome).is_none()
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

/// Makes a job and gives it to `launch`, which sees that it ends: soon, if it is cancelled.
/// Cancelling also wakes `waiter`.
pub(crate) fn start(
    notifier: Handle,
    waiter: Option<Waiter>,
    launch: impl FnOnce(Job) -> Result<()>,
) -> Result<Handle> {
    let notifier = handles::with(notifier, |it: &mut Notifier| Ok(it.clone()))?;
    let state = Arc::new(State::default());
    let handle = handles::insert(Ticket {
        state: state.clone(),
        waiter,
    });
    let job = Job {
        state,
        handle,
        notifier: Some(notifier),
    };
    launch(job).inspect_err(|_| drop(handles::take::<Ticket>(handle)))?;
    Ok(handle)
}

/// Starts a job on a thread of its own.
pub(crate) fn spawn(
    notifier: Handle,
    work: impl FnOnce(&Job) -> Outcome + Send + 'static,
) -> Result<Handle> {
    start(notifier, None, |job| {
        pool::run(move || {
            let outcome = work(&job);
            job.end(outcome);
        })
    })
}

#[napi(catch_unwind)]
pub fn job_notifier(env: &Env, on_end: Function<Handle, ()>) -> Result<Handle> {
    ring::open(env, &on_end)?;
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
    let state = ticket.state.clone();
    drop(ticket);
    let outcome = lock(&state.outcome).take();
    let outcome = outcome.ok_or_else(|| internal("a wait in the background panicked"))?;
    Ok(outcome.coded()?.map(|version| version as i64))
}
