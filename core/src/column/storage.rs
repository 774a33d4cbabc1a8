//! What a column needs from the memory that holds it.

use crate::Result;

/// One of the three buffers of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// One bit a row, set unless the row is null. Empty until the first null.
    Validity = 0,
    /// Values, offsets, views, dictionary indices or a union's type ids.
    Values = 1,
    /// The bytes of strings, the sizes of list views or a dense union's offsets.
    Extra = 2,
}

/// A column that can be read.
///
/// The provided methods are for [`Input`](super::Input), whose buffers were laid out by others.
pub(crate) trait Source {
    fn len(&self, node: usize) -> usize;

    fn note(&self, node: usize) -> u64;

    /// All that was ever written, which may be more than the node needs now.
    fn buffer(&self, node: usize, lane: Lane) -> &[u8];

    /// Whether the buffers were laid out by others, so that a null may hide any bytes.
    #[inline]
    fn is_foreign(&self) -> bool {
        false
    }

    /// Where row 0 lies in a bitmap, or (for `Lane::Values`) among a node's runs.
    #[inline]
    fn origin(&self, _node: usize, _lane: Lane) -> usize {
        0
    }

    /// A data buffer of a view node.
    #[inline]
    fn heap(&self, node: usize, _index: usize) -> &[u8] {
        self.buffer(node, Lane::Extra)
    }
}

/// A column that can be changed. Past a node's length its buffers may hold any stale bytes.
pub(crate) trait Sink: Source {
    fn set_len(&mut self, node: usize, len: usize);

    fn set_note(&mut self, node: usize, note: u64);

    /// Makes room for `bytes` in all. Only an optimisation: `write` grows by doubling.
    fn reserve(&mut self, node: usize, lane: Lane, bytes: usize) -> Result<()>;

    /// Writes at or below the end of a buffer. In shared memory the latter costs a twin block.
    fn write(&mut self, node: usize, lane: Lane, at: usize, bytes: &[u8]) -> Result<()>;

    /// A number never handed out before for this table: the identity of a new dictionary.
    fn fresh_stamp(&mut self) -> u64;
}

/// Enough for the bitmap of a whole chunk in one write.
const FILL_BYTES: usize = 8192;
pub(super) static ZEROES: [u8; FILL_BYTES] = [0; FILL_BYTES];
pub(super) static ONES: [u8; FILL_BYTES] = [0xFF; FILL_BYTES];

/// One buffer of a sink, as the target of writes.
#[derive(Clone, Copy)]
pub(super) struct Target(pub usize, pub Lane);

impl Target {
    /// Writes `bytes`, if there are any.
    #[inline(always)]
    pub fn write(self, sink: &mut impl Sink, at: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        sink.write(self.0, self.1, at, bytes)
    }

    /// Writes `bytes` unless they are there already.
    #[inline(always)]
    pub fn replace(self, sink: &mut impl Sink, at: usize, bytes: &[u8]) -> Result<()> {
        if sink.buffer(self.0, self.1).get(at..at + bytes.len()) == Some(bytes) {
            return Ok(());
        }
        self.write(sink, at, bytes)
    }

    /// Prepares for `count` bytes at `at`. Small additions are left to the sink's own doubling.
    #[inline]
    pub fn make_room(self, sink: &mut impl Sink, at: usize, count: usize) -> Result<()> {
        if count > at {
            sink.reserve(self.0, self.1, at + count)?;
        }
        Ok(())
    }

    /// Writes `count` bytes of [`ZEROES`] or [`ONES`].
    pub fn fill(
        self,
        sink: &mut impl Sink,
        at: usize,
        count: usize,
        pattern: &[u8; FILL_BYTES],
    ) -> Result<()> {
        if count > FILL_BYTES {
            self.make_room(sink, at, count)?;
        }
        for done in (0..count).step_by(FILL_BYTES) {
            self.write(sink, at + done, &pattern[..FILL_BYTES.min(count - done)])?;
        }
        Ok(())
    }
}
