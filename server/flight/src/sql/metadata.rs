//! Flight SQL's questions about the server and its tables.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use arrow_flight::error::FlightError;
use arrow_flight::sql::metadata::{SqlInfoData, SqlInfoDataBuilder};
use arrow_flight::sql::{
    Command, CommandGetPrimaryKeys, CommandGetTables, SqlInfo, SqlSupportedTransaction,
};
use arrow_schema::{DataType, Field, Schema};
use ticktable_hub::{Refusal, Result};
use ticktable_sql::{CATALOG, SCHEMA};

use super::unsupported;
use crate::Caller;
use crate::catalog::unencodable;

const TABLE: &str = "TABLE";
const VIEW: &str = "VIEW";

impl Caller {
    pub(super) async fn metadata(&self, command: Command) -> Result<RecordBatch> {
        let built = match command {
            Command::CommandGetSqlInfo(asked) => self
                .facts()
                .and_then(|facts| asked.into_builder(&facts).build()),
            Command::CommandGetCatalogs(asked) => {
                let mut catalogs = asked.into_builder();
                catalogs.append(CATALOG);
                catalogs.build()
            }
            Command::CommandGetDbSchemas(asked) => {
                let mut schemas = asked.into_builder();
                schemas.append(CATALOG, SCHEMA);
                schemas.build()
            }
            Command::CommandGetTableTypes(asked) => {
                let mut types = asked.into_builder();
                [TABLE, VIEW].into_iter().for_each(|it| types.append(it));
                types.build()
            }
            Command::CommandGetTables(asked) => return self.tables(asked).await,
            Command::CommandGetPrimaryKeys(asked) => return self.primary_key(asked),
            Command::CommandGetImportedKeys(_)
            | Command::CommandGetExportedKeys(_)
            | Command::CommandGetCrossReference(_) => Ok(no_foreign_keys()),
            other => return Err(unsupported(other.type_url())),
        };
        built.map_err(unanswerable)
    }

    fn facts(&self) -> Result<SqlInfoData, FlightError> {
        let mut facts = SqlInfoDataBuilder::new();
        facts.append(SqlInfo::FlightSqlServerName, "ticktable");
        facts.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
        facts.append(SqlInfo::FlightSqlServerReadOnly, self.hub.is_read_only());
        facts.append(SqlInfo::FlightSqlServerSql, true);
        facts.append(SqlInfo::FlightSqlServerSubstrait, false);
        facts.append(
            SqlInfo::FlightSqlServerTransaction,
            SqlSupportedTransaction::None as i32,
        );
        facts.append(SqlInfo::FlightSqlServerCancel, false);
        facts.append(SqlInfo::SqlDdlCatalog, false);
        facts.append(SqlInfo::SqlDdlSchema, false);
        facts.append(SqlInfo::SqlDdlTable, !self.hub.is_read_only());
        facts.append(SqlInfo::SqlIdentifierQuoteChar, "\"");
        facts.build()
    }

    async fn tables(&self, asked: CommandGetTables) -> Result<RecordBatch> {
        let listed = self
            .hub
            .list(|table| Ok((table.name().to_owned(), table.schema()?)));
        let mut tables = asked.into_builder();
        for (name, schema) in listed.await? {
            let kind = if self.hub.engine().is_view(&name)? {
                VIEW
            } else {
                TABLE
            };
            tables
                .append(CATALOG, SCHEMA, name, kind, &schema)
                .map_err(unanswerable)?;
        }
        tables.build().map_err(unanswerable)
    }

    /// A view has none, since its key may hold nulls.
    fn primary_key(&self, asked: CommandGetPrimaryKeys) -> Result<RecordBatch> {
        let table = self.hub.engine().table(&asked.table)?;
        let is_here = asked.catalog.is_none_or(|it| it == CATALOG)
            && asked.db_schema.is_none_or(|it| it == SCHEMA)
            && !self.hub.engine().is_view(table.name())?;
        let key = if is_here { table.key()? } else { Vec::new() };
        let same = |text: &str| Arc::new(StringArray::from_iter_values(repeat_n(text, key.len())));
        let columns: [(_, ArrayRef, _); 6] = [
            ("catalog_name", same(CATALOG), true),
            ("db_schema_name", same(SCHEMA), true),
            ("table_name", same(table.name()), false),
            (
                "column_name",
                Arc::new(StringArray::from_iter_values(&key)),
                false,
            ),
            (
                "key_sequence",
                Arc::new(Int32Array::from_iter_values(1..=key.len() as i32)),
                false,
            ),
            ("key_name", same(&format!("{}_pkey", table.name())), true),
        ];
        RecordBatch::try_from_iter_with_nullable(columns).map_err(unencodable)
    }
}

fn no_foreign_keys() -> RecordBatch {
    let mut fields = Vec::new();
    for side in ["pk", "fk"] {
        for (part, is_nullable) in [
            ("catalog", true),
            ("db_schema", true),
            ("table", false),
            ("column", false),
        ] {
            fields.push(Field::new(
                format!("{side}_{part}_name"),
                DataType::Utf8,
                is_nullable,
            ));
        }
    }
    fields.push(Field::new("key_sequence", DataType::Int32, false));
    fields.extend(["fk_key_name", "pk_key_name"].map(|it| Field::new(it, DataType::Utf8, true)));
    fields.extend(["update_rule", "delete_rule"].map(|it| Field::new(it, DataType::UInt8, false)));
    RecordBatch::new_empty(Schema::new(fields).into())
}

fn unanswerable(error: FlightError) -> Refusal {
    Refusal::Invalid(error.to_string())
}
