//! Works out how to read each column.
//!
//! A column starts with every reading that it might have, best first, and loses each that one of
//! its values does not fit. Text fits everything and comes last. If two readings are left that give
//! the same text different meanings, the other columns decide, or else the user must.

use arrow_schema::{DataType, Field};

use super::header::Layout;
use super::plan::{self, Cells, Plan};
use super::reading::{Reading, all_readings, fits_most, implies, is_spelled, probe, spellings};
use super::records::Records;
use crate::error::{Error, Result, invalid, quoted, type_option};
use crate::selection::choose_all;
use crate::text::{Misfit, Spelling, TypeSource};
use crate::{DateOrder, DecimalMark, ReadOptions, json};

#[derive(Clone)]
pub struct Survey {
    columns: Vec<Column>,
    cells: Cells,
    /// The spelling that the options give, which needs no evidence.
    given: Spelling,
    delimiter: u8,
}

#[derive(Clone)]
struct Column {
    index: usize,
    /// Its type counts only if the table or an option gave it.
    field: Field,
    is_named: bool,
    /// Never empty.
    readings: Vec<Reading>,
    /// The line and text of the last value to rule out a reading in the given spelling.
    witness: (u64, String),
    /// Whether it is text only for the sake of a few values, such as the witness.
    is_spoiled: bool,
    has_been_sent: bool,
}

impl Survey {
    pub fn new(layout: &Layout, options: &ReadOptions) -> Result<Self> {
        let names: Vec<_> = (layout.names.iter().zip(1..))
            .map(|(name, number)| match name.as_str() {
                "" => format!("column_{number}"),
                name => name.into(),
            })
            .collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let chosen = choose_all(options, &names).map_err(|it| it.at_line(layout.first_line))?;
        let columns = chosen.into_iter().map(|(index, chosen)| {
            let is_named = !layout.names[index].is_empty() || chosen.field.is_some();
            let (field, readings) = match chosen.field {
                Some((field, typed)) => {
                    let readings = spellings(field.data_type(), &Spelling::new(typed, options));
                    (field, readings)
                }
                None => (
                    Field::new(chosen.name, DataType::Utf8, true),
                    all_readings(options),
                ),
            };
            Column {
                index,
                field,
                is_named,
                readings,
                witness: Default::default(),
                is_spoiled: false,
                has_been_sent: false,
            }
        });
        Ok(Self {
            columns: columns.collect(),
            cells: Cells {
                trims: layout.dialect.trims,
                nulls: options.nulls.clone(),
            },
            given: Spelling::new(TypeSource::Values, options),
            delimiter: layout.dialect.delimiter,
        })
    }

    pub fn narrow(&mut self, records: &Records) {
        let mut cells = Vec::new();
        for column in self.columns.iter_mut().filter(|it| it.readings.len() > 1) {
            self.cells.gather(records, column.index, &mut cells);
            column.narrow(&cells, records, &self.given);
        }
    }

    /// Takes in the survey of a later chunk.
    pub fn merge(&mut self, later: Self) {
        for (column, later) in self.columns.iter_mut().zip(later.columns) {
            let fits_later = |reading: &Reading| later.readings.contains(reading);
            let mut lost = column.readings.iter().filter(|it| !fits_later(it));
            if lost.any(|reading| is_spelled(reading, &self.given)) {
                (column.witness, column.is_spoiled) = (later.witness, later.is_spoiled);
            }
            // If no reading is left, the earlier ones stay, and building names the line.
            if column.readings.iter().any(fits_later) {
                column.readings.retain(fits_later);
            }
        }
    }

    /// After rows were sent by `plan`, keeps the readings under which they mean the same.
    pub fn commit_to(&mut self, plan: &Plan) {
        for (column, sent) in self.columns.iter_mut().zip(&plan.columns) {
            let (data_type, sent) = (&sent.reading.data_type, &sent.reading.spelling);
            column.readings.retain(|reading| {
                let how = &reading.spelling;
                let mark = sent
                    .mark
                    .or(data_type.is_floating().then_some(DecimalMark::Point));
                let same_mark = mark.is_none() || how.mark == mark || how.mark == sent.mark;
                let same_order = sent.order.is_none() || how.order == sent.order;
                let loses_spelling = reading.data_type.is_string() && !data_type.is_string();
                data_type.is_null() || (same_mark && same_order && !loses_spelling)
            });
            column.has_been_sent = !data_type.is_null();
        }
    }

    pub fn plan(&self) -> Result<Plan> {
        let marks = self
            .columns
            .iter()
            .filter_map(|it| it.shown_mark(self.delimiter));
        let evidence = Evidence {
            mark: self.given.mark.or_else(|| unanimous(marks)),
            order: unanimous(self.columns.iter().filter_map(Column::shown_order)),
        };
        let (mut columns, mut notes) = (Vec::new(), Vec::new());
        for column in &self.columns {
            let reading = column.choose(&self.given, &evidence)?.clone();
            notes.extend(column.note(&reading, &self.given));
            let field = match (reading.spelling.typed, &reading.data_type) {
                (TypeSource::Values, DataType::Null) => {
                    column.is_named.then(|| column.field.clone())
                }
                (_, data_type) => Some(column.field.clone().with_data_type(data_type.clone())),
            };
            columns.push(plan::Column {
                index: column.index,
                reading,
                field,
            });
        }
        Ok(Plan::new(columns, self.cells.clone(), notes))
    }
}

/// What the columns that leave no doubt say about the file.
struct Evidence {
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
}

impl Column {
    fn narrow(&mut self, cells: &[Option<&str>], records: &Records, given: &Spelling) {
        if json::is_for_json(&self.field) {
            return;
        }
        // A reading that fails is left out, with the row that it failed at.
        let (mut fitting, mut failed) = (Vec::<Reading>::new(), Vec::new());
        for reading in self.readings.drain(..) {
            let is_implied = reading.data_type.is_string()
                || fitting.iter().any(|it| implies(it, &reading, given));
            match (!is_implied).then(|| probe(&reading).parse(cells)) {
                Some(Err(Misfit::Row(row))) => failed.push((row, reading)),
                _ => fitting.push(reading),
            }
        }
        let plain = failed
            .iter()
            .filter(|(_, reading)| is_spelled(reading, given));
        if let Some(row) = plain.map(|(row, _)| *row).max() {
            self.witness = (
                records.rows[row].line,
                cells[row].unwrap_or_default().into(),
            );
        }
        if let [only] = &fitting[..]
            && only.data_type.is_string()
        {
            let had_a_type = failed.iter().all(|(_, it)| !it.data_type.is_null());
            let mut readings = failed
                .iter()
                .map(|(_, it)| it)
                .filter(|it| is_spelled(it, given));
            self.is_spoiled = had_a_type || readings.any(|reading| fits_most(reading, cells));
        }
        if fitting.is_empty() {
            // Those that came furthest stay, and building names the line.
            let furthest = failed.iter().map(|(row, _)| *row).max();
            failed.retain(|(row, _)| Some(*row) == furthest);
            fitting.extend(failed.into_iter().map(|(_, reading)| reading));
        }
        self.readings = fitting;
    }

    fn with(&self, is_wanted: impl Fn(&Spelling) -> bool) -> Option<&Reading> {
        self.readings.iter().find(|it| is_wanted(&it.spelling))
    }

    fn shown_mark(&self, delimiter: u8) -> Option<DecimalMark> {
        let best = &self.readings[0];
        let has = |mark| self.with(|how| how.mark == Some(mark)).is_some();
        match (has(DecimalMark::Point), has(DecimalMark::Comma)) {
            _ if !best.data_type.is_floating() && !best.data_type.is_decimal() => None,
            (true, false) => Some(DecimalMark::Point),
            // Between commas, "1,5" is as likely to be a list.
            (false, true) if delimiter != b',' => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    fn shown_order(&self) -> Option<DateOrder> {
        unanimous(self.readings.iter().filter_map(|it| it.spelling.order))
    }

    fn choose(&self, given: &Spelling, evidence: &Evidence) -> Result<&Reading> {
        let best = &self.readings[0];
        let how = &best.spelling;
        let by_mark = self.with(|it| it.mark.is_some() && it.mark == evidence.mark);

        if is_spelled(best, given) {
            // Beside 2,5 the text 1.234 is over a thousand.
            let is_contradicted = best.data_type.is_numeric()
                && !(best.data_type.is_integer() && how.typed == TypeSource::Values)
                && evidence.mark == Some(DecimalMark::Comma)
                && !self.has_been_sent;
            return Ok(by_mark.filter(|_| is_contradicted).unwrap_or(best));
        }
        if how.mark != given.mark {
            let has_rival = self
                .with(|it| it.mark == Some(DecimalMark::Comma))
                .is_some();
            // Text is no rival where the type is settled.
            let is_settled = self.has_been_sent || how.typed > TypeSource::Values;
            let is_clear = !has_rival || (is_settled && how.mark == Some(DecimalMark::Comma));
            return by_mark.or(is_clear.then_some(best)).ok_or_else(|| {
                self.ambiguous(
                    "may have a decimal comma, or groups of digits",
                    "--decimal-mark comma or --decimal-mark point",
                )
            });
        }
        if how.has_short_years {
            return Err(self.ambiguous(
                "may have its day, month and year in any order",
                "--date-order dmy, --date-order mdy or --date-format",
            ));
        }
        let order = self.shown_order().or(evidence.order);
        let by_order = self.with(|it| it.order.is_some() && it.order == order);
        by_order.ok_or_else(|| {
            self.ambiguous(
                "may have its day or its month first",
                "--date-order dmy or --date-order mdy",
            )
        })
    }

    fn ambiguous(&self, doubt: &str, options: &str) -> Error {
        let (name, (line, value)) = (self.field.name(), &self.witness);
        let error = invalid!(
            "column {} holds {}, which {doubt}; pass {options}, or {} to keep it as text",
            quoted(name),
            quoted(value),
            type_option(name, "string")
        );
        error.at_line(*line)
    }

    fn note(&self, reading: &Reading, given: &Spelling) -> Option<String> {
        let name = quoted(self.field.name());
        let (line, value) = &self.witness;
        if self.is_spoiled && !value.bytes().all(|it| it.is_ascii_digit()) {
            let value = quoted(value);
            return Some(format!(
                "column {name} is text, because line {line} holds {value} (see --null)"
            ));
        }
        let spelled = match (reading.spelling.mark, reading.spelling.order) {
            _ if is_spelled(reading, given) => return None,
            (_, Some(DateOrder::DayFirst)) if given.order.is_none() => "the day first",
            (_, Some(DateOrder::MonthFirst)) if given.order.is_none() => "the month first",
            (Some(DecimalMark::Comma), _) => "a decimal comma",
            _ => "its digits in groups",
        };
        Some(format!("read column {name} with {spelled}"))
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}
