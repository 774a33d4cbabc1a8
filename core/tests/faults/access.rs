//! Who may use a store.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use ticktable::Store;

use crate::model::Kind;
use crate::process::{alone, alone_under, fork, mount_private_tmpfs, succeed};
use crate::{assert_refused, scratch};

const OWNER: u32 = 1001;
const COLLEAGUE: u32 = 1002;
const STRANGER: u32 = 1003;
const TEAM: u32 = 2001;

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o777
}

/// Runs a test that needs several users. Without root it needs a range in `/etc/subuid`.
fn with_users(test: impl FnOnce()) {
    match rustix::process::geteuid().is_root() {
        true => alone(test),
        false => alone_under(&["unshare", "--map-auto", "--map-root-user"], test),
    }
}

fn as_user(user: u32, groups: &[u32], work: impl FnOnce()) {
    let child = fork(|_| {
        // SAFETY: The list outlives the call, and has the length given.
        unsafe {
            succeed(libc::setgroups(groups.len(), groups.as_ptr()));
            succeed(libc::setgid(user));
            succeed(libc::setuid(user));
        }
        work();
    });
    child.join();
}

#[test]
fn a_new_store_and_its_tables_are_private() {
    let (directory, _) = scratch();
    let store = Store::open(directory.path().join("new")).unwrap();
    assert_eq!(mode(store.path()), 0o700);
    chmod(store.path(), 0o755);
    assert_eq!(
        mode(store.create("table", Kind::Keyed.spec()).unwrap().path()),
        0o600
    );
}

#[test]
fn a_store_that_is_open_to_all_is_refused() {
    let (directory, store) = scratch();
    for open_to_all in [0o777, 0o1777] {
        chmod(directory.path(), open_to_all);
        assert_refused(Store::open(directory.path()), "Io", "every user may write");
        assert_refused(
            store.create("table", Kind::Keyed.spec()),
            "Io",
            "every user may write",
        );
    }
}

#[test]
fn a_store_is_shared_with_its_group_and_with_nobody_else() {
    with_users(|| {
        let (directory, _) = scratch();
        let open = || Store::open(directory.path());
        chown(directory.path(), Some(OWNER), Some(TEAM)).unwrap();
        chmod(directory.path(), 0o755);
        assert_refused(open(), "Io", "user 1001 owns it");
        as_user(COLLEAGUE, &[TEAM], || {
            assert_refused(open(), "Io", "user 1001 owns it")
        });

        chmod(directory.path(), 0o775);
        as_user(OWNER, &[TEAM], || {
            let table = open().unwrap().create("table", Kind::Keyed.spec()).unwrap();
            table.upsert_row((1, 1)).unwrap();
        });
        as_user(STRANGER, &[], || {
            assert_refused(open(), "Io", "user 1001 owns it");
            fs::read(directory.path().join("table.tick")).unwrap_err();
        });
        as_user(COLLEAGUE, &[TEAM], || {
            let store = open().unwrap();
            assert_eq!(store.table("table").unwrap().upsert_row((2, 2)).unwrap(), 2);
            store.drop_table("table").unwrap();
        });
    });
}

#[test]
fn the_default_store_must_be_a_directory_of_the_users_own() {
    with_users(|| {
        let container = fork(|_| {
            mount_private_tmpfs(Path::new("/dev/shm"));
            // SAFETY: The process has one thread.
            unsafe { std::env::remove_var("TICKTABLE_DIR") };
            let (place, elsewhere) = (Path::new("/dev/shm/ticktable-0"), "/dev/shm/elsewhere");
            symlink(elsewhere, place).unwrap();
            assert_refused(Store::open_default(), "Io", "symbolic link");
            fs::create_dir(elsewhere).unwrap();
            assert_refused(Store::open_default(), "Io", "symbolic link");

            fs::remove_file(place).unwrap();
            assert_eq!(mode(Store::open_default().unwrap().path()), 0o700);
            chown(place, Some(STRANGER), None).unwrap();
            chmod(place, 0o770);
            assert_refused(Store::open_default(), "Io", "user 1003 owns it");
        });
        container.join();
    });
}

#[test]
fn a_link_in_a_store_is_not_followed() {
    let ((_ours, store), (_theirs, elsewhere)) = (scratch(), scratch());
    let target = elsewhere.create("table", Kind::Keyed.spec()).unwrap();
    symlink(target.path(), store.path().join("table.tick")).unwrap();
    assert_refused(store.table("table"), "Corrupt", "symbolic link");
    assert_refused(
        store.create("table", Kind::Keyed.spec()),
        "Corrupt",
        "symbolic link",
    );
    assert_refused(store.drop_table("table"), "Corrupt", "symbolic link");
    assert_eq!(target.upsert_row((1, 1)).unwrap(), 1);
}

#[test]
fn a_name_cannot_leave_the_store() {
    let (_directory, store) = scratch();
    for name in ["../table", "inner/table", "..", "a\0b", ""] {
        assert_refused(
            store.create(name, Kind::Keyed.spec()),
            "InvalidData",
            "name of a table",
        );
        assert_refused(store.drop_table(name), "InvalidData", "name of a table");
    }
}
