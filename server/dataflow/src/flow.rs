//! One dataflow as the engine holds it: the way in, its errors and the size of its state.

use datafusion::error::DataFusionError;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::operators::core::input::Handle;

use crate::changes::coalesce;
use crate::failures::Failures;
use crate::operator::Size;
use crate::{Changes, Input};

/// The number of a step.
pub(crate) type Time = u64;

pub(crate) struct Flow {
    /// The worker's name for it.
    pub id: usize,
    pub feeds: Vec<Feed>,
    pub failures: Failures,
    pub meters: Vec<Box<dyn Fn() -> Size>>,
}

pub(crate) struct Feed {
    pub input: Option<Input>,
    /// Rows of the query's own, until they are sent in the first step.
    pub constant: Vec<Changes>,
    pub handle: Handle<Time, CapacityContainerBuilder<Vec<Changes>>>,
}

impl Flow {
    pub fn new(id: usize) -> Self {
        Self {
            id,
            feeds: Vec::new(),
            failures: Failures::default(),
            meters: Vec::new(),
        }
    }

    pub fn send_constants(&mut self, time: Time) {
        for feed in &mut self.feeds {
            feed.handle.advance_to(time);
            feed.handle.send_batch(&mut feed.constant);
        }
    }

    /// Sends changes to each operator that reads the input of this name.
    pub fn send(&mut self, time: Time, name: &str, changes: &[Changes]) {
        for Feed { input, handle, .. } in &mut self.feeds {
            let Some(input) = input.as_ref().filter(|input| input.name == name) else {
                continue;
            };
            let mut parts = Vec::with_capacity(changes.len());
            for changes in changes {
                match input.select(changes) {
                    Ok(part) => parts.push(part),
                    Err(error) => self
                        .failures
                        .record(&DataFusionError::External(error.into()), &changes.diffs),
                }
            }
            handle.advance_to(time);
            handle.send_batch(&mut coalesce(parts));
        }
    }

    /// Promises that nothing more will be sent at `time`. A dataflow that no step concerns is
    /// never told of those steps, and so costs nothing.
    pub fn close(&mut self, time: Time) {
        for feed in &mut self.feeds {
            feed.handle.advance_to(time + 1);
        }
    }

    pub fn is_closed(&self, time: Time) -> bool {
        self.feeds.iter().all(|feed| *feed.handle.time() > time)
    }

    pub fn size(&self) -> Size {
        self.meters.iter().map(|meter| meter()).sum()
    }
}
