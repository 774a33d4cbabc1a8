//! A copy of a table built from updates alone, which rejects any that is not true of it.

use std::collections::{BTreeMap, BTreeSet};

use ticktable::Update;

use super::cell::{Row, assert_same_rows, read_both_ways};
use super::model::shift_row;

/// An update, read into the model's terms.
pub struct Delta {
    pub removed: Vec<Row>,
    pub expired: Vec<bool>,
    pub shifts: Vec<(i128, i128, i128)>,
    pub added: Vec<Row>,
    pub previous: Vec<Row>,
    pub modified: Vec<Row>,
    pub modified_columns: BTreeSet<usize>,
    pub places: Option<Places>,
}

pub struct Places {
    removed: Vec<usize>,
    previous: Vec<usize>,
    added: Vec<usize>,
    modified: Vec<usize>,
}

fn read_places(places: Option<impl Iterator<Item = u64>>, rows: &[Row]) -> Option<Vec<usize>> {
    let places: Vec<_> = places?.map(|at| at as usize).collect();
    assert_eq!(places.len(), rows.len(), "one position for each row");
    Some(places)
}

impl Delta {
    pub fn read(update: &Update) -> Self {
        let parts = [
            update.removed(),
            update.previous(),
            update.added(),
            update.modified(),
        ];
        assert!(parts.iter().all(|part| part.schema() == update.schema()));
        let [removed, previous, added, modified] = parts.map(read_both_ways);
        let places = match [
            read_places(update.removed_at(), &removed),
            read_places(update.previous_at(), &previous),
            read_places(update.added_at(), &added),
            read_places(update.modified_at(), &modified),
        ] {
            [Some(removed), Some(previous), Some(added), Some(modified)] => {
                assert!(removed.is_sorted() && added.is_sorted(), "positions ascend");
                Some(Places {
                    removed,
                    previous,
                    added,
                    modified,
                })
            }
            [None, None, None, None] => None,
            _ => panic!("only some parts have positions"),
        };
        let expired: Vec<_> = update.expired().collect();
        assert_eq!(
            expired.len(),
            removed.len(),
            "one flag for each removed row"
        );
        assert_eq!(
            previous.len(),
            modified.len(),
            "one previous row for each modified one"
        );
        let index = |name| update.schema().index_of(name).unwrap();
        Self {
            shifts: update
                .shifts()
                .iter()
                .map(|s| (s.first, s.last, s.by))
                .collect(),
            modified_columns: update.modified_columns().map(index).collect(),
            removed,
            expired,
            added,
            previous,
            modified,
            places,
        }
    }

    pub fn only_adds(&self) -> bool {
        self.removed.is_empty() && self.modified.is_empty() && self.shifts.is_empty()
    }

    /// `key` has the key's columns, if the subscriber sees them all.
    fn shifted(&self, row: &Row, key: Option<&[usize]>) -> Row {
        let Some(&[at]) = key else { return row.clone() };
        self.shifts
            .iter()
            .fold(row.clone(), |row, shift| shift_row(&row, at, *shift))
    }

    /// Checks that the update is a net change, which says no more than it must.
    pub fn assert_net(&self, key: Option<&[usize]>, rows_before: usize) {
        let in_place = self
            .places
            .as_ref()
            .map(|places| places.stay_in_place(rows_before));
        let mut changed = BTreeSet::new();
        for (at, (old, new)) in self.previous.iter().zip(&self.modified).enumerate() {
            let stays = in_place.as_ref().is_none_or(|in_place| in_place[at]);
            assert!(
                old != new || !stays,
                "a modify that changes nothing: {old:?}"
            );
            let old = self.shifted(old, key);
            changed.extend((0..old.len()).filter(|&column| old[column] != new[column]));
        }
        let mut named = self.modified_columns.clone();
        if let Some(key) = key {
            assert!(
                key.iter().all(|at| !changed.contains(at)),
                "a modify changed a key"
            );
            // A shift, and nothing else, may count as a change to the key.
            named.retain(|at| self.shifts.is_empty() || !key.contains(at));
            let removed = if self.shifts.is_empty() {
                &self.removed[..]
            } else {
                &[]
            };
            let mut seen = BTreeSet::new();
            for row in removed.iter().chain(&self.added).chain(&self.modified) {
                let key: Row = key.iter().map(|&at| row[at].clone()).collect();
                assert!(seen.insert(key), "a row appears twice: {row:?}");
            }
        }
        assert_eq!(named, changed, "modified_columns");
    }
}

impl Places {
    /// For each modified row: it keeps its position, and no other row passes it.
    fn stay_in_place(&self, rows_before: usize) -> Vec<bool> {
        if self.modified.is_empty() {
            return Vec::new();
        }
        let removed: BTreeSet<_> = self.removed.iter().collect();
        let moves: BTreeMap<_, _> = self.previous.iter().zip(&self.modified).collect();
        let taken: BTreeSet<_> = self.added.iter().chain(&self.modified).collect();
        let mut free = (0..).filter(|at| !taken.contains(at));
        let (mut furthest, mut in_place) = (None, BTreeSet::new());
        let survivors = (0..rows_before).filter(|at| !removed.contains(at));
        let journeys: Vec<_> = survivors
            .map(|from| {
                (
                    from,
                    moves
                        .get(&from)
                        .map_or_else(|| free.next().unwrap(), |to| **to),
                )
            })
            .collect();
        for &(from, to) in &journeys {
            if from == to && furthest < Some(to) {
                in_place.insert(from);
            }
            furthest = furthest.max(Some(to));
        }
        let mut nearest = usize::MAX;
        for &(from, to) in journeys.iter().rev() {
            if nearest < to {
                in_place.remove(&from);
            }
            nearest = nearest.min(to);
        }
        self.previous
            .iter()
            .map(|from| in_place.contains(from))
            .collect()
    }
}

/// Rows in no order, with how often each occurs.
#[derive(Default)]
pub struct Bag(BTreeMap<Row, usize>);

impl Bag {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut bag = Self::default();
        rows.into_iter().for_each(|row| bag.put(row.clone()));
        bag
    }

    fn put(&mut self, row: Row) {
        *self.0.entry(row).or_default() += 1;
    }

    #[track_caller]
    fn take(&mut self, row: &Row, what: &str) {
        match self.0.remove(row) {
            None => panic!("{what} row that the replica does not hold: {row:?}"),
            Some(1) => {}
            Some(count) => drop(self.0.insert(row.clone(), count - 1)),
        }
    }

    #[track_caller]
    pub fn assert_within(&self, other: &Self, what: &str) {
        let stray = self
            .0
            .iter()
            .find(|(row, count)| other.0.get(*row) < Some(count));
        assert!(stray.is_none(), "{what}: {stray:?}");
    }
}

pub struct Replica {
    /// Finds a row by all its values, and so by its key where it shows one.
    by_value: Bag,
    by_position: Option<Vec<Row>>,
}

impl Replica {
    pub fn new(rows: &[Row], has_positions: bool) -> Self {
        Self {
            by_value: Bag::of(rows),
            by_position: has_positions.then(|| rows.to_vec()),
        }
    }

    pub fn apply(&mut self, delta: &Delta, key: Option<&[usize]>) {
        let bag = &mut self.by_value;
        delta
            .removed
            .iter()
            .for_each(|row| bag.take(row, "a removed"));
        if key.is_some() && !delta.shifts.is_empty() {
            let rows: Vec<_> = bag.0.keys().map(|row| delta.shifted(row, key)).collect();
            *bag = Bag::of(&rows);
        }
        delta.added.iter().for_each(|row| bag.put(row.clone()));
        delta
            .previous
            .iter()
            .for_each(|row| bag.take(&delta.shifted(row, key), "a previous"));
        delta.modified.iter().for_each(|row| bag.put(row.clone()));

        assert_eq!(
            delta.places.is_some(),
            self.by_position.is_some(),
            "positions are given"
        );
        let (Some(places), Some(rows)) = (&delta.places, &mut self.by_position) else {
            return;
        };
        let mut old: Vec<_> = rows.drain(..).map(Some).collect();
        let leaving = delta.removed.iter().chain(&delta.previous);
        for (&at, row) in places.removed.iter().chain(&places.previous).zip(leaving) {
            assert_eq!(
                old[at].take().as_ref(),
                Some(row),
                "the row that leaves position {at}"
            );
        }
        let mut staying = old.iter().flatten().map(|row| delta.shifted(row, key));
        let coming = delta.added.iter().chain(&delta.modified);
        let mut coming: Vec<_> = places
            .added
            .iter()
            .chain(&places.modified)
            .zip(coming)
            .collect();
        coming.sort_by_key(|(at, _)| **at);
        for (&at, row) in coming {
            rows.extend(staying.by_ref().take(at.saturating_sub(rows.len())));
            assert_eq!(
                rows.len(),
                at,
                "a position that repeats or lies past the end"
            );
            rows.push(row.clone());
        }
        rows.extend(staying);
    }

    pub fn assert_equals(&self, expected: &[Row]) {
        if let Some(rows) = &self.by_position {
            assert_same_rows(rows, expected, "the replica by position");
        }
        let expected = Bag::of(expected);
        if self.by_value.0 == expected.0 {
            return;
        }
        self.by_value
            .assert_within(&expected, "the replica has a row too many");
        expected.assert_within(&self.by_value, "the replica lacks a row");
    }
}
