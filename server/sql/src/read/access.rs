//! The way to a scan's rows: by key, by a range of the table's order, by an index, or all of them.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::ScalarValue;
use ticktable::{Between, Snapshot, SnapshotOptions, Value};

use super::Pinned;
use super::filter::Wanted;
use crate::error::Result;
use crate::values::{is_ordered, value_type};

/// Fetching a row by itself costs about as much as scanning this many.
const FETCH_COST_ROWS: usize = 100;

pub(crate) struct Found {
    pub batches: Vec<RecordBatch>,
    /// For EXPLAIN.
    pub way: String,
    /// Whether the rows are in the table's order.
    pub in_order: bool,
}

impl Found {
    fn new(batches: Vec<RecordBatch>, way: impl Into<String>, in_order: bool) -> Self {
        Self {
            batches,
            way: way.into(),
            in_order,
        }
    }
}

pub(crate) fn select_ranges(
    snapshot: &Snapshot,
    all: &SnapshotOptions,
    ranges: Vec<Between>,
) -> Result<Vec<Snapshot>> {
    let select = |range| Ok(snapshot.select(&all.clone().between(range))?);
    ranges.into_iter().map(select).collect()
}

pub(crate) fn batches_of(parts: &[Snapshot]) -> Result<Vec<RecordBatch>> {
    let batches = parts.iter().map(|part| part.batches());
    Ok(batches.collect::<Result<Vec<_>, _>>()?.concat())
}

impl Pinned {
    pub fn options(&self, columns: &[usize]) -> SnapshotOptions {
        SnapshotOptions::default()
            .columns(columns.iter().map(|&it| self.table.schema.field(it).name()))
    }

    /// Some columns of at least the rows that are wanted, or of at least `limit` rows.
    pub fn read(&self, columns: &[usize], wanted: &Wanted, limit: Option<usize>) -> Result<Found> {
        let Some(overlay) = &self.overlay else {
            return self.read_snapshot(columns, wanted, limit);
        };
        let stored = self.read_snapshot(&self.table.all_columns(), wanted, None)?;
        let batches = overlay.over(&self.table, stored.batches)?;
        let batches = batches.iter().map(|batch| batch.project(columns));
        Ok(Found::new(
            batches.collect::<Result<_, _>>()?,
            stored.way,
            false,
        ))
    }

    /// The same rows in the same order, each time.
    pub fn read_all(&self) -> Result<Vec<RecordBatch>> {
        Ok(self
            .read(&self.table.all_columns(), &Wanted::default(), None)?
            .batches)
    }

    /// At least the whole rows with these distinct keys.
    pub fn read_keys(&self, keys: &RecordBatch) -> Result<Vec<RecordBatch>> {
        match (self.get(keys, &self.table.all_columns())?, &self.overlay) {
            (Some(rows), Some(overlay)) => overlay.over(&self.table, vec![rows]),
            (Some(rows), None) => Ok(vec![rows]),
            (None, _) => self.read_all(),
        }
    }

    fn read_snapshot(
        &self,
        columns: &[usize],
        wanted: &Wanted,
        limit: Option<usize>,
    ) -> Result<Found> {
        let few = (self.snapshot.len() / FETCH_COST_ROWS).max(FETCH_COST_ROWS);
        if let Some(keys) = wanted
            .keys(&self.table.key)
            .filter(|keys| keys.len() <= few)
        {
            if keys.is_empty() {
                return Ok(Found::new(Vec::new(), "keys=0", true));
            }
            if let Some(rows) = self.get(&batch_of_keys(&keys)?, columns)? {
                return Ok(Found::new(
                    vec![rows],
                    format!("keys={}", keys.len()),
                    keys.len() == 1,
                ));
            }
        }
        let options = self.options(columns);
        let (parts, way) = match (wanted.ranges(&self.table.order), limit) {
            (Some(ranges), _) => {
                let way = format!("ranges={}", ranges.len());
                (select_ranges(&self.snapshot, &options, ranges)?, way)
            }
            (None, Some(limit)) => {
                let first = options.rows(..i64::try_from(limit).unwrap_or(i64::MAX));
                (
                    vec![self.snapshot.select(&first)?],
                    format!("first={limit}"),
                )
            }
            (None, None) => (vec![self.snapshot.select(&options)?], "all".into()),
        };
        let scanned: usize = parts.iter().map(|part| part.len()).sum();
        let few = (scanned / FETCH_COST_ROWS).max(FETCH_COST_ROWS.min(scanned / 2));
        // An index that cannot be brought up to date, as when its memory is full, is passed over.
        let through_index = self.indexes.iter().find_map(|index| {
            let batches = index.search(self, wanted, columns, few).ok()??;
            Some(Found::new(batches, format!("index={}", index.name), false))
        });
        through_index.map_or_else(|| Ok(Found::new(batches_of(&parts)?, way, true)), Ok)
    }

    /// The first of the table's sort columns, as far as DataFusion orders their values alike.
    pub fn shared_order(&self) -> Result<&[(usize, bool)]> {
        let order = &self.table.order[..];
        let data_type = |it: &(usize, bool)| value_type(self.table.schema.field(it.0).data_type());
        if order
            .first()
            .is_some_and(|first| data_type(first).is_floating() && is_ordered(data_type(first)))
        {
            // They differ about NaN, and about whether the two zeros tie.
            let nan = Between::new(Value::Float(f64::NAN), Value::Float(f64::NAN));
            let has_nan = !self
                .snapshot
                .select(&self.options(&[]).between(nan))?
                .is_empty();
            return Ok(&order[..usize::from(!has_nan)]);
        }
        let alike = order
            .iter()
            .map(data_type)
            .take_while(|it| is_ordered(it) && !it.is_floating());
        Ok(&order[..alike.count()])
    }
}

fn batch_of_keys(keys: &[Vec<ScalarValue>]) -> Result<RecordBatch> {
    let column = |place: usize| -> Result<(String, ArrayRef)> {
        let values = keys.iter().map(|key| key[place].clone());
        Ok((place.to_string(), ScalarValue::iter_to_array(values)?))
    };
    let columns = (0..keys.first().map_or(0, Vec::len)).map(column);
    Ok(RecordBatch::try_from_iter(
        columns.collect::<Result<Vec<_>>>()?,
    )?)
}
