//! `DoPut`: each batch is one commit.

use arrow_array::RecordBatch;
use arrow_flight::decode::DecodedPayload;
use arrow_flight::{FlightData, PutResult};
use futures::{Stream, StreamExt, future, stream};
use http::{Request, Response};
use ticktable::{Error, Store, Table, TableSpec, Version};
use ticktable_hub::limits::PUT_MESSAGE_BYTES;
use ticktable_hub::{Refusal, Result, blocking};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::body::Body;

use crate::catalog::named_by;
use crate::upload::{self, next_payload};
use crate::{Caller, grpc, sql};

impl Caller {
    pub(crate) async fn put(self, request: Request<Body>) -> Result<Response<Body>> {
        let slot = self.hub.stream_slot()?;
        let mut incoming = grpc::messages::<FlightData>(request, PUT_MESSAGE_BYTES);
        let Some(first) = incoming.next().await.transpose()? else {
            return Err(Refusal::Invalid("the upload has no descriptor".into()));
        };
        let descriptor = first.flight_descriptor.clone().unwrap_or_default();
        let incoming = stream::iter([Ok(first)]).chain(incoming);
        if let Some(command) = sql::command(&descriptor.cmd) {
            let outcome = self.sql_put(command, upload::gather(incoming).await?).await;
            return Ok(grpc::reply(stream::iter([outcome])));
        }
        let name = named_by(&descriptor)?.to_owned();
        let store = self.hub.writable_store(&name)?;

        // Only the newest version waits to be sent, so a client that reads none is never held up.
        let (committed, versions) = watch::channel(0);
        let outcome = tokio::spawn(blocking(move || {
            let _slot = slot;
            Handle::current().block_on(upload(store, name, incoming, committed))
        }));
        let receipts = stream::unfold(versions, async |mut versions| {
            versions.changed().await.ok()?;
            let app_metadata = versions.borrow_and_update().to_string().into();
            Some((Ok(PutResult { app_metadata }), versions))
        });
        let refusal = stream::once(outcome)
            .filter_map(|outcome| future::ready(outcome.ok().and_then(Result::err).map(Err)));
        Ok(grpc::reply(receipts.chain(refusal)))
    }
}

/// Commits as it goes, so it needs a thread of its own.
async fn upload(
    store: Store,
    name: String,
    incoming: impl Stream<Item = Result<FlightData>> + Send + 'static,
    committed: watch::Sender<Version>,
) -> Result<()> {
    let mut target = Target {
        table: None,
        store,
        name,
    };
    let mut decoder = upload::decoder(incoming);
    while let Some(payload) = next_payload(&mut decoder).await? {
        if let DecodedPayload::RecordBatch(batch) = payload {
            committed.send_replace(target.write(&batch)?);
        }
    }
    if let (None, Some(schema)) = (&target.table, decoder.schema()) {
        committed.send_replace(target.write(&RecordBatch::new_empty(schema.clone()))?);
    }
    Ok(())
}

struct Target {
    store: Store,
    name: String,
    table: Option<Table>,
}

impl Target {
    fn write(&mut self, batch: &RecordBatch) -> Result<Version, Error> {
        let table = match &mut self.table {
            Some(table) => table,
            unopened => match self.store.table(&self.name) {
                Err(Error::NotFound(_)) => return self.create(batch),
                found => unopened.insert(found?),
            },
        };
        match table.key()?.is_empty() {
            true => table.append(batch),
            false => table.upsert(batch),
        }
    }

    /// With its first batch, so that a refused one leaves no table behind.
    fn create(&mut self, batch: &RecordBatch) -> Result<Version, Error> {
        let spec = TableSpec::new(batch.schema());
        match self
            .store
            .create_with(&self.name, spec, |it| it.append(batch))
        {
            Err(Error::AlreadyExists(_)) => self.write(batch),
            created => Ok(self.table.insert(created?).version()),
        }
    }
}
