//! Stages data, in whichever form it comes, in a transaction.

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDateTime, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use ticktable::{Transaction, WriteKind};

use crate::arrow::{Chunks, offers_data};
use crate::columns::{self, column_name, is_sequence};
use crate::error::{Result, invalid, type_of};
use crate::value::{from_python, plain, with_key};
use crate::{helper, schema};

/// Up to this many rows take less time than handing the GIL to another thread may.
pub const FEW_ROWS: usize = 256;
/// Rows between two looks for Ctrl-C.
const SIGNAL_ROWS: usize = 1 << 14;

/// What a call does with its data.
#[derive(Clone, Copy)]
pub enum Write {
    Append,
    Upsert,
    Delete,
    Replace,
}

impl Write {
    /// What becomes of each row, if the call does nothing else.
    pub fn of_rows(self) -> Option<WriteKind> {
        match self {
            Self::Append => Some(WriteKind::Append),
            Self::Upsert => Some(WriteKind::Upsert),
            Self::Delete | Self::Replace => None,
        }
    }
}

/// Stages `data` and tells how many rows that touches. After an error, a part may be staged.
#[inline]
pub fn stage(
    transaction: &mut Transaction,
    write: Write,
    data: &Bound<'_, PyAny>,
) -> Result<usize> {
    match write {
        Write::Append => rows(transaction, WriteKind::Append, data),
        Write::Upsert => rows(transaction, WriteKind::Upsert, data),
        Write::Delete => keys(transaction, data),
        Write::Replace => {
            transaction.clear();
            rows(transaction, filling(transaction), data).map(|_| usize::MAX)
        }
    }
}

/// Stages the commonest data: one row of numbers, text and `None`, whose names are literals in the
/// table's order. False, with nothing staged, for any other, and for a row that is refused.
#[inline]
pub fn stage_plain_row(
    transaction: &mut Transaction,
    kind: WriteKind,
    dict: &Bound<'_, PyDict>,
    names: &[Py<PyString>],
) -> bool {
    struct NotPlain;
    impl From<ticktable::Error> for NotPlain {
        fn from(_: ticktable::Error) -> Self {
            Self
        }
    }
    if dict.is_empty() {
        return false;
    }
    let mut columns = names.iter().enumerate();
    let staged = transaction.write_row(kind, |row| {
        dict.iter().try_for_each(|(name, object)| {
            let (column, _) = columns.find(|(_, known)| known.is(&name)).ok_or(NotPlain)?;
            Ok::<_, NotPlain>(row.set(column, plain(&object).ok_or(NotPlain)?)?)
        })
    });
    staged.is_ok()
}

/// How rows go into an empty table.
pub fn filling(transaction: &Transaction) -> WriteKind {
    if transaction.key().is_empty() {
        WriteKind::Append
    } else {
        WriteKind::Upsert
    }
}

#[inline]
pub fn rows(
    transaction: &mut Transaction,
    kind: WriteKind,
    data: &Bound<'_, PyAny>,
) -> Result<usize> {
    match data.cast::<PyDict>() {
        // As a row it would be all nulls, and as columns it would be no rows.
        Ok(dict) if dict.is_empty() => Err(invalid!(
            "the dict is empty: name a column, or write [] for no rows"
        )),
        Ok(dict) if holds_columns(dict, transaction.schema())? => columns(transaction, kind, dict),
        Ok(dict) => row(transaction, kind, dict).map(|()| 1),
        Err(_) => many_rows(transaction, kind, data),
    }
}

fn many_rows(
    transaction: &mut Transaction,
    kind: WriteKind,
    data: &Bound<'_, PyAny>,
) -> Result<usize> {
    let py = data.py();
    if !data.is_instance_of::<PyList>() {
        if let Some(frame) = frame_columns(data)? {
            return columns(transaction, kind, &frame);
        }
        if offers_data(data)? {
            return stream(py, transaction, kind, &mut Chunks::import(data)?);
        }
        if let Some(dict) = as_dict(data)? {
            return rows(transaction, kind, &dict);
        }
    }
    let items = data
        .try_iter()
        .ok()
        .filter(|_| !data.is_instance_of::<PyString>());
    let items = items.ok_or_else(|| {
        invalid!(
            "data must be Arrow data, a data frame, a dict of columns, a list of dicts or one \
             dict, not {}",
            type_of(data)
        )
    })?;
    each(items, |item| match as_dict(item)? {
        Some(dict) => row(transaction, kind, &dict),
        None => Err(invalid!("a row must be a dict, not {}", type_of(item))),
    })
}

/// The columns of a pandas frame or a structured numpy array.
pub fn frame_columns<'py>(data: &Bound<'py, PyAny>) -> Result<Option<Bound<'py, PyDict>>> {
    let columns = helper!(data.py(), "ticktable._input", "frame_columns")?.call1((data,))?;
    Ok(columns.cast_into().ok())
}

fn as_dict<'py>(object: &Bound<'py, PyAny>) -> Result<Option<Bound<'py, PyDict>>> {
    if let Ok(dict) = object.cast::<PyDict>() {
        return Ok(Some(dict.clone()));
    }
    let dict = helper!(object.py(), "ticktable._input", "as_dict")?.call1((object,))?;
    Ok(dict.cast_into().ok())
}

fn each<'py>(
    items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
    mut action: impl FnMut(&Bound<'py, PyAny>) -> Result<()>,
) -> Result<usize> {
    let mut count = 0;
    for item in items {
        let item = item?;
        action(&item)?;
        count += 1;
        if count % SIGNAL_ROWS == 0 {
            item.py().check_signals()?;
        }
    }
    Ok(count)
}

#[inline]
fn row(transaction: &mut Transaction, kind: WriteKind, dict: &Bound<'_, PyDict>) -> Result<()> {
    transaction.write_row(kind, |row| {
        let len = dict.len();
        for (name, object) in dict.iter().take(len) {
            let name = column_name(&name)?;
            let value = from_python(&object).map_err(|error| error.in_column(dict.py(), name))?;
            row.set(name, value)?;
            // Converting may have run Python code, and pyo3 panics on a dict that has changed.
            if dict.len() != len {
                return Err(invalid!("the dict changed while it was being written"));
            }
        }
        Ok(())
    })
}

fn columns(
    transaction: &mut Transaction,
    kind: WriteKind,
    dict: &Bound<'_, PyDict>,
) -> Result<usize> {
    let batches = columns::batches(dict, Some(transaction.schema()))?;
    batches
        .iter()
        .map(|rows| batch(dict.py(), transaction, kind, rows))
        .sum()
}

pub fn stream(
    py: Python<'_>,
    transaction: &mut Transaction,
    kind: WriteKind,
    chunks: &mut Chunks,
) -> Result<usize> {
    let schema = schema::of_rows(chunks.field())?;
    let mut count = 0;
    while let Some(rows) = chunks.next_batch(py)? {
        count += batch(py, transaction, kind, &rows)?;
    }
    if count == 0 {
        // Wrong columns are refused even when there are no rows.
        batch(py, transaction, kind, &RecordBatch::new_empty(schema))?;
    }
    Ok(count)
}

pub fn batch(
    py: Python<'_>,
    transaction: &mut Transaction,
    kind: WriteKind,
    rows: &RecordBatch,
) -> Result<usize> {
    let mut stage = || transaction.write(kind, rows);
    if rows.num_rows() <= FEW_ROWS {
        stage()
    } else {
        py.detach(stage)
    }?;
    Ok(rows.num_rows())
}

/// Stages deletes: of one key, of several, or of data with the key columns.
fn keys(transaction: &mut Transaction, keys: &Bound<'_, PyAny>) -> Result<usize> {
    let py = keys.py();
    let is_one_tuple = transaction.key().len() > 1
        && keys.cast::<PyTuple>().is_ok_and(|parts| {
            !parts.is_empty() && !parts.iter().any(|part| part.is_instance_of::<PyTuple>())
        });
    if is_one_tuple || is_scalar(keys) {
        return key(transaction, keys).map(|()| 1);
    }
    let form = match keys.is_instance_of::<PyList>() {
        true => None,
        false => Some(helper!(py, "ticktable._input", "form_of_keys")?.call1((keys,))?),
    };
    match (
        form.as_ref().map_or(Ok("keys"), |form| form.extract())?,
        transaction.key(),
    ) {
        ("key", _) => key(transaction, keys).map(|()| 1),
        ("data", _) => rows(transaction, WriteKind::Delete, keys),
        ("column", &[column]) => {
            let dict = PyDict::new(py);
            dict.set_item(transaction.schema().field(column).name(), keys)?;
            columns(transaction, WriteKind::Delete, &dict)
        }
        _ => each(keys.try_iter()?, |item| key(transaction, item)),
    }
}

fn key(transaction: &mut Transaction, key: &Bound<'_, PyAny>) -> Result<()> {
    let is_plain = is_scalar(key) || key.is_exact_instance_of::<PyTuple>();
    match if is_plain { None } else { as_dict(key)? } {
        Some(dict) => row(transaction, WriteKind::Delete, &dict),
        None => with_key(key, |key| transaction.delete_key(key)),
    }
}

#[inline]
fn is_scalar(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_none()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_exact_instance_of::<PyDateTime>()
}

/// Tells a dict of columns from one row. The first entry that can be only one of them decides.
#[inline]
fn holds_columns(dict: &Bound<'_, PyDict>, schema: &Schema) -> Result<bool> {
    if dict
        .iter()
        .next()
        .is_none_or(|(_, first)| is_scalar(&first))
    {
        return Ok(false);
    }
    for (name, value) in dict.copy()? {
        let Ok(field) = schema.field_with_name(column_name(&name)?) else {
            continue;
        };
        if let Some(verdict) = is_column_of(&value, field.data_type())? {
            return Ok(verdict);
        }
    }
    Ok(false)
}

/// Whether `object` is nested one level deeper than a value of this type. `None` if it could be
/// either, as an empty list can.
fn is_column_of(object: &Bound<'_, PyAny>, data_type: &DataType) -> Result<Option<bool>> {
    use DataType::*;
    if is_scalar(object) || !is_sequence(object)? {
        return Ok(Some(false));
    }
    let item_type = match data_type {
        Dictionary(_, values) => return is_column_of(object, values),
        RunEndEncoded(_, values) => return is_column_of(object, values.data_type()),
        Union(..) => return Ok(None),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => item.data_type(),
        FixedSizeList(item, _) | Map(item, _) => item.data_type(),
        _ => return Ok(Some(true)),
    };
    for item in helper!(object.py(), "ticktable._input", "present")?
        .call1((object,))?
        .try_iter()?
    {
        let item = item?;
        let verdict = match data_type {
            // One map is a list of pairs.
            Map(..) => Some(!item.is_instance_of::<PyTuple>()),
            _ => is_column_of(&item, item_type)?,
        };
        if verdict.is_some() {
            return Ok(verdict);
        }
    }
    Ok(None)
}
