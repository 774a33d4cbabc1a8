//! Reading and checking the file. No message quotes a line of it, since any may hold a secret.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Command;
use encoding_rs_io::DecodeReaderBytesBuilder;
use ticktable::arrow_schema::{Field, Schema};
use ticktable::{TableSpec, parse_type};
use ticktable_connect::{Connector, Direction};
use ticktable_sql::Statement;
use ticktable_terminal::creation::Creation;
use toml::{Table, Value};

use super::flags::{complaint, words};
use super::tables::Origin;
use crate::transfer;

const MAX_BYTES: u64 = 1 << 20;
const RETENTION: [&str; 2] = ["keep_rows", "keep_for"];

#[derive(Default)]
pub struct Config {
    pub(super) origins: BTreeMap<String, Origin>,
    pub(super) connectors: Vec<(String, Box<dyn Connector>)>,
    /// Names and queries.
    pub(super) views: Vec<(String, String)>,
    pub(super) cluster: Option<crate::cluster::Config>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&text_of(path)?);
        read().map_err(|error| anyhow!("{}: {error:#}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut file: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            anyhow!("line {line}: {}", error.message())
        })?;
        let mut config = Self::default();
        for (name, query) in take_section(&mut file, "views")? {
            let query = view_query(query).with_context(|| format!("view {name:?}"))?;
            config.views.push((name, query));
        }
        if let Some(section) = file.remove("cluster") {
            let cluster: crate::cluster::Config = section.try_into().map_err(|error| {
                anyhow!("[cluster]: {}", error.to_string().trim().replace('\n', " "))
            })?;
            cluster.check().context("[cluster]")?;
            if let Some((name, _)) = config.views.iter().find(|it| cluster.has_view(&it.0)) {
                bail!("view {name:?} is among the cluster's views too");
            }
            config.cluster = Some(cluster);
        }
        for (kind, direction) in [
            ("tables", None),
            ("sources", Some(Direction::Source)),
            ("sinks", Some(Direction::Sink)),
        ] {
            for (name, section) in take_section(&mut file, kind)? {
                let added = as_section(section).and_then(|section| match direction {
                    None => config.add_table(&name, section),
                    Some(direction) => config.add_connector(&name, direction, section),
                });
                added.with_context(|| format!("[{kind}.{name}]"))?;
            }
        }
        if let Some(unknown) = file.keys().next() {
            bail!("{unknown:?} is none of tables, sources, sinks, views and cluster");
        }
        Ok(config)
    }

    fn add_table(&mut self, name: &str, mut section: Table) -> Result<()> {
        ensure!(!self.is_view(name), "there is a view of that name too");
        let columns = take_section(&mut section, "columns")?;
        ensure!(
            !columns.is_empty(),
            r#"it needs columns, such as columns = {{ id = "int64", name = "string" }}"#
        );
        let field = |(column, of_type): (String, Value)| {
            let of_type = of_type.as_str().context("its type must be text");
            let of_type = of_type.and_then(|name| Ok(parse_type(name)?));
            let of_type = of_type.with_context(|| format!("column {column:?}"))?;
            Ok(Field::new(column, of_type, true))
        };
        let fields = columns.into_iter().map(field);
        let schema = Schema::new(fields.collect::<Result<Vec<_>>>()?);
        let creation: Creation = options(&words(&section)?)?;
        let spec: TableSpec = creation.spec(schema.into())?;
        self.origin(name).declared = Some((spec, creation));
        Ok(())
    }

    fn add_connector(
        &mut self,
        name: &str,
        direction: Direction,
        mut section: Table,
    ) -> Result<()> {
        let is_source = direction == Direction::Source;
        let url = take_text(&mut section, if is_source { "from" } else { "to" })?;
        let url = url.context(match is_source {
            true => r#"it needs a URL, such as from = "kafka://broker:9092/topic""#,
            false => r#"it needs a URL, such as to = "delta:history/quotes""#,
        })?;
        let table = take_text(&mut section, "table")?.unwrap_or_else(|| name.into());
        ensure!(
            !(is_source && self.is_view(&table)),
            "{table:?} is a view, which only its query writes"
        );
        section.entry("follow").or_insert(true.into());
        let mut line = words(&section)?;
        line.extend(["--", &table, &url].map(OsString::from));
        let parse = transfer::parser(direction, &url).context(transfer::UNKNOWN_SCHEME)?;
        let (connector, _) = parse(Command::new(""), &line).map_err(|error| complaint(&error))?;
        let route = connector.route();
        let is_history = !is_source && url.starts_with(transfer::DELTA);
        for (other, connector) in &self.connectors {
            let taken = connector.route();
            ensure!(taken != route, "{other:?} connects the same table and URL");
            ensure!(
                !(is_history && taken.direction == direction && taken.location == route.location),
                "{other:?} writes that Delta table too"
            );
        }
        // A view is built again from its sources.
        if is_history && !self.is_view(&table) {
            self.origin(&table).set_history(options(&line)?)?;
        }
        if is_source && RETENTION.iter().any(|it| section.contains_key(*it)) {
            self.origin(&table).source_sets_retention = true;
        }
        self.connectors.push((name.into(), connector));
        Ok(())
    }

    fn origin(&mut self, table: &str) -> &mut Origin {
        (self.origins.entry(table.into())).or_insert_with(|| Origin::new(table))
    }

    fn is_view(&self, name: &str) -> bool {
        self.views.iter().any(|(view, _)| view == name)
            || self.cluster.as_ref().is_some_and(|it| it.has_view(name))
    }
}

fn text_of(path: &Path) -> Result<String> {
    let mut text = String::new();
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoded = decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(path)?);
    decoded.take(MAX_BYTES + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= MAX_BYTES, "it is longer than 1 MiB");
    Ok(text)
}

fn options<T: clap::Args>(line: &[OsString]) -> Result<T> {
    transfer::options(Command::new(""), line).map_err(|error| complaint(&error))
}

pub fn view_query(query: Value) -> Result<String> {
    let query = query.as_str().context("its query must be text")?;
    let is_query = matches!(ticktable_sql::parse(query)?[..], [Statement::Query(_)]);
    ensure!(is_query, "its query must be one SELECT");
    Ok(query.trim().into())
}

fn as_section(value: Value) -> Result<Table> {
    match value {
        Value::Table(section) => Ok(section),
        other => bail!(
            "it must be a table of names and values, not {}",
            other.type_str()
        ),
    }
}

fn take_section(outer: &mut Table, name: &str) -> Result<Table> {
    let section = outer.remove(name).map(as_section).transpose();
    Ok(section.context(name.to_owned())?.unwrap_or_default())
}

fn take_text(section: &mut Table, key: &str) -> Result<Option<String>> {
    match section.remove(key) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(other) => bail!("{key} must be text, not {}", other.type_str()),
    }
}
