//! What every version must hold, as `rules.py` describes it.

use anyhow::{Result, ensure};
use ticktable::{Row, Rows, Table, Version};

pub const PERMANENT: i32 = 4500;
pub const ACCOUNTS: i32 = 6000;
const LOG_ROWS: i32 = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub id: i32,
    pub balance: i32,
    pub commits: i32,
}

impl Account {
    pub fn new(id: i32, balance: i32, commits: i32) -> Self {
        Self {
            id,
            balance,
            commits,
        }
    }

    pub fn row(self) -> (i32, i32, i32, i64, Option<String>) {
        let Self {
            id,
            balance,
            commits,
        } = self;
        let checksum =
            i64::from(id) * 1_000_003 + i64::from(balance) * 8191 + i64::from(commits) * 131;
        let repeats = checksum.unsigned_abs() as usize % 4;
        let note = (repeats > 0).then(|| checksum.to_string().repeat(repeats));
        (id, balance, commits, checksum, note)
    }

    fn of(row: Row) -> Result<Self> {
        let account = Self::new(row.get(0)?, row.get(1)?, row.get(2)?);
        let (.., checksum, note) = account.row();
        let found: (i64, Option<&str>) = (row.get(3)?, row.get(4)?);
        ensure!(
            found == (checksum, note.as_deref()),
            "a row is torn: {account:?} with {found:?}"
        );
        Ok(account)
    }
}

pub fn accounts_of(rows: &Rows) -> Result<Vec<Account>> {
    rows.iter().map(|row| Account::of(row?)).collect()
}

pub fn look_up(bank: &Table, id: i32) -> Result<Option<Account>> {
    let account = bank
        .get(id)?
        .map(|row| Account::of(row.row()))
        .transpose()?;
    let is_right = account.map_or(id >= PERMANENT, |account| account.id == id);
    ensure!(is_right, "get({id}) gave {account:?}");
    Ok(account)
}

pub fn log_end(version: Version) -> i32 {
    (3 * version + 2000 * (version / 256)) as i32
}

/// Checks all the rows of a version, given in the table's order, or by id in "keyed".
pub fn check_version(name: &str, version: Version, accounts: &[Account]) -> Result<()> {
    let ids = accounts.iter().map(|account| account.id);
    if name == "log" {
        let end = log_end(version);
        ensure!(
            ids.eq((end - LOG_ROWS).max(0)..end),
            "version {version} has the wrong rows"
        );
        return Ok(());
    }
    let is_ordered = match name {
        "keyed" => accounts.is_sorted_by(|a, b| a.id < b.id),
        _ => accounts.is_sorted_by(|a, b| (a.balance, a.id) < (b.balance, b.id)),
    };
    ensure!(
        is_ordered,
        "version {version} is out of order or repeats a row"
    );
    let permanent = ids.filter(|&id| id < PERMANENT).count();
    ensure!(
        permanent == PERMANENT as usize,
        "version {version} lacks a permanent key"
    );
    let balance: i64 = accounts.iter().map(|it| i64::from(it.balance)).sum();
    ensure!(balance == 0, "version {version} does not balance");
    let commits: u64 = accounts.iter().map(|it| it.commits as u64).sum();
    ensure!(commits == version, "version {version} has other commits");
    Ok(())
}
