//! The rows of a JSON document, streamed: an array of objects, at the top or further in.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use encoding_rs::Encoding;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::JsonDecoder;
use super::node::{self, Kind};
use crate::ReadOptions;
use crate::error::{Error, Result, argument, invalid, quoted};
use crate::event::{Places, Sink};
use crate::input::{Chunks, Input, malformed};
use crate::limits::{CHUNK_BYTES, NESTING, RECORD_BYTES};

pub fn read_document(
    input: &Input,
    chunks: Chunks,
    options: &ReadOptions,
    sink: &Sink,
) -> Result<()> {
    if options.follow {
        return Err(invalid!(
            "--follow needs one JSON object a line, and takes no --array"
        ));
    }
    let mut decoder = JsonDecoder::new(options);
    let path = options.array.as_deref();
    walk(chunks, path, CHUNK_BYTES, &mut |objects, places| {
        decoder.observe(objects, &places)
    })?;
    decoder.check_complete()?;
    let mut send = |objects: &[&str], places| sink.batch(decoder.build(objects, places)?);
    walk(
        input.chunks_again()?,
        path,
        decoder.chunk_bytes(),
        &mut send,
    )
}

type Take<'a> = &'a mut dyn FnMut(&[&str], Places) -> Result<()>;

/// Gives `take` the rows of each document in the text, some at a time and at least once.
fn walk(chunks: Chunks, path: Option<&str>, chunk_bytes: usize, take: Take) -> Result<()> {
    let (budget, encoding) = (Cell::new(None), chunks.encoding());
    let text = Budgeted {
        text: chunks.into_text(),
        budget: &budget,
    };
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
    let mut rows = Rows {
        held: Vec::new(),
        held_bytes: 0,
        chunk_bytes,
        taken: 0,
        encoding,
        take,
        budget: &budget,
        failure: None,
    };
    let (mut documents, mut is_an_object) = (0, false);
    loop {
        let outcome = match parser.end() {
            Ok(()) => break,
            Err(error) if error.is_io() => Err(error),
            Err(_) => Walk {
                path,
                rows: &mut rows,
            }
            .deserialize(&mut parser),
        };
        is_an_object = outcome.map_err(|error| match rows.failure.take() {
            Some(failure) => failure,
            None if error.is_io() => io::Error::from(error).into(),
            None => node::syntax_error(&error).at_line(error.line() as u64),
        })?;
        documents += 1;
    }
    if let (1, true, [object]) = (documents, is_an_object, &rows.held[..])
        && let Some(path) = array_of_objects(object, NESTING)
    {
        return Err(invalid!(
            "the document is one object; pass --array {} to load the rows in it, or put it on \
             one line and pass --format jsonl to load it as one row",
            argument(&path)
        ));
    }
    rows.flush()
}

/// The path of the longest array of objects inside an object.
fn array_of_objects(object: &str, depth: usize) -> Option<String> {
    let mut members = node::members(object).ok()?;
    members.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    members
        .into_iter()
        .find_map(|(key, value)| match node::kind(value) {
            Kind::Array if value[1..].trim_ascii_start().starts_with('{') => Some(key.into()),
            Kind::Object if depth > 0 => {
                Some(format!("{key}.{}", array_of_objects(value, depth - 1)?))
            }
            _ => None,
        })
}

/// Text that fails once more than a budget of it has been read.
struct Budgeted<'a, R> {
    text: R,
    budget: &'a Cell<Option<usize>>,
}

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.budget.get() == Some(0) {
            return Err(io::Error::other(invalid!(
                "a row is longer than the limit of {} MiB; if it holds the rows, name their \
                 array with --array",
                RECORD_BYTES >> 20
            )));
        }
        let len = self.text.read(buffer)?;
        self.budget.update(|left| Some(left?.saturating_sub(len)));
        Ok(len)
    }
}

struct Rows<'a> {
    held: Vec<Box<str>>,
    held_bytes: usize,
    chunk_bytes: usize,
    taken: u64,
    encoding: Option<&'static Encoding>,
    take: Take<'a>,
    /// Bytes that the row being read may still have. What is skipped has no limit.
    budget: &'a Cell<Option<usize>>,
    /// Serde's errors hold only text, so ours waits here while one of those unwinds the parser.
    failure: Option<Error>,
}

impl Rows<'_> {
    fn push<E: de::Error>(&mut self, row: Box<str>) -> Result<(), E> {
        if let Some((_, error)) = malformed(&row, self.encoding) {
            let place = Places::RecordsAfter(self.taken).of(self.held.len());
            return Err(self.fail(error.at(place)));
        }
        if self.held_bytes >= self.chunk_bytes {
            self.flush().map_err(|error| self.fail(error))?;
        }
        self.held_bytes += row.len();
        self.held.push(row);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let objects: Vec<_> = self.held.iter().map(|row| &**row).collect();
        (self.take)(&objects, Places::RecordsAfter(self.taken))?;
        self.taken += self.held.len() as u64;
        self.held.clear();
        self.held_bytes = 0;
        Ok(())
    }

    fn fail<E: de::Error>(&mut self, error: Error) -> E {
        self.failure = Some(error);
        E::custom("stopped")
    }

    fn budgeted<T>(&self, read: impl FnOnce() -> T) -> T {
        self.budget.set(Some(RECORD_BYTES));
        let value = read();
        self.budget.set(None);
        value
    }
}

/// Visits a value on the way to the rows, and tells whether it was itself a row.
struct Walk<'a, 'b> {
    /// What is left of `--array`, if it was given.
    path: Option<&'a str>,
    rows: &'a mut Rows<'b>,
}

impl<'de> DeserializeSeed<'de> for Walk<'_, '_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<bool, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_, '_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.path {
            Some(_) => "the array that --array names",
            None => "an array of objects",
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<bool, A::Error> {
        if let Some(path) = self.path.filter(|path| !path.is_empty()) {
            let error = invalid!(
                "--array looks for the key {}, but finds an array",
                quoted(path)
            );
            return Err(self.rows.fail(error));
        }
        while let Some(row) = self
            .rows
            .budgeted(|| items.next_element::<Box<RawValue>>())?
        {
            self.rows.push(row.into())?;
        }
        Ok(false)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<bool, A::Error> {
        let Some(path) = self.path else {
            let object = self.rows.budgeted(|| whole_object(map))?;
            return self.rows.push(object.into()).map(|()| true);
        };
        let (mut others, mut is_found) = (Vec::new(), false);
        while let Some(key) = map.next_key::<String>()? {
            let inside = || path.strip_prefix(&key)?.strip_prefix('.');
            if let Some(rest) = (key == path).then_some("").or_else(inside) {
                is_found = true;
                let (path, rows) = (Some(rest), &mut *self.rows);
                map.next_value_seed(Walk { path, rows })?;
            } else {
                others.extend((others.len() < 30).then(|| quoted(&key)));
                map.next_value::<IgnoredAny>()?;
            }
        }
        let others = others.join(", ");
        Err(self.rows.fail(match path {
            _ if is_found => return Ok(false),
            "" => invalid!("--array names an object; add one of its keys after a dot: {others}"),
            _ => invalid!(
                "--array looks for {}, but the keys are {others}",
                quoted(path)
            ),
        }))
    }
}

fn whole_object<'de, A: MapAccess<'de>>(mut map: A) -> Result<String, A::Error> {
    let mut members = Vec::new();
    while let Some((key, value)) = map.next_entry::<String, Box<RawValue>>()? {
        members.push(format!("{}:{value}", serde_json::Value::String(key)));
    }
    Ok(format!("{{{}}}", members.join(",")))
}
