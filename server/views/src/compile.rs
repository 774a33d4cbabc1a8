//! From a query to a dataflow's plan, and from that to the shape of the view's table.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use ticktable::{SortColumn, Table, TableSpec, type_name};
use ticktable_dataflow::Plan;
use ticktable_sql::{Error, ErrorKind, Result, Session};
use tokio::runtime::{Builder, Runtime};

use crate::errors::{no_thread, refusal};

/// Planning is asynchronous, though it never waits.
pub(crate) fn runtime() -> Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_time().build();
    runtime.map_err(no_thread)
}

/// Plans a view's query. One that has a table already gives just that table's columns, so a
/// source may gain columns under a `SELECT *`.
pub(crate) async fn query(session: &Session, text: &str, table: Option<&Table>) -> Result<Plan> {
    let mut query = session.plan_view(text).await?;
    if let Some(table) = table {
        query = with_columns(query, &*table.schema()?)?;
    }
    plan(&query, &session.state()?)
}

pub(crate) fn plan(query: &LogicalPlan, state: &SessionState) -> Result<Plan> {
    Plan::new(query, state, &|scan| Ok(scan.table_name.table().into())).map_err(refusal)
}

fn with_columns(query: LogicalPlan, schema: &Schema) -> Result<LogicalPlan> {
    let given = query.schema().columns();
    let wanted = schema.fields().iter().map(|field| {
        let column = given.iter().find(|column| column.name == *field.name());
        let missing = || unfit(format!("its query gives no column {:?}", field.name()));
        column.cloned().ok_or_else(missing)
    });
    let wanted = wanted.collect::<Result<Vec<_>>>()?;
    if wanted == given {
        return Ok(query);
    }
    let columns = wanted.into_iter().map(Expr::Column);
    Ok(LogicalPlanBuilder::from(query).project(columns)?.build()?)
}

/// The columns that tell the rows of a plan apart, if any are known to.
pub(crate) fn key(plan: &Plan) -> Vec<String> {
    let name = |&column: &usize| plan.schema().field(column).name().clone();
    plan.key().unwrap_or_default().iter().map(name).collect()
}

/// The table for a plan's rows. With no key it is sorted by all that can be, since that is how a
/// row is found when it has to go.
pub(crate) fn table_spec(plan: &Plan, key: Vec<String>) -> Result<TableSpec> {
    let fields = plan.schema().fields();
    let asked = plan.order().iter().map(|it| (it.column, it.descending));
    let rest = (0..fields.len()).filter(|_| key.is_empty());
    let mut order: Vec<SortColumn> = Vec::new();
    for (column, descending) in asked.chain(rest.map(|column| (column, false))) {
        let (name, data_type) = (fields[column].name().clone(), fields[column].data_type());
        if has_order(data_type) && order.iter().all(|it| it.name != name) {
            order.push(SortColumn::new(name, descending));
        }
    }
    if key.is_empty() && order.is_empty() {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "a view with no key needs a column that has an order, such as a number or a string",
        ));
    }
    let spec = TableSpec::new(plan.schema().clone()).order_by(order);
    Ok(spec.nullable_key(!key.is_empty()).key(key))
}

fn has_order(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => has_order(values),
        DataType::RunEndEncoded(_, values) => has_order(values.data_type()),
        DataType::Null | DataType::Interval(_) => false,
        _ => !data_type.is_nested(),
    }
}

/// Refuses a table that cannot hold the rows of the plan as it is now.
pub(crate) fn require_fit(table: &Table, plan: &Plan) -> Result<()> {
    for (has, needs) in table.schema()?.fields().iter().zip(plan.schema().fields()) {
        if has.data_type() != needs.data_type() {
            return Err(unfit(format!(
                "its query now gives column {:?} as {}, not {}",
                has.name(),
                type_name(needs.data_type()),
                type_name(has.data_type())
            )));
        }
    }
    let has = table.key()?;
    let is_unique = plan.key().is_some() && key(plan).iter().all(|column| has.contains(column));
    if !has.is_empty() && !is_unique {
        return Err(unfit(format!("{has:?} is no longer a key of its query")));
    }
    if table.settings()?.keep_for.is_some() {
        return Err(unfit("its table has keep_for set, and so would lose rows"));
    }
    Ok(())
}

fn unfit(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::ViewFailed, reason)
}
