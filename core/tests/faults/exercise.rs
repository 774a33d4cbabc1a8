//! Damages a table's file as some bytes dictate, and uses it. The fuzzer shares this.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::Duration;

use ticktable::{Between, Error, Result, Rows, SnapshotOptions, Store, SubscribeOptions, Table};

pub const FIXTURES: [(&str, &[u8]); 4] = [
    ("append", include_bytes!("format-1/append.deflate")),
    ("keyed", include_bytes!("format-1/keyed.deflate")),
    ("sorted", include_bytes!("format-1/sorted.deflate")),
    ("types", include_bytes!("format-1/types.deflate")),
];
pub const EDIT_BYTES: usize = 5;
const PAGE_BYTES: usize = 4096;

pub fn unpack(packed: &[u8]) -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec(packed).unwrap()
}

struct Subject {
    bytes: Vec<u8>,
    /// The offsets of the pages that are not blank.
    pages: Vec<usize>,
    /// The offsets of the words that are neither in a blank stretch nor in a long text.
    words: Vec<usize>,
}

static SUBJECTS: LazyLock<[Subject; 4]> = LazyLock::new(|| {
    FIXTURES.map(|(_, packed)| {
        let bytes = unpack(packed);
        let is_even = |at: usize, len| bytes[at..].iter().take(len).all(|&it| it == bytes[at]);
        let is_blank = |at: usize| bytes[at] == 0 && is_even(at, PAGE_BYTES);
        let pages = (0..bytes.len())
            .step_by(PAGE_BYTES)
            .filter(|&at| !is_blank(at));
        let words = (0..bytes.len())
            .step_by(8)
            .filter(|&at| !is_even(at.saturating_sub(16), 32));
        Subject {
            pages: pages.collect(),
            words: words.collect(),
            bytes,
        }
    })
});

/// The first byte picks a table, and each five after it change a word. Returns the errors.
pub fn use_damaged(store: &Store, input: &[u8]) -> Vec<Error> {
    let Some((&choice, edits)) = input.split_first() else {
        return Vec::new();
    };
    let Subject {
        bytes,
        pages,
        words,
    } = &SUBJECTS[usize::from(choice) % SUBJECTS.len()];
    let path = store.path().join("damaged.tick");
    let file = File::create_new(&path).unwrap();
    file.set_len(bytes.len() as u64).unwrap();
    for &at in pages {
        file.write_all_at(&bytes[at..at + PAGE_BYTES], at as u64)
            .unwrap();
    }
    let pick = |low, high| words[usize::from(u16::from_le_bytes([low, high])) % words.len()];
    let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
    for &[low, high, how, a, b] in edits.as_chunks::<EDIT_BYTES>().0 {
        let (at, shift) = (pick(low, high), a % 8 * 8);
        let new = match how % 8 {
            0 => u64::from(a % 4),
            1 => u64::MAX >> (a % 64),
            2 => word(at) ^ 1 << (a % 64),
            3 => word(at).wrapping_add_signed((a as i8).into()),
            4 => word(at) & !(0xFF << shift) | u64::from(b) << shift,
            // These make lists and trees that run in circles, or into one another.
            5 => word(pick(a, b)),
            6 => pick(a, b) as u64 & !63,
            _ => at as u64 & !63,
        };
        file.write_all_at(&new.to_le_bytes(), at as u64).unwrap();
    }
    if choice & 0x80 != 0 {
        let _ = ticktable::crash::mend_checksums(file);
    }
    let errors = match store.table("damaged") {
        Ok(table) => use_table(&table.with_write_timeout(Some(Duration::ZERO))),
        Err(error) => vec![error],
    };
    store.drop_table("damaged").unwrap();
    errors
}

fn use_table(table: &Table) -> Vec<Error> {
    let (snapshot, since) = (SnapshotOptions::default, |version| {
        SubscribeOptions::default().since(version)
    });
    let read = |options| read_rows(table.snapshot_with(&options)?.rows());
    let mut results = vec![
        read(snapshot()),
        table.positions().map(drop),
        table.settings().map(drop),
        table.stats().map(drop),
        follow(table, &since(0)),
        follow(table, &since(1).rows(1..9)),
        follow(table, &since(1).min_interval(Duration::from_nanos(1))),
    ];
    if table.tags().is_ok_and(|tags| !tags.is_empty()) {
        results.push(read(snapshot().version("mark")));
        results.push(read(snapshot().version(table.version().wrapping_sub(1))));
    }
    if table.order_by().is_ok_and(|order| !order.is_empty()) {
        results.push(read(snapshot().between(Between::new(10, 60))));
    }
    let is_keyed = table.key().is_ok_and(|key| !key.is_empty());
    if is_keyed {
        results.extend([0, 3, 12, 99].map(|id| table.get(id).map(drop)));
    }
    results.push(table.check());
    results.into_iter().filter_map(Result::err).collect()
}

fn follow(table: &Table, options: &SubscribeOptions) -> Result<()> {
    let mut updates = table.subscribe_with(options)?;
    while let Some(update) = updates.poll(Some(Duration::ZERO))? {
        let parts = [
            update.removed(),
            update.added(),
            update.modified(),
            update.previous(),
        ];
        parts.into_iter().try_for_each(read_rows)?;
    }
    Ok(())
}

/// What the arrays hold is trusted, so they are built but not looked into.
fn read_rows(rows: &Rows) -> Result<()> {
    let batches = rows.batches();
    for row in rows.iter() {
        let row = row?;
        (0..row.schema().fields().len()).try_for_each(|column| row.value(column).map(drop))?;
    }
    batches.map(drop)
}
