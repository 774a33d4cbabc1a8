//! Packed rows: the form in which rows wait in a transaction and travel through the ring.
//!
//! ```text
//! | length: u32, if any cell varies | a bit for each non-null cell | slots | varying cells |
//! ```
//!
//! A slot is the cell itself, or the `u32` start and length of a cell that varies in size.

use std::ops::Range;

/// Wider cells are treated as varying, so that a null takes little room.
pub(crate) const WIDEST_SLOT: usize = 32;

/// A row whose cells can be read, wherever it lies.
pub(crate) trait Cells {
    /// For `RowLayout::pack_words`: the cells that are quick to find.
    #[inline(always)]
    fn words(&self) -> impl Iterator<Item = Option<[u8; 8]>> {
        std::iter::empty()
    }

    /// The 8 bytes from `at` on, if it is a packed row.
    #[inline(always)]
    fn word_at(&self, _at: usize) -> Option<&[u8; 8]> {
        None
    }

    /// `spill` is room for a cell that has to be put together.
    fn with_cell<T>(
        &self,
        column: usize,
        spill: &mut Vec<u8>,
        read: impl FnOnce(Option<&[u8]>) -> T,
    ) -> T;
}

#[derive(Clone, Copy)]
struct Slot {
    at: usize,
    width: usize,
    varies: bool,
}

/// Where a column of fixed width lies in every row, for loops over many.
#[derive(Clone, Copy)]
pub(crate) struct FixedSlot {
    pub at: usize,
    pub width: usize,
    flag_at: usize,
    flag: u8,
}

impl FixedSlot {
    /// The cell of the row at the start of `row`.
    #[inline(always)]
    pub fn get(self, row: &[u8]) -> Option<&[u8]> {
        match row[self.flag_at] & self.flag {
            0 => None,
            _ => Some(&row[self.at..][..self.width]),
        }
    }

    /// As `get`, for a slot of 8 bytes. `None` also if the row is cut short.
    #[inline(always)]
    pub fn word(self, row: &[u8]) -> Option<&[u8; 8]> {
        match row.get(self.flag_at)? & self.flag {
            0 => None,
            _ => row.get(self.at..)?.first_chunk(),
        }
    }

    #[inline(always)]
    pub fn set(self, row: &mut [u8], cell: &[u8]) {
        row[self.flag_at] |= self.flag;
        row[self.at..][..self.width].copy_from_slice(cell);
    }

    /// Compiles `work`, which must be inlined, apart for the commonest width. A cell is then copied
    /// or compared without a call.
    #[inline(always)]
    pub fn by_width<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self.width {
            8 => work(Self { width: 8, ..self }),
            _ => work(self),
        }
    }
}

pub(crate) struct RowLayout {
    slots: Vec<Slot>,
    bits_at: usize,
    /// If every cell is 8 bytes: a row of zeroes, none of them null.
    all_words: Option<Vec<u8>>,
    /// The length of a row without its varying cells. Never zero.
    pub fixed_bytes: usize,
}

impl RowLayout {
    pub fn new(widths: impl ExactSizeIterator<Item = Option<usize>> + Clone) -> Self {
        let widths = widths.map(|width| width.filter(|&width| width <= WIDEST_SLOT));
        let bits_at = if widths.clone().all(|width| width.is_some()) {
            0
        } else {
            4
        };
        let mut end = bits_at + widths.len().div_ceil(8).max(1);
        let count = widths.len();
        let flags = (0..count)
            .step_by(8)
            .map(|first| ((1u16 << (count - first).min(8)) - 1) as u8);
        let all_words = (count > 0 && widths.clone().all(|width| width == Some(8)))
            .then(|| flags.chain(std::iter::repeat_n(0, 8 * count)).collect());
        let slots = widths
            .map(|width| {
                let slot = Slot {
                    at: end,
                    width: width.unwrap_or(8),
                    varies: width.is_none(),
                };
                end += slot.width;
                slot
            })
            .collect();
        Self {
            slots,
            bits_at,
            all_words,
            fixed_bytes: end,
        }
    }

    /// Whether all rows have one length.
    #[inline(always)]
    pub fn is_fixed(&self) -> bool {
        self.bits_at == 0
    }

    #[inline(always)]
    pub fn fixed_slot(&self, column: usize) -> Option<FixedSlot> {
        let Slot { at, width, varies } = self.slots[column];
        let (flag_at, flag) = (self.bits_at + column / 8, 1 << (column % 8));
        (!varies).then_some(FixedSlot {
            at,
            width,
            flag_at,
            flag,
        })
    }

    /// The row at the start of `bytes`.
    #[inline(always)]
    pub fn row<'a>(&'a self, bytes: &'a [u8]) -> PackedRow<'a> {
        let len = if self.bits_at == 0 {
            self.fixed_bytes
        } else {
            read_u32(bytes, 0)
        };
        PackedRow {
            layout: self,
            bytes: &bytes[..len],
        }
    }

    /// Starts a row of nulls at the end of `buffer`. Its cells can be set while it is the last.
    #[inline(always)]
    pub fn begin(&self, buffer: &mut Vec<u8>) -> usize {
        let start = buffer.len();
        buffer.resize(start + self.fixed_bytes, 0);
        if self.bits_at > 0 {
            write_u32(buffer, start, self.fixed_bytes);
        }
        start
    }

    #[inline(always)]
    pub fn set(&self, buffer: &mut Vec<u8>, start: usize, column: usize, cell: Option<&[u8]>) {
        let (slot, flags) = (self.slots[column], start + self.bits_at + column / 8);
        let Some(cell) = cell else {
            buffer[flags] &= !(1 << (column % 8));
            buffer[start + slot.at..][..slot.width].fill(0);
            return;
        };
        buffer[flags] |= 1 << (column % 8);
        if slot.varies {
            buffer.extend_from_slice(cell);
            Self::point_at_end(buffer, start, slot, cell.len());
        } else if slot.width == 8 {
            buffer[start + slot.at..][..8].copy_from_slice(cell);
        } else {
            buffer[start + slot.at..][..slot.width].copy_from_slice(cell);
        }
    }

    /// Sets a cell that is still null from an earlier row of the same buffer.
    #[inline]
    pub fn copy_cell(&self, buffer: &mut Vec<u8>, start: usize, column: usize, from: usize) {
        let Some(cell) = self.row(&buffer[from..]).span(column) else {
            return;
        };
        let (slot, cell) = (self.slots[column], from + cell.start..from + cell.end);
        buffer[start + self.bits_at + column / 8] |= 1 << (column % 8);
        if slot.varies {
            buffer.extend_from_within(cell.clone());
            Self::point_at_end(buffer, start, slot, cell.len());
        } else {
            buffer.copy_within(cell, start + slot.at);
        }
    }

    #[inline]
    fn point_at_end(buffer: &mut [u8], start: usize, slot: Slot, len: usize) {
        let row = &mut buffer[start..];
        write_u32(row, slot.at, row.len() - len);
        write_u32(row, slot.at + 4, len);
        write_u32(row, 0, row.len());
    }

    /// Appends a row of 8-byte cells, none of them null, if that is what the layout holds and
    /// `words` yields. The commonest rows are of this kind.
    #[inline(always)]
    pub fn pack_words(
        &self,
        mut words: impl Iterator<Item = Option<[u8; 8]>>,
        buffer: &mut Vec<u8>,
    ) -> Option<usize> {
        let (zeroes, start) = (self.all_words.as_ref()?, buffer.len());
        buffer.extend_from_slice(zeroes);
        for slot in buffer[start + self.slots[0].at..].as_chunks_mut().0 {
            let Some(word) = words.next().flatten() else {
                buffer.truncate(start);
                return None;
            };
            *slot = word;
        }
        Some(start)
    }

    /// Appends a copy of `row` to `buffer`, and returns where it starts.
    #[inline(always)]
    pub fn pack(&self, row: &impl Cells, buffer: &mut Vec<u8>, spill: &mut Vec<u8>) -> usize {
        if let Some(start) = self.pack_words(row.words(), buffer) {
            return start;
        }
        let start = self.begin(buffer);
        for column in 0..self.slots.len() {
            row.with_cell(column, spill, |cell| self.set(buffer, start, column, cell));
        }
        start
    }
}

#[derive(Clone, Copy)]
pub(crate) struct PackedRow<'a> {
    layout: &'a RowLayout,
    pub bytes: &'a [u8],
}

impl<'a> PackedRow<'a> {
    #[inline(always)]
    fn span(self, column: usize) -> Option<Range<usize>> {
        let slot = self.layout.slots[column];
        if self.bytes[self.layout.bits_at + column / 8] & (1 << (column % 8)) == 0 {
            return None;
        }
        let (at, len) = match slot.varies {
            true => (
                read_u32(self.bytes, slot.at),
                read_u32(self.bytes, slot.at + 4),
            ),
            false => (slot.at, slot.width),
        };
        Some(at..at + len)
    }

    #[inline(always)]
    pub fn cell(self, column: usize) -> Option<&'a [u8]> {
        self.span(column).map(|span| &self.bytes[span])
    }

    #[inline(always)]
    pub fn matches(self, column: usize, other: &impl Cells, spill: &mut Vec<u8>) -> bool {
        other.with_cell(column, spill, |cell| same_cell(cell, self.cell(column)))
    }

    #[inline(always)]
    pub fn same_in(self, other: PackedRow, column: usize) -> bool {
        same_cell(self.cell(column), other.cell(column))
    }

    #[inline]
    pub fn same_as(self, other: PackedRow) -> bool {
        if self.layout.bits_at == 0 {
            // With no cell that varies, equal rows are equal bytes.
            return self.bytes == other.bytes;
        }
        (0..self.layout.slots.len())
            .rev()
            .all(|column| self.same_in(other, column))
    }
}

impl Cells for PackedRow<'_> {
    #[inline(always)]
    fn word_at(&self, at: usize) -> Option<&[u8; 8]> {
        self.bytes.get(at..)?.first_chunk()
    }
    #[inline(always)]
    fn with_cell<T>(
        &self,
        column: usize,
        _: &mut Vec<u8>,
        read: impl FnOnce(Option<&[u8]>) -> T,
    ) -> T {
        read(self.cell(column))
    }
}

/// Spares the commonest width a call to `memcmp`.
#[inline(always)]
pub(crate) fn same_cell(a: Option<&[u8]>, b: Option<&[u8]>) -> bool {
    match (
        a.and_then(<[u8]>::as_array::<8>),
        b.and_then(<[u8]>::as_array::<8>),
    ) {
        (Some(a), Some(b)) => a == b,
        _ => a == b,
    }
}

#[inline(always)]
fn read_u32(bytes: &[u8], at: usize) -> usize {
    let mut word = [0; 4];
    word.copy_from_slice(&bytes[at..at + 4]);
    u32::from_le_bytes(word) as usize
}

#[inline(always)]
fn write_u32(bytes: &mut [u8], at: usize, value: usize) {
    bytes[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
}

/// The value of an integer cell of up to 16 bytes.
#[inline]
pub(crate) fn integer(cell: &[u8], signed: bool) -> i128 {
    let negative = signed && cell.last().is_some_and(|&byte| byte >= 0x80);
    let mut bytes = [if negative { 0xFF } else { 0 }; 16];
    bytes[..cell.len()].copy_from_slice(cell);
    i128::from_le_bytes(bytes)
}
