//! The options and the output of `ticktable sql`. `ticktable-server` runs its statements.

mod grid;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytesize::ByteSize;
use ticktable_formats::{Format, ReadOptions, WriteOptions, Writer};

use crate::destination::Destination;
use crate::output;
use crate::reading::Parsing;
use grid::Grid;

const FORMATS: [&str; 7] = ["table", "csv", "tsv", "json", "jsonl", "parquet", "arrow"];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ticktable sql 'SELECT symbol, max(price) FROM trades GROUP BY symbol'
  ticktable sql \"SELECT * FROM quotes JOIN 'listing.csv' USING (symbol)\"
  ticktable sql 'SELECT * FROM quotes WHERE symbol = $1' --param ABC --format json
  ticktable sql 'CREATE MATERIALIZED VIEW volume AS SELECT symbol, sum(size) FROM trades GROUP BY 1'")]
pub struct Sql {
    /// Statements, parted by semicolons, or - to read them. The rows of the last are printed
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// The value of $1, then of $2 and so on
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true)]
    pub parameters: Vec<String>,
    /// [default: table on a terminal, otherwise csv]
    #[arg(long, value_parser = FORMATS)]
    format: Option<String>,
    /// CSV or TSV for a spreadsheet: with a byte order mark, and text never runs as a formula
    #[arg(long)]
    spreadsheet: bool,
    /// The memory that a query may take, such as 2GiB [default: half of the machine's]
    #[arg(long, value_name = "SIZE")]
    pub query_memory: Option<ByteSize>,
    #[command(flatten)]
    parsing: Parsing,
}

impl Sql {
    pub fn text(&self) -> Result<String> {
        match self.query.as_str() {
            "-" => io::read_to_string(io::stdin()).context("cannot read the statements"),
            query => Ok(query.into()),
        }
    }

    /// How each file that the statements name is read.
    pub fn file_options(&self) -> ReadOptions {
        self.parsing.options()
    }

    /// Refuses options that do not fit the output, which is best known before anything is written.
    pub fn printer(&self) -> Result<Printer> {
        let is_for_people = io::stdout().is_terminal() && !self.spreadsheet;
        let name = self
            .format
            .as_deref()
            .unwrap_or(if is_for_people { "table" } else { "csv" });
        ensure!(
            !self.spreadsheet || matches!(name, "csv" | "tsv"),
            "--spreadsheet is for csv and tsv, not {name}"
        );
        let format = (name != "table").then(|| name.parse()).transpose()?;
        Ok(Printer {
            out: Destination::in_place(None, format.unwrap_or(Format::Csv))?,
            format,
            options: WriteOptions {
                spreadsheet: self.spreadsheet,
                ..WriteOptions::default()
            },
        })
    }
}

pub struct Printer {
    out: Destination,
    /// Without one, a table for people.
    format: Option<Format>,
    options: WriteOptions,
}

impl Printer {
    pub fn print(
        mut self,
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        // A query that fails at once prints no header.
        let mut batches = batches.peekable();
        if let Some(Err(error)) = batches.next_if(Result::is_err) {
            return Err(error);
        }
        match self.format {
            Some(format) => {
                let mut writer = Writer::new(&mut self.out, format, schema, &self.options)?;
                for batch in batches {
                    writer.write(&batch?)?;
                }
                writer.finish()?;
            }
            None => {
                let mut grid = Grid::new(&schema);
                for batch in batches {
                    grid.write(&batch?, &mut self.out)?;
                }
                grid.finish(&mut self.out)?;
            }
        }
        self.out.finish()
    }
}

/// Says on standard error what a statement did.
pub fn report(what: &str) {
    output::note(what);
}
