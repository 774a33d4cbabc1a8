//! ORDER BY with LIMIT, and ranking windows with a bound.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::WindowFunctionParams;
use datafusion::logical_expr::{
    BinaryExpr, Expr, FetchType, Limit, LogicalPlan, Operator, SkipType, Sort, SortExpr, Window,
};

use super::lower::{Lowered, Lowering, Wanted, read_by};
use super::relation::{Relation, column, schema_of};
use crate::codec::{Codec, Role};
use crate::error::{Result, unsupported};
use crate::node::Node;
use crate::operator::{Numbering, Ranking};

/// The rows of each partition whose number is past `skip` and at most `limit`.
pub(super) struct Top<'p> {
    pub partition: &'p [Expr],
    order: &'p [SortExpr],
    pub by: Numbering,
    skip: u64,
    pub limit: u64,
    /// One for each expression of the window.
    pub numbers: Vec<Numbering>,
}

impl<'p> Top<'p> {
    /// What `condition`, the filter just above a window, leaves of it.
    pub fn of(window: &'p Window, condition: Option<&Expr>) -> Result<Self> {
        let calls = window
            .window_expr
            .iter()
            .map(ranking)
            .collect::<Result<Vec<_>>>()?;
        let first_number = window.input.schema().fields().len();
        let bounded = calls.iter().enumerate().find_map(|(at, &(by, params))| {
            let is_number = |expr: &Expr| {
                let place = expr
                    .try_as_col()
                    .and_then(|name| window.schema.maybe_index_of_column(name));
                place == Some(first_number + at)
            };
            Some((by, params, upper_bound(condition?, &is_number)?))
        });
        let Some((by, params, limit)) = bounded else {
            return unsupported(
                "row_number(), rank() or dense_rank() with no upper bound, such as QUALIFY rank <= 10",
            );
        };
        let (partition, order) = (&params.partition_by[..], &params.order_by[..]);
        let differs = |other: &WindowFunctionParams| {
            other.partition_by != partition || other.order_by != order
        };
        if calls.iter().any(|(_, other)| differs(other))
            || matches!(*window.input, LogicalPlan::Window(_))
        {
            return unsupported("several different windows in one SELECT");
        }
        let numbers = calls.iter().map(|(number, _)| *number).collect();
        Ok(Self {
            partition,
            order,
            by,
            skip: 0,
            limit,
            numbers,
        })
    }

    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.partition
            .iter()
            .chain(self.order.iter().map(|sort| &sort.expr))
    }
}

fn ranking(expr: &Expr) -> Result<(Numbering, &WindowFunctionParams)> {
    match expr {
        Expr::Alias(alias) => ranking(&alias.expr),
        Expr::WindowFunction(call) => match call.fun.name() {
            "row_number" => Ok((Numbering::RowNumber, &call.params)),
            "rank" => Ok((Numbering::Rank, &call.params)),
            "dense_rank" => Ok((Numbering::DenseRank, &call.params)),
            name => unsupported(format!("the window function {name}()")),
        },
        other => unsupported(format!("{other} as a window function")),
    }
}

/// The greatest number for which the condition can hold, if that is plain from its form.
fn upper_bound(condition: &Expr, is_number: &dyn Fn(&Expr) -> bool) -> Option<u64> {
    let constant = |expr: &Expr| match expr.as_literal()? {
        ScalarValue::UInt64(value) => *value,
        _ => None,
    };
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let bounds = || [left, right].map(|side| upper_bound(side, is_number));
            let (op, bound) = match op {
                Operator::And => return bounds().into_iter().flatten().min(),
                Operator::Or => return bounds().into_iter().try_fold(0, |a, b| Some(b?.max(a))),
                _ if is_number(left) => (*op, constant(right)?),
                _ if is_number(right) => (op.swap()?, constant(left)?),
                _ => return None,
            };
            match op {
                Operator::Eq | Operator::LtEq => Some(bound),
                Operator::Lt => Some(bound.saturating_sub(1)),
                _ => None,
            }
        }
        Expr::InList(test) if !test.negated && is_number(&test.expr) => test
            .list
            .iter()
            .try_fold(0, |most, item| Some(constant(item)?.max(most))),
        _ => None,
    }
}

pub(super) fn sort_options(sort: &SortExpr) -> SortOptions {
    SortOptions::new(!sort.asc, sort.nulls_first)
}

impl<'a> Lowering<'a> {
    pub fn window(
        &self,
        window: &Window,
        condition: Option<&Expr>,
        wanted: &Wanted,
    ) -> Result<Lowered<'a>> {
        let top = Top::of(window, condition)?;
        let width = window.input.schema().fields().len();
        let values = wanted.range(..width).copied().collect();
        let mut input = self.lower(
            &window.input,
            &(&values | &read_by(window.input.schema(), top.exprs())),
        )?;
        let (rows, fields) = self.top(&mut input, &top, &values)?;
        let given = values
            .into_iter()
            .chain(width..width + top.numbers.len())
            .collect();
        Ok(Lowered::new(rows, &window.schema, &given, &fields))
    }

    pub fn limit(&self, limit: &Limit, wanted: &Wanted) -> Result<Lowered<'a>> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return unsupported("a LIMIT or OFFSET that is not a constant");
        };
        match &*limit.input {
            LogicalPlan::Sort(sort) => {
                let end = fetch.map(|fetch| fetch.saturating_add(skip));
                self.sort(sort, skip, end.into_iter().chain(sort.fetch).min(), wanted)
            }
            LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) => {
                let beneath = limit.input.as_ref().clone().map_children(|input| {
                    let input = Arc::new(input);
                    Ok(Transformed::yes(LogicalPlan::Limit(Limit {
                        input,
                        ..limit.clone()
                    })))
                });
                self.lower(&beneath?.data, wanted)
            }
            input => match super::shape::key(input) {
                // At most one row, so there is no doubt about which.
                Some(key) if key.is_empty() && skip == 0 && fetch != Some(0) => {
                    self.lower(input, wanted)
                }
                _ => unsupported("LIMIT or OFFSET without ORDER BY"),
            },
        }
    }

    /// The rows from `skip` up to `end`. Putting them in order is left to whoever stores them.
    pub fn sort(
        &self,
        sort: &Sort,
        skip: usize,
        end: Option<usize>,
        wanted: &Wanted,
    ) -> Result<Lowered<'a>> {
        if skip == 0 && end.is_none() {
            return self.lower(&sort.input, wanted);
        }
        let (skip, limit) = end.map_or((0, skip), |end| (skip, end));
        let top = Top {
            partition: &[],
            order: &sort.expr,
            by: Numbering::RowNumber,
            skip: skip as u64,
            limit: limit as u64,
            numbers: Vec::new(),
        };
        let mut input = self.lower(
            &sort.input,
            &(wanted | &read_by(sort.input.schema(), top.exprs())),
        )?;
        let (mut rows, fields) = self.top(&mut input, &top, wanted)?;
        if end.is_none() {
            let exprs: Vec<_> = input.fields(wanted).iter().map(column).collect();
            let parts = [input.rows.project_as(&exprs, &fields)?, rows.negate()];
            rows = Relation::union(self.context, &parts, &fields)?;
        }
        Ok(Lowered::new(rows, sort.input.schema(), wanted, &fields))
    }

    /// Gives the rows and their fields: one for each of `values`, and then for each number.
    fn top(
        &self,
        input: &mut Lowered<'a>,
        top: &Top,
        values: &Wanted,
    ) -> Result<(Relation<'a>, Vec<FieldRef>)> {
        let mut exprs = self.bind(input, top.exprs())?;
        exprs.extend(input.fields(values).iter().map(column));
        let rows = input.rows.project(&exprs)?;
        let (partition, rest) = rows.fields.split_at(top.partition.len());
        let (order, value) = rest.split_at(top.order.len());
        let numbers = top
            .numbers
            .iter()
            .map(|_| self.context.new_column(DataType::UInt64));
        let fields: Vec<_> = value.iter().cloned().chain(numbers).collect();
        let ranking = Ranking {
            partition: Codec::keys(partition)?,
            order: Codec::new(
                order,
                top.order.iter().map(sort_options).map(Role::Compared),
            )?,
            value: Codec::values(value)?,
            by: top.by,
            limit: top.limit,
            skip: top.skip,
            numbers: top.numbers.clone(),
            schema: schema_of(&fields),
        };
        let node = Node::Rank(rows.exchange(partition.len())?, Arc::new(ranking));
        Ok((Relation::new(self.context, node, fields.clone()), fields))
    }
}
