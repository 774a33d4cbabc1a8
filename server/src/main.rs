//! `ticktable-server`: the commands of `ticktable` that need a network or SQL.

mod answer;
mod listen;
mod serve;
mod sql;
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
    /// Query and change tables, and define live views, in SQL
    Sql(Box<ticktable_terminal::sql::Sql>),
    #[command(hide = true)]
    Answer,
    /// Mirror a table of Deephaven, or of another ticktable server
    Load(ticktable_client::LoadArgs),
    /// Publish a table to another ticktable server
    Dump(ticktable_client::DumpArgs),
}

fn run(command: Command, store: ticktable::Result<Store>) -> anyhow::Result<()> {
    match command {
        Command::Serve(options) => serve::serve(store?, options),
        Command::Sql(options) => sql::sql(store?, &options),
        Command::Answer => answer::answer(store),
        Command::Load(options) => Ok(ticktable_client::load(&store?, options)?),
        Command::Dump(options) => Ok(ticktable_client::dump(&store?, options)?),
    }
}

fn main() -> ExitCode {
    let Arguments { store, command } = Arguments::parse();
    let is_sql = matches!(command, Command::Sql(_));
    match run(command, store.map_or_else(Store::open_default, Store::open)) {
        outcome if is_sql => ticktable_terminal::output::conclude(outcome),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ticktable: {error}");
            ExitCode::FAILURE
        }
    }
}
