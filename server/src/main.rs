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
    /// Mirror a table of Deephaven, or of another ticktable server
    Load(ticktable_client::LoadArgs),
    /// Publish a table to another ticktable server
    Dump(ticktable_client::DumpArgs),
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    let store = arguments
        .store
        .map_or_else(Store::open_default, Store::open)?;
    match arguments.command {
        Command::Serve(options) => serve::serve(store, options),
        Command::Load(options) => Ok(ticktable_client::load(&store, options)?),
        Command::Dump(options) => Ok(ticktable_client::dump(&store, options)?),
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
