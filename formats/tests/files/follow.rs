//! Following a file or a pipe that grows.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use ticktable_formats::{Batch, Error, Event, Place, Reader, Result};

use crate::support::*;

struct Log {
    path: PathBuf,
    _directory: TempDir,
}

impl Log {
    fn new(text: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("log");
        fs::write(&path, text).unwrap();
        Self {
            path,
            _directory: directory,
        }
    }

    fn add(&self, text: impl AsRef<[u8]>) {
        let mut file = OpenOptions::new().append(true).open(&self.path).unwrap();
        file.write_all(text.as_ref()).unwrap();
    }

    fn follow(&self, resume: Option<u64>) -> Reader {
        Reader::open(&self.path, options!(follow: true, resume: resume)).unwrap()
    }
}

fn next(reader: &mut Reader) -> Result<Batch> {
    loop {
        match reader.poll(PATIENCE)? {
            Event::Batch(batch) => return Ok(batch),
            Event::Note(_) => {}
            other => panic!("expected rows, and got {other:?}"),
        }
    }
}

fn next_rows(reader: &mut Reader) -> Value {
    json!(rows(&next(reader).unwrap().rows))
}

#[track_caller]
fn assert_waits(reader: &mut Reader) {
    let event = reader.poll(Duration::from_millis(100));
    assert!(matches!(event, Ok(Event::Idle)), "{event:?}");
}

#[test]
fn a_half_written_line_or_quoted_record_waits_for_its_end() {
    let log = Log::new("n,text\n1,a\n2");
    let mut reader = log.follow(None);
    assert_eq!(next_rows(&mut reader), json!([{"n": 1, "text": "a"}]));
    for part in [&b"3,\"one\n"[..], b"\"", b"\"tw\xc3", b"\xb6\""] {
        log.add(part);
        assert_waits(&mut reader);
    }
    log.add("\n");
    let batch = next(&mut reader).unwrap();
    assert_eq!(
        json!(rows(&batch.rows)),
        json!([{"n": 23, "text": "one\n\"twö"}])
    );
    assert_eq!(batch.place(0), Place::Line(3));
}

#[test]
fn a_file_that_starts_empty_waits_for_its_header_and_first_row() {
    let log = Log::new("");
    let mut reader = log.follow(None);
    for part in ["", "Prices\n", "a;", "b\n", "1;"] {
        log.add(part);
        assert_waits(&mut reader);
    }
    log.add("x\n");
    assert_eq!(next_rows(&mut reader), json!([{"a": 1, "b": "x"}]));
}

#[test]
fn a_position_resumes_after_its_batch_with_the_right_lines() {
    for (start, more) in [
        ("\u{feff}n\n1\n2\n", "3\n"),
        ("\n{\"n\":1}\n{\"n\":2}\n", "{\"n\":3}\n"),
    ] {
        let log = Log::new(start);
        let position = next(&mut log.follow(None)).unwrap().position();
        let mut reader = log.follow(position);
        assert_waits(&mut reader);
        log.add(more);
        let batch = next(&mut reader).unwrap();
        assert_eq!(json!(rows(&batch.rows)), json!([{"n": 3}]));
        assert_eq!(batch.place(0), Place::Line(4));
        assert!(batch.position() > position && position.is_some());
    }
}

#[test]
fn another_file_under_the_same_name_does_not_resume() {
    let log = Log::new("n\n1\n2\n");
    let position = next(&mut log.follow(None)).unwrap().position();
    for other in ["n\n1\n", "n\n1\n9\n3\n"] {
        fs::write(&log.path, other).unwrap();
        assert!(matches!(
            next(&mut log.follow(position)),
            Err(Error::Replaced(_))
        ));
    }
}

#[test]
fn truncation_is_an_error_even_if_the_file_has_grown_back() {
    for other in ["", "n\n7\n8\n9\n"] {
        let log = Log::new("n\n1\n");
        let mut reader = log.follow(None);
        next(&mut reader).unwrap();
        fs::write(&log.path, other).unwrap();
        let message = next(&mut reader).unwrap_err().to_string();
        assert_mentions(&message, &["truncated", "byte 4", "--from-start"]);
    }
}

#[test]
fn a_rotated_file_is_read_to_its_end_before_the_error() {
    let log = Log::new("n\n1\n");
    let mut reader = log.follow(None);
    next(&mut reader).unwrap();
    log.add("2\n");
    fs::rename(&log.path, log.path.with_extension("old")).unwrap();
    fs::write(&log.path, "n\n3\n").unwrap();
    assert_eq!(next_rows(&mut reader), json!([{"n": 2}]));
    assert_mentions(&next(&mut reader).unwrap_err().to_string(), &["rotated"]);
}

#[test]
fn rows_before_a_bad_one_arrive_and_their_position_is_just_before_it() {
    let log = Log::new("n,m\n1,1\n");
    let mut reader = log.follow(None);
    next(&mut reader).unwrap();
    log.add("2.5,2\n3,007\nx,4\n");
    let batch = next(&mut reader).unwrap();
    assert_eq!(json!(rows(&batch.rows)), json!([{"n": 2.5, "m": 2}]));
    let message = next(&mut reader).unwrap_err().to_string();
    assert_mentions(&message, &["line 4", "007", "--type m=string"]);

    fs::write(&log.path, "n,m\n1,1\n2.5,2\n3,7\n").unwrap();
    assert_eq!(
        next_rows(&mut log.follow(batch.position())),
        json!([{"n": 3, "m": 7}])
    );
}

#[test]
fn a_later_row_never_changes_what_earlier_ones_meant() {
    for (first, later) in [
        ("1.234", "2,5"),
        ("13/01/2024", "01/13/2024"),
        ("2,5", "2.5"),
    ] {
        let log = Log::new(&format!("k;v\nk;{first}\n"));
        let mut reader = log.follow(None);
        next(&mut reader).unwrap();
        log.add(format!("k;{later}\n"));
        assert_mentions(
            &next(&mut reader).unwrap_err().to_string(),
            &["line 3", later],
        );
    }
}

#[test]
fn what_a_file_already_holds_decides_the_first_types() {
    let log = Log::new(&format!(
        "k,v\n{}k,007\n",
        format!("{},5\n", "k".repeat(1000)).repeat(1100)
    ));
    let batch = next(&mut log.follow(None)).unwrap();
    assert!(batch.rows["v"].data_type().is_string());
}

#[test]
fn a_followed_pipe_gives_rows_as_they_come_and_ends_when_it_closes() {
    let (pipe, mut feed) = io::pipe().unwrap();
    let mut reader = Reader::from_pipe(pipe, options!(follow: true)).unwrap();
    feed.write_all(b"{\"n\":1}\n{\"n\":").unwrap();
    assert_eq!(next_rows(&mut reader), json!([{"n": 1}]));
    assert_waits(&mut reader);
    feed.write_all(b"1.5,\"late\":true}").unwrap();
    drop(feed);
    assert_eq!(next_rows(&mut reader), json!([{"n": 1.5, "late": true}]));
    assert!(matches!(reader.poll(PATIENCE), Ok(Event::End)));
}
