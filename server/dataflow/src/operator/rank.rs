//! The first rows of each partition: LIMIT, top-k and DISTINCT ON. A change past the last row
//! shown costs one tree operation, and any other a walk over the rows shown.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::array::UInt64Array;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use differential_dataflow::consolidation::consolidate;
use foldhash::HashMap;

use super::{Size, Stateful, add_count, track_heap};
use crate::Changes;
use crate::codec::Codec;
use crate::failures::Failures;
use crate::packed::{Key, Row};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Numbering {
    RowNumber,
    Rank,
    DenseRank,
}

/// The input has the columns of the partition, the order and the value. The output has those of
/// the value, then the numbers.
pub(crate) struct Ranking {
    pub partition: Codec,
    pub order: Codec,
    pub value: Codec,
    /// Rows are shown while this number of theirs is at most `limit`.
    pub by: Numbering,
    pub limit: u64,
    /// How many of each partition's first rows are left out.
    pub skip: u64,
    pub numbers: Vec<Numbering>,
    pub schema: SchemaRef,
}

/// A row of the output: its order, its value, and each `Numbering` that is asked for.
type Shown = (Key, Row, [u64; 3]);

pub(crate) struct Rank {
    ranking: Arc<Ranking>,
    /// By partition, order and value, so ties fall the same way whatever the history.
    rows: BTreeMap<(Key, Key, Row), i64>,
    heap_bytes: usize,
    /// For each partition with more rows than it shows, the order of the last one shown.
    cutoffs: HashMap<Key, Key>,
    /// What the partitions that this step has changed showed before.
    touched: HashMap<Key, Vec<(Shown, i64)>>,
}

impl Rank {
    pub fn new(ranking: Arc<Ranking>) -> Self {
        Self {
            ranking,
            rows: BTreeMap::new(),
            heap_bytes: 0,
            cutoffs: HashMap::default(),
            touched: HashMap::default(),
        }
    }

    /// Appends the rows that a partition shows, times `sign`, and returns its cutoff.
    fn walk(&self, partition: &Key, sign: i64, shown: &mut Vec<(Shown, i64)>) -> Option<Key> {
        let Ranking {
            by,
            limit,
            skip,
            ref numbers,
            ..
        } = *self.ranking;
        let rows = self
            .rows
            .range((partition.clone(), Key::EMPTY, Row::EMPTY)..);
        let (mut seen, mut rank, mut dense_rank) = (0, 0, 0);
        let mut last: Option<&Key> = None;
        for ((_, order, value), &count) in rows.take_while(|((key, ..), _)| key == partition) {
            if last != Some(order) {
                rank = seen + 1;
                dense_rank += 1;
            }
            if [seen + 1, rank, dense_rank][by as usize] > limit {
                return last.cloned();
            }
            let mut end = seen + count.unsigned_abs();
            if by == Numbering::RowNumber {
                end = end.min(limit);
            }
            let mut show = |row_number, copies: u64| {
                let mut asked = [0; 3];
                for &number in numbers {
                    asked[number as usize] = [row_number, rank, dense_rank][number as usize];
                }
                shown.push(((order.clone(), value.clone(), asked), sign * copies as i64));
            };
            let start = seen.max(skip);
            if numbers.contains(&Numbering::RowNumber) {
                (start..end).for_each(|before| show(before + 1, 1));
            } else if start < end {
                show(0, end - start);
            }
            (seen, last) = (end, Some(order));
        }
        None
    }
}

impl Stateful for Rank {
    fn update(&mut self, changes: &Changes, _: &Failures) -> Result<()> {
        let Ranking {
            partition,
            order,
            value,
            ..
        } = &*self.ranking;
        let (partitions, rest) = changes.rows.columns().split_at(partition.width());
        let (orders, values) = rest.split_at(order.width());
        let partitions = partition.encode(partitions)?;
        let (orders, values) = (order.encode(orders)?, value.encode(values)?);
        for (row, &diff) in changes.diffs.iter().enumerate() {
            let (partition, order) = (Key::new(partitions.row(row)), Key::new(orders.row(row)));
            let in_sight = self
                .cutoffs
                .get(&partition)
                .is_none_or(|cutoff| order <= *cutoff);
            if in_sight && !self.touched.contains_key(&partition) {
                let mut before = Vec::new();
                self.walk(&partition, -1, &mut before);
                self.touched.insert(partition.clone(), before);
            }
            let value = Row::new(values.row(row));
            let bytes = partition.heap_bytes() + order.heap_bytes() + value.heap_bytes();
            let before = add_count(&mut self.rows, (partition, order, value), diff);
            track_heap(&mut self.heap_bytes, bytes, before, diff);
        }
        Ok(())
    }

    fn settle(&mut self, failures: &Failures) -> Vec<Changes> {
        let mut net = Vec::new();
        for (partition, mut shown) in take(&mut self.touched) {
            match self.walk(&partition, 1, &mut shown) {
                Some(cutoff) => self.cutoffs.insert(partition, cutoff),
                None => self.cutoffs.remove(&partition),
            };
            // Before and after are each in order, and the stable sort merges runs in one pass.
            shown.sort();
            consolidate(&mut shown);
            net.append(&mut shown);
        }
        let (rows, diffs): (Vec<Shown>, Vec<i64>) = net.into_iter().unzip();
        let Ranking {
            value,
            numbers,
            schema,
            ..
        } = &*self.ranking;
        let mut output = Vec::new();
        failures.isolate(&diffs, &mut |range| {
            let rows = &rows[range.clone()];
            let mut columns = value.decode(rows.iter().map(|(_, value, _)| &value[..]))?;
            for &number in numbers {
                let column = rows.iter().map(|(.., numbers)| numbers[number as usize]);
                columns.push(Arc::new(UInt64Array::from_iter_values(column)));
            }
            output.push(Changes::new(schema, columns, diffs[range].to_vec())?);
            Ok(())
        });
        output
    }

    fn size(&self) -> Size {
        let cutoffs = self.cutoffs.capacity() * size_of::<(Key, Key)>();
        Size::of_tree(&self.rows, self.heap_bytes + cutoffs)
    }
}
