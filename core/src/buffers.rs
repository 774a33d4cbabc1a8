//! Buffers that are used again and again.

/// One large commit or update should not cost a process its memory for good.
const KEPT_BYTES: usize = 4 << 20;

/// Empties a buffer for its next use.
#[inline(always)]
pub(crate) fn recycle<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    if buffer.capacity() > KEPT_BYTES / size_of::<T>() {
        *buffer = Vec::new();
    }
}
