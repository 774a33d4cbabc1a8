//! From a logical plan to a graph of nodes: `prepare` checks and optimises it, `lower` and its
//! neighbours translate it, and `shape` finds the key and order of its result.

mod aggregate;
mod join;
mod lower;
mod prepare;
mod relation;
mod shape;
mod sharing;
mod top;
mod unnest;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, TableScan};
use differential_dataflow::Hashable;

use self::lower::Lowering;
use self::relation::Context;
use crate::Changes;
use crate::codec::Codec;
use crate::error::{Error, Result};
use crate::node::{Arrangement, Node};

/// A query that can be maintained. It holds no state, and is cheap to clone.
#[derive(Clone)]
pub struct Plan(Arc<Parts>);

struct Parts {
    root: Arc<Node>,
    schema: SchemaRef,
    codec: Arc<Codec>,
    key: Option<Vec<usize>>,
    order: Vec<SortColumn>,
    reads: Reads,
    no_changes: Changes,
    fingerprint: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortColumn {
    pub column: usize,
    pub descending: bool,
}

/// A source or view that a query reads.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    /// Only those that are read, which may be none.
    pub columns: SchemaRef,
}

impl Plan {
    /// Takes a plan that has not been optimised, since the optimiser turns `now()` into a constant.
    /// For a query with joins, the rules of `state` must make keys of `=` alone, as those of a SQL
    /// session do.
    /// `input_name` says which source or view a scan reads, or refuses it.
    pub fn new(
        query: &LogicalPlan,
        state: &SessionState,
        input_name: &dyn Fn(&TableScan) -> Result<String>,
    ) -> Result<Self> {
        let optimised = prepare::optimise(query, state)?;
        let fields = query
            .schema()
            .fields()
            .iter()
            .zip(optimised.schema().fields());
        let fields = fields.map(|(named, typed)| {
            Field::new(named.name(), widen_dictionary(typed.data_type()), true)
                .with_metadata(typed.metadata().clone())
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));

        let context = Context::new(state.execution_props());
        let root = Lowering::new(&context, input_name).query(&optimised, &schema)?;
        let mut reads = Reads::default();
        reads.visit(&root, true);
        Ok(Self(Arc::new(Parts {
            root,
            codec: Arc::new(Codec::values(schema.fields())?),
            no_changes: Changes::none(&schema),
            fingerprint: optimised.display_indent_schema().to_string().hashed(),
            schema,
            key: shape::key(&optimised),
            order: shape::order(query),
            reads,
        })))
    }

    /// Every field is nullable.
    pub fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    /// Columns that tell the rows apart, if any are known to. They may hold nulls and NaN. With no
    /// columns, there is at most one row.
    pub fn key(&self) -> Option<&[usize]> {
        self.0.key.as_deref()
    }

    /// The outermost ORDER BY, up to its first expression that is not a selected column.
    pub fn order(&self) -> &[SortColumn] {
        &self.0.order
    }

    /// One for each name.
    pub fn inputs(&self) -> &[Input] {
        &self.0.reads.inputs
    }

    /// Equal on two hosts if they plan the query alike, and send each key to the same worker.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    pub(crate) fn no_changes(&self) -> &Changes {
        &self.0.no_changes
    }

    pub(crate) fn reads(&self, name: &str) -> bool {
        self.inputs().iter().any(|input| input.name == name)
    }

    /// Whether an input is read other than through a shared index.
    pub(crate) fn streams(&self, name: &str) -> bool {
        self.0.reads.streamed.contains(name)
    }

    pub(crate) fn indexes(&self) -> &[Arc<Arrangement>] {
        &self.0.reads.indexes
    }

    pub(crate) fn root(&self) -> &Arc<Node> {
        &self.0.root
    }

    pub(crate) fn codec(&self) -> &Arc<Codec> {
        &self.0.codec
    }
}

/// A step's changes are one batch, which may hold more values than any batch of the source.
fn widen_dictionary(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(keys, values) if keys.primitive_width() < Some(4) => {
            DataType::Dictionary(Box::new(DataType::Int32), values.clone())
        }
        other => other.clone(),
    }
}

impl Input {
    /// Where our columns lie in a schema.
    fn places<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = Result<usize>> + 'a {
        self.columns.fields().iter().map(|wanted| {
            (schema.fields().find(wanted.name()))
                .filter(|(_, found)| found.data_type().equals_datatype(wanted.data_type()))
                .map(|(at, _)| at)
                .ok_or_else(|| Error::Mismatch {
                    input: self.name.clone(),
                    column: wanted.name().clone(),
                    expected: wanted.data_type().clone(),
                })
        })
    }

    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        self.places(schema).try_for_each(|place| place.map(drop))
    }

    pub(crate) fn select(&self, changes: &Changes) -> Result<Changes> {
        let places = self.places(changes.rows.schema_ref());
        let columns = places.map(|at| Ok(changes.rows.column(at?).clone()));
        Ok(Changes::new(
            &self.columns,
            columns.collect::<Result<_>>()?,
            changes.diffs.clone(),
        )?)
    }
}

/// What the nodes of a graph read.
#[derive(Default)]
struct Reads {
    inputs: Vec<Input>,
    streamed: HashSet<String>,
    indexes: Vec<Arc<Arrangement>>,
    /// The addresses of nodes.
    visited: HashSet<(usize, bool)>,
}

impl Reads {
    fn visit(&mut self, node: &Arc<Node>, in_view: bool) {
        if !self.visited.insert((Arc::as_ptr(node).addr(), in_view)) {
            return;
        }
        match &**node {
            Node::Input(input) => self.add(input, in_view),
            Node::Constant(_) => {}
            Node::Map(input, _) | Node::Reduce(input, _) | Node::Rank(input, _) => {
                self.visit(input, in_view);
            }
            Node::Union(inputs) => inputs.iter().for_each(|input| self.visit(input, in_view)),
            Node::Contents(side, _) | Node::Exchange(side, _) => self.visit_side(side),
            Node::Join(sides, _) => sides.iter().for_each(|side| self.visit_side(side)),
        }
    }

    fn visit_side(&mut self, side: &Arc<Arrangement>) {
        self.indexes
            .extend(side.shared.is_some().then(|| side.clone()));
        self.visit(&side.input, side.shared.is_none());
    }

    fn add(&mut self, input: &Input, in_view: bool) {
        self.streamed.extend(in_view.then(|| input.name.clone()));
        let Some(known) = self
            .inputs
            .iter_mut()
            .find(|known| known.name == input.name)
        else {
            return self.inputs.push(input.clone());
        };
        let mut fields = known.columns.fields().to_vec();
        let more = input.columns.fields().iter();
        fields.extend(
            more.filter(|field| !known.columns.fields()[..].contains(field))
                .cloned(),
        );
        known.columns = Arc::new(Schema::new(fields));
    }
}
