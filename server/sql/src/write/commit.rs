//! Making a write one commit, whatever other writers do meanwhile.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use ticktable::Version;
use tokio::sync::oneshot;

use super::dml::{OnConflict, Step, Write};
use super::edits::{Finder, Outcome, stage};
use super::pending::Pending;
use crate::error::{Error, ErrorKind, Result, blocking, error};
use crate::output::{Output, RowStream};
use crate::read::Reading;
use crate::read::provider::StoreTable;
use crate::session::{Cancellation, Session};
use crate::values::conform;

impl Write {
    /// Whether its edits hold only for the version that they were found in.
    fn reads_target(&self) -> Result<bool> {
        match &self.step {
            Step::Insert {
                source,
                on_conflict: OnConflict::Fail,
                ..
            } => {
                let until_found = source.apply_with_subqueries(|node| match node {
                    LogicalPlan::TableScan(scan) if self.target.is_read_by(scan) => {
                        Ok(TreeNodeRecursion::Stop)
                    }
                    _ => Ok(TreeNodeRecursion::Continue),
                });
                Ok(until_found? == TreeNodeRecursion::Stop)
            }
            Step::Truncate => Ok(false),
            _ => Ok(true),
        }
    }

    pub async fn run(
        &self,
        session: &Session,
        tables: &[Arc<StoreTable>],
        parameters: Vec<ScalarValue>,
        returning: Option<SchemaRef>,
        cancellation: Cancellation,
    ) -> Result<Output> {
        let is_staged = session.in_transaction(|_| ()).is_some();
        let find = || {
            cancellation.guard(async {
                let reading = Reading::pin(session, tables, parameters.clone()).await?;
                Finder::find(
                    self,
                    reading,
                    session.engine().reserve("a write"),
                    is_staged,
                )
                .await
            })
        };
        let (mut outcome, reads_target) = (find().await?, self.reads_target()?);
        let (mut rows, mut returned) = (outcome.rows, std::mem::take(&mut outcome.returned));
        let version = if outcome.edits.is_empty() {
            None
        } else if is_staged {
            session
                .in_transaction(|pending| Pending::add(pending, outcome, reads_target))
                .transpose()?;
            None
        } else {
            match blocking(move || commit(outcome, reads_target)).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    let again = async {
                        let mut outcome = find().await?;
                        (rows, returned) = (outcome.rows, std::mem::take(&mut outcome.returned));
                        Ok(outcome)
                    };
                    self.commit_alone(again).await?
                }
                version => version?,
            }
        };
        session.note_write(&self.target.table, version);
        Ok(match returning {
            None => Output::Done {
                command: self.command,
                rows,
                version,
            },
            Some(schema) => {
                let returned = returned.iter().map(|batch| conform(batch, &schema));
                Output::Rows(RowStream::ready(
                    schema.clone(),
                    returned.collect::<Result<_>>()?,
                ))
            }
        })
    }

    /// Finds the edits while other writers wait. On a table that ticks, trying again without that
    /// might never end.
    async fn commit_alone(
        &self,
        find: impl Future<Output = Result<Outcome>>,
    ) -> Result<Option<Version>> {
        let (tell_locked, locked) = oneshot::channel();
        let (give, given) = oneshot::channel::<Outcome>();
        let table = self.target.table.clone();
        let commit = blocking(move || {
            let (mut channels, mut outcome) = (Some((tell_locked, given)), None);
            table.commit_in_parts(1, |_, transaction| {
                if let Some((tell_locked, given)) = channels.take() {
                    _ = tell_locked.send(());
                    outcome = given.blocking_recv().ok();
                }
                let outcome = outcome
                    .as_ref()
                    .ok_or_else(|| error!(Cancelled, "nothing to commit"))?;
                transaction.if_version(outcome.pinned.snapshot.version());
                stage(&outcome.edits, transaction)
            })
        });
        let find = async move {
            if locked.await.is_ok() {
                let outcome = find.await?;
                if outcome.edits.is_empty() {
                    return Ok(false);
                }
                _ = give.send(outcome);
            }
            Ok::<_, Error>(true)
        };
        let (version, has_edits) = tokio::join!(commit, find);
        if has_edits? { version } else { Ok(None) }
    }
}

fn commit(outcome: Outcome, reads_target: bool) -> Result<Option<Version>> {
    let mut transaction = outcome.pinned.table.table.transaction()?;
    if reads_target {
        transaction.if_version(outcome.pinned.snapshot.version());
    }
    stage(&outcome.edits, &mut transaction)?;
    Ok(transaction.commit()?)
}
