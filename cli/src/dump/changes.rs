//! `dump --follow`: a table's updates as rows, each led by `_version`, `_change` and `_last`.

use std::io::{self, Write};
use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray, UInt64Array, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use ticktable::{
    OnLag, SnapshotOptions, SubscribeOptions, Subscription, Table, TableId, Update, Version,
};
use ticktable_formats::{Format, Writer};

use super::Dump;
use crate::destination::Destination;
use crate::interrupt::{Interrupt, PATIENCE};

#[derive(clap::Args)]
#[command(next_help_heading = "With --follow")]
pub struct Following {
    /// Only the changes after this version. The id that `stats` shows also checks the table
    #[arg(long, value_name = "[ID:]VERSION", requires = "follow", value_parser = since)]
    since: Option<(Option<TableId>, Version)>,
    /// Merge commits into at most one version in this time, such as 500ms
    #[arg(long, value_name = "DURATION", requires = "follow")]
    #[arg(value_parser = humantime::parse_duration)]
    interval: Option<Duration>,
    /// What happens if the output falls too far behind [default: resync]
    #[arg(long, value_name = "ACTION", requires = "follow")]
    on_lag: Option<Lag>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Lag {
    Resync,
    Error,
    Block,
}

fn since(text: &str) -> Result<(Option<TableId>, Version)> {
    Ok(match text.split_once(':') {
        Some((id, version)) => (Some(id.parse()?), version.parse()?),
        None => (None, text.parse()?),
    })
}

pub fn follow(dump: &Dump, table: &Table, format: Format) -> Result<()> {
    ensure!(
        !matches!(format, Format::Json | Format::Parquet),
        "{format} cannot be read until it ends; with --follow use jsonl, csv, tsv or arrow"
    );
    let mut updates = Updates::start(dump, table)?;
    let mut schema = change_schema(&updates.columns)?;
    let mut destination = Destination::in_place(dump.file(), format)?;
    let (probe, interrupt) = (probe(&destination)?, Interrupt::catch()?);
    loop {
        let mut writer = Writer::new(
            &mut destination,
            format,
            schema.clone(),
            &dump.write_options(),
        )?;
        let relayed = updates.relay(&mut writer, &schema, &interrupt, &probe);
        writer.finish()?;
        relayed?;
        let Some(Change { update, .. }) = &updates.pending else {
            return destination.finish();
        };
        ensure!(
            format == Format::JsonLines,
            "the columns of table {:?} changed at version {}, which {format} cannot express; \
             --format jsonl can",
            table.name(),
            update.version()
        );
        updates.columns = update.schema().clone();
        schema = change_schema(&updates.columns)?;
    }
}

/// A subscription whose updates have no shifts.
struct Updates<'a> {
    table: &'a Table,
    options: SubscribeOptions,
    subscription: Subscription,
    /// Whether the output's reader may have rows from before.
    reader_has_rows: bool,
    /// Those that the output is being written with.
    columns: SchemaRef,
    /// An update with other columns than those.
    pending: Option<Change>,
}

impl<'a> Updates<'a> {
    fn start(dump: &Dump, table: &'a Table) -> Result<Self> {
        let Following {
            since,
            interval,
            on_lag,
        } = dump.following;
        let mut options = SubscribeOptions::default()
            .min_interval(interval.unwrap_or_default())
            .on_lag(match on_lag {
                None | Some(Lag::Resync) => OnLag::Resync,
                Some(Lag::Error) => OnLag::Error,
                Some(Lag::Block) => OnLag::Block,
            });
        options.columns = dump.columns(&*table.schema()?)?;
        let mut first = options.clone();
        if let Some((id, version)) = since {
            (first.since_table, first.since) = (id, Some(version));
        }
        let subscription = table.subscribe_with(&first)?;
        let mut same_columns = SnapshotOptions::default();
        same_columns.columns = options.columns.clone();
        Ok(Self {
            table,
            options,
            subscription,
            reader_has_rows: since.is_some(),
            columns: table.snapshot_with(&same_columns)?.schema().clone(),
            pending: None,
        })
    }

    /// Writes changes until an interrupt, or until one is `pending`.
    fn relay(
        &mut self,
        writer: &mut Writer<impl Write + Send>,
        schema: &SchemaRef,
        interrupt: &Interrupt,
        probe: impl Fn() -> io::Result<()>,
    ) -> Result<()> {
        let mut next = self.pending.take();
        while !interrupt.came() {
            match next {
                Some(change) if *change.update.schema() != self.columns => {
                    self.pending = Some(change);
                    break;
                }
                Some(change) => {
                    change.write(writer, schema)?;
                    next = self.next(Duration::ZERO)?;
                }
                None => {
                    writer.flush()?;
                    probe()?;
                    next = self.next(PATIENCE)?;
                }
            }
        }
        Ok(())
    }

    fn next(&mut self, timeout: Duration) -> Result<Option<Change>> {
        match self.subscription.poll(Some(timeout))?.cloned() {
            // A shift names no rows, so the reader is given them all afresh.
            Some(update) if !update.shifts().is_empty() => {
                self.subscription = self.table.subscribe_with(&self.options)?;
                Ok(None)
            }
            Some(update) => {
                let clears =
                    std::mem::replace(&mut self.reader_has_rows, true) && update.is_snapshot();
                Ok(Some(Change { update, clears }))
            }
            None => Ok(None),
        }
    }
}

struct Change {
    update: Update,
    clears: bool,
}

impl Change {
    fn write(&self, writer: &mut Writer<impl Write + Send>, schema: &SchemaRef) -> Result<()> {
        let Self { update, clears } = self;
        let mut parts = Vec::new();
        if *clears {
            let fields = update.schema().fields().iter();
            parts.push((
                "clear",
                1,
                fields.map(|it| new_null_array(it.data_type(), 1)).collect(),
            ));
        }
        let kinds = [
            ("remove", update.removed()),
            ("add", update.added()),
            ("modify", update.modified()),
        ];
        for (kind, rows) in kinds.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            let batches = rows.batches()?.into_iter();
            parts.extend(batches.map(|rows| (kind, rows.num_rows(), rows.columns().to_vec())));
        }
        let mut left: usize = parts.iter().map(|(_, rows, _)| rows).sum();
        for (kind, rows, columns) in parts {
            let is_last = (0..rows).map(|row| Some(row + 1 == left));
            let leading: [ArrayRef; 3] = [
                Arc::new(UInt64Array::from_value(update.version(), rows)),
                Arc::new(StringArray::from_iter_values(repeat_n(kind, rows))),
                Arc::new(is_last.collect::<BooleanArray>()),
            ];
            writer.write(&RecordBatch::try_new(
                schema.clone(),
                [leading.to_vec(), columns].concat(),
            )?)?;
            left -= rows;
        }
        Ok(())
    }
}

fn change_schema(columns: &Schema) -> Result<SchemaRef> {
    let leading = [
        Field::new("_version", DataType::UInt64, false),
        Field::new("_change", DataType::Utf8, false),
        Field::new("_last", DataType::Boolean, false),
    ];
    if let Some(taken) = leading
        .iter()
        .find(|field| columns.index_of(field.name()).is_ok())
    {
        bail!(
            "--follow needs the column name {:?}; leave that column out with --select",
            taken.name()
        );
    }
    // A `clear` is null in all of them.
    let own = columns
        .fields()
        .iter()
        .map(|field| Field::clone(field).with_nullable(true));
    Ok(Arc::new(Schema::new(
        leading.into_iter().chain(own).collect::<Vec<_>>(),
    )))
}

/// A way to learn that a pipe's reader has gone, with nothing to write to it.
fn probe(destination: &Destination) -> io::Result<impl Fn() -> io::Result<()> + use<>> {
    let file = destination.file().try_clone()?;
    Ok(move || {
        let mut watched = [PollFd::new(&file, PollFlags::empty())];
        match poll(&mut watched, Some(&Timespec::default())) {
            Ok(1..) => Err(io::ErrorKind::BrokenPipe.into()),
            _ => Ok(()),
        }
    })
}
