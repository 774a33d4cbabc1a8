//! Says why a value does not fit its column, and which option would make it.

use arrow_schema::{DataType, TimeUnit};

use super::{Spelling, TypeSource, parse};
use crate::error::{Error, invalid, quoted, type_option};
use crate::{DateOrder, DecimalMark};

/// `advice` is for when no other spelling would read the value.
pub fn explain(column: &str, text: &str, to: &DataType, how: &Spelling, advice: &str) -> Error {
    let fits = |change: &dyn Fn(&mut Spelling)| {
        let mut other = how.clone();
        change(&mut other);
        parse(&[Some(text)], to, &other).is_ok()
    };
    let is_a_date = |order| fits(&|it| (it.order, it.has_short_years) = (Some(order), true));
    let name = type_name(to);
    let advice = if how.typed == TypeSource::Values {
        let option = type_option(column, "string");
        format!("the rows before it were, so load the file afresh with {option}")
    } else if fits(&|it| it.typed = TypeSource::Option) {
        let option = type_option(column, &name);
        match to {
            DataType::Timestamp(..) => format!("if it counts that unit from 1970, pass {option}"),
            _ => format!("some of its digits would be lost; to allow that, pass {option}"),
        }
    } else if how.mark.is_none() && fits(&|it| it.mark = Some(DecimalMark::Comma)) {
        "pass --decimal-mark comma or --decimal-mark point".into()
    } else if how.mark.is_none() && fits(&|it| it.mark = Some(DecimalMark::Point)) {
        "pass --decimal-mark point".into()
    } else if is_a_date(DateOrder::DayFirst) || is_a_date(DateOrder::MonthFirst) {
        "all its dates must be in the order of --date-order dmy or --date-order mdy".into()
    } else if to.is_temporal() {
        format!("check its zone and precision, give its spelling with --date-format, or {advice}")
    } else {
        advice.into()
    };
    let (column, text) = (quoted(column), quoted(text));
    invalid!("column {column} holds {text}, which is not {name}; {advice}")
}

/// The type as `--type` spells it.
fn type_name(data_type: &DataType) -> String {
    let unit_name = |unit: &TimeUnit| unit.to_string().replace('µ', "u");
    match data_type {
        DataType::Boolean => "bool".into(),
        DataType::Timestamp(unit, None) => format!("timestamp[{}]", unit_name(unit)),
        DataType::Timestamp(unit, Some(zone)) => {
            format!("timestamp[{}, tz={}]", unit_name(unit), zone)
        }
        DataType::Dictionary(_, values) => type_name(values),
        other => other.to_string().to_lowercase(),
    }
}
