//! Private mappings of a table's file as `ArrayBuffer`s. All of the crate's `unsafe` is here.
//!
//! A mapping lives until its buffer is detached or collected, whichever comes first. The raw calls
//! are needed because `napi` copies without a word where external buffers are forbidden.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::panic::catch_unwind;
use std::ptr;

use napi::{Env, JsValue, Status, Unknown, sys};
use napi_derive::napi;
use ticktable::foreign::PrivateMapping;

use crate::error::{Failure, Result, internal};

/// An address can be mapped again before the finalizer of its last buffer has run, so each
/// mapping also has a serial number.
type Mappings = BTreeMap<usize, (usize, PrivateMapping)>;

thread_local! {
    static LAST_SERIAL: Cell<usize> = const { Cell::new(0) };
    // Node runs every finalizer when a thread ends, which empties this.
    static MAPPINGS: ManuallyDrop<RefCell<Mappings>> =
        const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

/// A buffer over the mapping, or `None` if the runtime forbids external buffers.
pub(crate) fn share(env: &Env, mapping: PrivateMapping) -> Result<Option<Unknown<'_>>> {
    let serial = LAST_SERIAL.get() + 1;
    LAST_SERIAL.set(serial);
    let (data, len) = (mapping.as_mut_ptr(), mapping.len());
    let hint = ptr::without_provenance_mut(serial);
    let mut buffer = ptr::null_mut();
    // SAFETY: the mapping is writable and `len` bytes long, Rust never reads it, and it is
    // unmapped only once the buffer is detached or collected.
    let status = unsafe {
        sys::napi_create_external_arraybuffer(
            env.raw(),
            data.cast(),
            len,
            Some(finalize),
            hint,
            &mut buffer,
        )
    };
    if status == sys::Status::napi_no_external_buffers_allowed {
        return Ok(None);
    }
    check(status)?;
    MAPPINGS.with(|all| all.borrow_mut().insert(data.addr(), (serial, mapping)));
    // SAFETY: the call above made `buffer` in this environment and scope.
    Ok(Some(unsafe {
        Unknown::from_raw_unchecked(env.raw(), buffer)
    }))
}

extern "C" fn finalize(_: sys::napi_env, data: *mut c_void, serial: *mut c_void) {
    // Nobody is there to hear of a panic, and it must not reach Node.
    let (address, serial) = (data.addr(), serial.addr());
    let _ = catch_unwind(|| {
        MAPPINGS.with(|all| {
            let mut all = all.borrow_mut();
            if all.get(&address).is_some_and(|entry| entry.0 == serial) {
                all.remove(&address);
            }
        });
    });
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

/// Empties a buffer and every array on it, and gives up its mapping at once.
#[napi(catch_unwind)]
pub fn detach(env: &Env, buffer: Unknown) -> Result<()> {
    let (mut data, mut len) = (ptr::null_mut(), 0);
    // SAFETY: `buffer` is a live value, and both calls refuse one that is not an `ArrayBuffer`.
    unsafe {
        check(sys::napi_get_arraybuffer_info(
            env.raw(),
            buffer.raw(),
            &mut data,
            &mut len,
        ))?;
        if len == 0 {
            return Ok(());
        }
        check(sys::napi_detach_arraybuffer(env.raw(), buffer.raw()))?;
    }
    MAPPINGS.with(|all| all.borrow_mut().remove(&data.addr()));
    Ok(())
}

fn check(status: sys::napi_status) -> Result<()> {
    match Status::from(status) {
        Status::Ok => Ok(()),
        refusal => Err(internal(format_args!("Node refused a buffer: {refusal}"))),
    }
}
