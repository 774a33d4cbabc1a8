//! What stops a statement: a `CancelRequest`, its time limit, or the client's going.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use ticktable_hub::limits::POSTGRES_LOGINS;
use ticktable_hub::{Refusal, lock};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::error::{Error, Result, state};
use crate::wire::Wire;

/// What a client shows to cancel its statement, in the place of a process id and a secret. Both
/// are random, since a `CancelRequest` comes with no password.
pub type CancelKey = (i32, i32);

#[derive(Default)]
struct Signal {
    is_raised: AtomicBool,
    raised: Notify,
}

/// The clients that have logged in.
#[derive(Clone, Default)]
pub struct Logins(Arc<Mutex<HashMap<CancelKey, Arc<Signal>>>>);

impl Logins {
    pub fn add(&self) -> Result<Interrupt> {
        let mut logins = lock(&self.0);
        if logins.len() >= POSTGRES_LOGINS {
            let refusal = Refusal::TooMany("Postgres clients", POSTGRES_LOGINS);
            return Err(Error::new(state::TOO_MANY_CONNECTIONS, refusal));
        }
        loop {
            let key = (rand::random_range(1..i32::MAX), rand::random());
            if let Entry::Vacant(place) = logins.entry(key) {
                return Ok(Interrupt {
                    key,
                    deadline: None,
                    signal: place.insert(Arc::default()).clone(),
                    logins: self.clone(),
                });
            }
        }
    }

    pub fn cancel(&self, key: CancelKey) {
        if let Some(signal) = lock(&self.0).get(&key) {
            signal.is_raised.store(true, Relaxed);
            signal.raised.notify_one();
        }
    }
}

/// One client's place among the [`Logins`], until it is dropped.
pub struct Interrupt {
    pub key: CancelKey,
    /// When the running statement is out of time.
    pub deadline: Option<Instant>,
    signal: Arc<Signal>,
    logins: Logins,
}

impl Interrupt {
    /// Forgets a request that came while nothing ran.
    pub fn clear(&self) {
        self.signal.is_raised.store(false, Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        let cause = if self.signal.is_raised.load(Relaxed) {
            "the statement was cancelled"
        } else if self.deadline.is_some_and(|it| it <= Instant::now()) {
            "the statement ran longer than statement_timeout"
        } else {
            return Ok(());
        };
        Err(Error::new(state::CANCELLED, cause))
    }

    /// What `work` gives, unless it is interrupted or panics first.
    pub async fn attend<T>(&self, wire: &mut Wire, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = AssertUnwindSafe(work).catch_unwind() => outcome.map_err(|_| {
                Error::new(state::INTERNAL, "the server failed on this statement; see its log")
            }),
            error = self.raised() => Err(error),
            error = wire.closed() => Err(error),
        }
    }

    async fn raised(&self) -> Error {
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            let deadline = self.deadline.unwrap_or_else(Instant::now);
            tokio::select! {
                () = self.signal.raised.notified() => {}
                () = sleep_until(deadline), if self.deadline.is_some() => {}
            }
        }
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        lock(&self.logins.0).remove(&self.key);
    }
}
