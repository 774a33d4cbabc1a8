//! Random commits, made to the model and to the table, which must accept or refuse them alike.

use rand::prelude::*;
use ticktable::{Error, Result, Transaction, Version};

use super::RING_BYTES;
use super::model::{Change, Refusal, State};
use super::run::Run;

impl Run<'_> {
    pub fn commit(&mut self) {
        let draft = self.history.newest().state.next();
        if self.random.chance(0.35) {
            return self.commit_transaction(draft);
        }
        match self.next_change(&draft) {
            change if change.needs_transaction() => self.commit_transaction(draft),
            change => self.commit_alone(&change, draft),
        }
    }

    pub fn commit_few_rows(&mut self) {
        let newest = self.history.newest();
        let verb = self.random.verb(&newest.state);
        let rows = *[1, 1, 10, 30].choose(&mut self.random.rng).unwrap();
        let write = self.random.write(verb, rows, &newest.state, newest);
        self.commit_alone(&Change::Write(write), newest.state.next());
    }

    fn next_change(&mut self, draft: &State) -> Change {
        if self.random.chance(0.03) {
            let (version, tag) = self.kept_version();
            return Change::Rollback(self.history.at(version).state.clone(), version, tag);
        }
        self.random.change(draft, self.history.newest())
    }

    fn apply(&mut self, change: &Change, draft: &mut State) -> Result<(), Refusal> {
        let verdict = draft.apply(change);
        self.report.log(format!("{change} -> {verdict:?}"));
        self.report.reach(match (change, verdict) {
            (_, Err(_)) => "refusal",
            (Change::Write(write), _) if write.least_bytes() > RING_BYTES => "write past 64 KiB",
            (Change::Rollback(..), _) => "rollback",
            (Change::CastColumn(..), _) => "cast",
            _ => "other change",
        });
        verdict
    }

    fn commit_alone(&mut self, change: &Change, mut draft: State) {
        let (table, before) = (self.table(), self.history.newest().state.clone());
        let verdict = self.apply(change, &mut draft);
        if verdict.is_ok() && draft.has_fleeting_time() {
            return;
        }
        let result = self.unblocked(|rng| change.commit(&table, &before, rng));
        match verdict {
            Ok(()) => self.expect_commit(result.map(Some), draft),
            Err(_) => self.expect_refusal(result, "InvalidData"),
        }
    }

    fn commit_transaction(&mut self, mut draft: State) {
        let mut tx = self.table().transaction().unwrap();
        self.report.log("begin".into());
        let version = self.history.version();
        let (mut conflicts, mut is_replayed, mut reached) = (false, false, None);
        match self.random.rng.random_range(0..10) {
            0 => {
                let required = version.saturating_sub(self.random.rng.random_range(0..2));
                tx.if_version(required);
                conflicts = required != version;
            }
            1 | 2 => {
                let source = self.random.source();
                let position = draft.positions.get(&source).copied();
                let sequence =
                    (position.unwrap_or(0) + self.random.rng.random_range(0..5)).saturating_sub(1);
                self.report.log(format!("sequence {sequence} of {source}"));
                tx.sequence(&source, sequence).unwrap();
                (is_replayed, reached) = (position >= Some(sequence), Some((source, sequence)));
            }
            _ => {}
        }
        let mut doomed = false;
        for _ in 0..self.random.rng.random_range(0..7) {
            let change = self.next_change(&draft);
            if self.random.chance(0.05) {
                self.stage_and_forget(&change, &mut tx, &draft);
                continue;
            }
            let staged = change.stage(&mut tx, &draft, &mut self.random.rng);
            match (self.apply(&change, &mut draft), staged) {
                (Ok(()), Ok(())) | (Err(Refusal::BadInput), Err(Error::InvalidData(_))) => {}
                (Err(Refusal::BadCommit), Ok(())) => {
                    doomed = true;
                    break;
                }
                (verdict, staged) => panic!("the model says {verdict:?}, the table {staged:?}"),
            }
            assert_eq!(**tx.schema(), super::model::schema_of(&draft.columns));
        }
        if self.random.chance(0.03) || (!doomed && draft.has_fleeting_time()) {
            self.report.log("abandon".into());
            drop(tx);
            return self.assert_unchanged();
        }
        let result = self.unblocked(|_| tx.commit());
        if conflicts {
            self.report.reach("conflict");
            self.expect_refusal(result, "Conflict");
        } else if is_replayed {
            self.report.reach("skipped sequence");
            assert_eq!(result.unwrap(), None);
            self.assert_unchanged();
        } else if doomed {
            self.expect_refusal(result, "InvalidData");
        } else {
            draft.positions.extend(reached);
            self.expect_commit(result, draft);
        }
    }

    fn stage_and_forget(&mut self, change: &Change, tx: &mut Transaction, draft: &State) {
        self.report.log(format!("stage and forget: {change}"));
        let result = tx.all_or_nothing(|tx| {
            change.stage(tx, draft, &mut self.random.rng)?;
            Err(Error::InvalidData("a later call failed".into()))
        });
        assert!(matches!(result, Err(Error::InvalidData(_))), "{result:?}");
    }

    fn expect_commit(&mut self, result: Result<Option<Version>>, draft: State) {
        assert_eq!(result.unwrap(), Some(self.history.version() + 1));
        self.record(draft);
    }

    fn expect_refusal<T: std::fmt::Debug>(&mut self, result: Result<T>, code: &str) {
        let error = result.expect_err("the model refuses this");
        assert_eq!(error.code(), code, "{error}");
        self.assert_unchanged();
        self.table().check().unwrap();
    }
}
