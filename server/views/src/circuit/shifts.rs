//! A shift of keys, as rows that go under their old keys and come under their new.

use std::collections::HashSet;

use datafusion::arrow::array::{Array, AsArray, Decimal128Array, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{cast, take_record_batch};
use datafusion::arrow::datatypes::{DataType, Decimal128Type};
use ticktable::{Shift, Update};
use ticktable_dataflow::Changes;
use ticktable_sql::Result;

/// Holds every integer type.
const ANY_KEY: DataType = DataType::Decimal128(38, 0);

/// The rows that only shifted, in an update to a viewport of the whole table.
pub(super) fn changes(update: &Update, key: &[String]) -> Result<Vec<Changes>> {
    let (Some(table), [key]) = (update.window(), key) else {
        return Ok(Vec::new());
    };
    let column = update.schema().index_of(key)?;
    let mut listed = HashSet::new();
    for batch in [update.added().batches()?, update.modified().batches()?].concat() {
        listed.extend(integers(batch.column(column))?);
    }
    // A shift never passes a row, so one that is where a shift led came by it, or is listed.
    let mut shifts = update.shifts().to_vec();
    shifts.sort_by_key(|shift| shift.first + shift.by);
    let reaching = |low: i128, high: i128| -> Option<&Shift> {
        let shift = shifts.get(shifts.partition_point(|it| it.last + it.by < low))?;
        (shift.first + shift.by <= high).then_some(shift)
    };

    let mut changes = Vec::new();
    for batch in table.batches()? {
        let keys = batch.column(column);
        let key_at = |row| integers(&keys.slice(row, 1)).map(|key| key[0]);
        let (front, back) = (key_at(0)?, key_at(keys.len() - 1)?);
        if reaching(front.min(back), front.max(back)).is_none() {
            continue;
        }
        let (rows, old_keys): (Vec<u64>, Vec<i128>) = (0..)
            .zip(integers(keys)?)
            .filter(|(_, key)| !listed.contains(key))
            .filter_map(|(row, key)| Some((row, key - reaching(key, key)?.by)))
            .unzip();
        let after = take_record_batch(&batch, &UInt64Array::from(rows))?;
        let mut columns = after.columns().to_vec();
        let old_keys = Decimal128Array::from(old_keys).with_data_type(ANY_KEY);
        columns[column] = cast(&old_keys, keys.data_type())?;
        let before = RecordBatch::try_new(after.schema(), columns)?;
        changes.extend([Changes::removed(before), Changes::added(after)]);
    }
    Ok(changes)
}

fn integers(keys: &dyn Array) -> Result<Vec<i128>> {
    let keys = cast(keys, &ANY_KEY)?;
    Ok(keys.as_primitive::<Decimal128Type>().values().to_vec())
}
