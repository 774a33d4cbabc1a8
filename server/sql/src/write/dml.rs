//! Planning INSERT, UPDATE, DELETE and TRUNCATE. Each becomes queries that find what to write.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{FromTable, Statement, TableObject, UpdateTableFromKind};

use super::queries::Queries;
use crate::error::{Result, refuse};
use crate::output::Command;
use crate::plan::Planner;
use crate::read::provider::StoreTable;

// No table of a store has a name that starts with a dot.
pub(super) const TARGET: &str = ".target";
pub(super) const INCOMING: &str = ".incoming";
pub(super) const EXISTING: &str = ".existing";
pub(super) const WRITTEN: &str = ".written";

pub(crate) struct Write {
    pub command: Command,
    pub(super) target: Arc<StoreTable>,
    /// The target's columns, all nullable.
    pub(super) row: SchemaRef,
    pub(super) step: Step,
    /// Reads [`WRITTEN`].
    pub returning: Option<LogicalPlan>,
}

pub(super) enum Step {
    Insert {
        source: LogicalPlan,
        columns: Vec<usize>,
        on_conflict: OnConflict,
    },
    Update(Matches),
    Delete(Matches),
    Truncate,
}

pub(super) enum OnConflict {
    Fail,
    Skip,
    /// Reads [`INCOMING`] and [`EXISTING`].
    Update(Box<Matches>),
}

/// A query for rows of the target. It gives each one's key, or else its position, and then the
/// whole row as it is to be, if that is needed.
pub(super) struct Matches {
    pub plan: LogicalPlan,
    /// A join may give a row several times.
    pub may_repeat: bool,
    pub changes_key: bool,
}

impl Write {
    pub async fn plan(planner: &mut Planner<'_>, statement: Statement) -> Result<Self> {
        match statement {
            Statement::Insert(it)
                if it.or.is_none()
                    && !(it.ignore || it.overwrite || it.replace_into)
                    && it.partitioned.is_none() =>
            {
                let TableObject::TableName(name) = &it.table else {
                    refuse!(Unsupported, "INSERT needs the name of a table");
                };
                let mut queries = Queries::new(planner, name, it.table_alias.map(|it| it.alias))?;
                let step = queries.insert(&it.columns, it.source, it.on).await?;
                queries.finish(Command::Insert, step, it.returning).await
            }
            Statement::Update(it)
                if it.or.is_none() && it.limit.is_none() && it.order_by.is_empty() =>
            {
                let mut queries = Queries::about(planner, &[it.table])?;
                let others = it.from.map(
                    |(UpdateTableFromKind::BeforeSet(it) | UpdateTableFromKind::AfterSet(it))| it,
                );
                let from = queries.target_and(others.unwrap_or_default());
                let matches = queries
                    .matches(Some(it.assignments), from, it.selection)
                    .await?;
                queries
                    .finish(Command::Update, Step::Update(matches), it.returning)
                    .await
            }
            Statement::Delete(it)
                if it.tables.is_empty() && it.limit.is_none() && it.order_by.is_empty() =>
            {
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) =
                    &it.from;
                let mut queries = Queries::about(planner, tables)?;
                let from = queries.target_and(it.using.unwrap_or_default());
                let unchanged = it.returning.as_ref().map(|_| Vec::new());
                let matches = queries.matches(unchanged, from, it.selection).await?;
                queries
                    .finish(Command::Delete, Step::Delete(matches), it.returning)
                    .await
            }
            Statement::Truncate(it) if it.table_names.len() == 1 && it.partitions.is_none() => {
                let queries = Queries::new(planner, &it.table_names[0].name, None)?;
                queries
                    .finish(Command::Truncate, Step::Truncate, None)
                    .await
            }
            _ => refuse!(
                Unsupported,
                "a write takes one table, and no LIMIT, ORDER BY, PARTITION, OVERWRITE, IGNORE or \
                 REPLACE"
            ),
        }
    }
}
