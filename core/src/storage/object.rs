//! The header that everything with a lifetime starts with.

use zerocopy::FromBytes;

use super::Offset;
use crate::error::corrupt;
use crate::fault::raise;
use crate::os::mapping::{Mapping, Word, WordExt};

/// An object is visible from the tick it is `born` in, up to but not in the one it `died` in.
/// Readers look at `born` alone.
#[derive(FromBytes)]
#[repr(C)]
pub(crate) struct Object {
    /// The next object in whichever list this one is on. In a current root, node or chunk, which
    /// is on none, its twin.
    pub link: Word,
    pub born: Word,
    pub died: Word,
    /// Its length in bytes, or `BLOCK`.
    pub size: Word,
}
pub(crate) const OBJECT_BYTES: u64 = size_of::<Object>() as u64;
const _: () = assert!(OBJECT_BYTES == 32);

/// The `size` of a block, whose bytes are an allocation of their own.
pub(crate) const BLOCK: u64 = u64::MAX;

/// The bytes after the header of the object at `offset`. Empty if there is none.
pub(crate) fn payload(memory: &Mapping, offset: Offset) -> &[u8] {
    if offset == 0 {
        return &[];
    }
    let size = memory.get::<Object>(offset).size.get();
    memory.bytes(
        offset + OBJECT_BYTES,
        size.wrapping_sub(OBJECT_BYTES) as usize,
    )
}

/// The objects of a list.
pub(crate) fn list(memory: &Mapping, first: Offset) -> impl Iterator<Item = Offset> {
    let present = |offset: Offset| (offset != 0).then_some(offset);
    // A circle soon comes back to an object that is noted at each power of two.
    let (mut noted, mut count) = (0, 0_u64);
    std::iter::successors(present(first), move |&at| {
        if at == noted {
            raise(corrupt!("its file is damaged: a list has no end"));
        }
        count += 1;
        if count.is_power_of_two() {
            noted = at;
        }
        present(memory.get::<Word>(at).get())
    })
}
