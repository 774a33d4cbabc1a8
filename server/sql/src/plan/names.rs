//! Names without quotes. SQL folds them to lower case, but tables made elsewhere have any case.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query, Select,
    SelectItem, SelectItemQualifiedWildcardKind, TableAlias, TableFactor, VisitorMut,
};

use super::literals::keep_digits;

/// The name as written, else in lower case, else the only one that differs just in case.
pub(crate) fn choose<'a>(
    written: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Option<&'a String> {
    let alike = names
        .into_iter()
        .filter(|it| it.eq_ignore_ascii_case(written));
    let (alike, lower): (Vec<_>, _) = (alike.collect(), written.to_ascii_lowercase());
    let find = |wanted: &str| alike.iter().find(|name| **name == wanted);
    let only = alike.first().filter(|_| alike.len() == 1);
    find(written).or(find(&lower)).or(only).copied()
}

/// The name that an identifier gives to something new.
pub(crate) fn folded(ident: &Ident) -> String {
    match ident.quote_style {
        Some(_) => ident.value.clone(),
        None => ident.value.to_ascii_lowercase(),
    }
}

pub(crate) fn quoted(name: impl Into<String>) -> Ident {
    Ident::with_quote('"', name)
}

/// The names of a statement's tables, and of their columns and nested fields. It spells each
/// identifier of the statement as one of them, aliases too, so that they go on matching.
#[derive(Default)]
pub(crate) struct Spelling {
    names: HashSet<String>,
    has_capitals: bool,
}

impl Spelling {
    pub fn learn(&mut self, name: &str) {
        self.has_capitals |= name.contains(|it: char| it.is_ascii_uppercase());
        self.names.insert(name.into());
    }

    pub fn learn_fields(&mut self, fields: &Fields) {
        for field in fields {
            self.learn(field.name());
            let mut data_type = field.data_type();
            while let DataType::List(item)
            | DataType::LargeList(item)
            | DataType::FixedSizeList(item, _) = data_type
            {
                data_type = item.data_type();
            }
            if let DataType::Struct(fields) = data_type {
                self.learn_fields(fields);
            }
        }
    }

    fn spell(&self, ident: &mut Ident) {
        if self.has_capitals
            && ident.quote_style.is_none()
            && let Some(name) = choose(&ident.value, &self.names)
        {
            *ident = quoted(name);
        }
    }

    fn spell_name(&self, name: &mut ObjectName) {
        if let Some(ObjectNamePart::Identifier(ident)) = name.0.last_mut() {
            self.spell(ident);
        }
    }

    fn spell_alias(&self, alias: &mut TableAlias) {
        self.spell(&mut alias.name);
        alias
            .columns
            .iter_mut()
            .for_each(|it| self.spell(&mut it.name));
    }
}

/// What DataFusion names a selected expression after: a qualifier, if any, and the rest.
fn origin(expr: &Expr) -> (Option<String>, String) {
    match expr {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => origin(inner),
        Expr::Identifier(column) => (None, folded(column)),
        Expr::CompoundIdentifier(parts) if parts.len() == 2 => {
            (Some(folded(&parts[0])), folded(&parts[1]))
        }
        Expr::Subquery(_) => (None, "subquery".into()),
        Expr::Exists { .. } => (None, "exists".into()),
        other => (None, other.to_string()),
    }
}

/// DataFusion refuses `SELECT a, a` and `SELECT *, a`, so the repeat becomes `a AS a_1`.
fn name_repeats(items: &mut [SelectItem]) {
    let starred = items.iter().filter_map(|item| match item {
        SelectItem::Wildcard(options) if options.to_string().is_empty() => Some(None),
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(table),
            options,
        ) if options.to_string().is_empty() => Some(Some(folded(table.0.last()?.as_ident()?))),
        _ => None,
    });
    let starred: Vec<_> = starred.collect();
    let mut earlier: HashMap<String, Vec<Option<String>>> = HashMap::new();
    for item in items {
        let SelectItem::UnnamedExpr(expr) = item else {
            continue;
        };
        let is_column = matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
        let (qualifier, name) = origin(expr);
        let qualifiers = earlier.entry(name.clone()).or_default();
        let is_starred = starred.contains(&None) || starred.contains(&qualifier);
        if is_column && is_starred && qualifiers.is_empty() {
            qualifiers.push(qualifier.clone());
        }
        if qualifiers
            .iter()
            .any(|it| it.is_none() || qualifier.is_none() || *it == qualifier)
        {
            let alias = quoted(format!("{name}_{}", qualifiers.len()));
            *item = SelectItem::ExprWithAlias {
                expr: expr.clone(),
                alias,
            };
        }
        qualifiers.push(qualifier);
    }
}

impl VisitorMut for Spelling {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        for table in query.with.iter_mut().flat_map(|it| &mut it.cte_tables) {
            self.spell_alias(&mut table.alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};

        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAlias { alias, .. } => self.spell(alias),
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => {
                    self.spell_name(name);
                }
                _ => {}
            }
        }
        for join in select.from.iter_mut().flat_map(|it| &mut it.joins) {
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
            | FullOuter(on) = &mut join.join_operator
                && let JoinConstraint::Using(columns) = on
            {
                columns.iter_mut().for_each(|it| self.spell_name(it));
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        name_repeats(&mut select.projection);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table {
            name, args: None, ..
        } = factor
            && name.0.len() == 1
        {
            self.spell_name(name);
        }
        if let TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        }
        | TableFactor::UNNEST {
            alias: Some(alias), ..
        } = factor
        {
            self.spell_alias(alias);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(ident) => self.spell(ident),
            Expr::CompoundIdentifier(idents) => idents.iter_mut().for_each(|it| self.spell(it)),
            _ => keep_digits(expr),
        }
        ControlFlow::Continue(())
    }
}
