//! Private mappings of a table's file as `ArrayBuffer`s.
//!
//! A mapping lives until each buffer on it is detached or collected. The raw calls are needed
//! because `napi` copies without a word where external buffers are forbidden.
//!
//! V8 counts a buffer's length as memory to be won back, and would collect all garbage for each
//! large snapshot. So a new buffer is taken off that count until `declare_buffers`, by when most
//! have been detached again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::panic::catch_unwind;
use std::ptr;
use std::rc::Rc;

use napi::{Env, JsValue, Unknown, sys};
use napi_derive::napi;
use ticktable::foreign::PrivateMapping;

use crate::error::{Failure, Result, check, internal};
use crate::handles::report_weight;
use crate::rows::PIN_WEIGHT_BYTES;

/// Names a shared buffer. An address would not, since finalizers run late and addresses come again.
pub type Serial = i64;

struct Shared {
    mapping: Rc<PrivateMapping>,
    range: Range<usize>,
    /// True of the first buffer of a mapping, and of those that may outlast it.
    stands_for_pin: bool,
}

struct Buffers {
    live: BTreeMap<Serial, Shared>,
    last: Serial,
    /// V8 counts the buffers up to this one.
    declared: Serial,
}

thread_local! {
    // Node runs every finalizer when a thread ends, which empties this.
    static BUFFERS: ManuallyDrop<RefCell<Buffers>> = const {
        ManuallyDrop::new(RefCell::new(Buffers { live: BTreeMap::new(), last: 0, declared: 0 }))
    };
}

fn buffers<R>(work: impl FnOnce(&mut Buffers) -> R) -> R {
    BUFFERS.with(|buffers| work(&mut buffers.borrow_mut()))
}

impl Shared {
    /// What we add to V8's count for this buffer.
    fn weight(&self, is_declared: bool) -> i64 {
        match is_declared {
            true => i64::from(self.stands_for_pin) * PIN_WEIGHT_BYTES,
            false => -(self.range.len() as i64),
        }
    }
}

/// A buffer over the first byte of a mapping, or `None` if the runtime forbids external buffers.
pub(crate) fn share(env: &Env, mapping: PrivateMapping) -> Result<Option<(Unknown<'_>, Serial)>> {
    let shared = Shared {
        mapping: mapping.into(),
        range: 0..1,
        stands_for_pin: true,
    };
    external_buffer(env, shared)
}

fn external_buffer(env: &Env, shared: Shared) -> Result<Option<(Unknown<'_>, Serial)>> {
    let Shared { mapping, range, .. } = &shared;
    assert!(range.start <= range.end && range.end <= mapping.len());
    let serial = buffers(|buffers| {
        buffers.last += 1;
        buffers.last
    });
    let mut buffer = ptr::null_mut();
    // SAFETY: the range lies in the mapping, which is writable, which Rust never reads, and which
    // is kept until the buffer is detached or collected.
    let status = unsafe {
        sys::napi_create_external_arraybuffer(
            env.raw(),
            mapping.as_mut_ptr().add(range.start).cast(),
            range.len(),
            Some(finalize),
            ptr::without_provenance_mut(serial as usize),
            &mut buffer,
        )
    };
    if status == sys::Status::napi_no_external_buffers_allowed {
        return Ok(None);
    }
    check(status)?;
    report_weight(env, shared.weight(false));
    buffers(|buffers| buffers.live.insert(serial, shared));
    // SAFETY: the call above made `buffer` in this environment and scope.
    let buffer = unsafe { Unknown::from_raw_unchecked(env.raw(), buffer) };
    Ok(Some((buffer, serial)))
}

/// A buffer over part of the mapping of another, counted from that one's start. It keeps the
/// mapping by itself.
#[napi(catch_unwind)]
pub fn share_part(
    env: &Env,
    of: Serial,
    offset: i64,
    len: i64,
    may_outlast: bool,
) -> Result<(Unknown<'_>, Serial)> {
    let shared = buffers(|buffers| {
        let Shared { mapping, range, .. } = buffers.live.get(&of)?;
        let start = range.start + offset as usize;
        Some(Shared {
            mapping: mapping.clone(),
            range: start..start + len as usize,
            stands_for_pin: may_outlast,
        })
    });
    let part = external_buffer(env, shared.ok_or_else(|| internal("the buffer is gone"))?)?;
    part.ok_or_else(|| internal("Node refused a second buffer"))
}

/// Lets V8 count the buffers made so far. Until then JavaScript must keep them from being collected.
#[napi(catch_unwind)]
pub fn declare_buffers(env: &Env) {
    let added = buffers(|buffers| {
        let fresh = buffers.live.range(buffers.declared + 1..);
        buffers.declared = buffers.last;
        fresh
            .map(|(_, shared)| shared.weight(true) - shared.weight(false))
            .sum()
    });
    report_weight(env, added);
}

fn take(env: &Env, serial: Serial) -> Option<Shared> {
    let (shared, declared) = buffers(|buffers| (buffers.live.remove(&serial), buffers.declared));
    shared.inspect(|shared| report_weight(env, -shared.weight(serial <= declared)))
}

extern "C" fn finalize(env: sys::napi_env, _: *mut c_void, serial: *mut c_void) {
    // Nobody is there to hear of a panic, and it must not reach Node.
    let _ = catch_unwind(|| drop(take(&Env::from_raw(env), serial.addr() as Serial)));
}

/// An ordinary buffer with these bytes.
pub(crate) fn copy<'env>(env: &'env Env, bytes: &[u8]) -> Result<Unknown<'env>> {
    if u32::try_from(bytes.len()).is_err() {
        let advice = "these rows need a copy of over 4 GiB; select fewer rows or columns";
        return Err(Failure::new("OutOfSpace", advice));
    }
    let (mut data, mut buffer) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: on success `data` points to `bytes.len()` fresh bytes that `buffer` owns.
    unsafe {
        check(sys::napi_create_arraybuffer(
            env.raw(),
            bytes.len(),
            &mut data,
            &mut buffer,
        ))?;
        if !bytes.is_empty() {
            ptr::copy_nonoverlapping(bytes.as_ptr(), data.cast(), bytes.len());
        }
        Ok(Unknown::from_raw_unchecked(env.raw(), buffer))
    }
}

/// Empties a buffer and every array on it. A shared one gives up its mapping at once.
#[napi(catch_unwind)]
pub fn detach(env: &Env, buffer: Unknown, serial: Option<Serial>) -> Result<()> {
    let (mut data, mut len) = (ptr::null_mut(), 0);
    // SAFETY: `buffer` is a live value, and the call refuses one that is not an `ArrayBuffer`.
    check(unsafe { sys::napi_get_arraybuffer_info(env.raw(), buffer.raw(), &mut data, &mut len) })?;
    // Its memory may have been transferred to another buffer, which still needs the mapping.
    if len == 0 {
        return Ok(());
    }
    // Before V8 takes the length off its count, which must not go below zero.
    let shared = serial.and_then(|serial| take(env, serial));
    // SAFETY: as above.
    let detached = check(unsafe { sys::napi_detach_arraybuffer(env.raw(), buffer.raw()) });
    detached.inspect_err(|_| mem::forget(shared))
}
