//! A Delta table as of one commit, as the rows that a table should have.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use datafusion::prelude::{SessionConfig, SessionContext};
use deltalake::arrow::array::{AsArray, RecordBatch};
use deltalake::arrow::compute::cast;
use deltalake::arrow::datatypes::{DataType, SchemaRef};
use deltalake::delta_datafusion::DeltaSessionConfig;
use deltalake::kernel::{Action, Add, Snapshot};
use deltalake::logstore::get_actions;

use crate::archive::file::{Batches, DataFile, Shelf, live_files, live_rows};
use crate::archive::types::{convert_batch, plain_schema};
use crate::archive::{Archive, Found};
use crate::failure::is_missing;
use crate::lake::{Commit, Lake};
use crate::multiset::cancel;

const FILE_COLUMN: &str = "ticktable_file_of_row";

pub(crate) struct Edition {
    pub lake: Lake,
    pub delta: Arc<Snapshot>,
    /// If a sink wrote it. Only its live rows count then.
    pub archive: Option<Archive>,
    /// Why it is no longer an archive, if it was one.
    pub alteration: Option<String>,
    /// The columns of its rows.
    pub schema: SchemaRef,
    /// The commit, as the log has it.
    entry: Bytes,
}

/// The rows that a commit removed, and those that it added.
pub(super) type Difference = (Vec<RecordBatch>, Vec<RecordBatch>);

impl Edition {
    pub fn latest(lake: &Lake) -> Result<Self> {
        match lake.snapshot(None)? {
            Some(delta) => Self::of(lake, delta),
            None => bail!("there is no Delta table at {}", lake.name),
        }
    }

    pub fn at(lake: &Lake, commit: Commit) -> Result<Self> {
        let delta = lake.snapshot(Some(commit))?;
        Self::of(lake, delta.with_context(|| gone(lake, commit))?)
    }

    pub fn next(&self) -> Result<Self> {
        let (lake, next) = (&self.lake, self.commit() + 1);
        match (lake.advance(&self.delta, next)).and_then(|delta| Self::of(lake, delta)) {
            // The checkpoint that this edition rests on has gone, but there may be another.
            Err(cause) if is_missing(&cause) => Self::at(lake, next),
            edition => edition,
        }
    }

    fn of(lake: &Lake, delta: Arc<Snapshot>) -> Result<Self> {
        match Archive::find(lake, &delta)? {
            Found::Archive(archive) => Self::of_archive(lake, *archive),
            Found::Foreign => Self::of_foreign(lake, delta, None),
            Found::Altered(cause) => Self::of_foreign(lake, delta, Some(cause)),
        }
    }

    pub fn of_archive(lake: &Lake, archive: Archive) -> Result<Self> {
        let plain = Self::of_foreign(lake, archive.delta.clone(), None)?;
        Ok(Self {
            schema: archive.definition.plain.clone(),
            archive: Some(archive),
            ..plain
        })
    }

    fn of_foreign(lake: &Lake, delta: Arc<Snapshot>, alteration: Option<String>) -> Result<Self> {
        let entry = lake.entry(delta.version())?;
        Ok(Self {
            entry: entry.with_context(|| gone(lake, delta.version()))?,
            schema: plain_schema(&delta.arrow_schema()),
            lake: lake.clone(),
            delta,
            archive: None,
            alteration,
        })
    }

    pub fn commit(&self) -> Commit {
        self.delta.version()
    }

    /// The source whose position is the commit that a table has.
    pub fn source(&self) -> String {
        format!("delta:{}", self.delta.metadata().id())
    }

    /// False if the Delta table has been deleted or made anew, or its log cleaned past here.
    pub fn still_exists(&self) -> Result<bool> {
        Ok(self.lake.entry(self.commit())?.as_ref() == Some(&self.entry))
    }

    /// The columns as a new table gets them.
    pub fn own_schema(&self) -> &SchemaRef {
        (self.archive.as_ref()).map_or(&self.schema, |it| &it.definition.schema)
    }

    /// Hands over all its rows, the oldest first.
    pub fn read(&self, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let Some(archive) = &self.archive else {
            return self.scan(None)?.into_iter().try_for_each(take);
        };
        let files = live_files(&archive.files, archive.record.skipped);
        (self.decode(archive, &files)).try_for_each(|batch| take(batch?))
    }

    fn decode(&self, archive: &Archive, files: &[(DataFile, u64)]) -> impl Batches {
        let rows = live_rows(&self.lake, files, &archive.definition.stored);
        rows.map(|batch| convert_batch(&batch?, &self.schema))
    }

    /// The rows of all files, or of some, in the order in which the files were written.
    fn scan(&self, paths: Option<Vec<&String>>) -> Result<Vec<RecordBatch>> {
        if paths.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let config = SessionConfig::from(DeltaSessionConfig::default()).with_target_partitions(1);
        let session = SessionContext::new_with_config(config);
        let mut scan = (self.lake).scan(&session.state(), &self.delta, Some(FILE_COLUMN))?;
        if let Some(paths) = paths {
            scan = scan.with_adds(paths.into_iter().map(|path| Add {
                path: path.clone(),
                ..Add::default()
            }));
        }
        let rows = async { session.read_table(Arc::new(scan))?.collect().await };
        let batches = self.lake.run("read", rows)?;

        let name = |path: &str| path.rsplit('/').next().map(String::from);
        let files = self.lake.files(&self.delta)?.into_iter();
        let times: HashMap<_, _> =
            (files.map(|it| (name(&it.path()), it.modification_time()))).collect();
        let mut timed = Vec::new();
        for mut batch in batches.into_iter().filter(|it| it.num_rows() > 0) {
            let file = batch.remove_column(batch.schema().index_of(FILE_COLUMN)?);
            let file = cast(&file.slice(0, 1), &DataType::Utf8)?;
            let time = times.get(&name(file.as_string::<i32>().value(0)));
            timed.push((time, convert_batch(&batch, &self.schema)?));
        }
        timed.sort_by_key(|(time, _)| *time);
        Ok(timed.into_iter().map(|(_, batch)| batch).collect())
    }

    /// From the edition just before. `None` if they differ in more than some rows.
    ///
    /// It compares the files that went with those that came, and so needs no change feed.
    pub(super) fn difference(&self, earlier: &Self) -> Result<Option<Difference>> {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        let actions = get_actions(self.commit(), &self.entry)?;
        for action in &actions {
            match action {
                Action::Remove(file) if file.data_change => removed.push(&file.path),
                Action::Add(file) if file.data_change => added.push(&file.path),
                _ => {}
            }
        }
        let (old, new) = match (&earlier.archive, &self.archive) {
            (None, None) if earlier.schema == self.schema => {
                let went = earlier.scan(Some(removed))?.into_iter().map(Ok);
                return cancel(went, self.scan(Some(added))?).map(Some);
            }
            (Some(old), Some(new)) if old.definition == new.definition => (old, new),
            _ => return Ok(None),
        };
        if new.definition.is_append() {
            let files = live_files(&new.files, old.files.iter().map(|file| file.rows).sum());
            return match removed.is_empty() {
                true => Ok(Some((
                    Vec::new(),
                    self.decode(new, &files).collect::<Result<_>>()?,
                ))),
                false => Ok(None),
            };
        }
        // An expiry moves a row to another shelf, which to Delta is no change of data.
        let [went, came] = [(old, new), (new, old)].map(|(this, other)| {
            let lacks = |file: &DataFile| {
                other
                    .files
                    .binary_search_by_key(&file.name, |it| it.name)
                    .is_err()
            };
            let only = this
                .files
                .iter()
                .filter(|it| it.name.shelf == Shelf::Main && lacks(it));
            only.map(|&file| (file, 0)).collect::<Vec<_>>()
        });
        let came = self.decode(new, &came).collect::<Result<_>>()?;
        cancel(self.decode(old, &went), came).map(Some)
    }
}

fn gone(lake: &Lake, commit: Commit) -> String {
    format!("the log of {} no longer has version {commit}", lake.name)
}
