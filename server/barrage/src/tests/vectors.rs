//! Streams that were recorded from a Deephaven server, with the rows that a separate `DoGet` gave.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::client::Client;
use super::{Row, rows_of, sorted, store};
use crate::{Frame, Receiver, ReceiverOptions, Request, RequestKind, RowSet};

fn recordings() -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/barrage-vectors");
    let Ok(files) = folder.read_dir() else {
        use std::io::Write;
        // Straight to the stream, since the test harness hides what a passing test prints.
        writeln!(
            std::io::stderr(),
            "skipped: there is no {}",
            folder.display()
        )
        .unwrap();
        return Vec::new();
    };
    let read =
        |file: std::fs::DirEntry| serde_json::from_slice(&std::fs::read(file.path()).unwrap());
    let recordings: Vec<Value> = files.map(|file| read(file.unwrap()).unwrap()).collect();
    assert!(!recordings.is_empty());
    recordings
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn bytes(text: &Value) -> Vec<u8> {
    BASE64_STANDARD
        .decode(text.as_str().unwrap_or_default())
        .unwrap()
}

fn request(step: &Value) -> Option<Request> {
    Request::decode(&bytes(&step["request_app_metadata"])).unwrap()
}

fn frames(step: &Value) -> Vec<Frame> {
    let frame = |message: &Value| Frame {
        data_header: bytes(&message["data_header"]).into(),
        app_metadata: bytes(&message["app_metadata"]).into(),
        data_body: bytes(&message["data_body"]).into(),
    };
    items(&step["messages"]).map(frame).collect()
}

/// Where a recording gives no rows, they follow from its script.
fn expected_rows(name: &Value, step: &Value) -> Vec<Row> {
    let rows = match name.as_str().unwrap() {
        "blink" => json!([]),
        "snapshot_viewport" => json!([["k2", 20, 1.0], ["k3", 30, 1.5], ["k4", 40, 2.0]]),
        "types" => {
            let instant = "1970-01-01T00:00:00.000000001Z";
            json!([[true, 1, 65, 1, 1, 1, 1.5, 1.5, instant, "a"], vec![(); 10]])
        }
        _ => step["expected_rows"].clone(),
    };
    assert!(rows.is_array(), "{name} has no expected rows");
    let cell = |cell: &Value| match cell {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    items(&rows)
        .map(|row| items(row).map(cell).collect())
        .collect()
}

fn inclusive(set: &RowSet) -> Value {
    set.ranges()
        .iter()
        .map(|it| json!([it.start, it.end - 1]))
        .collect()
}

#[test]
fn recorded_requests_decode_to_what_was_asked() {
    for recording in recordings() {
        for step in items(&recording["steps"]) {
            let (Some(request), asked) = (request(step), &step["request_options"]) else {
                continue;
            };
            assert_eq!(
                request.kind == RequestKind::Snapshot,
                asked["snapshot"] == true
            );
            assert_eq!(
                json!(request.viewport.as_ref().map(inclusive)),
                asked["viewport"]
            );
            assert_eq!(json!(request.columns), asked["columns"]);
            assert_eq!(request.reverse_viewport, asked["reverse"] == true);
            assert_eq!(request.options.columns_as_list, asked["as_list"] == true);
            assert_eq!(
                request.options.use_deephaven_nulls,
                asked["dh_nulls"] == true
            );
            assert_eq!(
                request.options.batch_size as u64,
                asked["batch"].as_u64().unwrap_or(0)
            );
            assert_eq!(Request::decode(&request.encode()).unwrap(), Some(request));
        }
    }
}

#[test]
fn recorded_streams_decode_to_their_rows() {
    for recording in recordings() {
        let name = &recording["name"];
        let mut client = Client::new(&request(&recording["steps"][0]).unwrap());
        for step in items(&recording["steps"]) {
            let seen = client.take(frames(step));
            assert_eq!(client.rows(), expected_rows(name, step), "{name}");
            let headers = items(&step["messages"]).map(|it| &it["decoded"]);
            let headers: Vec<_> = headers.filter(|it| it.is_object()).collect();
            assert_eq!(seen.len(), headers.len(), "{name}");
            for (seen, header) in seen.iter().zip(headers) {
                assert_eq!(inclusive(&seen.header.added), header["added"], "{name}");
                assert_eq!(seen.header.table_size, header["table_size"], "{name}");
            }
        }
    }
}

#[test]
fn recorded_streams_are_mirrored_in_order_or_by_key() {
    for (recording, key) in recordings()
        .iter()
        .flat_map(|it| [(it, None), (it, Some("K"))])
    {
        let (name, first) = (&recording["name"], request(&recording["steps"][0]).unwrap());
        // One recording has no column K, and one has a null in it.
        if first.viewport.is_some() || key.is_some() && (name == "types" || name == "append") {
            continue;
        }
        let (_directory, store) = store();
        let mut options = ReceiverOptions::mirror(key.into_iter().map(Into::into).collect());
        options.wire = first.options;
        let mut receiver = Receiver::new(store.clone(), "mirror", options);
        for step in items(&recording["steps"]) {
            for frame in frames(step) {
                receiver.push(frame).unwrap();
            }
            let table = store.table("mirror").unwrap();
            let (mut rows, mut expected) = (rows_of(&table), expected_rows(name, step));
            if key.is_some() {
                (rows, expected) = (sorted(rows), sorted(expected));
            } else if name != "append" {
                assert_eq!(table.key().unwrap(), ["_row_key"]);
                rows.iter_mut().for_each(|row| drop(row.remove(0)));
            }
            assert_eq!(rows, expected, "{name}");
        }
        receiver.finish().unwrap();
    }
}
