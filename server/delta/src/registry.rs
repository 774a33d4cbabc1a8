//! What a store remembers of its tables' archives, in its `.delta`. SQL cannot write there, so a
//! client cannot make `history` read a place of its choosing.

use anyhow::Result;
use deltalake::arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use ticktable::{Store, Table, TableSpec};
use ticktable_connect::InnerTable;

use crate::archive::Footing;
use crate::lake::{Address, Commit};

const ENTRIES: InnerTable = InnerTable {
    folder: "delta",
    name: "archives",
    format: 1,
};

/// This is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Where its history is.
    pub address: Option<Address>,
    /// Whether a sink that follows gave the address. A single dump then does not replace it.
    follows: bool,
    pub restored: Option<Restored>,
}

/// A version of a table that holds just the live rows of a commit to an archive.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restored {
    pub delta_id: String,
    pub commit: Commit,
    pub footing: Footing,
}

impl Entry {
    pub fn of(store: &Store, table: &Table) -> Result<Self> {
        let Some(entries) = ENTRIES.find(store)? else {
            return Ok(Self::default());
        };
        match entries.get(&*table.id().to_string())? {
            Some(row) => Ok(serde_json::from_str(row.row().get::<&str>("entry")?)?),
            None => Ok(Self::default()),
        }
    }

    pub fn set_address(&mut self, address: &Address, follows: bool) -> Result<()> {
        if follows || !self.follows {
            (self.address, self.follows) = (Some(address.storable()?), follows);
        }
        Ok(())
    }

    pub fn save(&self, store: &Store, table: &Table) -> Result<()> {
        let fields = ["id", "entry"].map(|name| Field::new(name, DataType::Utf8, false));
        let spec = TableSpec::new(Schema::new(fields.to_vec())).key(["id"]);
        let entries = ENTRIES.find_or_create(store, spec)?;
        entries.upsert_row((&*table.id().to_string(), &*serde_json::to_string(self)?))?;
        Ok(())
    }
}
