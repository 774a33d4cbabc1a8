//! Crash points: where a test may kill or pause a process.
//!
//! Each plain store to a table's file, each copy into it and each call that changes the file
//! system is a step, and the phases of the protocols have names as well. Without the feature
//! `crash-points`, which only this crate's own tests turn on, all of it compiles to nothing.

#[cfg(feature = "crash-points")]
pub use hooks::*;

macro_rules! points {
    ($($name:ident)*) => {
        /// A phase that the tests must show they have interrupted.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(missing_docs)]
        pub enum Point {$($name),*}

        #[cfg(feature = "crash-points")]
        impl Point {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

points! {
    Formatted Filled Linked MarkedDropped Unlinking
    Locked AppendedOne Drafted Published Settled Refused
    Grown Reused Cooled JournalExtended
    TwinCopied TwinReplayed IndexResized HintMoved
    RingGrown RingTurned Attached AttachmentEvicted
    Redefined RolledBack
    Freed HeldForPin Reaping GivingBack
    Undoing Finishing Sealing Unsealing
}

/// Something is about to change.
#[inline(always)]
pub(crate) fn step() {
    #[cfg(feature = "crash-points")]
    report(None);
}

#[inline(always)]
pub(crate) fn reach(_point: Point) {
    #[cfg(feature = "crash-points")]
    report(Some(_point));
}

#[cfg(feature = "crash-points")]
mod hooks {
    use std::cell::Cell;
    use std::fs::File;

    use super::Point;
    use crate::error::Result;
    use crate::fault::contain;
    use crate::os::mapping::{Word, WordExt};
    use crate::storage::file::TableFile;
    use crate::storage::object::{self, OBJECT_BYTES};
    use crate::storage::root::Root;

    /// Is told of each step, and of its name if it has one.
    pub type Observer = fn(Option<Point>);

    thread_local! {
        static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
        static AGE: Cell<Age> = Cell::default();
    }

    /// Reports this thread's steps to `observer` from now on.
    pub fn observe(observer: Option<Observer>) {
        OBSERVER.set(observer);
    }

    #[inline]
    pub(super) fn report(point: Option<Point>) {
        if let Some(observer) = OBSERVER.get() {
            observer(point);
        }
    }

    /// Where the counters of a new table start.
    #[derive(Clone, Copy, Default)]
    pub struct Age {
        /// The tick.
        pub tick: u64,
        /// The epochs of the pins and the hints.
        pub epoch: u64,
        /// The serial number of owners.
        pub owners: u64,
        /// The futex words.
        pub wakes: u32,
    }

    /// Sets the age of the tables that this thread creates from now on.
    pub fn create_at(age: Age) {
        AGE.set(age);
    }

    pub(crate) fn apply_age(table: &TableFile) {
        // Each of these counters is the first word of its struct.
        fn first_word<'a, T>(table: &'a TableFile, of: &T) -> &'a Word {
            let offset = table.write.offset_of(of);
            table.write.get(offset.expect("it lies in the file"))
        }
        let (age, control) = (AGE.get(), table.control());
        first_word(table, &control.head).set(age.tick);
        first_word(table, &control.pins).set(age.epoch);
        first_word(table, &control.hint_epoch).set(age.epoch);
        first_word(table, &control.committed).set(age.wakes.into());
        first_word(table, &control.unlocked).set(age.wakes.into());
        control.identity.owners.set(age.owners);
    }

    /// Makes the checksums of a table's schema and settings match whatever bytes they cover, so
    /// that damage gets as far as the parsers.
    pub fn mend_checksums(file: File) -> Result<()> {
        contain(|| {
            let table = TableFile::open(file)?;
            let root = Root::load(&table.write, table.control().head.current().root);
            for offset in [root.definition, root.policy] {
                let sum = xxhash_rust::xxh3::xxh3_64(&object::payload(&table.write, offset)[8..]);
                table.write.write(offset + OBJECT_BYTES, &sum.to_le_bytes());
            }
            Ok(())
        })
    }
}
