//! `DoExchange`: Barrage frames as `FlightData`.

use arrow_flight::FlightData;
use arrow_ipc::{MessageHeader, root_as_message};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{Request, Response};
use ticktable_barrage::Frame;
use ticktable_hub::limits::EXCHANGE_MESSAGE_BYTES;
use tokio_stream::wrappers::ReceiverStream;
use tonic::body::Body;

use crate::{Caller, grpc};

impl Caller {
    pub(crate) fn exchange(self, request: Request<Body>) -> Response<Body> {
        let incoming = grpc::messages(request, EXCHANGE_MESSAGE_BYTES);
        let incoming = incoming.map_ok(|data: FlightData| Frame {
            data_header: data.data_header,
            app_metadata: data.app_metadata,
            data_body: data.data_body,
        });
        let replies = ReceiverStream::new(self.hub.exchange(self.session, incoming.boxed()));
        grpc::reply(replies.map_ok(Reply::from))
    }
}

/// `FlightData` whose body can be present though empty. Deephaven's Java client fails on a batch
/// without that field, such as the one of an update that only removes, and on a schema with it.
#[derive(prost::Message)]
struct Reply {
    #[prost(bytes = "bytes", tag = "2")]
    data_header: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    app_metadata: Bytes,
    #[prost(bytes = "bytes", optional, tag = "1000")]
    data_body: Option<Bytes>,
}

impl From<Frame> for Reply {
    fn from(frame: Frame) -> Self {
        let is_batch = !frame.data_body.is_empty()
            || root_as_message(&frame.data_header)
                .is_ok_and(|it| it.header_type() == MessageHeader::RecordBatch);
        Self {
            data_header: frame.data_header,
            app_metadata: frame.app_metadata,
            data_body: is_batch.then_some(frame.data_body),
        }
    }
}
