//! What happened to a table between two versions, as far as its ring still tells.

use std::time::Duration;

use ticktable::{OnLag, SubscribeOptions, Update, Version};

use super::provider::StoreTable;
use crate::error::Result;

/// Shows `visit` each commit after `from`, up to `to`, for as long as it returns true. False if it
/// did not see them all as changes of rows: they are out of reach, or changed columns or shifted.
pub(crate) fn replay(
    table: &StoreTable,
    (from, to): (Version, Version),
    mut visit: impl FnMut(&Update) -> Result<bool>,
) -> Result<bool> {
    if from >= to {
        return Ok(from == to);
    }
    let options = SubscribeOptions::default().since(from).on_lag(OnLag::Error);
    let Ok(mut updates) = table.table.subscribe_with(&options) else {
        return Ok(false);
    };
    while let Ok(Some(update)) = updates.poll(Some(Duration::ZERO)) {
        let has_other_columns = update.is_snapshot() || *update.schema() != table.schema;
        if has_other_columns || !update.shifts().is_empty() || !visit(update)? {
            break;
        }
        if update.version() >= to {
            return Ok(update.version() == to);
        }
    }
    Ok(false)
}
