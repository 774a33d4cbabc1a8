//! Logins of Deephaven clients, which refer to a table by a ticket of their own choosing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ticktable::{Table, TableId};

use crate::limits::{EXPORTS, SESSION_LIFE, SESSIONS};
use crate::refusal::{Refusal, Result};
use crate::token::secret;

/// An export's ticket is `e` and a little-endian number of 32 bits.
type ExportNumber = [u8; 4];

/// One login. Its exports name tables and do not hold them, so they keep no memory alive.
pub struct Session {
    bearer: String,
    exports: Mutex<HashMap<ExportNumber, (String, TableId)>>,
}

impl Session {
    /// What the client shows in place of the server's token.
    pub fn bearer(&self) -> &str {
        &self.bearer
    }

    pub fn export(&self, ticket: &[u8], table: &Table) -> Result<()> {
        let number = export_number(ticket)
            .ok_or_else(|| Refusal::Invalid("the result's ticket is not an export".into()))?;
        let mut exports = lock(&self.exports);
        if exports.len() >= EXPORTS {
            return Err(Refusal::TooMany("fetched tables in a session", EXPORTS));
        }
        exports.insert(number, (table.name().into(), table.id()));
        Ok(())
    }

    pub fn release(&self, ticket: &[u8]) {
        if let Some(number) = export_number(ticket) {
            lock(&self.exports).remove(&number);
        }
    }

    pub(crate) fn exported(&self, number: ExportNumber) -> Option<(String, TableId)> {
        lock(&self.exports).get(&number).cloned()
    }
}

/// Clients count their exports from 1, so the last byte is a control character, which the name of
/// a table never has.
pub(crate) fn export_number(ticket: &[u8]) -> Option<ExportNumber> {
    let number: ExportNumber = ticket.strip_prefix(b"e")?.try_into().ok()?;
    number[3].is_ascii_control().then_some(number)
}

/// The logins by bearer, each with the time of its last call.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, (Arc<Session>, Instant)>>);

impl Sessions {
    pub fn open(&self, now: Instant) -> Result<Arc<Session>> {
        let mut sessions = lock(&self.0);
        sessions.retain(|_, (_, used)| now - *used < SESSION_LIFE);
        if sessions.len() >= SESSIONS {
            return Err(Refusal::TooMany("sessions", SESSIONS));
        }
        let session = Arc::new(Session {
            bearer: secret(),
            exports: Mutex::default(),
        });
        sessions.insert(session.bearer.clone(), (session.clone(), now));
        Ok(session)
    }

    /// The login with this bearer, whose life starts anew.
    pub fn resume(&self, bearer: &str, now: Instant) -> Option<Arc<Session>> {
        let mut sessions = lock(&self.0);
        let (session, used) = sessions.get_mut(bearer)?;
        (now - *used < SESSION_LIFE).then(|| {
            *used = now;
            session.clone()
        })
    }

    pub fn close(&self, session: &Session) {
        lock(&self.0).remove(&session.bearer);
    }
}

/// For a lock under which a panic leaves nothing half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_lives_while_it_is_used_and_then_makes_room() {
        let (sessions, start) = (Sessions::default(), Instant::now());
        let all: Vec<_> = (0..SESSIONS)
            .map(|_| sessions.open(start).unwrap())
            .collect();
        let (used, unused) = (all[0].bearer(), all[1].bearer());
        let (halfway, end) = (start + SESSION_LIFE / 2, start + SESSION_LIFE);

        assert!(sessions.open(halfway).is_err());
        assert!(sessions.resume(used, halfway).is_some());

        assert!(sessions.resume(unused, end).is_none());
        assert!(sessions.open(end).is_ok());
        assert!(sessions.resume(used, end).is_some());
    }
}
