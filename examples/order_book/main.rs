//! Publishes a file of order events as the live table `orders`, and audits it.

mod audit;
mod feed;
mod handler;

use std::process::ExitCode;

use clap::Parser;
use ticktable::Store;

/// An order book in the store that $TICKTABLE_DIR names.
#[derive(Parser)]
enum Command {
    /// Create the empty book, so that others can subscribe before the first event
    Create {
        /// Keep the book in order of price
        #[arg(long)]
        sorted: bool,
    },
    /// Commit each event of a feed that the book does not hold yet
    Publish(handler::Options),
    /// Print the figures of each tagged version as JSON
    Audit,
}

fn run(command: Command) -> anyhow::Result<()> {
    let store = Store::open_default()?;
    match command {
        Command::Create { sorted } => drop(handler::open_book(&store, sorted)?),
        Command::Publish(options) => handler::publish(&store, &options)?,
        Command::Audit => println!("{}", audit::tagged_figures(&store.table(handler::BOOK)?)?),
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("order-book: {error:#}");
            ExitCode::FAILURE
        }
    }
}
