//! `ticktable watch`.
//!
//! Each frame pins the current version, reads the cells that fit on the screen and lets go. So the
//! cost is the same at any table size and rate, and writers have no subscriber to wake.

mod cell;
mod flash;
mod grid;
mod screen;
mod scroll;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use ticktable::{Error, Store};

use crate::names;
use grid::Grid;
use screen::{Input, Screen};

#[derive(clap::Args)]
#[command(after_help = "\
Keys:
  Up, Down, k, j        a row
  PgUp, PgDn, b, Space  a page
  Home, g               the first rows
  End, G                the last rows, and stay with them
  Left, Right, h, l     a column
  p                     pause at this version, or go on
  q, Esc, Ctrl-C        quit

Examples:
  ticktable watch quotes
  ticktable watch trades --tail --select time,price")]
pub struct Watch {
    /// The table to show
    table: String,
    /// Only these columns, in this order
    #[arg(long, value_name = "COLUMN,...")]
    select: Vec<String>,
    /// Start at the last rows, and stay with them as more arrive
    #[arg(long)]
    tail: bool,
    /// The time between frames
    #[arg(long, value_name = "DURATION", default_value = "100ms")]
    #[arg(value_parser = humantime::parse_duration)]
    interval: Duration,
}

impl Watch {
    pub fn run(self, store: &Store) -> Result<()> {
        let mut table = store.table(&self.table)?;
        let select = names::resolve_all(&*table.schema()?, &self.select, "--select")?;
        ensure!(
            !self.interval.is_zero(),
            "--interval must be more than zero"
        );
        ensure!(
            io::stdout().is_terminal(),
            "watch needs a terminal; `ticktable dump --follow` writes changes to a pipe or a file"
        );
        let mut grid = Grid::new(&self.table, select, self.tail);
        let mut screen = Screen::enter()?;
        let mut paused = None;
        loop {
            let shown = match paused.clone().map_or_else(|| table.snapshot(), Ok) {
                Ok(snapshot) => Some(snapshot),
                Err(Error::Dropped(_)) => None,
                Err(error) => return Err(error.into()),
            };
            screen.draw(|buffer| match &shown {
                Some(snapshot) => grid.draw(buffer, &table, snapshot, paused.is_some()),
                None => {
                    grid.draw_dropped(buffer);
                    Ok(())
                }
            })?;
            if shown.is_none() {
                match store.table(&self.table) {
                    Err(Error::NotFound(_)) => {}
                    found => table = found?,
                }
            }
            drop(shown);
            for input in screen.inputs(self.interval)? {
                match input {
                    Input::Quit => return Ok(()),
                    Input::Move(movement) => grid.scroll(movement),
                    Input::Pause if paused.is_some() => paused = None,
                    Input::Pause => paused = table.snapshot().ok(),
                }
            }
        }
    }
}
