//! The columns and rows that a request takes.

use arrow_schema::Schema;
use ticktable::{SubscribeOptions, Window};

use crate::error::{Result, invalid};
use crate::wire::request::Request;
use crate::wire::row_set::RowSet;

pub(super) struct Selection {
    /// Ascending indexes into the table's schema.
    pub columns: Vec<usize>,
    pub viewport: Option<RowSet>,
    pub is_reversed: bool,
}

impl Selection {
    pub fn new(request: &Request, schema: &Schema) -> Result<Self> {
        let width = schema.fields().len();
        let columns = request.columns.clone().filter(|it| !it.is_empty());
        let mut columns = columns.unwrap_or_else(|| (0..width).collect());
        columns.sort_unstable();
        columns.dedup();
        if let Some(last) = columns.last().filter(|&&last| last >= width) {
            return Err(invalid!(
                "the request names column {last}, but the table has {width}"
            ));
        }
        Ok(Self {
            columns,
            viewport: request.viewport.clone(),
            is_reversed: request.reverse_viewport && request.viewport.is_some(),
        })
    }

    /// Even the whole table is taken as a window, for then updates have positions and are merged.
    pub fn options(&self, schema: &Schema) -> SubscribeOptions {
        let names = self.columns.iter().map(|&it| schema.field(it).name());
        SubscribeOptions::default()
            .columns(names)
            .rows(self.window())
    }

    /// The least window that covers the viewport.
    pub fn window(&self) -> Window {
        let Some(hull) = self.viewport.as_ref().map(RowSet::hull) else {
            return Window::default();
        };
        let [start, end] = [hull.start, hull.end].map(|it| it.min(i64::MAX as u64) as i64);
        match start {
            _ if hull.is_empty() || !self.is_reversed => (start..end).into(),
            0 => (-end..).into(),
            _ => (-end..-start).into(),
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.viewport
            .as_ref()
            .is_some_and(|it| it.ranges().len() > 1)
    }

    /// The positions that the viewport takes in a window of so many rows.
    pub fn within_window(&self, rows: u64) -> RowSet {
        let Some(viewport) = &self.viewport else {
            return (0..rows).into();
        };
        let place = |position: u64| (position - viewport.hull().start).min(rows);
        let ranges = viewport
            .ranges()
            .iter()
            .map(|it| place(it.start)..place(it.end));
        match self.is_reversed {
            true => ranges
                .rev()
                .map(|it| rows - it.end..rows - it.start)
                .collect(),
            false => ranges.collect(),
        }
    }
}
