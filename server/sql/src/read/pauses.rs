//! A join can work for hours on a few batches. DataFusion gives way to other tasks only as it reads
//! a table, and a task that never does cannot be cancelled.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{FutureExt, StreamExt, stream};

const TURN: Duration = Duration::from_millis(10);

type Plan = Arc<dyn ExecutionPlan>;

/// Adds pauses after each operator that multiplies rows, and before one that tries every pair.
pub(super) fn add(plan: Plan) -> Result<Plan> {
    let pausing = |plan| Ok(Transformed::yes(Arc::new(Pause(plan)) as Plan));
    let plan = plan.transform_up(|node| match node.name() {
        "NestedLoopJoinExec" => pausing(node.map_children(pausing)?.data),
        name if name.ends_with("JoinExec") || name == "UnnestExec" => pausing(node),
        _ => Ok(Transformed::no(node)),
    });
    Ok(plan?.data)
}

#[derive(Debug)]
struct Pause(Plan);

impl DisplayAs for Pause {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for Pause {
    fn name(&self) -> &str {
        "PauseExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self(children.swap_remove(0))))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (mut batches, mut turn_began) = (self.0.execute(partition, context)?, None::<Instant>);
        let paced = stream::poll_fn(move |task| {
            if turn_began.get_or_insert_with(Instant::now).elapsed() > TURN {
                turn_began = None;
                // Unlike a plain wake, this lets the runtime look at its sockets first.
                _ = Box::pin(tokio::task::yield_now()).poll_unpin(task);
                return Poll::Pending;
            }
            let next = batches.poll_next_unpin(task);
            // Waiting ends the turn too.
            turn_began = turn_began.filter(|_| next.is_ready());
            next
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            paced,
        )))
    }
}
