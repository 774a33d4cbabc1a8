//! Where DataFusion's joins would give wrong rows, given nulls or duplicates.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, NullEquality, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, ExprSchemable, Filter, Join, LogicalPlan, LogicalPlanBuilder, exists,
    ident, lit, when,
};
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{AnalyzerRule, ApplyOrder, OptimizerConfig, OptimizerRule};

/// Takes the place of DataFusion's rule, but leaves IS NOT DISTINCT FROM to [`optimise`]. A join
/// has one rule for nulls in all its keys, and other rules move keys from join to join.
#[derive(Debug)]
pub(crate) struct KeysOfEquals;

impl OptimizerRule for KeysOfEquals {
    fn name(&self) -> &str {
        "extract_equijoin_predicate"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        ExtractEquijoinPredicate::new().apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let was_keyless = matches!(&plan, LogicalPlan::Join(join) if join.on.is_empty());
        let before = was_keyless.then(|| plan.clone());
        let after = ExtractEquijoinPredicate::new().rewrite(plan, config)?;
        Ok(match (before, &after.data) {
            (Some(before), LogicalPlan::Join(join)) if matches_nulls(join) => {
                Transformed::no(before)
            }
            _ => after,
        })
    }
}

fn matches_nulls(join: &Join) -> bool {
    join.null_equality == NullEquality::NullEqualsNull
}

pub(crate) fn optimise(plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let plan = state
        .optimize(plan)?
        .transform_up_with_subqueries(|node| match &node {
            LogicalPlan::Join(join) if join.on.is_empty() => {
                ExtractEquijoinPredicate::new().rewrite(node, state)
            }
            _ => Ok(Transformed::no(node)),
        });
    Ok(plan?.data)
}

/// Mends IN, INTERSECT ALL and EXCEPT ALL before they are optimised.
#[derive(Debug)]
pub(crate) struct ExactSemiJoins;

impl AnalyzerRule for ExactSemiJoins {
    fn name(&self) -> &str {
        "exact_semi_joins"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let aliases = AliasGenerator::new();
        let is_in = |expr: &Expr| Ok(matches!(expr, Expr::InSubquery(_)));
        let plan = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Filter(filter) if filter.predicate.exists(is_in)? => {
                with_unknowns(filter, &aliases).map(Transformed::yes)
            }
            LogicalPlan::Join(join)
                if matches_nulls(&join)
                    && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                    && !matches!(*join.left, LogicalPlan::Distinct(_)) =>
            {
                copy_for_copy(join, &aliases).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(plan?.data)
    }
}

/// Numbers the copies of a row on both sides, so that each matches one copy and not all.
fn copy_for_copy(mut join: Join, aliases: &AliasGenerator) -> Result<LogicalPlan> {
    let numbered = |side: Arc<LogicalPlan>, row: Vec<Expr>| -> Result<_> {
        let name = aliases.next("__copy");
        let number = row_number().partition_by(row).build()?.alias(&name);
        Ok((
            Arc::new(LogicalPlanBuilder::from(side).window([number])?.build()?),
            ident(name),
        ))
    };
    let (left_row, right_row): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
    let (left, left_number) = numbered(join.left, left_row)?;
    let (right, right_number) = numbered(join.right, right_row)?;
    join.on.push((left_number, right_number));
    let (kind, constraint) = (join.join_type, join.join_constraint);
    let counted = Join::try_new(
        left,
        right,
        join.on,
        join.filter,
        kind,
        constraint,
        join.null_equality,
        false,
    )?;
    let columns = join.schema.columns().into_iter().map(Expr::Column);
    LogicalPlanBuilder::from(LogicalPlan::Join(counted))
        .project(columns)?
        .build()
}

/// DataFusion takes an unknown IN for false. That does no harm to one that is a whole condition,
/// and it has a join of its own for such a NOT IN that is not correlated.
fn with_unknowns(filter: Filter, aliases: &AliasGenerator) -> Result<LogicalPlan> {
    let schema = filter.input.schema();
    let mend = |condition: Expr| match &condition {
        Expr::InSubquery(it) if !it.negated || it.subquery.outer_ref_columns.is_empty() => {
            Ok(condition)
        }
        _ => Ok(condition
            .transform_up(|expr| match expr {
                Expr::InSubquery(test) => three_valued(test, schema, aliases).map(Transformed::yes),
                other => Ok(Transformed::no(other)),
            })?
            .data),
    };
    let conditions = split_conjunction_owned(filter.predicate)
        .into_iter()
        .map(mend);
    let predicate = conjunction(conditions.collect::<Result<Vec<_>>>()?).unwrap_or(lit(true));
    Filter::try_new(predicate, filter.input).map(LogicalPlan::Filter)
}

fn three_valued(test: InSubquery, outer: &DFSchema, aliases: &AliasGenerator) -> Result<Expr> {
    let (list, value) = (&test.subquery.subquery, &*test.expr);
    let has_item = |is_null: bool| -> Result<Expr> {
        let name = aliases.next("__item");
        let item = Expr::Column(Column::from(list.schema().qualified_field(0)));
        let mut items = LogicalPlanBuilder::from(list.clone()).project([item.alias(&name)])?;
        if is_null {
            items = items.filter(ident(name).is_null())?;
        }
        if test.subquery.outer_ref_columns.is_empty() {
            // It is joined to every row.
            items = items.limit(0, Some(1))?;
        }
        Ok(exists(Arc::new(items.build()?)))
    };
    let found = Expr::InSubquery(InSubquery {
        negated: false,
        ..test.clone()
    });
    let (mut case, unknown) = (
        when(found, lit(!test.negated)),
        lit(ScalarValue::Boolean(None)),
    );
    if list.schema().field(0).is_nullable() {
        case = case.when(has_item(true)?, unknown.clone());
    }
    if value.nullable(outer)? {
        case = case.when(value.clone().is_null().and(has_item(false)?), unknown);
    }
    case.otherwise(lit(test.negated))
}
