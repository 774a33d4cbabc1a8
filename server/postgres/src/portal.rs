//! Runs a plan that has its parameters.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use futures::TryStreamExt;
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};
use ticktable_hub::limits::POSTGRES_PORTALS;
use ticktable_sql::{Command, Output, Prepared};

use crate::connection::Connection;
use crate::cursor::{Cursor, Formats, Layout};
use crate::error::{Error, Result, state};
use crate::plan::{Action, Plan};
use crate::request::Delivery;
use crate::subscribe;

pub struct Portal {
    pub plan: Arc<Plan>,
    pub formats: Formats,
    /// Whether it outlives its transaction.
    pub is_held: bool,
    /// How many the connection had made before it.
    pub number: u64,
    /// Until it starts.
    parameters: Option<Vec<ScalarValue>>,
    /// Once it has started, if it gives rows.
    cursor: Option<Cursor>,
}

impl Portal {
    pub fn new(plan: Arc<Plan>, parameters: Vec<ScalarValue>, formats: Formats) -> Self {
        Self {
            plan,
            formats,
            is_held: false,
            number: 0,
            parameters: Some(parameters),
            cursor: None,
        }
    }
}

/// Whether a statement that could share its commit may follow, before the client waits for both.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    Last,
    NotLast,
}

impl Connection<'_> {
    pub fn portal(&self, name: &str) -> Result<&Portal> {
        self.portals.get(name).ok_or_else(|| no_portal(name))
    }

    pub fn take_portal(&mut self, name: &str) -> Result<Portal> {
        self.portals.remove(name).ok_or_else(|| no_portal(name))
    }

    /// The one with no name is replaced.
    pub fn add_portal(&mut self, name: String, mut portal: Portal) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(&name) {
            let cause = format!("cursor {name:?} exists already");
            return Err(Error::new(state::DUPLICATE_CURSOR, cause));
        }
        if !name.is_empty() && self.portals.len() >= POSTGRES_PORTALS {
            return Err(Error::too_many("open cursors", POSTGRES_PORTALS));
        }
        portal.number = self.portals_made;
        self.portals_made += 1;
        self.portals.insert(name, portal);
        Ok(())
    }

    /// Sends up to `limit` rows, and then says that the statement is complete or suspended.
    pub async fn execute(
        &mut self,
        portal: &mut Portal,
        limit: u64,
        position: Position,
    ) -> Result<()> {
        let plan = portal.plan.clone();
        if !matches!(plan.action, Action::Empty | Action::Control(_)) {
            self.transaction.require_sound()?;
        }
        if let Some(parameters) = portal.parameters.take() {
            portal.cursor = Some(match &plan.action {
                Action::Empty => return self.wire.put(EmptyQueryResponse::new()),
                Action::Control(control) => {
                    let tag = self.control(control).await?;
                    return self.complete(tag);
                }
                Action::Fetch { cursor, rows } => {
                    return self.fetch(cursor, *rows, &plan, &portal.formats).await;
                }
                Action::Show(name) => Cursor::of(self.settings.show(name)?),
                Action::Subscribe(table) => {
                    self.end_implicit().await?;
                    Cursor::live(subscribe::changes(&self.service.hub, table, &plan)?)
                }
                Action::Sql(prepared) => {
                    match self.run_sql(prepared, parameters, position).await? {
                        Output::Rows(rows) => {
                            let mut cursor = Cursor::new(rows.map_err(Error::from));
                            cursor.is_committed =
                                prepared.command().is_some() && self.transaction.is_clean();
                            cursor
                        }
                        Output::Done { command, rows, .. } => {
                            return self.complete(tag(Some(command), rows));
                        }
                    }
                }
            });
        }
        let (Some(cursor), Some(columns)) = (&mut portal.cursor, &plan.columns) else {
            return Err(Error::protocol("the portal has run already"));
        };
        match &plan.delivery {
            Delivery::Rows => {
                let layout = Layout::Rows(&portal.formats);
                match (
                    self.send_rows(cursor, columns, layout, limit).await?,
                    &plan.action,
                ) {
                    (sent, _) if sent == limit => self.wire.put(PortalSuspended::new()),
                    (_, Action::Show(_)) => self.complete("SHOW"),
                    (sent, Action::Sql(prepared)) => self.complete(tag(prepared.command(), sent)),
                    (sent, _) => self.complete(tag(None, sent)),
                }
            }
            Delivery::Copy(format) => {
                format.start(columns, &mut self.wire)?;
                let sent = self
                    .send_rows(cursor, columns, Layout::Copy(format), u64::MAX)
                    .await?;
                format.finish(sent, &mut self.wire)?;
                self.complete(format!("COPY {sent}"))
            }
            Delivery::Cursor { name, is_held } => {
                if !is_held {
                    self.transaction.require_block("DECLARE CURSOR")?;
                }
                let mut plan = Plan::clone(&plan);
                plan.delivery = Delivery::Rows;
                let declared = Portal {
                    plan: plan.into(),
                    formats: Formats::default(),
                    is_held: *is_held,
                    number: 0,
                    parameters: None,
                    cursor: portal.cursor.take(),
                };
                self.add_portal(name.clone(), declared)?;
                self.complete("DECLARE CURSOR")
            }
        }
    }

    async fn run_sql(
        &mut self,
        prepared: &Prepared,
        mut parameters: Vec<ScalarValue>,
        position: Position,
    ) -> Result<Output> {
        // A client may declare more than the statement uses.
        parameters.truncate(prepared.parameter_types().len());
        if let Some(command) = prepared.command() {
            return self.write(command, prepared, parameters, position).await;
        }
        self.end_implicit().await?;
        let start = self.session.execute(prepared, parameters);
        Ok(self.interrupt.attend(&mut self.wire, start).await??)
    }

    async fn fetch(&mut self, name: &str, rows: u64, plan: &Plan, formats: &Formats) -> Result<()> {
        let mut source = self.take_portal(name)?;
        let is_as_planned = source.plan.columns == plan.columns;
        let (Some(cursor), Some(columns), true) =
            (&mut source.cursor, &source.plan.columns, is_as_planned)
        else {
            return Err(no_portal(name));
        };
        let sent = self
            .send_rows(cursor, columns, Layout::Rows(formats), rows)
            .await?;
        self.portals.insert(name.into(), source);
        self.complete(format!("FETCH {sent}"))
    }

    pub fn complete(&mut self, tag: impl Into<String>) -> Result<()> {
        self.wire.put(CommandComplete::new(tag.into()))
    }
}

fn tag(command: Option<Command>, rows: u64) -> String {
    match command {
        None => format!("SELECT {rows}"),
        Some(Command::Insert) => format!("INSERT 0 {rows}"),
        Some(command @ (Command::Update | Command::Delete)) => format!("{} {rows}", command.tag()),
        Some(command) => command.tag().into(),
    }
}

fn no_portal(name: &str) -> Error {
    Error::new(
        state::UNDEFINED_CURSOR,
        format!("there is no cursor {name:?}"),
    )
}
