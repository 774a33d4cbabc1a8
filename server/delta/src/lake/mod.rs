//! A Delta table's log and files, behind calls that block.

mod address;
mod durable;
mod scan;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use deltalake::kernel::transaction::TransactionError;
use deltalake::kernel::{Action, LogicalFileView, Snapshot};
use deltalake::logstore::object_store::{ObjectMeta, ObjectStoreExt};
use deltalake::logstore::{
    CommitOrBytes, LogStoreRef, StorageConfig, get_actions, logstore_for, logstore_with,
};
use deltalake::{DeltaTableError, Path};
use futures::TryStreamExt;
use ticktable_connect::Progress;
use tokio::runtime::{Builder, Handle, Runtime};
use uuid::Uuid;

use crate::failure::{is_missing, refusal, refuse};
pub(crate) use address::Address;
pub(crate) use durable::UNFINISHED;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The number of a Delta commit, as against a version of one of our tables.
pub(crate) type Commit = u64;

/// For one attempt of a connector.
pub(crate) fn runtime() -> Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).enable_all();
    Ok(builder
        .thread_stack_size(ticktable_sql::STACK_BYTES)
        .build()?)
}

#[derive(Clone)]
pub(crate) struct Lake {
    pub name: String,
    pub log: LogStoreRef,
    runtime: Handle,
    /// Once this is set, a failed request is made again until the connector stops.
    patience: Arc<OnceLock<Progress>>,
}

impl Lake {
    /// It reads and writes nothing yet.
    pub fn open(address: &Address, runtime: &Handle) -> Result<Self> {
        let (url, name) = (address.url()?, address.name());
        let config = StorageConfig::parse_options(address.options()?).map_err(refusal)?;
        let log = runtime.block_on(async {
            match url.scheme() {
                "file" => logstore_with(Arc::new(durable::Durable::default()), &url, config),
                _ => logstore_for(&url, config),
            }
        });
        let log = match log {
            Err(DeltaTableError::InvalidTableLocation(_)) => {
                refuse!("cannot open {name}: its scheme is not s3, gs, az, abfss or file")
            }
            log => log.with_context(|| format!("cannot open {name}"))?,
        };
        let (runtime, patience) = (runtime.clone(), Arc::default());
        Ok(Self {
            name,
            log,
            runtime,
            patience,
        })
    }

    /// For a sink, which holds changes that the ring may have lost by the next attempt.
    pub fn be_patient(&self, progress: &Progress) {
        self.patience.get_or_init(|| progress.clone());
    }

    fn request<T, E: Into<anyhow::Error>>(
        &self,
        doing: &str,
        work: impl AsyncFn() -> Result<T, E>,
    ) -> Result<T> {
        loop {
            match (self.run(doing, work()), self.patience.get()) {
                (Err(error), Some(progress)) if !progress.is_stopping() && !is_missing(&error) => {
                    progress.troubled(&format!("{error:#}"));
                    progress.pause(RETRY_PAUSE);
                }
                (outcome, _) => return outcome,
            }
        }
    }

    /// Waits for something that is done to the table, which `doing` names in an error.
    pub fn run<T, E: Into<anyhow::Error>>(
        &self,
        doing: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let outcome = self.runtime.block_on(work).map_err(Into::into);
        outcome.with_context(|| format!("cannot {doing} {}", self.name))
    }

    /// As of a commit, by default the last. `None` if there is no Delta table.
    pub fn snapshot(&self, commit: Option<Commit>) -> Result<Option<Arc<Snapshot>>> {
        let url = self.log.root_url();
        if url.scheme() == "file"
            && let Ok(folder) = url.to_file_path()
            && matches!(folder.try_exists(), Ok(false))
        {
            return Ok(None);
        }
        self.run("read", async {
            match Snapshot::try_new(&*self.log, commit).await {
                Err(DeltaTableError::NotATable(_)) => Ok(None),
                snapshot => snapshot.map(|it| Some(Arc::new(it))),
            }
        })
    }

    pub fn advance(&self, snapshot: &Arc<Snapshot>, to: Commit) -> Result<Arc<Snapshot>> {
        self.run("read", async {
            let engine = self.log.engine(None);
            snapshot.clone().update(engine, Some(to)).await
        })
    }

    pub fn files(&self, snapshot: &Snapshot) -> Result<Vec<LogicalFileView>> {
        self.run("read", async {
            snapshot.file_views(&*self.log, None).try_collect().await
        })
    }

    /// `None` if it has not been made, or has been cleaned away.
    pub fn entry(&self, commit: Commit) -> Result<Option<Bytes>> {
        self.request("read", async || self.log.read_commit_entry(commit).await)
    }

    pub fn actions(&self, commit: Commit) -> Result<Option<Vec<Action>>> {
        let entry = self.entry(commit)?;
        Ok(entry.map(|it| get_actions(commit, &it)).transpose()?)
    }

    /// The files of its checkpoints, the oldest first.
    pub fn checkpoints(&self) -> Result<Vec<(Commit, ObjectMeta)>> {
        let files = self.log.object_store(None);
        let listing = async || files.list(Some(self.log.log_path())).try_collect().await;
        let log: Vec<ObjectMeta> = self.request("read", listing)?;
        let checkpoints = log.into_iter().filter_map(|file| {
            let (commit, _) = file.location.filename()?.split_once(".checkpoint.")?;
            Some((commit.parse::<Commit>().ok()?, file))
        });
        let mut checkpoints: Vec<_> = checkpoints.collect();
        checkpoints.sort_by_key(|(commit, _)| *commit);
        Ok(checkpoints)
    }

    /// False if the log has been cleaned of a commit, or of all that leads to it.
    pub fn reaches(&self, commit: Commit) -> Result<bool> {
        Ok(self.entry(commit)?.is_some()
            && (self.entry(0)?.is_some() || self.checkpoints()?.iter().any(|it| it.0 <= commit)))
    }

    /// False if another writer has made that commit. The crate's own commit would then try the
    /// next, whatever the other has written, unless both touch the same files.
    pub fn try_commit(&self, commit: Commit, actions: &[Action]) -> Result<bool> {
        let mut entry = Vec::new();
        for action in actions {
            serde_json::to_writer(&mut entry, action)?;
            entry.push(b'\n');
        }
        let entry = Bytes::from(entry);
        let is_made = self.request("commit to", async || {
            let entry = CommitOrBytes::LogBytes(entry.clone());
            match (self.log.write_commit_entry(commit, entry, Uuid::new_v4())).await {
                Err(TransactionError::VersionAlreadyExists(_)) => Ok(false),
                outcome => outcome.map(|()| true),
            }
        })?;
        // A request that seemed to fail may have been carried out.
        Ok(is_made || self.entry(commit)? == Some(entry))
    }

    pub fn get(&self, file: &str) -> Result<Bytes> {
        let (files, path) = (self.log.object_store(None), Path::from(file));
        self.request("read", async || files.get(&path).await?.bytes().await)
    }

    pub fn put(&self, file: &str, bytes: Vec<u8>) -> Result<()> {
        let (files, path) = (self.log.object_store(None), Path::from(file));
        let bytes = Bytes::from(bytes);
        let put = async || files.put(&path, bytes.clone().into()).await;
        self.request("write to", put).map(drop)
    }

    pub fn delete(&self, file: &str) -> Result<()> {
        let (files, path) = (self.log.object_store(None), Path::from(file));
        self.request("clean", async || files.delete(&path).await)
    }
}
