//! What only the keeper knows of each view. It is of no use once that has gone, so each keeper
//! makes the table anew.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use ticktable::{Store, Table, TableSpec};
use ticktable_sql::{Result, inner_store};

const TABLE: &str = "status";

/// The columns of [`Report::sizes`].
pub(crate) const SIZES: [&str; 5] = [
    "state_rows",
    "state_bytes",
    "index_rows",
    "index_bytes",
    "shared_indexes",
];

#[derive(Clone, PartialEq)]
pub(crate) struct Report {
    pub name: String,
    pub state: String,
    pub error: Option<String>,
    pub sizes: [Option<u64>; SIZES.len()],
}

/// The keeper's side.
#[derive(Default)]
pub(crate) struct Board {
    table: Option<Table>,
    posted: Option<Vec<Report>>,
}

impl Board {
    pub fn post(&mut self, store: &Store, reports: Vec<Report>) -> Result<()> {
        if self.posted.as_ref() == Some(&reports) {
            return Ok(());
        }
        let table = match &self.table {
            Some(table) => table,
            None => self.table.insert(create(store)?),
        };
        let mut transaction = table.transaction()?;
        transaction.clear();
        for report in &reports {
            let (name, state, error) = (&*report.name, &*report.state, report.error.as_deref());
            let [a, b, c, d, e] = report.sizes;
            transaction.upsert_row((name, state, error, a, b, c, d, e))?;
        }
        transaction.commit()?;
        self.posted = Some(reports);
        Ok(())
    }
}

fn create(store: &Store) -> Result<Table> {
    match inner_store(store, super::INNER_STORE)?.drop_table(TABLE) {
        Err(ticktable::Error::NotFound(_)) => {}
        dropped => dropped?,
    }
    let texts = ["name", "state", "error"].map(|name| Field::new(name, DataType::Utf8, true));
    let sizes = SIZES.map(|name| Field::new(name, DataType::UInt64, true));
    let schema = Schema::new([&texts[..], &sizes].concat());
    let mut settings = ticktable::Settings::default();
    settings.ring_bytes = ticktable::limits::MIN_RING_BYTES;
    let spec = TableSpec::new(schema).key(["name"]).settings(settings);
    super::find_or_create(store, TABLE, spec)
}

/// Everyone else's side.
pub(crate) fn read(store: &Store) -> Result<Vec<Report>> {
    let snapshot = match super::find(store, TABLE)?.map(|table| table.snapshot()) {
        None | Some(Err(ticktable::Error::Dropped(_))) => return Ok(Vec::new()),
        Some(snapshot) => snapshot?,
    };
    let reports = snapshot.iter().map(|row| {
        let (row, mut sizes) = (row?, [None; SIZES.len()]);
        for (size, column) in sizes.iter_mut().zip(SIZES) {
            *size = row.get(column)?;
        }
        Ok(Report {
            name: row.get("name")?,
            state: row.get("state")?,
            error: row.get("error")?,
            sizes,
        })
    });
    reports.collect()
}
