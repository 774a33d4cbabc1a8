//! loom's atomics, with a way to die before any operation and to weaken any ordering.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{self, AcqRel, Relaxed, SeqCst};

use loom::sync::atomic;

use crate::explore::step;
use crate::weaken::is_weakened;

/// Makes loom try both orders of any two steps that pass it, without synchronising them.
///
/// By itself loom never switches threads at a fence. It also compares a write only with the latest
/// access, so a thread's own load hides the race between its write and another thread's load.
#[derive(Default)]
struct Crossing(atomic::AtomicBool);

impl Crossing {
    fn pass(&self) {
        self.0.store(true, Relaxed);
    }
}

thread_local! {
    static FENCES: RefCell<Option<Crossing>> = const { RefCell::new(None) };
}

pub fn begin_execution() {
    FENCES.set(Some(Crossing::default()));
}

#[track_caller]
pub fn fence(order: Ordering) {
    step();
    match (order, is_weakened()) {
        (SeqCst, false) => {
            FENCES.with_borrow(|fences| fences.iter().for_each(Crossing::pass));
            atomic::fence(SeqCst);
        }
        (SeqCst, true) => atomic::fence(AcqRel),
        (_, false) => atomic::fence(order),
        (_, true) => {}
    }
}

macro_rules! atomic {
    ($name:ident, $int:ty) => {
        #[derive(Default)]
        pub struct $name {
            value: atomic::$name,
            accesses: Crossing,
        }

        #[allow(dead_code, reason = "both widths have every operation")]
        impl $name {
            pub fn new(value: $int) -> Self {
                Self {
                    value: atomic::$name::new(value),
                    accesses: Crossing::default(),
                }
            }

            /// Comes before each operation, and gives the ordering to use for it.
            #[track_caller]
            fn access(&self, order: Ordering) -> Ordering {
                step();
                self.accesses.pass();
                if order == Relaxed || is_weakened() { Relaxed } else { order }
            }

            #[track_caller]
            pub fn load(&self, order: Ordering) -> $int {
                self.value.load(self.access(order))
            }

            #[track_caller]
            pub fn store(&self, value: $int, order: Ordering) {
                self.value.store(value, self.access(order))
            }

            #[track_caller]
            pub fn compare_exchange(
                &self,
                old: $int,
                new: $int,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$int, $int> {
                self.value.compare_exchange(old, new, self.access(success), failure)
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                change: impl FnMut($int) -> Option<$int>,
            ) -> Result<$int, $int> {
                self.value.fetch_update(self.access(success), failure, change)
            }

            atomic!(@modify $int: swap, fetch_add, fetch_or, fetch_max);
        }
    };
    (@modify $int:ty: $($operation:ident),*) => {$(
        #[track_caller]
        pub fn $operation(&self, value: $int, order: Ordering) -> $int {
            self.value.$operation(value, self.access(order))
        }
    )*};
}

atomic!(AtomicU32, u32);
atomic!(AtomicU64, u64);
