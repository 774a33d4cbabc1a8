//! What the core's `wait` module asks of the kernel.

/// A futex that never times out, so that a lost wake shows as a deadlock.
pub mod futex {
    use std::cell::RefCell;
    use std::rc::Rc;
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use loom::sync::{Condvar, Mutex};

    use crate::atomics::AtomicU32;
    use crate::explore::reach;
    use crate::protocol::signal::Futex;

    struct Sleeper {
        words: Vec<*const AtomicU32>,
        woken: Rc<Condvar>,
    }

    thread_local! {
        static QUEUE: RefCell<Option<Rc<Mutex<Vec<Sleeper>>>>> = const { RefCell::new(None) };
    }

    /// Must come first in a model that sleeps or wakes.
    pub fn boot() {
        QUEUE.set(Some(Rc::default()));
    }

    fn queue() -> Rc<Mutex<Vec<Sleeper>>> {
        QUEUE.with_borrow(Clone::clone).expect("the model booted")
    }

    pub struct SharedFutex;

    impl Futex for SharedFutex {
        fn wake(&self, word: &AtomicU32, count: u32) {
            let (queue, word) = (queue(), std::ptr::from_ref(word));
            let mut sleepers = queue.lock().unwrap();
            let waits_here = |sleeper: &mut Sleeper| sleeper.words.contains(&word);
            for sleeper in sleepers.extract_if(.., waits_here).take(count as usize) {
                reach("woken");
                sleeper.woken.notify_one();
            }
            if sleepers.iter_mut().any(waits_here) {
                reach("left to the relay");
            }
        }
    }

    pub fn sleep(words: &[(&AtomicU32, u32)], _timeout: Duration) {
        let queue = queue();
        let mut sleepers = queue.lock().unwrap();
        if words
            .iter()
            .all(|(word, value)| word.load(Relaxed) == *value)
        {
            let woken = Rc::new(Condvar::new());
            sleepers.push(Sleeper {
                words: words
                    .iter()
                    .map(|(word, _)| std::ptr::from_ref(*word))
                    .collect(),
                woken: woken.clone(),
            });
            drop(woken.wait(sleepers));
        }
    }
}
