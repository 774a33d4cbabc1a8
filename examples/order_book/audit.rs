//! The figures of the book, read from snapshots in Rust.

use serde_json::{Map, Value, json};
use ticktable::{Result, Snapshot, SnapshotOptions, Table};

pub fn tagged_figures(book: &Table) -> Result<Value> {
    let mut tagged = Map::new();
    for version in book.tags()?.into_values() {
        let snapshot = book.snapshot_with(&SnapshotOptions::default().version(version))?;
        tagged.insert(version.to_string(), figures(&snapshot)?);
    }
    Ok(tagged.into())
}

fn figures(snapshot: &Snapshot) -> Result<Value> {
    let (mut bids, mut asks) = (Vec::<f64>::new(), Vec::<f64>::new());
    // Whole numbers of 10^-8 add up to the same sum in any order.
    let mut volume_e8 = 0;
    for row in snapshot.iter() {
        let row = row?;
        volume_e8 += (row.get::<f64>("volume")? * 1e8 + 0.5).floor() as i128;
        match row.get("side")? {
            "bid" => bids.push(row.get("price")?),
            _ => asks.push(row.get("price")?),
        }
    }
    Ok(json!({
        "orders": snapshot.len(),
        "bids": bids.len(),
        "volume_e8": volume_e8.to_string(),
        "best_bid": bids.into_iter().reduce(f64::max),
        "best_ask": asks.into_iter().reduce(f64::min),
    }))
}
