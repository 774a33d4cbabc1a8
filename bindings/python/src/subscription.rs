//! The class `Subscription`, and waiting on several at once.

use std::os::fd::{IntoRawFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use ticktable::Waiter;

use crate::arguments::{self, Optional};
use crate::doorbell::Doorbell;
use crate::error::{Error, Result, invalid};
use crate::names::Names;
use crate::shutdown::protect_thread;
use crate::update::Update;
use crate::wait::Deadline;
use crate::{helper, lock};

/// A stream of updates: an iterator, an async iterator and a context manager.
///
/// Closing it, from any thread or task, ends a loop over it.
#[pyclass(module = "ticktable", frozen, weakref)]
pub struct Subscription {
    table: String,
    open: Mutex<Option<Open>>,
    names: Arc<Names>,
    /// The turn at which `wait_any` last chose it. The longest unserved goes first.
    served: AtomicUsize,
}

static TURNS: AtomicUsize = AtomicUsize::new(1);

struct Open {
    subscription: ticktable::Subscription,
    doorbell: Option<Doorbell>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.doorbell = None;
        self.subscription.waiter().wake();
    }
}

/// What a look at a subscription found.
enum Polled {
    Update(Update),
    Nothing(Waiter),
    Closed,
}

impl Subscription {
    pub fn new(table: &str, subscription: ticktable::Subscription) -> Self {
        let open = Mutex::new(Some(Open {
            subscription,
            doorbell: None,
        }));
        Self {
            table: table.into(),
            open,
            names: Arc::default(),
            served: AtomicUsize::new(0),
        }
    }

    fn with_open<T>(&self, action: impl FnOnce(&mut Open) -> Result<T>) -> Result<T> {
        action(
            lock(&self.open)
                .as_mut()
                .ok_or_else(|| Error::closed("subscription"))?,
        )
    }

    fn look(&self) -> Result<Polled> {
        let mut open = lock(&self.open);
        let Some(Open { subscription, .. }) = &mut *open else {
            return Ok(Polled::Closed);
        };
        Ok(match subscription.poll(Some(Duration::ZERO))? {
            Some(update) => Polled::Update(Update::new(update.clone(), self.names.clone())),
            None => Polled::Nothing(subscription.waiter()),
        })
    }

    fn wait(&self, py: Python<'_>, timeout: Option<Duration>) -> Result<Polled> {
        let deadline = Deadline::after(timeout);
        loop {
            let polled = self.look()?;
            let Polled::Nothing(waiter) = &polled else {
                return Ok(polled);
            };
            let slice = deadline.slice();
            if slice.is_zero() {
                return Ok(polled);
            }
            py.detach(|| waiter.wait(Some(slice)));
            // Before the next look, so that an interrupt loses no update.
            py.check_signals()?;
        }
    }
}

#[pymethods]
impl Subscription {
    /// The next update, or `None` after `timeout` seconds. With no timeout, it waits for ever.
    #[pyo3(signature = (timeout=None))]
    fn poll(&self, py: Python<'_>, timeout: Optional<'_, '_>) -> Result<Option<Update>> {
        match self.wait(py, arguments::timeout("timeout", timeout)?)? {
            Polled::Update(update) => Ok(Some(update)),
            Polled::Nothing(_) => Ok(None),
            Polled::Closed => Err(Error::closed("subscription")),
        }
    }

    /// Move the viewport to another slice of positions, or with `None`, to every row.
    fn set_rows(&self, rows: Optional<'_, '_>) -> Result<()> {
        let window = rows.map(arguments::window).transpose()?;
        self.with_open(|open| Ok(open.subscription.set_rows(window)?))
    }

    /// End the subscription. Updates that it gave stay readable.
    fn close(&self) {
        lock(&self.open).take();
    }

    /// Whether `close` was called.
    #[getter]
    fn closed(&self) -> bool {
        lock(&self.open).is_none()
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Result<Option<Update>> {
        match self.wait(py, None)? {
            Polled::Update(update) => Ok(Some(update)),
            Polled::Nothing(_) | Polled::Closed => Ok(None),
        }
    }

    fn __aiter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __anext__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        helper!(this.py(), "ticktable._asyncio", "next_update")?.call1((this,))
    }

    /// A descriptor, for the caller to close, that becomes readable when polling is worth a try.
    fn _doorbell(&self) -> Result<RawFd> {
        self.with_open(|open| {
            let bell = match open.doorbell.take().filter(Doorbell::is_ours) {
                Some(bell) => Ok(bell),
                None => Doorbell::new(open.subscription.waiter()),
            };
            let armed = bell.and_then(|bell| open.doorbell.insert(bell).arm());
            let action = "waiting for an update".into();
            Ok(armed
                .map_err(|source| ticktable::Error::Io { action, source })?
                .into_raw_fd())
        })
    }

    fn __enter__(this: Bound<'_, Self>) -> Result<Bound<'_, Self>> {
        this.get().with_open(|_| Ok(())).map(|()| this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.close();
    }

    fn __repr__(&self) -> String {
        let state = if self.closed() { ", closed" } else { "" };
        format!("<ticktable.Subscription to {:?}{state}>", self.table)
    }
}

/// The next update of any of these subscriptions, as `(subscription, update)`.
///
/// Returns `None` after `timeout` seconds. A busy subscription cannot starve the others.
#[pyfunction]
#[pyo3(signature = (subscriptions, timeout=None))]
pub fn wait_any<'py>(
    subscriptions: &Bound<'py, PyAny>,
    timeout: Optional<'_, '_>,
) -> Result<Option<(Bound<'py, Subscription>, Update)>> {
    protect_thread();
    let py = subscriptions.py();
    let deadline = Deadline::after(arguments::timeout("timeout", timeout)?);
    let refusal = || invalid!("wait_any needs a list of one or more subscriptions");
    if subscriptions.is_instance_of::<Subscription>() {
        return Err(refusal());
    }
    let each = subscriptions.try_iter().map_err(|_| refusal())?;
    let mut subscriptions = each
        .map(|item| item?.cast_into::<Subscription>().map_err(|_| refusal()))
        .collect::<Result<Vec<_>>>()?;
    if subscriptions.is_empty() {
        return Err(refusal());
    }
    subscriptions.sort_by_key(|subscription| subscription.get().served.load(Ordering::Relaxed));
    loop {
        let mut waiters = Vec::with_capacity(subscriptions.len());
        for subscription in &subscriptions {
            match subscription.get().look()? {
                Polled::Update(update) => {
                    let turn = TURNS.fetch_add(1, Ordering::Relaxed);
                    subscription.get().served.store(turn, Ordering::Relaxed);
                    return Ok(Some((subscription.clone(), update)));
                }
                Polled::Nothing(waiter) => waiters.push(waiter),
                Polled::Closed => return Err(Error::closed("subscription")),
            }
        }
        let slice = deadline.slice();
        if slice.is_zero() {
            return Ok(None);
        }
        py.detach(|| ticktable::wait_any(&waiters, Some(slice)));
        py.check_signals()?;
    }
}
