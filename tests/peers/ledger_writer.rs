//! The Rust writer of `test_writers.py`, which describes the commits.

use anyhow::{Context, Result};
use ticktable::Store;

const WRITER: i64 = 0;
const SHARED_ROWS: i64 = 8;

fn main() -> Result<()> {
    let ledger = Store::open_default()?.table("ledger")?;
    let done = ledger.positions()?.get("rust").copied().unwrap_or(0) as i64;
    let mut transaction = ledger.transaction()?;
    for turn in done + 1.. {
        let note = "x".repeat(turn as usize % 20);
        let row = |kind, slot| (kind, slot, WRITER, turn, note.as_str());
        for slot in 0..SHARED_ROWS {
            transaction.upsert_row(row("shared", slot))?;
        }
        transaction.append_row(row("log", turn * 3 + WRITER))?;
        transaction.delete_key(("latest", (turn - 1) * 3 + WRITER))?;
        transaction.append_row(row("latest", turn * 3 + WRITER))?;
        transaction.set_position("rust", turn as u64)?;
        let version = transaction.commit()?.context("the commit was skipped")?;
        println!("{turn} {version}");
    }
    Ok(())
}
