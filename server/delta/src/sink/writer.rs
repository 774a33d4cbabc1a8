//! Turning steps into commits.

use anyhow::Result;
use ticktable::{Store, Table, Version};
use ticktable_connect::Progress;

use super::feed::Feed;
use super::log::Log;
use super::shelves::{CHANGING_ROWS, SETTLED_ROWS, Shelves};
use super::tail::Step;
use super::upkeep::{Upkeep, mergeable};
use super::{Lag, Sink};
use crate::archive::file::{Shelf, digest, live_files};
use crate::archive::recovery::Change;
use crate::archive::{Archive, Definition, Footing, Record, Reshape};
use crate::failure::refuse;
use crate::lake::Lake;
use crate::multiset::{cancel, count};

/// After an error it is of no more use.
pub(super) struct Writer<'a> {
    sink: &'a Sink,
    store: &'a Store,
    progress: &'a Progress,
    lake: Lake,
    log: Log,
    upkeep: Upkeep,
    committed: Option<Record>,
    /// These are as of the last step.
    record: Record,
    definition: Definition,
    shelves: Shelves,
    /// `None` once every file has been written again, which tells readers of the feed as much.
    feed: Option<Feed>,
    /// What the next commit says of missing rows.
    gap: Option<String>,
}

impl<'a> Writer<'a> {
    pub fn new(
        (sink, store, progress): (&'a Sink, &'a Store, &'a Progress),
        (lake, archive): (&Lake, Option<Archive>),
        (table, footing, definition): (&Table, Option<Footing>, Definition),
    ) -> Result<Self> {
        let log = Log::new(lake, archive.as_ref(), sink.keep_changes)?;
        let (committed, files) = archive.map(|it| (it.record, it.files)).unzip();
        let schema = definition.stored.clone();
        Ok(Self {
            sink,
            store,
            progress,
            lake: lake.clone(),
            upkeep: Upkeep::new(lake, log.last_commit()),
            log,
            record: Record {
                table: table.name().into(),
                id: table.id().to_string(),
                version: footing.unwrap_or_default().version,
                ..committed.clone().unwrap_or_default()
            },
            committed,
            definition,
            shelves: Shelves::new(lake, schema, files.unwrap_or_default()),
            feed: None,
            gap: None,
        })
    }

    /// The version of the table that the Delta table has, between writes.
    pub fn version(&self) -> Version {
        self.record.version
    }

    /// Makes one commit of the steps, unless they change nothing.
    pub fn write(&mut self, steps: Vec<Step>) -> Result<()> {
        self.feed = Some(Feed::default());
        steps.into_iter().try_for_each(|step| self.take(step))?;
        self.record.files = digest(&self.shelves.files);
        let mut actions = self.log.redefine(&self.definition)?;
        if actions.is_empty() && self.committed.as_ref() == Some(&self.record) {
            return Ok(());
        }
        let feed = match self.feed.take() {
            // The order of an append table counts, so a row that went and came has changed.
            Some(feed) if !self.definition.is_append() => Some(feed.net()?),
            feed => feed,
        };
        let changes_rows = feed.as_ref().is_none_or(|feed| !feed.is_empty());
        // Where files were only added, readers of the feed take their rows for inserts.
        if let Some(feed) = (feed.as_ref()).filter(|_| changes_rows && self.shelves.has_removed()) {
            actions.extend(feed.write(&self.lake, &self.definition)?);
        }
        actions.extend(self.shelves.take_actions(changes_rows));
        let operation = ("STREAMING UPDATE", self.gap.take());
        self.log.commit(operation, &self.record, actions)?;
        self.committed = Some(self.record.clone());
        (self.progress).moved(feed.map_or(0, |feed| count(&feed.went) + count(&feed.came)));
        Ok(())
    }

    /// Merges small files, and writes a checkpoint if one is due.
    pub fn tidy(&mut self) -> Result<()> {
        while !self.progress.is_stopping()
            && let Some(files) = mergeable(&self.shelves.files, |it| self.most_rows(it.name.shelf))
        {
            self.shelves.merge(files)?;
        }
        let actions = self.shelves.take_actions(false);
        if !actions.is_empty() {
            self.record.files = digest(&self.shelves.files);
            self.log.commit(("OPTIMIZE", None), &self.record, actions)?;
            self.committed = Some(self.record.clone());
        }
        // The next checkpoint makes up for one that fails.
        if let Some(Err(cause)) = self.log.last_commit().map(|it| self.upkeep.after(it)) {
            self.progress.say(&format!("{cause:#}"));
        }
        Ok(())
    }

    fn most_rows(&self, shelf: Shelf) -> u64 {
        match shelf == Shelf::Expired || self.definition.is_append() {
            true => SETTLED_ROWS,
            false => CHANGING_ROWS,
        }
    }

    fn take(&mut self, Step { change, mark, rest }: Step) -> Result<()> {
        self.apply(change)?;
        let earlier = std::mem::replace(&mut self.definition, mark.definition);
        if let Some(leap) = rest {
            let files = live_files(&self.shelves.files, self.record.skipped);
            let from = (&self.lake, &files[..], &earlier);
            let (reshape, change, is_whole) =
                Reshape::across(self.store, from, (leap, &self.definition))?;
            if !is_whole {
                self.note_gap(mark.footing.version)?;
            }
            if self.shelves.reshape(&reshape)? {
                self.feed = None;
            } else if let Some(feed) = &mut self.feed {
                feed.reshape(&reshape)?;
            }
            self.apply(change)?;
        }
        (self.record.version, self.record.positions) = (mark.footing.version, mark.positions);
        self.record.expired = mark.footing.expired;
        Ok(())
    }

    fn note_gap(&mut self, up_to: Version) -> Result<()> {
        let (Record { table, version, .. }, name) = (&self.record, &self.lake.name);
        let gap = format!(
            "the history may have a gap: {name} lacks any rows of table {table:?} that came and \
             expired between versions {version} and {up_to}"
        );
        if self.sink.on_lag != Lag::Resync {
            refuse!("{gap}; pass --on-lag resync to go on without them, and raise ring_bytes");
        }
        self.progress.say(&gap);
        self.gap = Some(gap);
        Ok(())
    }

    fn apply(&mut self, change: Change) -> Result<()> {
        let (went, came, expired) = match change {
            Change::Log { cut, came, expired } => {
                self.record.skipped += expired;
                (self.shelves.cut(cut)?, came, Vec::new())
            }
            Change::Set {
                went,
                came,
                expired,
            } => {
                let (went, came) = cancel(went.into_iter().map(Ok), came)?;
                self.shelves.remove(&went)?;
                (went, came, expired)
            }
        };
        for (shelf, rows) in [(Shelf::Expired, &expired), (Shelf::Main, &came)] {
            self.shelves.append(shelf, rows, self.most_rows(shelf))?;
        }
        if let Some(feed) = &mut self.feed {
            feed.went.extend(went);
            feed.came.extend(expired.into_iter().chain(came));
        }
        Ok(())
    }
}
