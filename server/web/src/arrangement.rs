//! Sorting and filtering a ticking table, as a temporary view.
//!
//! The view's plan is put together from values, so no column's name and no filter's text is ever
//! read as SQL.

use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator};
use datafusion::logical_expr::{binary_expr, cast as cast_to, ident, lit};
use datafusion::sql::sqlparser::ast::Ident;
use serde::Deserialize;
use ticktable::{Table, type_name};
use ticktable_barrage::Error::SchemaChanged;
use ticktable_barrage::{Frame, Request, RequestKind, cast, plain, read_text};
use ticktable_hub::{Hub, Refusal, Result};
use ticktable_sql::{Error, ErrorKind};
use ticktable_views::TemporaryView;

/// Filters and sort columns together.
const ARRANGEMENT_TERMS: usize = 64;
const LOOK_FOR_FAILURE_EVERY: Duration = Duration::from_secs(1);

/// Part of a WebSocket's first message.
#[derive(Deserialize)]
pub struct Arrangement {
    #[serde(default)]
    order_by: Vec<SortColumn>,
    #[serde(default)]
    filters: Vec<Filter>,
}

#[derive(Deserialize)]
struct SortColumn {
    name: String,
    #[serde(default)]
    descending: bool,
}

#[derive(Deserialize)]
struct Filter {
    column: String,
    test: String,
    value: Option<String>,
}

impl Arrangement {
    pub fn is_empty(&self) -> bool {
        self.order_by.is_empty() && self.filters.is_empty()
    }

    /// The view of the table that an exchange's first frame asks for.
    pub async fn view(&self, hub: &Hub, first: &Frame) -> Result<TemporaryView> {
        let request = Request::decode(&first.app_metadata)?;
        let request = request.filter(|it| it.kind != RequestKind::Publication);
        let request = request.ok_or_else(|| {
            Refusal::Invalid("only a snapshot or a subscription can be sorted or filtered".into())
        })?;
        let _slot = hub.stream_slot()?;
        let table = hub.table(&request.ticket, None).await?;
        Ok(hub.views().temporary(self.plan(hub, &table).await?).await?)
    }

    /// A sorted table keeps its own order unless it is given another.
    async fn plan(&self, hub: &Hub, table: &Table) -> Result<LogicalPlan> {
        if self.order_by.len() + self.filters.len() > ARRANGEMENT_TERMS {
            return Err(Refusal::TooLarge(format!(
                "the limit is {ARRANGEMENT_TERMS} filters and sort columns together"
            )));
        }
        let (schema, own_order) = (table.schema()?, table.order_by()?);
        let field = |name: &str| {
            schema.field_with_name(name).map_err(|_| {
                let cause = format!("table {:?} has no column {name:?}", table.name());
                Refusal::from(ticktable::Error::NotFound(cause))
            })
        };
        let tests = self.filters.iter().map(|it| it.expr(field(&it.column)?));
        let tests: Vec<Expr> = tests.collect::<Result<_>>()?;
        let sort = |name: &str, descending: bool| match field(name)? {
            field if field.data_type().is_nested() => Err(unfit(field, "be sorted")),
            _ => Ok(ident(name).sort(!descending, false)),
        };
        let order: Result<Vec<_>> = match &self.order_by[..] {
            [] => own_order
                .iter()
                .map(|it| sort(&it.name, it.descending))
                .collect(),
            asked => asked
                .iter()
                .map(|it| sort(&it.name, it.descending))
                .collect(),
        };
        let order = order?;

        let everything = format!("SELECT * FROM {}", Ident::with_quote('"', table.name()));
        let mut plan =
            LogicalPlanBuilder::from(hub.sql_session(None).plan_view(&everything).await?);
        if let Some(test) = tests.into_iter().reduce(Expr::and) {
            plan = plan.filter(test).map_err(Error::from)?;
        }
        if !order.is_empty() {
            plan = plan.sort(order).map_err(Error::from)?;
        }
        Ok(plan.build().map_err(Error::from)?)
    }
}

/// Waits until the view stops following its table, as it does when memory runs out.
pub async fn failure(view: &TemporaryView) -> Refusal {
    loop {
        if let Some(cause) = view.error() {
            return Error::new(ErrorKind::ViewFailed, cause).into();
        }
        tokio::time::sleep(LOOK_FOR_FAILURE_EVERY).await;
    }
}

/// A view is dropped when its table's columns change. If the table itself has gone, the client
/// learns so when it subscribes again.
pub fn in_terms_of_its_table(refusal: Refusal) -> Refusal {
    match refusal.code() {
        "Dropped" => SchemaChanged("the table changed; subscribe again".into()).into(),
        _ => refusal,
    }
}

impl Filter {
    fn expr(&self, field: &Field) -> Result<Expr> {
        let (column, data_type) = (ident(field.name()), plain(field.data_type()));
        let operator = match self.test.as_str() {
            "is null" => return Ok(column.is_null()),
            "is not null" => return Ok(column.is_not_null()),
            "contains" if data_type.is_string() => {
                let pattern = format!("%{}%", without_wildcards(self.value()?));
                return Ok(cast_to(column, data_type).ilike(lit(pattern)));
            }
            "contains" => return Err(unfit(field, "be searched for text")),
            "=" => Operator::Eq,
            "!=" => Operator::NotEq,
            "<" => Operator::Lt,
            "<=" => Operator::LtEq,
            ">" => Operator::Gt,
            ">=" => Operator::GtEq,
            other => return Err(Refusal::Invalid(format!("{other:?} is not a test"))),
        };
        if data_type.is_nested() || data_type.is_binary() {
            return Err(unfit(field, "be compared"));
        }
        let value = exact_value(field.name(), &data_type, self.value()?)?;
        Ok(binary_expr(
            cast_to(column, data_type),
            operator,
            lit(value),
        ))
    }

    fn value(&self) -> Result<&str> {
        let missing = || Refusal::Invalid(format!("the test {:?} needs a value", self.test));
        self.value.as_deref().ok_or_else(missing)
    }
}

fn without_wildcards(text: &str) -> String {
    let text = text.replace('\\', r"\\");
    text.replace('%', r"\%").replace('_', r"\_")
}

/// Rounding would make `= 1.234` find 1.23. A time with no zone is UTC, as the grid shows it.
fn exact_value(name: &str, data_type: &DataType, text: &str) -> Result<ScalarValue> {
    let read_as = match data_type {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        other => other.clone(),
    };
    let finest = read_text(
        &Field::new(name, read_as, true),
        &StringArray::from(vec![text]),
    )?;
    let loses_nothing = |it: &ArrayRef| cast(it, finest.data_type()).is_ok_and(|it| *it == *finest);
    let value = cast(&finest, data_type).ok().filter(loses_nothing);
    let value = value.and_then(|it| ScalarValue::try_from_array(&it, 0).ok());
    value.ok_or_else(|| {
        let data_type = type_name(data_type);
        Refusal::Invalid(format!(
            "column {name:?}: {text:?} is not a value of type {data_type}"
        ))
    })
}

fn unfit(field: &Field, to: &str) -> Refusal {
    let (name, data_type) = (field.name(), type_name(field.data_type()));
    Refusal::Invalid(format!(
        "column {name:?} has type {data_type}, so it cannot {to}"
    ))
}
