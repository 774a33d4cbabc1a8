//! What a table means, in the plainest terms: a map of rows, copied whole for each version.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use arrow_schema::{DataType, Field, Schema};
use ticktable::{Settings, Version};

use super::cell::{Cell, Row};

/// Stays with a column through renames and casts.
pub type ColumnId = u32;
/// A row's key, or its number of arrival in a table without one.
pub type Identity = Row;

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub data_type: DataType,
}

pub fn schema_of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Schema {
    let field = |c: &Column| Field::new(&c.name, c.data_type.clone(), true);
    Schema::new(columns.into_iter().map(field).collect::<Vec<_>>())
}

/// The columns that have a role.
#[derive(Debug, Default)]
pub struct Roles {
    pub key: Vec<ColumnId>,
    /// With whether each is descending.
    pub order_by: Vec<(ColumnId, bool)>,
    pub time: Option<ColumnId>,
}

impl Roles {
    pub fn is_keyed(&self) -> bool {
        !self.key.is_empty()
    }

    pub fn is_sorted(&self) -> bool {
        !self.order_by.is_empty()
    }

    pub fn has_order(&self) -> bool {
        self.is_sorted() || !self.is_keyed()
    }

    pub fn sorts_by(&self, id: ColumnId) -> bool {
        self.order_by.iter().any(|(sorted, _)| *sorted == id)
    }

    pub fn includes(&self, id: ColumnId) -> bool {
        self.key.contains(&id) || self.sorts_by(id) || self.time == Some(id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Append,
    Upsert,
    Delete,
    Replace,
}

#[derive(Clone)]
pub struct Write {
    pub verb: Verb,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub enum Change {
    Write(Write),
    Clear,
    Shift { first: i64, last: i64, by: i64 },
    AddColumn(Column),
    DropColumn(Column),
    RenameColumn(Column, String),
    CastColumn(Column, DataType),
    Rollback(Rc<State>, Version, Option<String>),
    SetPosition(String, u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// The call fails, and its transaction can go on without it.
    BadInput,
    /// The change does not fit the table's rows, so the commit fails.
    BadCommit,
}

/// What the commit that led to a state did, besides its net change of rows.
#[derive(Clone, Default)]
pub struct Events {
    pub expired: BTreeSet<Identity>,
    pub shifted: bool,
    /// Rows were cleared or rolled back, so those without a key have lost their identity.
    pub rewritten: bool,
    pub changed_schema: bool,
}

#[derive(Clone, Default)]
pub struct State {
    pub roles: Rc<Roles>,
    pub columns: Vec<Column>,
    pub rows: BTreeMap<Identity, Row>,
    pub positions: BTreeMap<String, u64>,
    pub newest_time: Option<i64>,
    /// What `newest_time` was before the rows of this commit.
    pub earlier_time: Option<i64>,
    pub arrivals: i64,
    pub events: Events,
}

impl State {
    /// A draft of the next version.
    pub fn next(&self) -> Self {
        Self {
            events: Events::default(),
            earlier_time: self.newest_time,
            ..self.clone()
        }
    }

    pub fn index(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().position(|column| column.id == id)
    }

    pub fn column(&self, id: ColumnId) -> &Column {
        &self.columns[self.index(id).unwrap()]
    }

    pub fn can_shift(&self) -> bool {
        match (&self.roles.key[..], &self.roles.order_by[..]) {
            ([key], [(sorted, _)]) => key == sorted && self.column(*key).data_type.is_integer(),
            _ => false,
        }
    }

    /// Each sort column's index, and whether it is descending.
    pub fn sort_columns(&self) -> Vec<(usize, bool)> {
        let place = |&(id, descending)| (self.index(id).unwrap(), descending);
        self.roles.order_by.iter().map(place).collect()
    }

    /// By the sort columns, and then by key or arrival.
    pub fn in_order(&self) -> Vec<(Identity, Row)> {
        let sort_columns = self.sort_columns();
        let mut rows: Vec<_> = self.rows.clone().into_iter().collect();
        rows.sort_by(|(id_a, a), (id_b, b)| {
            let sorted = (sort_columns.iter()).map(|&(at, down)| a[at].sort_order(&b[at], down));
            let ties = (id_a.iter().zip(id_b.iter())).map(|(a, b)| a.sort_order(b, false));
            first_difference(sorted.chain(ties))
        });
        rows
    }

    /// After `BadInput` the state is as it was.
    pub fn apply(&mut self, change: &Change) -> Result<(), Refusal> {
        let columns_before = self.columns.clone();
        match change {
            Change::Write(write) => self.write(write)?,
            Change::Clear => self.clear(),
            Change::Shift { first, last, by } => self.shift(*first, *last, *by)?,
            Change::AddColumn(column) => {
                self.require_free_name(&column.name)?;
                self.columns.push(column.clone());
                self.edit_rows(|cells| cells.push(Cell::Null));
            }
            Change::DropColumn(column) => {
                if self.roles.includes(column.id) {
                    return Err(Refusal::BadInput);
                }
                let at = self.index(column.id).unwrap();
                self.columns.remove(at);
                self.edit_rows(|cells| drop(cells.remove(at)));
            }
            Change::RenameColumn(column, name) => {
                self.require_free_name(name)?;
                let at = self.index(column.id).unwrap();
                self.columns[at].name.clone_from(name);
            }
            Change::CastColumn(column, to) => {
                let at = self.index(column.id).unwrap();
                let mut numbers = self.rows.values().filter_map(|row| row[at].as_int());
                if *to == DataType::Int32 && numbers.any(|n| i32::try_from(n).is_err()) {
                    return Err(Refusal::BadCommit);
                }
                self.columns[at].data_type = to.clone();
            }
            Change::Rollback(old, ..) => {
                self.columns.clone_from(&old.columns);
                self.rows.clone_from(&old.rows);
                self.positions.clone_from(&old.positions);
                (self.newest_time, self.earlier_time) = (old.newest_time, old.newest_time);
                self.events.rewritten = true;
            }
            Change::SetPosition(source, sequence) => {
                self.positions.insert(source.clone(), *sequence);
            }
        }
        self.events.changed_schema |= self.columns != columns_before;
        Ok(())
    }

    fn require_free_name(&self, name: &str) -> Result<(), Refusal> {
        match self.columns.iter().any(|column| column.name == name) {
            true => Err(Refusal::BadInput),
            false => Ok(()),
        }
    }

    fn edit_rows(&mut self, edit: impl Fn(&mut Vec<Cell>)) {
        for row in self.rows.values_mut() {
            let mut cells = row.to_vec();
            edit(&mut cells);
            *row = cells.into();
        }
    }

    fn clear(&mut self) {
        self.rows.clear();
        self.events.rewritten = true;
    }

    fn write(&mut self, write: &Write) -> Result<(), Refusal> {
        let roles = self.roles.clone();
        let given = |id| write.columns.iter().position(|column| column.id == id);
        let targets: Option<Vec<_>> = write.columns.iter().map(|c| self.index(c.id)).collect();
        let key: Option<Vec<_>> = roles.key.iter().map(|id| given(*id)).collect();
        let (targets, key) = targets.zip(key).ok_or(Refusal::BadInput)?;
        let has_key = |row: &Row| key.iter().all(|&at| row[at].can_be_key());
        let needs_key = matches!(write.verb, Verb::Upsert | Verb::Delete);
        if !write.rows.iter().all(has_key) || (needs_key && key.is_empty()) {
            return Err(Refusal::BadInput);
        }
        if write.verb == Verb::Replace {
            self.clear();
        }
        for row in &write.rows {
            self.arrivals += 1;
            let identity: Identity = match roles.is_keyed() {
                true => key.iter().map(|&at| row[at].as_key()).collect(),
                false => [Cell::Int(self.arrivals)].into(),
            };
            let mut cells = match (write.verb, self.rows.remove(&identity)) {
                (Verb::Delete, _) => continue,
                (Verb::Append, Some(_)) => return Err(Refusal::BadCommit),
                (_, Some(old)) => old.to_vec(),
                (_, None) => vec![Cell::Null; self.columns.len()],
            };
            for (at, cell) in row.iter().enumerate() {
                cells[targets[at]] = if key.contains(&at) {
                    cell.as_key()
                } else {
                    cell.clone()
                };
            }
            let time = roles.time.and_then(given).and_then(|at| row[at].as_int());
            self.newest_time = self.newest_time.max(time);
            self.rows.insert(identity, cells.into());
        }
        Ok(())
    }

    fn shift(&mut self, first: i64, last: i64, by: i64) -> Result<(), Refusal> {
        if !self.can_shift() {
            return Err(Refusal::BadCommit);
        }
        let at = self.index(self.roles.key[0]).unwrap();
        let shifted = |row| shift_row(row, at, (first.into(), last.into(), by.into()));
        let rows: Vec<_> = self.rows.values().map(shifted).collect();
        if !rows.is_sorted_by(|a, b| a[at] < b[at]) {
            return Err(Refusal::BadCommit);
        }
        self.rows = (rows.into_iter().map(|row| ([row[at].clone()].into(), row))).collect();
        self.events.shifted = true;
        Ok(())
    }

    /// Whether the newest time was written and overwritten in this commit. It may then count for
    /// retention or not, so no such commit is made.
    pub fn has_fleeting_time(&self) -> bool {
        let Some(at) = self.roles.time.and_then(|id| self.index(id)) else {
            return false;
        };
        self.newest_time > self.earlier_time
            && self
                .rows
                .values()
                .all(|row| row[at].as_int() < self.newest_time)
    }

    /// Applies retention. Every time in a run lies decades before now.
    pub fn expire(&mut self, settings: &Settings) {
        let keep_rows = settings.keep_rows.unwrap_or(u64::MAX) as usize;
        let surplus = self.rows.len().saturating_sub(keep_rows);
        let mut expired: Vec<_> = self.rows.keys().take(surplus).cloned().collect();
        if let Some((keep_for, newest)) = settings.keep_for.zip(self.newest_time) {
            let at = self.index(self.roles.time.unwrap()).unwrap();
            let cutoff = newest - keep_for.as_millis() as i64;
            let is_old = |row: &Row| row[at].as_int().map(|time| time < cutoff);
            let rows = self.rows.iter().skip(surplus);
            if self.roles.is_keyed() || self.roles.is_sorted() {
                let old = rows.filter(|(_, row)| is_old(row) == Some(true));
                expired.extend(old.map(|(identity, _)| identity.clone()));
            } else {
                let run: Vec<_> = rows
                    .take_while(|(_, row)| is_old(row) != Some(false))
                    .collect();
                let last_old = run.iter().rposition(|(_, row)| is_old(row) == Some(true));
                let old = &run[..last_old.map_or(0, |last| last + 1)];
                expired.extend(old.iter().map(|(identity, _)| (*identity).clone()));
            }
        }
        for identity in expired {
            self.rows.remove(&identity);
            self.events.expired.insert(identity);
        }
    }
}

pub fn shift_row(row: &Row, key_at: usize, (first, last, by): (i128, i128, i128)) -> Row {
    let key = i128::from(row[key_at].as_int().unwrap());
    if !(first..=last).contains(&key) {
        return row.clone();
    }
    let mut cells = row.to_vec();
    cells[key_at] = Cell::Int((key + by).try_into().unwrap());
    cells.into()
}

pub fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}
