//! The roles that only look.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use ticktable::{OnLag, SnapshotOptions, SubscribeOptions, Table, Update};

use crate::Tally;
use crate::rules::{ACCOUNTS, Account, accounts_of, check_version, look_up};

const VIEWPORT: std::ops::Range<i64> = -60..-10;

pub fn get(bank: &Table, dice: &mut Rng, tally: &mut Tally) -> Result<()> {
    loop {
        for _ in 0..1000 {
            look_up(bank, dice.i32(0..ACCOUNTS))?;
        }
        tally.step()?;
    }
}

pub fn check(table: &Table, tally: &mut Tally) -> Result<()> {
    loop {
        table.check()?;
        tally.step()?;
        // It takes the writer lock, and must leave the writers some turns.
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn hold_snapshots(table: &Table, dice: &mut Rng, tally: &mut Tally) -> Result<()> {
    let mut held = VecDeque::new();
    loop {
        let (least, newest) = (table.version(), table.snapshot()?);
        ensure!(
            newest.version() >= least,
            "version {least} went back to {}",
            newest.version()
        );
        held.push_back(newest);
        let snapshot = &held[dice.usize(..held.len())];
        let mut accounts = accounts_of(snapshot)?;
        if table.name() == "keyed" {
            accounts.sort_unstable();
        }
        check_version(table.name(), snapshot.version(), &accounts)?;
        if held.len() > 3 {
            held.pop_front();
        }
        tally.step()?;
    }
}

pub fn follow(table: &Table, role: &str, tally: &mut Tally) -> Result<()> {
    let options = SubscribeOptions::default();
    let options = match role {
        "block" => options.on_lag(OnLag::Block),
        "resync" => options,
        "merge" => options.min_interval(Duration::from_millis(2)),
        "viewport" => options.rows(VIEWPORT),
        _ => bail!("there is no role {role:?}"),
    };
    let (mut replica, mut last) = (Vec::new(), None);
    for update in table.subscribe_with(&options)? {
        let update = update?;
        let version = update.version();
        if let Some(last) = last.replace(version) {
            let was_lapped = update.is_snapshot();
            ensure!(
                !(was_lapped && role == "block"),
                "a blocking subscriber was lapped"
            );
            let may_skip = was_lapped || matches!(role, "merge" | "viewport");
            let follows = if may_skip {
                version > last
            } else {
                version == last + 1
            };
            ensure!(follows, "version {version} came after {last}");
            tally.laps += u64::from(was_lapped);
        }
        if update.is_snapshot() {
            replica.clear();
        }
        apply(&update, &mut replica)?;
        if role == "viewport" {
            let truth = table.snapshot_with(&SnapshotOptions::default().rows(VIEWPORT))?;
            let is_right = truth.version() != version || accounts_of(&truth)? == replica;
            ensure!(is_right, "the viewport differs from version {version}");
        } else {
            ensure!(
                replica.len() as u64 == update.table_rows(),
                "version {version} has other rows"
            );
            check_version(table.name(), version, &replica)?;
        }
        tally.step()?;
    }
    bail!("the subscription ended")
}

/// Where an update has no positions, the replica is kept in the order of ids.
fn apply(update: &Update, replica: &mut Vec<Account>) -> Result<()> {
    let leaving = [
        accounts_of(update.removed())?,
        accounts_of(update.previous())?,
    ]
    .concat();
    let coming = [
        accounts_of(update.added())?,
        accounts_of(update.modified())?,
    ]
    .concat();
    let place = |replica: &[Account], at: Option<u64>, account: Account| {
        at.map_or_else(
            || replica.partition_point(|it| it.id < account.id),
            |at| at as usize,
        )
    };
    let before = update.removed_at().zip(update.previous_at());
    for (at, account) in in_order(before, leaving).into_iter().rev() {
        let at = place(replica, at, account);
        ensure!(
            replica.get(at) == Some(&account),
            "version {} takes an unknown row",
            update.version()
        );
        replica.remove(at);
    }
    for (at, account) in in_order(update.added_at().zip(update.modified_at()), coming) {
        replica.insert(place(replica, at, account), account);
    }
    Ok(())
}

fn in_order(
    positions: Option<(impl Iterator<Item = u64>, impl Iterator<Item = u64>)>,
    accounts: Vec<Account>,
) -> Vec<(Option<u64>, Account)> {
    let mut positions = positions.into_iter().flat_map(|(a, b)| a.chain(b));
    let mut placed: Vec<_> = accounts
        .into_iter()
        .map(|it| (positions.next(), it))
        .collect();
    placed.sort_unstable();
    placed
}
