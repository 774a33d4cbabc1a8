//! Names without quotes. SQL folds them to lower case, but tables made elsewhere have any case.

use std::collections::HashSet;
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
