//! What a table is: its columns, key, order, settings and tags, and the form of a packed row.

pub(crate) mod definition;
pub(crate) mod packed;
pub(crate) mod policy;
pub(crate) mod positions;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Result, corrupt, invalid};
use crate::limits;

/// A checksum, and then the value in postcard's encoding.
fn seal(value: &impl Serialize) -> Result<Vec<u8>> {
    let body = postcard::to_allocvec(value).map_err(|error| invalid!("{error}"))?;
    Ok([&xxh3_64(&body).to_le_bytes(), &body[..]].concat())
}

fn unseal<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    let checked = bytes
        .split_first_chunk()
        .filter(|(sum, body)| xxh3_64(body).to_le_bytes() == **sum);
    let value = checked.and_then(|(_, body)| postcard::from_bytes(body).ok());
    value.ok_or_else(|| corrupt!("its file is damaged: its {what} cannot be read"))
}

/// Checks the name of a table, a tag or a source.
pub(crate) fn check_name_length(name: &str, kind: &str) -> Result<()> {
    match name.len() {
        0 => Err(invalid!("the name of a {kind} cannot be empty")),
        len if len > limits::NAME_BYTES => Err(invalid!(
            "the name of a {kind} has {len} bytes, and the limit is {}",
            limits::NAME_BYTES
        )),
        _ => Ok(()),
    }
}
