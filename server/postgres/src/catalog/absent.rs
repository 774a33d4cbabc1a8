//! The hardest questions of clients are about features that ticktable does not have, and need not
//! be planned to be answered.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, JoinOperator, Query, Select, SelectItem, SetExpr, Statement,
    TableFactor,
};

use super::rewrite::{catalog_relation, is_aggregate};

const EMPTY: [&str; 8] = [
    "pg_attrdef",
    "pg_collation",
    "pg_inherits",
    "pg_policy",
    "pg_publication",
    "pg_rewrite",
    "pg_statistic_ext",
    "pg_trigger",
];

/// If a query can have no rows, a simple one with its columns.
pub fn without_rows(query: &Query) -> Option<Statement> {
    let columns = first_if_all_empty(&query.body)?
        .projection
        .iter()
        .enumerate();
    let columns = columns.map(|(index, item)| match item {
        SelectItem::ExprWithAlias { alias, .. }
        | SelectItem::UnnamedExpr(Expr::Identifier(alias)) => Some(alias.to_string()),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => {
            parts.last().map(Ident::to_string)
        }
        SelectItem::UnnamedExpr(_) => Some(format!("column_{index}")),
        _ => None,
    });
    let columns = columns.map(|name| Some(format!("NULL::text AS {}", name?)));
    let columns = columns.collect::<Option<Vec<_>>>()?.join(", ");
    ticktable_sql::parse(&format!("SELECT {columns} WHERE false"))
        .ok()?
        .pop()
}

fn first_if_all_empty(body: &SetExpr) -> Option<&Select> {
    match body {
        SetExpr::Select(select) => Some(&**select).filter(|it| is_empty(it)),
        SetExpr::SetOperation { left, right, .. } => {
            first_if_all_empty(right).and(first_if_all_empty(left))
        }
        _ => None,
    }
}

fn is_empty(select: &Select) -> bool {
    let starts_empty = select.from.iter().any(|from| {
        let keeps_others = |it: &JoinOperator| {
            matches!(
                it,
                JoinOperator::Right(_) | JoinOperator::RightOuter(_) | JoinOperator::FullOuter(_)
            )
        };
        matches!(&from.relation, TableFactor::Table { name, .. }
            if catalog_relation(name).is_some_and(|it| EMPTY.contains(&it.as_str())))
            && !from.joins.iter().any(|it| keeps_others(&it.join_operator))
    });
    !is_aggregate(select)
        && (starts_empty || select.selection.as_ref().is_some_and(wants_foreign_key))
}

fn wants_foreign_key(condition: &Expr) -> bool {
    match condition {
        Expr::BinaryOp {
            left,
            op: BinaryOperator::And,
            right,
        } => wants_foreign_key(left) || wants_foreign_key(right),
        Expr::BinaryOp {
            left,
            op: BinaryOperator::Eq,
            right,
        } => left.to_string().ends_with("contype") && right.to_string() == "'f'",
        _ => false,
    }
}
