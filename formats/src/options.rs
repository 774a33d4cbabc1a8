//! What a caller may say about a file.

use std::str::FromStr;

use arrow_schema::{Field, SchemaRef};

use crate::Format;
use crate::error::{Error, Result, invalid, quoted};

/// How to read a file. Error messages name these options by their flags in `ticktable load`.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// `--format`. By default the content and the file's name tell.
    pub format: Option<Format>,
    /// `--select`: only these columns, in this order.
    pub select: Vec<String>,
    /// `--drop`: not these columns.
    pub drop: Vec<String>,
    /// `--type`: columns to read as these types. See also [`json_field`](crate::json_field).
    pub types: Vec<Field>,
    /// `--array`: the dotted path of the array that holds the rows of a JSON document.
    pub array: Option<String>,
    /// `--widen`: JSON may widen the columns of [`table`](Self::table), and not only add to them.
    pub widen: bool,
    /// `--encoding`: a label such as `windows-1252`. By default UTF-8, or what a byte order mark
    /// says.
    pub encoding: Option<String>,
    /// `--delimiter`. By default the best of comma, semicolon, tab and `|`.
    pub delimiter: Option<u8>,
    /// `--header-line`: the line of the header, from 1. Lines above it are skipped.
    pub header_line: Option<u64>,
    /// `--no-header`: the first row is data.
    pub no_header: bool,
    /// `--names`: names for the columns, in place of the header's.
    pub names: Vec<String>,
    /// `--no-quotes`: `"` is an ordinary character.
    pub no_quotes: bool,
    /// `--pad-rows`: a short row ends in nulls.
    pub pad_rows: bool,
    /// `--trim`: remove the spaces around text.
    pub trim: bool,
    /// `--null`: texts that mean no value, in any column of a CSV file.
    pub nulls: Vec<String>,
    /// `--decimal-mark`
    pub decimal_mark: Option<DecimalMark>,
    /// `--date-order`
    pub date_order: Option<DateOrder>,
    /// `--date-format`: a `strftime` pattern, tried before the usual spellings.
    pub date_format: Option<String>,
    /// `--follow`: give rows as they come, and wait for more at the end of a file.
    pub follow: bool,
    /// With `follow`, go on after this [`Batch::position`](crate::Batch::position).
    pub resume: Option<u64>,
    /// The schema of the table that the rows are for. Columns take its names, and text its types.
    pub table: Option<SchemaRef>,
}

/// What `01/02/2024` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// `dmy`: the first of February.
    DayFirst,
    /// `mdy`: the second of January.
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(invalid!("{} is neither dmy nor mdy", quoted(name))),
        }
    }
}

/// What stands before a fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err(invalid!("{} is neither point nor comma", quoted(name))),
        }
    }
}
