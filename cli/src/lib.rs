//! The `ticktable` command. Its manual is `docs/cli.md`.

mod arguments;
mod check;
mod drop;
mod handover;
mod list;
mod output;
mod progress;
mod stats;
mod text;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use ticktable::Store;

use arguments::{Arguments, Command};

/// Runs a command line, the program's name included, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let line: Vec<OsString> = arguments.into_iter().collect();
    let outcome = if handover::is_for_server(&line) {
        Err(handover::exec(&line))
    } else {
        match Arguments::try_parse_from(&line) {
            Ok(arguments) => execute(arguments, &line),
            Err(usage) => {
                let _ = usage.print();
                return if usage.use_stderr() { 2 } else { 0 };
            }
        }
    };
    match outcome {
        Err(error) if !output::is_closed_pipe(&error) => {
            output::complain(&error);
            1
        }
        _ => 0,
    }
}

fn execute(Arguments { store, command }: Arguments, line: &[OsString]) -> Result<()> {
    let open = || store.as_ref().map_or_else(Store::open_default, Store::open);
    match command {
        Command::Ls(list) => list.run(&open()?),
        Command::Stats(stats) => stats.run(&open()?),
        Command::Check(check) => check.run(&open()?),
        Command::Drop(drop) => drop.run(&open()?),
        Command::Watch(watch) => watch.run(&open()?),
        Command::Serve => Err(handover::exec(line)),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ticktable", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
