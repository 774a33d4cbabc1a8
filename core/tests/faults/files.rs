//! Files that are cut short, foreign, or from before a reboot.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use ticktable::crash::Point;
use ticktable::{OnLag, Store, SubscribeOptions};

use crate::model::{Change, Kind, Model, rows, wide_rows};
use crate::process::{When, alone, dies, fork};
use crate::{assert_refused, scratch};

const FORMAT_VERSION_AT: u64 = 8;
const BOOT_ID_AT: u64 = 56;

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

pub fn store_on_disk() -> (TempDir, Store) {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let kind = rustix::fs::statfs(directory.path()).unwrap().f_type;
    assert_ne!(
        kind as u32,
        libc::TMPFS_MAGIC as u32,
        "this test needs target/ on a disk"
    );
    let store = Store::open(directory.path()).unwrap();
    (directory, store)
}

/// Nobody may have the table open.
pub fn reboot(store: &Store, name: &str) {
    let file = writable(&store.path().join(format!("{name}.tick")));
    file.write_all_at(b"some earlier one", BOOT_ID_AT).unwrap();
}

#[test]
fn a_file_that_is_cut_short_is_refused_and_can_be_dropped() {
    let (_directory, store) = scratch();
    let table = store.create("whole", Kind::Keyed.spec()).unwrap();
    Change::Put(wide_rows(0..100, 0, 1000)).make(&table);
    let bytes = fs::read(table.path()).unwrap();
    for len in (0..bytes.len())
        .step_by(4000)
        .chain([15, 16, bytes.len() - 1])
    {
        fs::write(store.path().join("cut.tick"), &bytes[..len]).unwrap();
        let words = if len < 16 {
            "not a ticktable table"
        } else {
            "cut short"
        };
        assert_refused(store.table("cut"), "Corrupt", words);
        store.drop_table("cut").unwrap();
    }
    // This process has it mapped already.
    writable(table.path()).set_len(0).unwrap();
    assert_refused(store.table("whole"), "Corrupt", "cut short");
    writable(table.path()).write_all_at(&bytes, 0).unwrap();
}

#[test]
fn a_foreign_file_and_a_newer_format_are_refused() {
    let (_directory, store) = scratch();
    let path = store
        .create("table", Kind::Keyed.spec())
        .unwrap()
        .path()
        .to_owned();
    writable(&path)
        .write_all_at(&[99], FORMAT_VERSION_AT)
        .unwrap();
    assert_refused(store.table("table"), "Corrupt", "format version 99");
    fs::write(&path, "id,rank\n".repeat(100_000)).unwrap();
    assert_refused(store.table("table"), "Corrupt", "not a ticktable table");
}

#[test]
fn a_table_written_since_its_last_sync_is_refused_after_a_reboot() {
    let (_directory, store) = store_on_disk();
    for changes in [
        vec![],
        vec![Change::Sync, Change::Clear],
        vec![Change::Sync, Change::Tag],
    ] {
        let table = store.create("table", Kind::Keyed.spec()).unwrap();
        changes.iter().for_each(|change| change.make(&table));
        drop(table);
        store.table("table").unwrap();
        reboot(&store, "table");
        assert_refused(store.table("table"), "Corrupt", "may be torn");
        store.drop_table("table").unwrap();
    }
}

#[test]
fn a_writer_that_dies_as_it_breaks_the_seal_leaves_that_to_its_heir() {
    alone(|| {
        let (_directory, store) = store_on_disk();
        let table = store.create("table", Kind::Keyed.spec()).unwrap();
        table.sync().unwrap();
        let write = || Change::Clear.make(&table);
        assert!(dies(When::At(Point::Unsealing), write));
        assert!(dies(When::At(Point::Unsealing), write));
        write();
        assert!(!dies(When::At(Point::Unsealing), write));
    });
}

#[test]
fn a_synced_table_is_whole_after_a_reboot_and_its_old_users_do_no_harm() {
    alone(|| {
        let (_directory, store) = store_on_disk();
        let table = store.create("table", Kind::Sorted.spec()).unwrap();
        table
            .configure(|settings| settings.ring_bytes = 64 << 10)
            .unwrap();
        let mut model = Model::new(Kind::Sorted);
        model.commit(&table, &Change::Put(rows(0..100, 0)));
        let old_user = || {
            let blocking = SubscribeOptions::default().on_lag(OnLag::Block);
            let _held = (
                table.snapshot().unwrap(),
                table.subscribe_with(&blocking).unwrap(),
            );
            table.sync().unwrap();
        };
        assert!(dies(When::At(Point::Sealing), old_user));
        drop(table);
        reboot(&store, "table");

        fork(|_| store.table("table").unwrap().check().unwrap()).join();
        reboot(&store, "table");
        let table = store
            .table("table")
            .unwrap()
            .with_write_timeout(Some(Duration::ZERO));
        model.assert_read_from(&table);
        for round in 1..30 {
            model.commit(&table, &Change::Put(rows(0..100, round)));
        }
        assert_eq!(table.stats().unwrap().readers, []);
        drop(table);
        model.assert_read_from(&store.table("table").unwrap());
    });
}
