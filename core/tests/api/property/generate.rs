//! Random tables, and random changes to them.

use std::rc::Rc;

use arrow_schema::{DataType, Field, TimeUnit};
use rand::prelude::*;

use super::cell::{Cell, Row};
use super::model::{Change, Column, ColumnId, Roles, State, Verb, Write};
use super::view::Committed;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Append,
    Keyed,
    Sorted,
    SortedAndKeyed,
    /// Sorted by its one integer key.
    Shiftable,
}

pub struct Generator {
    pub rng: StdRng,
    /// The size that the table hovers around.
    pub target_rows: usize,
    /// Milliseconds since 1970, about one for each row written.
    clock: i64,
    last_column: ColumnId,
}

fn text_types() -> [DataType; 4] {
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    [
        DataType::Utf8,
        DataType::Utf8View,
        DataType::LargeUtf8,
        dictionary,
    ]
}

fn key_types() -> Vec<DataType> {
    let numbers = [
        DataType::Int64,
        DataType::Int64,
        DataType::Int32,
        DataType::Float64,
    ];
    [numbers, text_types()].concat()
}

fn sort_types() -> Vec<DataType> {
    [key_types(), vec![DataType::Boolean, DataType::Float64]].concat()
}

fn all_types() -> Vec<DataType> {
    let list = |item| DataType::new_list(item, true);
    let fields = [("n", DataType::Int64), ("s", DataType::Utf8)];
    let pair = DataType::Struct(fields.map(|(n, t)| Field::new(n, t, true)).to_vec().into());
    [
        sort_types(),
        vec![list(DataType::Int32), list(pair.clone()), pair],
    ]
    .concat()
}

impl Generator {
    pub fn new(seed: u64, target_rows: usize) -> Self {
        Self {
            rng: StdRng::seed_from_u64(seed),
            target_rows,
            clock: 0,
            last_column: 0,
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    fn new_column(&mut self, types: &[DataType]) -> Column {
        self.last_column += 1;
        Column {
            id: self.last_column,
            name: format!("c{}", self.last_column),
            data_type: types.choose(&mut self.rng).unwrap().clone(),
        }
    }

    pub fn empty_table(&mut self, kind: Kind, plain_columns: usize) -> State {
        let (mut roles, mut columns) = (Roles::default(), Vec::new());
        let mut add = |this: &mut Self, types: &[DataType]| {
            columns.push(this.new_column(types));
            this.last_column
        };
        if kind == Kind::Shiftable {
            roles
                .key
                .push(add(self, &[DataType::Int32, DataType::Int64]));
            roles.order_by.push((roles.key[0], self.chance(0.3)));
        }
        if matches!(kind, Kind::Keyed | Kind::SortedAndKeyed) {
            for _ in 0..*[1, 1, 2, 3].choose(&mut self.rng).unwrap() {
                roles.key.push(add(self, &key_types()));
            }
        }
        if self.chance(0.5) {
            roles.time = Some(add(
                self,
                &[DataType::Timestamp(TimeUnit::Millisecond, None)],
            ));
        }
        if matches!(kind, Kind::Sorted | Kind::SortedAndKeyed) {
            for _ in 0..self.rng.random_range(1..=3) {
                let others = roles.key.iter().chain(&roles.time).copied();
                let id = match others
                    .filter(|id| !roles.sorts_by(*id))
                    .choose(&mut self.rng)
                {
                    Some(id) if self.chance(0.35) => id,
                    _ => add(self, &sort_types()),
                };
                roles.order_by.push((id, self.chance(0.4)));
            }
        }
        // Long text is what fills the ring.
        let has_text = self.chance(0.75);
        if has_text {
            add(self, &text_types());
        }
        for _ in usize::from(has_text)..plain_columns {
            add(self, &all_types());
        }
        columns.shuffle(&mut self.rng);
        State {
            roles: Rc::new(roles),
            columns,
            ..State::default()
        }
    }

    /// Values repeat often, so that sort columns tie and upserts change nothing.
    fn cell(&mut self, data_type: &DataType, padding: usize) -> Cell {
        let spread = if self.chance(0.5) { 3 } else { 1000 };
        let n: i64 = self.rng.random_range(-spread..spread);
        match data_type {
            _ if self.chance(0.08) => Cell::Null,
            DataType::Boolean => Cell::Bool(n < 0),
            DataType::Int64 if self.chance(0.002) => Cell::Int(n << 50),
            DataType::Int32 | DataType::Int64 => Cell::Int(n),
            DataType::Timestamp(..) => {
                self.clock += self.rng.random_range(0..3);
                let late = if self.chance(0.1) {
                    self.target_rows as i64
                } else {
                    3
                };
                Cell::Int(self.clock - self.rng.random_range(0..late))
            }
            DataType::Float64 if self.chance(0.1) => {
                let odd = [f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];
                Cell::float(*odd.choose(&mut self.rng).unwrap())
            }
            DataType::Float64 => Cell::float(n as f64 / 4.0),
            DataType::List(item) => Cell::Nested(
                (0..n.rem_euclid(4))
                    .map(|_| self.cell(item.data_type(), 0))
                    .collect(),
            ),
            DataType::Struct(fields) => Cell::Nested(
                fields
                    .iter()
                    .map(|f| self.cell(f.data_type(), padding))
                    .collect(),
            ),
            _ => Cell::Text(text(n, padding).into()),
        }
    }

    /// A part of a key. Integers leave gaps for shifts.
    fn key_cell(&mut self, data_type: &DataType, distinct: i64) -> Cell {
        let n = self.rng.random_range(0..distinct) - distinct / 2;
        match data_type {
            DataType::Int32 | DataType::Int64 => Cell::Int(n * 8),
            DataType::Float64 if n == 0 && self.chance(0.5) => Cell::float(-0.0),
            DataType::Float64 => Cell::float(n as f64 / 2.0),
            _ => Cell::Text(text(n, 0).into()),
        }
    }

    pub fn key(&mut self, state: &State) -> Row {
        let parts = state.roles.key.len();
        (state.roles.key.iter().enumerate())
            .map(|(part, id)| {
                let distinct = if part + 1 == parts {
                    self.target_rows as i64 * 4
                } else {
                    3
                };
                self.key_cell(&state.column(*id).data_type, distinct)
            })
            .collect()
    }

    /// `newest` is the last version and `draft` what the transaction has made of it so far.
    pub fn write(&mut self, verb: Verb, rows: usize, draft: &State, newest: &Committed) -> Write {
        let key = &draft.roles.key;
        let mut columns = draft.columns.clone();
        if verb == Verb::Delete || self.chance(0.25) {
            let kept = columns.choose(&mut self.rng).unwrap().id;
            columns.retain(|c| key.contains(&c.id) || c.id == kept || self.chance(0.3));
        }
        if self.chance(0.3) {
            columns.shuffle(&mut self.rng);
        }
        let padding = if rows < 1000 && self.chance(0.25) {
            600
        } else {
            0
        };
        let mut write = Write {
            verb,
            columns,
            rows: Vec::new(),
        };
        let mut keys = std::collections::BTreeSet::new();
        let mut last_key = None;
        // Runs of neighbours empty whole chunks.
        let mut neighbour = self
            .chance(0.5)
            .then(|| self.rng.random_range(0..=newest.rows.len()));
        for _ in 0..rows {
            let known = match &mut neighbour {
                Some(next) => newest.rows.get(std::mem::replace(next, *next + 1)),
                None => newest.rows.choose(&mut self.rng),
            };
            let reuse = match verb {
                Verb::Append => 0.0,
                Verb::Upsert => 0.6,
                Verb::Delete | Verb::Replace => 0.95,
            };
            let identity = match (known, last_key.take()) {
                (_, Some(last)) if verb != Verb::Append && self.chance(0.05) => last,
                (Some((identity, _)), _) if self.chance(reuse) => identity.clone(),
                _ => self.key(draft),
            };
            let stored: Row = identity.iter().map(Cell::as_key).collect();
            let old = draft.rows.get(&stored);
            if verb == Verb::Append && !key.is_empty() && (old.is_some() || !keys.insert(stored)) {
                continue;
            }
            let unchanged = *[0.0, 0.7, 1.0].choose(&mut self.rng).unwrap();
            let cells = write.columns.iter().map(|column| {
                match (key.iter().position(|id| *id == column.id), old) {
                    (Some(part), _) => identity[part].clone(),
                    (_, Some(old)) if self.chance(unchanged) => {
                        old[draft.index(column.id).unwrap()].clone()
                    }
                    _ => self.cell(&column.data_type, padding),
                }
            });
            write.rows.push(cells.collect());
            last_key = Some(identity);
        }
        write
    }

    pub fn verb(&mut self, draft: &State) -> Verb {
        let deletes = if draft.rows.len() > self.target_rows {
            0.6
        } else {
            0.15
        };
        match draft.roles.is_keyed() {
            true if self.chance(deletes) => Verb::Delete,
            true if self.chance(0.8) => Verb::Upsert,
            _ => Verb::Append,
        }
    }

    pub fn change(&mut self, draft: &State, newest: &Committed) -> Change {
        let target = self.target_rows;
        let (verb, rows) = match self.rng.random_range(0..100) {
            _ if draft.rows.len() > 2 * target => (Verb::Replace, target / 2),
            0..4 => return self.schema_change(draft),
            4..6 => return Change::SetPosition(self.source(), self.rng.random_range(0..20)),
            6 if self.chance(0.4) => return Change::Clear,
            7..10 => return self.spoiled_write(draft, newest),
            10..25 if draft.can_shift() || self.chance(0.02) => return self.shift(draft),
            25..27 => (Verb::Replace, self.rng.random_range(0..=target)),
            27..33 => (self.verb(draft), self.rng.random_range(0..=target)),
            33..65 => (self.verb(draft), self.rng.random_range(0..20)),
            _ => (self.verb(draft), 1),
        };
        Change::Write(self.write(verb, rows, draft, newest))
    }

    pub fn source(&mut self) -> String {
        format!("feed{}", self.rng.random_range(0..3))
    }

    /// Good rows, most often with something that must be refused at their end.
    fn spoiled_write(&mut self, draft: &State, newest: &Committed) -> Change {
        let rows = self.rng.random_range(1..30);
        let mut write = self.write(Verb::Append, rows, draft, newest);
        let Some(mut last) = write.rows.last().map(|row| row.to_vec()) else {
            return Change::Write(write);
        };
        let key_at = write
            .columns
            .iter()
            .position(|c| draft.roles.key.contains(&c.id));
        match (self.rng.random_range(0..3), key_at) {
            (0, Some(_)) => write.rows.push(last.into()),
            (1, Some(at)) => {
                let is_float = write.columns[at].data_type == DataType::Float64;
                last[at] = if is_float {
                    Cell::float(f64::NAN)
                } else {
                    Cell::Null
                };
                write.rows.push(last.into());
            }
            (0, None) => write.verb = Verb::Upsert,
            _ => {
                write.columns.push(self.new_column(&[DataType::Int64]));
                for row in &mut write.rows {
                    *row = row.iter().cloned().chain([Cell::Int(1)]).collect();
                }
            }
        }
        Change::Write(write)
    }

    fn shift(&mut self, draft: &State) -> Change {
        let reach = self.target_rows as i64 * 16;
        let first = self.rng.random_range(-reach..reach);
        let last =
            first + self.rng.random_range(0..reach) / *[1, 50].choose(&mut self.rng).unwrap();
        let by = self.rng.random_range(1..100);
        let ends = |row: Option<&Row>| row.and_then(|key| key[0].as_int()).unwrap_or(0);
        let (lowest, highest) = (
            ends(draft.rows.keys().next()),
            ends(draft.rows.keys().last()),
        );
        let (first, last, by) = match self.rng.random_range(0..5) {
            0 => (first, highest.max(first), by),
            1 => (lowest.min(last), last, -by),
            _ => (first, last, self.rng.random_range(-12..12)),
        };
        Change::Shift { first, last, by }
    }

    fn schema_change(&mut self, draft: &State) -> Change {
        let column = draft.columns.choose(&mut self.rng).unwrap().clone();
        let mut fresh = self.new_column(&all_types());
        let taken = &draft.columns.choose(&mut self.rng).unwrap().name;
        // Any earlier name: one in use is refused, and one that was given up must hold no old data.
        if self.chance(0.3) && *taken != column.name {
            let earlier = format!("c{}", self.rng.random_range(1..self.last_column));
            fresh.name = if earlier == column.name {
                taken.clone()
            } else {
                earlier
            };
        }
        let mut casts = match column.data_type {
            DataType::Int32 | DataType::Int64 => vec![DataType::Int32, DataType::Int64],
            ref text if text_types().contains(text) => text_types().to_vec(),
            _ => vec![],
        };
        casts.retain(|to| *to != column.data_type);
        let can_drop = draft.columns.len() > 2 && draft.roles.time != Some(column.id);
        match (self.rng.random_range(0..3), casts.choose(&mut self.rng)) {
            (_, Some(to)) if self.chance(0.5) => Change::CastColumn(column, to.clone()),
            (0, _) if can_drop => Change::DropColumn(column),
            (1, _) if draft.columns.len() < 10 => Change::AddColumn(fresh),
            _ => Change::RenameColumn(column, fresh.name),
        }
    }
}

/// Empty, short enough to lie inside a view, or longer with a common prefix.
fn text(n: i64, padding: usize) -> String {
    match n.rem_euclid(3) {
        _ if n == 0 => String::new(),
        0 => format!("{n}{}", "x".repeat(padding)),
        1 => format!("é{n}{}", "y".repeat(padding)),
        _ => format!("a long shared prefix {n}{}", "z".repeat(padding)),
    }
}
