//! The plan of a live view.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::Statement;

use super::Planner;
use crate::error::{Result, refuse};
use crate::parse::parse_one;
use crate::read::provider::StoreTable;
use crate::session::Session;

/// The source of each scan tells its table's key, but the plan was made without knowing it.
pub(crate) async fn plan_view(session: &Session, sql: &str) -> Result<LogicalPlan> {
    let statement @ Statement::Query(_) = parse_one(sql)? else {
        refuse!(Invalid, "a view is defined by a SELECT");
    };
    let mut planner = Planner::new(session, Vec::new())?;
    let plan = planner.plan(statement, None).await?;
    if !planner.parameters.is_empty() {
        refuse!(Unsupported, "a live view cannot have parameters");
    }
    let with_keys = plan.transform_down_with_subqueries(|node| match node {
        LogicalPlan::RecursiveQuery(_) => {
            refuse!(Unsupported, "a live view cannot maintain a recursive query")
        }
        LogicalPlan::TableScan(mut scan) => {
            let Some(table) = planner.tables.iter().find(|it| it.is_read_by(&scan)) else {
                refuse!(
                    Unsupported,
                    "a live view cannot maintain a scan of {}, which is no table of the store",
                    scan.table_name
                );
            };
            scan.source = provider_as_source(Arc::new(StoreTable::clone(table).declaring_key()));
            Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(with_keys?.data)
}
