//! Tables' reports in the Prometheus text format.

use std::time::UNIX_EPOCH;

use super::report::{Reader, Report};

/// The value, and any label beside `table`.
type Sample = (f64, Option<(&'static str, String)>);

struct Gauge {
    name: &'static str,
    help: &'static str,
    samples: fn(&Report) -> Vec<Sample>,
}

const GAUGES: &[Gauge] = &[
    Gauge {
        name: "rows",
        help: "Rows in the table.",
        samples: |table| one(table.rows),
    },
    Gauge {
        name: "version",
        help: "The table's version, which each commit raises by one.",
        samples: |table| one(table.version),
    },
    Gauge {
        name: "last_commit_timestamp_seconds",
        help: "When the current version was committed.",
        samples: |table| {
            let time = table.committed_at.duration_since(UNIX_EPOCH);
            vec![(time.unwrap_or_default().as_secs_f64(), None)]
        },
    },
    Gauge {
        name: "stale",
        help: "1 for a live view that has stopped following its sources.",
        samples: |table| one(table.stale.is_some().into()),
    },
    Gauge {
        name: "memory_bytes",
        help: "Memory that the table takes, its ring included.",
        samples: |table| one(table.bytes),
    },
    Gauge {
        name: "memory_limit_bytes",
        help: "The table's max_bytes, if it has one.",
        samples: |table| table.settings.max_bytes.map(one).unwrap_or_default(),
    },
    Gauge {
        name: "ring_bytes",
        help: "Memory that holds past changes for subscribers.",
        samples: |table| one(table.ring_bytes),
    },
    Gauge {
        name: "readers",
        help: "Processes with a pin or a subscription.",
        samples: |table| one(table.readers.len() as u64),
    },
    Gauge {
        name: "reader_pins",
        help: "Versions that a process holds in memory.",
        samples: |table| by_reader(table, |reader| Some(reader.pins.len() as u64)),
    },
    Gauge {
        name: "reader_pin_age_versions",
        help: "How far a process's oldest pin is behind the current version.",
        samples: |table| by_reader(table, |reader| table.oldest_pin_age(reader)),
    },
    Gauge {
        name: "reader_lag_commits",
        help: "Commits that a process's slowest subscription has yet to read.",
        samples: |table| by_reader(table, |reader| reader.lags.iter().copied().max()),
    },
    Gauge {
        name: "source_position",
        help: "The last sequence that a source has committed.",
        samples: |table| {
            (table.positions.iter())
                .map(|(source, &at)| (at as f64, Some(("source", source.clone()))))
                .collect()
        },
    },
];

pub fn metrics(tables: &[Report]) -> String {
    let mut text = String::new();
    for Gauge {
        name,
        help,
        samples,
    } in GAUGES
    {
        text += &format!("# HELP ticktable_{name} {help}\n# TYPE ticktable_{name} gauge\n");
        for table in tables {
            for (value, other) in samples(table) {
                let mut labels = vec![label("table", &table.name)];
                labels.extend(other.map(|(name, value)| label(name, &value)));
                text += &format!("ticktable_{name}{{{}}} {value}\n", labels.join(","));
            }
        }
    }
    text
}

fn one(value: u64) -> Vec<Sample> {
    vec![(value as f64, None)]
}

fn by_reader(table: &Report, value: impl Fn(&Reader) -> Option<u64>) -> Vec<Sample> {
    (table.readers.iter())
        .filter_map(|reader| Some((value(reader)? as f64, Some(("pid", reader.pid.to_string())))))
        .collect()
}

/// The format has escapes for these three characters and no others.
fn label(name: &str, value: &str) -> String {
    let escaped = (value.replace('\\', r"\\").replace('"', r#"\""#)).replace('\n', r"\n");
    format!("{name}=\"{escaped}\"")
}
