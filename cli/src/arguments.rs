//! The commands. The options of each are in its own module.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueHint};

use crate::{check, drop, dump, list, load, sql, stats, watch};

/// Live Arrow tables in shared memory
#[derive(Parser)]
#[command(name = "ticktable", version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Arguments {
    /// The directory of tables [default: $TICKTABLE_DIR, or else your own on tmpfs]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(display_order = 100)]
    pub store: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

const EXAMPLES: &str = "\
Examples:
  ticktable load quotes quotes.csv --key symbol
  ticktable watch quotes
  ticktable dump quotes quotes.parquet";

#[derive(Subcommand)]
pub enum Command {
    /// List the tables
    Ls(list::List),
    /// Show a table's columns and settings, who holds its memory and who lags
    Stats(stats::Stats),
    /// Verify a table's data, order, index and memory
    Check(check::Check),
    /// Remove tables
    Drop(drop::DropTables),
    /// Show a table in the terminal as it ticks
    Watch(watch::Watch),
    /// Load a file or a pipe into a table
    Load(Box<load::Load>),
    /// Write a table's rows, or its changes, to a file or a pipe
    Dump(dump::Dump),
    /// Query and change tables, and define live views, in SQL (needs ticktable-server)
    Sql(Box<sql::Sql>),
    /// Serve the tables over the network and to browsers (needs ticktable-server)
    Serve,
    /// Print a script that completes commands and options in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(ticktable completions bash)
  ticktable completions fish > ~/.config/fish/completions/ticktable.fish";
