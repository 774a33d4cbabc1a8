//! The views of one worker, the indexes that they share, and the steps that move them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use differential_dataflow::consolidation::consolidate;
use differential_dataflow::trace::TraceReader;
use foldhash::HashMap;
use timely::WorkerConfig;
use timely::communication::Allocator;
use timely::communication::allocator::thread::Thread;
use timely::progress::frontier::AntichainRef;
use timely::worker::Worker;

use crate::changes::{Changes, batches};
use crate::error::{Error, Result};
use crate::failures::RowError;
use crate::flow::{Flow, Time};
use crate::join::Trace;
use crate::node::Arrangement;
use crate::operator::Size;
use crate::plan::{Input, Plan};
use crate::render::{Renderer, Sink};

/// Maintains views on the thread that calls it.
pub struct Engine {
    worker: Worker,
    /// The next step.
    time: Time,
    /// In order of creation, so each comes after the views that it reads.
    views: Vec<View>,
    /// By the id of their dataflow.
    indexes: BTreeMap<usize, Index>,
    fed: HashMap<String, Vec<Changes>>,
}

/// What a step did to a view.
#[derive(Clone, Debug)]
pub struct Output {
    pub view: Arc<str>,
    /// Each distinct row at most once, in no order. Rows that raise an error are left out.
    pub changes: Changes,
    /// The view's error state after the step, which includes that of the views it reads.
    pub error: Option<RowError>,
}

/// An estimate of the memory that a view takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct StateSize {
    /// In the view's own operators.
    pub rows: u64,
    pub bytes: u64,
    /// In the indexes of its inputs, which other views may share.
    pub index_rows: u64,
    pub index_bytes: u64,
    /// How many of those indexes another view uses too.
    pub shared_indexes: u64,
}

struct View {
    name: Arc<str>,
    plan: Plan,
    flow: Flow,
    indexes: Vec<usize>,
    sink: Rc<Sink>,
    error: Option<RowError>,
    /// How many views read this one.
    readers: usize,
}

/// An arrangement of an input in a dataflow of its own, which lives while any view uses it.
struct Index {
    arrangement: Arc<Arrangement>,
    trace: Trace,
    flow: Flow,
    users: usize,
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl Engine {
    pub fn new() -> Self {
        let allocator = Allocator::Thread(Thread::default());
        Self {
            worker: Worker::new(WorkerConfig::default(), allocator, None),
            time: 0,
            views: Vec::new(),
            indexes: BTreeMap::new(),
            fed: HashMap::default(),
        }
    }

    /// Builds a view and returns its rows. `load` gives the rows of an input as of the last step,
    /// and is not asked for those that shared indexes hold already.
    pub fn create_view(
        &mut self,
        name: &str,
        plan: &Plan,
        load: &mut dyn FnMut(&Input) -> Result<Vec<Changes>>,
    ) -> Result<Output> {
        if self.position(name).is_some() {
            return Err(Error::Exists(name.into()));
        }
        let missing = self.missing_indexes(plan);
        let mut loaded = Vec::new();
        for input in plan.inputs() {
            if let Some(at) = self.position(&input.name) {
                input.check(self.views[at].plan.schema())?;
            }
            let indexed = |index: &&Arc<Arrangement>| {
                index
                    .shared
                    .as_ref()
                    .is_some_and(|shared| shared.input == input.name)
            };
            if plan.streams(&input.name) || missing.iter().any(indexed) {
                let rows = load(input)?;
                rows.iter()
                    .try_for_each(|rows| input.check(rows.rows.schema_ref()))?;
                loaded.push((&input.name, rows));
            }
        }

        let time = self.tick();
        let new: Vec<_> = missing
            .iter()
            .map(|index| self.build_index(index))
            .collect();
        let mut view = self.build_view(name, plan, time);
        view.flow.send_constants(time);
        for (input, parts) in loaded {
            // A batch at a time, so that filters and sums drop rows before more are read.
            for part in parts
                .iter()
                .flat_map(|part| batches(part.len()).map(|at| part.slice(at)))
            {
                let part = [part];
                for (_, index) in self.indexes.iter_mut().filter(|(id, _)| new.contains(id)) {
                    index.flow.send(time, input, &part);
                }
                view.flow.send(time, input, &part);
                self.worker.step();
            }
        }
        for upstream in self.views.iter_mut().filter(|view| plan.reads(&view.name)) {
            upstream.readers += 1;
        }
        self.views.push(view);
        Ok(self.run(self.views.len() - 1, time, &HashMap::default()))
    }

    /// Frees the view's state, and the indexes that no other view uses.
    pub fn drop_view(&mut self, name: &str) -> Result<()> {
        let at = self
            .position(name)
            .ok_or_else(|| Error::Unknown(name.into()))?;
        if let Some(reader) = self.views[at + 1..]
            .iter()
            .find(|view| view.plan.reads(name))
        {
            let (view, by) = (name.into(), reader.name.to_string());
            return Err(Error::InUse { view, by });
        }
        let view = self.views.remove(at);
        for upstream in self.views[..at]
            .iter_mut()
            .filter(|other| view.plan.reads(&other.name))
        {
            upstream.readers -= 1;
        }
        self.worker.drop_dataflow(view.flow.id);
        self.indexes.retain(|id, index| {
            index.users -= usize::from(view.indexes.contains(id));
            if index.users == 0 {
                self.worker.drop_dataflow(*id);
            }
            index.users > 0
        });
        Ok(())
    }

    /// Queues changes of a source for the next step. Columns are found by name.
    pub fn feed(&mut self, source: &str, changes: Changes) -> Result<()> {
        let inputs = self.views.iter().flat_map(|view| view.plan.inputs());
        let mut read = false;
        for input in inputs.filter(|input| input.name == source) {
            input.check(changes.rows.schema_ref())?;
            read = true;
        }
        if read {
            let queue = self.fed.entry(source.into()).or_default();
            queue.extend((!changes.is_empty()).then_some(changes));
        }
        Ok(())
    }

    /// Applies all that was fed as one change. Returns an output for each view that reads a source
    /// that was fed, directly or through other views, in order of creation.
    pub fn step(&mut self) -> Vec<Output> {
        let time = self.tick();
        let mut fed = take(&mut self.fed);
        let mut outputs = Vec::new();
        for at in 0..self.views.len() {
            let inputs = self.views[at].plan.inputs();
            if !inputs.iter().any(|input| fed.contains_key(&input.name)) {
                continue;
            }
            let output = self.run(at, time, &fed);
            if self.views[at].readers > 0 {
                let changes = (!output.changes.is_empty()).then(|| output.changes.clone());
                fed.insert(output.view.to_string(), Vec::from_iter(changes));
            }
            outputs.push(output);
        }
        outputs
    }

    pub fn state_size(&self, view: &str) -> Option<StateSize> {
        let view = &self.views[self.position(view)?];
        let indexes = || view.indexes.iter().map(|id| &self.indexes[id]);
        let own = view.flow.size();
        let indexed: Size = indexes().map(|index| index.flow.size()).sum();
        Some(StateSize {
            rows: own.rows as u64,
            bytes: own.bytes as u64,
            index_rows: indexed.rows as u64,
            index_bytes: indexed.bytes as u64,
            shared_indexes: indexes().filter(|index| index.users > 1).count() as u64,
        })
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.views.iter().position(|view| &*view.name == name)
    }

    fn tick(&mut self) -> Time {
        self.time += 1;
        self.time - 1
    }

    fn missing_indexes<'a>(&self, plan: &'a Plan) -> Vec<&'a Arc<Arrangement>> {
        let mut wanted: Vec<_> = plan.indexes().iter().collect();
        // The widest first, since it may serve the others.
        wanted.sort_by_key(|index| Reverse(index.value.width()));
        let mut missing: Vec<&Arc<Arrangement>> = Vec::new();
        for index in wanted {
            let existing = self.indexes.values().map(|index| &index.arrangement);
            if !existing
                .chain(missing.iter().copied())
                .any(|held| held.serves(index).is_some())
            {
                missing.push(index);
            }
        }
        missing
    }

    fn build_index(&mut self, arrangement: &Arc<Arrangement>) -> usize {
        let id = self.worker.next_dataflow_index();
        let mut flow = Flow::new(id);
        let trace = self
            .worker
            .dataflow(|scope| Renderer::new(scope, 0, &mut flow, &mut |_| None).index(arrangement));
        let arrangement = arrangement.clone();
        self.indexes.insert(
            id,
            Index {
                arrangement,
                trace,
                flow,
                users: 0,
            },
        );
        id
    }

    fn build_view(&mut self, name: &str, plan: &Plan, time: Time) -> View {
        let mut flow = Flow::new(self.worker.next_dataflow_index());
        let sink = Rc::new(Sink::default());
        let mut indexes = Vec::new();
        let mut find_index = |wanted: &Arrangement| {
            // The newest first, so that each index that was built for this view is used by it.
            let mut candidates = self.indexes.iter_mut().rev();
            let (id, index) =
                candidates.find(|(_, index)| index.arrangement.serves(wanted).is_some())?;
            if !indexes.contains(id) {
                indexes.push(*id);
                index.users += 1;
            }
            Some((index.arrangement.clone(), index.trace.clone()))
        };
        self.worker.dataflow(|scope| {
            let renderer = Renderer::new(scope, time, &mut flow, &mut find_index);
            renderer.view(plan.root(), plan.codec().clone(), sink.clone());
        });
        View {
            name: name.into(),
            plan: plan.clone(),
            flow,
            indexes,
            sink,
            error: None,
            readers: 0,
        }
    }

    /// Brings one view, and its indexes, to the end of a step.
    fn run(&mut self, at: usize, time: Time, fed: &HashMap<String, Vec<Changes>>) -> Output {
        let (earlier, later) = self.views.split_at_mut(at);
        let view = &mut later[0];
        let advance = |flow: &mut Flow| {
            if !flow.is_closed(time) {
                for (name, changes) in fed {
                    flow.send(time, name, changes);
                }
                flow.close(time);
            }
        };
        for id in &view.indexes {
            advance(&mut self.indexes.get_mut(id).expect("the view uses it").flow);
        }
        advance(&mut view.flow);
        while view.sink.frontier.get() <= time {
            self.worker.step();
        }
        for id in &view.indexes {
            let trace = &mut self.indexes.get_mut(id).expect("the view uses it").trace;
            trace.set_logical_compaction(AntichainRef::new(&[time + 1]));
            trace.set_physical_compaction(AntichainRef::new(&[time + 1]));
        }

        let changes = view.take_changes().unwrap_or_else(|error| {
            // These changes are lost, so this error never goes.
            view.flow.failures.record(&error, &[1]);
            Changes::none(view.plan.schema())
        });
        let inherited = earlier.iter().filter_map(|upstream| {
            let error = upstream
                .error
                .as_ref()
                .filter(|_| view.plan.reads(&upstream.name))?;
            let message = format!("in the view {:?}: {}", upstream.name, error.message);
            Some(RowError {
                message,
                rows: error.rows,
            })
        });
        let flows = view
            .indexes
            .iter()
            .map(|id| &self.indexes[id].flow)
            .chain([&view.flow]);
        let errors = inherited.chain(flows.filter_map(|flow| flow.failures.current()));
        view.error = errors.reduce(|first, next| RowError {
            rows: first.rows + next.rows,
            ..first
        });
        Output {
            view: view.name.clone(),
            changes,
            error: view.error.clone(),
        }
    }
}

impl View {
    fn take_changes(&self) -> Result<Changes, DataFusionError> {
        let mut rows = self.sink.rows.take();
        consolidate(&mut rows);
        let columns = self
            .plan
            .codec()
            .decode(rows.iter().map(|(row, _)| &row[..]))?;
        let diffs = rows.iter().map(|(_, diff)| *diff).collect();
        Changes::new(self.plan.schema(), columns, diffs)
    }
}
