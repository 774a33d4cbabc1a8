//! A table's columns, key and order.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_ipc::convert::{IpcSchemaEncoder, fb_to_schema};
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::packed::{Cells, FixedSlot, PackedRow, RowLayout, WIDEST_SLOT};
use super::{seal, unseal};
use crate::column::{CHUNK_ROWS, Shape};
use crate::error::{Error, Result, corrupt, invalid};
use crate::limits;
use crate::protocol::Tick;
use crate::value::{Collation, type_name};

/// For tables in which a write has to move bytes.
const SMALL_CHUNK_ROWS: u64 = 1 << 12;
const FIXED_BLOCK_BYTES: u64 = 16 << 20;

/// Names a column for as long as it exists, whatever it is called.
pub(crate) type ColumnId = u64;

/// All of a definition but its schema.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Structure {
    pub ids: Vec<ColumnId>,
    pub next_id: ColumnId,
    pub key: Vec<usize>,
    /// Each sort column, and whether it descends.
    pub order: Vec<(usize, bool)>,
    pub chunk_rows: u64,
    /// Whether null and NaN are key values like any other.
    pub nullable_key: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TableKind {
    Append,
    Keyed,
    Sorted,
}

pub(crate) struct Column {
    pub shape: Shape,
    /// Its nodes among those of a chunk.
    pub nodes: Range<usize>,
    /// The width of its values, if they are stored just as they are.
    pub plain_width: Option<usize>,
    pub collation: Option<Collation>,
    pub is_key: bool,
    pub takes_null: bool,
    /// Whether any value fills its slot of a packed row as it is, with nothing to check.
    pub takes_any_bytes: bool,
    /// Its slot in a packed row, if it takes any 8 bytes: most columns are such.
    pub word_slot: Option<FixedSlot>,
}

pub(crate) struct Definition {
    pub schema: SchemaRef,
    pub structure: Structure,
    pub kind: TableKind,
    pub columns: Vec<Column>,
    pub nodes: usize,
    pub layout: RowLayout,
    /// What rows sort by: the sort columns and then the rest of the key.
    sort: Vec<(usize, bool, Collation)>,
    /// Where the key lies in a packed row, if it is one cell of 8 bytes.
    key_word: Option<usize>,
    /// Whether keys are found through hints, rather than by their place in the order.
    pub is_indexed: bool,
    /// The tick it was stored in, or zero.
    pub born: Tick,
}

/// A change to the columns.
#[derive(Clone)]
pub(crate) enum Alteration {
    Add(Field),
    Drop(String),
    Rename(String, String),
    /// With the column's new metadata, if that is given.
    Cast(String, DataType, Option<HashMap<String, String>>),
}

impl Definition {
    pub fn declare(
        schema: SchemaRef,
        (key, nullable_key): (&[String], bool),
        order: &[(&str, bool)],
        chunk_rows: Option<u64>,
    ) -> Result<Self> {
        let index_of = |name: &str| column_index(&schema, name);
        let count = schema.fields().len() as u64;
        let structure = Structure {
            ids: (0..count).collect(),
            next_id: count,
            key: key
                .iter()
                .map(|name| index_of(name))
                .collect::<Result<_>>()?,
            order: (order
                .iter()
                .map(|&(name, descending)| Ok((index_of(name)?, descending))))
            .collect::<Result<_>>()?,
            chunk_rows: chunk_rows.unwrap_or(CHUNK_ROWS),
            nullable_key: nullable_key && !key.is_empty(),
        };
        let mut definition = Self::new(schema, structure)?;
        if chunk_rows.is_none() {
            definition.structure.chunk_rows = definition.best_chunk_rows();
        }
        Ok(definition)
    }

    fn best_chunk_rows(&self) -> u64 {
        let shapes = || self.columns.iter().map(|column| &column.shape);
        let moves_bytes = match self.kind {
            TableKind::Append => false,
            TableKind::Keyed => !shapes().all(Shape::overwrites_in_place),
            TableKind::Sorted => true,
        };
        let widest = shapes()
            .filter_map(Shape::cell_width)
            .max()
            .unwrap_or(0)
            .max(1) as u64;
        let most = if moves_bytes {
            SMALL_CHUNK_ROWS
        } else {
            CHUNK_ROWS
        };
        1 << (FIXED_BLOCK_BYTES / widest).clamp(4, most).ilog2()
    }

    pub fn new(schema: SchemaRef, structure: Structure) -> Result<Self> {
        let fields = schema.fields();
        if fields.len() > limits::COLUMNS {
            return Err(invalid!(
                "{} columns are past the limit of {}",
                fields.len(),
                limits::COLUMNS
            ));
        }
        if !(4..=CHUNK_ROWS).contains(&structure.chunk_rows) {
            return Err(invalid!("a chunk has from 4 to {CHUNK_ROWS} rows"));
        }
        let name_of = |&index: &usize| fields[index].name().as_str();
        let sorted_by: Vec<usize> = structure.order.iter().map(|&(index, _)| index).collect();
        require_distinct(
            fields.iter().map(|field| field.name().as_str()),
            "the schema",
        )?;
        require_distinct(structure.key.iter().map(name_of), "the key")?;
        require_distinct(sorted_by.iter().map(name_of), "order_by")?;

        let (mut columns, mut nodes) = (Vec::new(), 0);
        for (index, field) in fields.iter().enumerate() {
            let shape =
                Shape::of(field.data_type()).map_err(|e| e.within("column", field.name()))?;
            let is_key = structure.key.contains(&index);
            nodes += shape.nodes();
            let plain_width = shape.plain_width();
            let collation = Collation::of(field.data_type());
            let is_float_key = is_key && collation.is_some_and(Collation::is_float);
            columns.push(Column {
                nodes: nodes - shape.nodes()..nodes,
                shape,
                plain_width,
                collation,
                is_key,
                word_slot: None,
                takes_null: field.is_nullable() && (!is_key || structure.nullable_key),
                takes_any_bytes: !is_float_key
                    && plain_width.is_some_and(|width| (1..=WIDEST_SLOT).contains(&width)),
            });
        }
        // Arrow's C interface would cut such a name short.
        if let Some(field) = schema
            .flattened_fields()
            .iter()
            .find(|it| it.name().contains('\0'))
        {
            return Err(invalid!("the name {:?} has a NUL character", field.name()));
        }
        let kind = match (structure.key.is_empty(), sorted_by.is_empty()) {
            (true, true) => TableKind::Append,
            (false, true) => TableKind::Keyed,
            (_, false) => TableKind::Sorted,
        };
        let tie_breakers = structure
            .key
            .iter()
            .filter(|index| !sorted_by.contains(index));
        let sort = (structure
            .order
            .iter()
            .copied()
            .chain(tie_breakers.map(|&index| (index, false))))
        .filter(|_| kind == TableKind::Sorted)
        .map(|(index, descending)| match columns[index].collation {
            Some(collation) => Ok((index, descending, collation)),
            None => Err(
                invalid!("{} has no order", type_name(fields[index].data_type()))
                    .within("column", fields[index].name()),
            ),
        })
        .collect::<Result<_>>()?;
        let is_indexed = !structure.key.is_empty()
            && (kind == TableKind::Keyed || sorted_by.iter().any(|&index| !columns[index].is_key));
        let layout = RowLayout::new(columns.iter().map(|column| column.shape.cell_width()));
        for (index, column) in columns.iter_mut().enumerate() {
            let slot = layout.fixed_slot(index);
            column.word_slot = slot.filter(|slot| slot.width == 8 && column.takes_any_bytes);
        }
        let key_word = match structure.key[..] {
            [only] if !columns[only].takes_null => columns[only].word_slot.map(|slot| slot.at),
            _ => None,
        };
        Ok(Self {
            key_word,
            schema,
            structure,
            kind,
            columns,
            nodes,
            layout,
            sort,
            is_indexed,
            born: 0,
        })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut dictionaries = DictionaryTracker::new(false);
        let mut encoder = IpcSchemaEncoder::new().with_dictionary_tracker(&mut dictionaries);
        let bytes = seal(&(
            encoder.schema_to_fb(&self.schema).finished_data(),
            &self.structure,
        ))?;
        // Every reader will go by the stored form, so it must say all that was declared.
        match Self::decode(&bytes, 0) {
            Ok(stored) if stored.schema == self.schema => Ok(bytes),
            _ => Err(invalid!(
                "its schema has a type that Arrow's format cannot express"
            )),
        }
    }

    pub fn decode(bytes: &[u8], born: Tick) -> Result<Self> {
        let (schema, structure): (Vec<u8>, Structure) = unseal(bytes, "schema")?;
        let schema = arrow_ipc::root_as_schema(&schema);
        let schema = schema.map_err(|error| corrupt!("its schema cannot be read: {error}"))?;
        Ok(Self {
            born,
            ..Self::new(Arc::new(fb_to_schema(schema)), structure)?
        })
    }

    pub fn altered(&self, alteration: &Alteration) -> Result<Self> {
        let mut fields: Vec<FieldRef> = self.schema.fields().to_vec();
        let mut structure = self.structure.clone();
        match alteration {
            Alteration::Add(field) => {
                self.require_unused(field.name())?;
                fields.push(field.clone().with_nullable(true).into());
                structure.ids.push(structure.next_id);
                structure.next_id += 1;
            }
            Alteration::Drop(name) => {
                let index = self.index_of(name)?;
                if self.places_rows(index) {
                    let role = if self.columns[index].is_key {
                        "key"
                    } else {
                        "sort"
                    };
                    return Err(invalid!(
                        "column {name:?} is a {role} column, and cannot be dropped"
                    ));
                }
                fields.remove(index);
                structure.ids.remove(index);
                let sorted_by = structure.order.iter_mut().map(|(column, _)| column);
                for column in structure.key.iter_mut().chain(sorted_by) {
                    *column -= usize::from(*column > index);
                }
            }
            Alteration::Rename(old, new) => {
                let index = self.index_of(old)?;
                if old != new {
                    self.require_unused(new)?;
                }
                fields[index] = Field::clone(&fields[index]).with_name(new).into();
            }
            Alteration::Cast(name, data_type, metadata) => {
                let index = self.index_of(name)?;
                let mut field = Field::clone(&fields[index]).with_data_type(data_type.clone());
                if let Some(metadata) = metadata {
                    field.set_metadata(metadata.clone());
                } else if data_type != fields[index].data_type() {
                    // An extension type is tied to the type that stores it.
                    field
                        .metadata_mut()
                        .retain(|key, _| !key.starts_with("ARROW:extension:"));
                }
                fields[index] = field.into();
            }
        }
        Self::new(
            Schema::new_with_metadata(fields, self.schema.metadata().clone()).into(),
            structure,
        )
    }

    fn require_unused(&self, name: &str) -> Result<()> {
        match self.index_of(name) {
            Ok(_) => Err(invalid!("there is already a column {name:?}")),
            Err(_) => Ok(()),
        }
    }

    /// Whether the column is part of the key or the order.
    pub fn places_rows(&self, column: usize) -> bool {
        self.columns[column].is_key || self.sort.iter().any(|&(index, ..)| index == column)
    }

    #[inline]
    pub fn key(&self) -> &[usize] {
        &self.structure.key
    }

    #[inline]
    pub fn field(&self, column: usize) -> &Field {
        &self.schema.fields[column]
    }

    pub fn index_of(&self, name: &str) -> Result<usize> {
        column_index(&self.schema, name)
    }

    pub fn index_of_id(&self, id: ColumnId) -> Option<usize> {
        self.structure.ids.iter().position(|&it| it == id)
    }

    /// Names the column in an error.
    #[cold]
    pub fn blame(&self, column: usize, error: Error) -> Error {
        error.within("column", self.field(column).name())
    }

    #[inline(always)]
    pub fn hash_key(&self, row: &impl Cells, seed: u64, spill: &mut Vec<u8>) -> u32 {
        if let Some(word) = self.key_word.and_then(|at| row.word_at(at)) {
            return (xxh3_64_with_seed(word, seed) >> 32) as u32;
        }
        let chain = |hash, &column: &usize| {
            row.with_cell(column, spill, |cell| {
                xxh3_64_with_seed(cell.unwrap_or_default(), hash)
            })
        };
        (self.key().iter().fold(seed, chain) >> 32) as u32
    }

    #[inline(always)]
    pub fn same_key(&self, a: &impl Cells, b: PackedRow, spill: &mut Vec<u8>) -> bool {
        match self
            .key_word
            .and_then(|at| a.word_at(at).zip(b.word_at(at)))
        {
            Some((a, b)) => a == b,
            None => self.same_key_cells(a, b, spill),
        }
    }

    #[inline]
    fn same_key_cells(&self, a: &impl Cells, b: PackedRow, spill: &mut Vec<u8>) -> bool {
        match self.key() {
            &[only] => b.matches(only, a, spill),
            key => key.iter().all(|&column| b.matches(column, a, spill)),
        }
    }

    /// The order of a sorted table, by no more than its first `columns` sort columns.
    #[inline]
    pub fn compare(
        &self,
        a: &impl Cells,
        b: PackedRow,
        columns: usize,
        spill: &mut Vec<u8>,
    ) -> Ordering {
        let mut orderings =
            self.sort
                .iter()
                .take(columns)
                .map(|&(column, descending, collation)| {
                    a.with_cell(column, spill, |cell| {
                        collation.compare(cell, b.cell(column), descending)
                    })
                });
        orderings
            .find(|ordering| ordering.is_ne())
            .unwrap_or(Ordering::Equal)
    }
}

/// For `Definition::compare`.
pub(crate) const WHOLE_ORDER: usize = usize::MAX;

#[inline]
pub(crate) fn column_index(schema: &Schema, name: &str) -> Result<usize> {
    let found = schema
        .fields()
        .iter()
        .position(|field| field.name() == name);
    found.ok_or_else(|| unknown_column(schema, name))
}

#[cold]
fn unknown_column(schema: &Schema, name: &str) -> Error {
    const SHOWN: usize = 20;
    let names: Vec<_> = schema
        .fields()
        .iter()
        .take(SHOWN)
        .map(|field| field.name())
        .collect();
    let more = if schema.fields().len() > SHOWN {
        " and more"
    } else {
        ""
    };
    invalid!("unknown column {name:?}; the columns are {names:?}{more}")
}

pub(crate) fn require_distinct<'a>(
    mut names: impl Iterator<Item = &'a str>,
    place: &str,
) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(invalid!("column {name:?} is repeated in {place}")),
        None => Ok(()),
    }
}
