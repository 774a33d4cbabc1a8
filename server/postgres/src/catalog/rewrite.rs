//! Turns what clients ask of `pg_catalog` into SQL that DataFusion can plan.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::LazyLock;

use datafusion::sql::sqlparser::ast::{
    Expr, ObjectName, Query, Select, SelectItem, SetExpr, Statement, Value, Visit, VisitMut,
    Visitor, VisitorMut, visit_relations,
};
use datafusion_pg_catalog::pg_catalog::PG_CATALOG_TABLES;
use datafusion_pg_catalog::sql::rules::{self, SqlStatementRewriteRule};

use super::PG_CATALOG;
use super::absent::without_rows;
use super::spelling::{Spelling, call};
use crate::request::folded;

const AGGREGATES: [&str; 8] = [
    "count",
    "sum",
    "min",
    "max",
    "array_agg",
    "string_agg",
    "bool_and",
    "bool_or",
];

/// Left out is the library's rule that makes every correlated subquery null.
static RULES: LazyLock<[Box<dyn SqlStatementRewriteRule>; 8]> = LazyLock::new(|| {
    [
        Box::new(rules::AliasDuplicatedProjectionRewrite),
        Box::new(rules::ResolveUnqualifiedIdentifier),
        Box::new(rules::RewriteArrayAnyAllOperation),
        Box::new(rules::StripCallableQualifier),
        Box::new(rules::FixArrayLiteral),
        Box::new(rules::StripCollate),
        Box::new(rules::RewritePgCatalogOperator),
        Box::new(rules::RewriteRegCastToSubquery::new()),
    ]
});

/// Most rules are too rough for users' data, and apply only where `pg_catalog` is all that is read.
pub fn rewrite(mut statement: Statement) -> Statement {
    let _ = VisitMut::visit(&mut statement, &mut Spelling);
    let (mut reads_catalog, mut reads_other) = (false, false);
    let _ = visit_relations(&statement, |name| {
        match last(name).as_str() {
            "generate_series" | "unnest" => {}
            "pg_get_keywords" => reads_catalog = true,
            _ if catalog_relation(name).is_some() => reads_catalog = true,
            _ => reads_other = true,
        }
        Continue::<()>(())
    });
    let (Statement::Query(query), true) = (&statement, reads_catalog && !reads_other) else {
        return statement;
    };
    if let Some(simple) = without_rows(query) {
        return simple;
    }
    let _ = VisitMut::visit(&mut statement, &mut Simplify { comparisons: 0 });
    RULES.iter().fold(statement, |it, rule| rule.rewrite(it))
}

/// Leaves alone what is inside `ANY` and `ALL`, where a subquery may have many rows.
struct Simplify {
    comparisons: usize,
}

impl VisitorMut for Simplify {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::AnyOp { .. } | Expr::AllOp { .. } => self.comparisons += 1,
            _ if self.comparisons == 0 => simplify(expr),
            _ => {}
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.comparisons -= usize::from(matches!(expr, Expr::AnyOp { .. } | Expr::AllOp { .. }));
        Continue(())
    }
}

fn simplify(expr: &mut Expr) {
    match expr {
        Expr::Subquery(query) if without_rows(query).is_some() => *expr = Expr::value(Value::Null),
        // It has one row at most, which DataFusion believes only of an aggregate.
        Expr::Subquery(query) if query.limit_clause.is_none() && query.order_by.is_none() => {
            if let SetExpr::Select(select) = &mut *query.body
                && !is_aggregate(select)
                && let [
                    SelectItem::UnnamedExpr(value) | SelectItem::ExprWithAlias { expr: value, .. },
                ] = &mut select.projection[..]
            {
                *value = call("max", [value.clone()]);
            }
        }
        // No relation has storage options.
        Expr::Function(it)
            if last(&it.name) == "array_to_string"
                && it.args.to_string().contains("reloptions") =>
        {
            *expr = Expr::value(Value::SingleQuotedString(String::new()));
        }
        _ => {}
    }
}

pub fn last(name: &ObjectName) -> String {
    let part = name.0.last().and_then(|it| it.as_ident());
    part.map(folded).unwrap_or_default()
}

/// The relation of `pg_catalog` that a name stands for.
pub fn catalog_relation(name: &ObjectName) -> Option<String> {
    let schema = name.0.iter().rev().nth(1).and_then(|it| it.as_ident());
    let is_in_catalog = schema.is_none_or(|it| folded(it) == PG_CATALOG);
    Some(last(name)).filter(|it| is_in_catalog && PG_CATALOG_TABLES.contains(&it.as_str()))
}

pub fn is_aggregate(select: &Select) -> bool {
    Visit::visit(&select.projection, &mut FindsAggregate { depth: 0 }).is_break()
}

/// Outside subqueries.
struct FindsAggregate {
    depth: usize,
}

impl Visitor for FindsAggregate {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Function(call)
                if self.depth == 0 && AGGREGATES.contains(&last(&call.name).as_str()) =>
            {
                Break(())
            }
            _ => Continue(()),
        }
    }
}
