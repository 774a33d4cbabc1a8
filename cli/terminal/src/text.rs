//! Text for people to read on a terminal.

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;

/// Spells out each character that a terminal would obey instead of show, such as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        // Beside the control characters: line separators, and whatever reorders text.
        let is_layout = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if character.is_control() || is_layout {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn number(number: u64) -> String {
    HumanCount(number).to_string()
}

/// Such as "1 row" and "1,200 rows".
pub fn count(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(count),
        if count == 1 { "" } else { "s" }
    )
}

pub fn bytes(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// Such as "3m ago".
pub fn age(then: SystemTime) -> String {
    let seconds = Duration::from_secs(then.elapsed().unwrap_or_default().as_secs());
    let exact = humantime::format_duration(seconds).to_string();
    format!("{} ago", exact.split(' ').next().unwrap_or_default())
}

/// Lines up the cells, made printable. The columns in `right` hold numbers.
pub fn aligned<const N: usize>(
    rows: impl IntoIterator<Item = [String; N]>,
    right: &[usize],
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = rows.collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(widths[column] - cell.width());
            match right.contains(&column) {
                true => padding + cell,
                false => cell.clone() + &padding,
            }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
