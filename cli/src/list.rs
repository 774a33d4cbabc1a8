//! `ticktable ls`.

use anyhow::Result;
use ticktable::Store;

use crate::stats::report::{Report, survey};
use crate::{output, text};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ticktable ls
  ticktable ls --json | jq -r '.[].name'")]
pub struct List {
    /// Print an array of what `stats --json` gives for each table
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self, store: &Store) -> Result<()> {
        survey(store, |reports| match reports {
            _ if self.json => output::print_json(&reports),
            [] => {
                output::note(&format!("no tables to list in {:?}", store.path()));
                Ok(())
            }
            _ => output::print(&listing(reports)),
        })
    }
}

fn listing(reports: &[Report]) -> String {
    let titles = [
        "NAME", "KIND", "ROWS", "COLUMNS", "VERSION", "MEMORY", "READERS", "CHANGED",
    ];
    let rows = reports.iter().map(|table| {
        [
            table.name.clone(),
            table.kind.into(),
            text::number(table.rows),
            text::number(table.columns.len() as u64),
            table.version.to_string(),
            text::bytes(table.bytes),
            table.readers.len().to_string(),
            text::age(table.committed_at),
        ]
    });
    let lines = [titles.map(String::from)].into_iter().chain(rows);
    text::aligned(lines, &[2, 3, 4, 5, 6])
}
