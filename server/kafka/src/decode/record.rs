//! A row or a key, as a message has it.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_schema::{Field, Fields, Schema};
use ticktable::Value;
use ticktable_formats::{find_column, json_members};

use super::text::json_of;
use crate::headers::Layout;

pub enum Record<'a> {
    /// Text that nobody has checked. Without a layout, its values tell their types.
    Json(Cow<'a, [u8]>, Option<Arc<Layout>>),
    /// A value for each field.
    Typed(Fields, Vec<Value<'static>>),
    /// A value with no name, which only a key may be.
    Bare(Value<'static>),
}

impl From<&str> for Record<'_> {
    fn from(json: &str) -> Self {
        Self::Json(json.as_bytes().to_vec().into(), None)
    }
}

impl Record<'_> {
    /// By way of JSON, so that text is read in the column's type.
    pub fn one(column: &str, value: Value) -> Self {
        Self::from(&*json_of(&Value::Struct(vec![(column.into(), value)])))
    }

    pub fn of_struct(fields: &Fields, value: Value<'static>) -> Self {
        match value {
            Value::Struct(members) => {
                let values = members.into_iter().map(|(_, value)| value);
                Self::Typed(fields.clone(), values.collect())
            }
            other => Self::Bare(other),
        }
    }

    pub fn json(&self) -> Option<&str> {
        match self {
            Self::Json(bytes, _) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// Whether the two can be in one batch.
    #[inline]
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Json(_, None), Self::Json(_, None)) => true,
            (Self::Json(_, Some(a)), Self::Json(_, Some(b))) => Arc::ptr_eq(a, b),
            (Self::Typed(a, _), Self::Typed(b, _)) => a == b,
            _ => false,
        }
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Typed(fields, _) => fields.iter().map(|it| it.name().clone()).collect(),
            _ => (self.members().into_iter().map(|(name, _)| name.into())).collect(),
        }
    }

    /// What it has in these columns, to compare with its like. `None` if any is missing or null.
    pub fn values_of(&self, columns: &[String]) -> Option<Vec<Value<'_>>> {
        let members = self.members();
        let index_of = |column: &String| {
            let exact = members.iter().position(|(name, _)| name == column);
            exact.or_else(|| {
                let field = |name| Field::new(name, arrow_schema::DataType::Null, true);
                let fields: Fields = members.iter().map(|(name, _)| field(&**name)).collect();
                find_column(&Schema::new(fields), column)
            })
        };
        let value = |column| {
            let index = index_of(column)?;
            match (self, members[index].1) {
                (Self::Typed(_, values), _) => Some(values[index].clone()),
                (_, "null") => None,
                (_, text) => Some(Value::from(text)),
            }
        };
        let present = |column| value(column).filter(|it| *it != Value::Null);
        columns.iter().map(present).collect()
    }

    /// Names, and for JSON the text of each value.
    fn members(&self) -> Vec<(Cow<'_, str>, &str)> {
        match self {
            Self::Typed(fields, _) => fields.iter().map(|it| (it.name().into(), "")).collect(),
            _ => (self.json().and_then(|it| json_members(it).ok())).unwrap_or_default(),
        }
    }
}
