//! Turns what clients ask of `pg_catalog` into SQL that DataFusion can plan.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::LazyLock;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments,
    Ident, JoinOperator, ObjectName, Query, Select, SelectItem, SetExpr, Statement, TableFactor,
    Value, Visit, VisitMut, Visitor, VisitorMut, visit_relations,
};
use datafusion_pg_catalog::pg_catalog::PG_CATALOG_TABLES;
use datafusion_pg_catalog::sql::PostgresCompatibilityParser;

use super::PG_CATALOG;
use crate::request::folded;

/// Relations of features that ticktable does not have.
const EMPTY: [&str; 7] = [
    "pg_attrdef",
    "pg_inherits",
    "pg_policy",
    "pg_publication",
    "pg_rewrite",
    "pg_statistic_ext",
    "pg_trigger",
];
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

static LIBRARY: LazyLock<PostgresCompatibilityParser> = LazyLock::new(Default::default);

/// The library's rules can change an answer: they make a correlated subquery null, for one. So they
/// apply only where `pg_catalog` is all that is read.
pub fn rewrite(mut statement: Statement) -> Statement {
    let _ = VisitMut::visit(&mut statement, &mut Spelling);
    let (mut reads_catalog, mut reads_other) = (false, false);
    let _ = visit_relations(&statement, |name| {
        match last(name).as_str() {
            "generate_series" => {}
            "pg_get_keywords" => reads_catalog = true,
            _ if catalog_relation(name).is_some() => reads_catalog = true,
            _ => reads_other = true,
        }
        Continue::<()>(())
    });
    match &statement {
        Statement::Query(query) if reads_catalog && !reads_other => {
            without_rows(query).unwrap_or_else(|| LIBRARY.rewrite(statement))
        }
        _ => statement,
    }
}

fn last(name: &ObjectName) -> String {
    let part = name.0.last().and_then(|it| it.as_ident());
    part.map(folded).unwrap_or_default()
}

/// The relation of `pg_catalog` that a name stands for.
fn catalog_relation(name: &ObjectName) -> Option<String> {
    let schema = name.0.iter().rev().nth(1).and_then(|it| it.as_ident());
    let is_in_catalog = schema.is_none_or(|it| folded(it) == PG_CATALOG);
    Some(last(name)).filter(|it| is_in_catalog && PG_CATALOG_TABLES.contains(&it.as_str()))
}

/// The hardest questions of clients are about features that ticktable does not have. If a query can
/// have no rows for that reason, this is a simple one with its columns.
fn without_rows(query: &Query) -> Option<Statement> {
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
    let is_aggregate =
        Visit::visit(&select.projection, &mut FindsAggregate { depth: 0 }).is_break();
    !is_aggregate && (starts_empty || select.selection.as_ref().is_some_and(wants_foreign_key))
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

/// Postgres's own ways to name functions and types. None of them means anything else to DataFusion.
struct Spelling;

impl VisitorMut for Spelling {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
                show_name(expr);
            }
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Cast {
            expr: operand,
            data_type,
            ..
        } = expr
            && (*data_type == DataType::Text
                || custom_type(data_type).is_some_and(|it| it == "text"))
        {
            show_name(operand);
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(name)
                if name.quote_style.is_none() && folded(name) == "current_schema" =>
            {
                *expr = call("current_schema", []);
            }
            Expr::Function(function) => {
                let schema = function
                    .name
                    .0
                    .first()
                    .and_then(|it| it.as_ident())
                    .map(folded);
                if function.name.0.len() == 2
                    && matches!(schema.as_deref(), Some(PG_CATALOG | "information_schema"))
                {
                    function.name.0.remove(0);
                }
                if last(&function.name) == "_pg_expandarray" {
                    *expr = call("unnest", [expr.clone()]);
                }
            }
            Expr::Cast {
                expr: operand,
                data_type,
                ..
            } => {
                let name =
                    literal(operand).map(|it| it.trim_start_matches("pg_catalog.").to_owned());
                let is_number = name.as_ref().is_some_and(|it| it.parse::<u32>().is_ok());
                let is_name = name.is_some() && !is_number || is_parameter(operand);
                match (custom_type(data_type).as_deref(), name) {
                    (Some("regclass"), _) if is_name => {
                        *expr = call("regclassin", [*operand.clone()])
                    }
                    // The fixed relations hold a function by its name.
                    (Some("regproc"), Some(name)) => {
                        *expr = Expr::value(Value::SingleQuotedString(name))
                    }
                    // The library looks these up.
                    (Some("regtype" | "regnamespace"), _) if is_name => {}
                    (Some("oid" | "regclass" | "regtype" | "regnamespace" | "int4"), _) => {
                        *data_type = DataType::Int(None)
                    }
                    (Some("name" | "text" | "varchar" | "bpchar" | "char"), _) => {
                        *data_type = DataType::Text
                    }
                    (Some("int2"), _) => *data_type = DataType::SmallInt(None),
                    (Some("int8"), _) => *data_type = DataType::BigInt(None),
                    (Some("bool"), _) => *data_type = DataType::Boolean,
                    _ => {}
                }
            }
            _ => {}
        }
        Continue(())
    }
}

/// A value such as `oid::regclass` is a number in comparisons, and a name when it is shown.
fn show_name(expr: &mut Expr) {
    let Expr::Cast { data_type, .. } = expr else {
        return;
    };
    *expr = match custom_type(data_type).as_deref() {
        Some("regclass") => call("regclassout", [expr.clone()]),
        Some("regnamespace") => call("regnamespaceout", [expr.clone()]),
        Some("regtype") => call(
            "format_type",
            [expr.clone(), Expr::value(Value::Number("-1".into(), false))],
        ),
        _ => return,
    };
}

/// The bare name of a type that the parser does not know, or that has a schema.
fn custom_type(data_type: &DataType) -> Option<String> {
    match data_type {
        DataType::Regclass => Some("regclass".into()),
        DataType::Custom(name, _) => Some(last(name)),
        _ => None,
    }
}

fn literal(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(it) => it.clone().into_string(),
        _ => None,
    }
}

fn is_parameter(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(it) if matches!(it.value, Value::Placeholder(_)))
}

fn call<const N: usize>(name: &str, arguments: [Expr; N]) -> Expr {
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        args: FunctionArguments::List(FunctionArgumentList {
            args: arguments.map(|it| FunctionArg::Unnamed(it.into())).into(),
            duplicate_treatment: None,
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
