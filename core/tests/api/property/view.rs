//! The versions of the model, and the part of one that a reader asked for.

use std::cmp::Ordering;
use std::rc::Rc;

use rand::prelude::*;
use ticktable::{Between, Version, Window};

use super::cell::{Cell, Row};
use super::model::{Column, ColumnId, Identity, State, first_difference};

/// One version. Where the table promises no order, `rows` has the order of its first snapshot.
pub struct Committed {
    pub state: Rc<State>,
    pub rows: Vec<(Identity, Row)>,
}

#[derive(Default)]
pub struct History(pub Vec<Committed>);

impl History {
    pub fn version(&self) -> Version {
        self.0.len() as Version - 1
    }

    pub fn at(&self, version: Version) -> &Committed {
        &self.0[version as usize]
    }

    pub fn newest(&self) -> &Committed {
        self.at(self.version())
    }

    /// The versions above `after`, up to and with `to`.
    pub fn span(&self, after: Version, to: Version) -> &[Committed] {
        &self.0[after as usize + 1..to as usize + 1]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice(Option<i64>, Option<i64>);

impl Slice {
    pub fn random(rng: &mut StdRng, table_rows: usize) -> Self {
        let reach = table_rows as i64 + 10;
        let (from, rows) = (rng.random_range(0..reach), rng.random_range(0..40));
        match rng.random_range(0..7) {
            0 => Self(None, Some(rows)),
            1 => Self(Some(-rows), None),
            2 => Self(Some(-from - rows), Some(-from)),
            3 => Self(Some(from), Some(-rows)),
            4 => Self(Some(-from), Some(rng.random_range(0..reach))),
            _ => Self(Some(from), Some(from + rows)),
        }
    }

    pub fn window(self) -> Window {
        match self {
            Self(Some(start), Some(end)) => (start..end).into(),
            Self(Some(start), None) => (start..).into(),
            Self(None, Some(end)) => (..end).into(),
            Self(None, None) => (..).into(),
        }
    }

    fn of<T>(self, items: &[T]) -> &[T] {
        let len = items.len() as i64;
        let place = |at: i64| (if at < 0 { at + len } else { at }).clamp(0, len) as usize;
        let (start, end) = (self.0.map_or(0, place), self.1.map_or(items.len(), place));
        &items[start..end.max(start)]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub columns: Option<Vec<ColumnId>>,
    pub rows: Option<Slice>,
    pub between: Option<[Vec<Cell>; 2]>,
}

#[derive(Clone, Default)]
pub struct View {
    pub columns: Vec<Column>,
    pub identities: Vec<Identity>,
    pub rows: Vec<Row>,
}

impl Filter {
    pub fn random(rng: &mut StdRng, at: &Committed) -> Self {
        let mut filter = Self::default();
        if rng.random_bool(0.35) {
            let mut ids: Vec<_> = at.state.columns.iter().map(|column| column.id).collect();
            ids.shuffle(rng);
            ids.truncate(rng.random_range(1..=ids.len()));
            filter.columns = Some(ids);
        }
        if rng.random_bool(0.3) {
            filter.rows = Some(Slice::random(rng, at.rows.len()));
        }
        if at.state.roles.is_sorted() && !at.rows.is_empty() && rng.random_bool(0.35) {
            let sort_columns = at.state.sort_columns();
            let mut ends = [(); 2].map(|()| rng.random_range(0..at.rows.len()));
            if rng.random_bool(0.85) {
                ends.sort();
            }
            filter.between = Some(ends.map(|end| {
                let shortest = usize::from(rng.random_bool(0.8));
                let prefix = &sort_columns[..rng.random_range(shortest..=sort_columns.len())];
                prefix
                    .iter()
                    .map(|(column, _)| at.rows[end].1[*column].clone())
                    .collect()
            }));
        }
        filter
    }

    pub fn limits_rows(&self) -> bool {
        self.rows.is_some() || self.between.is_some()
    }

    pub fn is_everything(&self) -> bool {
        self.columns.is_none() && !self.limits_rows()
    }

    pub fn column_names(&self, state: &State) -> Option<Vec<String>> {
        let name = |id: &ColumnId| state.column(*id).name.clone();
        Some(self.columns.as_ref()?.iter().map(name).collect())
    }

    pub fn bounds(&self, state: &State) -> Option<Between> {
        let [low, high] = self.between.as_ref()?.each_ref().map(|bound| {
            (bound.iter().zip(state.sort_columns()))
                .map(|(cell, (at, _))| cell.to_value(&state.columns[at].data_type))
                .collect::<Vec<_>>()
        });
        Some(Between::new(&low[..], &high[..]))
    }

    pub fn view(&self, at: &Committed) -> View {
        let sort_columns = at.state.sort_columns();
        let compare = |row: &Row, bound: &[Cell]| {
            let pairs = sort_columns.iter().zip(bound);
            first_difference(pairs.map(|(&(at, down), cell)| row[at].sort_order(cell, down)))
        };
        let mut rows: Vec<_> = at.rows.iter().collect();
        if let Some([low, high]) = &self.between {
            // On a descending column, the ends may also be given with the smaller value first.
            let orders = (sort_columns.iter().zip(low).zip(high))
                .map(|((&(_, down), low), high)| (low.sort_order(high, down), down));
            let is_reversed = orders.into_iter().find(|(order, _)| order.is_ne())
                == Some((Ordering::Greater, true));
            let (low, high) = if is_reversed {
                (high, low)
            } else {
                (low, high)
            };
            rows.retain(|(_, row)| compare(row, low).is_ge() && compare(row, high).is_le());
        }
        let rows = self.rows.map_or(&rows[..], |slice| slice.of(&rows));
        let kept: Vec<_> = match &self.columns {
            Some(ids) => ids.iter().filter_map(|id| at.state.index(*id)).collect(),
            None => (0..at.state.columns.len()).collect(),
        };
        let project = |row: &Row| match self.columns {
            Some(_) => kept.iter().map(|&column| row[column].clone()).collect(),
            None => row.clone(),
        };
        View {
            columns: kept
                .iter()
                .map(|&column| at.state.columns[column].clone())
                .collect(),
            identities: rows.iter().map(|(identity, _)| identity.clone()).collect(),
            rows: rows.iter().map(|(_, row)| project(row)).collect(),
        }
    }
}
