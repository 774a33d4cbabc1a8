//! One value as text, and the width of a column of them.

use std::fmt::{self, Write};

use arrow_schema::{DataType, Field};
use ticktable::Value;
use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// No column is wider than this.
const WIDEST: usize = 48;
/// Enough of a value to fill the widest column.
const CELL_BYTES: usize = 8 * WIDEST;

/// The start of the value, printable. `None` is null.
pub fn text(value: &Value, data_type: &DataType) -> Option<String> {
    let mut start = Start(String::new());
    // An error only says that the rest was left out.
    let _ = match (value, data_type) {
        (Value::Null, _) => return None,
        (Value::Str(text), _) => start.write_str(text),
        (Value::Float(wide), DataType::Float32) => write!(start, "{:?}", *wide as f32),
        _ => write!(start, "{value}"),
    };
    Some(printable(&start.0))
}

struct Start(String);

impl Write for Start {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let (fits, rest) = text.split_at(text.floor_char_boundary(CELL_BYTES - self.0.len()));
        self.0.push_str(fits);
        if rest.is_empty() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

/// A column's measures. They only grow, so that the grid keeps still as values change.
pub struct Layout {
    pub title: String,
    is_number: bool,
    /// The widest text or, of numbers, the widest part before the point.
    whole: usize,
    /// The widest part from the point on.
    fraction: usize,
}

impl Layout {
    pub fn new(field: &Field) -> Self {
        Self {
            title: printable(field.name()),
            is_number: field.data_type().is_numeric(),
            whole: 0,
            fraction: 0,
        }
    }

    pub fn make_room(&mut self, text: &str) {
        let fraction = self.fraction_of(text);
        self.whole = self.whole.max(text.width() - fraction);
        self.fraction = self.fraction.max(fraction);
    }

    pub fn width(&self) -> usize {
        (self.whole + self.fraction)
            .max(self.title.width())
            .min(WIDEST)
    }

    /// Where a cell's text starts. Numbers line up on the point.
    pub fn indent(&self, text: &str) -> usize {
        self.right_aligned(text.width() + self.fraction - self.fraction_of(text))
    }

    pub fn title_indent(&self) -> usize {
        self.right_aligned(self.title.width())
    }

    fn right_aligned(&self, width: usize) -> usize {
        if self.is_number {
            self.width().saturating_sub(width)
        } else {
            0
        }
    }

    fn fraction_of(&self, text: &str) -> usize {
        let point = text.find('.').filter(|_| self.is_number);
        point.map_or(0, |point| text.len() - point)
    }
}
