//! `load TABLE kafka://…`: messages are polled in batches, and each batch is one commit.

mod errors;
mod loader;
mod offsets;
mod plan;
mod types;

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use arrow_schema::Field;
use rdkafka::message::BorrowedMessage;
use ticktable::Store;
use ticktable_connect::{Connector, Direction, Failure, Progress, Route};
use ticktable_terminal::creation::Creation;
use ticktable_terminal::deletes::Condition;
use ticktable_terminal::interrupt::PATIENCE;
use ticktable_terminal::reading::typed_column;

use crate::decode::RegistryArgs;
use crate::limits::{BATCH_BYTES, BATCH_MESSAGES};
use crate::link::Link;
use crate::reader::{Polled, Reader, Stopped};
use loader::Loader;
use offsets::Start;

/// Loads a table from a Kafka topic, and goes on from the offsets in the table.
#[derive(clap::Args)]
pub struct Source {
    /// The table, which is created if need be. Rows are appended, or upserted if it has a key
    table: String,
    #[command(flatten)]
    link: Link,
    /// Where to start if the table has no offsets: beginning, end, a time such as
    /// 2026-05-02T09:30:00Z, or an age such as 2h
    #[arg(long, value_name = "WHERE", default_value = "beginning")]
    start: Start,
    /// If the table's next messages have expired, go on with the oldest message that it has
    #[arg(long)]
    skip_missing: bool,
    /// The name under which the table keeps its offsets [default: kafka:TOPIC]
    #[arg(long, value_name = "NAME")]
    source_name: Option<String>,
    /// The table for messages that cannot be loaded [default: TABLE_errors]
    #[arg(long, value_name = "TABLE")]
    errors: Option<String>,
    /// A row with this value deletes its key. Repeat it for more values
    #[arg(long, value_name = "COLUMN=VALUE")]
    delete_when: Vec<Condition>,
    /// Load only these columns
    #[arg(long, value_name = "COLUMN,...")]
    select: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMN,...")]
    drop: Vec<String>,
    /// Give a column a type, such as int32, string, json or 'timestamp[ms, tz=UTC]'. Repeatable
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    types: Vec<Field>,
    /// Let messages widen the types of any table, as far as to JSON text
    #[arg(long)]
    widen: bool,
    /// Load the envelopes of Debezium and Kafka Connect as they are
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    registry: RegistryArgs,
    #[command(flatten)]
    creation: Creation,
    /// Where `--start` first led. Until a table holds that, another attempt must not move it on.
    #[arg(skip)]
    first_offsets: OnceLock<Vec<i64>>,
}

impl Connector for Source {
    fn route(&self) -> Route {
        self.link.route(Direction::Source, &self.table)
    }

    fn secrets(&self) -> Vec<String> {
        let of_broker = self.link.secrets().into_iter();
        of_broker.chain(self.registry.secrets()).collect()
    }

    fn finishes_up(&self) -> bool {
        true
    }

    fn attempt(&self, store: &Store, progress: &Progress) -> Result<(), Failure> {
        let topic = self.link.topic()?;
        let mut loader = Loader::open(self, store, topic, progress)?;
        let reader = Reader::open(&self.link, progress)?;
        let ranges = match reader.ranges() {
            Err(error) if error.is::<Stopped>() && self.link.follow => return Ok(()),
            ranges => ranges?,
        };
        loader.offsets.start(self, &reader, &ranges, progress)?;
        loader.load(&[])?;
        let ends = ranges.iter().map(|range| range.end).collect();
        self.read(&reader, &mut loader, ends, progress)?;
        loader.conclude()
    }
}

impl Source {
    /// Unless it follows, it stops at `ends`.
    fn read(
        &self,
        reader: &Reader,
        loader: &mut Loader,
        mut ends: Vec<i64>,
        progress: &Progress,
    ) -> Result<()> {
        reader.assign(loader.offsets.next.iter().copied().enumerate())?;
        let (mut messages, mut ended) = (Vec::with_capacity(BATCH_MESSAGES), Vec::new());
        loop {
            let left = ends.iter().zip(&loader.offsets.next);
            let lag = left.map(|(end, next)| (end - next).max(0) as u64).sum();
            progress.set_lag(lag);
            match (self.link.follow, progress.is_stopping()) {
                (true, true) => return Ok(()),
                (false, _) if lag == 0 => return Ok(()),
                (false, true) => bail!(Stopped),
                _ => {}
            }
            gather(reader, &mut messages, &mut ended)?;
            loader.load(&messages)?;
            if !ended.is_empty() {
                loader.offsets.pass(reader.positions()?);
            }
            // Not before, as the registry may be what is missing.
            if !messages.is_empty() || lag == 0 {
                progress.working();
            }
            messages.clear();
            for partition in ended.drain(..) {
                ends[partition] = loader.offsets.next[partition];
            }
            for (partition, end) in reader
                .take_ends()
                .filter(|_| self.link.follow)
                .unwrap_or_default()
            {
                let known = (ends.get_mut(partition)).context("the topic has gained partitions")?;
                *known = end.max(*known);
            }
        }
    }
}

/// Waits for the first message alone, so that batches are large only when the load is behind.
fn gather<'a>(
    reader: &'a Reader,
    messages: &mut Vec<BorrowedMessage<'a>>,
    ended: &mut Vec<usize>,
) -> Result<()> {
    let (mut wait, mut bytes) = (PATIENCE, 0);
    while messages.len() < BATCH_MESSAGES && bytes < BATCH_BYTES {
        match reader.poll(wait)? {
            Polled::Message(message) => {
                bytes += message.key_len() + message.payload_len();
                messages.push(message);
            }
            Polled::End(partition) => ended.push(partition),
            Polled::Nothing => break,
        }
        wait = Duration::ZERO;
    }
    Ok(())
}
