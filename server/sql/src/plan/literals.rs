//! A number such as `0.1` is a double, and is the decimal that it spells where it meets one.
//!
//! DataFusion makes such numbers all doubles, which spoils exact arithmetic, or all decimals, which
//! casts each float column that is compared with one.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, cast, lit};
use datafusion::optimizer::AnalyzerRule;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, CastKind, ExactNumberInfo};

/// The decimal that some digits spell, with or without a point.
fn decimal_of(text: &str) -> Option<ScalarValue> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    let precision = digits.unsigned_abs().to_string().len().max(fraction.len());
    let fits = precision <= DECIMAL128_MAX_PRECISION.into();
    fits.then_some(ScalarValue::Decimal128(
        Some(digits),
        precision as u8,
        fraction.len() as i8,
    ))
}

/// A double prints as the shortest text that reads as it, which is how it was written.
fn exact(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Literal(ScalarValue::Float64(Some(number)), _) => decimal_of(&number.to_string()),
        Expr::Literal(ScalarValue::Int64(Some(number)), _) => decimal_of(&number.to_string()),
        _ => None,
    }
}

fn is_double(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(ScalarValue::Float64(_), _))
}

/// Makes a decimal of a number that has more digits than a double holds.
pub(crate) fn keep_digits(expr: &mut ast::Expr) {
    if let ast::Expr::Value(literal) = expr
        && let ast::Value::Number(text, _) = &literal.value
        && text.len() > f64::DIGITS as usize
        && text.parse::<u64>().is_err()
        && let Some(written @ ScalarValue::Decimal128(_, precision, scale)) = decimal_of(text)
        && text.parse().ok().and_then(|it: f64| exact(&lit(it))) != Some(written)
    {
        let digits = ExactNumberInfo::PrecisionAndScale(precision.into(), scale.into());
        *expr = ast::Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(ast::Expr::value(ast::Value::SingleQuotedString(
                text.clone(),
            ))),
            data_type: ast::DataType::Decimal(digits),
            array: false,
            format: None,
        };
    }
}

/// `0.06 + 0.01` is 0.07.
fn fold(RawBinaryExpr { op, left, right }: &RawBinaryExpr) -> Option<Expr> {
    let (left, right) = (exact(left)?, exact(right)?);
    let result = match op {
        BinaryOperator::Plus => left.add_checked(right),
        BinaryOperator::Minus => left.sub_checked(right),
        BinaryOperator::Multiply => left.mul_checked(right),
        _ => return None,
    };
    let text = result.ok()?.cast_to(&DataType::Utf8).ok()?;
    text.to_string().parse::<f64>().ok().map(lit)
}

#[derive(Debug)]
pub(crate) struct ExactOperands;

impl ExprPlanner for ExactOperands {
    fn plan_binary_op(
        &self,
        mut raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, NotEq, Plus};

        if (is_double(&raw.left) || is_double(&raw.right))
            && let Some(folded) = fold(&raw)
        {
            return Ok(PlannerResult::Planned(folded));
        }
        let compares = matches!(raw.op, Eq | NotEq | Lt | LtEq | Gt | GtEq);
        if compares || matches!(raw.op, Plus | Minus | Multiply | Modulo) {
            let meet = |float: &mut Expr, decimal: &mut Expr| {
                let has_type = |expr: &Expr, is: fn(&DataType) -> bool| {
                    expr.get_type(schema).is_ok_and(|it| is(&it))
                };
                if !(compares || is_double(float)) || !has_type(decimal, DataType::is_decimal) {
                    return;
                }
                match exact(float).filter(|_| is_double(float)) {
                    Some(number) => *float = lit(number),
                    None if has_type(float, DataType::is_floating) => {
                        *decimal = cast(std::mem::take(decimal), DataType::Float64);
                    }
                    None => {}
                }
            };
            meet(&mut raw.left, &mut raw.right);
            meet(&mut raw.right, &mut raw.left);
        }
        Ok(PlannerResult::Original(raw))
    }
}

/// Casts a written number to a decimal by its digits. It runs after type coercion.
#[derive(Debug)]
pub(crate) struct ExactCasts;

impl AnalyzerRule for ExactCasts {
    fn name(&self) -> &str {
        "exact_casts"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let by_digits = |mut expr: Expr| {
            if let Expr::Cast(cast) = &mut expr
                && cast.field.data_type().is_decimal()
                && let Expr::Literal(ScalarValue::Float64(Some(number)), _) = *cast.expr
            {
                *cast.expr = lit(number.to_string());
                return Ok(Transformed::yes(expr));
            }
            Ok(Transformed::no(expr))
        };
        let rewritten = plan.transform_up_with_subqueries(|plan| {
            let names = NamePreserver::new(&plan);
            plan.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr
                    .transform_up(by_digits)?
                    .update_data(|it| name.restore(it)))
            })
        });
        Ok(rewritten?.data)
    }
}
