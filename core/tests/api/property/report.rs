//! What the runs reached, and where one was when it failed.

use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
pub struct Report {
    pub seed: u64,
    pub step: usize,
    pub table: String,
    /// The snapshot or subscriber that is being checked.
    pub reader: String,
    recent: VecDeque<String>,
    reached: BTreeMap<&'static str, u64>,
}

impl Report {
    pub fn start(&mut self, seed: u64) {
        (self.seed, self.step) = (seed, 0);
        self.recent.clear();
        self.reader.clear();
    }

    pub fn log(&mut self, line: String) {
        if self.recent.len() == 16 {
            self.recent.pop_front();
        }
        self.recent.push_back(line);
    }

    pub fn reach(&mut self, mark: &'static str) {
        *self.reached.entry(mark).or_default() += 1;
    }

    pub fn reach_if(&mut self, mark: &'static str, condition: bool) {
        if condition {
            self.reach(mark);
        }
    }

    pub fn assert_reached(mut self, marks: &[&str]) {
        let reached = std::mem::take(&mut self.reached);
        drop(self);
        println!("{reached:?}");
        for mark in marks {
            assert!(reached.contains_key(mark), "no run reached {mark:?}");
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.table);
            self.recent.iter().for_each(|line| eprintln!("  {line}"));
            eprintln!("{}", self.reader);
            eprintln!(
                "failed at step {}; replay with TICKTABLE_SEED={}",
                self.step, self.seed
            );
        }
    }
}
