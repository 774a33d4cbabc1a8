//! A table as this process has it open.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use arc_swap::ArcSwapOption;

use crate::catalog::definition::Definition;
use crate::error::{Error, Result};
use crate::fault::contain;
use crate::os::files;
use crate::os::mapping::{Mapping, WordExt};
use crate::storage::file::TableFile;
use crate::storage::object::{self, Object};
use crate::storage::root::Root;
use crate::storage::seat::Seat;

pub(crate) struct OpenTable {
    pub name: String,
    pub path: PathBuf,
    pub seat: Seat,
    pub file: Arc<TableFile>,
    /// The newest definition seen, so that it is parsed once.
    definition: ArcSwapOption<Definition>,
}

/// A device and an inode.
type FileIdentity = (u64, u64);

/// Handles to one table share its mappings, whose pages are costly to touch again.
static OPEN: Mutex<Vec<(FileIdentity, Weak<OpenTable>)>> = Mutex::new(Vec::new());

impl OpenTable {
    /// `map` turns the file into a table, unless this process has done that already.
    pub fn new(
        name: &str,
        path: PathBuf,
        file: File,
        map: fn(File) -> Result<TableFile>,
    ) -> Result<Arc<Self>> {
        let metadata = file
            .metadata()
            .map_err(|error| Error::io("cannot stat its file", error))?;
        let identity = files::identity(&metadata);
        // Sharing is only a saving, and in a forked child the lock may be held for good.
        let mut all = OPEN.try_lock().ok();
        let shared = (all.iter().flat_map(|all| all.iter()))
            .filter(|(other, _)| *other == identity)
            .filter_map(|(_, open)| open.upgrade())
            .find(|open| open.path == path && open.seat.owner().is_ok());
        if let Some(open) = shared {
            open.file.require_uncut()?;
            return Ok(open);
        }
        let file = Arc::new(map(file)?);
        let seat = Seat::take(&file)?;
        let open = Arc::new(Self {
            name: name.into(),
            path,
            seat,
            file,
            definition: None.into(),
        });
        if let Some(all) = &mut all {
            all.retain(|(_, open)| open.strong_count() > 0);
            all.push((identity, Arc::downgrade(&open)));
        }
        Ok(open)
    }

    /// Runs a public call: no panic gets out, and errors name the table.
    #[inline]
    pub fn call<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        contain(work).map_err(|error| error.within("table", &self.name))
    }

    /// The current definition.
    #[inline]
    pub fn definition(&self) -> Result<Arc<Definition>> {
        let defined_at = self.file.control().head.current().defined_at;
        match self.definition.load_full() {
            Some(definition) if definition.born == defined_at => Ok(definition),
            _ => self.definition_of(&self.file.read, &self.hold_current()?.root),
        }
    }

    /// The definition of a published root that a pin or the writer lock protects.
    #[inline]
    pub fn definition_of(&self, memory: &Mapping, root: &Root) -> Result<Arc<Definition>> {
        let born = memory.get::<Object>(root.definition).born.get();
        match self.definition.load_full() {
            Some(cached) if cached.born == born => Ok(cached),
            cached => {
                let bytes = object::payload(memory, root.definition);
                let definition = Arc::new(Definition::decode(bytes, born)?);
                if cached.is_none_or(|cached| cached.born < born) {
                    self.definition.store(Some(definition.clone()));
                }
                Ok(definition)
            }
        }
    }
}
