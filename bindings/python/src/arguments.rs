//! Arguments that several calls share. A bad one is an `InvalidData` that names it.

use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyRange, PySlice, PyString};
use ticktable::{Between, OnLag, SortColumn, TableId, Value, Version, VersionRef, Window};

use crate::error::{Result, invalid};
use crate::shutdown::protect_thread;
use crate::value::with_key;

/// An argument that may be left out or `None`.
pub type Optional<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

pub fn count(name: &str, number: &Bound<'_, PyAny>) -> Result<u64> {
    protect_thread();
    let count = number
        .extract()
        .ok()
        .filter(|_| !number.is_exact_instance_of::<PyBool>());
    count.ok_or_else(|| invalid!("{name} must be a whole number from 0 up, not {number:?}"))
}

/// Seconds or a timedelta. Infinity is the longest duration.
pub fn duration(name: &str, time: &Bound<'_, PyAny>) -> Result<Duration> {
    protect_thread();
    let duration = match time.extract::<f64>() {
        Ok(seconds) if seconds >= 0.0 => {
            Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ if time.is_instance_of::<PyDelta>() => time.extract().ok(),
        _ => None,
    };
    duration
        .ok_or_else(|| invalid!("{name} must be seconds or a timedelta from 0 up, not {time:?}"))
}

/// `None` for no limit.
pub fn timeout(name: &str, time: Optional<'_, '_>) -> Result<Option<Duration>> {
    let limit = time.map(|time| duration(name, time)).transpose()?;
    Ok(limit.filter(|limit| *limit != Duration::MAX))
}

/// One column name or several.
pub fn column_names(name: &str, columns: &Bound<'_, PyAny>) -> Result<Vec<String>> {
    protect_thread();
    let names = columns.extract().map(|one| vec![one]).or_else(|_: PyErr| {
        columns
            .try_iter()?
            .map(|column| column?.extract())
            .collect::<PyResult<_>>()
    });
    names.map_err(|_| invalid!("{name} must be a column name or a list of them, not {columns:?}"))
}

pub fn order_by(columns: &Bound<'_, PyAny>) -> Result<Vec<SortColumn>> {
    if columns.is_instance_of::<PyString>() {
        return Ok(vec![sort_column(columns)?]);
    }
    let items = columns
        .try_iter()
        .map_err(|_| invalid!("order_by must be a list of columns"))?;
    items.map(|item| sort_column(&item?)).collect()
}

fn sort_column(item: &Bound<'_, PyAny>) -> Result<SortColumn> {
    let words = column_names("an item of order_by", item)?;
    match &words[..] {
        [name] => Ok(SortColumn::ascending(name)),
        [name, direction] if direction == "ascending" => Ok(SortColumn::ascending(name)),
        [name, direction] if direction == "descending" => Ok(SortColumn::descending(name)),
        _ => Err(invalid!(
            "an item of order_by is a column or (column, \"ascending\" or \"descending\"), not {item:?}"
        )),
    }
}

pub fn window(rows: &Bound<'_, PyAny>) -> Result<Window> {
    protect_thread();
    let py = rows.py();
    let refusal = || invalid!("rows must be a slice of whole numbers with no step, not {rows:?}");
    if !rows.is_instance_of::<PySlice>() && !rows.is_instance_of::<PyRange>() {
        return Err(refusal());
    }
    let part = |name| {
        rows.getattr(name)
            .and_then(|part| part.extract())
            .map_err(|_| refusal())
    };
    match part(intern!(py, "step"))? {
        None | Some(1) => Ok(Window {
            start: part(intern!(py, "start"))?,
            end: part(intern!(py, "stop"))?,
        }),
        Some(_) => Err(refusal()),
    }
}

pub fn between(bounds: &Bound<'_, PyAny>) -> Result<Between> {
    protect_thread();
    let [low, high]: [Bound<'_, PyAny>; 2] = (bounds.extract().ok())
        .filter(|_| !bounds.is_instance_of::<PyString>())
        .ok_or_else(|| invalid!("between must be a (low, high) pair, not {bounds:?}"))?;
    let prefix = |bound: Bound<'_, PyAny>| match bound.is_none() {
        true => Ok(Vec::new()),
        false => with_key(&bound, |key| {
            Ok(key.iter().cloned().map(Value::into_owned).collect())
        }),
    };
    let (low, high): (Vec<_>, Vec<_>) = (prefix(low)?, prefix(high)?);
    Ok(Between::new(&low[..], &high[..]))
}

pub fn version_or_tag(version: &Bound<'_, PyAny>) -> Result<VersionRef> {
    match version.extract() {
        Ok(tag) => Ok(VersionRef::Tag(tag)),
        Err(_) => count("version", version).map(VersionRef::Number),
    }
}

pub fn since(since: &Bound<'_, PyAny>) -> Result<(Option<TableId>, Version)> {
    let Ok([id, version]) = since.extract::<[Bound<'_, PyAny>; 2]>() else {
        return Ok((None, count("since", since)?));
    };
    let table = id.extract::<&str>().ok().and_then(|id| id.parse().ok());
    let table = table.ok_or_else(|| invalid!("since: {id:?} is not the id of a table"))?;
    Ok((Some(table), count("since", &version)?))
}

pub fn on_lag(policy: &str) -> Result<OnLag> {
    match policy {
        "resync" => Ok(OnLag::Resync),
        "error" => Ok(OnLag::Error),
        "block" => Ok(OnLag::Block),
        _ => Err(invalid!(
            "on_lag must be \"resync\", \"error\" or \"block\", not {policy:?}"
        )),
    }
}

/// Makes the commit depend on the position of `source`, if there is one.
#[inline]
pub fn sequence(
    transaction: &mut ticktable::Transaction,
    source: Option<&str>,
    sequence: Optional<'_, '_>,
) -> Result<()> {
    match (source, sequence) {
        (None, None) => Ok(()),
        (Some(source), Some(number)) => {
            Ok(transaction.sequence(source, count("sequence", number)?)?)
        }
        _ => Err(invalid!("source and sequence must be given together")),
    }
}
