//! What happened to a table between two versions, as far as its ring still tells.

use std::time::Duration;

use ticktable::{OnLag, SubscribeOptions, Table, Update, Version};

use crate::error::Result;

/// Shows `visit` each commit after `from`, up to `to`, for as long as it returns true. False if it
/// did not see them all as changes of rows: they are out of reach, or changed columns or shifted.
pub(crate) fn replay(
    table: &Table,
    (from, to): (Version, Version),
    mut visit: impl FnMut(&Update) -> Result<bool>,
) -> Result<bool> {
    if from >= to {
        return Ok(from == to);
    }
    let options = SubscribeOptions::default().since(from).on_lag(OnLag::Error);
    let Ok(mut updates) = table.subscribe_with(&options) else {
        return Ok(false);
    };
    while let Ok(Some(update)) = updates.poll(Some(Duration::ZERO)) {
        if update.is_snapshot() || !update.shifts().is_empty() || !visit(update)? {
            break;
        }
        if update.version() >= to {
            return Ok(update.version() == to);
        }
    }
    Ok(false)
}
