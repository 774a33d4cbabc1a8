//! Asking a registry for schemas, over HTTP.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;
use reqwest::blocking::Client;
use serde::Deserialize;
use ticktable_connect::{Setting, without_credentials};
use ticktable_terminal::output::describe;
use url::Url;

use crate::limits::{ANSWER_TIME, REFERENCES, SCHEMA_BYTES};

/// The registry gave no answer, which says nothing about the message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

#[derive(Deserialize)]
pub struct Entry {
    pub schema: String,
    #[serde(rename = "schemaType")]
    pub schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

pub struct Server {
    client: Client,
    url: Url,
    user_info: Option<String>,
    token: Option<String>,
}

impl Server {
    pub fn new(url: &str, options: &[Setting]) -> Result<Self> {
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

    /// A schema, and the name and the text of each that it refers to.
    pub fn schema(&self, kind: &str, name: &str) -> Result<(Entry, Vec<(String, String)>)> {
        let entry = self.get(&["schemas", kind, name])?;
        let mut references = Vec::new();
        self.add_references(&entry, &mut Vec::new(), &mut references)?;
        Ok((entry, references))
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
            Unreachable(format!("the registry {url}: {cause}"))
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
