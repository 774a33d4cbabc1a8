//! `DoPut`: each batch is one commit.

use std::panic::AssertUnwindSafe;

use arrow_array::RecordBatch;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use arrow_flight::{FlightData, PutResult};
use futures::{FutureExt, Stream, StreamExt, future, stream};
use http::{Request, Response};
use ticktable::{Error, Store, Table, TableSpec, Version};
use ticktable_hub::limits::{PUT_MESSAGE_BYTES, PUT_VALUES};
use ticktable_hub::{Refusal, Result, blocking};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::Status;
use tonic::body::Body;

use crate::Caller;
use crate::catalog::named_by;
use crate::grpc::{self, status};

impl Caller {
    pub(crate) fn put(self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let store = self.hub.writable_store().map_err(status)?;
        let slot = self.hub.stream_slot().map_err(status)?;
        let incoming = grpc::messages(request, PUT_MESSAGE_BYTES);

        // Only the newest version waits to be sent, so a client that reads none is never held up.
        let (committed, versions) = watch::channel(0);
        let outcome = tokio::spawn(blocking(move || {
            let _slot = slot;
            Handle::current().block_on(upload(store, incoming, committed))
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
    mut incoming: impl Stream<Item = Result<FlightData>> + Send + Unpin + 'static,
    committed: watch::Sender<Version>,
) -> Result<()> {
    let Some(first) = incoming.next().await.transpose()? else {
        return Err(Refusal::Invalid("the upload has no descriptor".into()));
    };
    let name = named_by(&first.flight_descriptor.clone().unwrap_or_default())?.to_owned();
    let mut target = Target {
        table: None,
        store,
        name,
    };
    let messages = stream::iter([Ok(first)])
        .chain(incoming)
        .filter(|data| future::ready(!data.as_ref().is_ok_and(|it| it.data_header.is_empty())))
        .map(|data| {
            data.and_then(within_limits)
                .map_err(|refusal| FlightError::ExternalError(refusal.into()))
        });
    let mut decoder = FlightDataDecoder::new(messages);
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

async fn next_payload(decoder: &mut FlightDataDecoder) -> Result<Option<DecodedPayload>> {
    // Arrow's reader panics on some malformed messages.
    let next = AssertUnwindSafe(decoder.next()).catch_unwind().await;
    match next.map_err(|_| malformed("its header does not fit its contents"))? {
        None => Ok(None),
        Some(Ok(decoded)) => Ok(Some(decoded.payload)),
        Some(Err(FlightError::ExternalError(error))) => {
            Err(error.downcast().map_or_else(malformed, |refusal| *refusal))
        }
        Some(Err(error)) => Err(malformed(error)),
    }
}

fn malformed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::Invalid(format!("a message is not valid Arrow IPC: {cause}"))
}

/// Refuses a small message that stands for a huge batch, before anything is allocated for it.
fn within_limits(data: FlightData) -> Result<FlightData> {
    let message = arrow_ipc::root_as_message(&data.data_header).map_err(malformed)?;
    let dictionary = || message.header_as_dictionary_batch()?.data();
    let Some(batch) = message.header_as_record_batch().or_else(dictionary) else {
        return Ok(data);
    };
    if batch.compression().is_some() {
        return Err(Refusal::Invalid("compressed batches are not taken".into()));
    }
    let columns = batch.nodes().into_iter().flatten().map(|it| it.length());
    let mut lengths = columns.chain([batch.length()]);
    match lengths.find(|length| !(0..=PUT_VALUES).contains(length)) {
        Some(length) => Err(Refusal::TooLarge(format!(
            "a batch claims {length} values in a column, and the limit is {PUT_VALUES}"
        ))),
        None => Ok(data),
    }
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
