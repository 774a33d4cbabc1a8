//! A login. Deephaven ends the streams of one that is not renewed.

use std::collections::HashMap;
use std::time::Duration;

use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::error::Failure;

const CONSTANTS: &str =
    "/io.deephaven.proto.backplane.grpc.ConfigService/GetConfigurationConstants";
const PRE_SHARED_KEY: &str = "io.deephaven.authentication.psk.PskAuthenticationHandler";
const AUTHORIZATION: &str = "authorization";
const DEFAULT_LIFETIME_MS: u64 = 300_000;

#[derive(prost::Message)]
struct Constants {
    #[prost(map = "string, message", tag = "1")]
    values: HashMap<String, Constant>,
}

#[derive(PartialEq, prost::Message)]
struct Constant {
    #[prost(string, tag = "3")]
    text: String,
}

pub(crate) struct Session {
    grpc: Grpc<Channel>,
    authorization: AsciiMetadataValue,
    lifetime: Duration,
}

impl Session {
    pub async fn log_in(channel: Channel, token: Option<&str>) -> Result<Self, Failure> {
        let authorization = token.map_or("Anonymous".into(), |it| format!("{PRE_SHARED_KEY} {it}"));
        let mut session = Self {
            grpc: Grpc::new(channel),
            authorization: authorization.parse().map_err(|_| Failure::Token)?,
            lifetime: Duration::ZERO,
        };
        match session.renew().await {
            Ok(()) => Ok(session),
            Err(status) if status.code() == Code::Unauthenticated => Err(Failure::Login(status)),
            Err(status) => Err(status.into()),
        }
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request
            .metadata_mut()
            .insert(AUTHORIZATION, self.authorization.clone());
        request
    }

    async fn renew(&mut self) -> Result<(), Status> {
        self.grpc
            .ready()
            .await
            .map_err(|error| Status::from_error(error.into()))?;
        let (request, path) = (self.request(()), PathAndQuery::from_static(CONSTANTS));
        let reply = self
            .grpc
            .unary(request, path, ProstCodec::<(), Constants>::default())
            .await?;
        if let Some(bearer) = reply.metadata().get(AUTHORIZATION) {
            self.authorization = bearer.clone();
        }
        let lifetime_ms = reply.get_ref().values.get("http.session.durationMs");
        let lifetime_ms = lifetime_ms.and_then(|it| it.text.parse().ok());
        self.lifetime = Duration::from_millis(lifetime_ms.unwrap_or(DEFAULT_LIFETIME_MS).max(1000));
        Ok(())
    }

    /// Runs until it is dropped. If renewing keeps failing, the stream will end and say why.
    pub async fn keep_alive(mut self) {
        loop {
            tokio::time::sleep(self.lifetime / 4).await;
            let _ = self.renew().await;
        }
    }
}
