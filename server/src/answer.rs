//! `ticktable-server answer`, which `tt.sql()` runs in Python and Node.
//!
//! Values pass as tables of a scratch store, so that a binding needs nothing new to read them, and
//! copies no result. Each message is a line of JSON:
//!
//! 1. This prints `{"scratch": PATH}`.
//! 2. The caller puts one row in a table `parameters` there, if it has any, and sends the SQL as a
//!    string.
//! 3. This makes a table `result` there, and prints `{}`.
//! 4. The caller takes a snapshot of it, and lets this end.
//!
//! In place of either message comes `{"code": ..., "message": ...}`. At any time, an empty line
//! or the end of the input, as when the caller dies, stops the query and removes the scratch store.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use serde_json::{Value, json};
use ticktable::limits::MIN_RING_BYTES;
use ticktable::{Settings, Store, TableSpec};
use ticktable_sql::Output;

use crate::sql::{Local, Parameters};

const PREFIX: &str = ".answer-";
/// A scratch store is locked long before it is this old.
const LOCKING_TIME: Duration = Duration::from_secs(60);

pub fn answer(store: ticktable::Result<Store>) -> Result<()> {
    let prepare = || -> Result<_> {
        let store = store?;
        _ = remove_abandoned(store.path());
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(store.path())?;
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        say(&json!({ "scratch": folder.path().to_string_lossy() }))?;
        Ok((store, Store::open(&folder)?, (folder, lock)))
    };
    let (store, scratch, _until_exit) = match prepare() {
        Ok(prepared) => prepared,
        Err(error) => return say(&failure(&error)),
    };
    let (sender, requests) = mpsc::channel::<String>();
    std::thread::spawn(move || {
        let Ok(request) = requests.recv() else { return };
        let run = || run(store, &scratch, serde_json::from_str(&request)?);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
            Ok(outcome) => _ = say(&outcome.map_or_else(|error| failure(&error), |()| json!({}))),
            Err(_) => _ = say(&json!({ "code": "Internal", "message": "the engine failed" })),
        }
    });
    for line in io::stdin()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
    {
        _ = sender.send(line);
    }
    Ok(())
}

fn say(message: &Value) -> Result<()> {
    Ok(writeln!(io::stdout(), "{message}")?)
}

/// With the codes that the bindings have classes for.
fn failure(error: &anyhow::Error) -> Value {
    let of_sql = error.downcast_ref().map(ticktable_sql::Error::code);
    let code = match of_sql.or(error.downcast_ref().map(ticktable::Error::code)) {
        Some("TooLarge") => "InvalidData",
        Some(code) => code,
        None if error.is::<io::Error>() => "Io",
        None => "InvalidData",
    };
    json!({ "code": code, "message": error.to_string() })
}

/// Those of processes like this one that were killed.
fn remove_abandoned(store: &Path) -> io::Result<()> {
    for entry in fs::read_dir(store)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry
                .metadata()?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age > LOCKING_TIME)
            && File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok())
        {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

fn parameters(scratch: &Store) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    let rows = match scratch.table("parameters") {
        Err(ticktable::Error::NotFound(_)) => Vec::new(),
        table => table?.snapshot()?.batches()?,
    };
    for column in rows.iter().flat_map(|row| row.columns()) {
        let value = ScalarValue::try_from_array(column, 0)?;
        // Text is read as whatever the statement needs, as a quoted literal is.
        let is_typed = !value.is_null() && !column.data_type().is_string();
        parameters.types.push(is_typed.then(|| value.data_type()));
        parameters.values.push(value);
    }
    Ok(parameters)
}

fn run(store: Store, scratch: &Store, text: String) -> Result<()> {
    let result = |schema: Arc<Schema>| {
        let mut settings = Settings::default();
        settings.ring_bytes = MIN_RING_BYTES;
        scratch.create("result", TableSpec::new(schema).settings(settings))
    };
    let local = Local::new(store, None)?;
    let (rows, version) = match local.run(text, parameters(scratch)?)? {
        Output::Rows(rows) => {
            let (schema, batches) = local.batches(rows);
            let result = result(schema)?;
            for batch in batches {
                result.append(&batch?)?;
            }
            return Ok(());
        }
        Output::Done { rows, version, .. } => (rows, version),
    };
    let fields = ["rows", "version"].map(|name| Field::new(name, DataType::Int64, true));
    result(Arc::new(Schema::new(fields.to_vec())))?.append_row((rows, version))?;
    Ok(())
}
