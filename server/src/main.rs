//! `ticktable-server`: the commands of `ticktable` that need a network.

mod listen;
mod serve;
mod tls;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use ticktable::Store;

/// Takes ticktable's tables off the host. The `ticktable` command runs it for you.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The store [default: $TICKTABLE_DIR, or your own in /dev/shm]
    #[arg(long, global = true, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the store's tables over Arrow Flight and Barrage, with a web console
    Serve(serve::Options),
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    let store = arguments
        .store
        .map_or_else(Store::open_default, Store::open)?;
    match arguments.command {
        Command::Serve(options) => serve::serve(store, options),
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ticktable: {error}");
            ExitCode::FAILURE
        }
    }
}
