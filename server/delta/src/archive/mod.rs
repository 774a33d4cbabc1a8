//! A Delta table that a sink wrote, as of one of its commits.

mod definition;
pub(crate) mod file;
mod lineage;
pub(crate) mod recovery;
mod reshape;
pub(crate) mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use deltalake::kernel::{Action, Snapshot as DeltaSnapshot};
use serde::{Deserialize, Serialize};
use ticktable::{Snapshot, Table, TableId, Version};

use crate::failure::{refusal, refuse};
use crate::lake::{Commit, Lake};
use crate::registry::Entry;
pub(crate) use definition::Definition;
use file::{DataFile, FileName};
pub(crate) use reshape::Reshape;

/// Covers the properties, the record and the names of files.
pub(crate) const FORMAT: &str = "1";
pub(crate) const FORMAT_PROPERTY: &str = "ticktable.format";
pub(crate) const DEFINITION_PROPERTY: &str = "ticktable.definition";
/// The field of `commitInfo` that holds a [`Record`].
pub(crate) const RECORD_FIELD: &str = "ticktable";

/// What each commit says of the rows that it leads to. This is a stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub table: String,
    pub id: String,
    pub version: Version,
    pub positions: BTreeMap<String, u64>,
    /// How many rows at the front of an append table's files have expired.
    pub skipped: u64,
    /// How many had expired from the table itself, by its own count.
    pub expired: u64,
    /// A digest of the names of the files.
    pub files: String,
}

impl Record {
    fn among(actions: &[Action]) -> Result<Option<Self>> {
        let field = actions.iter().find_map(|action| match action {
            Action::CommitInfo(commit) => commit.info.get(RECORD_FIELD),
            _ => None,
        });
        Ok(field.map(Self::deserialize).transpose()?)
    }

    /// The last one at or before a commit.
    fn last(lake: &Lake, from: Commit) -> Result<Option<(Commit, Self)>> {
        for commit in (0..=from).rev() {
            let Some(actions) = lake.actions(commit)? else {
                break;
            };
            if let Some(record) = Self::among(&actions)? {
                return Ok(Some((commit, record)));
            }
        }
        Ok(None)
    }
}

/// A version of a table, and how many of its rows had expired by then.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Footing {
    pub version: Version,
    pub expired: u64,
}

impl Footing {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self {
            version: snapshot.version(),
            expired: snapshot.expired_rows(),
        }
    }
}

pub(crate) enum Found {
    Archive(Box<Archive>),
    /// No sink wrote it.
    Foreign,
    /// A sink did, but which of its rows are live is no longer known. The text says why.
    Altered(String),
}

pub(crate) struct Archive {
    pub delta: Arc<DeltaSnapshot>,
    /// The last commit of a sink. Any after it have changed no file and no column.
    pub written: Commit,
    pub record: Record,
    pub definition: Definition,
    /// In the order of their names.
    pub files: Vec<DataFile>,
}

impl Archive {
    pub fn find(lake: &Lake, delta: &Arc<DeltaSnapshot>) -> Result<Found> {
        let (name, properties) = (&lake.name, delta.metadata().configuration());
        match properties.get(FORMAT_PROPERTY) {
            None => return Ok(Found::Foreign),
            Some(format) if format == FORMAT => {}
            Some(format) => refuse!("{name} has format {format}, which needs a later ticktable"),
        }
        let property = properties.get(DEFINITION_PROPERTY);
        let definition = Definition::parse(property.map_or("", String::as_str))
            .map_err(refusal)
            .with_context(|| format!("{name} has a damaged {DEFINITION_PROPERTY}"))?;
        let Some((written, record)) = Record::last(lake, delta.version())? else {
            let cause = format!("the log of {name} no longer has a commit of its sink");
            return Ok(Found::Altered(cause));
        };
        let files = lake.files(delta)?.into_iter().map(|file| {
            Some(DataFile {
                name: FileName::parse(&file.path())?,
                rows: file.num_records()? as u64,
                bytes: file.size() as u64,
            })
        });
        let has_columns = *delta.schema() == definition.delta_schema()?;
        let is_intact = |files: &Vec<_>| has_columns && file::digest(files) == record.files;
        let Some(mut files) = files.collect::<Option<Vec<_>>>().filter(is_intact) else {
            return Ok(Found::Altered(format!(
                "another writer has changed the files or columns of {name} since version {written}"
            )));
        };
        files.sort_by_key(|file| file.name);
        Ok(Found::Archive(Box::new(Self {
            delta: delta.clone(),
            written,
            record,
            definition,
            files,
        })))
    }

    /// As of its last commit. `None` if there is no Delta table.
    pub fn open(lake: &Lake) -> Result<Option<Self>> {
        let Some(delta) = lake.snapshot(None)? else {
            return Ok(None);
        };
        match Self::find(lake, &delta)? {
            Found::Archive(archive) => Ok(Some(*archive)),
            Found::Foreign => refuse!(
                "{} is a Delta table that ticktable did not write; dump to another path",
                lake.name
            ),
            Found::Altered(cause) => {
                refuse!("{cause}; restore it to that version, or dump to another path")
            }
        }
    }

    /// The version of a table whose rows the archive has. `None` for a view that was built again,
    /// and so never had such a version. Refuses a table that does not continue the one that was
    /// written.
    pub fn footing(
        &self,
        lake: &Lake,
        (table, entry): (&Table, &Entry),
        (snapshot, definition): (&Snapshot, &Definition),
    ) -> Result<Option<Footing>> {
        let (record, id) = (&self.record, self.delta.metadata().id());
        if record.id == table.id().to_string() && record.version <= snapshot.version() {
            let (version, expired) = (record.version, record.expired);
            return Ok(Some(Footing { version, expired }));
        }
        let restored = entry.restored.as_ref();
        if let Some(restored) = restored.filter(|it| it.delta_id == id && it.commit == self.written)
        {
            return Ok(Some(restored.footing));
        }
        if record.table == table.name()
            && is_view(&record.positions)
            && is_view(&snapshot.positions()?)
            && self.definition.is_append() == definition.is_append()
        {
            return Ok(None);
        }
        refuse!(
            "{} holds table {:?} with the id {} at version {}, which this table {:?} does not \
             continue; dump to another path, or drop this table and load that one",
            lake.name,
            record.table,
            record.id,
            record.version,
            table.name()
        )
    }
}

/// A view's positions are those of the tables beneath it, by their ids.
fn is_view(positions: &BTreeMap<String, u64>) -> bool {
    let is_table = |source: &String| {
        let id = source.strip_suffix("/tried").unwrap_or(source);
        id.parse::<TableId>().is_ok()
    };
    !positions.is_empty() && positions.keys().all(is_table)
}
