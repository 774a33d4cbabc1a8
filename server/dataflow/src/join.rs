//! Differential's join, behind a guard. It makes all the pairs of one key at once, so a forgotten
//! condition would take all memory, and every other view with it.

use std::ops::Range;

use datafusion::common::exec_datafusion_err;
use differential_dataflow::operators::arrange::{Arranged, TraceAgent};
use differential_dataflow::operators::cursor::join::CursorTactic;
use differential_dataflow::operators::join::{Fresh, JoinTactic, join_with_tactic};
use differential_dataflow::trace::TraceReader;
use differential_dataflow::trace::implementations::ValSpine;
use timely::container::{CapacityContainerBuilder, PushInto};
use timely::dataflow::Stream;

use crate::failures::Failures;
use crate::flow::Time;
use crate::packed::{Key, Row};

pub(crate) type Trace = TraceAgent<ValSpine<Key, Row, Time, i64>>;
/// The values of the two sides.
pub(crate) type Pair = ([Row; 2], Time, i64);
type Batch = <Trace as TraceReader>::Batch;
type Pairs = CapacityContainerBuilder<Vec<Pair>>;

/// Starts the key of a row that joins with nothing. No encoded key starts so.
pub(crate) const UNMATCHABLE: u8 = 0xFF;

const MAX_PAIRS: usize = 50_000_000;
/// With fewer rows than this on one side, the pairs are in proportion to the input, however many.
const MANY_ROWS: usize = 16;

pub(crate) fn join<'scope>(
    left: Arranged<'scope, Trace>,
    right: Arranged<'scope, Trace>,
    failures: Failures,
) -> Stream<'scope, Time, Vec<Pair>> {
    let tactic = CursorTactic::<Batch, Batch, _, Pairs>::new(pair);
    join_with_tactic(left, right, "Join", Guarded { tactic, failures })
}

fn pair(key: &Key, left: &Row, right: &Row, time: Time, m: &i64, n: &i64, pairs: &mut Pairs) {
    if key.first() != Some(&UNMATCHABLE) {
        pairs.push_into(([left.clone(), right.clone()], time, m * n));
    }
}

struct Guarded<T> {
    tactic: T,
    failures: Failures,
}

impl<T: JoinTactic<Time, Batch, Batch, Vec<Pair>>> JoinTactic<Time, Batch, Batch, Vec<Pair>>
    for Guarded<T>
{
    fn prep(
        &mut self,
        left: Vec<Batch>,
        right: Vec<Batch>,
        fresh: Fresh,
        time: Time,
    ) -> Box<dyn Iterator<Item = Vec<Pair>>> {
        let excess = match fresh {
            Fresh::Input0 => excess(&left, &right),
            Fresh::Input1 => excess(&right, &left),
        };
        let Some((m, n)) = excess else {
            return self.tactic.prep(left, right, fresh, time);
        };
        let error = exec_datafusion_err!(
            "a join would pair {m} rows with {n}, which is more than {MAX_PAIRS} pairs: \
             drop the view, and give the join an equality that matches fewer rows"
        );
        // The pairs are lost, so this error never goes.
        self.failures.record(&error, &[1]);
        Box::new(std::iter::empty())
    }
}

/// The number of rows on each side, for a key that has too many pairs.
fn excess(fresh: &[Batch], held: &[Batch]) -> Option<(usize, usize)> {
    let rows_with = |key: &Key| {
        let found = held
            .iter()
            .map(|batch| (batch, batch.storage.keys.binary_search(key)));
        found
            .filter_map(|(batch, at)| Some(values_at(batch, at.ok()?).len()))
            .sum::<usize>()
    };
    fresh.iter().find_map(|batch| {
        let keys = batch.storage.keys.iter().enumerate();
        keys.map(|(at, key)| (values_at(batch, at).len(), key))
            .filter(|&(m, _)| m >= MANY_ROWS)
            .map(|(m, key)| (m, rows_with(key)))
            .find(|&(m, n)| n >= MANY_ROWS && m.saturating_mul(n) > MAX_PAIRS)
    })
}

fn values_at(batch: &Batch, key: usize) -> Range<usize> {
    let (start, end) = batch.storage.vals.bounds(key);
    start..end
}
