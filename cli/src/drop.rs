//! `ticktable drop`.

use anyhow::{Result, bail};
use ticktable::{Error, Store};

#[derive(clap::Args)]
#[command(after_help = "\
A table's memory is freed once the last process that has it open lets go.

Examples:
  ticktable drop quotes trades
  ticktable drop --missing-ok scratch")]
pub struct DropTables {
    /// The tables to remove, even if they are damaged
    #[arg(value_name = "TABLE", required = true)]
    tables: Vec<String>,
    /// Pass over a table that does not exist
    #[arg(long)]
    missing_ok: bool,
}

impl DropTables {
    pub fn run(self, store: &Store) -> Result<()> {
        let present = store.tables()?;
        let missing = self.tables.iter().find(|name| !present.contains(name));
        if let Some(name) = missing.filter(|_| !self.missing_ok) {
            let path = store.path();
            bail!("table {name:?}: there is no such table in {path:?}; nothing was dropped");
        }
        for name in &self.tables {
            match store.drop_table(name) {
                Err(Error::NotFound(_)) => {}
                dropped => dropped?,
            }
        }
        Ok(())
    }
}
