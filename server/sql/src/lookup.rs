//! The short way for `SELECT columns FROM table WHERE key = value`: one `get`, and no planning.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use ticktable::{Value, array_of_values};

use crate::plan::parameter_index;
use crate::prepared::Prepared;
use crate::read::provider::StoreTable;
use crate::values::{batch_of, nullable, value_of, value_type};

/// How many shapes of text a session remembers.
const SHAPES: usize = 256;
const SHAPE_BYTES: usize = 4096;

enum Operand {
    Parameter(usize),
    Literal(ScalarValue),
}

pub(crate) struct Lookup {
    table: Arc<StoreTable>,
    /// In the order of the text: a place in the key, and what it must equal.
    conditions: Vec<(usize, Operand)>,
    /// The table's column for each of the result's.
    columns: Vec<usize>,
    pub schema: SchemaRef,
}

impl Lookup {
    /// Recognises a plan that is not optimised yet.
    pub fn of(plan: &LogicalPlan, tables: &[Arc<StoreTable>]) -> Option<Self> {
        let (LogicalPlan::Projection(projection), [table]) = (plan, tables) else {
            return None;
        };
        let LogicalPlan::Filter(filter) = &*projection.input else {
            return None;
        };
        let source = match &*filter.input {
            LogicalPlan::SubqueryAlias(alias) => &alias.input,
            plain => plain,
        };
        if !matches!(source, LogicalPlan::TableScan(scan) if table.is_read_by(scan))
            || table.is_view
        {
            return None;
        }
        let column = |expr: &Expr| table.schema.index_of(&expr.try_as_col()?.name).ok();
        let condition = |expr: &Expr| {
            let Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) = expr
            else {
                return None;
            };
            let (name, operand) = if column(left).is_some() {
                (left, right)
            } else {
                (right, left)
            };
            let place = table.key.iter().position(|&it| Some(it) == column(name))?;
            match &**operand {
                Expr::Placeholder(it) => {
                    Some((place, Operand::Parameter(parameter_index(&it.id)?)))
                }
                Expr::Literal(value, _) => Some((place, Operand::Literal(value.clone()))),
                _ => None,
            }
        };
        let conditions = split_conjunction(&filter.predicate)
            .into_iter()
            .map(condition);
        let conditions: Vec<_> = conditions.collect::<Option<_>>()?;
        let is_given = |place| conditions.iter().any(|it| it.0 == place);
        if conditions.len() != table.key.len() || !(0..table.key.len()).all(is_given) {
            return None;
        }
        let columns = projection
            .expr
            .iter()
            .map(|it| column(&it.clone().unalias()));
        Some(Self {
            table: table.clone(),
            conditions,
            columns: columns.collect::<Option<_>>()?,
            schema: nullable(plan.schema().as_arrow()),
        })
    }

    /// `None` leaves the query to the long way, which also knows what to say about errors.
    pub fn run(&self, parameters: &[ScalarValue]) -> Option<RecordBatch> {
        let values = self.conditions.iter().map(|(place, operand)| {
            let scalar = match operand {
                Operand::Parameter(index) => parameters.get(*index)?,
                Operand::Literal(scalar) => scalar,
            };
            let value = value_of(scalar)?;
            let is_same_type = scalar.data_type() == *self.key_type(*place) && !scalar.is_null();
            (is_same_type || self.needs_no_coercion(*place, &value)).then_some(value)
        });
        self.get(values.collect::<Option<_>>()?)
    }

    fn key_type(&self, place: usize) -> &DataType {
        value_type(self.table.schema.field(self.table.key[place]).data_type())
    }

    fn needs_no_coercion(&self, place: usize, value: &Value) -> bool {
        match value {
            Value::Int(_) | Value::UInt(_) => self.key_type(place).is_integer(),
            Value::Str(_) => self.key_type(place).is_string(),
            _ => false,
        }
    }

    /// Takes a value for each condition.
    fn get(&self, values: Vec<Value>) -> Option<RecordBatch> {
        let mut key = vec![Value::Null; values.len()];
        for (value, (place, _)) in values.into_iter().zip(&self.conditions) {
            key[*place] = value;
        }
        let Some(row) = self.table.table.get(&key[..]).ok()? else {
            return self
                .table
                .is_current()
                .then(|| RecordBatch::new_empty(self.schema.clone()));
        };
        let row = Some(row.row()).filter(|row| *row.schema() == self.table.schema)?;
        let arrays = self
            .columns
            .iter()
            .zip(self.schema.fields())
            .map(|(&column, field)| {
                array_of_values(&[row.value(column).ok()?], field.data_type()).ok()
            });
        batch_of(&self.schema, arrays.collect::<Option<_>>()?, 1).ok()
    }
}

/// Lookups by their text with its literals taken out, so that a repeat needs no parser either.
#[derive(Default)]
pub(crate) struct Shapes(HashMap<Vec<u8>, Learnt>);

struct Learnt {
    lookup: Weak<Lookup>,
    /// Keeps the lookup for as long as its plan holds.
    _statement: Prepared,
}

impl Shapes {
    pub fn learn(&mut self, sql: &str, statement: &Prepared) {
        let Some(lookup) = statement.planned().and_then(|it| it.lookup.clone()) else {
            return;
        };
        let Some((shape, literals)) = split(sql) else {
            return;
        };
        let is_planned = |(literal, (place, operand)): (&Value, &(usize, Operand))| {
            matches!(operand, Operand::Literal(it) if value_of(it).as_ref() == Some(literal))
                && lookup.needs_no_coercion(*place, literal)
        };
        if literals.len() == lookup.conditions.len()
            && literals.iter().zip(&lookup.conditions).all(is_planned)
        {
            if self.0.len() >= SHAPES {
                self.0.clear();
            }
            self.0.insert(
                shape,
                Learnt {
                    lookup: Arc::downgrade(&lookup),
                    _statement: statement.clone(),
                },
            );
        }
    }

    pub fn run(
        &self,
        sql: &str,
        may_read: impl FnOnce(&StoreTable) -> bool,
    ) -> Option<RecordBatch> {
        let (shape, literals) = split(sql)?;
        self.0
            .get(&shape)?
            .lookup
            .upgrade()
            .filter(|it| may_read(&it.table))?
            .get(literals)
    }
}

/// The shape of a text, and its whole numbers and plain strings. `None` if it has anything that
/// this and the parser might read differently, such as a comment or an escape.
fn split(sql: &str) -> Option<(Vec<u8>, Vec<Value<'_>>)> {
    // Neither byte occurs in UTF-8.
    const NUMBER: u8 = 0xfe;
    const STRING: u8 = 0xff;

    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut rest = Some(sql).filter(|sql| sql.len() <= SHAPE_BYTES && !sql.contains('\\'))?;
    let (mut shape, mut literals) = (Vec::with_capacity(sql.len()), Vec::new());
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '\'' | '"' => rest[1..].find(first)? + 2,
            _ if is_word(first) => rest.find(|it| !is_word(it)).unwrap_or(rest.len()),
            ' ' | '\t' | '\r' | '\n' | ',' | '.' | '*' | '=' | '(' | ')' | ';' => 1,
            _ => return None,
        };
        let token;
        (token, rest) = rest.split_at(len);
        match first {
            '\'' => {
                literals.push(Value::Str(Cow::Borrowed(&token[1..len - 1])));
                shape.push(STRING);
            }
            '0'..='9' => {
                literals.push(Value::Int(token.parse().ok()?));
                shape.push(NUMBER);
            }
            _ if is_word(first) && rest.starts_with('\'') => return None,
            _ => shape.extend_from_slice(token.as_bytes()),
        }
    }
    Some((shape, literals))
}
