//! Order events from a CSV file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator, Trim};
use flate2::read::MultiGzDecoder;

const COLUMNS: [&str; 5] = ["id", "price", "volume", "action", "direction"];
const ACTIONS: [(&str, Action); 3] = [
    ("created", Action::Upsert),
    ("changed", Action::Upsert),
    ("deleted", Action::Delete),
];
const SIDES: [(&str, &str); 2] = [("bid", "bid"), ("ask", "ask")];

#[derive(Clone, Copy)]
pub enum Action {
    Upsert,
    Delete,
}

pub struct Event {
    pub id: i64,
    pub price: f64,
    pub volume: f64,
    pub action: Action,
    pub side: &'static str,
}

pub struct Feed {
    reader: Reader<Box<dyn Read>>,
    record: ByteRecord,
    header_width: usize,
    /// Where each of `COLUMNS` lies in a record.
    places: [usize; COLUMNS.len()],
}

impl Feed {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let input: Box<dyn Read> = match path.extension() {
            Some(extension) if extension == "gz" => Box::new(MultiGzDecoder::new(file)),
            _ => Box::new(file),
        };
        // The reader's line count is exact only when each record ends in a "\n" that it has
        // consumed. So the input gets a last one, and a "\r" is left for trimming.
        let reader = ReaderBuilder::new()
            .terminator(Terminator::Any(b'\n'))
            .trim(Trim::All)
            .has_headers(false)
            .flexible(true)
            .from_reader(Box::new(input.chain(&b"\n"[..])) as Box<dyn Read>);
        let mut feed = Self {
            reader,
            record: ByteRecord::new(),
            header_width: 0,
            places: Default::default(),
        };
        ensure!(feed.advance()?, "the file is empty");
        feed.read_header().with_context(|| feed.line())?;
        Ok(feed)
    }

    /// Moves to the next record that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool> {
        while self.reader.read_byte_record(&mut self.record)? {
            if self.record.iter().any(|field| !field.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn line(&self) -> String {
        format!("line {}", self.reader.position().line() - 1)
    }

    fn read_header(&mut self) -> Result<()> {
        self.header_width = self.record.len();
        for (place, name) in self.places.iter_mut().zip(COLUMNS) {
            let mut found = (0..self.header_width)
                .filter(|&at| self.record[at].eq_ignore_ascii_case(name.as_bytes()));
            *place = found.next().with_context(|| {
                let header = COLUMNS.join(",");
                format!("no column {name:?}; a feed starts with a comma-separated UTF-8 header that has {header}")
            })?;
            ensure!(found.next().is_none(), "two columns are named {name:?}");
        }
        Ok(())
    }

    fn event(&self) -> Result<Event> {
        let (width, expected) = (self.record.len(), self.header_width);
        ensure!(
            width == expected,
            "{width} fields, but the header has {expected}"
        );
        let [id, price, volume, action, side] = std::array::from_fn(|column| Field {
            column: COLUMNS[column],
            bytes: &self.record[self.places[column]],
        });
        Ok(Event {
            id: id.parse("a 64-bit integer", |text| text.parse().ok())?,
            price: price.number()?,
            volume: volume.number()?,
            action: action.one_of("created, changed or deleted", &ACTIONS)?,
            side: side.one_of("bid or ask", &SIDES)?,
        })
    }
}

impl Iterator for Feed {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.advance() {
            Ok(more) => more.then(|| self.event().with_context(|| self.line())),
            Err(error) => Some(Err(error.context(format!("after {}", self.line())))),
        }
    }
}

struct Field<'a> {
    column: &'static str,
    bytes: &'a [u8],
}

impl Field<'_> {
    fn parse<T>(&self, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = String::from_utf8_lossy(self.bytes);
        parse(&text).with_context(|| {
            let start: String = text.chars().take(40).collect();
            format!("{} is {start:?}, not {expected}", self.column)
        })
    }

    fn number(&self) -> Result<f64> {
        let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
        self.parse("a number such as 1234.5", finite)
    }

    fn one_of<T: Copy>(&self, expected: &str, choices: &[(&str, T)]) -> Result<T> {
        self.parse(expected, |text| {
            let choice = choices
                .iter()
                .find(|(word, _)| word.eq_ignore_ascii_case(text));
            choice.map(|&(_, value)| value)
        })
    }
}
