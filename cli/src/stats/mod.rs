//! `ticktable stats`.

mod page;
mod prometheus;
pub mod report;

use anyhow::Result;
use ticktable::Store;

use crate::output;
use report::{Report, survey};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ticktable stats quotes
  ticktable stats quotes --json | jq .readers
  ticktable stats --prometheus")]
pub struct Stats {
    /// The table to show [default: all]
    table: Option<String>,
    /// Print an object, or without TABLE an array of them
    #[arg(long)]
    json: bool,
    /// Print metrics in the Prometheus text format
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
}

impl Stats {
    pub fn run(self, store: &Store) -> Result<()> {
        match &self.table {
            Some(name) if self.json => output::print_json(&Report::of(store, name)?),
            Some(name) => self.print(&[Report::of(store, name)?]),
            None => survey(store, |reports| self.print(reports)),
        }
    }

    fn print(&self, reports: &[Report]) -> Result<()> {
        if self.json {
            output::print_json(&reports)
        } else if self.prometheus {
            output::print(&prometheus::metrics(reports))
        } else {
            let pages: Vec<_> = reports.iter().map(page::page).collect();
            output::print(&pages.join("\n"))
        }
    }
}
