//! Nodes to operators of timely and differential dataflow. Their generic code is slow to compile,
//! so there is one type of row and one of difference.
//!
//! The engine finishes each step before it starts the next. So an operator never sees two times at
//! once, and takes the time of a row from the message that carries it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use differential_dataflow::operators::arrange::Arranged;
use differential_dataflow::trace::TraceReader;
use differential_dataflow::{AsCollection, Hashable};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::Scope;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Concatenate, Exchange, Input as _, Operator};
use timely::progress::frontier::AntichainRef;

use crate::changes::{Changes, coalesce};
use crate::codec::Codec;
use crate::flow::{Feed, Flow, Time};
use crate::join::{Pair, Trace, UNMATCHABLE, join};
use crate::node::{Arrangement, Node};
use crate::operator::{Rank, Reduce, Size, Stateful, Step};
use crate::packed::{Key, Packed, Row};
use crate::plan::Input;

type Stream<'scope, T> = timely::dataflow::Stream<'scope, Time, Vec<T>>;
type Builder<T> = CapacityContainerBuilder<Vec<T>>;
type Update = ((Key, Row), Time, i64);

/// Finds the shared index that holds an arrangement's rows: its own arrangement, and its trace.
pub(crate) type FindIndex<'a> =
    &'a mut dyn FnMut(&Arrangement) -> Option<(Arc<Arrangement>, Trace)>;

/// Where a view's changes gather.
#[derive(Default)]
pub(crate) struct Sink {
    pub rows: RefCell<Vec<(Row, i64)>>,
    /// All changes before this time are in.
    pub frontier: Cell<Time>,
}

pub(crate) struct Renderer<'scope, 'a> {
    scope: Scope<'scope, Time>,
    /// The step in which the dataflow starts.
    start: Time,
    flow: &'a mut Flow,
    find_index: FindIndex<'a>,
    streams: HashMap<*const Node, Stream<'scope, Changes>>,
    sides: HashMap<*const Arrangement, (Arranged<'scope, Trace>, Layout)>,
}

/// How to read the values of an arrangement: as those of `held`, of which `columns` are wanted.
#[derive(Clone)]
struct Layout {
    held: Arc<Arrangement>,
    columns: Vec<usize>,
}

impl Layout {
    fn of(arrangement: &Arc<Arrangement>) -> Self {
        let (held, columns) = (
            arrangement.clone(),
            (0..arrangement.value.width()).collect(),
        );
        Self { held, columns }
    }
}

impl<'scope, 'a> Renderer<'scope, 'a> {
    pub fn new(
        scope: Scope<'scope, Time>,
        start: Time,
        flow: &'a mut Flow,
        find_index: FindIndex<'a>,
    ) -> Self {
        let (streams, sides) = Default::default();
        Self {
            scope,
            start,
            flow,
            find_index,
            streams,
            sides,
        }
    }

    pub fn view(mut self, root: &Arc<Node>, codec: Arc<Codec>, sink: Rc<Sink>) {
        let failures = self.flow.failures.clone();
        self.stream(root)
            .sink(Pipeline, "Output", move |(input, frontier)| {
                let mut rows = sink.rows.borrow_mut();
                input.for_each(|_, parts| {
                    for part in parts.drain(..) {
                        match codec.encode(part.rows.columns()) {
                            Ok(bytes) => rows.extend(
                                (0..part.len()).map(|at| (Row::new(bytes.row(at)), part.diffs[at])),
                            ),
                            Err(error) => failures.record(&error, &part.diffs),
                        }
                    }
                });
                sink.frontier
                    .set(frontier.frontier().first().copied().unwrap_or(Time::MAX));
            });
    }

    pub fn index(mut self, arrangement: &Arc<Arrangement>) -> Trace {
        self.arrange(arrangement).trace
    }

    fn stream(&mut self, node: &Arc<Node>) -> Stream<'scope, Changes> {
        if let Some(stream) = self.streams.get(&Arc::as_ptr(node)) {
            return stream.clone();
        }
        let stream = match &**node {
            Node::Input(input) => self.feed(Some(input.clone()), Vec::new()),
            Node::Constant(rows) => self.feed(None, vec![rows.clone()]),
            Node::Map(input, steps) => self.map(input, steps.clone()),
            Node::Union(inputs) => {
                let streams: Vec<_> = inputs.iter().map(|input| self.stream(input)).collect();
                self.scope.concatenate(streams)
            }
            Node::Contents(arrangement, schema) => {
                let (arranged, layout) = self.side(arrangement);
                let values = arranged.as_collection(|_, value| [value.clone(), Row::EMPTY]);
                self.unpack(values.inner, vec![layout], schema.clone())
            }
            Node::Join([left, right], schema) => {
                let ((left, first), (right, second)) = (self.side(left), self.side(right));
                let pairs = join(left, right, self.flow.failures.clone());
                self.unpack(pairs, vec![first, second], schema.clone())
            }
            Node::Exchange(by, _) if self.scope.peers() == 1 => self.stream(&by.input),
            Node::Exchange(by, schema) => {
                let rows = self.pack(by).exchange(|((key, _), ..)| key.hashed());
                let values = rows.as_collection().map(|(_, value)| [value, Row::EMPTY]);
                self.unpack(values.inner, vec![Layout::of(by)], schema.clone())
            }
            Node::Reduce(input, reduction) => {
                self.stateful(input, Rc::new(RefCell::new(Reduce::new(reduction.clone()))))
            }
            Node::Rank(input, ranking) => {
                self.stateful(input, Rc::new(RefCell::new(Rank::new(ranking.clone()))))
            }
        };
        self.streams.insert(Arc::as_ptr(node), stream.clone());
        stream
    }

    fn feed(&mut self, input: Option<Input>, constant: Vec<Changes>) -> Stream<'scope, Changes> {
        let (handle, stream) = self.scope.new_input::<Vec<Changes>>();
        self.flow.feeds.push(Feed {
            input,
            constant,
            handle,
        });
        stream
    }

    fn map(&mut self, input: &Arc<Node>, steps: Vec<Arc<Step>>) -> Stream<'scope, Changes> {
        let failures = self.flow.failures.clone();
        self.stream(input)
            .unary::<Builder<Changes>, _, _, _>(Pipeline, "Map", |_, _| {
                move |input, output| {
                    input.for_each_stamp(|time, messages| {
                        let mut parts =
                            coalesce(messages.flat_map(|parts| parts.drain(..)).collect());
                        for step in &steps {
                            for part in std::mem::take(&mut parts) {
                                step.run(&part, &failures, &mut parts);
                            }
                        }
                        output.session(&time).give_container(&mut parts);
                    });
                }
            })
    }

    fn stateful(
        &mut self,
        input: &Arc<Node>,
        state: Rc<RefCell<dyn Stateful>>,
    ) -> Stream<'scope, Changes> {
        let failures = self.flow.failures.clone();
        let (input, metered) = (self.stream(input), state.clone());
        self.flow
            .meters
            .push(Box::new(move || metered.borrow().size()));
        input.unary_frontier::<Builder<Changes>, _, _, _>(Pipeline, "Stateful", |_, _| {
            let mut open = None;
            move |(input, frontier), output| {
                let mut state = state.borrow_mut();
                input.for_each(|time, parts| {
                    open = time.retain_least(0);
                    for part in parts.drain(..) {
                        if let Err(error) = state.update(&part, &failures) {
                            failures.record(&error, &part.diffs);
                        }
                    }
                });
                if let Some(time) = open.take_if(|time| !frontier.less_equal(time.time())) {
                    output
                        .session(&time)
                        .give_container(&mut state.settle(&failures));
                }
            }
        })
    }

    fn side(&mut self, wanted: &Arc<Arrangement>) -> (Arranged<'scope, Trace>, Layout) {
        if let Some(side) = self.sides.get(&Arc::as_ptr(wanted)) {
            return side.clone();
        }
        let side = match (self.find_index)(wanted) {
            Some((held, mut trace)) => {
                let columns = held
                    .serves(wanted)
                    .expect("the index was found by this test");
                (trace.import(self.scope), Layout { held, columns })
            }
            None => (self.arrange(wanted), Layout::of(wanted)),
        };
        self.sides.insert(Arc::as_ptr(wanted), side.clone());
        side
    }

    fn arrange(&mut self, arrangement: &Arc<Arrangement>) -> Arranged<'scope, Trace> {
        let arranged = self.pack(arrangement).as_collection().arrange_by_key();
        // A reader that asks for no history, so that it never holds compaction back.
        let mut trace = arranged.trace.clone();
        trace.set_logical_compaction(AntichainRef::new(&[]));
        trace.set_physical_compaction(AntichainRef::new(&[]));
        self.flow
            .meters
            .push(Box::new(move || size_of_trace(&trace)));
        arranged
    }

    fn pack(&mut self, arrangement: &Arc<Arrangement>) -> Stream<'scope, Update> {
        let (arrangement, failures) = (arrangement.clone(), self.flow.failures.clone());
        let input = self.stream(&arrangement.input);
        input.unary::<Builder<_>, _, _, _>(Pipeline, "Pack", |_, _| {
            move |input, output| {
                input.for_each(|time, parts| {
                    let Some(&now) = time.least() else { return };
                    for part in parts.drain(..) {
                        match pack(&arrangement, &part, now) {
                            Ok(mut rows) => output.session(&time).give_container(&mut rows),
                            Err(error) => failures.record(&error, &part.diffs),
                        }
                    }
                });
            }
        })
    }

    fn unpack(
        &mut self,
        pairs: Stream<'scope, Pair>,
        layouts: Vec<Layout>,
        schema: SchemaRef,
    ) -> Stream<'scope, Changes> {
        let (start, failures) = (self.start, self.flow.failures.clone());
        pairs.unary::<Builder<Changes>, _, _, _>(Pipeline, "Unpack", |_, _| {
            move |input, output| {
                input.for_each_stamp(|time, messages| {
                    let Some(&now) = time.least() else { return };
                    let pairs: Vec<&Pair> = messages.flat_map(|pairs| pairs.iter()).collect();
                    let diffs: Vec<i64> = pairs.iter().map(|(.., diff)| *diff).collect();
                    let mut parts = Vec::new();
                    failures.isolate(&diffs, &mut |range| {
                        let columns = unpack(&layouts, &pairs[range.clone()])?;
                        parts.push(Changes::new(&schema, columns, diffs[range].to_vec())?);
                        Ok(())
                    });
                    // What a shared index held before this view began all counts as its first step.
                    let time = time.delayed(&now.max(start), 0);
                    output.session(&time).give_container(&mut parts);
                });
            }
        })
    }
}

fn pack(arrangement: &Arrangement, changes: &Changes, time: Time) -> Result<Vec<Update>> {
    let columns = changes.rows.columns();
    let keys = &columns[..arrangement.key.width()];
    let values = &columns[columns.len() - arrangement.value.width()..];
    let matchable = (keys.iter().filter(|_| !arrangement.nulls_match)).fold(None, |valid, key| {
        NullBuffer::union(valid.as_ref(), key.logical_nulls().as_ref())
    });
    let (keys, values) = (
        arrangement.key.encode(keys)?,
        arrangement.value.encode(values)?,
    );
    let updates = changes.diffs.iter().enumerate().map(|(at, &diff)| {
        let value = Row::new(values.row(at));
        let key = if matchable.as_ref().is_none_or(|valid| valid.is_valid(at)) {
            Key::new(keys.row(at))
        } else {
            // Outer joins need these rows. Under one key, a join would visit every pair of them.
            let mut key = [UNMATCHABLE; 9];
            key[1..].copy_from_slice(&value.hashed().to_be_bytes());
            Key::new(&key)
        };
        ((key, value), time, diff)
    });
    Ok(updates.collect())
}

fn unpack(layouts: &[Layout], pairs: &[&Pair]) -> Result<Vec<ArrayRef>> {
    let mut columns = Vec::new();
    for (side, layout) in layouts.iter().enumerate() {
        if !layout.columns.is_empty() {
            let held = layout
                .held
                .value
                .decode(pairs.iter().map(|(rows, ..)| &rows[side][..]))?;
            columns.extend(layout.columns.iter().map(|&at| held[at].clone()));
        }
    }
    Ok(columns)
}

fn size_of_trace(trace: &Trace) -> Size {
    let mut size = Size::default();
    trace.map_spans(|span| {
        let Some(batch) = &span.inner else { return };
        let storage = &batch.storage;
        size.rows += batch.updates;
        size.bytes += bytes_of(&storage.keys)
            + bytes_of(&storage.vals.vals)
            + size_of_val(&storage.upds.times[..])
            + size_of_val(&storage.upds.diffs[..]);
    });
    size
}

/// Estimates what lies on the heap from a sample, so that the cost does not grow with the state.
fn bytes_of<const N: usize>(rows: &[Packed<N>]) -> usize {
    let stride = rows.len().div_ceil(64).max(1);
    let sampled: usize = rows
        .iter()
        .step_by(stride)
        .map(|row| row.heap_bytes())
        .sum();
    size_of_val(rows) + sampled * stride
}
