//! Keeps a daemon thread from aborting the process when the interpreter exits.
//!
//! Before 3.14, CPython calls `pthread_exit` on a thread that asks for the GIL during shutdown.
//! That unwinds the stack, and aborts the process at the first Rust frame. The request can come
//! from anywhere beneath us: a generator, a `tzinfo`, a `__del__`, another library's callback. So
//! no call is guarded by itself. Each thread gets a cancellation handler that parks it for good,
//! which is what 3.14 does.

use std::ffi::{c_int, c_void};
use std::{ptr, thread};

/// Room for libc's record of a handler: a function, its argument, a flag and a link.
type Record = [usize; 4];

// The functions behind the macros `pthread_cleanup_push` and `_pop`.
unsafe extern "C" {
    fn _pthread_cleanup_push(record: *mut Record, run: extern "C" fn(*mut c_void), _: *mut c_void);
    fn _pthread_cleanup_pop(record: *mut Record, run: c_int);
}

/// glibc runs a handler once unwinding has passed its record. A record on the heap counts as
/// passed from the start, so this handler runs before any frame is unwound. For the same reason,
/// a `longjmp` on the thread may make glibc forget the record, and the thread is then unprotected.
struct Handler(*mut Record);

impl Handler {
    fn install() -> Self {
        let record = Box::into_raw(Box::default());
        // SAFETY: the record stays in place until `drop` has removed it, on this same thread.
        unsafe { _pthread_cleanup_push(record, park_at_shutdown, ptr::null_mut()) };
        Self(record)
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        // SAFETY: the record is the box from `install`, and libc forgets it before it is freed.
        unsafe {
            _pthread_cleanup_pop(self.0, 0);
            drop(Box::from_raw(self.0));
        }
    }
}

extern "C" fn park_at_shutdown(_: *mut c_void) {
    // SAFETY: this may be called at any time, without the GIL.
    while unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
        thread::park();
    }
}

/// Call this before anything that may run Python code. It lasts for the life of the thread.
///
/// [`lock`](crate::lock) and [`helper`](crate::helper) do, so most calls need not.
#[inline]
pub fn protect_thread() {
    thread_local!(static HANDLER: Handler = Handler::install());
    // musl does not unwind, and would run the handler for a thread that simply returns.
    if cfg!(target_env = "gnu") {
        // It fails only in a thread that is already ending.
        let _ = HANDLER.try_with(|_| ());
    }
}
