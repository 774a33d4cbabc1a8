//! Finding what happened to a table since its archive's version, when no subscription has told.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use deltalake::arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use deltalake::arrow::compute::{cast, filter_record_batch, max};
use deltalake::arrow::datatypes::{DataType, Int64Type};
use ticktable::{OnLag, Snapshot, SubscribeOptions, Table, Update, Version};

use super::{Definition, Footing};
use crate::multiset::{Fingerprint, Pile, cancel, count, fingerprints, split};

/// What leads from one version of a table to a later one.
pub(crate) enum Change {
    /// Of an append table: `cut` rows leave the end, some come, and `expired` leave the front.
    Log {
        cut: u64,
        came: Vec<RecordBatch>,
        expired: u64,
    },
    /// Of any other. A row may have come and gone, and one that expired has gone too.
    Set {
        went: Vec<RecordBatch>,
        came: Vec<RecordBatch>,
        expired: Vec<RecordBatch>,
    },
}

/// In which of the commits that a [`Leap`] passes it is known what expired.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sight {
    All,
    /// As after a change of columns, which the ring does not describe.
    AllButFirst,
    None,
}

/// A version that is reached by comparing rows, and not by updates.
pub(crate) struct Leap {
    pub snapshot: Snapshot,
    /// The rows that are known to have expired on the way, in order.
    pub expired: Vec<RecordBatch>,
    pub sight: Sight,
    /// How many did, by the table's own count.
    pub counted: u64,
}

impl Leap {
    /// With no expiry to account for.
    pub fn to(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            expired: Vec::new(),
            sight: Sight::All,
            counted: 0,
        }
    }

    /// With all that the ring still tells.
    pub fn between(
        table: &Table,
        from: Footing,
        (snapshot, definition): (Snapshot, &Definition),
    ) -> Result<Self> {
        let mut leap = Self::to(snapshot);
        leap.counted = leap.snapshot.expired_rows().saturating_sub(from.expired);
        if leap.counted == 0 {
            return Ok(leap);
        }
        leap.sight = Sight::None;
        let since = from.version;
        for (since, sight) in [(since, Sight::All), (since + 1, Sight::AllButFirst)] {
            let versions = (since, leap.snapshot.version());
            if let Some(expired) = expired_in_ring(table, versions, definition)? {
                (leap.expired, leap.sight) = (expired, sight);
                break;
            }
        }
        Ok(leap)
    }

    /// The change from the live rows `before`, which are in the columns of `definition` as `now`
    /// is. Also says whether that takes in every row that expired.
    pub fn compare(
        self,
        definition: &Definition,
        before: impl Iterator<Item = Result<RecordBatch>>,
        now: Vec<RecordBatch>,
    ) -> Result<(Change, bool)> {
        match definition.is_append() {
            true => self.compare_logs(before, now),
            false => self.compare_sets(definition, before, now),
        }
    }

    fn compare_logs(
        self,
        before: impl Iterator<Item = Result<RecordBatch>>,
        now: Vec<RecordBatch>,
    ) -> Result<(Change, bool)> {
        let (mut earlier, mut later) = (Vec::new(), Vec::new());
        for batch in before {
            earlier.extend(fingerprints(&batch?)?);
        }
        let seen = count(&self.expired);
        let rows: Vec<_> = self.expired.into_iter().chain(now).collect();
        for batch in &rows {
            if later.len() < earlier.len() {
                later.extend(fingerprints(batch)?);
            }
        }
        let pairs = earlier.iter().zip(&later);
        let prefix = pairs.take_while(|(before, now)| before == now).count();
        let (common, cut, unseen, is_whole) = if self.sight == Sight::All {
            (prefix, earlier.len() - prefix, 0, true)
        } else {
            let (common, is_certain) = overlap(&earlier, &later);
            let goes_on = self.sight == Sight::AllButFirst && (common > 0 || earlier.is_empty());
            (common, 0, earlier.len() - common, is_certain || goes_on)
        };
        let [_, came] = split(rows, common as u64);
        let (cut, expired) = (cut as u64, unseen as u64 + seen);
        // Rows that repeat can feign an overlap, but not the table's own count.
        let is_whole = is_whole && expired >= self.counted;
        Ok((Change::Log { cut, came, expired }, is_whole))
    }

    fn compare_sets(
        self,
        definition: &Definition,
        before: impl Iterator<Item = Result<RecordBatch>>,
        now: Vec<RecordBatch>,
    ) -> Result<(Change, bool)> {
        let clock = Clock::of(definition)?.filter(|_| self.sight != Sight::All);
        let newest = |batch: &RecordBatch| match &clock {
            Some(clock) => clock.times(batch).map(|times| max(&times)),
            None => Ok(None),
        };
        let (mut newest_before, mut newest_now) = (None, None);
        for batch in &now {
            newest_now = newest_now.max(newest(batch)?);
        }
        let before = before.map(|batch| {
            let batch = batch?;
            newest_before = newest_before.max(newest(&batch)?);
            Ok(batch)
        });
        let (went, came) = cancel(before, now)?;
        let (mut expired, mut is_whole) = (self.expired, self.sight != Sight::None);
        if let Some((clock, newest)) = clock.zip(newest_before.max(newest_now)) {
            let cutoff = clock.cutoff(newest)?;
            // If the newest earlier row is young enough to stay, so is all that came in order since.
            is_whole |= newest_before.is_some_and(|time| i128::from(time) >= cutoff);
            let mut accounted = definition.identities(came.iter().chain(&expired))?;
            for batch in &went {
                let is_accounted = accounted.take_all(&definition.identity(batch)?)?;
                let times = clock.times(batch)?;
                let is_expired = (times.iter().zip(is_accounted.values()))
                    .map(|(time, is_accounted)| Some(i128::from(time?) < cutoff && !is_accounted));
                let is_expired = BooleanArray::from_iter(is_expired);
                expired.push(filter_record_batch(batch, &is_expired)?);
            }
        }
        let change = Change::Set {
            went,
            came,
            expired,
        };
        Ok((change, is_whole))
    }
}

/// The rows that retention took in an update.
pub(crate) fn expired_in(update: &Update, definition: &Definition) -> Result<Vec<RecordBatch>> {
    if !update.expired().any(|has_expired| has_expired) {
        return Ok(Vec::new());
    }
    let mut flags = update.expired().map(Some);
    let expired = |batch: RecordBatch| {
        let flags: Vec<_> = flags.by_ref().take(batch.num_rows()).collect();
        Ok(filter_record_batch(&batch, &flags.into())?)
    };
    let removed = definition.encode(update.removed())?;
    removed.into_iter().map(expired).collect()
}

/// Those of the commits after one version and up to another, if the ring tells them all.
fn expired_in_ring(
    table: &Table,
    (mut version, last): (Version, Version),
    definition: &Definition,
) -> Result<Option<Vec<RecordBatch>>> {
    let options = SubscribeOptions::default().since(version);
    let mut updates = table.subscribe_with(&options.on_lag(OnLag::Error))?;
    let mut expired = Pile::default();
    while version < last {
        let update = match updates.poll(Some(Duration::ZERO)) {
            Ok(Some(update)) if !update.is_snapshot() => update,
            Ok(_) | Err(ticktable::Error::Lagged(_)) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        expired.extend(expired_in(update, definition)?)?;
        version = update.version();
    }
    Ok(Some(expired.into_batches()))
}

/// The most rows that end `earlier` and start `later`, and whether there are some and no fewer
/// would fit too. This is the search of Knuth, Morris and Pratt.
fn overlap(earlier: &[Fingerprint], later: &[Fingerprint]) -> (usize, bool) {
    // For each number of rows that start `later`: how many fewer both start and end those.
    let mut borders = vec![0; 2];
    let extend = |borders: &[usize], mut len: usize, row: &Fingerprint| {
        while len > 0 && later.get(len) != Some(row) {
            len = borders[len];
        }
        len + usize::from(later.get(len) == Some(row))
    };
    for (len, row) in later.iter().enumerate().skip(1) {
        let border = extend(&borders, borders[len], row);
        borders.push(border);
    }
    let len = (earlier.iter()).fold(0, |len, row| extend(&borders, len, row));
    (len, len > 0 && borders[len] == 0)
}

/// How a table expires rows by time, in the unit of its stored time column.
struct Clock {
    column: usize,
    unit_nanos: i128,
    keep_for: Duration,
}

impl Clock {
    fn of(definition: &Definition) -> Result<Option<Self>> {
        let facts = &definition.facts;
        let (Some(name), Some(keep_for)) = (&facts.time_column, facts.keep_for) else {
            return Ok(None);
        };
        let column = definition.stored.index_of(name)?;
        let unit_nanos = match definition.stored.field(column).data_type() {
            DataType::Date32 => 86_400_000_000_000,
            DataType::Timestamp(..) => 1000,
            _ => 1,
        };
        Ok(Some(Self {
            column,
            unit_nanos,
            keep_for,
        }))
    }

    fn times(&self, batch: &RecordBatch) -> Result<Int64Array> {
        let times = cast(batch.column(self.column), &DataType::Int64)?;
        Ok(times.as_primitive::<Int64Type>().clone())
    }

    /// The time before which every row has expired.
    fn cutoff(&self, newest: i64) -> Result<i128> {
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as i128;
        let from = now.min(i128::from(newest) * self.unit_nanos);
        Ok(-(self.keep_for.as_nanos() as i128 - from).div_euclid(self.unit_nanos))
    }
}
