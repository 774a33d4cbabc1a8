//! What Deephaven's clients call before they subscribe: log in, list, fetch and release.

mod messages;

use std::time::Instant;

use arrow_flight::{IpcMessage, SchemaAsIpc, Ticket};
use futures::{StreamExt, stream};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use ticktable::{Error, Table};
use ticktable_barrage::deephaven_schema;
use ticktable_hub::limits::SESSION_LIFE;
use ticktable_hub::{Refusal, Result, Session, ticket_of};
use tonic::Status;
use tonic::body::Body;

use self::messages::{
    Batch, Constant, Constants, Exported, Fetch, Field, Fields, Reference, TypedTicket,
};
use crate::Caller;
use crate::catalog::unencodable;
use crate::grpc::{self, status};

impl Caller {
    /// Starts a session, or keeps one alive. The client takes its bearer from the reply's header.
    pub(crate) async fn log_in(self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let text = SESSION_LIFE.as_millis().to_string();
        let values = [("http.session.durationMs".into(), Constant { text })].into();
        let mut response = grpc::unary(request, |()| async { Ok(Constants { values }) }).await?;
        let session = match self.session {
            Some(session) => session,
            None => self.sessions.open(Instant::now()).map_err(status)?,
        };
        let bearer = HeaderValue::try_from(format!("Bearer {}", session.bearer()));
        let bearer = bearer.expect("a bearer is letters and digits");
        response.headers_mut().insert(AUTHORIZATION, bearer);
        Ok(response)
    }

    pub(crate) fn log_out(&self) -> Result<()> {
        if let Some(session) = &self.session {
            self.sessions.close(session);
        }
        Ok(())
    }

    /// The tables as they are now. The reply stays open, since clients fail if they cannot cancel it.
    pub(crate) async fn list_fields(&self) -> Result<Response<Body>, Status> {
        let created = self.hub.list(|table| Ok(field(table))).await;
        let fields = created.map(|created| Fields { created });
        Ok(grpc::reply(stream::iter([fields]).chain(stream::pending())))
    }

    pub(crate) async fn fetch_table(&self, fetch: Fetch) -> Result<Exported> {
        let session = self.session()?;
        let source = fetch.source.ticket.ticket;
        let table = match self.hub.table(&source, Some(session)).await {
            // The one status that the Python client reports as a missing table.
            Err(Refusal::Table(Error::NotFound(cause))) => Err(Refusal::Invalid(cause)),
            found => found,
        }?;
        let schema = deephaven_schema(&table)?;
        let schema = SchemaAsIpc::new(&schema, &Default::default()).try_into();
        let IpcMessage(schema) = schema.map_err(unencodable)?;
        session.export(&fetch.result.ticket, &table)?;
        Ok(Exported {
            result: Reference {
                ticket: fetch.result,
            },
            success: true,
            schema,
            rows: table.len() as i64,
        })
    }

    pub(crate) async fn batch(&self, batch: Batch) -> Result<Vec<Exported>> {
        let fetches: Option<Vec<_>> = batch.operations.into_iter().map(|it| it.fetch).collect();
        let fetches = fetches.ok_or_else(|| {
            Refusal::Invalid("ticktable serves tables by name, and runs no table operations".into())
        })?;
        let mut exported = Vec::new();
        for fetch in fetches {
            exported.push(self.fetch_table(fetch).await?);
        }
        Ok(exported)
    }

    pub(crate) fn release(&self, reference: Reference) -> Result<()> {
        if let Some(session) = &self.session {
            session.release(&reference.ticket.ticket);
        }
        Ok(())
    }

    fn session(&self) -> Result<&Session> {
        self.session.as_deref().ok_or(Refusal::Unauthenticated(
            "the session has ended, or was never started; log in again",
        ))
    }
}

fn field(table: &Table) -> Field {
    Field {
        ticket: TypedTicket {
            ticket: Ticket::new(ticket_of(table.name())),
            kind: "Table".into(),
        },
        name: table.name().into(),
        application_id: "scope".into(),
    }
}
