//! Threads for tasks that sleep rather than compute, so each task gets one to itself.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::error::{Failure, Result};

/// How long a thread with no task stays for the next one.
const LINGER: Duration = Duration::from_secs(2);

type Task = Box<dyn FnOnce() + Send>;

struct Queue {
    tasks: VecDeque<Task>,
    idle_threads: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    tasks: VecDeque::new(),
    idle_threads: 0,
});
static FILLED: Condvar = Condvar::new();

pub fn run(task: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut queue = lock(&QUEUE);
    if queue.idle_threads > queue.tasks.len() {
        queue.tasks.push_back(Box::new(task));
        drop(queue);
        FILLED.notify_one();
        return Ok(());
    }
    drop(queue);
    let serve = move || {
        task();
        while let Some(task) = next_task() {
            task();
        }
    };
    let builder = thread::Builder::new().name("ticktable-wait".into());
    let refusal = |error| Failure::new("Io", format!("cannot start a thread: {error}"));
    builder.spawn(serve).map(drop).map_err(refusal)
}

fn next_task() -> Option<Task> {
    let mut queue = lock(&QUEUE);
    queue.idle_threads += 1;
    let (mut queue, _) = FILLED
        .wait_timeout_while(queue, LINGER, |queue| queue.tasks.is_empty())
        .unwrap_or_else(PoisonError::into_inner);
    queue.idle_threads -= 1;
    queue.tasks.pop_front()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
