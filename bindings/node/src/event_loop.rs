//! What we need of libuv, which Node exports and whose ABI is stable.

use std::ffi::{c_int, c_uint, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::panic::catch_unwind;
use std::ptr::null_mut;

use napi::bindgen_prelude::Function;
use napi::{Env, JsValue, sys};
use napi_derive::napi;

use crate::error::{Result, check, internal};
use crate::handles::Handle;

const UV_POLL: c_int = 8;
const UV_READABLE: c_int = 1;

/// The public fields with which `uv_loop_t` starts.
#[repr(C)]
struct Loop {
    data: *mut c_void,
    active_handles: c_uint,
    handle_queue: [*mut c_void; 2],
    active_requests: c_uint,
}

/// The public field with which `uv_poll_t` starts.
#[repr(C)]
struct Poll {
    data: *mut c_void,
}

unsafe extern "C" {
    safe fn uv_handle_size(kind: c_int) -> usize;
    fn uv_poll_init(event_loop: *mut Loop, poll: *mut Poll, fd: c_int) -> c_int;
    fn uv_poll_start(
        poll: *mut Poll,
        events: c_int,
        then: unsafe extern "C" fn(*mut Poll, c_int, c_int),
    ) -> c_int;
    fn uv_unref(poll: *mut Poll);
    fn uv_close(poll: *mut Poll, then: unsafe extern "C" fn(*mut Poll));
}

fn event_loop(env: &Env) -> Result<*mut Loop> {
    Ok(env.get_uv_event_loop().map_err(internal)?.cast())
}

/// How many requests are under way: work on the thread pool, and writes that the kernel has not
/// taken yet. Any of them may hold the address of a buffer.
#[napi(catch_unwind)]
pub fn requests_in_flight(env: &Env) -> Result<u32> {
    // SAFETY: the loop outlives its environment, and only this thread changes the count.
    Ok(unsafe { (*event_loop(env)?).active_requests })
}

struct Listener {
    env: sys::napi_env,
    callback: sys::napi_ref,
    collect: fn() -> Vec<Handle>,
    cleanup: sys::napi_async_cleanup_hook_handle,
    /// The memory of the `uv_poll_t`.
    poll: Vec<u64>,
    fd: OwnedFd,
}

/// Until the thread ends, calls `callback` with each of `collect()` whenever `fd` is readable.
/// That does not keep the event loop alive.
pub(crate) fn listen(
    env: &Env,
    fd: BorrowedFd,
    collect: fn() -> Vec<Handle>,
    callback: &Function<Handle, ()>,
) -> Result<()> {
    let (event_loop, value, env) = (event_loop(env)?, callback.raw(), env.raw());
    let listener = Box::into_raw(Box::new(Listener {
        env,
        callback: null_mut(),
        collect,
        cleanup: null_mut(),
        poll: vec![0; uv_handle_size(UV_POLL).div_ceil(8)],
        fd: fd.try_clone_to_owned().map_err(internal)?,
    }));
    let started = |status| match status {
        0 => Ok(()),
        _ => Err(internal(format_args!("libuv refused a poll: {status}"))),
    };
    // SAFETY: this is the loop's thread. The listener, with the handle and its descriptor, stays in
    // place until libuv has closed the handle.
    unsafe {
        let poll = (*listener).poll.as_mut_ptr().cast::<Poll>();
        let (reference, cleanup) = (&raw mut (*listener).callback, &raw mut (*listener).cleanup);
        check(sys::napi_create_reference(env, value, 1, reference))?;
        started(uv_poll_init(event_loop, poll, (*listener).fd.as_raw_fd()))?;
        (*poll).data = listener.cast();
        uv_unref(poll);
        let hook = sys::napi_add_async_cleanup_hook(env, Some(on_exit), poll.cast(), cleanup);
        check(hook)?;
        started(uv_poll_start(poll, UV_READABLE, on_readable))
    }
}

unsafe extern "C" fn on_readable(poll: *mut Poll, _status: c_int, _events: c_int) {
    // SAFETY: libuv calls this only between `listen` and `on_exit`.
    let (env, callback, collect) = unsafe {
        let listener = (*poll).data.cast::<Listener>();
        ((*listener).env, (*listener).callback, (*listener).collect)
    };
    for handle in catch_unwind(collect).unwrap_or_default() {
        // SAFETY: this is the environment's thread. A call fails only if the thread is ending, and
        // then nobody waits for the answer.
        let _ = unsafe { call(env, callback, handle) };
    }
}

/// Calls JavaScript from the event loop, and then runs the promises that it settled.
unsafe fn call(env: sys::napi_env, callback: sys::napi_ref, handle: Handle) -> Result<()> {
    let (mut scope, [mut function, mut argument]) = (null_mut(), [null_mut(); 2]);
    // SAFETY: the caller vouches for `env` and `callback`, and the values stay within the scope.
    unsafe {
        check(sys::napi_open_handle_scope(env, &mut scope))?;
        let called = check(sys::napi_get_reference_value(env, callback, &mut function))
            .and_then(|()| check(sys::napi_create_int64(env, handle, &mut argument)))
            .and_then(|()| {
                let (context, result) = (null_mut(), null_mut());
                check(sys::napi_make_callback(
                    env, context, function, function, 1, &argument, result,
                ))
            });
        // What a tick threw has to reach `uncaughtException`.
        let mut threw = false;
        if called.is_err() && sys::napi_is_exception_pending(env, &mut threw) == 0 && threw {
            sys::napi_get_and_clear_last_exception(env, &mut argument);
            sys::napi_fatal_exception(env, argument);
        }
        check(sys::napi_close_handle_scope(env, scope))
    }
}

unsafe extern "C" fn on_exit(_: sys::napi_async_cleanup_hook_handle, poll: *mut c_void) {
    // SAFETY: Node calls this once, on the loop's thread, with the handle that `listen` made.
    unsafe { uv_close(poll.cast(), on_closed) }
}

unsafe extern "C" fn on_closed(poll: *mut Poll) {
    // SAFETY: libuv is done with the handle, and the environment lasts until its hook is removed.
    unsafe {
        let listener = Box::from_raw((*poll).data.cast::<Listener>());
        sys::napi_delete_reference(listener.env, listener.callback);
        sys::napi_remove_async_cleanup_hook(listener.cleanup);
    }
}
