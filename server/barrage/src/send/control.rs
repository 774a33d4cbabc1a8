//! Steering a sender from another thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ticktable::Waiter;

use crate::wire::request::Request;

#[derive(Debug)]
pub(super) struct Orders {
    pub request: Option<Request>,
    pub is_closed: bool,
    /// Of the sender's present subscription.
    pub waiter: Waiter,
}

/// Steers a [`Sender`](super::Sender), and wakes it if it is waiting.
#[derive(Clone, Debug)]
pub struct Control(Arc<Mutex<Orders>>);

impl Control {
    pub(super) fn new(waiter: Waiter) -> Self {
        Self(Arc::new(Mutex::new(Orders {
            request: None,
            is_closed: false,
            waiter,
        })))
    }

    pub(super) fn orders(&self) -> MutexGuard<'_, Orders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the viewport, the columns or the interval. It replaces a request that has not been
    /// answered yet.
    pub fn request(&self, request: Request) {
        let mut orders = self.orders();
        orders.request = Some(request);
        orders.waiter.wake();
    }

    /// Ends the stream.
    pub fn close(&self) {
        let mut orders = self.orders();
        orders.is_closed = true;
        orders.waiter.wake();
    }
}
