//! `ticktable check`.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use ticktable::Store;

use crate::{output, progress, text};

#[derive(clap::Args)]
#[command(after_help = "\
Writers to a table wait while it is checked.

Examples:
  ticktable check quotes
  ticktable check --json")]
pub struct Check {
    /// The tables to check [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// How long to wait for a writer that is in the middle of a commit
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print an array of {name, ok, error}
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verdict {
    name: String,
    ok: bool,
    error: Option<String>,
}

impl Check {
    pub fn run(self, store: &Store) -> Result<()> {
        let names = match self.tables.is_empty() {
            true => store.tables()?,
            false => self.tables.clone(),
        };
        let mut verdicts = Vec::new();
        for name in names {
            let checked = self.check(store, &name);
            let (ok, error) = (
                checked.is_ok(),
                checked.as_ref().err().map(ToString::to_string),
            );
            match checked {
                _ if self.json => {}
                Ok(()) => output::print(&format!("{}: ok\n", text::printable(&name)))?,
                Err(error) => output::complain(&error.into()),
            }
            verdicts.push(Verdict { name, ok, error });
        }
        if self.json {
            output::print_json(&verdicts)?;
        }
        let failed = verdicts.iter().filter(|verdict| !verdict.ok).count() as u64;
        ensure!(failed == 0, "{} did not pass", text::count(failed, "table"));
        Ok(())
    }

    fn check(&self, store: &Store, name: &str) -> ticktable::Result<()> {
        let _progress = progress::spinner(&format!("checking {name}"));
        let table = store.table(name)?;
        table.with_write_timeout(Some(self.timeout)).check()
    }
}
