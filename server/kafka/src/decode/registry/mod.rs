//! Messages that name their schema in a registry, in Confluent's wire format.

mod server;

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use ticktable_connect::Setting;
use ticktable_terminal::output::describe;
use url::Url;

pub use self::server::Unreachable;
use self::server::{Entry, Server};
use super::budget::Tally;
use super::record::Record;
use super::{avro, protobuf};
use crate::limits::CACHED_SCHEMAS;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(clap::Args)]
pub struct RegistryArgs {
    /// The schema registry, for Avro, Protobuf and JSON Schema, such as http://localhost:8081
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// Its basic.auth.user.info (USER:PASSWORD), bearer.auth.token or ssl.ca.location. Repeatable
    #[arg(
        long = "registry-option",
        value_name = "NAME=VALUE",
        requires = "registry"
    )]
    registry_options: Vec<Setting>,
}

impl RegistryArgs {
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let url = self
            .registry
            .as_deref()
            .and_then(|url| Url::parse(url).ok());
        let password = url.and_then(|url| url.password().map(String::from));
        (self.registry_options.iter().filter_map(Setting::secret)).chain(password)
    }
}

enum Schema {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
    Json,
}

pub struct Registry {
    server: Option<Server>,
    /// By their ids or GUIDs. One that is missing is not kept, as it may come.
    schemas: HashMap<Vec<u8>, Result<Schema, String>>,
}

impl Registry {
    pub fn new(args: &RegistryArgs) -> Result<Self> {
        let server = (args.registry.as_deref()).map(|url| Server::new(url, &args.registry_options));
        Ok(Self {
            server: server.transpose()?,
            schemas: HashMap::new(),
        })
    }

    /// Anything that names no schema, in its first bytes or in `header`, is taken for JSON.
    #[inline]
    pub fn decode<'m>(
        &mut self,
        bytes: &'m [u8],
        header: Option<&[u8]>,
        tally: &mut Tally,
    ) -> Result<Record<'m>> {
        match (header, bytes) {
            (None, [0, ..]) | (Some(_), _) => self.decode_framed(bytes, header, tally),
            _ => {
                let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
                Ok(Record::Json(text.into(), None))
            }
        }
    }

    fn decode_framed<'m>(
        &mut self,
        bytes: &'m [u8],
        header: Option<&[u8]>,
        tally: &mut Tally,
    ) -> Result<Record<'m>> {
        let mut frame = header.unwrap_or(bytes);
        let id = match frame.split_off_first() {
            Some(0) => frame.split_off(..4),
            Some(1) => frame.split_off(..16),
            _ => None,
        };
        let schema = self.schema(id.context("the id of its schema is malformed")?)?;
        let message_type = match schema {
            Schema::Protobuf(schema) => Some(schema.message_type(&mut frame)?),
            _ => None,
        };
        let body = match header {
            Some(_) => bytes,
            None => &bytes[bytes.len() - frame.len()..],
        };
        match (schema, message_type) {
            (Schema::Avro(schema), _) => schema.decode(body, tally),
            (Schema::Protobuf(schema), Some(of)) => schema.decode(of, body, tally),
            _ => Ok(Record::Json(body.into(), None)),
        }
    }

    fn schema(&mut self, id: &[u8]) -> Result<&mut Schema> {
        if !self.schemas.contains_key(id) {
            let (kind, name) = match <[u8; 4]>::try_from(id) {
                Ok(id) => ("ids", u32::from_be_bytes(id).to_string()),
                Err(_) => ("guids", guid(id)),
            };
            let server = (self.server.as_ref()).with_context(|| {
                format!("it names schema {name} of a registry; pass --registry")
            })?;
            let (entry, references) = server.schema(kind, &name)?;
            if self.schemas.len() >= CACHED_SCHEMAS {
                self.schemas.clear();
            }
            let schema = compile(entry, references)
                .map_err(|error| format!("schema {name} cannot be used: {}", describe(&error)));
            self.schemas.insert(id.into(), schema);
        }
        let schema = self.schemas.get_mut(id).expect("it has just been added");
        schema.as_mut().map_err(|cause| anyhow!("{cause}"))
    }
}

fn guid(bytes: &[u8]) -> String {
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
    groups.map(|group| hex::encode(&bytes[group])).join("-")
}

fn compile(entry: Entry, references: Vec<(String, String)>) -> Result<Schema> {
    Ok(match entry.schema_type.as_deref().unwrap_or("AVRO") {
        "AVRO" => {
            let references = references.iter().map(|(_, text)| text.as_str());
            Schema::Avro(avro::Schema::parse(&entry.schema, references)?)
        }
        "PROTOBUF" => Schema::Protobuf(protobuf::Schema::parse(entry.schema, references)?),
        "JSON" => Schema::Json,
        other => bail!("its type is {other:?}"),
    })
}
