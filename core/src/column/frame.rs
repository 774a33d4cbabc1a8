//! The framing of a child's cell within a nested cell.

use super::{Shape, Source};
use crate::error::corrupt;
use crate::{Error, Result};

/// Appends the framed cell of `row`.
pub(super) fn append(shape: &Shape, source: &impl Source, row: usize, out: &mut Vec<u8>) {
    let header = out.len();
    out.extend_from_slice(&[0; 4]);
    if shape.append_cell(source, row, out) {
        let len = (out.len() - header - 4) as u32;
        out[header..header + 4].copy_from_slice(&(len + 1).to_le_bytes());
    }
}

/// Takes one framed cell off the front of `rest`.
pub(super) fn take<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    let (header, tail) = rest.split_first_chunk().ok_or_else(malformed)?;
    *rest = tail;
    match u32::from_le_bytes(*header).checked_sub(1) {
        Some(len) => rest
            .split_off(..len as usize)
            .map(Some)
            .ok_or_else(malformed),
        None => Ok(None),
    }
}

/// Checks that nothing follows the last child.
pub(super) fn finish(rest: &[u8]) -> Result<()> {
    if rest.is_empty() {
        Ok(())
    } else {
        Err(malformed())
    }
}

#[cold]
pub(super) fn malformed() -> Error {
    corrupt!("a stored value does not match its column's type")
}
