//! From a new socket to a client that is let in: TLS, the start-up message and SCRAM.

use std::collections::BTreeMap;

use bytes::{BufMut, BytesMut};
use pgwire::api::auth::Password;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramServerAuth, gen_salted_password};
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{
    Authentication, GssEncRequest, NegotiateProtocolVersion, PasswordMessageFamily, SslRequest,
    Startup,
};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use ticktable_hub::limits::POSTGRES_GREETING_BYTES;
use tokio::net::TcpStream;

use crate::Service;
use crate::error::{Error, Result, state};
use crate::wire::{Socket, Wire, decoded};

/// The first byte from a client that starts TLS without asking.
const TLS_HANDSHAKE: u8 = 0x16;
const PROTOCOL: ProtocolVersion = ProtocolVersion::PROTOCOL3_0;

/// What a client says of itself: `user`, `database` and settings.
pub type Parameters = BTreeMap<String, String>;

/// Checks that a client knows the token, which never crosses the network.
pub struct Scram {
    password: Password,
    server: ScramServerAuth,
    mechanisms: Vec<String>,
}

impl Scram {
    /// With the server's certificate, a client can also bind its login to the TLS connection.
    pub fn new(token: &str, certificate_pem: Option<&[u8]>) -> Self {
        let salt: [u8; 16] = rand::random();
        let salted = gen_salted_password(token, &salt, SCRAM_ITERATIONS);
        let mut server = ScramServerAuth::new();
        let mut mechanisms = vec![SCRAM_SHA_256_METHOD.to_owned()];
        // Binding is not defined for every kind of signature.
        if certificate_pem.is_some_and(|pem| server.configure_certificate(pem).is_ok()) {
            mechanisms.insert(0, SCRAM_SHA_256_PLUS_METHOD.into());
        }
        Self {
            password: Password::new(Some(salt.into()), salted),
            server,
            mechanisms,
        }
    }

    async fn verify(&self, wire: &mut Wire) -> Result<()> {
        let first = ask(wire, Authentication::SASL(self.mechanisms.clone())).await?;
        let first = decoded(|| Ok(first.into_sasl_initial_response()?.data))?;
        let (challenge, pending) = self
            .server
            .on_client_first_message(&first, self.password.clone())?;
        let last = ask(wire, Authentication::SASLContinue(challenge.into())).await?;
        let signature = pending.on_client_final_message(&last.into_sasl_response()?.data)?;
        wire.put(Authentication::SASLFinal(signature.into()))
    }
}

async fn ask(wire: &mut Wire, question: Authentication) -> Result<PasswordMessageFamily> {
    wire.put(question)?;
    wire.flush().await?;
    match wire.receive(POSTGRES_GREETING_BYTES).await? {
        PgWireFrontendMessage::PasswordMessageFamily(answer) => Ok(answer),
        _ => Err(Error::protocol("the client must log in first")),
    }
}

impl Service {
    /// `None` if the client is turned away, or came only to cancel a statement.
    pub(crate) async fn log_in(&self, socket: TcpStream) -> Result<Option<(Wire, Parameters)>> {
        let mut first = [0];
        socket.peek(&mut first).await?;
        let mut is_secure = first == [TLS_HANDSHAKE];
        let mut wire = match is_secure {
            true => self.secure(socket).await?,
            false => Wire::new(socket),
        };
        let outcome = loop {
            let greeting = match wire.greeting(POSTGRES_GREETING_BYTES).await {
                Ok(greeting) => greeting,
                Err(error) => break Err(error),
            };
            let wants_tls = SslRequest::is_ssl_request_packet(&greeting);
            if !wants_tls && !GssEncRequest::is_gss_enc_request_packet(&greeting) {
                break self.admit(&mut wire, greeting, is_secure).await;
            }
            let starts_tls = wants_tls && self.tls.is_some() && !is_secure;
            wire.outgoing.put_u8(if starts_tls { b'S' } else { b'N' });
            wire.flush().await?;
            if starts_tls {
                wire = self.secure(wire.into_socket()?).await?;
                is_secure = true;
            }
        };
        match outcome {
            Ok(parameters) => Ok(parameters.map(|parameters| (wire, parameters))),
            Err(error) => {
                wire.end_with(error).await;
                Ok(None)
            }
        }
    }

    async fn secure(&self, socket: impl Socket + 'static) -> Result<Wire> {
        let tls = self.tls.as_ref();
        let tls = tls.ok_or_else(|| Error::protocol("this server has no certificate"))?;
        Ok(Wire::new(tls.accept(socket).await?))
    }

    async fn admit(
        &self,
        wire: &mut Wire,
        mut greeting: BytesMut,
        is_secure: bool,
    ) -> Result<Option<Parameters>> {
        let context = DecodeContext::new(PROTOCOL);
        // Most clients send this in the clear, even to a server with TLS.
        if CancelRequest::is_cancel_request_packet(&greeting) {
            let request = decoded(|| CancelRequest::decode(&mut greeting, &context))?;
            if let Some(secret) = request.secret_key.as_i32() {
                self.logins.cancel((request.pid, secret));
            }
            return Ok(None);
        }
        let startup = decoded(|| Startup::decode(&mut greeting, &context))?;
        if self.tls.is_some() && !is_secure {
            let cause = "this server speaks TLS only; connect with sslmode=verify-full";
            return Err(Error::new(state::UNAUTHORIZED, cause));
        }
        let names = startup.parameters.keys();
        let extensions: Vec<_> = names
            .filter(|it| it.starts_with("_pq_."))
            .cloned()
            .collect();
        if startup.protocol_number_minor > 0 || !extensions.is_empty() {
            wire.put(NegotiateProtocolVersion::new(PROTOCOL.into(), extensions))?;
        }
        if let Some(scram) = &self.scram {
            scram.verify(wire).await?;
        }
        Ok(Some(startup.parameters))
    }
}
