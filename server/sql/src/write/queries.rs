//! The queries that find what a write changes, made from the parts of its statement.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{
    self, Assignment, AssignmentTarget, BinaryOperator, ConflictTarget, Expr, Ident, ObjectName,
    ObjectNamePart, OnConflictAction, OnInsert, SelectItem, SetExpr, Statement, TableAlias,
    TableFactor, TableWithJoins,
};

use super::column_of;
use super::dml::{EXISTING, INCOMING, Matches, OnConflict, Step, TARGET, WRITTEN, Write};
use crate::error::{Result, error, refuse};
use crate::output::Command;
use crate::parse::parse_one;
use crate::plan::names::quoted;
use crate::plan::{Planner, parameter_index};
use crate::read::provider::{Numbered, StoreTable, Supplied};
use crate::values::{nullable, value_type};

/// Writes queries about the target, which they call `alias`.
pub(super) struct Queries<'a, 'b> {
    planner: &'a mut Planner<'b>,
    target: Arc<StoreTable>,
    alias: Ident,
}

fn relation(name: &str, alias: Ident) -> TableWithJoins {
    let relation = TableFactor::Table {
        name: vec![quoted(name)].into(),
        alias: Some(TableAlias {
            explicit: true,
            name: alias,
            columns: Vec::new(),
            at: None,
        }),
        args: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    };
    TableWithJoins {
        relation,
        joins: Vec::new(),
    }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp {
        left: Box::new(left),
        op,
        right: Box::new(right),
    }
}

fn column_named(schema: &Schema, name: &ObjectName) -> Result<usize> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(ident)] => column_of(schema, ident),
        _ => refuse!(Unsupported, "{name} is not the name of a column"),
    }
}

impl<'a, 'b> Queries<'a, 'b> {
    pub fn new(
        planner: &'a mut Planner<'b>,
        name: &ObjectName,
        alias: Option<Ident>,
    ) -> Result<Self> {
        let target = planner.target(name)?;
        let alias = alias.unwrap_or_else(|| quoted(target.table.name()));
        Ok(Self {
            planner,
            target,
            alias,
        })
    }

    pub fn about(planner: &'a mut Planner<'b>, tables: &[TableWithJoins]) -> Result<Self> {
        match tables {
            [
                TableWithJoins {
                    relation:
                        TableFactor::Table {
                            name,
                            alias,
                            args: None,
                            ..
                        },
                    joins,
                },
            ] if joins.is_empty() => {
                Self::new(planner, name, alias.as_ref().map(|it| it.name.clone()))
            }
            _ => refuse!(
                Unsupported,
                "a statement writes one table; name others in FROM or USING"
            ),
        }
    }

    fn column(&self, qualifier: &Ident, column: usize) -> Expr {
        Expr::CompoundIdentifier(vec![
            qualifier.clone(),
            quoted(self.target.schema.field(column).name()),
        ])
    }

    fn supplied(&mut self, name: &'static str, alias: Ident) -> TableWithJoins {
        self.planner.bind(
            name,
            Arc::new(Supplied {
                name,
                schema: nullable(&self.target.schema),
            }),
        );
        relation(name, alias)
    }

    pub fn target_and(&mut self, others: Vec<TableWithJoins>) -> Vec<TableWithJoins> {
        match self.target.key.is_empty() {
            true => self
                .planner
                .bind(TARGET, Arc::new(Numbered::new(self.target.clone()))),
            false => self.planner.bind(TARGET, self.target.clone()),
        }
        [vec![relation(TARGET, self.alias.clone())], others].concat()
    }

    /// Readies a value that is given straight to a column.
    fn give(&mut self, value: &mut Expr, column: usize) {
        match value {
            // No column has a default but null.
            Expr::Identifier(word)
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default") =>
            {
                *value = Expr::value(ast::Value::Null);
            }
            Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Placeholder(name),
                ..
            }) => {
                let types = &mut self.planner.parameters;
                if let Some(index) = parameter_index(name) {
                    types.resize(types.len().max(index + 1), None);
                    types[index].get_or_insert_with(|| {
                        value_type(self.target.schema.field(column).data_type()).clone()
                    });
                }
            }
            _ => {}
        }
    }

    async fn select(
        &mut self,
        items: Vec<SelectItem>,
        from: Vec<TableWithJoins>,
        filter: Option<Expr>,
    ) -> Result<LogicalPlan> {
        let mut statement = parse_one("SELECT 1")?;
        if let Statement::Query(query) = &mut statement
            && let SetExpr::Select(select) = &mut *query.body
        {
            (select.projection, select.from, select.selection) = (items, from, filter);
        }
        self.planner.plan(statement, None).await
    }

    /// With no assignments, it gives no whole rows.
    pub async fn matches(
        &mut self,
        assignments: Option<Vec<Assignment>>,
        from: Vec<TableWithJoins>,
        filter: Option<Expr>,
    ) -> Result<Matches> {
        let target = self.target.clone();
        let mut values: Vec<_> = target
            .key
            .iter()
            .map(|&it| self.column(&self.alias, it))
            .collect();
        if values.is_empty() {
            values.push(Expr::CompoundIdentifier(vec![
                self.alias.clone(),
                quoted(Numbered::COLUMN),
            ]));
        }
        let (row_start, mut assigned) = (values.len(), Vec::new());
        if assignments.is_some() {
            values.extend(
                target
                    .all_columns()
                    .into_iter()
                    .map(|it| self.column(&self.alias, it)),
            );
        }
        for Assignment {
            target: name,
            mut value,
        } in assignments.into_iter().flatten()
        {
            let AssignmentTarget::ColumnName(name) = name else {
                refuse!(Unsupported, "SET takes one column at a time");
            };
            let column = column_named(&target.schema, &name)?;
            if assigned.contains(&column) {
                refuse!(Invalid, "column {name} is set twice");
            }
            self.give(&mut value, column);
            assigned.push(column);
            values[row_start + column] = value;
        }
        let item = |(place, expr)| SelectItem::ExprWithAlias {
            expr,
            alias: quoted(format!(".{place}")),
        };
        let (items, may_repeat) = (values.into_iter().enumerate().map(item), from.len() > 1);
        let plan = self.select(items.collect(), from, filter).await?;
        if matches!(plan.inputs()[..], [LogicalPlan::Unnest(_)]) {
            refuse!(
                Unsupported,
                "SET takes one value for a column, and unnest gives several"
            );
        }
        Ok(Matches {
            plan,
            may_repeat,
            changes_key: assigned.iter().any(|it| target.key.contains(it)),
        })
    }

    pub async fn insert(
        &mut self,
        names: &[ObjectName],
        source: Option<Box<ast::Query>>,
        on: Option<OnInsert>,
    ) -> Result<Step> {
        let schema = self.target.schema.clone();
        let mut source =
            source.ok_or_else(|| error!(Unsupported, "INSERT needs VALUES or a SELECT"))?;
        let mut columns = names
            .iter()
            .map(|it| column_named(&schema, it))
            .collect::<Result<Vec<_>>>()?;
        if let Some(place) = (0..columns.len()).find(|&it| columns[..it].contains(&columns[it])) {
            refuse!(Invalid, "column {} is named twice", names[place]);
        }
        if names.is_empty() {
            columns = self.target.all_columns();
        }
        let require_width = |width: usize| match columns.len() {
            wanted if wanted == width => Ok(()),
            wanted => Err(error!(
                Invalid,
                "INSERT has {width} values for {wanted} columns"
            )),
        };
        let mut types = None;
        if let SetExpr::Values(values) = &mut *source.body {
            for row in &mut values.rows {
                require_width(row.content.len())?;
                row.content
                    .iter_mut()
                    .zip(&columns)
                    .for_each(|(value, &it)| self.give(value, it));
            }
            let fields = columns.iter().map(|&it| listed_as(schema.field(it)));
            types = Some(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        }
        let source = self.planner.plan(Statement::Query(source), types).await?;
        require_width(source.schema().fields().len())?;
        Ok(Step::Insert {
            source,
            columns,
            on_conflict: self.on_conflict(on).await?,
        })
    }

    async fn on_conflict(&mut self, on: Option<OnInsert>) -> Result<OnConflict> {
        let (target, name) = (self.target.clone(), self.target.table.name());
        let clause = match on {
            None => return Ok(OnConflict::Fail),
            Some(OnInsert::OnConflict(clause)) if !target.key.is_empty() => clause,
            Some(OnInsert::OnConflict(_)) => refuse!(
                Invalid,
                "ON CONFLICT needs a key, and table {name:?} has none"
            ),
            Some(_) => refuse!(
                Unsupported,
                "ON DUPLICATE KEY is not supported; use ON CONFLICT"
            ),
        };
        if let Some(ConflictTarget::Columns(columns)) = &clause.conflict_target {
            let columns = columns
                .iter()
                .map(|it| column_of(&target.schema, it))
                .collect::<Result<Vec<_>>>()?;
            if columns.len() != target.key.len()
                || !target.key.iter().all(|it| columns.contains(it))
            {
                refuse!(
                    Invalid,
                    "ON CONFLICT must name the key of table {name:?}, which is {:?}",
                    target.table.key()?
                );
            }
        }
        let OnConflictAction::DoUpdate(update) = clause.action else {
            return Ok(OnConflict::Skip);
        };
        let excluded = Ident::new("excluded");
        let same = |&it: &usize| {
            binary(
                self.column(&self.alias, it),
                BinaryOperator::Eq,
                self.column(&excluded, it),
            )
        };
        let conditions = target.key.iter().map(same).chain(update.selection);
        let filter = conditions.reduce(|left, right| binary(left, BinaryOperator::And, right));
        let from = vec![
            self.supplied(EXISTING, self.alias.clone()),
            self.supplied(INCOMING, excluded),
        ];
        Ok(OnConflict::Update(
            self.matches(Some(update.assignments), from, filter)
                .await?
                .into(),
        ))
    }

    pub async fn finish(
        mut self,
        command: Command,
        step: Step,
        returning: Option<Vec<SelectItem>>,
    ) -> Result<Write> {
        let from = vec![self.supplied(WRITTEN, self.alias.clone())];
        let returning = match returning {
            Some(items) => Some(self.select(items, from, None).await?),
            None => None,
        };
        Ok(Write {
            command,
            row: nullable(&self.target.schema),
            target: self.target,
            step,
            returning,
        })
    }
}

/// The type of a column's values in a VALUES list. Casting straight to an integer would drop a
/// fraction in silence.
fn listed_as(column: &Field) -> Field {
    let data_type = match value_type(column.data_type()) {
        integer if integer.is_integer() => DataType::Decimal128(38, 18),
        other => other.clone(),
    };
    Field::new(column.name(), data_type, true)
}
