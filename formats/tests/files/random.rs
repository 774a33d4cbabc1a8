//! Seeded files, against the rows that they were made from.

use std::io::{self, Read};

use rand::prelude::*;
use serde_json::{Value, json};
use ticktable_formats::{Error, Reader};

use crate::support::*;

const PIECES: [&str; 12] = [
    ",", ";", "\t", "\"", "\"\"", "\n", "\r\n", " ", "é", "1", "x", "|",
];

fn random_text(random: &mut StdRng, pieces: &[&str], most: usize) -> String {
    let len = random.random_range(0..most);
    (0..len).map(|_| *pieces.choose(random).unwrap()).collect()
}

/// A file as RFC 4180 writes it, and its rows.
fn random_csv(random: &mut StdRng, rows: usize) -> (String, Value) {
    let delimiter = *[",", ";", "\t"].choose(random).unwrap();
    let newline = *["\n", "\r\n"].choose(random).unwrap();
    let pieces = if random.random() {
        &PIECES[..]
    } else {
        &PIECES[7..11]
    };
    let mut file = ["n", "a", "b"].join(delimiter);
    let expected = (0..rows).map(|n| {
        let [a, b] = [(); 2].map(|()| format!("t{}", random_text(random, pieces, 40)));
        let fields = [&n.to_string(), &a, &b].map(|text| {
            let needs_quotes = text.contains(delimiter) || text.contains(['"', '\n']);
            match needs_quotes {
                true => format!("\"{}\"", text.replace('"', "\"\"")),
                false => text.clone(),
            }
        });
        file += &(newline.repeat(random.random_range(1..3)) + &fields.join(delimiter));
        json!({"n": n, "a": a, "b": b})
    });
    let expected = expected.collect();
    (file + &newline.repeat(random.random_range(0..2)), expected)
}

/// A pipe that gives a few bytes at a time.
struct Trickle(io::Cursor<String>, StdRng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.1.random_range(1..20).min(buffer.len());
        self.0.read(&mut buffer[..len])
    }
}

#[test]
fn csv_reads_back_wherever_its_chunks_are_cut() {
    for seed in 0..60 {
        let mut random = StdRng::seed_from_u64(seed);
        let rows = if seed < 2 {
            22_000
        } else {
            random.random_range(1..20)
        };
        let (file, expected) = random_csv(&mut random, rows);
        assert!(load(&file).rows() == expected, "seed {seed}");
        if seed >= 2 {
            let pipe = Trickle(io::Cursor::new(file), random);
            let followed = drain(Reader::from_pipe(pipe, options!(follow: true)).unwrap());
            assert_eq!(followed.unwrap().rows(), expected, "seed {seed}");
        }
    }
}

#[test]
fn no_text_makes_a_reader_panic() {
    let csv = [
        "\r",
        "\u{feff}",
        "a",
        "2024-01-02",
        "1.5",
        "/",
        ":",
        "-",
        "e",
        "\0",
    ];
    let json = [
        "{\"a\":", "{\"b\":", "[", "]", "}", "}", ",", "1", "\"x\"", "null", "\n", "-0", "{}",
    ];
    let csv = [&csv[..], &PIECES].concat();
    for seed in 0..600 {
        let mut random = StdRng::seed_from_u64(seed);
        let file = random_text(&mut random, if seed % 3 == 0 { &json } else { &csv }, 14);
        let options =
            options!(pad_rows: true, trim: random.random::<bool>(), follow: seed % 5 == 0);
        let mut reader = Reader::from_pipe(io::Cursor::new(file.clone()), options).unwrap();
        let error = loop {
            match reader.poll(PATIENCE) {
                Ok(ticktable_formats::Event::End) => break None,
                Ok(event) => assert!(!matches!(event, ticktable_formats::Event::Idle), "{file:?}"),
                Err(error) => break Some(error),
            }
        };
        let is_a_panic = |error: Error| error.to_string().contains("gave up");
        assert!(!error.is_some_and(is_a_panic), "{file:?}");
    }
}
