//! One client's statements.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Statement;
use ticktable::{Table, TableId, Version};
use ticktable_formats::ReadOptions;
use tokio::sync::watch;

use crate::engine::Engine;
use crate::error::{Result, blocking, contain, error, refuse};
use crate::lookup::Shapes;
use crate::output::{Output, RowStream};
use crate::parse::parse_one;
use crate::plan::Planning;
use crate::plan::view::plan_view;
use crate::prepared::{Action, Prepared};
use crate::read::Reading;
use crate::read::provider::StoreTable;
use crate::tables::lock;
use crate::write::pending::Pending;

/// What a protocol adds to its sessions.
pub trait Extension: Send + Sync {
    /// Registers functions and schemas, once a session. A table that is not in the store is looked
    /// for in the schema `pg_catalog`.
    fn install(&self, context: &SessionContext) -> datafusion::error::Result<()>;

    /// Changes a statement before it is planned.
    fn rewrite(&self, statement: Statement) -> Statement {
        statement
    }
}

#[derive(Clone, Default)]
pub struct SessionOptions {
    pub read_only: bool,
    /// Whether `FROM 'path'` reads a file. Never for a remote client.
    pub files: bool,
    pub extension: Option<Arc<dyn Extension>>,
}

/// Where a session is between `begin` and `commit`.
#[derive(Default)]
enum Block {
    #[default]
    Closed,
    Open(Option<Box<Pending>>),
}

struct Shared {
    engine: Engine,
    options: SessionOptions,
    file_options: OnceLock<ReadOptions>,
    planning: OnceLock<Result<Arc<Planning>>>,
    shapes: Mutex<Shapes>,
    writes: Mutex<HashMap<String, (TableId, Version)>>,
    block: Mutex<Block>,
    cancel: watch::Sender<()>,
}

/// Cheap to make and to clone.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

/// Tells of a `cancel` that comes after it was made.
#[derive(Clone)]
pub(crate) struct Cancellation {
    cancelled: watch::Receiver<()>,
    /// The channel would take the end of its session for a message.
    _session: Session,
}

impl Cancellation {
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut cancelled = self.cancelled.clone();
        tokio::select! {
            biased;
            _ = cancelled.changed() => Err(error!(Cancelled, "the statement was cancelled")),
            outcome = work => outcome,
        }
    }
}

impl Session {
    pub(crate) fn new(engine: Engine, options: SessionOptions) -> Self {
        Self(Arc::new(Shared {
            engine,
            options,
            file_options: OnceLock::new(),
            planning: OnceLock::new(),
            shapes: Mutex::default(),
            writes: Mutex::default(),
            block: Mutex::default(),
            cancel: watch::Sender::new(()),
        }))
    }

    /// Says how files are read, before the first one is.
    #[must_use]
    pub fn with_file_options(self, options: ReadOptions) -> Self {
        _ = self.0.file_options.set(options);
        self
    }

    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub fn state(&self) -> Result<SessionState> {
        Ok(self.planning()?.state.clone())
    }

    /// Plans a text that is one statement.
    pub async fn prepare(&self, sql: &str) -> Result<Prepared> {
        let prepared = self.prepare_statement(parse_one(sql)?, &[]).await?;
        self.learn(sql, &prepared);
        Ok(prepared)
    }

    /// `types` are those that the client has declared for the parameters.
    pub async fn prepare_statement(
        &self,
        statement: Statement,
        types: &[Option<DataType>],
    ) -> Result<Prepared> {
        let prepare = Box::pin(Prepared::new(self, statement, types));
        self.cancellation().guard(contain(prepare)).await
    }

    /// Each parameter is cast to its type, so text will do for any.
    pub async fn execute(
        &self,
        prepared: &Prepared,
        parameters: Vec<ScalarValue>,
    ) -> Result<Output> {
        contain(async {
            let parameters = prepared.bind(parameters)?;
            if let Some(planned) = prepared.planned()
                && let Some(lookup) = &planned.lookup
                && !self.has_pending(&planned.tables[0])
                && let Some(row) = lookup.run(&parameters)
            {
                return Ok(Output::Rows(RowStream::ready(row.schema(), vec![row])));
            }
            Box::pin(self.execute_plan(prepared, parameters)).await
        })
        .await
    }

    async fn execute_plan(
        &self,
        prepared: &Prepared,
        parameters: Vec<ScalarValue>,
    ) -> Result<Output> {
        let cancellation = self.cancellation();
        let planned = cancellation.guard(prepared.current(self)).await?;
        if self.is_read_only() && prepared.command().is_some() {
            refuse!(ReadOnly, "this server is read-only");
        }
        match (&planned.action, prepared.schema().cloned()) {
            (Action::Query(plan), schema) => {
                let start = async {
                    Reading::pin(self, &planned.tables, parameters)
                        .await?
                        .stream(plan)
                        .await
                };
                let query = cancellation.guard(start).await?;
                let schema = schema.unwrap_or_else(|| query.schema());
                Ok(Output::Rows(RowStream::running(
                    schema,
                    query,
                    cancellation,
                )))
            }
            (Action::Write(write), schema) => {
                write
                    .run(self, &planned.tables, parameters, schema, cancellation)
                    .await
            }
            (Action::Define(definition), _) => {
                definition
                    .run(self, &planned.tables, parameters, cancellation)
                    .await
            }
        }
    }

    /// Plans and runs a text that is one statement with no parameters.
    pub async fn run(&self, sql: &str) -> Result<Output> {
        match self.try_lookup(sql) {
            Some(row) => Ok(Output::Rows(RowStream::ready(row.schema(), vec![row]))),
            None => self.execute(&self.prepare(sql).await?, Vec::new()).await,
        }
    }

    /// Answers a lookup by key without parsing it, if only its literals differ from one that the
    /// session has learnt.
    pub fn try_lookup(&self, sql: &str) -> Option<RecordBatch> {
        lock(&self.0.shapes).run(sql, |table| !self.has_pending(table))
    }

    /// Remembers, for [`try_lookup`](Self::try_lookup), what a text was prepared as.
    pub fn learn(&self, sql: &str, prepared: &Prepared) {
        lock(&self.0.shapes).learn(sql, prepared);
    }

    /// A SELECT as a plan that is not yet analysed, and whose scans are all of the store's tables.
    pub async fn plan_view(&self, sql: &str) -> Result<LogicalPlan> {
        contain(plan_view(self, sql)).await
    }

    /// Ends what the session is running now. A commit that has begun goes through.
    pub fn cancel(&self) {
        self.0.cancel.send_replace(());
    }

    /// Gathers the writes that follow, which must all be to one table, for one commit. The
    /// session's own queries see them meanwhile.
    pub fn begin(&self) {
        let mut block = lock(&self.0.block);
        if matches!(*block, Block::Closed) {
            *block = Block::Open(None);
        }
    }

    /// Ends the transaction, even if it fails.
    pub async fn commit(&self) -> Result<()> {
        let Block::Open(Some(pending)) = std::mem::take(&mut *lock(&self.0.block)) else {
            return Ok(());
        };
        let table = pending.table.table.clone();
        let version = blocking(move || pending.commit()).await?;
        self.note_write(&table, version);
        Ok(())
    }

    pub fn rollback(&self) {
        *lock(&self.0.block) = Block::Closed;
    }

    /// The last version that the session has committed to each table.
    pub fn writes(&self) -> Vec<(String, TableId, Version)> {
        let writes = lock(&self.0.writes);
        writes
            .iter()
            .map(|(name, &(id, version))| (name.clone(), id, version))
            .collect()
    }

    /// Counts another session's writes so far as this one's own.
    pub fn follow_writes_of(&self, other: &Self) {
        for (name, id, version) in other.writes() {
            let mut writes = lock(&self.0.writes);
            let known = writes
                .get(&name)
                .filter(|it| it.0 == id)
                .map_or(0, |it| it.1);
            writes.insert(name, (id, version.max(known)));
        }
    }

    pub(crate) fn note_write(&self, table: &Table, version: Option<Version>) {
        if let Some(version) = version {
            lock(&self.0.writes).insert(table.name().into(), (table.id(), version));
        }
    }

    /// What `work` makes of the writes that are gathered, or `None` outside a transaction.
    pub(crate) fn in_transaction<T>(
        &self,
        work: impl FnOnce(&mut Option<Box<Pending>>) -> T,
    ) -> Option<T> {
        match &mut *lock(&self.0.block) {
            Block::Closed => None,
            Block::Open(pending) => Some(work(pending)),
        }
    }

    fn has_pending(&self, table: &StoreTable) -> bool {
        self.in_transaction(|it| it.as_ref().is_some_and(|it| it.is_for(table))) == Some(true)
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.0.options.read_only
    }

    pub(crate) fn file_options(&self) -> Option<ReadOptions> {
        let options = || self.0.file_options.get().cloned().unwrap_or_default();
        self.0.options.files.then(options)
    }

    pub(crate) fn planning(&self) -> Result<Arc<Planning>> {
        let build = || self.engine().planning(self.0.options.extension.as_deref());
        self.0.planning.get_or_init(build).clone()
    }

    pub(crate) fn rewrite(&self, statement: Statement) -> Statement {
        match &self.0.options.extension {
            Some(extension) => extension.rewrite(statement),
            None => statement,
        }
    }

    fn cancellation(&self) -> Cancellation {
        Cancellation {
            cancelled: self.0.cancel.subscribe(),
            _session: self.clone(),
        }
    }
}
