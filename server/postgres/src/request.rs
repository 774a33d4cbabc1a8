//! What a text asks for. The statements of a session are answered here, and the rest by the engine.

use datafusion::sql::sqlparser::ast::{
    CloseCursor, ContextModifier, CopySource, CopyTarget, Declare, DiscardObject, Expr,
    FetchDirection, Ident, ObjectName, Reset, Set, Statement, TransactionAccessMode,
    TransactionIsolationLevel, TransactionMode,
};

use crate::copy::CopyFormat;
use crate::error::{Error, Result, state};
use crate::settings::READ_ONLY_DEFAULT;
use crate::subscribe;

pub enum Request {
    Empty,
    Control(Control),
    Show(String),
    Fetch { cursor: String, rows: u64 },
    Sql(Box<Statement>, Delivery),
    Subscribe(String, Delivery),
}

/// Where a statement's rows go.
#[derive(Clone)]
pub enum Delivery {
    Rows,
    Copy(CopyFormat),
    Cursor { name: String, is_held: bool },
}

/// A statement that changes only the connection. Where a name is optional, `None` means all.
#[derive(Clone)]
pub enum Control {
    Begin {
        is_read_only: Option<bool>,
    },
    SetTransaction {
        is_read_only: Option<bool>,
    },
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// With no value, back to what the client started with.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    Reset(Option<String>),
    Deallocate(Option<String>),
    Close(Option<String>),
    DiscardAll,
}

pub fn parse(text: &str) -> Result<Vec<Request>> {
    let Some((table, copy)) = subscribe::parse(text)? else {
        return ticktable_sql::parse(text)?
            .into_iter()
            .map(Request::of)
            .collect();
    };
    let Some(copy) = copy else {
        return Ok(vec![Request::Subscribe(table, Delivery::Rows)]);
    };
    match <[_; 1]>::try_from(parse(&format!("COPY (SELECT 1) {copy}"))?) {
        Ok([Request::Sql(_, delivery)]) => Ok(vec![Request::Subscribe(table, delivery)]),
        _ => Err(subscribe::usage()),
    }
}

impl Request {
    /// Whether the write before it stays uncommitted meanwhile.
    pub fn may_share_a_commit(&self) -> bool {
        match self {
            Self::Sql(statement, _) => matches!(
                **statement,
                Statement::Insert(_)
                    | Statement::Update(_)
                    | Statement::Delete(_)
                    | Statement::Truncate(_)
            ),
            Self::Subscribe(..) => false,
            Self::Empty | Self::Control(_) | Self::Show(_) | Self::Fetch { .. } => true,
        }
    }

    fn of(statement: Statement) -> Result<Self> {
        Ok(Self::Control(match statement {
            Statement::StartTransaction {
                modes, statements, ..
            } if statements.is_empty() => Control::Begin {
                is_read_only: is_read_only(&modes)?,
            },
            Statement::Commit { chain: false, .. } => Control::Commit,
            Statement::Rollback {
                chain: false,
                savepoint,
            } => savepoint.map_or(Control::Rollback, |name| Control::RollbackTo(folded(&name))),
            Statement::Savepoint { name } => Control::Savepoint(folded(&name)),
            Statement::ReleaseSavepoint { name } => Control::Release(folded(&name)),
            Statement::Set(set) => assignment(set)?,
            Statement::Reset(statement) => Control::Reset(match statement.reset {
                Reset::ALL => None,
                Reset::ConfigurationParameter(name) => Some(setting(&name)),
            }),
            Statement::Deallocate { name, .. } => {
                Control::Deallocate(Some(folded(&name)).filter(|_| !is_word(&name, "all")))
            }
            Statement::Close { cursor } => Control::Close(match cursor {
                CloseCursor::All => None,
                CloseCursor::Specific { name } => Some(folded(&name)),
            }),
            Statement::Discard {
                object_type: DiscardObject::ALL,
            } => Control::DiscardAll,
            Statement::ShowVariable { variable } => return Ok(show(&variable)),
            Statement::Fetch {
                name,
                direction,
                into: None,
                ..
            } => return fetch(&name, direction),
            Statement::Declare { stmts } => return declare(stmts),
            Statement::Copy {
                source,
                target,
                options,
                legacy_options,
                ..
            } => {
                let format = CopyFormat::new(options, legacy_options)?;
                return Ok(Self::Sql(
                    copied(source, target)?.into(),
                    Delivery::Copy(format),
                ));
            }
            other => return Ok(Self::Sql(other.into(), Delivery::Rows)),
        }))
    }
}

/// A name as Postgres reads it: in lower case unless it is quoted.
pub fn folded(name: &Ident) -> String {
    match name.quote_style {
        Some(_) => name.value.clone(),
        None => name.value.to_lowercase(),
    }
}

fn is_word(name: &Ident, word: &str) -> bool {
    name.quote_style.is_none() && name.value.eq_ignore_ascii_case(word)
}

fn is_read_only(modes: &[TransactionMode]) -> Result<Option<bool>> {
    use TransactionIsolationLevel::{ReadCommitted, ReadUncommitted};
    modes.iter().try_fold(None, |so_far, mode| match mode {
        TransactionMode::AccessMode(it) => Ok(Some(*it == TransactionAccessMode::ReadOnly)),
        TransactionMode::IsolationLevel(ReadCommitted | ReadUncommitted) => Ok(so_far),
        TransactionMode::IsolationLevel(level) => Err(Error::unsupported(format!(
            "{level} is not offered: each statement sees the newest versions, as in READ COMMITTED"
        ))),
    })
}

fn setting(name: &ObjectName) -> String {
    name.to_string().replace('"', "").to_lowercase()
}

fn assignment(set: Set) -> Result<Control> {
    let (name, values, is_local) = match set {
        Set::SingleAssignment {
            scope,
            variable,
            values,
            ..
        } => (
            setting(&variable),
            values,
            scope == Some(ContextModifier::Local),
        ),
        Set::SetTimeZone { local, value } => ("timezone".into(), vec![value], local),
        Set::SetTransaction {
            modes,
            snapshot: None,
            session,
        } => {
            return Ok(match is_read_only(&modes)? {
                Some(is_read_only) if session => Control::Set {
                    name: READ_ONLY_DEFAULT.into(),
                    value: Some(is_read_only.to_string()),
                    is_local: false,
                },
                is_read_only => Control::SetTransaction { is_read_only },
            });
        }
        other => return Err(Error::unsupported(format!("{other} is not offered"))),
    };
    let text = |value: &Expr| match value {
        Expr::Identifier(word) => folded(word),
        Expr::Value(literal) => literal
            .clone()
            .into_string()
            .unwrap_or_else(|| value.to_string()),
        other => other.to_string(),
    };
    let value = match &values[..] {
        [Expr::Identifier(word)] if is_word(word, "default") => None,
        _ => Some(values.iter().map(text).collect::<Vec<_>>().join(", ")),
    };
    Ok(Control::Set {
        name,
        value,
        is_local,
    })
}

fn show(words: &[Ident]) -> Request {
    let words: Vec<_> = words.iter().map(|it| it.value.to_lowercase()).collect();
    Request::Show(match words.join(".").as_str() {
        "transaction.isolation.level" => "transaction_isolation".into(),
        "time.zone" => "timezone".into(),
        name => name.into(),
    })
}

fn fetch(cursor: &Ident, direction: FetchDirection) -> Result<Request> {
    let rows = match direction {
        FetchDirection::Next | FetchDirection::Forward { limit: None } => Some(1),
        FetchDirection::All | FetchDirection::ForwardAll => Some(u64::MAX),
        FetchDirection::Count { limit } | FetchDirection::Forward { limit: Some(limit) } => {
            limit.to_string().parse().ok()
        }
        _ => None,
    };
    Ok(Request::Fetch {
        cursor: folded(cursor),
        rows: rows.ok_or_else(|| Error::unsupported("a cursor only goes forward"))?,
    })
}

fn declare(declarations: Vec<Declare>) -> Result<Request> {
    match <[_; 1]>::try_from(declarations) {
        Ok(
            [
                Declare {
                    names,
                    binary,
                    scroll,
                    hold,
                    for_query: Some(query),
                    ..
                },
            ],
        ) if names.len() == 1 && binary != Some(true) && scroll != Some(true) => {
            let (name, is_held) = (folded(&names[0]), hold == Some(true));
            Ok(Request::Sql(
                Statement::Query(query).into(),
                Delivery::Cursor { name, is_held },
            ))
        }
        _ => Err(Error::unsupported(
            "only DECLARE name CURSOR [WITH HOLD] FOR query is offered",
        )),
    }
}

/// The query of a `COPY`.
fn copied(source: CopySource, target: CopyTarget) -> Result<Statement> {
    match (target, source) {
        (CopyTarget::File { .. } | CopyTarget::Program { .. }, _) => Err(Error::new(
            state::FORBIDDEN,
            "a client cannot reach the server's files or programs; use COPY ... TO STDOUT",
        )),
        (CopyTarget::Stdin, _) => Err(Error::unsupported(
            "COPY FROM STDIN is not offered; use INSERT, Flight or `ticktable load`",
        )),
        (CopyTarget::Stdout, CopySource::Query(query)) => Ok(Statement::Query(query)),
        (
            CopyTarget::Stdout,
            CopySource::Table {
                table_name,
                columns,
            },
        ) => {
            let columns: Vec<_> = columns.iter().map(Ident::to_string).collect();
            let columns = if columns.is_empty() {
                "*".into()
            } else {
                columns.join(", ")
            };
            Ok(ticktable_sql::parse(&format!("SELECT {columns} FROM {table_name}"))?.remove(0))
        }
    }
}
