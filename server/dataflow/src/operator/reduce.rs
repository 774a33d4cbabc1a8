//! GROUP BY and DISTINCT. No output is kept: a group's old row is worked out again just before
//! the step's first change to it.

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use foldhash::HashMap;

use super::accumulate::{Accumulator, Aggregate};
use super::{Size, Stateful};
use crate::Changes;
use crate::codec::Codec;
use crate::failures::Failures;
use crate::packed::Key;

/// The key's columns come first in both the input and the output.
pub(crate) struct Reduction {
    pub key: Codec,
    pub aggregates: Vec<Aggregate>,
    pub schema: SchemaRef,
}

pub(crate) struct Reduce {
    reduction: Arc<Reduction>,
    accumulators: Vec<Box<dyn Accumulator>>,
    numbers: HashMap<Key, usize>,
    groups: Vec<Group>,
    unused: Vec<usize>,
    heap_bytes: usize,
    /// The groups that this step has changed, and whether each had rows before.
    touched: Vec<(usize, bool)>,
    output: Vec<Changes>,
}

struct Group {
    key: Key,
    rows: i64,
    touched: bool,
}

impl Reduce {
    pub fn new(reduction: Arc<Reduction>) -> Self {
        let accumulators = (reduction.aggregates.iter())
            .map(|aggregate| aggregate.accumulator().expect("the plan was checked"))
            .collect();
        Self {
            reduction,
            accumulators,
            numbers: HashMap::default(),
            groups: Vec::new(),
            unused: Vec::new(),
            heap_bytes: 0,
            touched: Vec::new(),
            output: Vec::new(),
        }
    }

    fn number_of(&mut self, key: &[u8]) -> usize {
        if let Some(&number) = self.numbers.get(key) {
            return number;
        }
        let key = Key::new(key);
        self.heap_bytes += key.heap_bytes();
        let number = self.unused.pop().unwrap_or(self.groups.len());
        self.numbers.insert(key.clone(), number);
        match self.groups.get_mut(number) {
            Some(group) => group.key = key,
            None => self.groups.push(Group {
                key,
                rows: 0,
                touched: false,
            }),
        }
        number
    }

    fn release(&mut self, number: usize) {
        let key = std::mem::replace(&mut self.groups[number].key, Key::EMPTY);
        self.heap_bytes -= key.heap_bytes();
        self.numbers.remove(&key);
        self.unused.push(number);
    }

    /// Puts out the present rows of these groups.
    fn emit(&mut self, numbers: &[usize], diff: i64, failures: &Failures) {
        failures.isolate(&vec![diff; numbers.len()], &mut |range| {
            let numbers = &numbers[range];
            let keys = numbers.iter().map(|&number| &self.groups[number].key[..]);
            let mut columns = self.reduction.key.decode(keys)?;
            for accumulator in &self.accumulators {
                columns.push(accumulator.evaluate(numbers)?);
            }
            let diffs = vec![diff; numbers.len()];
            self.output
                .push(Changes::new(&self.reduction.schema, columns, diffs)?);
            Ok(())
        });
    }
}

impl Stateful for Reduce {
    fn update(&mut self, changes: &Changes, failures: &Failures) -> Result<()> {
        let columns = changes.rows.columns();
        let keys = self
            .reduction
            .key
            .encode(&columns[..self.reduction.key.width()])?;
        let mut numbers = Vec::with_capacity(changes.len());
        let mut outdated = Vec::new();
        for (row, diff) in changes.diffs.iter().enumerate() {
            let number = self.number_of(keys.row(row));
            let group = &mut self.groups[number];
            if !group.touched {
                group.touched = true;
                self.touched.push((number, group.rows != 0));
                if group.rows != 0 && !self.accumulators.is_empty() {
                    outdated.push(number);
                }
            }
            group.rows += diff;
            numbers.push(number);
        }
        self.emit(&outdated, -1, failures);

        for (aggregate, accumulator) in self.reduction.aggregates.iter().zip(&mut self.accumulators)
        {
            let arguments: Vec<_> = aggregate
                .arguments
                .iter()
                .map(|&at| columns[at].clone())
                .collect();
            let diffs = match arguments[0].logical_nulls() {
                None => Cow::from(&changes.diffs),
                Some(valid) => (changes.diffs.iter().zip(&valid))
                    .map(|(diff, valid)| diff * i64::from(valid))
                    .collect(),
            };
            accumulator.update(&numbers, &arguments, &diffs)?;
        }
        Ok(())
    }

    fn settle(&mut self, failures: &Failures) -> Vec<Changes> {
        // With no aggregate a group's row never changes, so it only comes and goes.
        let only_keys = self.accumulators.is_empty();
        let (mut coming, mut going, mut emptied) = (Vec::new(), Vec::new(), Vec::new());
        for (number, had_rows) in take(&mut self.touched) {
            let group = &mut self.groups[number];
            group.touched = false;
            let still_shown = only_keys && had_rows;
            if group.rows == 0 {
                emptied.push(number);
                going.extend(still_shown.then_some(number));
            } else if !still_shown {
                coming.push(number);
            }
        }
        self.emit(&going, -1, failures);
        self.emit(&coming, 1, failures);
        for number in emptied {
            self.release(number);
        }
        take(&mut self.output)
    }

    fn size(&self) -> Size {
        let groups = Size {
            rows: self.numbers.len(),
            bytes: self.numbers.capacity() * size_of::<(Key, usize)>()
                + size_of_val(&self.groups[..])
                + self.heap_bytes,
        };
        let accumulators = self
            .accumulators
            .iter()
            .map(|accumulator| accumulator.size());
        accumulators.chain([groups]).sum()
    }
}
