//! Cuts text into chunks of whole records, and knows the line and position of each.

use std::io::{self, Read};
use std::{iter, mem};

use crc32fast::Hasher;
use encoding_rs::Encoding;
use memchr::memchr_iter;

use super::Stream;
use crate::error::{Error, Place, Result, invalid};
use crate::event::{Batch, Sink};
use crate::limits::{CHUNK_BYTES, RECORD_BYTES};

/// A position is an offset into the text, above this many bits of a checksum of all before it.
const CHECKSUM_BITS: u32 = 20;

/// How the text ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// All of it is there, and its end ends a record.
    Whole,
    /// It is what a growing file holds so far, and the last record may be half written.
    MidRecord,
    /// It is a followed pipe.
    Later,
    /// It is a followed file.
    Never,
}

/// A point in the text.
#[derive(Clone)]
struct Cursor {
    line: u64,
    newline: u8,
    offset: u64,
    /// Only where there are positions.
    checksum: Option<Hasher>,
    /// What the text was decoded from, if that has no U+FFFD of its own.
    encoding: Option<&'static Encoding>,
}

impl Cursor {
    fn advance(&mut self, bytes: &[u8]) {
        self.line += memchr_iter(self.newline, bytes).count() as u64;
        self.offset += bytes.len() as u64;
        if let Some(checksum) = &mut self.checksum {
            checksum.update(bytes);
        }
    }

    fn position(&self) -> Option<u64> {
        let checksum = u64::from(self.checksum.clone()?.finalize());
        Some((self.offset << CHECKSUM_BITS) | (checksum % (1 << CHECKSUM_BITS)))
    }

    /// The bytes from here to the start of `line`, if they reach it.
    fn distance_to(&self, line: u64, bytes: &[u8]) -> Option<usize> {
        match line.checked_sub(self.line + 1) {
            Some(ends) => Some(memchr_iter(self.newline, bytes).nth(ends as usize)? + 1),
            None => Some(0),
        }
    }
}

/// Where a decoder first met malformed bytes. It tells only by what it puts in their place.
pub fn malformed(text: &str, encoding: Option<&'static Encoding>) -> Option<(usize, Error)> {
    let (name, offset) = (encoding?.name(), text.find(char::REPLACEMENT_CHARACTER)?);
    Some((offset, invalid!("it is not {name} text; check --encoding")))
}

/// Whole records.
#[derive(Clone)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    start: Cursor,
}

impl Chunk {
    pub fn first_line(&self) -> u64 {
        self.start.line
    }

    pub fn line_at(&self, offset: usize) -> u64 {
        self.start.line + memchr_iter(self.start.newline, &self.bytes[..offset]).count() as u64
    }

    pub fn text(&self) -> Result<&str> {
        let text = str::from_utf8(&self.bytes).map_err(|error| {
            let offset = error.valid_up_to();
            let error = invalid!(
                "byte 0x{:02x} is not UTF-8 text; name the encoding, as in \
                 --encoding windows-1252 or --encoding utf-16le",
                self.bytes[offset]
            );
            error.at_line(self.line_at(offset))
        })?;
        match malformed(text, self.start.encoding) {
            Some((offset, error)) => Err(error.at_line(self.line_at(offset))),
            None => Ok(text),
        }
    }

    /// Sends what `parse` makes of a followed chunk. If it fails at some line, the rows before
    /// that line are still sent, so that the caller stops exactly there.
    pub fn send_good_rows(
        mut self,
        end_of_records: impl Fn(&[u8]) -> usize,
        mut parse: impl FnMut(&Self) -> Result<Batch>,
        sink: &Sink,
    ) -> Result<()> {
        let mut outcome = Ok(());
        while !self.bytes.is_empty() {
            match parse(&self) {
                Ok(batch) if batch.rows.num_rows() == 0 => break,
                Ok(mut batch) => {
                    self.start.advance(&self.bytes);
                    batch.position = self.start.position();
                    return sink.batch(batch).and(outcome);
                }
                Err(error) => {
                    let good_bytes = match error {
                        Error::Invalid {
                            place: Some(Place::Line(line)),
                            ..
                        } => self.start.distance_to(line, &self.bytes),
                        _ => None,
                    };
                    let good_bytes = good_bytes.filter(|len| *len < self.bytes.len());
                    let good_bytes = end_of_records(&self.bytes[..good_bytes.unwrap_or(0)]);
                    self.bytes.truncate(good_bytes);
                    outcome = Err(error);
                }
            }
        }
        outcome
    }
}

pub struct Chunks {
    text: Stream,
    ending: Ending,
    has_ended: bool,
    /// Read, and not yet given out. It starts at `cursor`.
    pending: Vec<u8>,
    cursor: Cursor,
    /// Where followed text is read to, since most reads of it are tiny.
    scratch: Vec<u8>,
    pub chunk_bytes: usize,
}

impl Chunks {
    pub fn new(text: Stream, encoding: Option<&'static Encoding>, ending: Ending) -> Self {
        let has_positions = matches!(ending, Ending::Never | Ending::MidRecord);
        Self {
            text,
            ending,
            has_ended: false,
            pending: Vec::new(),
            cursor: Cursor {
                line: 1,
                newline: b'\n',
                offset: 0,
                checksum: has_positions.then(Hasher::new),
                encoding: encoding.filter(|it| matches!(it.encode("\u{fffd}"), (.., true))),
            },
            scratch: Vec::new(),
            chunk_bytes: CHUNK_BYTES,
        }
    }

    /// For [`malformed`].
    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.cursor.encoding
    }

    pub fn count_lines_by(&mut self, newline: u8) {
        self.cursor.newline = newline;
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// What comes next, without taking it: enough, or all there is, or as much as a record may be.
    pub fn peek(&mut self, is_enough: impl Fn(&[u8]) -> bool) -> Result<&[u8]> {
        while !self.has_ended && self.pending.len() <= RECORD_BYTES && !is_enough(&self.pending) {
            self.fill()?;
        }
        Ok(&self.pending)
    }

    /// Bytes from [`peek`](Self::peek) as a chunk.
    pub fn sample(&self, len: usize) -> Chunk {
        Chunk {
            bytes: self.pending[..len].to_vec(),
            start: self.cursor.clone(),
        }
    }

    pub fn peeked(&self) -> &[u8] {
        &self.pending
    }

    pub fn skip_to_line(&mut self, line: u64) -> Result<()> {
        self.skip(|cursor, bytes| cursor.distance_to(line, bytes))
    }

    /// Skips what was loaded before, if the text is still the same. A pipe has no past to skip.
    pub fn resume(&mut self, position: Option<u64>) -> Result<()> {
        let Some(position) = position.filter(|_| self.cursor.checksum.is_some()) else {
            return Ok(());
        };
        let offset = position >> CHECKSUM_BITS;
        self.skip(|cursor, bytes| {
            Some(offset.saturating_sub(cursor.offset) as usize).filter(|len| *len <= bytes.len())
        })?;
        if self.cursor.position() == Some(position) {
            return Ok(());
        }
        Err(Error::Replaced(format!(
            "the file no longer begins with the {offset} bytes that were loaded from it"
        )))
    }

    fn skip(&mut self, distance: impl Fn(&Cursor, &[u8]) -> Option<usize>) -> Result<()> {
        loop {
            let distance = distance(&self.cursor, &self.pending);
            self.take(distance.unwrap_or(self.pending.len()));
            if distance.is_some() || self.has_ended {
                return Ok(());
            }
            self.fill()?;
        }
    }

    /// The chunks, where `end_of_records` is the length of the whole records that some bytes hold.
    pub fn cut(
        mut self,
        end_of_records: impl Fn(&[u8]) -> usize + Send,
    ) -> impl Iterator<Item = Result<Chunk>> + Send {
        let mut has_failed = false;
        iter::from_fn(move || {
            let chunk = (!has_failed).then(|| self.next(&end_of_records))?;
            has_failed = chunk.is_err();
            chunk.transpose()
        })
    }

    fn next(&mut self, end_of_records: impl Fn(&[u8]) -> usize) -> Result<Option<Chunk>> {
        loop {
            let at_most = &self.pending[..self.pending.len().min(2 * self.chunk_bytes)];
            let len = match end_of_records(at_most) {
                0 if at_most.len() < self.pending.len() => end_of_records(&self.pending),
                len => len,
            };
            if len > 0 {
                return Ok(Some(self.take(len)));
            }
            if self.pending.len() > RECORD_BYTES {
                return Err(self.too_long());
            }
            if self.has_ended {
                let is_a_record = !self.pending.is_empty() && self.ending != Ending::MidRecord;
                return Ok(is_a_record.then(|| self.take(self.pending.len())));
            }
            self.fill()?;
        }
    }

    pub fn too_long(&self) -> Error {
        let error = invalid!(
            "the record is longer than the limit of {} MiB; is a quote left open?",
            RECORD_BYTES >> 20
        );
        error.at_line(self.cursor.line)
    }

    fn take(&mut self, len: usize) -> Chunk {
        let rest = self.pending.split_off(len);
        let chunk = Chunk {
            bytes: mem::replace(&mut self.pending, rest),
            start: self.cursor.clone(),
        };
        self.cursor.advance(&chunk.bytes);
        chunk
    }

    fn fill(&mut self) -> io::Result<()> {
        if matches!(self.ending, Ending::Later | Ending::Never) {
            self.scratch.resize(self.chunk_bytes, 0);
            let len = self.text.read(&mut self.scratch)?;
            self.pending.extend_from_slice(&self.scratch[..len]);
            self.has_ended = len == 0;
        } else {
            // A long record doubles what is read, so that it is not searched too many times.
            let room = (RECORD_BYTES + 1).saturating_sub(self.pending.len());
            let wanted = self.chunk_bytes.max(self.pending.len()).min(room);
            self.pending.reserve(wanted);
            let mut limited = (&mut self.text).take(wanted as u64);
            self.has_ended = limited.read_to_end(&mut self.pending)? < wanted;
        }
        Ok(())
    }

    /// The rest of the text, for a parser that does not go by lines.
    pub fn into_text(self) -> impl Read {
        io::Cursor::new(self.pending).chain(self.text)
    }
}
