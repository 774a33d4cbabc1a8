//! The writes that an update comes to.

use arrow_array::RecordBatch;
use ticktable::{Shift, Table, Transaction};

use crate::error::{Result, invalid};
use crate::wire::row_set::RowSet;

pub(super) enum Write {
    Clear,
    Delete(RecordBatch),
    /// Of ranges that ascend, and that keep their order.
    Shift(Vec<Shift>),
    Append(RecordBatch),
    Upsert(RecordBatch),
    /// Of an append table, which has the last of `rows` rows, keeps those at these positions.
    Keep {
        positions: RowSet,
        rows: u64,
    },
}

impl Write {
    pub fn stage(&self, transaction: &mut Transaction, table: Option<&Table>) -> Result<()> {
        match self {
            Self::Clear => transaction.clear(),
            Self::Delete(keys) => transaction.delete(keys)?,
            Self::Append(rows) => transaction.append(rows)?,
            Self::Upsert(rows) => transaction.upsert(rows)?,
            Self::Shift(shifts) => {
                // A table shifts one range at a time, so each must find its way clear.
                let down = shifts.iter().filter(|shift| shift.by < 0);
                for shift in down.chain(shifts.iter().rev().filter(|shift| shift.by > 0)) {
                    transaction.shift(shift.first, shift.last, shift.by)?;
                }
            }
            Self::Keep { positions, rows } => {
                let table = table.ok_or_else(|| invalid!("the table has no rows to keep"))?;
                let snapshot = table.snapshot()?;
                let mut start = rows.saturating_sub(snapshot.len() as u64);
                transaction.clear();
                for batch in snapshot.batches()? {
                    let end = start + batch.num_rows() as u64;
                    for range in positions.ranges() {
                        let (from, to) = (range.start.max(start), range.end.min(end));
                        if from < to {
                            let kept = batch.slice((from - start) as usize, (to - from) as usize);
                            transaction.append(&kept)?;
                        }
                    }
                    start = end;
                }
            }
        }
        Ok(())
    }
}
