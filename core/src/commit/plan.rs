//! From writes to their net effect on each key.

use hashbrown::HashTable;

use super::draft::Draft;
use super::patch::Patch;
use super::staged::{Write, WriteKind, null_refused};
use crate::buffers::recycle;
use crate::catalog::definition::{Definition, TableKind};
use crate::catalog::packed::PackedRow;
use crate::error::{Error, Result, invalid};
use crate::limits;
use crate::os::mapping::{WordExt, prefetch};
use crate::read::reader::{Reader, StoredRow};
use crate::read::search::hints;
use crate::record::Fate;
use crate::value::decode;

/// Keys are looked up this many at a time, so that their cache misses overlap.
const GROUP: usize = 32;

/// What happens to one row. Rows are offsets of packed rows.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub hash: u32,
    /// Any row with the key.
    key: usize,
    /// The row as it is, and its position.
    pub old: Option<(usize, u64)>,
    pub new: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(super) changes: Vec<Change>,
    by_key: HashTable<u32>,
    pub(super) patches: Vec<Patch>,
    /// Changes, by index, that remove a row, and that add one.
    pub(super) leaving: Vec<usize>,
    pub(super) arriving: Vec<usize>,
}

impl Plan {
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        recycle(&mut self.changes);
        recycle(&mut self.patches);
        recycle(&mut self.leaving);
        recycle(&mut self.arriving);
        // Clearing costs its capacity, so a large one is not kept.
        if self.by_key.capacity() > 1 << 14 {
            self.by_key = HashTable::new();
        }
    }
}

/// The table's own hash is 32 bits, and `HashTable` looks at both ends of 64.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Draft<'_, '_> {
    #[inline]
    pub(super) fn hash_seed(&self) -> u64 {
        self.space.table.control().identity.hash_seed.get()
    }

    /// Applies writes to a keyed or sorted table. With `replacing`, all other rows go.
    #[inline(never)]
    pub(super) fn write_rows(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        (writes, bytes): (&[Write], &mut Vec<u8>),
        replacing: bool,
    ) -> Result<()> {
        plan.clear();
        if definition.key().is_empty() {
            let change = |write: &Write| Change {
                hash: 0,
                key: write.row,
                old: None,
                new: Some(write.row),
            };
            plan.changes.extend(writes.iter().map(change));
        } else {
            self.fold(definition, plan, writes, bytes, replacing)?;
        }
        if replacing {
            let mut mentioned = vec![false; self.root.rows as usize];
            for (_, position) in plan.changes.iter().filter_map(|change| change.old) {
                mentioned[position as usize] = true;
            }
            let rows = (0..).zip(self.reader(definition).rows(0..self.root.rows));
            for (position, row) in rows.filter(|&(position, _)| !mentioned[position as usize]) {
                self.plan_removal(plan, &row, position, bytes);
            }
        }
        self.carry_out(definition, plan, bytes, Fate::Removed)
    }

    pub(super) fn plan_removal(
        &mut self,
        plan: &mut Plan,
        row: &StoredRow,
        position: u64,
        bytes: &mut Vec<u8>,
    ) {
        let (seed, spill) = (self.hash_seed(), &mut self.buffers.spill);
        let (old, hash) = (
            row.definition.layout.pack(row, bytes, spill),
            row.definition.hash_key(row, seed, spill),
        );
        plan.changes.push(Change {
            hash,
            key: old,
            old: Some((old, position)),
            new: None,
        });
    }

    #[inline]
    fn fold(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        writes: &[Write],
        bytes: &mut Vec<u8>,
        replacing: bool,
    ) -> Result<()> {
        let (reader, layout, seed) = (
            self.reader(definition),
            &definition.layout,
            self.hash_seed(),
        );
        let Plan {
            changes, by_key, ..
        } = plan;
        if writes.len() > 1 {
            by_key.clear();
            by_key.reserve(writes.len(), |_| 0);
        }
        let mut hashes = [0; GROUP];
        for group in writes.chunks(GROUP) {
            let spill = &mut self.buffers.spill;
            for (hash, write) in hashes.iter_mut().zip(group) {
                *hash = definition.hash_key(&layout.row(&bytes[write.row..]), seed, spill);
            }
            let guesses = (group.len() > 1)
                .then(|| guess_rows(reader, self.root.index, &hashes[..group.len()]));
            for (at, (&hash, &write)) in hashes.iter().zip(group).enumerate() {
                let key = layout.row(&bytes[write.row..]);
                let mut index = changes.len();
                if writes.len() > 1 {
                    let same = |&other: &u32| {
                        let other = &changes[other as usize];
                        other.hash == hash
                            && definition.same_key(&layout.row(&bytes[other.key..]), key, spill)
                    };
                    let entry = by_key.entry(widen(hash), same, |&other| {
                        widen(changes[other as usize].hash)
                    });
                    index = *entry.or_insert(index as u32).get() as usize;
                }
                if index == changes.len() {
                    let guess = guesses.as_ref().and_then(|guesses| guesses[at]);
                    let guess = guess.filter(|(row, _)| definition.same_key(row, key, spill));
                    let old = guess
                        .or_else(|| reader.find(&self.root, key, hash, spill))
                        .map(|(row, position)| {
                            let old = layout.pack(&row, bytes, spill);
                            (
                                old,
                                position.unwrap_or_else(|| {
                                    reader.position_of(layout.row(&bytes[old..]), spill)
                                }),
                            )
                        });
                    let new = old.filter(|_| !replacing).map(|(row, _)| row);
                    changes.push(Change {
                        hash,
                        key: write.row,
                        old,
                        new,
                    });
                }
                changes[index].new = after(definition, changes[index].new, write, bytes)?;
            }
        }
        Ok(())
    }

    /// Makes the planned changes, as one step. Rows that go meet `fate`.
    #[inline]
    pub(super) fn carry_out(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        bytes: &mut Vec<u8>,
        fate: Fate,
    ) -> Result<()> {
        let row = |offset: usize| definition.layout.row(&bytes[offset..]);
        self.begin_step();
        plan.changes
            .retain(|change| match (change.old, change.new) {
                (Some((old, _)), Some(new)) if row(old).same_as(row(new)) => false,
                (_, Some(new)) => {
                    self.wrote_rows = true;
                    self.note_time_of(row(new));
                    true
                }
                (old, None) => old.is_some(),
            });
        match definition.kind {
            TableKind::Sorted => self.change_sorted(definition, plan, bytes, fate)?,
            _ => self.change_keyed(definition, plan, bytes, fate)?,
        }
        if definition.is_indexed && self.root.rows > limits::KEYED_ROWS {
            let limit = limits::KEYED_ROWS;
            return Err(Error::OutOfSpace(format!(
                "a keyed table holds at most {limit} rows"
            )));
        }
        plan.clear();
        Ok(())
    }
}

/// The likeliest row for each hash, with its position. Their cells start loading meanwhile.
fn guess_rows<'a>(
    reader: Reader<'a>,
    index: u64,
    hashes: &[u32],
) -> [Option<(StoredRow<'a>, Option<u64>)>; GROUP] {
    let mut guesses = [None; GROUP];
    let Some(hints) = hints(reader.memory, index) else {
        return guesses;
    };
    hashes
        .iter()
        .for_each(|&hash| prefetch(&hints.0[hints.home(hash)]));
    if reader.definition.kind == TableKind::Keyed {
        for (guess, &hash) in guesses.iter_mut().zip(hashes) {
            if let Some(position) = hints.candidates(hash).next().filter(|&it| it < reader.rows) {
                guess
                    .insert((reader.row(position), Some(position)))
                    .0
                    .prefetch(false);
            }
        }
    }
    guesses
}

/// A key's row after a write.
#[inline(always)]
pub(super) fn after(
    definition: &Definition,
    before: Option<usize>,
    write: Write,
    bytes: &mut Vec<u8>,
) -> Result<Option<usize>> {
    let (layout, mut columns) = (&definition.layout, 0..definition.columns.len());
    match (write.kind, before) {
        (WriteKind::Delete, _) => Ok(None),
        (WriteKind::Append, Some(_)) => {
            Err(key_exists(definition, layout.row(&bytes[write.row..])))
        }
        _ if write.is_whole => Ok(Some(write.row)),
        (_, Some(before)) => {
            let merged = layout.begin(bytes);
            for column in columns {
                let from = if write.gives(column, definition, bytes) {
                    write.row
                } else {
                    before
                };
                layout.copy_cell(bytes, merged, column, from);
            }
            Ok(Some(merged))
        }
        (_, None) => {
            let lacks = |&column: &usize| {
                !definition.columns[column].takes_null && !write.gives(column, definition, bytes)
            };
            columns.find(lacks).map_or(Ok(Some(write.row)), |column| {
                Err(null_refused(definition, column))
            })
        }
    }
}

#[cold]
fn key_exists(definition: &Definition, row: PackedRow) -> Error {
    let values = definition.key().iter().filter_map(|&column| {
        let field = definition.field(column);
        Some(format!(
            "{} = {}",
            field.name(),
            decode(row.cell(column), field.data_type()).ok()?
        ))
    });
    invalid!(
        "the key {} already exists; use upsert to change its row",
        values.collect::<Vec<_>>().join(", ")
    )
}
