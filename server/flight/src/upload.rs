//! Reads the batches that a client sends.

use std::panic::AssertUnwindSafe;

use arrow_array::RecordBatch;
use arrow_flight::FlightData;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use datafusion::arrow::compute::concat_batches;
use futures::{FutureExt, Stream, StreamExt, future};
use prost::Message;
use ticktable_hub::limits::{PARAMETER_ROWS, PUT_MESSAGE_BYTES, PUT_VALUES};
use ticktable_hub::{Refusal, Result};

pub fn decoder(
    messages: impl Stream<Item = Result<FlightData>> + Send + 'static,
) -> FlightDataDecoder {
    let messages = messages
        .filter(|data| future::ready(!data.as_ref().is_ok_and(|it| it.data_header.is_empty())))
        .map(|data| {
            data.and_then(within_limits)
                .map_err(|refusal| FlightError::ExternalError(refusal.into()))
        });
    FlightDataDecoder::new(messages)
}

/// The parameters of a statement, as one batch. `None` if there are no columns.
pub async fn gather(
    messages: impl Stream<Item = Result<FlightData>> + Send + 'static,
) -> Result<Option<RecordBatch>> {
    let too_large = |limit, unit| {
        Refusal::TooLarge(format!(
            "the parameters are past the limit of {limit} {unit}"
        ))
    };
    let (mut bytes, mut rows, mut batches) = (0, 0, Vec::new());
    let mut decoder = decoder(messages.map(move |data| {
        bytes += data.as_ref().map_or(0, FlightData::encoded_len);
        if bytes > PUT_MESSAGE_BYTES {
            Err(too_large(PUT_MESSAGE_BYTES, "bytes"))
        } else {
            data
        }
    }));
    while let Some(payload) = next_payload(&mut decoder).await? {
        if let DecodedPayload::RecordBatch(batch) = payload {
            rows += batch.num_rows();
            if rows > PARAMETER_ROWS {
                return Err(too_large(PARAMETER_ROWS, "rows"));
            }
            batches.push(batch);
        }
    }
    let schema = decoder.schema().filter(|it| !it.fields().is_empty());
    if batches
        .iter()
        .any(|it| it.num_columns() > 0 && Some(it.schema_ref()) != schema)
    {
        return Err(malformed("its batches differ in their columns"));
    }
    schema
        .map(|it| concat_batches(it, &batches).map_err(malformed))
        .transpose()
}

pub async fn next_payload(decoder: &mut FlightDataDecoder) -> Result<Option<DecodedPayload>> {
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
