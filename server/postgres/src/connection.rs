//! A client that has logged in: its messages, and the simple protocol.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::extendedquery::MESSAGE_TYPE_BYTE_SYNC as SYNC;
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery};
use pgwire::messages::simplequery::MESSAGE_TYPE_BYTE_QUERY as QUERY;
use pgwire::messages::startup::{Authentication, BackendKeyData, ParameterStatus, SecretKey};
use ticktable_hub::limits::POSTGRES_MESSAGE_BYTES;
use ticktable_sql::Session;
use tokio::time::Instant;

use crate::Service;
use crate::catalog::Client;
use crate::cursor::{Cursor, Formats, Layout};
use crate::error::{Error, Result, state};
use crate::interrupt::Interrupt;
use crate::login::Parameters;
use crate::plan::{Action, Plan, columns_of};
use crate::portal::{Portal, Position};
use crate::request::{self, Control, Request};
use crate::settings::{REPORTED, Scope, Settings};
use crate::transaction::Transaction;
use crate::types::Nanoseconds;
use crate::wire::Wire;

pub struct Connection<'a> {
    pub service: &'a Service,
    pub wire: Wire,
    pub interrupt: Interrupt,
    pub session: Session,
    pub settings: Arc<Settings>,
    pub transaction: Transaction,
    pub statements: HashMap<String, Arc<Plan>>,
    pub portals: HashMap<String, Portal>,
    pub portals_made: u64,
}

impl<'a> Connection<'a> {
    pub fn new(
        service: &'a Service,
        wire: Wire,
        interrupt: Interrupt,
        parameters: &Parameters,
    ) -> Self {
        let settings = Arc::new(Settings::new());
        let client = Client {
            catalog: service.catalog.clone(),
            settings: settings.clone(),
            user: parameters.get("user").cloned().unwrap_or_default(),
            pid: interrupt.key.0,
        };
        Self {
            session: service.hub.sql_session(Some(Arc::new(client))),
            service,
            wire,
            interrupt,
            settings,
            transaction: Transaction::default(),
            statements: HashMap::new(),
            portals: HashMap::new(),
            portals_made: 0,
        }
    }

    pub async fn run(mut self, parameters: Parameters) {
        if let Err(error) = self.converse(parameters).await {
            self.wire.end_with(error).await;
        }
    }

    /// Until the client says goodbye, or an error is fatal.
    async fn converse(&mut self, parameters: Parameters) -> Result<()> {
        self.welcome(parameters).await?;
        let (mut was_idle, mut skips_to_sync) = (true, false);
        loop {
            let kind = self.wire.peek().await?;
            let message = self.wire.receive(POSTGRES_MESSAGE_BYTES).await;
            if was_idle {
                self.interrupt.clear();
            }
            self.start_clock();
            let outcome = match message {
                Ok(Frontend::Terminate(_)) => return Ok(()),
                Err(error) if error.is_fatal => return Err(error),
                _ if skips_to_sync && kind != SYNC => continue,
                Ok(message) => self.answer(message).await,
                Err(error) => Err(error),
            };
            was_idle = matches!(kind, QUERY | SYNC);
            skips_to_sync = outcome.is_err() && !was_idle;
            self.report(outcome)?;
            if was_idle {
                self.become_ready().await?;
            } else if skips_to_sync || self.wire.is_full() {
                self.wire.flush().await?;
            }
        }
    }

    async fn welcome(&mut self, parameters: Parameters) -> Result<()> {
        self.wire.put(Authentication::Ok)?;
        self.settings.start_with(&parameters)?;
        for (name, value) in REPORTED {
            self.wire
                .put(ParameterStatus::new(name.into(), value.into()))?;
        }
        let (pid, secret) = self.interrupt.key;
        self.wire
            .put(BackendKeyData::new(pid, SecretKey::I32(secret)))?;
        self.become_ready().await
    }

    async fn answer(&mut self, message: Frontend) -> Result<()> {
        match message {
            Frontend::Query(query) => self.query(&query.query).await,
            Frontend::Parse(parse) => self.on_parse(parse).await,
            Frontend::Bind(bind) => self.on_bind(bind).await,
            Frontend::Describe(describe) => self.on_describe(describe),
            Frontend::Execute(execute) => self.on_execute(execute).await,
            Frontend::Close(close) => self.on_close(close),
            Frontend::Flush(_) => self.wire.flush().await,
            Frontend::Sync(_) => Ok(()),
            // What is left of a COPY that was refused.
            Frontend::CopyData(_) | Frontend::CopyDone(_) | Frontend::CopyFail(_) => Ok(()),
            _ => Err(Error::protocol("a message is out of place").fatal()),
        }
    }

    /// Tells the client of an error that the connection survives.
    fn report(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if !error.is_fatal => {
                self.abort();
                self.wire.put(error.response())
            }
            outcome => outcome,
        }
    }

    pub fn warn(&mut self, state: &'static str, message: impl Display) -> Result<()> {
        self.wire.put(Error::new(state, message).warning())
    }

    async fn become_ready(&mut self) -> Result<()> {
        let committed = self.end_implicit().await;
        self.report(committed)?;
        if !self.transaction.is_in_block() {
            self.portals.retain(|_, portal| portal.is_held);
        }
        self.wire
            .put(ReadyForQuery::new(self.transaction.status()))?;
        self.wire.flush().await
    }

    fn start_clock(&mut self) {
        self.interrupt.deadline = self.settings.timeout().map(|it| Instant::now() + it);
    }

    async fn query(&mut self, text: &str) -> Result<()> {
        if self.transaction.is_clean()
            && let Some(found) = self.session.try_lookup(text)
        {
            let columns = columns_of(found.schema_ref(), Nanoseconds::AsText);
            let (formats, mut cursor) = (Formats::default(), Cursor::of(found));
            self.describe(Some(&columns), &formats)?;
            let sent = self
                .send_rows(&mut cursor, &columns, Layout::Rows(&formats), u64::MAX)
                .await?;
            return self.complete(format!("SELECT {sent}"));
        }
        let requests = request::parse(text)?;
        let count = requests.len();
        let mut requests = requests.into_iter().peekable();
        while let Some(request) = requests.next() {
            self.start_clock();
            let plan = self.plan(request, &[]).await?;
            if !plan.parameters.is_empty() {
                return Err(Error::new(
                    state::UNDEFINED_PARAMETER,
                    "there is no value for $1",
                ));
            }
            if let Some(columns) = plan.described() {
                self.describe(Some(columns), &Formats::default())?;
                if let (Action::Sql(prepared), 1) = (&plan.action, count) {
                    self.session.learn(text, prepared);
                }
            }
            let position = match requests.peek().is_some_and(Request::may_share_a_commit) {
                true => Position::NotLast,
                false => Position::Last,
            };
            let mut portal = Portal::new(plan.into(), Vec::new(), Formats::default());
            self.execute(&mut portal, u64::MAX, position).await?;
        }
        match count {
            0 => self.wire.put(EmptyQueryResponse::new()),
            _ => Ok(()),
        }
    }

    /// Returns the statement's tag.
    pub async fn control(&mut self, control: &Control) -> Result<&'static str> {
        if !matches!(
            control,
            Control::Commit | Control::Rollback | Control::RollbackTo(_)
        ) {
            self.transaction.require_sound()?;
        }
        match control {
            Control::Begin { is_read_only } => self.begin(*is_read_only).map(|()| "BEGIN"),
            Control::Commit => self.end(true).await,
            Control::Rollback => self.end(false).await,
            Control::Savepoint(name) => self
                .transaction
                .save(name, self.portals_made)
                .map(|()| "SAVEPOINT"),
            Control::Release(name) => self.transaction.release(name).map(|()| "RELEASE"),
            Control::RollbackTo(name) => self.roll_back_to(name).map(|()| "ROLLBACK"),
            Control::SetTransaction { is_read_only } => {
                self.transaction.set_read_only(*is_read_only);
                Ok("SET")
            }
            Control::Set {
                name,
                value,
                is_local,
            } => self.set(name, value.as_deref(), *is_local).map(|()| "SET"),
            Control::Reset(Some(name)) => self.set(name, None, false).map(|()| "RESET"),
            Control::Reset(None) => {
                self.settings.reset();
                Ok("RESET")
            }
            Control::Deallocate(Some(name)) => {
                self.statement(name)?;
                self.statements.remove(name);
                Ok("DEALLOCATE")
            }
            Control::Deallocate(None) => {
                self.statements.clear();
                Ok("DEALLOCATE ALL")
            }
            Control::Close(Some(name)) => self.take_portal(name).map(|_| "CLOSE CURSOR"),
            Control::Close(None) => {
                self.portals.clear();
                Ok("CLOSE CURSOR ALL")
            }
            Control::DiscardAll => {
                self.statements.clear();
                self.portals.clear();
                self.settings.reset();
                Ok("DISCARD ALL")
            }
        }
    }

    fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        let scope = match (self.transaction.is_in_block(), is_local) {
            (true, true) => Scope::Transaction,
            (true, false) => Scope::SessionIfCommitted,
            (false, false) => Scope::Session,
            (false, true) => {
                return self.warn(state::NO_TRANSACTION, "SET LOCAL needs a transaction block");
            }
        };
        match self.settings.set(name, value, scope)? {
            Some(fixed) => self.warn(state::WARNING, format!("{name} is always {fixed:?} here")),
            None => Ok(()),
        }
    }
}
