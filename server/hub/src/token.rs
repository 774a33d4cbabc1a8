//! The secret that clients must show.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rand::distr::{Alphanumeric, SampleString};
use rustix::fs::{Mode, OFlags};
use subtle::ConstantTimeEq;
use ticktable::Store;

/// About 190 bits.
const SECRET_CHARACTERS: usize = 32;

/// It has neither `Debug` nor `Display`, so it cannot end up in a message.
pub struct Token(String);

impl Token {
    /// Refuses text that an HTTP header would not carry unchanged.
    pub fn new(text: &str) -> io::Result<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(io::Error::other(
                "a token is one or more printable ASCII characters, with no spaces",
            ));
        }
        Ok(Self(text.into()))
    }

    /// Where a store keeps its token.
    pub fn path(store: &Store) -> PathBuf {
        store.path().join("server.token")
    }

    /// The store's token, which is made if there is none. So clients outlive a restart.
    pub fn of_store(store: &Store) -> io::Result<Self> {
        let path = Self::path(store);
        if !path.try_exists()? {
            let mut made = tempfile::NamedTempFile::new_in(store.path())?;
            made.write_all(secret().as_bytes())?;
            match made.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failed.error);
                }
                _ => {}
            }
        }
        Self::new(read_private(&path)?.trim())
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

pub(crate) fn secret() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), SECRET_CHARACTERS)
}

/// In a store that a group shares, someone else may have put the file there.
fn read_private(path: &Path) -> io::Result<String> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other(
            "it is not private to this user; remove it, and a new one will be made",
        ));
    }
    io::read_to_string(file)
}
