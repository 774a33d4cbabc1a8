//! A table's report, for people.

use std::time::Duration;

use super::report::{Reader, Report, Settings};
use crate::text::{age, aligned, bytes, count, number};

pub fn page(table: &Report) -> String {
    let columns = table.columns.iter().map(|column| {
        let constraint = if column.nullable { "" } else { " not null" };
        [column.name.clone(), column.type_name.clone() + constraint]
    });
    let tags = (table.tags.iter()).map(|(tag, version)| [tag.clone(), version.to_string()]);
    let positions = (table.positions.iter()).map(|(source, at)| [source.clone(), at.to_string()]);
    let readers = table.readers.iter().map(|it| reader(table, it));
    [
        summary(table),
        section(["COLUMN", "TYPE"], columns),
        section(["TAG", "VERSION"], tags),
        section(["SOURCE", "POSITION"], positions),
        section(["PID", "PROGRAM", "HOLDS", "SUBSCRIPTIONS"], readers),
    ]
    .concat()
}

fn summary(table: &Report) -> String {
    let order = table
        .order_by
        .iter()
        .map(|column| column.name.clone() + if column.descending { " descending" } else { "" });
    let (memory, ring) = (bytes(table.bytes), bytes(table.ring_bytes));
    let facts = [
        ("table", table.name.clone()),
        ("id", table.id.clone()),
        ("kind", table.kind.into()),
        ("key", table.key.join(", ")),
        ("order by", order.collect::<Vec<_>>().join(", ")),
        (
            "version",
            format!("{}, {}", table.version, age(table.committed_at)),
        ),
        ("stale", table.stale.clone().unwrap_or_default()),
        ("rows", number(table.rows)),
        (
            "memory",
            format!("{memory}, of which {ring} for subscribers to catch up on"),
        ),
        ("settings", settings(&table.settings)),
        ("readers", table.readers.len().to_string()),
    ];
    let known = facts.into_iter().filter(|(_, fact)| !fact.is_empty());
    aligned(known.map(|(label, fact)| [label.into(), fact]), &[])
}

fn settings(settings: &Settings) -> String {
    let duration = |seconds| {
        humantime::format_duration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    };
    let all = [
        ("keep_rows", settings.keep_rows.map(number)),
        (
            "keep_for",
            settings.keep_for_seconds.map(|it| duration(it).to_string()),
        ),
        ("time_column", settings.time_column.clone()),
        ("keep_versions", Some(number(settings.keep_versions))),
        ("max_bytes", settings.max_bytes.map(bytes)),
        ("ring_bytes", Some(bytes(settings.ring_bytes))),
    ];
    let set = all
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name} {}", value?)));
    set.collect::<Vec<_>>().join(", ")
}

fn reader(table: &Report, reader: &Reader) -> [String; 4] {
    let holds = table
        .oldest_pin_age(reader)
        .map(|age| match reader.pins[..] {
            [only] if age == 0 => format!("version {only} (current)"),
            [only] => format!("version {only} ({} behind)", number(age)),
            _ => format!(
                "{} versions (up to {} behind)",
                reader.pins.len(),
                number(age)
            ),
        });
    let subscriptions = reader
        .lags
        .iter()
        .max()
        .map(|&lag| match reader.lags.len() {
            all if lag == 0 => format!("{all} (up to date)"),
            1 => format!("1 ({} behind)", count(lag, "commit")),
            all => format!("{all} (up to {} behind)", count(lag, "commit")),
        });
    [
        Some(reader.pid.to_string()),
        reader.program.clone(),
        holds,
        subscriptions,
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".into()))
}

/// Nothing, if there are no rows.
fn section<const N: usize>(
    titles: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    let lines = [titles.map(String::from)].into_iter().chain(rows);
    format!("\n{}", aligned(lines, &[]))
}
