//! The peer of workload 20: its view as one would write it in differential dataflow, with typed
//! rows. It prints the time of each batch, and the totals.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use differential_dataflow::input::InputSession;
use differential_dataflow::operators::CountTotal;
use timely::dataflow::ProbeHandle;

const INSTRUMENTS: i64 = 1000;
const SECTORS: i64 = 10;

/// The instrument; then the stamp, the price in quarters, and the size.
type Tick = (i64, (i64, i64, i64));
/// A collection of `(sector, name, figure)`.
type Totals = Rc<RefCell<BTreeMap<(i64, &'static str, i64), isize>>>;

fn tick(n: i64) -> Tick {
    (n * 7919 % INSTRUMENTS, (n, n % 401, n % 97 + 1))
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rows, batch_rows, batches, figures] = &arguments[..] else {
        anyhow::bail!("usage: by-hand ROWS BATCH_ROWS BATCHES sums|max");
    };
    let (rows, batch_rows): (i64, i64) = (rows.parse()?, batch_rows.parse()?);
    let (batches, with_max): (i64, _) = (batches.parse()?, figures == "max");

    timely::execute_directly(move |worker| {
        let mut ticks = InputSession::<u64, Tick, isize>::new();
        let mut instruments = InputSession::<u64, (i64, i64), isize>::new();
        let (probe, totals) = (ProbeHandle::new(), Totals::default());
        worker.dataflow(|scope| {
            let instruments = instruments.to_collection(scope);
            let joined = ticks
                .to_collection(scope)
                .join_map(instruments, |_, &(stamp, quarters, size), &sector| {
                    (sector, stamp, quarters * size)
                });
            // The sums ride in the difference, where the turnover must be an integer.
            let mut figures = (joined.clone())
                .explode(|(sector, _, turnover)| Some((sector, (1isize, turnover as isize))))
                .count_total()
                .flat_map(|(sector, (trades, turnover))| {
                    [
                        (sector, "trades", trades as i64),
                        (sector, "quarters", turnover as i64),
                    ]
                });
            if with_max {
                // In levels, so that no change reads a whole sector. Neighbours in time share a
                // bucket, which suits rows that come and go in that order.
                let mut newest = joined.map(|(sector, stamp, _)| ((sector, stamp), stamp));
                for bits in [10, 6, 47] {
                    newest = newest
                        .map(move |((sector, bucket), stamp)| ((sector, bucket >> bits), stamp))
                        .reduce(|_, stamps, max| {
                            max.extend(stamps.last().map(|(ts, _)| (**ts, 1)))
                        });
                }
                figures = figures.concat(newest.map(|((sector, _), stamp)| (sector, "ts", stamp)));
            }
            let totals = totals.clone();
            figures
                .inspect(move |(figure, _, diff)| {
                    *totals.borrow_mut().entry(*figure).or_default() += diff
                })
                .probe_with(&probe);
        });

        (0..INSTRUMENTS).for_each(|id| instruments.insert((id, id % SECTORS)));
        let mut commit = |going: Range<i64>, coming: Range<i64>| {
            let changes = going
                .map(|n| (tick(n), -1))
                .chain(coming.map(|n| (tick(n), 1)));
            let changes: Vec<_> = changes.collect();
            let started = Instant::now();
            changes
                .into_iter()
                .for_each(|(tick, diff)| ticks.update(tick, diff));
            let next = ticks.time() + 1;
            ticks.advance_to(next);
            instruments.advance_to(next);
            ticks.flush();
            instruments.flush();
            worker.step_while(|| probe.less_than(&next));
            started.elapsed().as_nanos()
        };
        commit(0..0, 0..rows);
        let samples_ns: Vec<_> = (0..batches)
            .map(|batch| batch * batch_rows)
            .map(|first| {
                commit(
                    first..first + batch_rows,
                    rows + first..rows + first + batch_rows,
                )
            })
            .collect();

        totals.borrow_mut().retain(|_, count| *count != 0);
        let totals: Vec<_> = (totals.borrow().keys())
            .map(|(sector, name, figure)| format!("[{sector}, {name:?}, {figure}]"))
            .collect();
        println!(
            r#"{{"samples_ns": {samples_ns:?}, "totals": [{}]}}"#,
            totals.join(", ")
        );
    });
    Ok(())
}
