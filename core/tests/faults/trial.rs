//! One commit, replayed from the same bytes as often as there are moments to interrupt it at.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use ticktable::crash::Point;
use ticktable::{Settings, Snapshot, Store, Table};

use crate::model::{Change, Follower, Kind, Model, rows};
use crate::process::{fork, trace};

const PAGE_BYTES: usize = 4096;

/// The bytes of a table's file.
#[derive(PartialEq)]
pub struct Image {
    len: u64,
    /// All but the blank ones.
    pages: Vec<(u64, Vec<u8>)>,
}

impl Image {
    pub fn new(bytes: &[u8]) -> Self {
        let pages = (0..).step_by(PAGE_BYTES).zip(bytes.chunks(PAGE_BYTES));
        let pages = pages.filter(|(_, page)| **page != [0; PAGE_BYTES]);
        Self {
            len: bytes.len() as u64,
            pages: pages.map(|(at, page)| (at, page.to_vec())).collect(),
        }
    }

    pub fn of(path: &Path) -> Self {
        Self::new(&std::fs::read(path).unwrap())
    }

    /// Makes it a table, in place of any other of that name.
    pub fn restore(&self, store: &Store, name: &str) -> Table {
        let path = store.path().join(format!("{name}.tick"));
        let _ = std::fs::remove_file(&path);
        let file = File::create_new(path).unwrap();
        file.set_len(self.len).unwrap();
        for (offset, page) in &self.pages {
            file.write_all_at(page, *offset).unwrap();
        }
        store.table(name).unwrap()
    }
}

/// How to get a table to the brink of an interesting commit.
pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
    pub chunk_rows: u64,
    pub configure: fn(&mut Settings),
    pub setup: Vec<Change>,
    /// The commit of each round. The first that reaches `goal` is the one.
    pub change: fn(i64) -> Change,
    pub goal: Point,
}

pub struct Brink {
    image: Image,
    pub before: Model,
    pub after: Model,
    pub change: Change,
}

impl Case {
    pub fn prepare(&self, store: &Store) -> Brink {
        println!("{:?}: {}", self.kind, self.name);
        let mut settings = Settings::default();
        (self.configure)(&mut settings);
        let mut model = Model::new(self.kind);
        model.keep_rows = settings.keep_rows;
        let spec = self
            .kind
            .spec()
            .chunk_rows(self.chunk_rows)
            .settings(settings);
        let table = store.create("template", spec).unwrap();
        for change in &self.setup {
            model.commit(&table, change);
        }
        for round in 1..500 {
            let (image, before, change) =
                (Image::of(table.path()), model.clone(), (self.change)(round));
            if trace(|| model.commit(&table, &change)).contains(&Some(self.goal)) {
                store.drop_table("template").unwrap();
                return Brink {
                    image,
                    before,
                    after: model,
                    change,
                };
            }
        }
        panic!("no commit reaches {:?}", self.goal);
    }
}

/// A table at the brink, and those who watch it.
pub struct Trial<'a> {
    brink: &'a Brink,
    pub table: Table,
    held: Option<Snapshot>,
    follower: Follower,
    pub is_published: bool,
}

impl Brink {
    /// `is_pinned` adds a snapshot that is held throughout, and the pin of a dead reader.
    pub fn trial(&self, store: &Store, is_pinned: bool) -> Trial<'_> {
        let table = self.image.restore(store, "trial");
        let held = is_pinned.then(|| table.snapshot().unwrap());
        if is_pinned {
            fork(|_| ()).join();
        }
        let follower = Follower::since(&table, &self.before, self.before.version());
        Trial {
            brink: self,
            table,
            held,
            follower,
            is_published: false,
        }
    }

    /// A trial that starts from what a writer has left of another.
    pub fn trial_from(&self, store: &Store, image: &Image) -> Trial<'_> {
        let table = image.restore(store, "remains");
        let follower = Follower::since(&table, &self.before, self.before.version());
        Trial {
            brink: self,
            table,
            held: None,
            follower,
            is_published: false,
        }
    }
}

impl Trial<'_> {
    pub fn commit(&self) {
        self.brink.change.make(&self.table);
    }

    /// Readers see the table wholly before the commit or wholly after it, and never go back.
    pub fn assert_readable(&mut self) -> &Model {
        self.is_published |= !self.brink.before.is_level_with(&self.table);
        let model = if self.is_published {
            &self.brink.after
        } else {
            &self.brink.before
        };
        model.assert_read_from(&self.table);
        self.held
            .iter()
            .for_each(|held| model.assert_shown_by(held));
        self.follower.assert_follows(model);
        model
    }

    /// The table is sound, and takes other commits, which bring every twin back into use.
    pub fn assert_writable(mut self) {
        self.table.check().unwrap();
        let mut model = self.assert_readable().clone();
        let start = model.version();
        for round in 1000..1003 {
            let mut ids = vec![round + 1_000_000];
            if model.kind != Kind::Append {
                ids.extend(model.now().rows.iter().step_by(7).take(8).map(|row| row.0));
            }
            model.commit(&self.table, &Change::Put(rows(ids, round)));
            self.follower.assert_follows(&model);
        }
        model.assert_read_from(&self.table);
        self.held
            .iter()
            .for_each(|held| model.assert_shown_by(held));
        Follower::since(&self.table, &model, start).assert_follows(&model);
        self.table.check().unwrap();
    }
}
