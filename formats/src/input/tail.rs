//! A file that has no end: a read waits for it to grow.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::Progress;
use crate::Error;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const REMEMBERED_BYTES: usize = 1024;

pub struct Tail {
    file: File,
    path: PathBuf,
    offset: u64,
    /// The bytes before `offset`. The length alone would miss a file that was cut and grew again.
    last_read: Vec<u8>,
    progress: Arc<Progress>,
}

impl Tail {
    pub fn new(file: File, path: PathBuf, progress: Arc<Progress>) -> Self {
        Self {
            file,
            path,
            offset: 0,
            last_read: Vec::new(),
            progress,
        }
    }

    fn is_rewritten(&self) -> io::Result<bool> {
        let now = &mut [0; REMEMBERED_BYTES][..self.last_read.len()];
        match (self.file).read_exact_at(now, self.offset - self.last_read.len() as u64) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(true),
            outcome => outcome.map(|()| *now != *self.last_read),
        }
    }

    fn has_lost_its_name(&self) -> io::Result<bool> {
        let open = self.file.metadata()?;
        match fs::metadata(&self.path) {
            Ok(named) => Ok((named.dev(), named.ino()) != (open.dev(), open.ino())),
            // A renamed file is still written to until its successor appears.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(open.nlink() == 0),
            Err(error) => Err(error),
        }
    }

    fn replaced(&self, how: &str) -> io::Error {
        let offset = self.offset;
        let cause = format!("the file was {how} after byte {offset} had been read");
        io::Error::other(Error::Replaced(cause))
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // In this order, so that a rotated file is read to its end, and new bytes are only
            // trusted if the old ones were still there after them.
            let has_lost_its_name = self.has_lost_its_name()?;
            let len = self.file.read_at(buffer, self.offset)?;
            if self.is_rewritten()? {
                return Err(self.replaced("truncated or rewritten"));
            }
            if len > 0 || buffer.is_empty() {
                self.offset += len as u64;
                let newest = &buffer[len.saturating_sub(REMEMBERED_BYTES)..len];
                self.last_read.extend_from_slice(newest);
                let excess = self.last_read.len().saturating_sub(REMEMBERED_BYTES);
                self.last_read.drain(..excess);
                return Ok(len);
            }
            if has_lost_its_name {
                return Err(self.replaced("rotated or removed"));
            }
            self.progress.check()?;
            thread::sleep(POLL_INTERVAL);
        }
    }
}
