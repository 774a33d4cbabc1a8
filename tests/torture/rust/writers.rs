//! The roles that commit.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ticktable::{Error, Table, Transaction};

use crate::Tally;
use crate::rules::{ACCOUNTS, Account, PERMANENT, log_end, look_up};

pub fn write(table: &Table, dice: &mut Rng, source: &str, tally: &mut Tally) -> Result<()> {
    let commit = if table.name() == "log" {
        publish
    } else {
        transfer
    };
    let before = table.positions()?.get(source).copied().unwrap_or(0);
    loop {
        let mut transaction = table.transaction()?;
        transaction.set_position(source, before + tally.steps + 1)?;
        if commit(table, dice, transaction)? {
            tally.step()?;
        }
    }
}

fn publish(log: &Table, dice: &mut Rng, mut transaction: Transaction) -> Result<bool> {
    let seen = log.version();
    let packet = if seen == 0 || dice.u8(..8) > 0 {
        seen + 1
    } else {
        seen
    };
    transaction.sequence("feed", packet)?;
    for id in log_end(packet - 1)..log_end(packet) {
        transaction.append_row(Account::new(id, id % 1000, 0).row())?;
    }
    let version = transaction.commit()?;
    ensure!(
        version.is_none_or(|it| it == packet),
        "packet {packet} became version {version:?}"
    );
    Ok(version.is_some())
}

fn transfer(bank: &Table, dice: &mut Rng, mut transaction: Transaction) -> Result<bool> {
    let version = bank.version();
    transaction.if_version(version);
    let count = if dice.u8(..32) > 0 {
        dice.usize(1..=4)
    } else {
        200
    };
    let mut ids: Vec<_> = (0..count).map(|_| dice.i32(0..ACCOUNTS)).collect();
    let mut payer = look_up(bank, dice.i32(0..PERMANENT))?.context("no payer")?;
    ids.retain(|&id| id != payer.id);
    ids.sort_unstable();
    ids.dedup();
    for id in ids {
        let mut amount = dice.i32(-100..=100);
        match look_up(bank, id)? {
            None => transaction.append_row(Account::new(id, amount, 0).row())?,
            Some(account) if id >= PERMANENT => {
                transaction.delete_key(id)?;
                amount = -account.balance;
            }
            Some(mut account) => {
                if amount % 4 == 0 {
                    transaction.delete_key(id)?;
                }
                account.balance += amount;
                transaction.upsert_row(account.row())?;
            }
        }
        payer.balance -= amount;
    }
    payer.commits += 1;
    transaction.upsert_row(payer.row())?;
    match transaction.commit() {
        Err(Error::Conflict(_)) => return Ok(false),
        made => ensure!(
            made? == Some(version + 1),
            "a commit on version {version} skipped a number"
        ),
    }
    Ok(true)
}

/// The victim of `resume.py`. Like a writer that has run for long, it has every row mapped.
pub fn overwrite(table: &Table, dice: &mut Rng, tally: &mut Tally) -> Result<()> {
    for batch in table.snapshot()?.batches()? {
        for column in batch.columns() {
            let values = column.to_data().buffers()[0].clone();
            black_box(values.iter().step_by(4096).max());
        }
    }
    let (rows, mut transaction) = (table.len() as i64, table.transaction()?);
    loop {
        for _ in 0..10 {
            transaction.upsert_row((dice.i64(0..rows), dice.i64(..)))?;
        }
        transaction.commit()?;
        tally.step()?;
    }
}
