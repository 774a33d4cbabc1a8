//! A connection to another host, as timely's threads use it.
//!
//! Timely would wait for ever on a host that falls silent. So its bytes go in frames, each after
//! its length, and an empty frame is a heartbeat.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use timely::communication::allocator::zero_copy::stream::Stream;

use super::Watcher;

const HEARTBEAT: Duration = Duration::from_secs(1);
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const FRAME_BYTES: usize = 1 << 16;

pub(super) struct Link {
    shared: Arc<Shared>,
    reader: BufReader<TcpStream>,
    /// What is left of the frame that is being read.
    unread_bytes: usize,
}

struct Shared {
    host: String,
    writer: Mutex<TcpStream>,
    watcher: Arc<dyn Watcher>,
}

impl Link {
    pub fn new(host: &str, socket: TcpStream, watcher: Arc<dyn Watcher>) -> io::Result<Self> {
        socket.set_read_timeout(Some(LONGEST_SILENCE))?;
        let shared = Arc::new(Shared {
            host: host.into(),
            writer: socket.try_clone()?.into(),
            watcher,
        });
        let beating = shared.clone();
        thread::Builder::new()
            .name("heartbeat".into())
            .spawn(move || {
                loop {
                    thread::sleep(HEARTBEAT);
                    beating.send(&[]);
                }
            })?;
        Ok(Self::over(socket, shared))
    }

    fn over(socket: TcpStream, shared: Arc<Shared>) -> Self {
        Self {
            shared,
            reader: BufReader::new(socket),
            unread_bytes: 0,
        }
    }

    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread_bytes == 0 {
            self.unread_bytes = read_number(&mut self.reader)?;
        }
        let len = self.unread_bytes.min(buffer.len());
        self.reader.read_exact(&mut buffer[..len])?;
        self.unread_bytes -= len;
        Ok(len)
    }
}

impl Shared {
    fn send(&self, bytes: &[u8]) {
        let frame = [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = writer.write_all(&frame) {
            self.lose(&error);
        }
    }

    fn lose(&self, error: &io::Error) -> ! {
        let cause = match error.kind() {
            ErrorKind::WouldBlock => format!("it has been silent for {LONGEST_SILENCE:?}"),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                "it closed the connection".into()
            }
            _ => error.to_string(),
        };
        self.watcher.lose(&self.host, &cause)
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Timely reads again only once the worker can have all that it read before.
        self.shared.watcher.ring();
        self.receive(buffer)
            .or_else(|error| self.shared.lose(&error))
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(FRAME_BYTES);
        self.shared.send(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        let socket = self.reader.get_ref().try_clone()?;
        Ok(Self::over(socket, self.shared.clone()))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.reader.get_ref().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.reader.get_ref().shutdown(how)
    }
}

pub(super) fn read_number(from: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes) as usize)
}
