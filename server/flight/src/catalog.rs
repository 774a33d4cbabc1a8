//! The Flight calls that describe tables.

use arrow_flight::flight_descriptor::DescriptorType;
use arrow_flight::{Criteria, FlightDescriptor, FlightEndpoint, FlightInfo, SchemaResult, Ticket};
use arrow_schema::ArrowError;
use ticktable::Table;
use ticktable_hub::{Refusal, Result, ticket_of};

use crate::{Caller, sql};

impl Caller {
    pub(crate) async fn list_flights(&self, criteria: Criteria) -> Result<Vec<FlightInfo>> {
        if !criteria.expression.is_empty() {
            return Err(Refusal::Invalid("ListFlights takes no criteria".into()));
        }
        self.hub.list(describe).await
    }

    pub(crate) async fn flight_info(&self, descriptor: FlightDescriptor) -> Result<FlightInfo> {
        if let Some(command) = sql::command(&descriptor.cmd) {
            return self.sql_info(command, descriptor).await;
        }
        let ticket = ticket_of(named_by(&descriptor)?);
        describe(&self.hub.table(ticket.as_bytes(), None).await?)
    }

    pub(crate) async fn schema(&self, descriptor: FlightDescriptor) -> Result<SchemaResult> {
        let schema = match sql::command(&descriptor.cmd) {
            Some(command) => self.sql_schema(command).await?,
            None => self.flight_info(descriptor).await?.schema,
        };
        Ok(SchemaResult { schema })
    }
}

pub fn named_by(descriptor: &FlightDescriptor) -> Result<&str> {
    match (descriptor.r#type(), &descriptor.path[..]) {
        (DescriptorType::Path, [name]) => Ok(name),
        _ => Err(Refusal::Invalid(
            "a descriptor is a path of one part, the name of a table".into(),
        )),
    }
}

fn describe(table: &Table) -> Result<FlightInfo> {
    let ticket = Ticket::new(ticket_of(table.name()));
    let info = FlightInfo::new().try_with_schema(&*table.schema()?);
    Ok(info
        .map_err(unencodable)?
        .with_descriptor(FlightDescriptor::new_path(vec![table.name().into()]))
        .with_endpoint(FlightEndpoint::new().with_ticket(ticket))
        .with_total_records(table.len() as i64))
}

pub fn unencodable(error: ArrowError) -> Refusal {
    Refusal::Invalid(format!("the table cannot be sent as Arrow IPC: {error}"))
}
