//! Sets of row keys or positions.
//!
//! On the wire a set is a list of distances, each from the number before. A positive one names a
//! key, and a negative one extends that key to a range. They come in commands, whose first byte is
//! `command << 3 | width`.

use std::ops::Range;

use crate::error::{Result, invalid, too_large};
use crate::limits::ROWS;

const ONE_VALUE: u8 = 1;
const I16_ARRAY: u8 = 2;
const I8_ARRAY: u8 = 3;
const END: u8 = 4;

/// The code of each width, and its bytes.
const WIDTHS: [(u8, usize); 4] = [(4, 1), (1, 2), (2, 4), (3, 8)];

/// A set of numbers from 0 to `i64::MAX`, as ascending ranges.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RowSet {
    ranges: Vec<Range<u64>>,
    len: u64,
}

impl RowSet {
    /// Adds a range.
    ///
    /// # Panics
    ///
    /// Unless it lies after every number in the set, and within 63 bits.
    pub fn push(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        assert!(self.hull().end <= range.start && range.end <= 1 << 63);
        self.len += range.end - range.start;
        match self.ranges.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.ranges.push(range),
        }
    }

    /// Its ranges, which neither touch nor are empty.
    pub fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    /// How many numbers it holds.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u64> {
        self.ranges.iter().cloned().flatten()
    }

    /// The least range that covers it.
    pub(crate) fn hull(&self) -> Range<u64> {
        let ends = self.ranges.first().zip(self.ranges.last());
        ends.map_or(0..0, |(first, last)| first.start..last.end)
    }

    pub(crate) fn contains(&self, number: u64) -> bool {
        let at = self.ranges.partition_point(|range| range.end <= number);
        self.ranges.get(at).is_some_and(|it| it.start <= number)
    }

    /// A function that counts the members below a number.
    pub(crate) fn ranks(&self) -> impl Fn(u64) -> u64 {
        let mut before = vec![0];
        for range in &self.ranges {
            before.push(before[before.len() - 1] + range.end - range.start);
        }
        move |number| {
            let at = self.ranges.partition_point(|range| range.end <= number);
            let range = self.ranges.get(at);
            before[at] + range.map_or(0, |range| number.saturating_sub(range.start))
        }
    }

    /// This set and some numbers that are not in it.
    pub(crate) fn with(&self, numbers: impl IntoIterator<Item = u64>) -> Self {
        let mut ranges = self.ranges.clone();
        ranges.extend(numbers.into_iter().map(|number| number..number + 1));
        ranges.sort_by_key(|range| range.start);
        ranges.into_iter().collect()
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (mut distances, mut last) = (Vec::with_capacity(self.ranges.len()), 0);
        for range in &self.ranges {
            distances.push((range.start - last) as i64);
            last = range.end - 1;
            if last > range.start {
                distances.push(-((last - range.start) as i64));
            }
        }
        for alike in distances.chunk_by(|a, b| width_of(*a) == width_of(*b)) {
            let (_, bytes) = width_of(alike[0]);
            if bytes > 2 || alike.len() < 3 {
                alike.iter().for_each(|&it| command(ONE_VALUE, it, out));
                continue;
            }
            let array = if bytes == 1 { I8_ARRAY } else { I16_ARRAY };
            command(array, alike.len() as i64, out);
            for distance in alike {
                out.extend_from_slice(&distance.to_le_bytes()[..bytes]);
            }
        }
        out.push(END << 3);
    }

    /// Reads one set off the front of `input`.
    pub(crate) fn decode(input: &mut &[u8]) -> Result<Self> {
        let (mut set, mut may_extend) = (Self::default(), false);
        loop {
            let first = read(input, 1)? as u8;
            let width = WIDTHS.iter().find(|(code, _)| *code == first & 7);
            let (count, bytes) = match (first >> 3, width) {
                (END, _) => return Ok(set),
                (ONE_VALUE, Some(&(_, bytes))) => (1, bytes),
                (I16_ARRAY, Some(&(_, bytes))) => (read(input, bytes)?, 2),
                (I8_ARRAY, Some(&(_, bytes))) => (read(input, bytes)?, 1),
                _ => return Err(invalid!("a row set has the unknown command {first:#04x}")),
            };
            // A negative count runs into the end of the input, like any that is too large.
            for _ in 0..count as u64 {
                let distance = read(input, bytes)?;
                set.step(distance, may_extend)?;
                may_extend = distance >= 0;
            }
        }
    }

    fn step(&mut self, distance: i64, may_extend: bool) -> Result<()> {
        let next = self.hull().end;
        let key = next.saturating_sub(1) + distance.unsigned_abs();
        if key > i64::MAX as u64 {
            return Err(invalid!("a row set has a key of more than 63 bits"));
        }
        if key < next || distance < 0 && !may_extend {
            return Err(invalid!(
                "a row set repeats a key, or has a range with no start"
            ));
        }
        self.push(if distance < 0 { next } else { key }..key + 1);
        if self.len > ROWS {
            let rows = self.len;
            return Err(too_large!(
                "a row set claims {rows} rows; the limit is {ROWS}"
            ));
        }
        Ok(())
    }
}

fn width_of(value: i64) -> (u8, usize) {
    let fits = |&(_, bytes): &(u8, usize)| matches!(value >> (8 * bytes - 1), 0 | -1);
    WIDTHS.into_iter().find(fits).unwrap_or(WIDTHS[3])
}

fn command(command: u8, value: i64, out: &mut Vec<u8>) {
    let (code, bytes) = width_of(value);
    out.push(command << 3 | code);
    out.extend_from_slice(&value.to_le_bytes()[..bytes]);
}

fn read(input: &mut &[u8], bytes: usize) -> Result<i64> {
    let value = input.split_off(..bytes);
    let value = value.ok_or_else(|| invalid!("a row set is cut short"))?;
    let mut word = [0; 8];
    word[8 - bytes..].copy_from_slice(value);
    Ok(i64::from_le_bytes(word) >> (64 - 8 * bytes))
}

impl From<Range<u64>> for RowSet {
    fn from(range: Range<u64>) -> Self {
        std::iter::once(range).collect()
    }
}

/// The ranges must ascend.
impl FromIterator<Range<u64>> for RowSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.push(range));
        set
    }
}

/// The numbers must ascend.
impl FromIterator<u64> for RowSet {
    fn from_iter<I: IntoIterator<Item = u64>>(numbers: I) -> Self {
        numbers.into_iter().map(|it| it..it + 1).collect()
    }
}
