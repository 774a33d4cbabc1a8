//! The names of a result's columns. Programs ask for `count`, where DataFusion says `count(*)`.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{Expr, Ident, Select, SelectItem, SetExpr, Statement};

use crate::request::folded;

/// The name of each column of a query, where it differs from the engine's. It ends at a `*`, which
/// hides their positions. An expression that is selected twice gets an alias, as the engine needs.
pub fn name_columns(statement: &mut Statement) -> Vec<Option<String>> {
    let Statement::Query(query) = statement else {
        return Vec::new();
    };
    let Some(select) = first_select(&mut query.body) else {
        return Vec::new();
    };
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for (index, item) in select.projection.iter_mut().enumerate() {
        let (expr, name, spelling) = match &*item {
            SelectItem::UnnamedExpr(expr) => (expr, name_of(expr), uncast(expr).to_string()),
            SelectItem::ExprWithAlias { expr, alias } => {
                (expr, Some(folded(alias)), alias.to_string())
            }
            _ => break,
        };
        let is_named = matches!(
            item,
            SelectItem::ExprWithAlias { .. }
                | SelectItem::UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_))
        );
        let is_first = seen.insert(spelling);
        names.push((!is_named || !is_first).then(|| name.unwrap_or("?column?".into())));
        if !is_first {
            let (expr, alias) = (expr.clone(), Ident::new(format!("__column_{index}")));
            *item = SelectItem::ExprWithAlias { expr, alias };
        }
    }
    names
}

/// To the engine, a cast has the name of its operand.
fn uncast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast { expr, .. } | Expr::Nested(expr) => uncast(expr),
        other => other,
    }
}

fn first_select(body: &mut SetExpr) -> Option<&mut Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::Query(query) => first_select(&mut query.body),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

fn name_of(expr: &Expr) -> Option<String> {
    match uncast(expr) {
        Expr::Identifier(name) => Some(folded(name)),
        Expr::CompoundIdentifier(parts) => parts.last().map(folded),
        Expr::Function(call) => call.name.0.last()?.as_ident().map(folded),
        Expr::Case { .. } => Some("case".into()),
        Expr::Exists { .. } => Some("exists".into()),
        _ => None,
    }
}
