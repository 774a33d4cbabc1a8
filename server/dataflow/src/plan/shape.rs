//! The key and the order of a plan's result, as places in its schema.

use datafusion::common::{Constraint, DFSchema, JoinType};
use datafusion::logical_expr::{Distinct, Expr, Join, LogicalPlan, SortExpr, Window};

use super::SortColumn;
use super::top::Top;
use crate::operator::Numbering;

/// Columns in which no two rows are equal, with nulls equal to each other.
pub(super) fn key(plan: &LogicalPlan) -> Option<Vec<usize>> {
    match plan {
        LogicalPlan::TableScan(scan) => scan.source.constraints()?.iter().find_map(|constraint| {
            let Constraint::PrimaryKey(key) = constraint else {
                return None;
            };
            let shown = |at: &usize| match &scan.projection {
                Some(columns) => columns.iter().position(|column| column == at),
                None => Some(*at),
            };
            key.iter().map(shown).collect()
        }),
        LogicalPlan::Aggregate(grouping) => {
            // Beside a key of the input, other groups add nothing, and may not be selected.
            let selected = |at| selected(&grouping.group_expr, grouping.input.schema(), at);
            let inherited =
                key(&grouping.input).and_then(|key| key.into_iter().map(selected).collect());
            inherited.or_else(|| Some((0..grouping.group_expr.len()).collect()))
        }
        LogicalPlan::Projection(projection) => {
            let selected = |at| selected(&projection.expr, projection.input.schema(), at);
            key(&projection.input)?.into_iter().map(selected).collect()
        }
        LogicalPlan::Filter(filter) => match &*filter.input {
            LogicalPlan::Window(window) => {
                key_of_top(window, &filter.predicate).or_else(|| key(&window.input))
            }
            input => key(input),
        },
        LogicalPlan::Join(join) => key_of_join(join),
        LogicalPlan::Sort(_) | LogicalPlan::Limit(_) | LogicalPlan::SubqueryAlias(_) => {
            key(plan.inputs()[0])
        }
        _ => None,
    }
}

/// With one row for each partition the partition is the key. Otherwise rows keep their own key
/// where they have one, so that a row which moves up is seen as the same row.
fn key_of_top(window: &Window, condition: &Expr) -> Option<Vec<usize>> {
    let top = Top::of(window, Some(condition)).ok()?;
    let partition = top.partition.iter().map(|expr| place(expr, &window.schema));
    let mut partition: Vec<_> = partition.collect::<Option<_>>()?;
    partition.sort_unstable();
    partition.dedup();
    if top.by == Numbering::RowNumber && top.limit == 1 {
        return Some(partition);
    }
    key(&window.input).or_else(|| {
        let number = top
            .numbers
            .iter()
            .position(|&number| number == Numbering::RowNumber)?;
        partition.push(window.input.schema().fields().len() + number);
        Some(partition)
    })
}

fn key_of_join(join: &Join) -> Option<Vec<usize>> {
    let (left, right) = (key(&join.left), key(&join.right));
    // If a side is joined on all of its key, each row of the other side has at most one match.
    let on_left = || {
        join.on
            .iter()
            .map(|(expr, _)| place(expr, join.left.schema()))
    };
    let on_right = || {
        join.on
            .iter()
            .map(|(_, expr)| place(expr, join.right.schema()))
    };
    let one_left = left
        .as_ref()
        .is_some_and(|key| key.iter().all(|&at| on_left().any(|on| on == Some(at))));
    let one_right = right
        .as_ref()
        .is_some_and(|key| key.iter().all(|&at| on_right().any(|on| on == Some(at))));
    let width = join.left.schema().fields().len();
    let shifted = right
        .clone()
        .map(|key| key.iter().map(|at| at + width).collect::<Vec<_>>());
    match join.join_type {
        JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => left,
        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => right,
        JoinType::Inner | JoinType::Left if one_right && left.is_some() => left,
        JoinType::Inner | JoinType::Right if one_left => shifted,
        JoinType::Inner | JoinType::Left | JoinType::Right => Some([left?, shifted?].concat()),
        // A row that is null in its key could be unmatched on each side.
        JoinType::Full => None,
    }
}

/// Takes the plan as it was written, from which no sort has been optimised away.
pub(super) fn order(plan: &LogicalPlan) -> Vec<SortColumn> {
    match plan {
        LogicalPlan::Sort(sort) => {
            sort_columns(&sort.expr, |expr| place(expr, sort.input.schema()))
        }
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            let sorts = distinct.sort_expr.as_deref().unwrap_or_default();
            let sorts = &sorts[..sorts.len().min(distinct.on_expr.len())];
            sort_columns(sorts, |expr| {
                distinct
                    .select_expr
                    .iter()
                    .position(|e| unaliased(e) == expr)
            })
        }
        LogicalPlan::Projection(projection) => {
            let kept = order(&projection.input).into_iter().map_while(|sort| {
                let column = selected(&projection.expr, projection.input.schema(), sort.column)?;
                Some(SortColumn { column, ..sort })
            });
            kept.collect()
        }
        LogicalPlan::Limit(_) | LogicalPlan::SubqueryAlias(_) => order(plan.inputs()[0]),
        _ => Vec::new(),
    }
}

fn sort_columns(sorts: &[SortExpr], place: impl Fn(&Expr) -> Option<usize>) -> Vec<SortColumn> {
    let columns = sorts.iter().map_while(|sort| {
        Some(SortColumn {
            column: place(&sort.expr)?,
            descending: !sort.asc,
        })
    });
    columns.collect()
}

/// Which of the expressions is just this column of the input.
fn selected(exprs: &[Expr], input: &DFSchema, column: usize) -> Option<usize> {
    exprs
        .iter()
        .position(|expr| place(expr, input) == Some(column))
}

fn place(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    schema.maybe_index_of_column(unaliased(expr).try_as_col()?)
}

fn unaliased(expr: &Expr) -> &Expr {
    match expr {
        Expr::Alias(alias) => unaliased(&alias.expr),
        other => other,
    }
}
