//! Flight SQL. The server keeps nothing between calls: a ticket, or the handle of a prepared
//! statement, holds the statement and its parameters. So neither expires, and neither can leak.

mod metadata;
mod statement;

use arrow_array::RecordBatch;
use arrow_flight::sql::{
    ActionCreatePreparedStatementRequest, ActionCreatePreparedStatementResult, Any, Command,
    DoPutPreparedStatementResult, DoPutUpdateResult, ProstMessageExt, TicketStatementQuery,
};
use arrow_flight::{
    Action, ActionType, FlightDescriptor, FlightEndpoint, FlightInfo, PutResult, Ticket,
};
use arrow_schema::{Field, Schema, SchemaRef};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use prost::Message;
use ticktable_hub::{Refusal, Result};
use ticktable_sql::{Error, ErrorKind};

use crate::Caller;
use crate::catalog::unencodable;
use statement::Statement;

const TYPE_PREFIX: &str = "type.googleapis.com/arrow.flight.protocol.sql.";
const PREPARE: &str = "CreatePreparedStatement";
const CLOSE: &str = "ClosePreparedStatement";

pub type Rows = (SchemaRef, BoxStream<'static, Result<RecordBatch>>);

/// The command in a ticket or a descriptor, if it is one of Flight SQL's. It starts with a control
/// character, so it is never the name of a table.
pub fn command(bytes: &[u8]) -> Option<Command> {
    let any = Any::decode(bytes).ok()?;
    Command::try_from(Some(any).filter(|it| it.type_url.starts_with(TYPE_PREFIX))?).ok()
}

pub fn actions() -> Vec<ActionType> {
    let actions = [
        (PREPARE, "Prepares a statement"),
        (CLOSE, "Ends the use of one"),
    ];
    let action = |(name, does): (&str, &str)| ActionType {
        r#type: name.into(),
        description: does.into(),
    };
    actions.map(action).into()
}

fn unsupported(what: &str) -> Refusal {
    let what = what.trim_start_matches(TYPE_PREFIX);
    Error::new(
        ErrorKind::Unsupported,
        format!("ticktable does not offer {what}"),
    )
    .into()
}

fn packed(message: impl ProstMessageExt) -> Bytes {
    message.as_any().encode_to_vec().into()
}

fn described(schema: &Schema) -> Result<FlightInfo> {
    FlightInfo::new()
        .try_with_schema(schema)
        .map_err(unencodable)
}

impl Caller {
    /// Runs a statement that writes, which then has no endpoint. A query runs for each `DoGet`.
    pub(crate) async fn sql_info(
        &self,
        command: Command,
        descriptor: FlightDescriptor,
    ) -> Result<FlightInfo> {
        let (info, ticket) = match Statement::of(&command).await? {
            None => (
                described(&self.metadata(command).await?.schema())?,
                descriptor.cmd.clone(),
            ),
            Some(statement) => {
                let prepared = statement.prepare(&self.sql).await?;
                let Some(schema) = prepared.schema().filter(|_| prepared.command().is_none())
                else {
                    let rows = statement.update(&prepared, &self.hub, &self.sql).await?;
                    let info = described(&Schema::empty())?.with_total_records(rows);
                    return Ok(info.with_descriptor(descriptor));
                };
                let statement_handle = statement.handle()?;
                (
                    described(schema)?,
                    packed(TicketStatementQuery { statement_handle }),
                )
            }
        };
        let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket));
        Ok(info.with_descriptor(descriptor).with_endpoint(endpoint))
    }

    pub(crate) async fn sql_schema(&self, command: Command) -> Result<Bytes> {
        let schema = match Statement::of(&command).await? {
            None => Some(self.metadata(command).await?.schema()),
            Some(statement) => statement.prepare(&self.sql).await?.schema().cloned(),
        };
        Ok(described(&schema.unwrap_or_else(|| Schema::empty().into()))?.schema)
    }

    pub(crate) async fn sql_rows(&self, ticket: Command) -> Result<Rows> {
        if let Some(statement) = Statement::of(&ticket).await? {
            return statement.query(self.sql.clone()).await;
        }
        let batch = self.metadata(ticket).await?;
        Ok((batch.schema(), stream::iter([Ok(batch)]).boxed()))
    }

    /// Gives a query its parameters, or runs an update.
    pub(crate) async fn sql_put(
        &self,
        command: Command,
        parameters: Option<RecordBatch>,
    ) -> Result<PutResult> {
        let statement = Statement::of(&command)
            .await?
            .ok_or_else(|| unsupported(command.type_url()))?;
        let statement = statement.with(parameters);
        let outcome = if let Command::CommandPreparedStatementQuery(_) = command {
            let prepared_statement_handle = Some(statement.handle()?);
            DoPutPreparedStatementResult {
                prepared_statement_handle,
            }
            .encode_to_vec()
        } else {
            let prepared = statement.prepare(&self.sql).await?;
            let record_count = statement.update(&prepared, &self.hub, &self.sql).await?;
            DoPutUpdateResult { record_count }.encode_to_vec()
        };
        Ok(PutResult {
            app_metadata: outcome.into(),
        })
    }

    pub(crate) async fn act(&self, action: Action) -> Result<Vec<arrow_flight::Result>> {
        match (action.r#type.as_str(), command(&action.body)) {
            (PREPARE, Some(Command::ActionCreatePreparedStatementRequest(request))) => {
                Ok(vec![arrow_flight::Result::new(
                    self.create_prepared(request).await?,
                )])
            }
            (CLOSE, _) => Ok(Vec::new()),
            (other, _) => Err(unsupported(other)),
        }
    }

    async fn create_prepared(
        &self,
        request: ActionCreatePreparedStatementRequest,
    ) -> Result<Bytes> {
        let statement = Statement::new(&request.query, &request.transaction_id)?;
        let prepared = statement.prepare(&self.sql).await?;
        let types = prepared.parameter_types().iter().zip(1..);
        let parameters =
            types.map(|(it, number)| Field::new(format!("${number}"), it.clone(), true));
        let parameters = Schema::new(parameters.collect::<Vec<_>>());
        let columns = prepared
            .schema()
            .map_or_else(Schema::empty, |it| Schema::clone(it));
        Ok(packed(ActionCreatePreparedStatementResult {
            prepared_statement_handle: statement.handle()?,
            dataset_schema: described(&columns)?.schema,
            parameter_schema: described(&parameters)?.schema,
        }))
    }
}
