//! From a file or a pipe to decompressed bytes and UTF-8 text, as often as a parser needs them.

mod chunks;
mod tail;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use chunks::{Chunk, Chunks, Ending, malformed};
use tail::Tail;

use crate::error::{Result, invalid, quoted};
use crate::{Compression, ReadOptions};

type Stream = Box<dyn Read + Send>;
pub type Bytes = BufReader<Stream>;

pub enum Source {
    File(File, PathBuf),
    Pipe(Stream),
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
        }
        Ok(match kind.is_file() {
            true => Self::File(file, path.into()),
            false => Self::Pipe(Box::new(file)),
        })
    }
}

/// What a reader and its threads share.
#[derive(Default)]
pub struct Progress {
    pub read_bytes: AtomicU64,
    pub total_bytes: OnceLock<u64>,
    pub is_abandoned: AtomicBool,
}

impl Progress {
    fn check(&self) -> io::Result<()> {
        match self.is_abandoned.load(Relaxed) {
            true => Err(io::ErrorKind::BrokenPipe.into()),
            false => Ok(()),
        }
    }
}

pub struct Input {
    /// The file and the length that it had when it was opened. A followed pipe has none.
    stored: Option<(Arc<File>, u64)>,
    follows: bool,
    encoding: Option<&'static Encoding>,
    pub progress: Arc<Progress>,
}

impl Input {
    /// Also gives the first pass over the input, which alone follows it.
    pub fn open(
        source: Source,
        options: &ReadOptions,
        progress: Arc<Progress>,
    ) -> Result<(Self, Bytes)> {
        let encoding = options.encoding.as_ref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                let label = quoted(label);
                invalid!("--encoding {label} is not known; try windows-1252 or utf-16le")
            })
        });
        // UTF-8 is passed through and checked later, because a decoder replaces what is malformed.
        let encoding = encoding.transpose()?.filter(|it| *it != UTF_8);
        let (file, live): (_, Option<Stream>) = match source {
            Source::File(file, path) if options.follow => {
                let tail = Tail::new(file.try_clone()?, path, progress.clone());
                (Some(file), Some(Box::new(tail)))
            }
            Source::File(file, _) => (Some(file), None),
            Source::Pipe(pipe) if options.follow => (None, Some(pipe)),
            Source::Pipe(pipe) => (Some(spool(Counted::new(pipe, &progress))?), None),
        };
        let stored = match file {
            Some(file) => Some((file.metadata()?.len(), file)),
            None => None,
        };
        if let (Some((len, _)), false) = (&stored, options.follow) {
            progress.total_bytes.get_or_init(|| *len);
        }
        let input = Self {
            stored: stored.map(|(len, file)| (Arc::new(file), len)),
            follows: options.follow,
            encoding,
            progress,
        };
        if options.follow && input.is_stored() {
            // A follower would wait for a file that is too short, so the position is checked first.
            input.chunks_again()?.resume(options.resume)?;
        }
        let bytes = input.decompress(live.unwrap_or_else(|| input.stored_stream()))?;
        Ok((input, bytes))
    }

    pub fn is_stored(&self) -> bool {
        self.stored.is_some()
    }

    /// The text of the first pass.
    pub fn chunks(&self, bytes: Bytes) -> Chunks {
        let ending = match (self.follows, self.is_stored()) {
            (true, true) => Ending::Never,
            (true, false) => Ending::Later,
            (false, _) => Ending::Whole,
        };
        Chunks::new(self.decode(bytes), self.encoding, ending)
    }

    /// The text that was there at the start, once more. That of a followed pipe is empty.
    pub fn chunks_again(&self) -> Result<Chunks> {
        let ending = match self.follows {
            true => Ending::MidRecord,
            false => Ending::Whole,
        };
        let bytes = self.decompress(self.stored_stream())?;
        Ok(Chunks::new(self.decode(bytes), self.encoding, ending))
    }

    /// A file with the first pass's `bytes`, for a format that has its index at the end.
    pub fn seekable(&self, bytes: Bytes) -> Result<File> {
        let mut head = Vec::new();
        self.stored_stream().take(8).read_to_end(&mut head)?;
        match (&self.stored, Compression::of_magic(&head)) {
            (Some((file, _)), None) => Ok(file.try_clone()?),
            _ => spool(bytes),
        }
    }

    fn stored_stream(&self) -> Stream {
        match self.stored.clone() {
            Some((file, len)) => Box::new(FromStart { file, offset: 0 }.take(len)),
            None => Box::new(io::empty()),
        }
    }

    fn decompress(&self, stream: Stream) -> Result<Bytes> {
        let counted: Stream = Box::new(Counted::new(stream, &self.progress));
        let mut bytes = BufReader::with_capacity(64 << 10, counted);
        Ok(match Compression::of_magic(bytes.fill_buf()?) {
            Some(compression) => BufReader::new(compression.decoder(bytes)?),
            None => bytes,
        })
    }

    fn decode(&self, bytes: Bytes) -> Stream {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).bom_override(true);
        let decoder = decoder.utf8_passthru(self.encoding.is_none());
        Box::new(decoder.strip_bom(true).build(bytes))
    }
}

fn spool(mut stream: impl Read) -> Result<File> {
    let explain = |error: io::Error| {
        let message = format!("copying the input to a temporary file in $TMPDIR: {error}");
        io::Error::new(error.kind(), message)
    };
    let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile().map_err(explain)?);
    io::copy(&mut stream, &mut file).map_err(explain)?;
    Ok(file.into_inner().map_err(|it| explain(it.into_error()))?)
}

/// Reads a file at an offset of its own, so that passes do not disturb each other.
struct FromStart {
    file: Arc<File>,
    offset: u64,
}

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

/// Reports its progress, and fails once nobody waits for it.
struct Counted {
    stream: Stream,
    read_bytes: u64,
    progress: Arc<Progress>,
}

impl Counted {
    fn new(stream: Stream, progress: &Arc<Progress>) -> Self {
        Self {
            stream,
            read_bytes: 0,
            progress: progress.clone(),
        }
    }
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress.check()?;
        let len = loop {
            match self.stream.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        self.read_bytes += len as u64;
        self.progress.read_bytes.store(self.read_bytes, Relaxed);
        Ok(len)
    }
}
