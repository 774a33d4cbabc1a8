//! Whether a process is alive, told by a lock that the kernel drops when it dies.
//!
//! Each owner locks the byte of the table's file whose offset is its own number. Unlike a process
//! id or a heartbeat, this works across containers and never takes a paused process for dead.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use super::files;
use crate::protocol::Owner;

/// Keeps its owner alive. The descriptor is its own and is never mapped, because a mapping would
/// keep the lock after the descriptor is closed.
pub(crate) struct Presence {
    _locked: File,
}

impl Presence {
    pub fn announce(table: &File, owner: Owner) -> io::Result<Self> {
        let locked = files::reopen(table)?;
        lock_call(&locked, libc::F_OFD_SETLK, owner)?;
        Ok(Self { _locked: locked })
    }
}

/// When in doubt an owner is alive: that can only cost memory or time.
pub(crate) fn is_alive(table: &File, owner: Owner) -> bool {
    match lock_call(table, libc::F_OFD_GETLK, owner) {
        Ok(lock) => i32::from(lock.l_type) != libc::F_UNLCK,
        // No lock can have such an offset, so the number is damaged and names nobody.
        Err(_) => i64::try_from(owner).is_ok(),
    }
}

fn lock_call(file: &File, command: i32, owner: Owner) -> io::Result<libc::flock> {
    let mut lock = libc::flock {
        l_type: libc::F_WRLCK as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: owner as i64,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: The descriptor is open, and both commands take a pointer to a `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}

/// Runs the three functions around every `fork`: before it, then in the parent and in the child.
pub(crate) fn on_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: The functions are safe to call. The C library forgets them if this code is unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}
