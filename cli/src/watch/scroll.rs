//! Which rows and columns are in view.

use std::ops::Range;

pub enum Movement {
    Rows(isize),
    Pages(isize),
    Columns(isize),
    First,
    Last,
}

#[derive(Default)]
pub struct Scroll {
    /// Whether the view stays with the last rows.
    pub is_at_tail: bool,
    top: usize,
    left: usize,
    page: usize,
}

impl Scroll {
    pub fn apply(&mut self, movement: Movement) {
        match movement {
            Movement::Rows(rows) => {
                self.top = self.top.saturating_add_signed(rows);
                self.is_at_tail &= rows > 0;
            }
            Movement::Pages(pages) => self.apply(Movement::Rows(pages * self.page as isize)),
            Movement::Columns(columns) => self.left = self.left.saturating_add_signed(columns),
            Movement::First => (self.top, self.is_at_tail) = (0, false),
            Movement::Last => self.is_at_tail = true,
        }
    }

    /// The positions to show, given the rows in the table and the room for them.
    pub fn rows(&mut self, rows: usize, page: usize) -> Range<usize> {
        let last_top = rows.saturating_sub(page);
        self.top = if self.is_at_tail {
            last_top
        } else {
            self.top.min(last_top)
        };
        self.page = page;
        self.top..rows.min(self.top + page)
    }

    /// The columns to show, as far as there is room for them.
    pub fn columns(&mut self, columns: usize) -> Range<usize> {
        self.left = self.left.min(columns.saturating_sub(1));
        self.left..columns
    }
}
