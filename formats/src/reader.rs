//! The reader: finds the format, and runs its parser on a thread.

use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crate::error::{Result, invalid};
use crate::event::{Event, Sink};
use crate::input::{Bytes, Input, Progress, Source};
use crate::{Format, ReadOptions, columnar, csv, json};

/// Streams a file or a pipe as record batches, from its own threads. Dropping it stops them.
///
/// A pipe that is not followed is first copied to a temporary file, since the types of text
/// depend on all of it.
pub struct Reader {
    /// `None` after the end or an error.
    events: Option<Receiver<Result<Event>>>,
    progress: Arc<Progress>,
    format: Arc<OnceLock<Format>>,
}

impl Reader {
    /// Starts to read a file, or a pipe that has a name.
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self> {
        Self::start(Source::open(path)?, Format::of_path(path), options)
    }

    /// Starts to read a pipe.
    pub fn from_pipe(pipe: impl Read + Send + 'static, options: ReadOptions) -> Result<Self> {
        Self::start(Source::Pipe(Box::new(pipe)), None, options)
    }

    fn start(source: Source, named: Option<Format>, options: ReadOptions) -> Result<Self> {
        let (sender, events) = mpsc::sync_channel(2);
        let reader = Self {
            events: Some(events),
            progress: Arc::default(),
            format: Arc::default(),
        };
        let (progress, format) = (reader.progress.clone(), reader.format.clone());
        thread::Builder::new().name("read".into()).spawn(move || {
            let sink = Sink(sender);
            let outcome = Input::open(source, &options, progress)
                .and_then(|(input, bytes)| read(input, bytes, named, &options, &format, &sink));
            let _ = sink.0.send(outcome.map(|()| Event::End));
        })?;
        Ok(reader)
    }

    /// The next event, or [`Event::Idle`] after `timeout`. After an error there is only the end.
    pub fn poll(&mut self, timeout: Duration) -> Result<Event> {
        let Some(events) = &self.events else {
            return Ok(Event::End);
        };
        let event = match events.recv_timeout(timeout) {
            Ok(event) => event,
            Err(RecvTimeoutError::Timeout) => Ok(Event::Idle),
            Err(RecvTimeoutError::Disconnected) => {
                Err(invalid!("the decoder gave up: the data is damaged"))
            }
        };
        if matches!(event, Ok(Event::End) | Err(_)) {
            self.events = None;
        }
        event
    }

    /// Bytes read in this pass over the input, and its size if that is known.
    pub fn progress(&self) -> (u64, Option<u64>) {
        let total = self.progress.total_bytes.get().copied();
        (self.progress.read_bytes.load(Relaxed), total)
    }

    /// The format, which is known by the first batch.
    pub fn format(&self) -> Option<Format> {
        self.format.get().copied()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.progress.is_abandoned.store(true, Relaxed);
    }
}

fn read(
    input: Input,
    mut bytes: Bytes,
    named: Option<Format>,
    options: &ReadOptions,
    found: &OnceLock<Format>,
    sink: &Sink,
) -> Result<()> {
    let format = match options.format {
        Some(format) => Some(format),
        None => Format::of_magic(bytes.fill_buf()?)?.or(named),
    };
    let settle = |format| {
        found.get_or_init(|| format);
        match format {
            Format::Json | Format::JsonLines => Ok(()),
            _ if options.array.is_none() => Ok(()),
            _ => Err(invalid!("--array is for JSON, and this is {format}")),
        }
    };
    if let Some(format @ (Format::Parquet | Format::Arrow)) = format {
        settle(format)?;
        return columnar::read(&input, bytes, format, options, sink);
    }

    let mut chunks = input.chunks(bytes);
    let format = match format {
        Some(Format::Json) => json::layout(&mut chunks, options)?,
        Some(Format::JsonLines)
            if options.format.is_none() && json::opens_an_array(&mut chunks)? =>
        {
            Format::Json
        }
        None if json::opens(&mut chunks)? => json::layout(&mut chunks, options)?,
        other => other.unwrap_or(Format::Csv),
    };
    settle(format)?;
    match format {
        Format::JsonLines if options.array.is_none() => {
            json::read_lines(&input, chunks, options, sink)
        }
        Format::Json | Format::JsonLines => json::read_document(&input, chunks, options, sink),
        _ => csv::read(&input, chunks, options, sink),
    }
}
