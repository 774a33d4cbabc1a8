//! Redis with no client library in the way: commands are encoded before the clock starts, and
//! replies are compared as bytes. The runner starts the server.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};

use crate::Job;

pub const OK: &[u8] = b"+OK\r\n";

/// An array of bulk strings, which is the form of a command and of the reply to `MGET`.
pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        bytes.extend(format!("${}\r\n", word.len()).bytes());
        bytes.extend(word);
        bytes.extend(b"\r\n");
    }
    bytes
}

pub struct Redis {
    socket: UnixStream,
    reply: Vec<u8>,
}

impl Redis {
    pub fn connect(job: &Job) -> Result<Self> {
        let socket = UnixStream::connect(job.directory.join("redis"))?;
        Ok(Self {
            socket,
            reply: vec![0; 1 << 16],
        })
    }

    pub fn call(&mut self, command: &[u8], mut expected: &[u8]) -> Result<()> {
        self.socket.write_all(command)?;
        while !expected.is_empty() {
            let count = self.socket.read(&mut self.reply)?;
            ensure!(
                count > 0 && expected.starts_with(&self.reply[..count]),
                "Redis gave a wrong reply"
            );
            expected = &expected[count..];
        }
        Ok(())
    }
}
