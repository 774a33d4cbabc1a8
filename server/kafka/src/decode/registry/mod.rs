//! Messages that name their schema in a registry, in Confluent's wire format.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use reqwest::StatusCode;
use reqwest::blocking::Client;
use serde::Deserialize;
use ticktable_connect::{Setting, without_credentials};
use ticktable_terminal::output::describe;
use url::Url;

use super::node::Tally;
use super::{Record, avro, protobuf};
use crate::limits::{ANSWER_TIME, CACHED_SCHEMAS, REFERENCES, SCHEMA_BYTES};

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

/// The registry gave no answer, which says nothing about the message.
#[derive(Debug)]
pub struct Unreachable(String);

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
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
            let entry = server.get(&["schemas", kind, &name])?;
            let mut references = Vec::new();
            server.add_references(&entry, &mut Vec::new(), &mut references)?;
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

#[derive(Deserialize)]
struct Entry {
    schema: String,
    #[serde(rename = "schemaType")]
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

struct Server {
    client: Client,
    url: Url,
    user_info: Option<String>,
    token: Option<String>,
}

impl Server {
    fn new(url: &str, options: &[Setting]) -> Result<Self> {
        let url = (Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("--registry: give a URL that starts with http:// or https://")?;
        let mut client = Client::builder().timeout(ANSWER_TIME);
        let (mut user_info, mut token) = (None, None);
        for option in options {
            let (name, value) = option.resolve()?;
            match name.as_str() {
                "basic.auth.user.info" => user_info = Some(value),
                "bearer.auth.token" => token = Some(value),
                "ssl.ca.location" => {
                    let pem = std::fs::read(&value).with_context(|| value.clone())?;
                    for certificate in reqwest::Certificate::from_pem_bundle(&pem)? {
                        client = client.add_root_certificate(certificate);
                    }
                }
                _ => bail!(
                    "--registry-option {name}: give basic.auth.user.info, bearer.auth.token or \
                     ssl.ca.location"
                ),
            }
        }
        Ok(Self {
            client: client.build()?,
            url,
            user_info,
            token,
        })
    }

    /// Adds the name and the text of each, after those that it refers to.
    fn add_references(
        &self,
        entry: &Entry,
        seen: &mut Vec<Reference>,
        texts: &mut Vec<(String, String)>,
    ) -> Result<()> {
        for reference in entry.references.iter().flatten() {
            if seen.contains(reference) {
                continue;
            }
            seen.push(reference.clone());
            ensure!(
                seen.len() <= REFERENCES,
                "its schema has over {REFERENCES} references"
            );
            let version = reference.version.to_string();
            let entry = self.get(&["subjects", &reference.subject, "versions", &version])?;
            self.add_references(&entry, seen, texts)?;
            texts.push((reference.name.clone(), entry.schema));
        }
        Ok(())
    }

    fn get(&self, path: &[&str]) -> Result<Entry> {
        let found = self.try_get(path).map_err(|error| {
            let (url, cause) = (without_credentials(&self.url), describe(&error));
            Error::msg(Unreachable(format!("the registry {url}: {cause}")))
        })?;
        found.with_context(|| format!("the registry has no {}", path.join("/")))
    }

    fn try_get(&self, path: &[&str]) -> Result<Option<Entry>> {
        #[derive(Deserialize)]
        struct Refusal {
            error_code: u32,
        }
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        // A subject that has been deleted since still describes the old messages.
        if path[0] == "subjects" {
            url.query_pairs_mut().append_pair("deleted", "true");
        }
        let mut request = self.client.get(url);
        if let Some(info) = &self.user_info {
            let (user, password) = info.split_once(':').unwrap_or((info, ""));
            request = request.basic_auth(user, Some(password));
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().map_err(reqwest::Error::without_url)?;
        let (status, mut body) = (response.status(), Vec::new());
        response.take(SCHEMA_BYTES).read_to_end(&mut body)?;
        // Any web server says 404. Only a registry says which of subject, version or schema it lacks.
        let code = serde_json::from_slice(&body).map(|it: Refusal| it.error_code);
        match (status, code) {
            (StatusCode::NOT_FOUND, Ok(40401..=40403)) => Ok(None),
            (StatusCode::OK, _) => Ok(serde_json::from_slice(&body)
                .map(Some)
                .context("its answer is no schema")?),
            _ => bail!("it answers {status}"),
        }
    }
}
