//! A client's socket, as messages.
//!
//! pgwire encodes and decodes them. Its own connection loop is not used: that buffers up to 1 GiB
//! from a client that has yet to log in, and does not notice one that leaves during a query.

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::{Buf, BytesMut};
use pgwire::error::PgWireResult;
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::error::{Error, Result, state};

const READ_BYTES: usize = 8 << 10;
/// Rows are sent once this many bytes wait. As many are read ahead while a statement runs.
const BUFFER_BYTES: usize = 64 << 10;

pub trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

pub struct Wire {
    socket: Box<dyn Socket>,
    incoming: BytesMut,
    pub outgoing: BytesMut,
}

impl Wire {
    pub fn new(socket: impl Socket + 'static) -> Self {
        Self {
            socket: Box::new(socket),
            incoming: BytesMut::new(),
            outgoing: BytesMut::new(),
        }
    }

    /// The socket, to start TLS on. Bytes that came ahead of the handshake are refused, since
    /// anyone on the way could have put them there.
    pub fn into_socket(self) -> Result<Box<dyn Socket>> {
        match self.incoming.is_empty() {
            true => Ok(self.socket),
            false => Err(Error::protocol("unencrypted data follows the request for TLS").fatal()),
        }
    }

    /// One of the messages that open a connection, which have no type byte.
    pub async fn greeting(&mut self, limit_bytes: usize) -> Result<BytesMut> {
        self.frame(0, limit_bytes).await
    }

    /// The next message. One past `limit_bytes` is refused by its stated length, unread.
    pub async fn receive(&mut self, limit_bytes: usize) -> Result<PgWireFrontendMessage> {
        let mut frame = self.frame(1, limit_bytes).await?;
        // pgwire would replace what is not UTF-8, and so change a statement's values.
        let mut texts = frame[5..].split(|&byte| byte == 0).take(2);
        if matches!(frame[0], b'Q' | b'P') && texts.any(|text| str::from_utf8(text).is_err()) {
            return Err(Error::new(state::NOT_UTF8, "the statement is not UTF-8"));
        }
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        context.awaiting_frontend_startup = false;
        decoded(|| PgWireFrontendMessage::decode(&mut frame, &context))
    }

    /// The type byte of the next message.
    pub async fn peek(&mut self) -> Result<u8> {
        self.fill(1).await?;
        Ok(self.incoming[0])
    }

    async fn frame(&mut self, offset: usize, limit_bytes: usize) -> Result<BytesMut> {
        self.fill(offset + 4).await?;
        let len = (&self.incoming[offset..]).get_u32() as usize;
        if len > limit_bytes {
            let cause = format!("a message has {len} bytes, and the limit is {limit_bytes}");
            return Err(Error::new(state::LIMIT_EXCEEDED, cause).fatal());
        }
        if len < 4 {
            return Err(malformed());
        }
        self.fill(offset + len).await?;
        let frame = self.incoming.split_to(offset + len);
        if len > BUFFER_BYTES {
            // An idle connection does not keep the memory of its largest message.
            self.incoming = self.incoming[..].into();
        }
        Ok(frame)
    }

    async fn fill(&mut self, len: usize) -> io::Result<()> {
        while self.incoming.len() < len {
            self.incoming.reserve(READ_BYTES);
            if self.socket.read_buf(&mut self.incoming).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }

    /// Returns once the client has gone.
    pub async fn closed(&mut self) -> Error {
        match self.fill(BUFFER_BYTES).await {
            Err(error) => error.into(),
            Ok(()) => std::future::pending().await,
        }
    }

    pub fn put(&mut self, message: impl Message) -> Result<()> {
        let start = self.outgoing.len();
        let encoded = message.encode(&mut self.outgoing);
        Ok(encoded.inspect_err(|_| self.outgoing.truncate(start))?)
    }

    pub fn is_full(&self) -> bool {
        self.outgoing.len() >= BUFFER_BYTES
    }

    pub async fn flush(&mut self) -> Result<()> {
        let was_large = self.outgoing.len() > 4 * BUFFER_BYTES;
        self.socket.write_all_buf(&mut self.outgoing).await?;
        if was_large {
            self.outgoing = BytesMut::new();
        }
        Ok(self.socket.flush().await?)
    }

    /// The last words. If they do not arrive, there is nobody to tell.
    pub async fn end_with(&mut self, error: Error) {
        if self.put(error.fatal().response()).is_ok() && self.flush().await.is_ok() {
            self.socket.shutdown().await.ok();
        }
    }
}

/// Runs one of pgwire's decoders, which panic on a message that ends early.
pub fn decoded<T>(decode: impl FnOnce() -> PgWireResult<Option<T>>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode)).map_err(|_| malformed())?;
    outcome?.ok_or_else(malformed)
}

fn malformed() -> Error {
    Error::protocol("a message is malformed").fatal()
}
