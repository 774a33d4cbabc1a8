//! The feed handler: one commit an event, each exactly once, however often it is restarted.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ticktable::arrow_schema::{DataType, Field, Schema};
use ticktable::{Store, Table, TableSpec};

use crate::feed::{Action, Feed};

pub const BOOK: &str = "orders";

#[derive(clap::Args)]
pub struct Options {
    /// A CSV or .csv.gz file with the columns id, price, volume, action and direction
    feed: PathBuf,
    /// Keep the book in order of price
    #[arg(long)]
    sorted: bool,
    /// Events a second [default: as many as possible]
    #[arg(long)]
    rate: Option<NonZeroU32>,
    /// Tag the book after every so many events. The last version is always tagged "end"
    #[arg(long, default_value = "100000")]
    tag_every: NonZeroU64,
}

/// Opens the book that an earlier run left, or creates it.
pub fn open_book(store: &Store, sorted: bool) -> ticktable::Result<Table> {
    let schema = Schema::new(vec![
        Field::new("id", DataType::Int64, false),
        Field::new("price", DataType::Float64, false),
        Field::new("volume", DataType::Float64, false),
        Field::new("side", DataType::Utf8, false),
    ]);
    let mut spec = TableSpec::new(schema).key(["id"]).exist_ok(true);
    if sorted {
        spec = spec.order_by(["price"]);
    }
    store.create(BOOK, spec)
}

pub fn publish(store: &Store, options: &Options) -> Result<()> {
    let in_feed = || options.feed.display().to_string();
    let feed = Feed::open(&options.feed).with_context(in_feed)?;
    let book = open_book(store, options.sorted)?;

    // Positions are kept by file name, so that the next day's file starts at its first event.
    let source = options
        .feed
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let position = book.positions()?.get(&*source).copied().unwrap_or(0);

    let started = Instant::now();
    let mut transaction = book.transaction()?;
    for (sequence, event) in (1..).zip(feed) {
        let event = event.with_context(in_feed)?;
        if sequence > position {
            if let Some(rate) = options.rate {
                let due = Duration::from_secs(sequence - position) / rate.get();
                thread::sleep(due.saturating_sub(started.elapsed()));
            }
            // The position commits with the rows, so a crash cannot part them.
            transaction.sequence(&source, sequence)?;
            match event.action {
                Action::Upsert => {
                    transaction.upsert_row((event.id, event.price, event.volume, event.side))?
                }
                Action::Delete => transaction.delete_key(event.id)?,
            }
            transaction.commit()?;
        }
        // At `position` too: the last run may have died between the commit and its tag.
        if sequence >= position && sequence % options.tag_every == 0 {
            book.tag(&format!("event-{sequence}"), None)?;
        }
    }
    Ok(book.tag("end", None)?)
}
