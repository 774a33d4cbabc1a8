//! Who may use a store. Whoever can write a table's file can corrupt it, so nobody else may.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::process::{getegid, geteuid, getgroups};

/// Whose directory will do as a store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trust {
    /// Only our own. Anyone can guess the default store's name, and get there first.
    Own,
    /// Also one that its owner shares with a group of ours.
    Group,
}

fn is_shared(directory: &Metadata) -> bool {
    directory.mode() & 0o020 != 0
}

fn is_our_group(group: u32) -> io::Result<bool> {
    let mut ours = getgroups()?.into_iter().chain([getegid()]);
    Ok(ours.any(|ours| ours.as_raw() == group))
}

/// Refuses a directory in which a stranger could plant or replace a table.
pub(crate) fn require_trusted(path: &Path, trust: Trust) -> io::Result<()> {
    let directory = path.symlink_metadata()?;
    let owner = directory.uid();
    let cause = if directory.is_symlink() {
        "it is a symbolic link; remove it".into()
    } else if directory.mode() & 0o002 != 0 {
        "every user may write to it; use a directory inside it, or `chmod o-w` it".into()
    } else if owner == geteuid().as_raw() {
        return Ok(());
    } else if trust == Trust::Own {
        format!("user {owner} owns it; remove it, or set TICKTABLE_DIR")
    } else if is_shared(&directory) && is_our_group(directory.gid())? {
        return Ok(());
    } else {
        format!("user {owner} owns it, and has not made it writable by a group of this user")
    };
    Err(io::Error::new(ErrorKind::PermissionDenied, cause))
}

/// Opens a new file to the group of its directory, if that group may write there.
pub(crate) fn inherit(file: &File, directory: &Path) -> io::Result<()> {
    let directory = directory.metadata()?;
    if !is_shared(&directory) {
        return Ok(());
    }
    if file.metadata()?.gid() != directory.gid() {
        fchown(file, None, Some(directory.gid()))?;
    }
    file.set_permissions(Permissions::from_mode(0o660))
}
