//! Hands a change to the real table, by any of the calls that can express it.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use rand::prelude::*;
use ticktable::{Error, Result, Table, Transaction, Value, Version, VersionRef, WriteKind};

use super::cell::{Cell, Row, to_array};
use super::model::{Change, State, Verb, Write, schema_of};

/// The calls that a table and a transaction have in common.
macro_rules! send {
    ($target:expr, $change:expr, $rng:expr) => {
        match $change {
            Change::Write(write) => {
                let batch = write.batch($rng);
                match write.verb {
                    Verb::Append => $target.append(&batch),
                    Verb::Upsert => $target.upsert(&batch),
                    Verb::Delete => $target.delete(&batch),
                    Verb::Replace => $target.replace(&batch),
                }
            }
            &Change::Shift { first, last, by } => {
                $target.shift(first.into(), last.into(), by.into())
            }
            Change::AddColumn(new) => $target.add_column(&new.name, new.data_type.clone()),
            Change::DropColumn(column) => $target.drop_column(&column.name),
            Change::RenameColumn(column, name) => $target.rename_column(&column.name, name),
            Change::CastColumn(column, to) => $target.cast_column(&column.name, to.clone()),
            Change::Rollback(_, _, Some(tag)) => $target.rollback(VersionRef::from(&tag[..])),
            Change::Rollback(_, version, None) => $target.rollback(VersionRef::from(*version)),
            Change::Clear | Change::SetPosition(..) => unreachable!("needs a transaction"),
        }
    };
}

macro_rules! send_row {
    ($target:expr, $write:expr, $row:expr, $state:expr) => {{
        let named = $write.named_values($row);
        let in_order: Vec<_> = named.iter().map(|(_, value)| value.clone()).collect();
        match ($write.verb, $write.columns == $state.columns) {
            (Verb::Delete, _) => $target.delete_key(&$write.key_values($row, $state)[..]),
            (Verb::Append, true) => $target.append_row(&in_order[..]),
            (Verb::Append, false) => $target.append_row(&named[..]),
            (_, true) => $target.upsert_row(&in_order[..]),
            (_, false) => $target.upsert_row(&named[..]),
        }
    }};
}

impl Change {
    pub fn needs_transaction(&self) -> bool {
        matches!(self, Self::Clear | Self::SetPosition(..))
    }

    /// `state` is the model before this change.
    pub fn commit(&self, table: &Table, state: &State, rng: &mut StdRng) -> Result<Version> {
        match self {
            Self::Write(write) if write.rows.len() == 1 && write.goes_by_row(rng) => {
                send_row!(table, write, &write.rows[0], state)
            }
            _ => send!(table, self, rng),
        }
    }

    pub fn stage(&self, tx: &mut Transaction, state: &State, rng: &mut StdRng) -> Result<()> {
        match self {
            Self::Clear => {
                tx.clear();
                Ok(())
            }
            Self::SetPosition(source, sequence) => tx.set_position(source, *sequence),
            Self::Write(write) if write.goes_by_row(rng) => tx.all_or_nothing(|tx| {
                write.rows.iter().try_for_each(|row| match write.verb {
                    Verb::Append if rng.random() => write.by_cell(tx, WriteKind::Append, row),
                    Verb::Upsert if rng.random() => write.by_cell(tx, WriteKind::Upsert, row),
                    _ => send_row!(tx, write, row, state),
                })
            }),
            _ => send!(tx, self, rng),
        }
    }
}

impl Write {
    fn goes_by_row(&self, rng: &mut StdRng) -> bool {
        let share = if self.rows.len() == 1 { 0.8 } else { 0.25 };
        self.verb != Verb::Replace && rng.random_bool(share)
    }

    fn named_values(&self, row: &Row) -> Vec<(&str, Value<'static>)> {
        (self.columns.iter().zip(row.iter()))
            .map(|(column, cell)| (&column.name[..], cell.to_value(&column.data_type)))
            .collect()
    }

    fn key_values(&self, row: &Row, state: &State) -> Vec<Value<'static>> {
        let value = |id| {
            let at = self
                .columns
                .iter()
                .position(|column| column.id == id)
                .unwrap();
            row[at].to_value(&self.columns[at].data_type)
        };
        state.roles.key.iter().copied().map(value).collect()
    }

    fn by_cell(&self, tx: &mut Transaction, kind: WriteKind, row: &Row) -> Result<()> {
        tx.write_row::<Error>(kind, |writer| {
            let mut values = self.named_values(row).into_iter();
            values.try_for_each(|(name, value)| writer.set(name, value))
        })
    }

    /// Often a slice of a longer batch, and sometimes of types that need converting.
    fn batch(&self, rng: &mut StdRng) -> RecordBatch {
        let mut columns = self.columns.clone();
        for column in columns.iter_mut().filter(|_| rng.random_bool(0.1)) {
            match column.data_type {
                DataType::Int32 => column.data_type = DataType::Int64,
                DataType::Utf8 => column.data_type = DataType::Utf8View,
                DataType::Utf8View | DataType::Dictionary(..) => column.data_type = DataType::Utf8,
                _ => {}
            }
        }
        let margin: Vec<_> = self
            .rows
            .iter()
            .rev()
            .take(rng.random_range(0..4))
            .collect();
        let rows = margin
            .iter()
            .copied()
            .chain(&self.rows)
            .chain(margin.iter().copied());
        let arrays = columns.iter().enumerate().map(|(at, column)| {
            let cells: Vec<&Cell> = rows.clone().map(|row| &row[at]).collect();
            to_array(&cells, &column.data_type)
        });
        let whole = RecordBatch::try_new(Arc::new(schema_of(&columns)), arrays.collect());
        whole.unwrap().slice(margin.len(), self.rows.len())
    }

    pub fn least_bytes(&self) -> u64 {
        self.rows
            .iter()
            .flat_map(|row| row.iter())
            .map(Cell::least_bytes)
            .sum()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Write(Write {
                verb,
                columns,
                rows,
            }) => {
                let names: Vec<_> = columns.iter().map(|column| &column.name).collect();
                let first = format!("{:?}", &rows[..rows.len().min(2)]);
                write!(f, "{verb:?} {} rows of {names:?}: {first:.300}", rows.len())
            }
            Self::Clear => write!(f, "clear"),
            Self::Shift { first, last, by } => write!(f, "shift {first}..={last} by {by}"),
            Self::AddColumn(column) => write!(f, "add {column:?}"),
            Self::DropColumn(column) => write!(f, "drop {}", column.name),
            Self::RenameColumn(column, name) => write!(f, "rename {} to {name}", column.name),
            Self::CastColumn(column, to) => write!(f, "cast {} to {to}", column.name),
            Self::Rollback(_, version, tag) => write!(f, "roll back to {version} ({tag:?})"),
            Self::SetPosition(source, sequence) => write!(f, "set {source} to {sequence}"),
        }
    }
}
