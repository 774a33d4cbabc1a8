//! `SUBSCRIBE`: the changes of a table or a view, as rows that never end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::arrow::array::{
    ArrayRef, Int64Array, RecordBatch, RunArray, StringArray, new_null_array,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use futures::{Stream, TryStreamExt, stream};
use ticktable::{Subscription, Table, Update, Waiter};
use ticktable_hub::{Hub, StreamSlot, lock};
use ticktable_sql::SCHEMA;
use tokio::sync::mpsc;

use crate::error::{Error, Result, state};
use crate::plan::{Plan, columns_of};
use crate::types::Nanoseconds;

/// No `SUBSCRIBE` is longer, so a long text is not split into tokens twice.
const STATEMENT_BYTES: usize = 4 << 10;
/// Small updates go together, up to about this many rows.
const GATHERED_ROWS: usize = 1024;

/// If the text is a `SUBSCRIBE`: the table's name and, in a `COPY`, what follows the bracket.
pub fn parse(text: &str) -> Result<Option<(String, Option<String>)>> {
    let has_word = || {
        text.as_bytes()
            .windows(9)
            .any(|it| it.eq_ignore_ascii_case(b"subscribe"))
    };
    if text.len() > STATEMENT_BYTES || !has_word() {
        return Ok(None);
    }
    let mut tokenizer = Tokenizer::new(&PostgreSqlDialect {}, text).with_unescape(false);
    let mut tokens = tokenizer.tokenize().unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let is = |token: &Token, word: &str| token.to_string().eq_ignore_ascii_case(word);
    let (is_copy, rest) = match &tokens[..] {
        [first, rest @ ..] if is(first, "subscribe") => (false, rest),
        [first, Token::LParen, second, rest @ ..]
            if is(first, "copy") && is(second, "subscribe") =>
        {
            (true, rest)
        }
        _ => return Ok(None),
    };
    let rest = match rest {
        [first, rest @ ..] if is(first, "to") => rest,
        rest => rest,
    };
    let (name, rest) = match rest {
        [
            Token::Word(schema),
            Token::Period,
            Token::Word(name),
            rest @ ..,
        ] if schema.value.eq_ignore_ascii_case(SCHEMA) => (name, rest),
        [Token::Word(name), rest @ ..] => (name, rest),
        _ => return Err(usage()),
    };
    let copy = match rest {
        [] | [Token::SemiColon] if !is_copy => None,
        [Token::RParen, rest @ ..] if is_copy => {
            Some(rest.iter().map(|it| format!("{it} ")).collect())
        }
        _ => return Err(usage()),
    };
    Ok(Some((name.value.replace("\"\"", "\""), copy)))
}

pub fn usage() -> Error {
    let usage = "write SUBSCRIBE name, or COPY (SUBSCRIBE name) TO STDOUT, with no other statement";
    Error::new(state::SYNTAX, usage)
}

/// The columns of the changes of a table.
pub fn schema(table: &Schema) -> Schema {
    // Each is one run in a batch, so a snapshot of any size takes no memory.
    let run = |name, data_type| {
        let ends = Field::new("run_ends", DataType::Int64, false).into();
        let values = Field::new("values", data_type, true).into();
        Field::new(name, DataType::RunEndEncoded(ends, values), false)
    };
    let own = [
        run("tt_version", DataType::Int64),
        run("tt_change", DataType::Utf8),
    ];
    let columns = table
        .fields()
        .iter()
        .map(|it| Field::clone(it).with_nullable(true));
    Schema::new(own.into_iter().chain(columns).collect::<Vec<_>>())
}

/// A thread follows the table, at most two updates ahead of the client. So a slow client leaves
/// the changes in the table's ring, and gets every row anew if the ring moves on.
pub fn changes(
    hub: &Hub,
    table: &Table,
    plan: &Plan,
) -> Result<impl Stream<Item = Result<RecordBatch>> + use<>> {
    let slot = hub
        .stream_slot()
        .map_err(|it| Error::new(state::LIMIT_EXCEEDED, it))?;
    require_current(table)?;
    let columns = table.schema()?;
    let changes = Arc::new(schema(&columns));
    if plan.columns != Some(columns_of(&changes, Nanoseconds::AsText)) {
        return Err(columns_changed(table));
    }
    let (sender, receiver) = mpsc::channel(1);
    let subscription = table.subscribe()?;
    let waiter = Arc::new(Mutex::new(subscription.waiter()));
    let listener = Listener {
        waiter: waiter.clone(),
        receiver,
    };
    let follower = Follower {
        table: table.clone(),
        subscription,
        waiter,
        columns,
        changes,
        sender,
        _slot: slot,
    };
    std::thread::Builder::new().spawn(|| follower.run())?;
    let updates = stream::unfold(listener, async |mut listener| {
        Some((listener.receiver.recv().await?, listener))
    });
    Ok(updates
        .map_ok(|batches| stream::iter(batches.into_iter().map(Ok)))
        .try_flatten())
}

struct Listener {
    waiter: Arc<Mutex<Waiter>>,
    receiver: mpsc::Receiver<Result<Vec<RecordBatch>>>,
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.receiver.close();
        lock(&self.waiter).wake();
    }
}

struct Follower {
    table: Table,
    subscription: Subscription,
    /// That of the subscription, for the listener to wake.
    waiter: Arc<Mutex<Waiter>>,
    columns: SchemaRef,
    changes: SchemaRef,
    sender: mpsc::Sender<Result<Vec<RecordBatch>>>,
    _slot: StreamSlot,
}

impl Follower {
    fn run(mut self) {
        while !self.sender.is_closed() {
            let mut batches = Vec::new();
            let outcome = self.gather(&mut batches);
            let is_idle = batches.is_empty();
            if !is_idle {
                self.sender.blocking_send(Ok(batches)).ok();
            }
            match outcome {
                Ok(()) if is_idle => _ = self.subscription.waiter().wait(None),
                Ok(()) => {}
                Err(error) => return drop(self.sender.blocking_send(Err(error))),
            }
        }
    }

    /// Takes the updates that are there.
    fn gather(&mut self, batches: &mut Vec<RecordBatch>) -> Result<()> {
        let mut rows = 0;
        while rows < GATHERED_ROWS {
            let Some(update) = self.subscription.poll(Some(Duration::ZERO))? else {
                return require_current(&self.table);
            };
            if update.schema().fields() != self.columns.fields() {
                return Err(columns_changed(&self.table));
            }
            // A shift names keys and no rows, so every row is sent anew.
            if !update.shifts().is_empty() {
                self.subscription = self.table.subscribe()?;
                *lock(&self.waiter) = self.subscription.waiter();
                continue;
            }
            let before = batches.len();
            add_changes(update, &self.changes, batches)?;
            rows += batches[before..]
                .iter()
                .map(RecordBatch::num_rows)
                .sum::<usize>()
                .max(1);
        }
        Ok(())
    }
}

/// A modified row is a `delete` and an `insert`, so tables with no key work the same way.
fn add_changes(update: &Update, schema: &SchemaRef, batches: &mut Vec<RecordBatch>) -> Result<()> {
    let parts = [
        ("delete", update.removed()),
        ("delete", update.previous()),
        ("insert", update.added()),
        ("insert", update.modified()),
    ];
    if !update.is_snapshot() && parts.iter().all(|(_, rows)| rows.is_empty()) {
        return Ok(());
    }
    let labelled = |change: &str, len: usize, columns: Vec<ArrayRef>| {
        let own: [ArrayRef; 2] = [
            Arc::new(RunArray::try_new(
                &Int64Array::from(vec![len as i64]),
                &Int64Array::from(vec![update.version() as i64]),
            )?),
            Arc::new(RunArray::try_new(
                &Int64Array::from(vec![len as i64]),
                &StringArray::from(vec![change]),
            )?),
        ];
        RecordBatch::try_new(schema.clone(), own.into_iter().chain(columns).collect())
    };
    let marker = |change| {
        let fields = update.schema().fields().iter();
        labelled(
            change,
            1,
            fields.map(|it| new_null_array(it.data_type(), 1)).collect(),
        )
    };
    if update.is_snapshot() {
        batches.push(marker("reset")?);
    }
    for (change, rows) in parts {
        for batch in rows.batches()? {
            batches.push(labelled(change, batch.num_rows(), batch.columns().into())?);
        }
    }
    batches.push(marker("commit")?);
    Ok(())
}

/// A view that has failed stands still, and that must not pass for a quiet one.
fn require_current(table: &Table) -> Result<()> {
    let stale = |reason| ticktable::Error::Stale(format!("{:?} is stale: {reason}", table.name()));
    table
        .stale()?
        .map_or(Ok(()), |reason| Err(stale(reason).into()))
}

fn columns_changed(table: &Table) -> Error {
    Error::unsupported(format!(
        "the columns of {:?} have changed; subscribe again",
        table.name()
    ))
}
