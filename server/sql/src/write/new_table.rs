//! CREATE TABLE.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use datafusion::sql::sqlparser::ast::{
    self, ColumnDef, ColumnOption, Expr, Statement, TableConstraint,
};
use futures::TryStreamExt;
use ticktable::TableSpec;

use super::ddl::new_name;
use super::{column_of, whole_rows};
use crate::error::{Result, blocking, refuse};
use crate::plan::Planner;
use crate::prepared::result_schema;
use crate::read::Reading;
use crate::session::Session;
use crate::values::nullable;

pub(crate) struct NewTable {
    pub name: String,
    pub if_not_exists: bool,
    schema: SchemaRef,
    spec: TableSpec,
    query: Option<LogicalPlan>,
}

pub(super) fn field_of(planner: &Planner, column: &ColumnDef) -> Result<Field> {
    for option in column.options.iter().map(|it| &it.option) {
        if !matches!(
            option,
            ColumnOption::Null | ColumnOption::NotNull | ColumnOption::PrimaryKey(_)
        ) {
            refuse!(
                Unsupported,
                "column {}: {option} is not supported",
                column.name
            );
        }
    }
    let field = planner.schema_of(vec![column.clone()])?.field(0).clone();
    // As in PostgreSQL, whose clients have no place for nanoseconds.
    let data_type = match (&column.data_type, field.data_type()) {
        (ast::DataType::Timestamp(None, _), DataType::Timestamp(_, zone)) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        (ast::DataType::Time(None, _), _) => DataType::Time64(TimeUnit::Microsecond),
        (_, other) => other.clone(),
    };
    Ok(field.with_data_type(data_type))
}

pub(super) fn column_named(schema: &Schema, name: &Expr) -> Result<String> {
    match name {
        Expr::Identifier(ident) => Ok(schema.field(column_of(schema, ident)?).name().clone()),
        other => refuse!(Unsupported, "{other} is not the name of a column"),
    }
}

fn key_of(create: &ast::CreateTable, schema: &Schema) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for (column, field) in create.columns.iter().zip(schema.fields()) {
        if column
            .options
            .iter()
            .any(|it| matches!(it.option, ColumnOption::PrimaryKey(_)))
        {
            keys.push(vec![field.name().clone()]);
        }
    }
    for constraint in &create.constraints {
        let TableConstraint::PrimaryKey(key) = constraint else {
            refuse!(Unsupported, "{constraint} is not supported");
        };
        let columns = key
            .columns
            .iter()
            .map(|it| column_named(schema, &it.column.expr));
        keys.push(columns.collect::<Result<_>>()?);
    }
    if keys.len() > 1 {
        refuse!(
            Invalid,
            "a table has one PRIMARY KEY; for several columns, write PRIMARY KEY (a, b)"
        );
    }
    Ok(keys.pop().unwrap_or_default())
}

fn require_plain(create: &ast::CreateTable) -> Result<()> {
    let understood = CreateTableBuilder::new(create.name.clone())
        .if_not_exists(create.if_not_exists)
        .columns(create.columns.clone())
        .constraints(create.constraints.clone())
        .order_by(create.order_by.clone())
        .query(create.query.clone());
    if understood.build().to_string() != create.to_string() {
        refuse!(
            Unsupported,
            "CREATE TABLE takes IF NOT EXISTS, columns, a PRIMARY KEY, ORDER BY and AS SELECT, and \
             nothing else"
        );
    }
    Ok(())
}

impl NewTable {
    pub(super) async fn plan(planner: &mut Planner<'_>, create: ast::CreateTable) -> Result<Self> {
        require_plain(&create)?;
        let fields = create
            .columns
            .iter()
            .map(|column| field_of(planner, column));
        let mut schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        let mut query = None;
        if let Some(select) = create.query.clone() {
            let plan = query.insert(planner.plan(Statement::Query(select), None).await?);
            let selected = result_schema(planner.session, plan)?;
            match (schema.fields().len(), selected.fields().len()) {
                (0, _) => schema = selected,
                (declared, given) if declared == given => {}
                (declared, given) => refuse!(
                    Invalid,
                    "the query gives {given} values for {declared} columns"
                ),
            }
        }
        let order = create.order_by.iter().flat_map(|it| it.iter());
        let order = order
            .map(|it| column_named(&schema, it))
            .collect::<Result<Vec<_>>>()?;
        let spec = TableSpec::new(schema.clone()).key(key_of(&create, &schema)?);
        Ok(Self {
            name: new_name(&create.name)?,
            if_not_exists: create.if_not_exists,
            spec: spec.order_by(order.iter().map(String::as_str)),
            schema: nullable(&schema),
            query,
        })
    }

    /// Nobody sees the table before it has all its rows. Returns how many those are.
    pub(super) async fn create(&self, session: &Session, reading: Arc<Reading>) -> Result<u64> {
        let store = session.engine().store();
        let table = store.create_unnamed(&self.name, self.spec.clone())?;
        if let Some(query) = &self.query {
            let (mut query, columns) = (
                reading.stream(query).await?,
                Vec::from_iter(0..self.schema.fields().len()),
            );
            while let Some(batch) = query.try_next().await? {
                let (rows, table) = (
                    whole_rows(&self.schema, batch.columns(), &columns, batch.num_rows())?,
                    table.clone(),
                );
                blocking(move || Ok(table.append(&rows)?)).await?;
            }
        }
        let rows = table.len();
        store.publish(table)?;
        Ok(rows)
    }
}
