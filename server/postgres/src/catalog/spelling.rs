//! Postgres's own ways to name functions, fields and types. None means anything else to DataFusion.

use std::ops::ControlFlow::{self, Continue};

use datafusion::sql::sqlparser::ast::{
    AccessExpr, DataType, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments,
    Ident, ObjectName, Select, SelectItem, Value, VisitorMut,
};

use super::PG_CATALOG;
use super::rewrite::last;
use crate::request::folded;

pub struct Spelling;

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
            // DataFusion takes the field of `(value).field` only as a string.
            Expr::CompoundFieldAccess { root, access_chain }
                if matches!(**root, Expr::Nested(_)) =>
            {
                for access in access_chain {
                    if let AccessExpr::Dot(Expr::Identifier(field)) = access {
                        *access =
                            AccessExpr::Dot(Expr::value(Value::SingleQuotedString(folded(field))));
                    }
                }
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

pub fn call<const N: usize>(name: &str, arguments: [Expr; N]) -> Expr {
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
