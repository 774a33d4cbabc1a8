//! Trying again.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ticktable_barrage::Applied;

use crate::error::Failure;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Whether one attempt has got its snapshot committed.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<AtomicBool>);

impl Progress {
    pub fn note(&self, applied: &Applied) {
        if !self.0.swap(true, Relaxed) {
            say(&format!("in step, with {} rows", applied.table_rows));
        }
    }

    pub fn is_in_step(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Runs `attempt` once or, with `follows`, until it fails for good.
///
/// A failure before anything has worked is final: it is most likely a wrong URL or flag.
pub(crate) fn run(
    follows: bool,
    mut attempt: impl FnMut(&Progress) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut has_worked, mut pause, mut last_cause) = (false, FIRST_PAUSE, String::new());
    loop {
        let (progress, started) = (Progress::default(), Instant::now());
        let failure = match attempt(&progress) {
            Ok(()) if !follows && progress.is_in_step() => return Ok(()),
            Ok(()) => Failure::Ended,
            Err(failure) => failure,
        };
        has_worked |= progress.is_in_step();
        if !follows || !has_worked || !failure.may_pass() {
            return Err(failure);
        }
        let cause = failure.to_string();
        if progress.is_in_step() || cause != last_cause {
            say(&format!("{cause}; reconnecting"));
        }
        if progress.is_in_step() && started.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        std::thread::sleep(pause);
        (pause, last_cause) = (LONGEST_PAUSE.min(2 * pause), cause);
    }
}

/// The work goes on even if nobody is reading.
fn say(news: &str) {
    let _ = writeln!(std::io::stderr(), "ticktable: {news}");
}
