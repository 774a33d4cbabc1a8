//! The table that a stream goes into: what it is to be like, and committing to it.

use arrow_schema::{DataType, Field, Schema};
use ticktable::{Settings, SortColumn, Store, Table, TableSpec, Transaction};

use super::writes::Write;
use crate::error::{Result, invalid};
use crate::wire::schema::Source;
use crate::wire::types::plain;

const ROW_KEY: &str = "_row_key";
/// The source position that marks a table as made by a stream, whose columns it then follows.
const MIRROR: &str = "barrage";

/// How the table knows the rows of the stream.
pub(super) enum Identity {
    /// By these columns.
    Key(Vec<String>),
    /// By their row keys, in an extra column with this name that it is sorted by.
    RowKey(String),
    /// By the order in which they came.
    Arrival,
}

pub(super) struct Target {
    store: Store,
    name: String,
    table: Option<Table>,
    pub source: Source,
    pub identity: Identity,
    /// The columns that a mirror has.
    schema: Schema,
    follows_columns: bool,
    /// The last version that the stream made, once it has replaced every row.
    owned_at: Option<u64>,
}

impl Target {
    /// `key` overrides the key of the stream's own table.
    pub fn new(store: Store, name: &str, stream: &Schema, key: &[String]) -> Result<Self> {
        let table = match store.table(name) {
            Err(ticktable::Error::NotFound(_)) => None,
            table => Some(table?),
        };
        let mut source = Source::of(stream);
        if !key.is_empty() && key != source.key {
            (source.key, source.order_by) = (key.to_vec(), Vec::new());
            source.nullable_key = false;
        }
        let mut row_key = ROW_KEY.to_owned();
        while stream.index_of(&row_key).is_ok() {
            row_key.insert(0, '_');
        }
        let follows_columns = match &table {
            Some(table) => table.positions()?.contains_key(MIRROR),
            None => false,
        };
        // The key of a mirror may have been renamed, so it is checked once its columns are in step.
        let dictates_key = table.is_none() || follows_columns || !key.is_empty();
        let identity = match table.as_ref().map(Table::key).transpose()? {
            _ if dictates_key && !source.key.is_empty() => Identity::Key(source.key.clone()),
            Some(has) if has.is_empty() => Identity::Arrival,
            Some(has) if has != [row_key.as_str()] => Identity::Key(has),
            None if source.only_appends => Identity::Arrival,
            _ => Identity::RowKey(row_key),
        };
        let mut fields = source.schema.fields().to_vec();
        if let Identity::RowKey(name) = &identity {
            fields.insert(0, Field::new(name, DataType::Int64, false).into());
        }
        Ok(Self {
            store,
            name: name.into(),
            table,
            schema: Schema::new_with_metadata(fields, source.schema.metadata().clone()),
            source,
            identity,
            follows_columns,
            owned_at: None,
        })
    }

    pub fn table(&self) -> Option<&Table> {
        self.table.as_ref()
    }

    /// Commits the writes. If `replaces`, they start by removing every row.
    pub fn commit(&mut self, writes: &[Write], replaces: bool) -> Result<(u64, u64)> {
        let stage = |transaction: &mut Transaction, table| {
            writes
                .iter()
                .try_for_each(|write| write.stage(transaction, table))
        };
        let (table, version) = match &self.table {
            None => {
                let table = self
                    .store
                    .create_with(&self.name, self.spec(), |transaction| {
                        transaction.set_position(MIRROR, 0)?;
                        stage(transaction, None)
                    })?;
                (&*self.table.insert(table), 0)
            }
            Some(table) => {
                let mut transaction = table.transaction()?;
                if let Some(version) = self.owned_at {
                    transaction.if_version(version);
                }
                if replaces && self.follows_columns {
                    self.follow_columns(&mut transaction)?;
                }
                self.require_key(&transaction)?;
                stage(&mut transaction, Some(table))?;
                (table, transaction.commit()?.unwrap_or_default())
            }
        };
        if replaces || self.owned_at.is_some() {
            self.owned_at = Some(version);
        }
        Ok((version, table.len()))
    }

    fn require_key(&self, transaction: &Transaction) -> Result<()> {
        let name = |&column: &usize| transaction.schema().field(column).name();
        let has = transaction.key().iter().map(name);
        match &self.identity {
            Identity::Key(key) if !has.clone().eq(key) => {
                let (table, has) = (&self.name, has.collect::<Vec<_>>());
                Err(invalid!(
                    "table {table:?} has the key {has:?}, not {key:?}; drop it or choose another"
                ))
            }
            _ => Ok(()),
        }
    }

    fn spec(&self) -> TableSpec {
        let spec = TableSpec::new(self.schema.clone());
        match &self.identity {
            Identity::Key(key) => spec
                .key(key)
                .nullable_key(self.source.nullable_key)
                .order_by(self.source.order_by.clone()),
            Identity::RowKey(name) => spec.key([name]).order_by([SortColumn::ascending(name)]),
            Identity::Arrival => {
                let mut settings = Settings::default();
                settings.keep_rows = self.source.keep_rows;
                spec.settings(settings)
            }
        }
    }

    fn follow_columns(&self, transaction: &mut Transaction) -> Result<()> {
        let (old, new) = (transaction.schema().clone(), &self.schema);
        if old.fields() == new.fields() {
            return Ok(());
        }
        transaction.clear();
        let lacks = |schema: &Schema, field: &Field| schema.index_of(field.name()).is_err();
        for (was, is) in old.fields().iter().zip(new.fields()) {
            if lacks(new, was)
                && lacks(&old, is)
                && !was.name().ends_with(ROW_KEY)
                && was.is_nullable() == is.is_nullable()
            {
                transaction.rename_column(was.name(), is.name())?;
            }
        }
        let old = transaction.schema().clone();
        for field in new.fields() {
            let (name, data_type) = (field.name(), field.data_type().clone());
            match old.field_with_name(name) {
                Ok(was) if plain(was.data_type()) == plain(&data_type) => {}
                Ok(_) => transaction.cast_column(name, data_type)?,
                Err(_) => transaction.add_column(name, data_type)?,
            }
        }
        self.require_key(transaction)?;
        for field in old.fields().iter().filter(|field| lacks(new, field)) {
            transaction.drop_column(field.name())?;
        }
        Ok(())
    }
}
