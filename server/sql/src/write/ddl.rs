//! Creating, altering and dropping tables, indexes and views.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{
    self, AlterColumnOperation, AlterTableOperation, ColumnDef, ColumnOption, Ident, ObjectName,
    ObjectType, Statement,
};
use ticktable::{Table, Version};

use super::new_table::{NewTable, column_named, field_of};
use super::{column_of, existing_table};
use crate::error::{ErrorKind, Result, blocking, error, refuse};
use crate::output::{Command, Output};
use crate::parse::text_of;
use crate::plan::names::folded;
use crate::plan::{Planner, find_table, in_store};
use crate::read::Reading;
use crate::read::provider::StoreTable;
use crate::session::{Cancellation, Session};
use crate::views::Views;

/// An index's table has the id of the indexed one ahead of this name.
const INDEX_NAME_BYTES: usize = 128;

pub(crate) enum Definition {
    Table(Box<NewTable>),
    Index(Box<ast::CreateIndex>),
    View {
        name: String,
        query: String,
        if_not_exists: bool,
    },
    Alter(Table, Vec<Alteration>),
    Drop {
        command: Command,
        names: Vec<ObjectName>,
        if_exists: bool,
        cascade: bool,
    },
}

#[derive(Clone)]
pub(crate) enum Alteration {
    Add(Field),
    Drop(Ident),
    Rename(Ident, Ident),
    Cast(Ident, Field),
}

pub(super) fn new_name(name: &ObjectName) -> Result<String> {
    in_store(name)
        .map(folded)
        .ok_or_else(|| error!(Unsupported, "{name} is not in the schema public"))
}

fn alterations(planner: &Planner, operation: AlterTableOperation) -> Result<Vec<Alteration>> {
    use AlterTableOperation::{AddColumn, AlterColumn, DropColumn, RenameColumn};

    Ok(match operation {
        AddColumn {
            column_def,
            if_not_exists: false,
            column_position: None,
            ..
        } if column_def
            .options
            .iter()
            .all(|it| it.option == ColumnOption::Null) =>
        {
            vec![Alteration::Add(field_of(planner, &column_def)?)]
        }
        DropColumn {
            column_names,
            if_exists: false,
            ..
        } => column_names.into_iter().map(Alteration::Drop).collect(),
        RenameColumn {
            old_column_name,
            new_column_name,
        } => vec![Alteration::Rename(old_column_name, new_column_name)],
        AlterColumn {
            column_name,
            op:
                AlterColumnOperation::SetDataType {
                    data_type,
                    using: None,
                    ..
                },
        } => {
            let column = ColumnDef {
                name: column_name.clone(),
                data_type,
                options: Vec::new(),
            };
            vec![Alteration::Cast(column_name, field_of(planner, &column)?)]
        }
        other => refuse!(Unsupported, "ALTER TABLE {other} is not supported"),
    })
}

fn unsupported(statement: &Statement) -> crate::Error {
    let text = statement.to_string();
    let keywords = text
        .split(' ')
        .take_while(|it| it.bytes().all(|it| it.is_ascii_uppercase()));
    error!(
        Unsupported,
        "{} is not supported",
        keywords.take(3).collect::<Vec<_>>().join(" ")
    )
}

impl Definition {
    pub async fn plan(planner: &mut Planner<'_>, statement: Statement) -> Result<Self> {
        Ok(match statement {
            Statement::CreateTable(create) => {
                Self::Table(NewTable::plan(planner, create).await?.into())
            }
            Statement::CreateIndex(it) if it.unique || it.predicate.is_some() => {
                refuse!(Unsupported, "an index cannot be UNIQUE or have a WHERE")
            }
            Statement::CreateIndex(create) => Self::Index(create.into()),
            Statement::CreateView(it) if !it.materialized => {
                refuse!(
                    Unsupported,
                    "views are live tables; write CREATE MATERIALIZED VIEW"
                )
            }
            Statement::CreateView(it)
                if it.or_replace || it.temporary || !it.columns.is_empty() =>
            {
                refuse!(
                    Unsupported,
                    "a view takes no OR REPLACE, TEMPORARY or list of columns; name them with AS"
                )
            }
            Statement::CreateView(it) => Self::View {
                name: new_name(&it.name)?,
                query: text_of(&it.query)?,
                if_not_exists: it.if_not_exists,
            },
            Statement::AlterTable(it) if !it.if_exists => {
                let table = planner.target(&it.name)?.table.clone();
                let each = it.operations.into_iter().map(|it| alterations(planner, it));
                Self::Alter(table, each.collect::<Result<Vec<_>>>()?.concat())
            }
            Statement::Drop {
                object_type,
                names,
                if_exists,
                cascade,
                ..
            } => {
                let command = match object_type {
                    ObjectType::Table => Command::DropTable,
                    ObjectType::Index => Command::DropIndex,
                    ObjectType::View | ObjectType::MaterializedView => Command::DropView,
                    other => refuse!(Unsupported, "DROP {other} is not supported"),
                };
                Self::Drop {
                    command,
                    names,
                    if_exists,
                    cascade,
                }
            }
            other => return Err(unsupported(&other)),
        })
    }

    pub fn command(&self) -> Command {
        match self {
            Self::Table(_) => Command::CreateTable,
            Self::Index(_) => Command::CreateIndex,
            Self::View { .. } => Command::CreateView,
            Self::Alter(..) => Command::AlterTable,
            Self::Drop { command, .. } => *command,
        }
    }

    pub async fn run(
        &self,
        session: &Session,
        tables: &[Arc<StoreTable>],
        parameters: Vec<ScalarValue>,
        cancellation: Cancellation,
    ) -> Result<Output> {
        let (mut rows, mut version) = (0, None);
        match self {
            Self::Table(table) => {
                let create = async {
                    require_free(session, &table.name)?;
                    table
                        .create(session, Reading::pin(session, tables, parameters).await?)
                        .await
                };
                rows = unless_exists(cancellation.guard(create).await, table.if_not_exists)?;
            }
            Self::Index(create) => {
                let (session, index) = (session.clone(), create.clone());
                unless_exists(
                    blocking(move || create_index(&session, &index)).await,
                    create.if_not_exists,
                )?;
            }
            Self::View {
                name,
                query,
                if_not_exists,
            } => {
                let create = async {
                    require_free(session, name)?;
                    views(session)?.create(session, name, query).await
                };
                unless_exists(cancellation.guard(create).await, *if_not_exists)?;
            }
            Self::Alter(table, alterations) => {
                let (altered, alterations) = (table.clone(), alterations.clone());
                version = blocking(move || alter(&altered, alterations)).await?;
                session.note_write(table, version);
            }
            Self::Drop {
                command: Command::DropIndex,
                names,
                if_exists,
                ..
            } => {
                drop_indexes(session, names, *if_exists)?;
            }
            Self::Drop {
                command,
                names,
                if_exists,
                cascade,
            } => {
                drop_tables(
                    session,
                    *command == Command::DropView,
                    names,
                    *if_exists,
                    *cascade,
                )
                .await?;
            }
        }
        Ok(Output::Done {
            command: self.command(),
            rows,
            version,
        })
    }
}

fn views(session: &Session) -> Result<&dyn Views> {
    let views = session.engine().tables.views.as_deref();
    views.ok_or_else(|| error!(Unsupported, "this engine keeps no views"))
}

fn require_free(session: &Session, name: &str) -> Result<()> {
    let tables = &session.engine().tables;
    if tables.find(name)?.is_some() || tables.is_view(name)? {
        refuse!(AlreadyExists, "table {name:?} already exists");
    }
    Ok(())
}

fn unless_exists<T: Default>(outcome: Result<T>, if_not_exists: bool) -> Result<T> {
    match outcome {
        Err(error) if if_not_exists && error.kind() == ErrorKind::AlreadyExists => Ok(T::default()),
        outcome => outcome,
    }
}

fn alter(table: &Table, alterations: Vec<Alteration>) -> Result<Option<Version>> {
    let mut transaction = table.transaction()?;
    for alteration in alterations {
        let schema = transaction.schema().clone();
        let name = |ident| column_of(&schema, &ident).map(|it| schema.field(it).name());
        match alteration {
            Alteration::Add(field) => transaction.add_field(field),
            Alteration::Drop(column) => transaction.drop_column(name(column)?),
            Alteration::Rename(old, new) => transaction.rename_column(name(old)?, &folded(&new)),
            Alteration::Cast(column, to) => {
                transaction.cast_column(name(column)?, to.data_type().clone())
            }
        }?;
    }
    Ok(transaction.commit()?)
}

fn create_index(session: &Session, create: &ast::CreateIndex) -> Result<()> {
    let tables = &session.engine().tables;
    let table = StoreTable::new(existing_table(session, &create.table_name)?, tables)?;
    let columns = create
        .columns
        .iter()
        .map(|it| column_named(&table.schema, &it.column.expr));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let name = match &create.name {
        Some(name) => new_name(name)?,
        None => format!("{}_{}_idx", table.table.name(), columns.join("_")),
    };
    if name.len() > INDEX_NAME_BYTES
        || name.contains(|it: char| it.is_control() || "/\\".contains(it))
    {
        refuse!(
            InvalidData,
            "the name of an index has at most {INDEX_NAME_BYTES} bytes and no slash or control \
             character, unlike {name:?}"
        );
    }
    if tables
        .indexes
        .all(tables)?
        .iter()
        .any(|(index, _)| index.name == name)
    {
        refuse!(AlreadyExists, "index {name:?} already exists");
    }
    tables.indexes.create(&name, &table, &columns)
}

fn drop_indexes(session: &Session, names: &[ObjectName], if_exists: bool) -> Result<()> {
    let tables = &session.engine().tables;
    let names = names.iter().map(new_name).collect::<Result<Vec<_>>>()?;
    let mut indexes = tables.indexes.all(tables)?;
    indexes.retain(|(index, _)| names.contains(&index.name));
    let is_missing = |name: &&String| !indexes.iter().any(|(index, _)| index.name == **name);
    if let Some(name) = names.iter().find(is_missing).filter(|_| !if_exists) {
        refuse!(UndefinedObject, "there is no index {name:?}");
    }
    indexes
        .iter()
        .try_for_each(|(index, _)| tables.indexes.remove(index))
}

/// Checks all the names before it drops any.
async fn drop_tables(
    session: &Session,
    are_views: bool,
    names: &[ObjectName],
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let (tables, mut doomed) = (&session.engine().tables, Vec::new());
    for written in names {
        // A view may have no table yet, and a damaged table does not open.
        let found = find_table(session, written);
        let name = match &found {
            Ok(Some(table)) => table.name().to_owned(),
            _ => new_name(written)?,
        };
        match (tables.is_view(&name)?, are_views) {
            (false, _) if matches!(found, Ok(None)) && if_exists => continue,
            (false, _) if matches!(found, Ok(None)) => {
                return Err(crate::plan::no_such_table(&name));
            }
            (true, false) => refuse!(Invalid, "{name:?} is a view; use DROP MATERIALIZED VIEW"),
            (false, true) => refuse!(Invalid, "{name:?} is not a view; use DROP TABLE"),
            _ => doomed.push(name),
        }
    }
    let readers_of = |name: &str| {
        tables
            .views
            .as_ref()
            .map_or(Ok(Vec::new()), |it| it.readers_of(name))
    };
    for name in doomed.iter().filter(|_| !cascade) {
        if let Some(view) = readers_of(name)?.iter().find(|view| !doomed.contains(view)) {
            refuse!(
                InUse,
                "view {view:?} reads {name:?}; drop it first, or add CASCADE"
            );
        }
    }
    for name in &doomed {
        // Dropping one view may take others with it.
        for view in readers_of(name)?.iter().chain([name]) {
            if tables.is_view(view)? {
                views(session)?.drop(view).await?;
            }
        }
        if !are_views {
            tables.store.drop_table(name)?;
        }
    }
    // Their indexes go with them.
    _ = tables.indexes.all(tables);
    tables.sweep();
    Ok(())
}
