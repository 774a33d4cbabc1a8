//! Lets an event loop wait for a subscription, as it waits for a socket.
//!
//! A futex cannot be polled, so one thread sleeps on it and then writes a byte. That thread never
//! enters Python: it costs the loop no GIL, and cannot trouble the interpreter's exit.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{process, thread};

use ticktable::Waiter;

/// How long the thread may outlive its subscription, should it miss the wake-up at closing.
const LINGER: Duration = Duration::from_secs(10);

pub struct Doorbell {
    /// A byte written here asks for one wait, and a byte read tells that it is over.
    socket: UnixStream,
    /// A forked child has the socket but not the thread.
    process: u32,
}

impl Doorbell {
    pub fn new(waiter: Waiter) -> io::Result<Self> {
        let (socket, mut far_end) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        thread::Builder::new()
            .name("ticktable-wait".into())
            .spawn(move || -> io::Result<()> {
                loop {
                    match far_end.read(&mut [0; 256]) {
                        Ok(0) => return Ok(()),
                        Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                            return Err(error);
                        }
                        _ => waiter.wait(Some(LINGER)),
                    };
                    far_end.write_all(&[0])?;
                }
            })?;
        Ok(Self {
            socket,
            process: process::id(),
        })
    }

    pub fn is_ours(&self) -> bool {
        self.process == process::id()
    }

    /// A descriptor that becomes readable once polling is worth trying again. Each waiting task
    /// gets its own, since a loop watches a descriptor for one task only.
    pub fn arm(&mut self) -> io::Result<OwnedFd> {
        while matches!(self.socket.read(&mut [0; 256]), Ok(1..)) {}
        match self.socket.write(&[0]) {
            // A full socket holds requests enough.
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(self.socket.try_clone()?.into()),
        }
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        if self.is_ours() {
            // Unlike closing, this reaches the descriptors of waiting tasks too.
            let _ = self.socket.shutdown(std::net::Shutdown::Both);
        }
    }
}
