//! Where rows go: a file, a pipe or a terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;
use ticktable_formats::Format;

use crate::text::printable;

pub struct Destination {
    file: File,
    /// For messages.
    name: String,
    /// The file's name until it is complete, and its name after that.
    rename: Option<(TempPath, PathBuf)>,
    /// On a terminal, the start of a line. Lines are made printable once they are whole.
    line: Option<Vec<u8>>,
}

impl Destination {
    /// Writes straight to `path`, or without one to standard output.
    pub fn in_place(path: Option<&Path>, format: Format) -> Result<Self> {
        let (name, file) = match path {
            Some(path) => (format!("{path:?}"), File::create(path)),
            None => (
                "standard output".into(),
                io::stdout().as_fd().try_clone_to_owned().map(File::from),
            ),
        };
        let file = file.with_context(|| format!("cannot write to {name}"))?;
        let line = file.is_terminal().then(Vec::new);
        ensure!(
            line.is_none() || !matches!(format, Format::Parquet | Format::Arrow),
            "{format} is not text, so it is not written to a terminal; name a file, or use a pipe"
        );
        Ok(Self {
            file,
            name,
            rename: None,
            line,
        })
    }

    /// Leaves an ordinary file at `path` as it is until [`finish`](Self::finish).
    pub fn replacing(path: Option<&Path>, format: Format) -> Result<Self> {
        let old = path.and_then(|path| path.symlink_metadata().ok());
        let Some(path) = path.filter(|_| old.as_ref().is_none_or(|old| old.is_file())) else {
            return Self::in_place(path, format);
        };
        let mode = old.map_or(0o666, |old| old.permissions().mode());
        // The errors of `tempfile_in` would name the temporary file.
        let create = |path: &Path| {
            File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(path)
        };
        let temporary = tempfile::Builder::new()
            .prefix(".ticktable-dump-")
            .make_in(path.parent().unwrap_or(path), create);
        let name = format!("{path:?}");
        let (file, temporary) = temporary
            .with_context(|| format!("cannot write to {name}"))?
            .into_parts();
        Ok(Self {
            file,
            name,
            rename: Some((temporary, path.into())),
            line: None,
        })
    }

    pub fn is_temporary(&self) -> bool {
        self.rename.is_some()
    }

    pub fn is_file(&self) -> bool {
        self.file.metadata().is_ok_and(|it| it.is_file())
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn finish(mut self) -> Result<()> {
        if self.line.as_ref().is_some_and(|line| !line.is_empty()) {
            self.write_all(b"\n")?;
        }
        if let Some((temporary, path)) = self.rename {
            let renamed = temporary.persist(path).map_err(io::Error::from);
            renamed.with_context(|| format!("cannot write to {}", self.name))?;
        }
        Ok(())
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(pending) = &mut self.line else {
            return self.file.write_all(bytes);
        };
        pending.extend(bytes);
        let whole = pending
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |last| last + 1);
        let mut shown = String::new();
        for line in String::from_utf8_lossy(pending.drain(..whole).as_slice()).lines() {
            shown += &line
                .split('\t')
                .map(printable)
                .collect::<Vec<_>>()
                .join("\t");
            shown.push('\n');
        }
        self.file.write_all(shown.as_bytes())
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes).map(|()| bytes.len()).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot write to {}: {error}", self.name),
            )
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
