//! One `DoExchange` call, for a thread that may block.

use std::time::Duration;

use arrow_flight::FlightData;
use arrow_flight::flight_service_client::FlightServiceClient;
use ticktable_barrage::{Frame, Request};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Status, Streaming};

use crate::error::Failure;
use crate::remote::{LinkArgs, RemoteTable};
use crate::session::Session;

/// How long a server may take to connect, or to answer a call or a ping.
const PATIENCE: Duration = Duration::from_secs(30);
/// A batch of one row may hold the largest value that a table can.
const MESSAGE_BYTES: usize = 2 * ticktable::limits::VALUE_BYTES;
const WINDOW_BYTES: u32 = 8 << 20;

/// Dropping the runtime closes the connection.
pub(crate) struct Connection {
    pub outgoing: mpsc::Sender<Frame>,
    pub incoming: Incoming,
    pub runtime: Runtime,
}

pub(crate) struct Incoming(Streaming<FlightData>);

impl Incoming {
    pub async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        Ok(self.0.message().await?.map(|data| Frame {
            data_header: data.data_header,
            app_metadata: data.app_metadata,
            data_body: data.data_body,
        }))
    }
}

impl Connection {
    /// Logs in, and sends the request.
    pub fn open(remote: &RemoteTable, link: &LinkArgs, request: &Request) -> Result<Self, Failure> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(Failure::Runtime)?;
        let (outgoing, frames) = mpsc::channel(2);
        let request = Frame {
            app_metadata: request.encode(),
            ..Frame::default()
        };
        let frames = tokio_stream::once(request).chain(ReceiverStream::new(frames));
        let messages = frames.map(|frame| FlightData {
            flight_descriptor: None,
            data_header: frame.data_header,
            app_metadata: frame.app_metadata,
            data_body: frame.data_body,
        });
        let incoming = runtime.block_on(async {
            let endpoint = endpoint(remote, link)?;
            let log_in = async {
                let channel = endpoint
                    .connect()
                    .await
                    .map_err(|it| unreachable(remote, it))?;
                let session = Session::log_in(channel.clone(), link.token.as_deref()).await?;
                Ok::<_, Failure>((channel, session))
            };
            let silent = |_| Status::unavailable(format!("nothing, for {} s", PATIENCE.as_secs()));
            let (channel, session) = timeout(PATIENCE, log_in).await.map_err(silent)??;
            let call = session.request(messages);
            tokio::spawn(session.keep_alive());
            let mut client =
                FlightServiceClient::new(channel).max_decoding_message_size(MESSAGE_BYTES);
            Ok::<_, Failure>(Incoming(client.do_exchange(call).await?.into_inner()))
        })?;
        Ok(Self {
            outgoing,
            incoming,
            runtime,
        })
    }
}

fn unreachable(remote: &RemoteTable, error: tonic::transport::Error) -> Failure {
    let server = remote.server.clone();
    Failure::Connect { server, error }
}

fn endpoint(remote: &RemoteTable, link: &LinkArgs) -> Result<Endpoint, Failure> {
    let tls = match &link.tls_ca {
        Some(path) => {
            let unreadable = |error| Failure::Certificate {
                path: path.clone(),
                error,
            };
            let authority = Certificate::from_pem(std::fs::read(path).map_err(unreadable)?);
            Some(ClientTlsConfig::new().ca_certificate(authority))
        }
        None => link.tls.then(|| ClientTlsConfig::new().with_native_roots()),
    };
    let scheme = if tls.is_some() { "https" } else { "http" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{}", remote.server));
    let endpoint = endpoint.and_then(|endpoint| match tls {
        Some(tls) => endpoint.tls_config(tls),
        None => Ok(endpoint),
    });
    // Without pings, a server that vanished would look like a table that does not tick.
    Ok(endpoint
        .map_err(|error| unreachable(remote, error))?
        .http2_keep_alive_interval(PATIENCE)
        .keep_alive_timeout(PATIENCE)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES))
}
