//! The characters that shape a file, and where its quotes put the ends of records.

use std::iter;

use memchr::{memchr, memrchr};

use crate::error::{Result, invalid};
use crate::input::Chunk;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// What lines are counted by. Both `\r` and `\n` end a record.
    pub newline: u8,
    pub has_quotes: bool,
    /// Whether spaces around a field, or its quotes, are no part of it.
    pub trims: bool,
}

impl Dialect {
    /// The length of the whole records that `bytes` begins with.
    pub fn end_of_records(self, bytes: &[u8]) -> usize {
        let (mut end, mut unquoted_from) = (0, 0);
        for (open, close) in self.quotes(bytes).chain([(bytes.len(), None)]) {
            if let Some(newline) = memrchr(self.newline, &bytes[unquoted_from..open]) {
                end = unquoted_from + newline + 1;
            }
            let Some(close) = close else { break };
            unquoted_from = close;
        }
        end
    }

    /// Refuses the quotes that a lenient parser would drop, or let swallow rows.
    pub fn check_quotes(self, chunk: &Chunk) -> Result<()> {
        for (open, close) in self.quotes(&chunk.bytes) {
            let cause = match close {
                None => "a quote is opened and never closed",
                Some(close) if self.is_at_edge(chunk.bytes[close + 1..].iter()) => continue,
                Some(_) => "text follows a closing quote",
            };
            let error = invalid!(
                "{cause}; write a quote inside quotes as \"\", pass --trim if it is only spaces, \
                 or pass --no-quotes if quotes are ordinary characters"
            );
            return Err(error.at_line(chunk.line_at(open)));
        }
        Ok(())
    }

    /// The offsets of the opening and closing quote of each quoted field.
    fn quotes(self, bytes: &[u8]) -> impl Iterator<Item = (usize, Option<usize>)> {
        let mut from = if self.has_quotes { 0 } else { bytes.len() };
        let mut next_quote = move || {
            from += memchr(b'"', &bytes[from..])? + 1;
            Some(from - 1)
        };
        iter::from_fn(move || {
            let open = iter::from_fn(&mut next_quote)
                .find(|quote| self.is_at_edge(bytes[..*quote].iter().rev()))?;
            loop {
                match next_quote() {
                    Some(quote) if bytes.get(quote + 1) == Some(&b'"') => next_quote(),
                    close => return Some((open, close)),
                };
            }
        })
    }

    /// Whether these neighbours of a quote, nearest first, put it at the edge of its field.
    fn is_at_edge<'a>(self, mut neighbours: impl Iterator<Item = &'a u8>) -> bool {
        let neighbour = neighbours.find(|byte| !self.is_padding(**byte));
        neighbour.is_none_or(|byte| [self.delimiter, b'\r', b'\n'].contains(byte))
    }

    pub fn is_padding(self, byte: u8) -> bool {
        self.trims && byte == b' ' && self.delimiter != b' '
    }
}
