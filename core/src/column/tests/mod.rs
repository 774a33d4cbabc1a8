//! Columns are checked against arrays that Arrow built, read through Arrow's own accessors.

mod arrays;
mod dictionaries;
mod edges;
mod oracle;
mod round_trips;

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_schema::DataType;

use super::memory::Memory;
use super::{Fit, Input, Lane, Scratch, Shape, Source};

/// A column with all that its operations need.
struct Column {
    shape: Shape,
    memory: Memory,
    scratch: Scratch,
}

impl Column {
    fn new(data_type: &DataType) -> Self {
        let shape = Shape::of(data_type).unwrap();
        Self {
            memory: Memory::new(&shape),
            shape,
            scratch: Scratch::default(),
        }
    }

    fn of(array: &dyn Array) -> Self {
        let mut column = Self::new(array.data_type());
        assert_eq!(column.append(array, 0..array.len()), Fit::Done);
        column
    }

    fn len(&self) -> usize {
        self.memory.len(0)
    }

    fn push(&mut self, cell: Option<&[u8]>) -> Fit {
        self.shape
            .push(&mut self.memory, cell, &mut self.scratch)
            .unwrap()
    }

    fn append(&mut self, array: &dyn Array, rows: Range<usize>) -> Fit {
        let input = Input::new(array);
        self.shape
            .extend(&mut self.memory, &input, rows, &mut self.scratch)
            .unwrap()
    }

    fn extend(&mut self, from: &Self, rows: Range<usize>) -> Fit {
        self.shape
            .extend(&mut self.memory, &from.memory, rows, &mut self.scratch)
            .unwrap()
    }

    fn overwrite(&mut self, row: usize, cell: Option<&[u8]>) -> Fit {
        self.shape
            .overwrite(&mut self.memory, row, cell, &mut self.scratch)
            .unwrap()
    }

    fn truncate(&mut self, len: usize) {
        self.shape.truncate(&mut self.memory, len).unwrap();
    }

    fn rewritten(&self) -> Self {
        let mut column = Self::new(&self.shape.data_type);
        assert_eq!(column.extend(self, 0..self.len()), Fit::Done);
        column
    }

    fn cells(&self) -> Vec<oracle::Cell> {
        let mut spill = Vec::new();
        let cell = |row| {
            self.shape
                .cell(&self.memory, row, &mut spill)
                .map(<[u8]>::to_vec)
        };
        (0..self.len()).map(cell).collect()
    }

    fn try_array(&self) -> crate::Result<ArrayRef> {
        self.shape.array(&self.memory, &|node, lane: Lane, bytes| {
            let mut copy = MutableBuffer::new(bytes);
            copy.extend_from_slice(&self.memory.buffer(node, lane)[..bytes]);
            Buffer::from(copy)
        })
    }

    /// The column as an array that has passed Arrow's full validation.
    fn array(&self) -> ArrayRef {
        let array = self.try_array().unwrap();
        array.to_data().validate_full().unwrap();
        assert_eq!(array.data_type(), &self.shape.data_type);
        array
    }
}
