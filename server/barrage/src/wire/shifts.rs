//! Shifts: ranges of row keys that move without changing the order of rows.

use super::row_set::RowSet;
use crate::error::{Result, invalid};

/// The keys from `first` to `last` move so that `first` becomes `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shift {
    pub first: u64,
    pub last: u64,
    pub to: u64,
}

impl Shift {
    pub fn moved(&self, key: u64) -> u64 {
        self.to + (key - self.first)
    }
}

/// Three row sets: the firsts, the lasts and the destinations. The shifts must ascend.
pub(crate) fn encode(shifts: &[Shift], out: &mut Vec<u8>) {
    let parts: [fn(&Shift) -> u64; 3] = [|it| it.first, |it| it.last, |it| it.to];
    for part in parts {
        shifts.iter().map(part).collect::<RowSet>().encode(out);
    }
}

pub(crate) fn decode(mut input: &[u8]) -> Result<Vec<Shift>> {
    let bytes = input.len() as u64;
    let firsts = RowSet::decode(&mut input)?;
    let lasts = RowSet::decode(&mut input)?;
    let destinations = RowSet::decode(&mut input)?;
    let count = firsts.len();
    if lasts.len() != count || destinations.len() != count {
        return Err(invalid!("the three row sets of the shifts differ in size"));
    }
    // Two shifts that cost no bytes of their own are adjacent and alike, and so are really one.
    if count > bytes {
        return Err(invalid!("{bytes} bytes claim to hold {count} shifts"));
    }
    let mut shifts: Vec<Shift> = Vec::new();
    for ((first, last), to) in firsts.iter().zip(lasts.iter()).zip(destinations.iter()) {
        let shift = Shift { first, last, to };
        let is_after = |before: &Shift| before.last < first && before.moved(before.last) < to;
        if last < first
            || shift.moved(last) > i64::MAX as u64
            || !shifts.last().is_none_or(is_after)
        {
            return Err(invalid!(
                "the shift of row keys {first} to {last} is backwards, overlaps another, or overflows"
            ));
        }
        shifts.push(shift);
    }
    Ok(shifts)
}
