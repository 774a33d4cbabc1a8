//! The identity of a table.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, invalid};

/// Differs each time a name is created again. Whoever saves a version saves this with it.
///
/// It prints as, and parses from, 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableId(pub(crate) u128);

impl fmt::Display for TableId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

impl fmt::Debug for TableId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "TableId({self})")
    }
}

impl FromStr for TableId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let id = u128::from_str_radix(text, 16)
            .ok()
            .filter(|_| text.len() == 32);
        id.map(Self)
            .ok_or_else(|| invalid!("{text:?} is not a table id, which has 32 hexadecimal digits"))
    }
}
