//! The Rust worker of the torture run. `worker.py` describes the roles, and `rules.py` the tables.

mod readers;
mod rules;
mod writers;

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Result, bail};
use fastrand::Rng;
use ticktable::Store;

/// Tells the process that will kill this one how far it has come.
struct Tally {
    file: File,
    steps: u64,
    laps: u64,
}

impl Tally {
    fn start(path: &str) -> Result<Self> {
        let file = File::options().write(true).open(path)?;
        let tally = Self {
            file,
            steps: 0,
            laps: 0,
        };
        tally.save().map(|()| tally)
    }

    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        self.save()
    }

    fn save(&self) -> Result<()> {
        let text = format!("{:20}{:20}", self.steps, self.laps);
        Ok(self.file.write_all_at(text.as_bytes(), 0)?)
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let store = Store::open_default()?;
    let (role, name, seed, source, tally) = match &arguments[..] {
        [role, name] if role == "check-once" => return Ok(store.table(name)?.check()?),
        [role, name, seed, source, tally] => (role, name, seed, source, tally),
        _ => bail!("expected a role, a table, a seed, a source and the path of a tally"),
    };
    let (table, dice) = (&store.table(name)?, &mut Rng::with_seed(seed.parse()?));
    let tally = &mut Tally::start(tally)?;
    match role.as_str() {
        "write" => writers::write(table, dice, source, tally),
        "overwrite" => writers::overwrite(table, dice, tally),
        "snapshot" => readers::hold_snapshots(table, dice, tally),
        "get" => readers::get(table, dice, tally),
        "check" => readers::check(table, tally),
        subscriber => readers::follow(table, subscriber, tally),
    }
}
