//! `ticktable-server`: the commands of `ticktable` that need a network or SQL.

mod answer;
mod cluster;
mod config;
mod engine;
mod listen;
mod serve;
mod sql;
mod tls;
mod transfer;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use ticktable::Store;
use ticktable_connect::Direction;
use ticktable_terminal::output::{complain, conclude};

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
    #[command(hide = true)]
    ClusterWorker,
    /// Load a table from Delta Lake, Kafka, Deephaven or another ticktable server
    Load(Transfer),
    /// Write a table to Delta Lake, Kafka or another ticktable server
    Dump(Transfer),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Transfer {
    #[arg(allow_hyphen_values = true, value_name = "TABLE URL [OPTIONS]")]
    words: Vec<OsString>,
}

impl Transfer {
    fn run(self, direction: Direction, store: Option<PathBuf>) -> anyhow::Result<()> {
        let parsed = transfer::connector(direction, &self.words);
        let (connector, later_store) = parsed.unwrap_or_else(|error| error.exit());
        ticktable_connect::run_command(&open(later_store.or(store))?, &*connector)
    }
}

fn open(store: Option<PathBuf>) -> ticktable::Result<Store> {
    store.map_or_else(Store::open_default, Store::open)
}

fn run(command: Command, store: Option<PathBuf>) -> anyhow::Result<()> {
    match command {
        Command::Serve(options) => serve::serve(open(store)?, options),
        Command::Sql(options) => sql::sql(open(store)?, &options),
        Command::Answer => answer::answer(open(store)),
        Command::ClusterWorker => cluster::work(open(store)?),
        Command::Load(transfer) => transfer.run(Direction::Source, store),
        Command::Dump(transfer) => transfer.run(Direction::Sink, store),
    }
}

fn main() -> ExitCode {
    let Arguments { store, command } = Arguments::parse();
    let is_sql = matches!(command, Command::Sql(_));
    match run(command, store) {
        outcome if is_sql => conclude(outcome),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            ExitCode::FAILURE
        }
    }
}
