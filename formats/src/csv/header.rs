//! Finds a file's delimiter and header, from its first lines.

use std::collections::BTreeMap;

use arrow_schema::DataType;
use memchr::memchr_iter;

use super::dialect::Dialect;
use super::records::{Records, Row, is_blank};
use crate::error::{Result, invalid, quoted};
use crate::input::{Chunk, Chunks};
use crate::limits::FIELDS;
use crate::text::{self, Spelling, TypeSource};
use crate::{DateOrder, DecimalMark, Format, ReadOptions, find_column};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_LINES: usize = 200;

pub struct Layout {
    pub dialect: Dialect,
    /// The line of the header, or of the first row if there is none.
    pub first_line: u64,
    /// As the file spells them, if it does.
    header: Option<Vec<String>>,
    /// Empty for a column that has no name.
    pub names: Vec<String>,
    pub note: Option<String>,
}

impl Layout {
    /// Leaves `chunks` at or before the header.
    pub fn find(chunks: &mut Chunks, options: &ReadOptions) -> Result<Self> {
        let mut dialect = Dialect {
            delimiter: b',',
            newline: newline(chunks)?,
            has_quotes: !options.no_quotes,
            trims: options.trim,
        };
        chunks.count_lines_by(dialect.newline);
        chunks.skip_to_line(options.header_line.unwrap_or(1))?;
        let sample = sample(chunks, dialect.newline, options)?;
        dialect.delimiter = delimiter(&sample, dialect, options)?;

        let records = Records::split(&sample, dialect)?;
        let first = match options.header_line {
            None if !options.no_header => header_row(&records, options),
            _ => records.rows.first().copied(),
        };
        let nothing = || match options.header_line {
            Some(line) => invalid!("--header-line is {line}, but nothing is there or below"),
            None => invalid!("the input is empty"),
        };
        let first = first.ok_or_else(nothing)?;
        let note = (first.line > records.rows[0].line).then(|| {
            let line = first.line;
            format!("skipped what stands above the header on line {line} (see --header-line)")
        });
        // In `a, b, c` the space belongs to the delimiter.
        let spaced = |row: &Row| {
            records
                .fields(*row)
                .skip(1)
                .filter(|it| it.starts_with(' '))
                .count()
        };
        let next = records.rows.iter().find(|row| row.line > first.line);
        dialect.trims |= spaced(&first) + 1 == first.len() && spaced(next.unwrap_or(&first)) > 0;

        let records = Records::split(&sample, dialect)?;
        let first = records.rows.iter().find(|row| row.line >= first.line);
        let first = *first.ok_or_else(nothing)?;
        let fields: Vec<_> = records.fields(first).map(String::from).collect();
        let names = names(&fields, options).map_err(|error| error.at_line(first.line))?;
        Ok(Self {
            dialect,
            first_line: first.line,
            header: (!options.no_header).then_some(fields),
            names,
            note,
        })
    }

    /// The rows of a chunk that are data. Each has the header's fields, but for blanks at its end.
    pub fn data<'a>(&self, chunk: &'a Chunk, options: &ReadOptions) -> Result<Records<'a>> {
        self.dialect.check_quotes(chunk)?;
        let mut records = Records::split(chunk, self.dialect)?;
        let mut rows = std::mem::take(&mut records.rows);
        if let Some(header) = &self.header {
            // Only one row: where line ends are mixed, others may share its line.
            if rows.first().is_some_and(|row| row.line == self.first_line) {
                rows.remove(0);
            }
            // Files that were joined repeat their header. A lone name or a number might be data.
            if header.len() > 1 && options.names.is_empty() {
                rows.retain(|row| !repeats(header, &records, *row));
            }
        }
        let width = self.names.len();
        let named = self.names.iter().rposition(|it| !it.is_empty());
        let needed = named.map_or(width, |last| last + 1);
        for row in rows.iter().filter(|row| row.len() != width) {
            let advice = if row.len() < needed && !options.pad_rows {
                "if the missing ones are empty, pass --pad-rows"
            } else if !records.fields(*row).skip(width).all(is_blank) {
                "put quotes around a value that holds the delimiter, or check --delimiter and \
                 --header-line"
            } else {
                continue;
            };
            let (len, first_line) = (row.len(), self.first_line);
            let error = invalid!(
                "the row {} has {len} field{}, but line {first_line} has {width}; {advice}",
                quoted(
                    &records
                        .fields(*row)
                        .collect::<Vec<_>>()
                        .join(&self.delimiter())
                ),
                if len == 1 { "" } else { "s" },
            );
            return Err(error.at_line(row.line));
        }
        records.rows = rows;
        Ok(records)
    }

    fn delimiter(&self) -> String {
        char::from(self.dialect.delimiter).into()
    }
}

#[inline]
fn repeats(header: &[String], records: &Records, row: Row) -> bool {
    let first = records.field(row, 0);
    // Behind a byte order mark, quotes were taken for text.
    let is_alike = |name: &str| name.trim_matches('"') == header[0].trim_matches('"');
    (first == header[0] || first.strip_prefix('\u{feff}').is_some_and(is_alike))
        && records.fields(row).skip(1).eq(&header[1..])
}

/// `\r` for a file from a classic Mac, which has `\n` only inside quotes if at all.
fn newline(chunks: &mut Chunks) -> Result<u8> {
    let head = chunks.peek(|bytes| {
        bytes.contains(&b'\n') || memchr_iter(b'\r', bytes).nth(SAMPLE_LINES).is_some()
    })?;
    let unquoted: Vec<_> = head.split(|it| *it == b'"').step_by(2).take(1000).collect();
    let has = |byte| unquoted.iter().any(|part| part.contains(&byte));
    Ok(if has(b'\r') && !has(b'\n') {
        b'\r'
    } else {
        b'\n'
    })
}

/// The first lines. The last may end inside quotes.
fn sample(chunks: &mut Chunks, newline: u8, options: &ReadOptions) -> Result<Chunk> {
    let line_ends = |bytes| memchr_iter(newline, bytes).map(|at| at + 1);
    // A followed file may stay short for a long time, so a header and one row must do.
    let has_a_row = |bytes: &[u8]| {
        let lines = bytes.rsplit(|it| *it == newline).skip(1);
        let mut lines = lines.filter(|line| !line.trim_ascii().is_empty());
        let is_delimited = |line: &[u8]| DELIMITERS.iter().any(|it| line.contains(it));
        match (lines.next(), lines.next(), lines.next()) {
            (Some(row), Some(above), None) => is_delimited(row) == is_delimited(above),
            (Some(_), None, _) => options.no_header,
            (row, ..) => row.is_some(),
        }
    };
    let is_full = |bytes: &[u8]| memchr_iter(newline, bytes).count() > SAMPLE_LINES;
    chunks.peek(|bytes| is_full(bytes) || (options.follow && has_a_row(bytes)))?;
    let bytes = chunks.peeked();
    match line_ends(bytes).take(SAMPLE_LINES).last() {
        _ if chunks.has_ended() && !is_full(bytes) => Ok(chunks.sample(bytes.len())),
        Some(len) => Ok(chunks.sample(len)),
        None => Err(chunks.too_long()),
    }
}

/// The number of fields that most rows have, and how many have it.
fn usual_width(records: &Records) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    for row in &records.rows {
        *counts.entry(row.len()).or_insert(0) += 1;
    }
    let usual = counts.into_iter().max_by_key(|(_, rows)| *rows);
    usual.unwrap_or_default()
}

/// The delimiter that gives the largest share of rows one number of fields.
fn delimiter(sample: &Chunk, dialect: Dialect, options: &ReadOptions) -> Result<u8> {
    match (options.delimiter, options.format) {
        (Some(b'"' | b'\r' | b'\n' | 0x80..), _) => {
            return Err(invalid!(
                "--delimiter must be ASCII, and no quote or line break"
            ));
        }
        (Some(delimiter), _) => return Ok(delimiter),
        (None, Some(Format::Tsv)) => return Ok(b'\t'),
        _ => {}
    }
    let mut ranked = Vec::new();
    for delimiter in DELIMITERS {
        let dialect = Dialect {
            delimiter,
            ..dialect
        };
        let mut sample = sample.clone();
        let whole_len = dialect.end_of_records(&sample.bytes);
        if whole_len > 0 && sample.bytes.ends_with(&[dialect.newline]) {
            sample.bytes.truncate(whole_len);
        }
        let records = Records::split(&sample, dialect)?;
        let (mut width, mut rows) = usual_width(&records);
        if width < 2 {
            // Most rows may lack the fields of their header, which is reported with them.
            (width, rows) = (records.rows.first().map_or(0, |row| row.len()), 0);
        }
        let share = 1000 * rows / records.rows.len().max(1);
        let fits_quotes = dialect.check_quotes(&sample).is_ok();
        // Commas are the likeliest to be part of the text, and tabs the least.
        let rank = (share, fits_quotes, delimiter == b'\t', width);
        ranked.extend((width > 1).then_some((rank, delimiter)));
    }
    ranked.sort_unstable();
    match ranked[..] {
        [.., (second, other), (first, best)] if first == second => {
            let (best, other) = (char::from(best), char::from(other));
            let error =
                invalid!("both {best:?} and {other:?} may part the fields; pass --delimiter");
            Err(error.at_line(sample.first_line()))
        }
        [.., (_, best)] => Ok(best),
        [] => Ok(b','),
    }
}

/// The first row that is not a title.
fn header_row(records: &Records, options: &ReadOptions) -> Option<Row> {
    let (width, _) = usual_width(records);
    let used = |row: &Row| {
        records
            .fields(*row)
            .rposition(|it| !is_blank(it))
            .map_or(0, |it| it + 1)
    };
    let usual_rows = records.rows.iter().filter(|row| row.len() == width);
    let used_width = usual_rows.map(used).max().unwrap_or(0);
    let is_known = |name: &str| {
        let table = options.table.as_ref();
        table.is_some_and(|table| find_column(table, name).is_some())
    };
    let is_a_title = |row: &Row, next: &Row| {
        let is_set_apart = next.line > row.line + 1 || records.field(*row, 0).starts_with('#');
        let is_narrow = is_set_apart || used(row) * 2 <= used_width;
        is_narrow && !records.fields(*row).take(used(row)).all(is_known)
    };
    let rows = &records.rows;
    let narrow = rows.iter().take_while(|row| used(row) < used_width).count();
    let last_title = rows
        .windows(2)
        .take(narrow)
        .rposition(|it| is_a_title(&it[0], &it[1]));
    let has_gaps = |row: &Row| records.fields(*row).take(used_width).skip(1).any(is_blank);
    let has_data = |row: &Row| records.fields(*row).any(looks_like_data);
    match &rows[last_title.map_or(0, |title| title + 1)..] {
        // Merged cells that group the columns leave gaps above their names.
        [groups, names, data, ..]
            if has_gaps(groups) && !has_gaps(names) && !has_data(names) && has_data(data) =>
        {
            Some(*names)
        }
        rest => rest.first().copied(),
    }
}

fn names(first_row: &[String], options: &ReadOptions) -> Result<Vec<String>> {
    let width = first_row.len();
    if width > FIELDS {
        return Err(invalid!(
            "there are {width} columns, and the limit is {FIELDS}"
        ));
    }
    let given = match &options.table {
        _ if !options.names.is_empty() => Some(("--names", options.names.clone())),
        Some(table) if options.no_header => {
            let names = table.fields().iter().map(|it| it.name().clone());
            Some(("the table", names.collect()))
        }
        _ => None,
    };
    let mut header = first_row.iter().filter(|_| !options.no_header);
    let is_sure = |name: &str| {
        let is_known = |table: &arrow_schema::SchemaRef| find_column(table, name).is_some();
        options.header_line.is_some() || options.table.as_ref().is_some_and(is_known)
    };
    if let Some(value) = header.find(|it| looks_like_data(it) && !is_sure(it)) {
        return Err(invalid!(
            "{} looks like data, not the name of a column; pass --no-header if there is no \
             header, or --header-line with its line",
            quoted(value)
        ));
    }
    match given {
        Some((_, names)) if names.len() == width => Ok(names),
        Some((giver, names)) => Err(invalid!(
            "there are {width} fields, but {giver} has {}; name each with --names",
            names.len()
        )),
        None if options.no_header => Ok((1..=width).map(|it| format!("column_{it}")).collect()),
        None => Ok(first_row.iter().map(|name| name.trim().into()).collect()),
    }
}

fn looks_like_data(field: &str) -> bool {
    let spellings = [
        (DecimalMark::Point, DateOrder::MonthFirst),
        (DecimalMark::Comma, DateOrder::DayFirst),
    ];
    let zoned = DataType::Timestamp(arrow_schema::TimeUnit::Nanosecond, Some("UTC".into()));
    let fits = |(mark, order): (DecimalMark, DateOrder)| {
        let mut how = Spelling::new(TypeSource::Option, &ReadOptions::default());
        (how.mark, how.order) = (Some(mark), Some(order));
        let types = [&DataType::Float64, &zoned];
        types
            .iter()
            .any(|to| text::parse(&[Some(field)], to, &how).is_ok())
    };
    field.contains(|c: char| c.is_ascii_digit()) && spellings.into_iter().any(fits)
}
