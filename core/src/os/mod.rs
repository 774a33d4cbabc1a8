//! All that is particular to Linux, and nearly all of the crate's `unsafe`.

#[cfg(not(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_endian = "little"
)))]
compile_error!("ticktable needs 64-bit little-endian Linux");

pub(crate) mod access;
pub(crate) mod aligned;
pub(crate) mod cache;
pub(crate) mod clock;
pub(crate) mod files;
pub(crate) mod futex;
pub(crate) mod mapping;
pub(crate) mod presence;
pub(crate) mod robust;
