//! Keeping an archive's files few and its log short, over any length of running.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use deltalake::checkpoints::{cleanup_metadata, create_checkpoint};
use deltalake::table::config::TablePropertiesExt;
use deltalake::{DeltaTable, DeltaTableError, ObjectMeta};
use futures::TryStreamExt;
use serde::Deserialize;

use super::feed::CHANGES;
use super::shelves::{FILE_BYTES, now_millis};
use crate::archive::file::{DataFile, FileName};
use crate::lake::{Commit, Lake, UNFINISHED};

const MERGED_FILES: usize = 8;
const COMMITS_PER_CHECKPOINT: Commit = 32;
/// No younger file is deleted either: it may be about to be committed.
pub(super) const VACUUM_EVERY: Duration = Duration::from_secs(3600);

/// Neighbours that are worth merging. None is more than half of them, so a row is copied only as
/// often as its file can double.
pub(super) fn mergeable(
    files: &[DataFile],
    most_rows: impl Fn(&DataFile) -> u64,
) -> Option<Range<usize>> {
    (0..files.len()).find_map(|start| {
        let first = &files[start];
        let shelf = files[start..]
            .iter()
            .take_while(|it| it.name.shelf == first.name.shelf);
        let (mut rows, mut bytes, mut largest, mut len, mut is_full) = (0, 0, 0, 0, false);
        for file in shelf {
            is_full = rows + file.rows > most_rows(first) || bytes + file.bytes > FILE_BYTES;
            if is_full {
                break;
            }
            (rows, bytes, len) = (rows + file.rows, bytes + file.bytes, len + 1);
            largest = file.rows.max(largest);
        }
        let is_enough = len >= if is_full { 2 } else { MERGED_FILES };
        (is_enough && 2 * largest <= rows).then_some(start..start + len)
    })
}

pub(super) struct Upkeep {
    lake: Lake,
    /// The last commit at the last call.
    seen: Commit,
    vacuumed: Option<Instant>,
}

impl Upkeep {
    pub fn new(lake: &Lake, last: Option<Commit>) -> Self {
        Self {
            lake: lake.clone(),
            // The sink before may have been killed just before a checkpoint.
            seen: last.unwrap_or(0).saturating_sub(2),
            vacuumed: None,
        }
    }

    /// Does what is due after a commit.
    pub fn after(&mut self, commit: Commit) -> Result<()> {
        let before = std::mem::replace(&mut self.seen, commit);
        if before / COMMITS_PER_CHECKPOINT == commit / COMMITS_PER_CHECKPOINT {
            return Ok(());
        }
        let table = self.lake.run("checkpoint", async {
            let mut table = DeltaTable::new(self.lake.log.clone());
            table.load().await?;
            create_checkpoint(&table, None).await?;
            Ok::<_, DeltaTableError>(table)
        })?;
        if self.vacuumed.is_none_or(|at| at.elapsed() > VACUUM_EVERY) {
            self.vacuumed = Some(Instant::now());
            for path in self.lake.run("vacuum", unneeded(&self.lake, &table))? {
                self.lake.delete(&path)?;
            }
            self.lake
                .run("clean the log of", cleanup_metadata(&table, None))?;
            self.thin_checkpoints()?;
        }
        Ok(())
    }

    /// Each lists all the files that went within the retention, so that together they would grow
    /// with its square. With the commits, one of each hour leads to every version.
    fn thin_checkpoints(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Last {
            version: Commit,
        }
        let last: Last = serde_json::from_slice(&self.lake.get("_delta_log/_last_checkpoint")?)?;
        let hour = VACUUM_EVERY.as_millis() as i64;
        let written = |file: &ObjectMeta| file.last_modified.timestamp_millis();
        let mut old = self.lake.checkpoints()?;
        old.retain(|(commit, file)| {
            *commit < last.version
                && written(file) < now_millis() - hour
                && file.location.as_ref().ends_with(".checkpoint.parquet")
        });
        // A reader may have started from the newest a moment ago.
        old.pop();
        for ((_, before), (_, file)) in old.iter().zip(old.iter().skip(1)) {
            if written(before) / hour == written(file) / hour {
                self.lake.delete(file.location.as_ref())?;
            }
        }
        Ok(())
    }
}

/// The files that no version within the table's retention needs. Unlike a vacuum by the crate, this
/// takes only those that a sink has named: the folder may hold anything else.
async fn unneeded(lake: &Lake, table: &DeltaTable) -> Result<Vec<String>> {
    let state = table.snapshot()?;
    let retention = state.table_config().deleted_file_retention_duration();
    let cutoff = now_millis() - retention.max(VACUUM_EVERY).as_millis() as i64;
    let mut needed: HashSet<String> = state.log_data().iter().map(|it| it.path().into()).collect();
    let mut tombstones = state.all_tombstones(&*lake.log);
    while let Some(removed) = tombstones.try_next().await? {
        if removed.deletion_timestamp().is_none_or(|at| at >= cutoff) {
            needed.insert(removed.path().into());
        }
    }
    let (mut files, mut unneeded) = (lake.log.object_store(None).list(None), Vec::new());
    while let Some(file) = files.try_next().await? {
        let path = file.location.to_string();
        let is_ours = FileName::parse(&path).is_some()
            || path.starts_with(CHANGES)
            || ["", "_delta_log/", "_change_data/"]
                .iter()
                .any(|folder| path.starts_with(&format!("{folder}{UNFINISHED}")));
        if is_ours && file.last_modified.timestamp_millis() < cutoff && !needed.contains(&path) {
            unneeded.push(path);
        }
    }
    Ok(unneeded)
}
