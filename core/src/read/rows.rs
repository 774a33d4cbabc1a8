//! Rows with a schema: a snapshot's, or one part of an update.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use super::pin::Pin;
use super::reader::Placed;
use super::row::{AnyRow, Row};
use super::selection::Projection;
use crate::buffers::recycle;
use crate::catalog::packed::PackedRow;
use crate::error::{Result, corrupt, invalid};
use crate::fault::contain;
use crate::os::mapping::share;

/// Where some consecutive rows lie.
#[derive(Clone)]
pub(crate) enum Origin {
    /// One packed row, at this offset of its owner's bytes.
    Packed(usize),
    /// In a pinned version, from this position on.
    Stored(Arc<Pin>, u64),
}

#[derive(Clone)]
struct Piece {
    /// The rows in this piece and those before it.
    end: usize,
    origin: Origin,
}

/// Rows that never change. They hold whatever pins they need.
#[derive(Clone)]
pub struct Rows {
    projection: Projection,
    pieces: Vec<Piece>,
    packed: Vec<u8>,
}

impl Rows {
    pub(crate) fn new(projection: Projection) -> Self {
        Self {
            projection,
            pieces: Vec::new(),
            packed: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        recycle(&mut self.pieces);
        recycle(&mut self.packed);
    }

    #[inline]
    pub(crate) fn push_packed(&mut self, row: PackedRow) {
        self.adopt_packed(self.packed.len());
        self.packed.extend_from_slice(row.bytes);
    }

    /// The bytes of the packed rows, for `adopt_packed`.
    #[inline]
    pub(crate) fn packed_mut(&mut self) -> &mut Vec<u8> {
        &mut self.packed
    }

    /// Adds a packed row that lies among those bytes already.
    #[inline]
    pub(crate) fn adopt_packed(&mut self, offset: usize) {
        self.pieces.push(Piece {
            end: self.len() + 1,
            origin: Origin::Packed(offset),
        });
    }

    pub(crate) fn push_stored(&mut self, pin: &Arc<Pin>, positions: Range<u64>) {
        if !positions.is_empty() {
            let end = self.len() + (positions.end - positions.start) as usize;
            self.pieces.push(Piece {
                end,
                origin: Origin::Stored(pin.clone(), positions.start),
            });
        }
    }

    pub(crate) fn pins(&self) -> impl Iterator<Item = &Arc<Pin>> {
        self.pieces.iter().filter_map(|piece| match &piece.origin {
            Origin::Stored(pin, _) => Some(pin),
            Origin::Packed(_) => None,
        })
    }

    /// How many rows there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.end)
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Their columns.
    #[inline]
    pub fn schema(&self) -> &SchemaRef {
        self.projection.schema()
    }

    /// The row at `index`.
    #[inline]
    pub fn row(&self, index: usize) -> Result<Row<'_>> {
        if index >= self.len() {
            return Err(invalid!(
                "there is no row {index} among {} rows",
                self.len()
            ));
        }
        self.locate(index, &mut None)
    }

    /// The rows in order. Only a damaged file makes one an error.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<Row<'_>>> {
        let mut near = None;
        (0..self.len()).map(move |index| self.locate(index, &mut near))
    }

    /// `near` remembers the piece and the chunk of the row before.
    #[inline]
    fn locate<'a>(
        &'a self,
        index: usize,
        near: &mut Option<(usize, Placed<'a>)>,
    ) -> Result<Row<'a>> {
        let at = match self.pieces.len() == self.len() {
            true => index,
            false => self.pieces.partition_point(|piece| piece.end <= index),
        };
        let cells = match &self.pieces[at].origin {
            Origin::Packed(offset) => AnyRow::Packed(contain(|| Ok(self.packed_at(*offset)))?),
            Origin::Stored(pin, first) => contain(|| {
                let position = first + (index - self.start_of(at)) as u64;
                let known = near.filter(|(piece, placed)| *piece == at && position < placed.end());
                let (_, placed) =
                    near.insert(known.unwrap_or_else(|| (at, pin.reader().chunk_at(position))));
                Ok(AnyRow::Stored(placed.row(&pin.definition, position)))
            })?,
        };
        Ok(Row {
            projection: &self.projection,
            cells,
        })
    }

    #[inline]
    fn start_of(&self, piece: usize) -> usize {
        piece
            .checked_sub(1)
            .map_or(0, |before| self.pieces[before].end)
    }

    #[inline]
    fn packed_at(&self, offset: usize) -> PackedRow<'_> {
        self.projection
            .definition
            .layout
            .row(&self.packed[offset..])
    }

    /// The rows as Arrow, in batches that are not empty.
    ///
    /// For a snapshot or a large append, the buffers point into shared memory, and each keeps its
    /// version pinned for as long as it lives. The rows of a small update are copied.
    pub fn batches(&self) -> Result<Vec<RecordBatch>> {
        contain(|| {
            let (mut batches, mut packed) = (Vec::new(), Vec::new());
            for (at, piece) in self.pieces.iter().enumerate() {
                match &piece.origin {
                    Origin::Packed(offset) => packed.push(self.packed_at(*offset)),
                    Origin::Stored(pin, first) => {
                        self.build(&std::mem::take(&mut packed), &mut batches)?;
                        let len = (piece.end - self.start_of(at)) as u64;
                        self.export(pin, *first..first + len, &mut batches)?;
                    }
                }
            }
            self.build(&packed, &mut batches)?;
            Ok(batches)
        })
    }

    fn export(
        &self,
        pin: &Arc<Pin>,
        positions: Range<u64>,
        batches: &mut Vec<RecordBatch>,
    ) -> Result<()> {
        let reader = pin.reader();
        let buffer = |offset, len| share(pin, offset, len);
        for (placed, positions) in reader.chunks(positions) {
            let array = |column| reader.array(&placed, &positions, column, &buffer);
            let arrays = self
                .projection
                .columns()
                .map(array)
                .collect::<Result<_>>()?;
            batches.push(self.batch(arrays, (positions.end - positions.start) as usize)?);
        }
        Ok(())
    }

    fn build(&self, mut rows: &[PackedRow], batches: &mut Vec<RecordBatch>) -> Result<()> {
        while !rows.is_empty() {
            // A column may fit fewer rows than it is given.
            let (mut arrays, mut len) = (Vec::new(), rows.len());
            for column in self.projection.columns() {
                let shape = &self.projection.definition.columns[column].shape;
                let array = shape.array_of_cells(rows[..len].iter().map(|row| row.cell(column)))?;
                len = array.len();
                arrays.push(array);
            }
            for array in arrays.iter_mut().filter(|array| array.len() > len) {
                *array = array.slice(0, len);
            }
            batches.push(self.batch(arrays, len)?);
            rows = &rows[len..];
        }
        Ok(())
    }

    fn batch(&self, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema().clone(), arrays, &options)
            .map_err(|error| corrupt!("the table's file is damaged: {error}"))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 10;
        write!(formatter, "{} rows ", self.len())?;
        let mut list = formatter.debug_list();
        list.entries(self.iter().take(SHOWN).flatten());
        if self.len() > SHOWN {
            list.finish_non_exhaustive()
        } else {
            list.finish()
        }
    }
}
