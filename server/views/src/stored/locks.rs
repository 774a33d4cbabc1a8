//! Who keeps the views. Both locks belong to an open file description, so the kernel drops them
//! when their process dies, in whatever container, and never while it is only paused.
//!
//! Every server shares the lock on the directory, so others can tell that there is one, even in
//! the moment of a takeover. The one that has the lock on `keeper.lock` does the work.

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, ErrorKind::AlreadyExists, ErrorKind::NotFound};
use std::os::unix::fs::PermissionsExt;

use ticktable::Store;
use ticktable_sql::{Error, ErrorKind, Result, inner_store};

use super::{INNER_STORE, directory};

/// A server's place among those of a store, until it is dropped.
pub(crate) struct Candidacy {
    _directory: File,
    keeper: File,
}

impl Candidacy {
    pub fn announce(store: &Store) -> Result<Self> {
        let inner = inner_store(store, INNER_STORE)?;
        let announce = || {
            let path = inner.path().join("keeper.lock");
            match File::create_new(&path) {
                // The directory decides who gets this far.
                Ok(file) => file.set_permissions(Permissions::from_mode(0o444))?,
                Err(error) if error.kind() == AlreadyExists => {}
                Err(error) => return Err(error),
            }
            let (directory, keeper) = (File::open(inner.path())?, File::open(path)?);
            directory.lock_shared()?;
            Ok(Self {
                _directory: directory,
                keeper,
            })
        };
        announce().map_err(|error| unusable(store, &error))
    }

    /// Waits until no other server keeps the views.
    pub fn win(&self, store: &Store) -> Result<()> {
        self.keeper.lock().map_err(|error| unusable(store, &error))
    }
}

/// Whether a server keeps the views, or is about to.
pub(crate) fn is_served(store: &Store) -> Result<bool> {
    match File::open(directory(store)).map(|directory| directory.try_lock()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == NotFound => Ok(false),
        Err(error) | Ok(Err(TryLockError::Error(error))) => Err(unusable(store, &error)),
    }
}

fn unusable(store: &Store, cause: &io::Error) -> Error {
    let message = format!("cannot lock {:?}: {cause}", directory(store));
    Error::new(ErrorKind::Io, message)
}
