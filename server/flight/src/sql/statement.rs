//! A statement, with a row of parameters for each time that it is to run.

use arrow_array::RecordBatch;
use arrow_flight::FlightData;
use arrow_flight::sql::Command;
use arrow_flight::utils::batches_to_flight_data;
use bytes::Bytes;
use datafusion::common::ScalarValue;
use futures::stream::{self, StreamExt, TryStreamExt};
use prost::Message;
use ticktable_hub::limits::HANDLE_BYTES;
use ticktable_hub::{Hub, Refusal, Result};
use ticktable_sql::{Output, Prepared, Session};

use super::{Rows, unsupported};
use crate::catalog::unencodable;
use crate::upload;

pub struct Statement {
    text: String,
    parameters: Option<RecordBatch>,
}

/// A statement as a client holds it, and might change it.
#[derive(Message)]
struct Handle {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(message, repeated, tag = "2")]
    parameters: Vec<FlightData>,
}

impl Statement {
    pub fn new(text: &str, transaction: &Option<Bytes>) -> Result<Self> {
        match transaction.as_ref().is_none_or(Bytes::is_empty) {
            true => Ok(Self {
                text: text.into(),
                parameters: None,
            }),
            false => Err(unsupported("transactions over Flight SQL")),
        }
    }

    /// `None` for a command that is no statement.
    pub async fn of(command: &Command) -> Result<Option<Self>> {
        let handle = match command {
            Command::CommandStatementQuery(it) => {
                return Self::new(&it.query, &it.transaction_id).map(Some);
            }
            Command::CommandStatementUpdate(it) => {
                return Self::new(&it.query, &it.transaction_id).map(Some);
            }
            Command::CommandPreparedStatementQuery(it) => &it.prepared_statement_handle,
            Command::CommandPreparedStatementUpdate(it) => &it.prepared_statement_handle,
            Command::TicketStatementQuery(it) => &it.statement_handle,
            _ => return Ok(None),
        };
        let foreign = |_| Refusal::Invalid("the statement's handle is not from this server".into());
        let Handle { text, parameters } = Handle::decode(handle.clone()).map_err(foreign)?;
        let parameters = upload::gather(stream::iter(parameters).map(Ok)).await?;
        Ok(Some(Self { text, parameters }))
    }

    /// Without new parameters it keeps those that it has.
    pub fn with(self, parameters: Option<RecordBatch>) -> Self {
        let parameters = parameters.or(self.parameters);
        Self { parameters, ..self }
    }

    pub fn handle(&self) -> Result<Bytes> {
        let encode = |it: &RecordBatch| batches_to_flight_data(it.schema_ref(), vec![it.clone()]);
        let parameters = self
            .parameters
            .as_ref()
            .map(encode)
            .transpose()
            .map_err(unencodable)?;
        let handle = Handle {
            text: self.text.clone(),
            parameters: parameters.unwrap_or_default(),
        };
        match handle.encoded_len() {
            ..=HANDLE_BYTES => Ok(handle.encode_to_vec().into()),
            len => Err(Refusal::TooLarge(format!(
                "the statement and its parameters have {len} bytes, and the limit is {HANDLE_BYTES}"
            ))),
        }
    }

    /// A parameter keeps the type that it came with, so that a comparison does not round it. Text
    /// takes the type that the statement needs.
    pub async fn prepare(&self, session: &Session) -> Result<Prepared> {
        let Ok([statement]) = <[_; 1]>::try_from(ticktable_sql::parse(&self.text)?) else {
            return Err(Refusal::Invalid(
                "a call takes exactly one statement".into(),
            ));
        };
        let columns = self.parameters.iter().flat_map(RecordBatch::columns);
        let types = columns.map(|it| Some(it.data_type().clone()).filter(|it| !it.is_string()));
        Ok(session
            .prepare_statement(statement, &types.collect::<Vec<_>>())
            .await?)
    }

    fn runs(&self) -> usize {
        self.parameters.as_ref().map_or(1, RecordBatch::num_rows)
    }

    async fn run(&self, prepared: &Prepared, session: &Session, row: usize) -> Result<Output> {
        let columns = self.parameters.iter().flat_map(RecordBatch::columns);
        let values = columns.map(|column| ScalarValue::try_from_array(column, row));
        let values = values
            .collect::<Result<_, _>>()
            .map_err(ticktable_sql::Error::from)?;
        Ok(session.execute(prepared, values).await?)
    }

    /// The rows of each run, one after another.
    pub async fn query(self, session: Session) -> Result<Rows> {
        let prepared = self.prepare(&session).await?;
        let Some(schema) = prepared
            .schema()
            .filter(|_| prepared.command().is_none())
            .cloned()
        else {
            return Err(Refusal::Invalid(
                "a ticket is for a query, and this statement writes".into(),
            ));
        };
        let outputs = stream::try_unfold(
            (self, prepared, session, 0),
            async |(it, prepared, session, row)| {
                if row == it.runs() {
                    return Ok(None);
                }
                let rows = match it.run(&prepared, &session, row).await? {
                    Output::Rows(rows) => rows.map_err(Refusal::from).boxed(),
                    Output::Done { .. } => stream::empty().boxed(),
                };
                Ok::<_, Refusal>(Some((rows, (it, prepared, session, row + 1))))
            },
        );
        Ok((schema, outputs.try_flatten().boxed()))
    }

    /// Makes all the runs one commit, and returns how many rows they wrote. Queries in `shared`
    /// then wait until the views that they read include it.
    pub async fn update(&self, prepared: &Prepared, hub: &Hub, shared: &Session) -> Result<i64> {
        if prepared.schema().is_some() {
            return Err(unsupported(
                "rows from an update, as with RETURNING, over Flight SQL",
            ));
        }
        let (session, mut written) = (hub.sql_session(None), 0);
        session.follow_writes_of(shared);
        if self.runs() > 1 {
            session.begin();
        }
        for row in 0..self.runs() {
            if let Output::Done { rows, .. } = self.run(prepared, &session, row).await? {
                written += rows as i64;
            }
            // A run need not wait for anything, and the client may have gone.
            tokio::task::consume_budget().await;
        }
        session.commit().await?;
        shared.follow_writes_of(&session);
        Ok(written)
    }
}
