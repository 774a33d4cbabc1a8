//! A statement that is ready to run, with the types of its parameters and of its columns.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Statement, visit_expressions, visit_expressions_mut, visit_relations,
};
use pgwire::api::Type;
use ticktable::Table;
use ticktable_sql::Prepared;

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::names::name_columns;
use crate::request::{Control, Delivery, Request};
use crate::subscribe;
use crate::types::{Column, Nanoseconds, arrow_type, decimal_type, has_nanoseconds, postgres_type};

/// What the protocol can count.
const COLUMNS: usize = i16::MAX as usize;

#[derive(Clone)]
pub struct Plan {
    pub action: Action,
    pub delivery: Delivery,
    pub parameters: Vec<Type>,
    /// `None` if it gives no rows.
    pub columns: Option<Vec<Column>>,
    /// Kept if a parameter is a decimal, whose scale is not known until it has a value.
    unscaled: Option<Box<Statement>>,
}

#[derive(Clone)]
pub enum Action {
    Empty,
    Control(Control),
    Show(String),
    Fetch { cursor: String, rows: u64 },
    Sql(Prepared),
    Subscribe(Table),
}

impl Plan {
    /// The columns of the rows that answer the statement itself.
    pub fn described(&self) -> Option<&[Column]> {
        let is_direct = matches!(self.delivery, Delivery::Rows);
        self.columns.as_deref().filter(|_| is_direct)
    }
}

pub fn columns_of(schema: &Schema, nanoseconds: Nanoseconds) -> Vec<Column> {
    let fields = schema.fields().iter();
    fields
        .map(|field| Column::new(field, nanoseconds))
        .collect()
}

impl Connection<'_> {
    /// `declared` has the client's type for some parameters, by its number, and 0 for the others.
    pub async fn plan(&mut self, request: Request, declared: &[u32]) -> Result<Plan> {
        if !matches!(request, Request::Empty | Request::Control(_)) {
            self.transaction.require_sound()?;
        }
        let exactly = |schema: &Schema| Some(columns_of(schema, Nanoseconds::AsText));
        let (action, delivery, columns) = match request {
            Request::Sql(statement, delivery) => {
                return self.plan_sql(statement, delivery, declared).await;
            }
            Request::Empty => (Action::Empty, Delivery::Rows, None),
            Request::Control(control) => (Action::Control(control), Delivery::Rows, None),
            Request::Show(name) => {
                let columns = exactly(&self.settings.show(&name)?.schema());
                (Action::Show(name), Delivery::Rows, columns)
            }
            Request::Fetch { cursor, rows } => {
                let columns = self.portal(&cursor)?.plan.columns.clone();
                (Action::Fetch { cursor, rows }, Delivery::Rows, columns)
            }
            Request::Subscribe(name, delivery) => {
                let table = self.session.engine().table(&name)?;
                let columns = exactly(&subscribe::schema(&*table.schema()?));
                (Action::Subscribe(table), delivery, columns)
            }
        };
        Ok(Plan {
            action,
            delivery,
            parameters: Vec::new(),
            columns,
            unscaled: None,
        })
    }

    async fn plan_sql(
        &mut self,
        mut statement: Box<Statement>,
        delivery: Delivery,
        declared: &[u32],
    ) -> Result<Plan> {
        let declared = declared.iter().map(|&oid| Type::from_oid(oid));
        let declared: Vec<_> = declared
            .map(|it| it.filter(|it| *it != Type::UNKNOWN))
            .collect();
        let names = name_columns(&mut statement);
        // An INSERT converts each value for its column, and would be slow to plan for each row.
        let may_rescale = !matches!(*statement, Statement::Insert(_));
        let hint = |kind: &Option<Type>| match kind.as_ref()? {
            &Type::NUMERIC if may_rescale => Some(DataType::Decimal128(38, 10)),
            other => arrow_type(other),
        };
        let mut hints: Vec<_> = declared.iter().map(hint).collect();
        self.hint_lists(&statement, &mut hints).await?;
        let tables = tables_in(&statement);
        let kept = may_rescale.then(|| statement.clone());
        let prepared = self.prepare(*statement, &hints).await?;

        let inferred = prepared.parameter_types();
        let parameter = |index| {
            let inferred = || {
                inferred
                    .get(index)
                    .map(|it| postgres_type(it, Nanoseconds::Cut))
            };
            let declared: Option<&Option<Type>> = declared.get(index);
            declared
                .cloned()
                .flatten()
                .or_else(inferred)
                .unwrap_or(Type::TEXT)
        };
        let parameters = (0..inferred.len().max(declared.len()))
            .map(parameter)
            .collect();
        let unscaled = kept.filter(|_| inferred.iter().any(DataType::is_decimal));
        let mut columns = prepared
            .schema()
            .map(|it| columns_of(it, self.nanoseconds(it, &tables)));
        if columns.as_ref().is_some_and(|it| it.len() > COLUMNS) {
            return Err(Error::too_many("columns", COLUMNS));
        }
        for (column, name) in columns.iter_mut().flatten().zip(names) {
            if let Some(name) = name {
                column.name = name;
            }
        }
        Ok(Plan {
            action: Action::Sql(prepared),
            delivery,
            parameters,
            columns,
            unscaled,
        })
    }

    /// Drivers leave it to the server that `$1` is a list in `x = ANY($1)`. Its items have the type
    /// that it would have in `x = $1`.
    async fn hint_lists(
        &mut self,
        statement: &Statement,
        hints: &mut Vec<Option<DataType>>,
    ) -> Result<()> {
        let untyped = |expr: &Expr| {
            let (Expr::AnyOp { left, right, .. } | Expr::AllOp { left, right, .. }) = expr else {
                return None;
            };
            let number: u16 = right.to_string().strip_prefix('$')?.parse().ok()?;
            let index = usize::from(number.checked_sub(1)?);
            let (left, op, right) = (left.clone(), BinaryOperator::Eq, right.clone());
            hints
                .get(index)
                .is_none_or(Option::is_none)
                .then_some((index, Expr::BinaryOp { left, op, right }))
        };
        let stop_at_one =
            |expr: &Expr| untyped(expr).map_or(ControlFlow::Continue(()), ControlFlow::Break);
        if visit_expressions(statement, stop_at_one).is_continue() {
            return Ok(());
        }
        let (mut compared, mut lists) = (statement.clone(), Vec::new());
        let _ = visit_expressions_mut(&mut compared, |expr| {
            if let Some((index, comparison)) = untyped(expr) {
                lists.push(index);
                *expr = comparison;
            }
            ControlFlow::<()>::Continue(())
        });
        let prepared = self.prepare(compared, hints).await?;
        let types = prepared.parameter_types();
        hints.resize(hints.len().max(types.len()), None);
        for index in lists {
            hints[index] = Some(DataType::new_list(types[index].clone(), true));
        }
        Ok(())
    }

    async fn prepare(
        &mut self,
        statement: Statement,
        types: &[Option<DataType>],
    ) -> Result<Prepared> {
        let planning = self.session.prepare_statement(statement, types);
        Ok(self.interrupt.attend(&mut self.wire, planning).await??)
    }

    /// The plan for these values, in which no `numeric` is rounded.
    pub async fn scaled(&mut self, plan: Arc<Plan>, values: &[ScalarValue]) -> Result<Arc<Plan>> {
        let (Some(statement), Action::Sql(prepared)) = (&plan.unscaled, &plan.action) else {
            return Ok(plan);
        };
        let exact = |(planned, value): (&DataType, &ScalarValue)| match value.try_as_str() {
            Some(Some(text)) if planned.is_decimal() => {
                decimal_type(text).or(Some(DataType::Float64))
            }
            _ => Some(planned.clone()),
        };
        let types: Vec<_> = prepared
            .parameter_types()
            .iter()
            .zip(values)
            .map(exact)
            .collect();
        let prepared = self.prepare(Statement::clone(statement), &types).await?;
        let mut scaled = Plan::clone(&plan);
        let fields = prepared.schema().into_iter().flat_map(|it| it.fields());
        for (column, field) in scaled.columns.iter_mut().flatten().zip(fields) {
            let exact = Column::new(field, Nanoseconds::Cut);
            if column.kind != exact.kind && !has_nanoseconds(field.data_type()) {
                let cause =
                    "a numeric parameter is not in plain digits; cast it to double precision";
                return Err(Error::unsupported(cause));
            }
            column.modifier = exact.modifier;
        }
        scaled.action = Action::Sql(prepared);
        Ok(Arc::new(scaled))
    }

    /// A result can hold a table's nanoseconds only if it reads a table that has some.
    fn nanoseconds(&self, result: &Schema, tables: &[String]) -> Nanoseconds {
        let has_any = |it: &Schema| it.fields().iter().any(|it| has_nanoseconds(it.data_type()));
        let table_has_any = |name: &String| {
            let table = self.session.engine().table(name);
            table.is_ok_and(|table| table.schema().is_ok_and(|schema| has_any(&schema)))
        };
        match has_any(result) && tables.iter().any(table_has_any) {
            true => Nanoseconds::AsText,
            false => Nanoseconds::Cut,
        }
    }
}

fn tables_in(statement: &Statement) -> Vec<String> {
    let mut names = Vec::new();
    let _ = visit_relations(statement, |name| {
        names.extend(
            name.0
                .last()
                .and_then(|it| Some(it.as_ident()?.value.clone())),
        );
        ControlFlow::<()>::Continue(())
    });
    names
}
