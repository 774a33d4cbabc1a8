//! One frame: a status line, the titles, the rows in view, and a line of help.

use std::ops::Range;

use anyhow::Result;
use arrow_schema::SchemaRef;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ticktable::{Row, Snapshot, Table};
use unicode_width::UnicodeWidthStr;

use super::cell::{self, Layout};
use super::flash::{Change, Flashes};
use super::scroll::{Movement, Scroll};
use crate::text::{age, count, number, printable};

const STATUS_LINE: usize = 0;
const TITLE_LINE: usize = 1;
const FIRST_ROW_LINE: usize = 2;
const GAP: usize = 2;
const NULL: &str = "null";
const HELP: &str = "q quit  p pause  g top  G tail  arrows scroll";

pub struct Grid {
    name: String,
    select: Vec<String>,
    scroll: Scroll,
    schema: Option<SchemaRef>,
    /// Each with its index in `schema`.
    columns: Vec<(usize, Layout)>,
    flashes: Flashes,
}

impl Grid {
    pub fn new(name: &str, select: Vec<String>, at_tail: bool) -> Self {
        let mut scroll = Scroll::default();
        scroll.is_at_tail = at_tail;
        Self {
            name: printable(name),
            select,
            scroll,
            schema: None,
            columns: Vec::new(),
            flashes: Flashes::default(),
        }
    }

    pub fn scroll(&mut self, movement: Movement) {
        self.scroll.apply(movement);
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        table: &Table,
        snapshot: &Snapshot,
        is_paused: bool,
    ) -> Result<()> {
        self.follow_schema(snapshot.schema());
        let last_line = usize::from(buffer.area.height).saturating_sub(1);
        let room = last_line.saturating_sub(FIRST_ROW_LINE);
        let positions = self.scroll.rows(snapshot.len(), room);
        let rows = positions.clone().map(|position| snapshot.row(position));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        let columns = self.draw_columns(buffer, &rows, &table.key()?)?;

        let state = match is_paused {
            true => "  paused",
            false if self.scroll.is_at_tail => "  tail",
            false => "",
        };
        // A table that is dropped meanwhile is told of in the next frame.
        let stale = table.stale().ok().flatten();
        let stale = stale.map_or_else(String::new, |why| format!("  stale: {}", printable(&why)));
        let status = format!(
            "{}  version {}, {}{state}{stale}",
            count(snapshot.len() as u64, "row"),
            snapshot.version(),
            age(snapshot.committed_at()),
        );
        self.draw_status(buffer, &status);
        if last_line > TITLE_LINE {
            let (rows, columns, all) = (span(positions), span(columns), self.columns.len());
            let footer = format!("rows {rows}  columns {columns} of {all}   {HELP}");
            put(
                buffer,
                (0, last_line),
                &footer,
                usize::MAX,
                Style::new().dim(),
            );
        }
        Ok(())
    }

    pub fn draw_dropped(&mut self, buffer: &mut Buffer) {
        self.schema = None;
        self.draw_status(buffer, "was dropped; waiting for it to come back  q quit");
    }

    fn draw_status(&self, buffer: &mut Buffer, status: &str) {
        let style = Style::new().reversed();
        buffer.set_style(
            Rect::new(0, STATUS_LINE as u16, buffer.area.width, 1),
            style,
        );
        put(
            buffer,
            (0, STATUS_LINE),
            &format!("{}  {status}", self.name),
            usize::MAX,
            style,
        );
    }

    fn follow_schema(&mut self, schema: &SchemaRef) {
        if self.schema.as_ref() == Some(schema) {
            return;
        }
        let shown: Vec<usize> = match self.select.is_empty() {
            true => (0..schema.fields().len()).collect(),
            false => self
                .select
                .iter()
                .filter_map(|name| schema.index_of(name).ok())
                .collect(),
        };
        let laid_out = |index| (index, Layout::new(schema.field(index)));
        self.columns = shown.into_iter().map(laid_out).collect();
        (self.schema, self.flashes) = (Some(schema.clone()), Flashes::default());
    }

    /// Returns the columns that there was room for. The others are not read.
    fn draw_columns(
        &mut self,
        buffer: &mut Buffer,
        rows: &[Row],
        key: &[String],
    ) -> Result<Range<usize>> {
        let keys: Vec<_> = rows.iter().map(|row| key_text(row, key)).collect();
        let (columns, mut x) = (self.scroll.columns(self.columns.len()), 0);
        self.flashes.next_frame();
        for shown in columns.clone() {
            if x >= buffer.area.width.into() {
                return Ok(columns.start..shown);
            }
            let (index, layout) = &mut self.columns[shown];
            let mut cells = Vec::with_capacity(rows.len());
            for row in rows {
                let text = cell::text(&row.value(*index)?, row.schema().field(*index).data_type());
                layout.make_room(text.as_deref().unwrap_or(NULL));
                cells.push(text);
            }
            let width = layout.width();
            let mut put_cell = |line, indent, text: &str, style| {
                put(buffer, (x + indent, line), text, width - indent, style);
            };
            put_cell(
                TITLE_LINE,
                layout.title_indent(),
                &layout.title,
                Style::new().bold(),
            );
            for (line, (cell, key)) in (FIRST_ROW_LINE..).zip(cells.iter().zip(&keys)) {
                let text = cell.as_deref().unwrap_or(NULL);
                let change = key
                    .as_ref()
                    .and_then(|key| self.flashes.see(key, *index, text));
                put_cell(
                    line,
                    layout.indent(text),
                    text,
                    style(change, cell.is_none()),
                );
            }
            x += width + GAP;
        }
        Ok(columns)
    }
}

/// `None` without a key, or if its columns have been renamed since the row's version.
fn key_text(row: &Row, key: &[String]) -> Option<String> {
    let parts = key
        .iter()
        .map(|name| row.value(name.as_str()).ok().map(|it| format!("{it},")));
    parts
        .collect::<Option<String>>()
        .filter(|text| !text.is_empty())
}

fn style(change: Option<Change>, is_null: bool) -> Style {
    let style = if is_null {
        Style::new().dim()
    } else {
        Style::new()
    };
    match change {
        Some(Change::Rose) => style.bold().green(),
        Some(Change::Fell) => style.bold().red(),
        Some(Change::Other) => style.bold().yellow(),
        None => style,
    }
}

/// Text that is cut short ends in an ellipsis, so that half a number never passes for a whole one.
fn put(buffer: &mut Buffer, (x, y): (usize, usize), text: &str, room: usize, style: Style) {
    let room = room.min(usize::from(buffer.area.width).saturating_sub(x));
    if room == 0 || y >= buffer.area.height.into() {
        return;
    }
    let is_cut = text.width() > room;
    let (x, y) = buffer.set_stringn(x as u16, y as u16, text, room - usize::from(is_cut), style);
    if is_cut {
        buffer.set_string(x, y, "…", style);
    }
}

/// Counts from one.
fn span(range: Range<usize>) -> String {
    match range.is_empty() {
        true => "0".into(),
        false => format!(
            "{}-{}",
            number(range.start as u64 + 1),
            number(range.end as u64)
        ),
    }
}
