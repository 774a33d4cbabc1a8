//! A client that follows the protocol to the letter, one row at a time.

use std::collections::BTreeMap;

use arrow_schema::SchemaRef;
use ticktable::Table;

use super::{Row, cells, drain};
use crate::wire::decoder::{Decoder, Event, Update};
use crate::wire::header::Header;
use crate::{Frame, Request, RequestKind, Sender};

/// What an update did.
pub struct Seen {
    pub header: Header,
    pub removed: Vec<Row>,
    pub added: Vec<Row>,
    pub shifted_rows: usize,
    /// Cells that were sent although they had not changed.
    pub needless_cells: usize,
}

pub struct Client {
    decoder: Decoder,
    pub schema: Option<SchemaRef>,
    /// Row keys are positions in the window.
    is_positional: bool,
    rows: BTreeMap<u64, Row>,
}

impl Client {
    pub fn new(request: &Request) -> Self {
        Self {
            decoder: Decoder::new(request.options, u64::MAX),
            schema: None,
            is_positional: request.viewport.is_some() && request.kind == RequestKind::Subscription,
            rows: BTreeMap::new(),
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.rows.values().cloned().collect()
    }

    pub fn take(&mut self, frames: Vec<Frame>) -> Vec<Seen> {
        let mut seen = Vec::new();
        for frame in frames {
            match self.decoder.push(frame).unwrap() {
                Some(Event::Schema(schema)) => self.schema = Some(schema),
                Some(Event::Update(update)) => seen.push(self.apply(*update)),
                None => {}
            }
        }
        assert!(!self.decoder.is_within_update());
        seen
    }

    fn apply(&mut self, update: Update) -> Seen {
        let (header, schema) = (update.header, self.schema.clone().unwrap());
        let removed = header
            .removed
            .iter()
            .map(|key| self.rows.remove(&key).unwrap());
        let removed = removed.collect();

        let mut shifted_rows = 0;
        if self.is_positional {
            assert!(header.shifts.is_empty());
            let free = (0..).filter(|&key| !header.added.contains(key));
            self.rows = free
                .zip(std::mem::take(&mut self.rows).into_values())
                .collect();
        } else if !header.shifts.is_empty() {
            let moved = |key: u64| {
                let shift = header
                    .shifts
                    .get(header.shifts.partition_point(|it| it.last < key));
                shift
                    .filter(|it| it.first <= key)
                    .map_or(key, |it| it.to + key - it.first)
            };
            let keys: Vec<u64> = self.rows.keys().map(|&key| moved(key)).collect();
            assert!(keys.is_sorted_by(|a, b| a < b), "shifts keep the order");
            shifted_rows = keys
                .iter()
                .zip(self.rows.keys())
                .filter(|(a, b)| a != b)
                .count();
            self.rows = keys
                .into_iter()
                .zip(std::mem::take(&mut self.rows).into_values())
                .collect();
        }

        let mut added = Vec::new();
        for batch in &update.added {
            let column = |name| batch.column_by_name(name).map(|it| cells(it));
            let columns: Vec<_> = schema.fields().iter().map(|it| column(it.name())).collect();
            let row = |row: usize| {
                columns
                    .iter()
                    .map(|it| it.as_ref()?[row].clone())
                    .collect::<Row>()
            };
            added.extend((0..batch.num_rows()).map(row));
        }
        for (key, row) in header.included().iter().zip(&added) {
            assert!(
                self.rows.insert(key, row.clone()).is_none(),
                "key {key} is in use"
            );
        }

        let mut needless_cells = 0;
        for (column, pieces) in update.modified.iter().enumerate() {
            let values = pieces.iter().flat_map(|piece| cells(piece));
            for (key, value) in header.modified[column].iter().zip(values) {
                let cell = &mut self.rows.get_mut(&key).unwrap()[column];
                needless_cells += usize::from(*cell == value);
                *cell = value;
            }
        }
        Seen {
            header,
            removed,
            added,
            shifted_rows,
            needless_cells,
        }
    }
}

/// A sender joined to a client.
pub struct Listener {
    pub sender: Sender,
    pub client: Client,
}

impl Listener {
    pub fn new(table: &Table, request: &Request) -> Self {
        let request = Request::decode(&request.encode()).unwrap().unwrap();
        Self {
            sender: Sender::new(table.clone(), &request).unwrap(),
            client: Client::new(&request),
        }
    }

    pub fn catch_up(&mut self) -> Vec<Seen> {
        self.client.take(drain(&mut self.sender))
    }

    /// The one update that there is.
    pub fn update(&mut self) -> Seen {
        let [seen] = self
            .catch_up()
            .try_into()
            .ok()
            .expect("there is one update");
        seen
    }
}
