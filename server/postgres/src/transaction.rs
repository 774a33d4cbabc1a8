//! Transaction blocks.
//!
//! The engine stages the writes to one table and commits them as one version. Nothing else can be
//! undone. So a statement that would lose data is refused in a block, and after one that only
//! makes something, a `ROLLBACK` fails and says what stayed.

use std::pin::pin;

use datafusion::common::ScalarValue;
use pgwire::messages::response::TransactionStatus;
use ticktable_hub::limits::POSTGRES_STATEMENTS;
use ticktable_sql::{Command, ErrorKind, Output, Prepared};

use crate::connection::Connection;
use crate::error::{Error, Result, state};
use crate::portal::Position;

#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    None,
    /// Writes that a client sent in one go, with no `BEGIN`.
    Implicit,
    Open,
    Failed,
}

/// How much a block has done.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    /// Statements that staged rows, or tried to.
    writes: usize,
    /// Statements that took effect at once.
    lasting: usize,
}

#[derive(Default)]
pub struct Transaction {
    block: Block,
    /// Overrides the session's default.
    is_read_only: Option<bool>,
    progress: Progress,
    last_lasting: &'static str,
    /// The number of the first portal of the block. Each savepoint has its own too.
    first_portal: u64,
    savepoints: Vec<(String, Progress, u64)>,
}

impl Transaction {
    pub fn status(&self) -> TransactionStatus {
        match self.block {
            Block::None | Block::Implicit => TransactionStatus::Idle,
            Block::Open => TransactionStatus::Transaction,
            Block::Failed => TransactionStatus::Error,
        }
    }

    pub fn is_in_block(&self) -> bool {
        matches!(self.block, Block::Open | Block::Failed)
    }

    /// Whether reading a table is all there is to a query.
    pub fn is_clean(&self) -> bool {
        self.block != Block::Failed && self.progress.writes == 0
    }

    pub fn require_sound(&self) -> Result<()> {
        let cause = "the transaction has failed, and statements are refused until ROLLBACK";
        match self.block {
            Block::Failed => Err(Error::new(state::FAILED_TRANSACTION, cause)),
            _ => Ok(()),
        }
    }

    pub fn require_block(&self, what: &str) -> Result<()> {
        match self.is_in_block() {
            true => Ok(()),
            false => Err(Error::new(
                state::NO_TRANSACTION,
                format!("{what} needs a transaction block"),
            )),
        }
    }

    pub fn set_read_only(&mut self, is_read_only: Option<bool>) {
        if self.is_in_block() {
            self.is_read_only = is_read_only.or(self.is_read_only);
        }
    }

    pub fn save(&mut self, name: &str, next_portal: u64) -> Result<()> {
        self.require_block("SAVEPOINT")?;
        if self.savepoints.len() >= POSTGRES_STATEMENTS {
            return Err(Error::too_many("savepoints", POSTGRES_STATEMENTS));
        }
        self.savepoints
            .push((name.into(), self.progress, next_portal));
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.savepoints.truncate(self.savepoint(name)?);
        Ok(())
    }

    fn savepoint(&self, name: &str) -> Result<usize> {
        let found = self.savepoints.iter().rposition(|(it, ..)| it == name);
        found.ok_or_else(|| {
            Error::new(
                state::UNDEFINED_SAVEPOINT,
                format!("there is no savepoint {name:?}"),
            )
        })
    }

    fn require_nothing_lasting(&self, since: Progress) -> Result<()> {
        if self.progress.lasting == since.lasting {
            return Ok(());
        }
        let tag = self.last_lasting;
        Err(Error::unsupported(format!(
            "{tag} took effect at once, and is not rolled back"
        )))
    }
}

impl Connection<'_> {
    pub fn begin(&mut self, is_read_only: Option<bool>) -> Result<()> {
        if self.transaction.is_in_block() {
            self.warn(
                state::ACTIVE_TRANSACTION,
                "a transaction is in progress already",
            )?;
        } else {
            self.transaction.first_portal = self.portals_made;
        }
        self.transaction.block = Block::Open;
        self.transaction.set_read_only(is_read_only);
        Ok(())
    }

    /// Ends the block, whatever the outcome. Returns the tag of what it did.
    pub async fn end(&mut self, wants_commit: bool) -> Result<&'static str> {
        if self.transaction.block == Block::None {
            self.warn(state::NO_TRANSACTION, "no transaction is in progress")?;
        }
        let ended = std::mem::take(&mut self.transaction);
        let commits = wants_commit && ended.block != Block::Failed;
        let outcome = match commits {
            true if ended.progress.writes > 0 => self.commit_staged().await.map(|()| "COMMIT"),
            true => Ok("COMMIT"),
            false => ended
                .require_nothing_lasting(Progress::default())
                .map(|()| "ROLLBACK"),
        };
        self.session.rollback();
        let has_committed = commits && outcome.is_ok();
        // A cursor of the block may show rows that were never committed.
        let keeps_all = has_committed || !ended.is_in_block();
        self.portals
            .retain(|_, it| it.is_held && (keeps_all || it.number < ended.first_portal));
        self.settings.end_transaction(has_committed);
        outcome
    }

    pub fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let transaction = &mut self.transaction;
        let index = transaction.savepoint(name)?;
        let (_, then, first_portal) = transaction.savepoints[index];
        transaction.require_nothing_lasting(then)?;
        if then.writes == 0 {
            self.session.rollback();
        } else if then != transaction.progress {
            return Err(Error::unsupported(
                "the writes of a transaction are rolled back all together or not at all",
            ));
        }
        transaction.savepoints.truncate(index + 1);
        (transaction.block, transaction.progress) = (Block::Open, then);
        self.portals.retain(|_, it| it.number < first_portal);
        Ok(())
    }

    /// Commits the writes that came in one go.
    pub async fn end_implicit(&mut self) -> Result<()> {
        if self.transaction.block == Block::Implicit {
            self.transaction = Transaction::default();
            self.commit_staged()
                .await
                .inspect_err(|_| self.session.rollback())?;
        }
        Ok(())
    }

    /// After any error.
    pub fn abort(&mut self) {
        match self.transaction.block {
            Block::Implicit => {
                self.session.rollback();
                self.transaction = Transaction::default();
            }
            Block::Open => self.transaction.block = Block::Failed,
            Block::None | Block::Failed => {}
        }
    }

    pub async fn write(
        &mut self,
        command: Command,
        prepared: &Prepared,
        parameters: Vec<ScalarValue>,
        position: Position,
    ) -> Result<Output> {
        let tag = command.tag();
        if self
            .transaction
            .is_read_only
            .unwrap_or_else(|| self.settings.is_read_only())
        {
            return Err(Error::new(
                state::READ_ONLY,
                format!("{tag}: the transaction is read-only"),
            ));
        }
        let session = self.session.clone();
        if !matches!(
            command,
            Command::Insert | Command::Update | Command::Delete | Command::Truncate
        ) {
            self.end_implicit().await?;
            let is_in_block = self.transaction.is_in_block();
            if is_in_block && matches!(command, Command::DropTable | Command::AlterTable) {
                let cause = format!("{tag} cannot be rolled back, so it needs autocommit");
                return Err(Error::new(state::ACTIVE_TRANSACTION, cause));
            }
            // It could copy rows that are then rolled back.
            if command == Command::CreateTable && self.transaction.progress.writes > 0 {
                let cause = "CREATE TABLE takes effect at once, so it must come before any write";
                return Err(Error::new(state::ACTIVE_TRANSACTION, cause));
            }
            let output = self
                .see_through(session.execute(prepared, parameters))
                .await??;
            if is_in_block {
                self.transaction.progress.lasting += 1;
                self.transaction.last_lasting = tag;
                self.warn(
                    state::WARNING,
                    format!("{tag} took effect at once, and ROLLBACK will not undo it"),
                )?;
            }
            return Ok(output);
        }
        if self.transaction.block == Block::Implicit {
            match self
                .see_through(session.execute(prepared, parameters.clone()))
                .await?
            {
                // It writes to another table, and so starts the next commit.
                Err(error) if error.kind() == ErrorKind::InTransaction => {
                    self.end_implicit().await?
                }
                outcome => return Ok(outcome?),
            }
        }
        if self.transaction.block == Block::None && position == Position::NotLast {
            self.transaction.block = Block::Implicit;
        }
        if self.transaction.block != Block::None {
            if self.transaction.progress.writes == 0 {
                session.begin();
            }
            self.transaction.progress.writes += 1;
        }
        Ok(self
            .see_through(session.execute(prepared, parameters))
            .await??)
    }

    async fn commit_staged(&mut self) -> Result<()> {
        let session = self.session.clone();
        Ok(self.see_through(session.commit()).await??)
    }

    /// An interrupted write is asked to stop and is then waited for, since only it knows whether
    /// it has committed.
    async fn see_through<T>(
        &mut self,
        work: impl Future<Output = ticktable_sql::Result<T>>,
    ) -> Result<ticktable_sql::Result<T>> {
        let mut work = pin!(work);
        match self.interrupt.attend(&mut self.wire, &mut work).await {
            Err(interruption) if interruption.state != state::INTERNAL => {
                self.session.cancel();
                match work.await {
                    Ok(done) if !interruption.is_fatal => Ok(Ok(done)),
                    _ => Err(interruption),
                }
            }
            outcome => outcome,
        }
    }
}
