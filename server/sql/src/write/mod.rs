//! Statements that change the store.

mod commit;
pub(crate) mod ddl;
pub(crate) mod dml;
mod edits;
mod new_table;
pub(crate) mod pending;
mod queries;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{Ident, ObjectName};
use ticktable::Table;

use crate::error::{Result, error, refuse};
use crate::plan::names::choose;
use crate::plan::{find_table, in_store, no_such_table};
use crate::session::Session;
use crate::values::{batch_of, cast, cast_unrounded};

pub(crate) fn existing_table(session: &Session, name: &ObjectName) -> Result<Table> {
    let missing =
        || no_such_table(&in_store(name).map_or_else(|| name.to_string(), |it| it.value.clone()));
    find_table(session, name)?.ok_or_else(missing)
}

pub(crate) fn writable_table(session: &Session, name: &ObjectName) -> Result<Table> {
    let table = existing_table(session, name)?;
    if session.engine().tables.is_view(table.name())? {
        refuse!(
            Forbidden,
            "{:?} is a view, which changes only with the tables that it reads",
            table.name()
        );
    }
    Ok(table)
}

fn column_of(schema: &Schema, ident: &Ident) -> Result<usize> {
    let names = schema.fields().iter().map(|it| it.name());
    let name = ident
        .quote_style
        .map_or_else(|| choose(&ident.value, names), |_| Some(&ident.value));
    let column = name.and_then(|name| schema.index_of(name).ok());
    column.ok_or_else(|| error!(UndefinedColumn, "there is no column {:?}", ident.value))
}

/// Values take their column's type as CAST would give it, but a fraction is no integer.
fn assign(values: &ArrayRef, column: &Field) -> Result<ArrayRef> {
    let to = column.data_type();
    let assigned = if to.is_integer() {
        cast_unrounded(values, to)
    } else {
        cast(values, to)
    };
    assigned.map_err(|error| error.within(format_args!("column {:?}", column.name())))
}

/// Rows of `schema`, where `given` has the values of `columns`. The others are null.
fn whole_rows(
    schema: &SchemaRef,
    given: &[ArrayRef],
    columns: &[usize],
    rows: usize,
) -> Result<RecordBatch> {
    let arrays = schema.fields().iter().enumerate().map(|(column, field)| {
        match columns.iter().position(|&it| it == column) {
            Some(place) => assign(&given[place], field),
            None => Ok(new_null_array(field.data_type(), rows)),
        }
    });
    batch_of(schema, arrays.collect::<Result<_>>()?, rows)
}
