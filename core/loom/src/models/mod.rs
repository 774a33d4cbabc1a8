//! Each model plays the protocols' callers in the core, step for step.

mod cursors;
mod head;
mod hints;
mod lock;
mod log;
mod pins;
mod ring;
mod signal;
mod versions;

use crate::protocol::head::Current;
use crate::protocol::{Owner, Tick};

const WRITER: Owner = 1;
const HEIR: Owner = 2;
const READER: Owner = 3;
const OTHER: Owner = 4;

/// A head whose every field can be told from that of any other tick or root.
fn current(tick: Tick, root: u64) -> Current {
    Current {
        tick,
        root,
        version: 100 * tick + root,
        rows: 200 * tick + root,
        defined_at: 300 * tick + root,
    }
}
