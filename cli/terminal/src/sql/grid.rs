//! A query's rows as a table for people.

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::Schema;
use unicode_width::UnicodeWidthStr;

use crate::text::{count, printable};

/// The columns are sized to this many rows. A wider value after them pushes its line out.
const MEASURED_ROWS: usize = 1000;
/// A longer value does the same, rather than pad every other line.
const WIDEST: usize = 60;

pub struct Grid {
    is_number: Vec<bool>,
    /// The lines of a plan are shown as lines.
    is_plan: bool,
    /// Not printed yet. The titles are the first.
    waiting: Vec<Vec<String>>,
    widths: Option<Vec<usize>>,
    rows: u64,
}

impl Grid {
    pub fn new(schema: &Schema) -> Self {
        let titles: Vec<_> = schema
            .fields()
            .iter()
            .map(|it| printable(it.name()))
            .collect();
        Self {
            is_number: schema
                .fields()
                .iter()
                .map(|it| it.data_type().is_numeric())
                .collect(),
            is_plan: titles == ["plan_type", "plan"],
            waiting: vec![titles],
            widths: None,
            rows: 0,
        }
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut impl Write) -> Result<()> {
        let options = FormatOptions::new().with_null("NULL");
        let columns = batch
            .columns()
            .iter()
            .map(|it| ArrayFormatter::try_new(it, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            if self.is_plan {
                for line in columns[1].value(row).try_to_string()?.lines() {
                    writeln!(out, "{}", printable(line))?;
                }
                continue;
            }
            let cells = columns
                .iter()
                .map(|it| Ok(printable(&it.value(row).try_to_string()?)));
            self.waiting.push(cells.collect::<Result<_>>()?);
            self.rows += 1;
            if self.waiting.len() > MEASURED_ROWS {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut impl Write) -> Result<()> {
        if !self.is_plan {
            self.flush(out)?;
            writeln!(out, "({})", count(self.rows, "row"))?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut impl Write) -> Result<()> {
        let widths = self.widths.get_or_insert_with(|| {
            let widest = |column: usize| self.waiting.iter().map(|row| row[column].width()).max();
            let widths = (0..self.is_number.len()).map(|it| widest(it).unwrap_or(0).min(WIDEST));
            let widths: Vec<_> = widths.collect();
            self.waiting
                .insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
            widths
        });
        let mut text = String::new();
        for row in self.waiting.drain(..) {
            let cells = row.into_iter().enumerate().map(|(column, cell)| {
                let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
                if self.is_number[column] {
                    padding + &cell
                } else {
                    cell + &padding
                }
            });
            text += cells.collect::<Vec<_>>().join("  ").trim_end();
            text.push('\n');
        }
        Ok(out.write_all(text.as_bytes())?)
    }
}
