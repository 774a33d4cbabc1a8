//! `DoExchange`: Barrage frames as `FlightData`.

use arrow_flight::FlightData;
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
        grpc::reply(replies.map_ok(|frame| FlightData {
            flight_descriptor: None,
            data_header: frame.data_header,
            app_metadata: frame.app_metadata,
            data_body: frame.data_body,
        }))
    }
}
