//! A connection's `SET` and `SHOW`.
//!
//! Two settings have an effect: `statement_timeout` and `default_transaction_read_only`. Those that
//! describe the server's behaviour are fixed. Any other is only remembered, since drivers set many.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use ticktable_hub::limits::POSTGRES_STATEMENTS;
use ticktable_hub::lock;

use crate::error::{Error, Result, state};

pub const READ_ONLY_DEFAULT: &str = "default_transaction_read_only";
pub const SERVER_VERSION: &str = concat!("15.0 (ticktable ", env!("CARGO_PKG_VERSION"), ")");
const TIMEOUT: &str = "statement_timeout";

/// A client is told these as it logs in.
pub const REPORTED: [(&str, &str); 8] = [
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("integer_datetimes", "on"),
    ("IntervalStyle", "postgres"),
    ("server_encoding", "UTF8"),
    ("server_version", SERVER_VERSION),
    ("standard_conforming_strings", "on"),
    ("TimeZone", "UTC"),
];
const UNREPORTED: [(&str, &str); 7] = [
    ("bytea_output", "hex"),
    ("default_transaction_isolation", "read committed"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
    ("search_path", "public"),
    ("server_version_num", "150000"),
    ("transaction_isolation", "read committed"),
];
const DEFAULTS: [(&str, &str); 3] = [
    ("application_name", ""),
    (READ_ONLY_DEFAULT, "off"),
    (TIMEOUT, "0"),
];

type Values = BTreeMap<String, String>;

/// Names are in lower case.
#[derive(Debug)]
pub struct Settings(Mutex<State>);

#[derive(Debug)]
struct State {
    initial: Values,
    current: Values,
    /// If a transaction block has set any: the values after its rollback, and after its commit.
    outcomes: Option<(Values, Values)>,
}

/// How long a change lasts.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Session,
    SessionIfCommitted,
    Transaction,
}

impl Settings {
    pub fn new() -> Self {
        let initial = Values::from(DEFAULTS.map(|(name, value)| (name.into(), value.into())));
        Self(Mutex::new(State {
            current: initial.clone(),
            initial,
            outcomes: None,
        }))
    }

    /// Takes those of a start-up message, whose `options` may hold more, as in `-c name=value`.
    pub fn start_with(&self, parameters: &Values) -> Result<()> {
        let options = parameters
            .get("options")
            .into_iter()
            .flat_map(|it| it.split_whitespace());
        let options = options.filter_map(|it| {
            it.trim_start_matches("-c")
                .trim_start_matches("--")
                .split_once('=')
        });
        let direct = parameters
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let direct = direct.filter(|(name, _)| !["user", "database", "options"].contains(name));
        for (name, value) in options.chain(direct) {
            self.set(&name.to_lowercase(), Some(value), Scope::Session)?;
        }
        let mut state = lock(&self.0);
        state.initial = state.current.clone();
        Ok(())
    }

    /// If the setting is fixed at another value, returns that.
    pub fn set(
        &self,
        name: &str,
        value: Option<&str>,
        scope: Scope,
    ) -> Result<Option<&'static str>> {
        if let Some(fixed) = fixed(name) {
            let plain = |text: &str| text.to_lowercase().replace('-', "");
            return Ok(value
                .filter(|it| !plain(fixed).starts_with(&plain(it)))
                .map(|_| fixed));
        }
        let invalid = || {
            Error::new(
                state::INVALID_SETTING,
                format!("that is no value for {name}"),
            )
        };
        let value = match (name, value) {
            (TIMEOUT, Some(text)) => Some(duration(text).map(|_| text).ok_or_else(invalid)?),
            (READ_ONLY_DEFAULT, Some(text)) => Some(switch(text).ok_or_else(invalid)?),
            _ => value,
        };
        let State {
            initial,
            current,
            outcomes,
        } = &mut *lock(&self.0);
        if current.len() >= POSTGRES_STATEMENTS && !current.contains_key(name) {
            return Err(Error::too_many("settings", POSTGRES_STATEMENTS));
        }
        let value = value
            .or(initial.get(name).map(String::as_str))
            .unwrap_or_default();
        if scope != Scope::Session {
            let (_, committed) = outcomes.get_or_insert_with(|| (current.clone(), current.clone()));
            if scope == Scope::SessionIfCommitted {
                committed.insert(name.into(), value.into());
            }
        }
        current.insert(name.into(), value.into());
        Ok(None)
    }

    pub fn reset(&self) {
        let mut state = lock(&self.0);
        (state.current, state.outcomes) = (state.initial.clone(), None);
    }

    pub fn end_transaction(&self, has_committed: bool) {
        let mut state = lock(&self.0);
        if let Some((rolled_back, committed)) = state.outcomes.take() {
            state.current = if has_committed {
                committed
            } else {
                rolled_back
            };
        }
    }

    pub fn get(&self, name: &str) -> Result<String> {
        let value = fixed(name)
            .map(String::from)
            .or_else(|| lock(&self.0).current.get(name).cloned());
        value.ok_or_else(|| {
            Error::new(
                state::UNDEFINED_OBJECT,
                format!("there is no setting {name:?}"),
            )
        })
    }

    pub fn all(&self) -> Values {
        let fixed = REPORTED.into_iter().chain(UNREPORTED);
        let mut all = lock(&self.0).current.clone();
        all.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        all
    }

    pub fn show(&self, name: &str) -> Result<RecordBatch> {
        let column = |values: Vec<String>| Arc::new(StringArray::from(values)) as ArrayRef;
        let columns = if name == "all" {
            let (names, values) = self.all().into_iter().unzip();
            vec![("name", column(names)), ("setting", column(values))]
        } else {
            vec![(name, column(vec![self.get(name)?]))]
        };
        Ok(RecordBatch::try_from_iter(columns)?)
    }

    pub fn is_read_only(&self) -> bool {
        lock(&self.0).current[READ_ONLY_DEFAULT] == "on"
    }

    pub fn timeout(&self) -> Option<Duration> {
        duration(&lock(&self.0).current[TIMEOUT]).filter(|it| !it.is_zero())
    }
}

fn fixed(name: &str) -> Option<&'static str> {
    let mut all = REPORTED.into_iter().chain(UNREPORTED);
    all.find(|(it, _)| it.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

fn switch(text: &str) -> Option<&'static str> {
    match text.to_lowercase().as_str() {
        "on" | "true" | "yes" | "1" => Some("on"),
        "off" | "false" | "no" | "0" => Some("off"),
        _ => None,
    }
}

fn duration(text: &str) -> Option<Duration> {
    let count = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let unit_ms = match &text[count.len()..] {
        "" | "ms" => 1,
        "s" => 1_000,
        "min" => 60_000,
        "h" => 3_600_000,
        "d" => 86_400_000,
        _ => return None,
    };
    let ms = count.trim().parse::<u32>().ok()?.checked_mul(unit_ms)?;
    Some(Duration::from_millis(ms.into()))
}
