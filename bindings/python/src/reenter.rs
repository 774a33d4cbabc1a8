//! Running Python code beneath a native call, safely at the interpreter's exit.
//!
//! Before 3.14, CPython ends a daemon thread with `pthread_exit` when it asks for the GIL during
//! shutdown. That unwinds, which aborts the process once it reaches Rust. pyo3 parks such a thread
//! only where it takes the GIL itself. These calls do so wherever the Python code takes it.

use std::hint::black_box;
use std::{iter, mem, ptr, thread};

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

type Object = *mut PyObject;

fn park_on_unwind(call: impl FnOnce() -> Object) -> Object {
    struct Park;
    impl Drop for Park {
        fn drop(&mut self) {
            loop {
                thread::park();
            }
        }
    }
    let guard = Park;
    let result = call();
    mem::forget(guard);
    result
}

pub trait Reenter<'py> {
    /// Like `call1`.
    fn run(
        &self,
        arguments: impl IntoPyObject<
            'py,
            Target = PyTuple,
            Output = Bound<'py, PyTuple>,
            Error: Into<PyErr>,
        >,
    ) -> PyResult<Bound<'py, PyAny>>;

    /// Like `try_iter`.
    fn items(&self) -> PyResult<impl Iterator<Item = PyResult<Bound<'py, PyAny>>>>;
}

impl<'py> Reenter<'py> for Bound<'py, PyAny> {
    fn run(
        &self,
        arguments: impl IntoPyObject<
            'py,
            Target = PyTuple,
            Output = Bound<'py, PyTuple>,
            Error: Into<PyErr>,
        >,
    ) -> PyResult<Bound<'py, PyAny>> {
        let arguments = arguments.into_pyobject(self.py()).map_err(Into::into)?;
        // SAFETY: only the permission to unwind changes, and `black_box` keeps the compiler from
        // taking it back. We hold the GIL, and the result is a new reference or null with an error.
        unsafe {
            let call: unsafe extern "C-unwind" fn(Object, Object, Object) -> Object =
                mem::transmute(black_box(ffi::PyObject_Call as *const ()));
            let result =
                park_on_unwind(|| call(self.as_ptr(), arguments.as_ptr(), ptr::null_mut()));
            Bound::from_owned_ptr_or_err(self.py(), result)
        }
    }

    fn items(&self) -> PyResult<impl Iterator<Item = PyResult<Bound<'py, PyAny>>>> {
        let (py, iterator) = (self.py(), self.try_iter()?);
        Ok(iter::from_fn(move || {
            // SAFETY: as in `run`. Null without an error is the end.
            let item = unsafe {
                let next: unsafe extern "C-unwind" fn(Object) -> Object =
                    mem::transmute(black_box(ffi::PyIter_Next as *const ()));
                Bound::from_owned_ptr_or_opt(py, park_on_unwind(|| next(iterator.as_ptr())))
            };
            item.map(Ok).or_else(|| PyErr::take(py).map(Err))
        }))
    }
}
