//! Running a model: its threads, their deaths, and the cases that it reaches.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use loom::thread::{self, JoinHandle, ThreadId};

use crate::atomics;

const DIED: &str = "died";

// All of a model's threads take turns on one real thread.
thread_local! {
    static REACHED: RefCell<BTreeSet<&'static str>> = const { RefCell::new(BTreeSet::new()) };
    /// The thread that is to die, and how many steps it has left.
    static DOOMED: Cell<Option<(ThreadId, usize)>> = const { Cell::new(None) };
}

struct Death;

/// Runs `model` in every way that takes at most `preemptions`. Each of `cases` must be reached in
/// one of them, so that a model cannot pass by never getting to the race.
pub fn explore(preemptions: usize, cases: &[&str], model: impl Fn() + Send + Sync + 'static) {
    run(preemptions, model);
    require(cases);
}

/// As `explore`, for each number of steps after which the model's `mortal` part can die.
pub fn explore_deaths(preemptions: usize, cases: &[&str], model: fn(usize)) {
    for steps in 0.. {
        run(preemptions, move || model(steps));
        if !REACHED.with_borrow_mut(|reached| reached.remove(DIED)) {
            assert!(steps > 0, "nothing died");
            break;
        }
    }
    require(cases);
}

fn run(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let is_long = std::env::var("TICKTABLE_LONG").is_ok_and(|value| value == "1");
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions + usize::from(is_long));
    builder.max_branches = 5000;
    builder.check(move || {
        atomics::begin_execution();
        model();
    });
}

fn require(cases: &[&str]) {
    let reached = REACHED.take();
    for case in cases {
        assert!(reached.contains(case), "the model never reached {case:?}");
    }
}

pub fn reach(case: &'static str) {
    REACHED.with_borrow_mut(|reached| reached.insert(case));
}

/// Starts another process, which shares `memory`.
pub fn spawn<M: 'static, T: 'static>(
    memory: &Rc<M>,
    work: impl FnOnce(&M) -> T + 'static,
) -> Process<T> {
    let memory = memory.clone();
    Process(thread::spawn(move || work(&memory)))
}

pub struct Process<T>(JoinHandle<T>);

impl<T> Process<T> {
    pub fn join(self) -> T {
        self.0.join().expect("a panic ends the whole model")
    }
}

/// Runs `work` for at most `steps` atomic operations and fences. `None` if that killed it.
///
/// The caller goes on as the heir: whoever the kernel tells of a death sees all the dead did.
pub fn mortal<T>(steps: usize, work: impl FnOnce() -> T) -> Option<T> {
    DOOMED.set(Some((thread::current().id(), steps)));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    DOOMED.set(None);
    match outcome {
        Err(panic) if !panic.is::<Death>() => resume_unwind(panic),
        Err(_) => {
            reach(DIED);
            None
        }
        Ok(value) => Some(value),
    }
}

/// Comes before each atomic operation and fence.
pub fn step() {
    if let Some((doomed, steps)) = DOOMED.get()
        && doomed == thread::current().id()
    {
        let left = steps
            .checked_sub(1)
            .unwrap_or_else(|| resume_unwind(Box::new(Death)));
        DOOMED.set(Some((doomed, left)));
    }
}
