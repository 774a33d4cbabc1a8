//! What a message does to a table.

use std::mem::discriminant;

use arrow_schema::DataType;
use ticktable::Value;

use super::record::Record;

pub const NO_KEY: &str = "the table has no key, so no row can be changed or deleted; see --key";

pub enum Change<'a> {
    /// A whole row, but for the columns that are `unchanged`.
    Write {
        row: Record<'a>,
        unchanged: Vec<String>,
    },
    /// Has the key columns, and perhaps others.
    Delete(Record<'a>),
    Clear,
}

impl<'a> Change<'a> {
    #[inline]
    pub fn whole(row: Record<'a>) -> Self {
        let unchanged = Vec::new();
        Self::Write { row, unchanged }
    }

    /// Its row or its key. To clear takes neither.
    #[inline]
    pub fn record(&self) -> &Record<'a> {
        static NONE: Record = Record::Bare(Value::Null);
        match self {
            Self::Write { row: record, .. } | Self::Delete(record) => record,
            Self::Clear => &NONE,
        }
    }

    /// Whether the two can be in one batch.
    #[inline]
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Write { unchanged: a, .. }, Self::Write { unchanged: b, .. }) if a != b => false,
            _ => discriminant(self) == discriminant(other) && self.record().is_like(other.record()),
        }
    }
}

/// What the changes are for.
pub struct Target<'a> {
    /// `None` while there is no table, and so nothing to delete.
    pub key: Option<&'a [String]>,
    /// The type that the user or the table has for a column.
    pub type_of: &'a dyn Fn(&str) -> Option<DataType>,
}
