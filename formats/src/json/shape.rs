//! The narrowest type that holds all the values of a field. It only ever widens.

use std::sync::Arc;

use arrow_schema::{DataType, Field};
use indexmap::IndexMap;

use super::node::{self, Kind};
use super::{is_json_text, json_field};
use crate::error::Result;
use crate::limits::NESTING;

#[derive(Clone, Default)]
pub struct Shape {
    form: Form,
    /// The table's field, whose name and details stay.
    origin: Option<Field>,
    /// A firm shape may gain fields but not change, so a value of another kind is refused later.
    is_firm: bool,
}

#[derive(Clone, Default)]
enum Form {
    #[default]
    Null,
    Bool,
    Number(Fits),
    String,
    List(Box<Shape>),
    Struct(IndexMap<String, Shape>),
    Json,
    /// The type of the origin, whatever the values.
    Origin,
}

/// The types that hold all the numbers so far.
#[derive(Clone, Copy)]
struct Fits {
    int: bool,
    uint: bool,
    float: bool,
}

impl Fits {
    fn number(text: &str) -> Self {
        const EXACT_FLOATS: u64 = 1 << 53;
        let whole = text.parse::<i128>().ok();
        let is_exact = |float: f64| {
            let is_rounded = text.contains(['e', 'E']) || text.ends_with(".0");
            float.abs() < EXACT_FLOATS as f64 || (float.is_finite() && is_rounded)
        };
        Self {
            int: whole.is_some_and(|it| i64::try_from(it).is_ok()),
            uint: whole.is_some_and(|it| u64::try_from(it).is_ok()) && !text.starts_with('-'),
            float: match whole {
                Some(whole) => whole.unsigned_abs() < EXACT_FLOATS.into(),
                None => text.parse().is_ok_and(is_exact),
            },
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            int: self.int && other.int,
            uint: self.uint && other.uint,
            float: self.float && other.float,
        }
    }
}

impl Shape {
    pub fn exactly(field: Field) -> Self {
        Self {
            form: Form::Origin,
            origin: Some(field),
            is_firm: true,
        }
    }

    pub fn of_table(field: &Field, may_widen: bool) -> Self {
        let of = |child: &Field| Self::of_table(child, may_widen);
        let numbers = |int| Fits {
            int,
            uint: false,
            float: true,
        };
        let form = match field.data_type() {
            DataType::Null => Form::Null,
            DataType::List(item) => Form::List(Box::new(of(item))),
            DataType::Struct(fields) => Form::Struct(
                fields
                    .iter()
                    .map(|it| (it.name().clone(), of(it)))
                    .collect(),
            ),
            _ if !may_widen || is_json_text(field) => Form::Origin,
            DataType::Boolean => Form::Bool,
            DataType::Int64 => Form::Number(numbers(true)),
            DataType::Float64 => Form::Number(numbers(false)),
            DataType::Utf8 => Form::String,
            _ => Form::Origin,
        };
        Self {
            is_firm: !may_widen && !matches!(form, Form::Null),
            origin: Some(field.clone()),
            form,
        }
    }

    /// Widens to hold `value`, and counts in `fields` those that it adds.
    pub fn observe(&mut self, value: &str, depth: usize, fields: &mut usize) -> Result<()> {
        let kind = node::kind(value);
        if let Form::Null = self.form {
            self.form = match kind {
                Kind::Null => Form::Null,
                Kind::Bool => Form::Bool,
                Kind::Number => Form::Number(Fits::number(value)),
                Kind::String => Form::String,
                _ if depth >= NESTING => Form::Json,
                Kind::Array => Form::List(Box::default()),
                Kind::Object => Form::Struct(IndexMap::new()),
            };
        }
        match (&mut self.form, kind) {
            (Form::Number(fits), Kind::Number) => *fits = fits.and(Fits::number(value)),
            (Form::List(item), Kind::Array) => {
                node::items(value)?.try_for_each(|it| item.observe(it, depth + 1, fields))?;
            }
            (Form::Struct(children), Kind::Object) => {
                for (key, value) in node::members(value)? {
                    let index = children.get_index_of(&*key).unwrap_or_else(|| {
                        *fields += 1;
                        children.insert_full(key.into(), Self::default()).0
                    });
                    children[index].observe(value, depth + 1, fields)?;
                }
            }
            (Form::Bool, Kind::Bool) | (Form::String, Kind::String) => {}
            (Form::Origin, _) | (_, Kind::Null) => {}
            _ if self.is_firm => {}
            _ => self.form = Form::Json,
        }
        Ok(())
    }

    pub fn field(&self, name: &str) -> Field {
        let data_type = match (&self.form, &self.origin) {
            (Form::Origin, Some(origin)) => return origin.clone(),
            (Form::Null, _) => DataType::Null,
            (Form::Bool, _) => DataType::Boolean,
            (Form::Number(Fits { int: true, .. }), _) => DataType::Int64,
            (Form::Number(Fits { uint: true, .. }), _) => DataType::UInt64,
            (Form::Number(Fits { float: true, .. }), _) => DataType::Float64,
            (Form::String, _) => DataType::Utf8,
            (Form::List(item), _) => DataType::List(Arc::new(item.field("item"))),
            (Form::Struct(children), _) => {
                DataType::Struct(children.iter().map(|(name, it)| it.field(name)).collect())
            }
            _ => return json_field(name),
        };
        match &self.origin {
            Some(origin) => origin.clone().with_data_type(data_type),
            None => Field::new(name, data_type, true),
        }
    }
}
