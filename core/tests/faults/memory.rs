//! Memory that runs out, and memory that must not grow.

use ticktable::arrow_schema::{DataType, Field, Schema};
use ticktable::{Settings, Table, TableSpec};

use crate::model::{Change, Kind, Model, batch, rows, wide_rows};
use crate::process::{alone, fork, mount_private_tmpfs};
use crate::{assert_refused, scratch, sized};

#[test]
fn a_table_on_a_full_tmpfs_refuses_rows_and_still_reads_and_takes_deletes() {
    alone(|| {
        let (_directory, store) = scratch();
        let container = fork(|_| {
            mount_private_tmpfs(store.path());
            for kind in [Kind::Keyed, Kind::Sorted] {
                let table = store.create("table", kind.spec().chunk_rows(256)).unwrap();
                let mut updates = table.subscribe().unwrap();
                let mut next = 0;
                for count in [1000, 30, 1] {
                    let refusal = loop {
                        match table.append(&batch(&wide_rows(next..next + count, 0, 1000))) {
                            Ok(_) => next += count,
                            refusal => break refusal,
                        }
                    };
                    assert_refused(refusal, "OutOfSpace", "No space left");
                }
                assert!(next > 32_000, "only {next} rows of 1 KB fit");
                // Someone else takes whatever is left.
                let ballast = store.path().join("ballast");
                std::fs::write(&ballast, vec![1; 64 << 20]).unwrap_err();
                assert_refused(
                    store.create("other", kind.spec()),
                    "OutOfSpace",
                    "No space left",
                );

                let mut model = Model::new(kind);
                model.versions = vec![model.versions[0].clone(); table.version() as usize];
                model.apply(&Change::PutBatch(wide_rows(0..next, 0, 1000)));
                model.assert_shown_by(&store.table("table").unwrap().snapshot().unwrap());
                while updates
                    .poll(Some(std::time::Duration::ZERO))
                    .unwrap()
                    .is_some()
                {}
                drop(updates);
                for id in [0, next / 2, next - 1] {
                    table.delete_key(id).unwrap();
                    assert!(table.get(id).unwrap().is_none());
                }
                table.check().unwrap();
                std::fs::remove_file(ballast).unwrap();
                store.drop_table("table").unwrap();
            }
        });
        container.join();
    });
}

fn small_ring() -> Settings {
    let mut settings = Settings::default();
    settings.ring_bytes = 256 << 10;
    settings
}

/// After the first quarter of the rounds, the table grows by a tenth at most.
fn assert_levels_off(table: &Table, rounds: i64, mut write: impl FnMut(i64)) {
    (0..rounds / 4).for_each(&mut write);
    let early = table.stats().unwrap().bytes;
    (rounds / 4..rounds).for_each(&mut write);
    let late = table.stats().unwrap().bytes;
    println!("{early} bytes, and then {late}");
    assert!(late <= early + early / 10);
    table.check().unwrap();
}

#[test]
fn memory_levels_off_under_a_held_snapshot_and_stats_name_the_holder() {
    alone(|| {
        let (_directory, store) = scratch();
        let table = store
            .create("table", Kind::Keyed.spec().settings(small_ring()))
            .unwrap();
        let mut model = Model::new(Kind::Keyed);
        model.commit(&table, &Change::PutBatch(rows(0..10_000, 0)));
        let holder = fork(|line| {
            let snapshot = table.snapshot().unwrap();
            line.linger();
            model.assert_shown_by(&snapshot);
        });
        holder.line.hear();
        let mut tx = table.transaction().unwrap();
        assert_levels_off(&table, sized(2_000, 1_000_000), |round| {
            for update in round * 100..round * 100 + 100 {
                tx.upsert_row((update * 7919 % 10_000, update)).unwrap();
            }
            tx.commit().unwrap();
        });
        let readers = table.stats().unwrap().readers;
        let readers: Vec<_> = readers.iter().map(|it| (it.pid, &it.pins[..])).collect();
        assert_eq!(readers, [(holder.pid as u32, &[1][..])]);
        holder.line.say();
        holder.join();
    });
}

#[test]
fn memory_levels_off_when_fixed_keys_get_ever_new_strings() {
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for text in [DataType::Utf8, DataType::Utf8View, dictionary] {
        let (_directory, store) = scratch();
        let fields = vec![
            Field::new("id", DataType::Int64, false),
            Field::new("text", text, true),
        ];
        let spec = TableSpec::new(Schema::new(fields))
            .key(["id"])
            .settings(small_ring());
        let table = store.create("table", spec).unwrap();
        let mut tx = table.transaction().unwrap();
        assert_levels_off(&table, sized(2_000, 200_000), |round| {
            for id in round % 10 * 10..round % 10 * 10 + 10 {
                let text = format!("{round:0width$}{id}", width = 100 + round as usize % 7);
                tx.upsert_row((id, text.as_str())).unwrap();
            }
            tx.commit().unwrap();
        });
    }
}

#[test]
fn descriptors_mappings_and_cells_stay_flat_over_many_opens_and_snapshots() {
    alone(|| {
        let (_directory, store) = scratch();
        store
            .create("table", Kind::Keyed.spec())
            .unwrap()
            .upsert_row((1, 1))
            .unwrap();
        let usage = || {
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().count();
            (
                descriptors,
                maps.matches(store.path().to_str().unwrap()).count(),
            )
        };
        let before = usage();
        for _ in 0..10_000 {
            let table = store.table("table").unwrap();
            let _held = (table.snapshot().unwrap(), table.subscribe().unwrap());
        }
        assert_eq!(usage(), before);
        let table = store.table("table").unwrap();
        for _ in 0..sized(50_000, 1_000_000) {
            table.snapshot().unwrap();
        }
        assert_eq!(table.stats().unwrap().readers, []);
    });
}

#[test]
fn rows_appended_one_at_a_time_lie_in_few_chunks() {
    let (_directory, store) = scratch();
    let table = store.create("table", Kind::Append.spec()).unwrap();
    let count: usize = sized(70_000, 10_000_000);
    for id in 0..count as i64 {
        table.append_row((id, id, "text")).unwrap();
    }
    let snapshot = table.snapshot().unwrap();
    assert_eq!(snapshot.len(), count);
    assert_eq!(snapshot.batches().unwrap().len(), count.div_ceil(65_536));
}
