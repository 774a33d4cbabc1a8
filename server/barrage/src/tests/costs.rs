//! What an update costs: in bytes, and in rows that a client has to shift.

use std::sync::Arc;

use arrow_array::UnionArray;
use arrow_schema::{DataType, Field, UnionFields};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use ticktable::Settings;

use super::client::Listener;
use super::{batch, drain, frame, integers, numbers, rows_of, sorted, store, subscription};
use crate::send::keys::SortedKeys;
use crate::wire::header::Header;
use crate::{Frame, RowSet, Sender};

#[test]
fn one_change_to_a_large_table_is_a_small_update() {
    for spec in [
        numbers().key(["id"]),
        numbers().key(["id"]).order_by(["value"]),
    ] {
        let (_directory, store) = store();
        let table = store.create("large", spec).unwrap();
        table
            .append(&batch((0..30_000).map(|id| (id, 10 * id))))
            .unwrap();
        let mut listener = Listener::new(&table, &subscription());
        listener.catch_up();
        for (change, counts) in [(0, (0, 1, 0)), (1, (1, 0, 0)), (2, (0, 0, 1))] {
            match change {
                0 => table.upsert_row((-1, 150_005)),
                1 => table.delete_key(12_345),
                _ => table.upsert_row((20_000, 200_001)),
            }
            .unwrap();
            let frames = drain(&mut listener.sender);
            assert!(frames.iter().map(Frame::len_bytes).sum::<usize>() < 600);
            let seen = listener.client.take(frames).remove(0);
            assert!(seen.shifted_rows <= 512);
            let modified: u64 = seen.header.modified.iter().map(RowSet::len).sum();
            assert_eq!((seen.removed.len(), seen.added.len(), modified), counts);
        }
        assert_eq!(sorted(listener.client.rows()), sorted(rows_of(&table)));
    }
}

#[test]
fn inserts_shift_few_rows_wherever_they_fall() {
    const ROWS: u64 = 10_000_000;
    const INSERTS: u64 = 40_000;
    let places: [fn(u64, u64) -> u64; 5] = [
        |_, _| 0,
        |rows, _| rows,
        |_, _| ROWS / 2,
        |rows, _| rows / 2,
        |rows, random| random % rows,
    ];
    for place in places {
        let (mut keys, mut random) = (SortedKeys::new(ROWS), StdRng::seed_from_u64(1));
        let mut shifted = 0;
        for rows in ROWS..ROWS + INSERTS {
            let at = place(rows, random.random());
            let rekeying = keys
                .apply(&RowSet::default(), &(at..at + 1).into())
                .unwrap();
            assert_eq!(rekeying.added.hull(), keys.at(at)..keys.at(at) + 1);
            shifted += rekeying
                .shifts
                .iter()
                .map(|it| it.last - it.first + 1)
                .sum::<u64>();
        }
        assert!(
            shifted / INSERTS < 512,
            "{} rows an insert",
            shifted / INSERTS
        );
        assert_eq!(keys.all().len(), ROWS + INSERTS);
    }
}

#[test]
fn rows_stay_in_order_when_a_crowded_stretch_is_spread_out() {
    let (mut keys, mut random) = (SortedKeys::new(3000), StdRng::seed_from_u64(2));
    let mut held: Vec<u64> = keys.all().iter().collect();
    let mut farthest_shift = 0;
    for _ in 0..150 {
        let (at, rows) = (
            1500 + random.random_range(0..3),
            random.random_range(1..1500),
        );
        let start = random.random_range(0..held.len() as u64 - 700);
        let going = start..start + random.random_range(0..700);
        let rekeying = keys
            .apply(&going.clone().into(), &(at..at + rows).into())
            .unwrap();
        let gone = held.drain(going.start as usize..going.end as usize);
        assert_eq!(gone.collect::<RowSet>(), rekeying.removed);
        let old = held.clone();
        for shift in &rekeying.shifts {
            let [first, end] =
                [shift.first, shift.last + 1].map(|key| old.partition_point(|&it| it < key));
            held[first..end]
                .iter_mut()
                .for_each(|key| *key = shift.moved(*key));
            farthest_shift = farthest_shift.max(
                first.abs_diff(at as usize) * usize::from(shift.to.abs_diff(shift.first) > 4096),
            );
        }
        held.splice(at as usize..at as usize, rekeying.added.iter());
        assert!(held.iter().copied().eq(keys.all().iter()));
    }
    assert!(farthest_shift > 2000, "no neighbours were moved");
}

#[test]
fn a_slow_client_gets_one_merged_update_and_no_resync() {
    let (_directory, store) = store();
    let mut settings = Settings::default();
    settings.ring_bytes = ticktable::limits::MIN_RING_BYTES;
    let table = store
        .create("hot", numbers().key(["id"]).settings(settings))
        .unwrap();
    table.append(&batch((0..100).map(|id| (id, 0)))).unwrap();
    let [mut slow, mut lapped] = [(); 2].map(|()| Listener::new(&table, &subscription()));
    slow.catch_up();
    lapped.catch_up();
    for value in 1..=20_000 {
        table.upsert_row((value % 3, value)).unwrap();
        if value % 100 == 0 {
            slow.sender.keep_up().unwrap();
        }
    }
    let merged = slow.update();
    assert_eq!(
        (merged.added.len(), merged.header.modified[1].len()),
        (0, 3)
    );
    assert_eq!(
        (merged.header.first_seq, merged.header.last_seq),
        (2, 20_001)
    );
    let afresh = lapped.update();
    assert_eq!((afresh.removed.len(), afresh.added.len()), (100, 100));
    for listener in [slow, lapped] {
        assert_eq!(sorted(listener.client.rows()), sorted(rows_of(&table)));
    }
}

#[test]
fn a_snapshot_is_cut_to_the_sizes_that_were_asked_for() {
    let (_directory, store) = store();
    let table = store.create("long", numbers()).unwrap();
    table.append(&batch((0..5000).map(|id| (id, id)))).unwrap();
    let mut request = subscription();
    request.options.batch_size = 300;
    let frames = drain(&mut Sender::new(table.clone(), &request).unwrap());
    assert_eq!(
        frames.iter().map(|it| it.data_body.len()).max(),
        Some(300 * 16)
    );

    request.options.max_message_size = 1000;
    let mut listener = Listener::new(&table, &request);
    let frames = drain(&mut listener.sender);
    assert!(frames.iter().all(|frame| frame.len_bytes() <= 1000));
    listener.client.take(frames);
    assert_eq!(listener.client.rows(), rows_of(&table));

    request.options.max_message_size = 100;
    let mut sender = Sender::new(table, &request).unwrap();
    sender.next_frame(None).unwrap();
    assert!(
        sender
            .next_frame(None)
            .unwrap_err()
            .to_string()
            .contains("max_message_size is 100")
    );
}

#[test]
fn a_row_of_a_dense_union_is_sent_without_the_values_of_the_others() {
    let members = UnionFields::from_fields([Field::new("n", DataType::Int64, true)]);
    let (ids, offsets) = (vec![0; 1000].into(), (0..1000).collect());
    let union = UnionArray::try_new(members, ids, Some(offsets), vec![integers(0..1000)]).unwrap();
    let body = frame(&Header::default(), &[Arc::new(union.slice(7, 1))]).data_body;
    // A type id, an offset and a value, each padded to eight bytes.
    assert_eq!(body, [0_i64, 0, 7].map(i64::to_le_bytes).concat());
}
