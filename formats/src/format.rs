//! The formats, and their names.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::Compression;
use crate::error::{Error, Result, invalid, quoted};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Delimited text. A reader finds the delimiter; a writer uses commas.
    Csv,
    /// Text delimited by tabs.
    Tsv,
    /// An array of objects.
    Json,
    /// One object a line.
    JsonLines,
    /// Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream.
    Arrow,
}

impl Format {
    /// The format that a file's name promises: `trades.csv.gz` is CSV.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = match Compression::of_path(path) {
            Some(_) => Path::new(path.file_stem()?),
            None => path,
        };
        name.extension()?.to_str()?.parse().ok()
    }

    /// The binary format that begins with these bytes.
    pub(crate) fn of_magic(head: &[u8]) -> Result<Option<Self>> {
        match head {
            [b'P', b'A', b'R', b'1', 0x15, ..] => Ok(Some(Self::Parquet)),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                Ok(Some(Self::Arrow))
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(invalid!(
                "this is a workbook or a zip archive; save the sheet as CSV, or unpack the archive"
            )),
            _ => Ok(None),
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "json" | "geojson" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "parquet" | "pq" => Ok(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Ok(Self::Arrow),
            _ => Err(invalid!(
                "{} is not one of csv, tsv, json, jsonl, parquet and arrow",
                quoted(name)
            )),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Json => "json",
            Self::JsonLines => "jsonl",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
        })
    }
}
