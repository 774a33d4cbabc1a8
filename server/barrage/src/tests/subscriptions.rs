//! The life of a subscription: intervals, moves, and its end.

use std::time::Duration;

use arrow_schema::DataType;

use super::client::{Listener, Seen};
use super::{batch, numbers, rows_of, store, subscription, viewport};
use crate::{Next, Request, RequestKind, RowSet, Sender};

#[test]
fn an_interval_holds_back_commits_but_not_the_answer_to_a_request() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    table.append(&batch((0..10).map(|id| (id, id)))).unwrap();
    let mut request = viewport(&[(0, 4)], true);
    request.options.min_update_interval = Duration::from_secs(3600);
    let mut listener = Listener::new(&table, &request);
    listener.catch_up();
    table.append_row((10, 10)).unwrap();
    assert!(listener.catch_up().is_empty());

    listener.sender.control().request(viewport(&[(0, 5)], true));
    let answer = listener.update();
    assert!(answer.header.is_snapshot);
    assert_eq!(answer.header.viewport, Some(RowSet::from(0..5)));
    assert_eq!((answer.removed.len(), answer.added.len()), (0, 1));
    assert_eq!(listener.client.rows(), rows_of(&table)[6..]);
}

#[test]
fn commits_within_an_interval_come_as_one_update_after_it() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    let mut request = subscription();
    request.options.min_update_interval = Duration::from_millis(30);
    let mut listener = Listener::new(&table, &request);
    listener.catch_up();
    table.append_row((1, 1)).unwrap();
    table.append_row((2, 2)).unwrap();
    let Next::Frame(frame) = listener.sender.next_frame(None).unwrap() else {
        panic!("the stream ended");
    };
    assert_eq!(listener.client.take(vec![frame])[0].added, rows_of(&table));
}

#[test]
fn a_viewport_learns_the_size_of_the_table_when_none_of_its_rows_change() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    table.append(&batch((0..10).map(|id| (id, id)))).unwrap();
    let mut listener = Listener::new(&table, &viewport(&[(2, 4)], false));
    listener.catch_up();
    table.append_row((10, 10)).unwrap();
    let seen = listener.update();
    assert_eq!((seen.added.len(), seen.header.table_size), (0, 11));
}

#[test]
fn the_rows_of_a_viewport_are_those_of_the_version_and_size_that_it_is_told() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    let mut listener = Listener::new(&table, &viewport(&[(0, 1)], true));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for id in 1..=3000 {
                table.append_row((id, id)).unwrap();
                std::thread::sleep(Duration::from_micros(20));
            }
        });
        while !writer.is_finished() {
            let Ok(Next::Frame(frame)) = listener.sender.next_frame(Some(Duration::ZERO)) else {
                continue;
            };
            for Seen { header, .. } in listener.client.take(vec![frame]) {
                let last = listener.client.rows().pop().and_then(|it| it[0].clone());
                let last: u64 = last.map_or(0, |id| id.parse().unwrap());
                assert_eq!((header.last_seq as u64, header.table_size), (last, last));
            }
        }
    });
}

#[test]
fn a_viewport_holds_no_version_while_it_waits_out_its_interval() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    table.append_row((1, 1)).unwrap();
    let mut request = viewport(&[(0, 4)], false);
    request.options.min_update_interval = Duration::from_secs(3600);
    let mut listener = Listener::new(&table, &request);
    listener.update();
    listener.sender.keep_up().unwrap();
    let readers = table.stats().unwrap().readers;
    assert!(readers.iter().all(|it| it.pins.is_empty()));
}

#[test]
fn a_snapshot_ends_after_its_rows() {
    let (_directory, store) = store();
    let table = store.create("t", numbers().order_by(["value"])).unwrap();
    table.append(&batch((0..10).map(|id| (id, -id)))).unwrap();
    let mut request = viewport(&[(1, 3), (7, 99)], false);
    request.kind = RequestKind::Snapshot;
    let (mut listener, rows) = (Listener::new(&table, &request), rows_of(&table));
    table.append_row((10, -10)).unwrap();
    assert_eq!(listener.update().added, [&rows[1..3], &rows[7..]].concat());
    assert!(matches!(listener.sender.next_frame(None), Ok(Next::End)));
}

#[test]
fn closing_wakes_a_sender_that_waits() {
    let (_directory, store) = store();
    let mut listener = Listener::new(&store.create("t", numbers()).unwrap(), &subscription());
    listener.catch_up();
    let control = listener.sender.control();
    let waiting = std::thread::spawn(move || listener.sender.next_frame(None));
    control.close();
    assert!(matches!(waiting.join().unwrap(), Ok(Next::End)));
}

#[test]
fn a_stream_ends_when_the_columns_change_or_the_table_goes() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    let subset = Request {
        columns: Some(vec![1]),
        ..subscription()
    };
    for (name, request) in [("a", subscription()), ("b", subset)] {
        let mut listener = Listener::new(&table, &request);
        listener.catch_up();
        table.add_column(name, DataType::Utf8).unwrap();
        assert_eq!(
            listener.sender.next_frame(None).unwrap_err().code(),
            "SchemaChanged"
        );
    }
    let mut listener = Listener::new(&table, &subscription());
    listener.catch_up();
    store.drop_table("t").unwrap();
    assert_eq!(
        listener.sender.next_frame(None).unwrap_err().code(),
        "Dropped"
    );
}

#[test]
fn a_request_that_does_not_fit_is_refused() {
    let (_directory, store) = store();
    let table = store.create("t", numbers()).unwrap();
    let request = Request {
        columns: Some(vec![2]),
        ..subscription()
    };
    let error = Sender::new(table.clone(), &request).err().unwrap();
    assert_eq!(
        error.to_string(),
        "the request names column 2, but the table has 2"
    );

    let mut listener = Listener::new(&table, &subscription());
    listener.catch_up();
    listener
        .sender
        .control()
        .request(viewport(&[(0, 1)], false));
    assert!(
        listener
            .sender
            .next_frame(None)
            .unwrap_err()
            .to_string()
            .contains("viewport")
    );
}
