//! A table's settings and statistics as keyword arguments and dicts.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use ticktable::{Settings, Stats};

use crate::arguments::{count, duration};
use crate::error::{Result, invalid};

type Change = Box<dyn Fn(&mut Settings) + Send + Sync>;

/// Reads keyword arguments into a function that applies them.
pub fn changes(
    keywords: Option<&Bound<'_, PyDict>>,
) -> Result<impl Fn(&mut Settings) + Send + Sync + use<>> {
    let changes = (keywords.into_iter().flatten())
        .map(|(name, value)| change(name.extract()?, &value))
        .collect::<Result<Vec<_>>>()?;
    Ok(move |settings: &mut Settings| changes.iter().for_each(|change| change(settings)))
}

fn change(name: &str, value: &Bound<'_, PyAny>) -> Result<Change> {
    fn set<T: Clone + Send + Sync + 'static>(
        value: T,
        field: fn(&mut Settings) -> &mut T,
    ) -> Change {
        Box::new(move |settings| *field(settings) = value.clone())
    }
    let given = (!value.is_none()).then_some(value);
    let limit = || given.map(|value| count(name, value)).transpose();
    Ok(match name {
        "keep_rows" => set(limit()?, |settings| &mut settings.keep_rows),
        "max_bytes" => set(limit()?, |settings| &mut settings.max_bytes),
        "keep_versions" => set(count(name, value)?, |settings| &mut settings.keep_versions),
        "ring_bytes" => set(count(name, value)?, |settings| &mut settings.ring_bytes),
        "keep_for" => {
            let time = given.map(|value| duration(name, value)).transpose()?;
            set(time, |settings| &mut settings.keep_for)
        }
        "time_column" => {
            let column = value
                .extract()
                .map_err(|_| invalid!("{name} must be a column name"))?;
            set(column, |settings| &mut settings.time_column)
        }
        _ => {
            return Err(invalid!(
                "there is no setting {name:?}: use keep_rows, keep_for, time_column, \
                 keep_versions, max_bytes or ring_bytes"
            ));
        }
    })
}

pub fn settings_dict(py: Python<'_>, settings: Settings) -> Result<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item("keep_rows", settings.keep_rows)?;
    dict.set_item("keep_for", settings.keep_for)?;
    dict.set_item("time_column", settings.time_column)?;
    dict.set_item("keep_versions", settings.keep_versions)?;
    dict.set_item("max_bytes", settings.max_bytes)?;
    dict.set_item("ring_bytes", settings.ring_bytes)?;
    Ok(dict)
}

pub fn stats_dict(py: Python<'_>, stats: Stats) -> Result<Bound<'_, PyDict>> {
    let readers = stats.readers.into_iter().map(|reader| {
        let dict = PyDict::new(py);
        dict.set_item("pid", reader.pid)?;
        dict.set_item("pins", reader.pins)?;
        dict.set_item("lags", reader.lags)?;
        Ok(dict)
    });
    let dict = PyDict::new(py);
    dict.set_item("version", stats.version)?;
    dict.set_item("rows", stats.rows)?;
    dict.set_item("bytes", stats.bytes)?;
    dict.set_item("ring_bytes", stats.ring_bytes)?;
    dict.set_item("chunks", stats.chunks)?;
    dict.set_item("readers", readers.collect::<Result<Vec<_>>>()?)?;
    Ok(dict)
}
