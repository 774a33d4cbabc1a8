//! What is done to a logical plan while it is still DataFusion's.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinType, NullEquality, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Distinct, Expr, ExprFunctionExt, ExprSchemable, Filter, LogicalPlan, LogicalPlanBuilder,
    Volatility, WindowFrame, exists, ident, lit, when,
};
use datafusion::optimizer::Optimizer;

use crate::error::{Result, unsupported};

/// Lowering prunes columns and places limits itself. The other rules would put projections between
/// a scan and its join, where they keep the index from being shared, or split an aggregate in two.
const SKIPPED_RULES: [&str; 6] = [
    "optimize_projections",
    "push_down_limit",
    "common_sub_expression_eliminate",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
    "single_distinct_aggregation_to_group_by",
];

pub(super) fn optimise(query: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    if let Some(what) = first_unmaintainable(query)? {
        return unsupported(what);
    }
    let aliases = &state.execution_props().alias_generator;
    let plan = query
        .clone()
        .transform_up_with_subqueries(|plan| rank_distinct_on(plan, aliases))?;
    let plan = state
        .analyzer()
        .execute_and_check(plan.data, state.config_options(), |_, _| {})?;
    let plan = plan.transform_up_with_subqueries(|plan| spell_out_in(plan, aliases))?;
    let mut optimizer = Optimizer::new();
    optimizer
        .rules
        .retain(|rule| !SKIPPED_RULES.contains(&rule.name()));
    Ok(optimizer.optimize(plan.data, state, |_, _| {})?)
}

/// Finds what the optimiser would hide.
fn first_unmaintainable(query: &LogicalPlan) -> Result<Option<String>> {
    let mut found = None;
    query.apply_with_subqueries(|plan| {
        // DataFusion plans these as plain semi and anti joins, which miscount duplicates.
        if let LogicalPlan::Join(join) = plan
            && join.null_equality == NullEquality::NullEqualsNull
            && !matches!(*join.left, LogicalPlan::Distinct(_))
        {
            match join.join_type {
                JoinType::LeftSemi => found = Some("INTERSECT ALL".into()),
                JoinType::LeftAnti => found = Some("EXCEPT ALL".into()),
                _ => {}
            }
        }
        plan.apply_expressions(|expr| {
            expr.apply(|expr| {
                found = found.take().or_else(|| unrepeatable(expr));
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(found)
}

fn unrepeatable(expr: &Expr) -> Option<String> {
    let (name, volatility) = match expr {
        Expr::ScalarFunction(call) => (call.name(), call.func.signature().volatility),
        Expr::HigherOrderFunction(call) => (call.func.name(), call.func.signature().volatility),
        Expr::Placeholder(parameter) => return Some(format!("the parameter {}", parameter.id)),
        Expr::ScalarVariable(_, name) => return Some(format!("the variable {}", name.join("."))),
        _ => return None,
    };
    (volatility != Volatility::Immutable)
        .then(|| format!("{name}(), whose value changes while no row does"))
}

/// DISTINCT ON as `row_number() = 1`. DataFusion would take each column's first value separately,
/// and on a tie those could come from different rows.
fn rank_distinct_on(
    plan: LogicalPlan,
    aliases: &AliasGenerator,
) -> DataFusionResult<Transformed<LogicalPlan>> {
    let LogicalPlan::Distinct(Distinct::On(distinct)) = plan else {
        return Ok(Transformed::no(plan));
    };
    let order = distinct.sort_expr.unwrap_or_default();
    let place = aliases.next("__place");
    let number = row_number()
        .order_by(order.into_iter().skip(distinct.on_expr.len()).collect())
        .partition_by(distinct.on_expr)
        .window_frame(WindowFrame::new(None))
        .build()?;
    LogicalPlanBuilder::from(distinct.input)
        .window([number.alias(&place)])?
        .filter(ident(place).eq(lit(1u64)))?
        .project(distinct.select_expr)?
        .build()
        .map(Transformed::yes)
}

/// Writes `IN (subquery)` in terms of EXISTS wherever unknown differs from false. DataFusion's own
/// joins tell them apart only for a NOT IN that stands alone and is not correlated.
fn spell_out_in(
    plan: LogicalPlan,
    aliases: &AliasGenerator,
) -> DataFusionResult<Transformed<LogicalPlan>> {
    let is_in = |expr: &Expr| Ok(matches!(expr, Expr::InSubquery(_)));
    let filter = match plan {
        LogicalPlan::Filter(filter) if filter.predicate.exists(is_in)? => filter,
        plan => return Ok(Transformed::no(plan)),
    };
    let schema = filter.input.schema();
    let mut conditions = Vec::new();
    for condition in split_conjunction_owned(filter.predicate) {
        match condition {
            Expr::InSubquery(test) if test.negated => {
                let (found, unknown) = searches(&test, schema, aliases)?;
                conditions.extend([found].into_iter().chain(unknown).map(|search| !search));
            }
            Expr::InSubquery(_) => conditions.push(condition),
            _ => {
                let three_valued = condition.transform_up(|expr| {
                    let Expr::InSubquery(test) = expr else {
                        return Ok(Transformed::no(expr));
                    };
                    let (found, unknown) = searches(&test, schema, aliases)?;
                    let mut case = when(found, lit(!test.negated));
                    for search in unknown {
                        case = case.when(search, lit(ScalarValue::Boolean(None)));
                    }
                    case.otherwise(lit(test.negated)).map(Transformed::yes)
                });
                conditions.push(three_valued?.data);
            }
        }
    }
    let predicate = conjunction(conditions).unwrap_or(lit(true));
    Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(
        predicate,
        filter.input,
    )?)))
}

/// An EXISTS that finds the value, and those that find a reason why the answer is unknown.
fn searches(
    test: &InSubquery,
    outer: &DFSchema,
    aliases: &AliasGenerator,
) -> DataFusionResult<(Expr, Vec<Expr>)> {
    let value = test.expr.as_ref().clone().transform_up(|expr| {
        let Expr::Column(column) = expr else {
            return Ok(Transformed::no(expr));
        };
        let (_, field) = outer.qualified_field_from_column(&column)?;
        Ok(Transformed::yes(Expr::OuterReferenceColumn(
            field.clone(),
            column,
        )))
    });
    let value = value?.data;
    let list = &test.subquery.subquery;
    let search = |condition: &dyn Fn(Expr) -> Expr| -> DataFusionResult<Expr> {
        // An alias of its own, since the subquery may read the same table as the outer query.
        let list = LogicalPlanBuilder::from(list.clone()).alias(aliases.next("__in"))?;
        let item = Expr::Column(Column::from(list.schema().qualified_field(0)));
        Ok(exists(Arc::new(list.filter(condition(item))?.build()?)))
    };
    let mut unknown = Vec::new();
    if list.schema().field(0).is_nullable() {
        unknown.push(search(&Expr::is_null)?);
    }
    if test.expr.nullable(outer)? {
        unknown.push(search(&|_| value.clone().is_null())?);
    }
    Ok((search(&|item| value.clone().eq(item))?, unknown))
}
