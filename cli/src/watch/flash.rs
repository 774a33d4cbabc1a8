//! Which cells have just changed. A cell is known by its row's key, wherever the row moves.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const FLASH: Duration = Duration::from_millis(600);

#[derive(Clone, Copy)]
pub enum Change {
    Rose,
    Fell,
    Other,
}

struct Seen {
    text: String,
    change: Option<(Change, Instant)>,
}

/// Remembers one frame, by key and column.
#[derive(Default)]
pub struct Flashes {
    before: HashMap<(String, usize), Seen>,
    now: HashMap<(String, usize), Seen>,
}

impl Flashes {
    pub fn next_frame(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }

    /// Notes what a cell shows in this frame, and tells how it changed if it did so lately.
    pub fn see(&mut self, key: &str, column: usize, text: &str) -> Option<Change> {
        let cell = (key.to_owned(), column);
        let change = self
            .before
            .get(&cell)
            .and_then(|seen| match seen.text == text {
                true => seen.change.filter(|(_, at)| at.elapsed() < FLASH),
                false => Some((compare(&seen.text, text), Instant::now())),
            });
        self.now.insert(
            cell,
            Seen {
                text: text.into(),
                change,
            },
        );
        change.map(|(change, _)| change)
    }
}

fn compare(old: &str, new: &str) -> Change {
    let numbers = old.parse::<f64>().ok().zip(new.parse::<f64>().ok());
    match numbers.and_then(|(old, new)| new.partial_cmp(&old)) {
        Some(Ordering::Greater) => Change::Rose,
        Some(Ordering::Less) => Change::Fell,
        _ => Change::Other,
    }
}
