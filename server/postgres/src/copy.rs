//! The formats of `COPY ... TO STDOUT`.

use std::fmt::Display;

use bytes::{BufMut, BytesMut};
use datafusion::sql::sqlparser::ast::{CopyLegacyCsvOption, CopyLegacyOption, CopyOption, Ident};
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};

use crate::error::{Error, Result};
use crate::request::folded;
use crate::types::Column;
use crate::wire::Wire;

/// The signature, no flags and no extension. Clients expect it in one message with what follows.
pub const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = b"\xff\xff";

#[derive(Clone)]
pub enum CopyFormat {
    Binary,
    Lines(Lines),
}

/// Text or CSV.
#[derive(Clone)]
pub struct Lines {
    is_csv: bool,
    has_header: bool,
    delimiter: u8,
    null: String,
}

impl CopyFormat {
    pub fn new(mut options: Vec<CopyOption>, legacy: Vec<CopyLegacyOption>) -> Result<Self> {
        let refused =
            |option: &dyn Display| Error::unsupported(format!("COPY does not take {option}"));
        for option in legacy {
            match option {
                CopyLegacyOption::Binary => options.push(CopyOption::Format(Ident::new("binary"))),
                CopyLegacyOption::Delimiter(it) => options.push(CopyOption::Delimiter(it)),
                CopyLegacyOption::Null(it) => options.push(CopyOption::Null(it)),
                CopyLegacyOption::Header => options.push(CopyOption::Header(true)),
                CopyLegacyOption::Csv(more)
                    if more.iter().all(|it| *it == CopyLegacyCsvOption::Header) =>
                {
                    options.push(CopyOption::Format(Ident::new("csv")));
                    options.extend(more.iter().map(|_| CopyOption::Header(true)));
                }
                other => return Err(refused(&other)),
            }
        }
        let (mut is_csv, mut has_header, mut delimiter, mut null) = (false, false, None, None);
        for option in &options {
            match option {
                CopyOption::Format(name) => match folded(name).as_str() {
                    "binary" if options.len() == 1 => return Ok(Self::Binary),
                    name @ ("text" | "csv") => is_csv = name == "csv",
                    _ => return Err(refused(option)),
                },
                CopyOption::Header(it) => has_header = *it,
                CopyOption::Null(it) => null = Some(it.as_str()),
                CopyOption::Delimiter(it @ ('\t' | ' ' | ',' | ';' | '|' | ':')) => {
                    delimiter = Some(*it as u8)
                }
                other => return Err(refused(other)),
            }
        }
        Ok(Self::Lines(Lines {
            is_csv,
            has_header,
            delimiter: delimiter.unwrap_or(if is_csv { b',' } else { b'\t' }),
            null: null.unwrap_or(if is_csv { "" } else { "\\N" }).into(),
        }))
    }

    pub fn start(&self, columns: &[Column], wire: &mut Wire) -> Result<()> {
        let is_binary = matches!(self, Self::Binary);
        let formats = vec![is_binary.into(); columns.len()];
        wire.put(CopyOutResponse::new(
            is_binary.into(),
            columns.len() as i16,
            formats,
        ))?;
        if let Self::Lines(
            lines @ Lines {
                has_header: true, ..
            },
        ) = self
        {
            let mut header = BytesMut::new();
            lines.put(columns.len(), &mut header, |at, out| {
                out.put_slice(columns[at].name.as_bytes());
                Ok(true)
            })?;
            wire.put(CopyData::new(header.freeze()))?;
        }
        Ok(())
    }

    pub fn finish(&self, rows: u64, wire: &mut Wire) -> Result<()> {
        if let Self::Binary = self {
            let header = if rows == 0 { BINARY_HEADER } else { b"" };
            wire.put(CopyData::new([header, BINARY_TRAILER].concat().into()))?;
        }
        wire.put(CopyDone::new())
    }
}

impl Lines {
    /// One line. `write` gives the text of a value by its index, and returns false for a null.
    pub fn put(
        &self,
        values: usize,
        out: &mut BytesMut,
        write: impl Fn(usize, &mut BytesMut) -> Result<bool>,
    ) -> Result<()> {
        let mut text = BytesMut::new();
        for index in 0..values {
            if index > 0 {
                out.put_u8(self.delimiter);
            }
            text.clear();
            match write(index, &mut text)? {
                false => out.put_slice(self.null.as_bytes()),
                true if self.is_csv => self.quote(&text, out),
                true => self.escape(&text, out),
            }
        }
        out.put_u8(b'\n');
        Ok(())
    }

    /// A value that looks like a null, or like the end of the data, is quoted too.
    fn quote(&self, text: &[u8], out: &mut BytesMut) {
        let is_special = |byte: &u8| [self.delimiter, b'"', b'\n', b'\r'].contains(byte);
        if text != self.null.as_bytes() && text != b"\\." && !text.iter().any(is_special) {
            return out.put_slice(text);
        }
        out.put_u8(b'"');
        for &byte in text {
            out.put_bytes(byte, if byte == b'"' { 2 } else { 1 });
        }
        out.put_u8(b'"');
    }

    fn escape(&self, text: &[u8], out: &mut BytesMut) {
        for &byte in text {
            match byte {
                0 => out.put_slice(b"\\000"),
                b'\x08'..=b'\r' => out.put_slice(&[b'\\', b"btnvfr"[usize::from(byte - 8)]]),
                _ if byte == b'\\' || byte == self.delimiter => out.put_slice(&[b'\\', byte]),
                _ => out.put_u8(byte),
            }
        }
    }
}
