//! Splits a chunk into records and fields.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr, memchr_iter};
use wide::u8x16;

use super::dialect::Dialect;
use crate::error::Result;
use crate::input::Chunk;

pub struct Records<'a> {
    /// The fields without their quotes, each followed by one byte of separator.
    text: Cow<'a, str>,
    /// Where each field starts in `text`, and where another would.
    starts: Vec<u32>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy)]
pub struct Row {
    /// Into `starts`.
    first_field: u32,
    len: u32,
    pub line: u64,
}

impl Row {
    pub fn len(self) -> usize {
        self.len as usize
    }
}

impl<'a> Records<'a> {
    /// Leaves out rows that are empty, or hold only delimiters and spaces.
    pub fn split(chunk: &'a Chunk, dialect: Dialect) -> Result<Self> {
        let mut records = Self {
            text: chunk.text()?.into(),
            starts: Vec::with_capacity(chunk.bytes.len() / 6),
            rows: Vec::with_capacity(chunk.bytes.len() / 32),
        };
        records.starts.push(0);
        if dialect.has_quotes && memchr(b'"', &chunk.bytes).is_some() {
            records.split_quoted(chunk, dialect);
        } else {
            records.split_plain(chunk, dialect);
        }
        let mut rows = std::mem::take(&mut records.rows);
        rows.retain(|row| !records.fields(*row).all(is_blank));
        Ok(Self { rows, ..records })
    }

    #[inline]
    pub fn field(&self, row: Row, index: usize) -> &str {
        if index >= row.len() {
            return "";
        }
        let at = row.first_field as usize + index;
        &self.text[self.starts[at] as usize..self.starts[at + 1] as usize - 1]
    }

    pub fn fields(&self, row: Row) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..row.len()).map(move |index| self.field(row, index))
    }

    /// With no quotes every separator counts, so they can be found many bytes at a time.
    fn split_plain(&mut self, chunk: &Chunk, dialect: Dialect) {
        let (blocks, rest) = chunk.bytes.as_chunks::<64>();
        // The padding ends a last line that has no end of its own.
        let mut last = [b'\n'; 64];
        last[..rest.len()].copy_from_slice(rest);
        let (mut first_field, mut line) = (0, chunk.first_line());
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            let mut found = separators(block, dialect.delimiter);
            if index == blocks.len() {
                found &= u64::MAX >> (63 - rest.len());
            }
            while found != 0 {
                let at = found.trailing_zeros() as usize % 64;
                found &= found - 1;
                self.starts.push((index * 64 + at + 1) as u32);
                if block[at] != dialect.delimiter {
                    self.end_row(&mut first_field, line);
                    line += u64::from(block[at] == dialect.newline);
                }
            }
        }
    }

    fn split_quoted(&mut self, chunk: &Chunk, dialect: Dialect) {
        let mut parser = ReaderBuilder::new().delimiter(dialect.delimiter).build();
        let mut text = vec![b'\n'; chunk.bytes.len() + 2];
        let (mut first_field, mut line) = (0, chunk.first_line());
        let (mut rest, mut written) = (chunk.bytes.as_slice(), 0);
        let padding = |bytes: &[u8]| {
            bytes
                .iter()
                .take_while(|it| dialect.is_padding(**it))
                .count()
        };
        while !rest.is_empty() {
            let record = rest;
            rest = &rest[padding(rest)..];
            // The parser would skip empty lines itself, but they belong to no record's line.
            let mut has_ended = matches!(rest.first(), Some(b'\r' | b'\n'));
            rest = &rest[usize::from(has_ended)..];
            while !has_ended {
                rest = &rest[padding(rest)..];
                let (outcome, read, len) = parser.read_field(rest, &mut text[written..]);
                (rest, written) = (&rest[read..], written + len);
                has_ended = match outcome {
                    ReadFieldResult::InputEmpty => continue,
                    ReadFieldResult::Field { record_end } => record_end,
                    ReadFieldResult::End | ReadFieldResult::OutputFull => true,
                };
                written += 1;
                self.starts.push(written as u32);
            }
            self.end_row(&mut first_field, line);
            let consumed = &record[..record.len() - rest.len()];
            line += memchr_iter(dialect.newline, consumed).count() as u64;
        }
        let text = String::from_utf8(text).expect("only ASCII was taken out");
        self.text = text.into();
    }

    #[inline]
    fn end_row(&mut self, first_field: &mut u32, line: u64) {
        let next = self.starts.len() as u32 - 1;
        self.rows.push(Row {
            first_field: *first_field,
            len: next - *first_field,
            line,
        });
        *first_field = next;
    }
}

#[inline]
pub fn is_blank(field: &str) -> bool {
    field.bytes().all(|byte| byte.is_ascii_whitespace())
}

/// A bit for each byte that ends a field.
#[inline]
fn separators(block: &[u8; 64], delimiter: u8) -> u64 {
    let lanes = block.as_chunks::<16>().0.iter().enumerate();
    lanes.fold(0, |found, (index, lane)| {
        let equal_to = |byte| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
        let ends = equal_to(delimiter) | equal_to(b'\n') | equal_to(b'\r');
        found | u64::from(ends.to_bitmask()) << (16 * index)
    })
}
