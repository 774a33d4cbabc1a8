//! Types from text, in pyarrow's spelling.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::timezone::Tz;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    validate_decimal_precision_and_scale,
};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit, UnionFields, UnionMode};

use super::display::short;
use super::temporal::{UNITS, unit_name};
use crate::error::{Error, Result, invalid};
use crate::limits;

/// Reads a type as pyarrow prints it, or one of pyarrow's aliases such as `float64` and `utf8`.
///
/// The name of a list's item may be left out, as in `list<int64>`.
///
/// ```
/// let quotes = ticktable::parse_type("list<struct<at: timestamp[ns, tz=UTC], bid: float64>>")?;
/// assert_eq!(
///     ticktable::type_name(&quotes),
///     "list<item: struct<at: timestamp[ns, tz=UTC], bid: double>>",
/// );
/// # Ok::<(), ticktable::Error>(())
/// ```
pub fn parse_type(text: &str) -> Result<DataType> {
    let mut parser = Parser {
        text,
        rest: text,
        depth: 0,
    };
    let data_type = parser.bare_type()?;
    match parser.rest.trim_start() {
        "" => Ok(data_type),
        _ => Err(parser.expected("the end")),
    }
}

fn without_parameters(word: &str) -> Option<DataType> {
    use DataType::*;
    Some(match word {
        "null" => Null,
        "bool" | "boolean" => Boolean,
        "int8" | "i1" => Int8,
        "int16" | "i2" => Int16,
        "int32" | "i4" => Int32,
        "int64" | "i8" => Int64,
        "uint8" | "u1" => UInt8,
        "uint16" | "u2" => UInt16,
        "uint32" | "u4" => UInt32,
        "uint64" | "u8" => UInt64,
        "halffloat" | "float16" | "f2" => Float16,
        "float" | "float32" | "f4" => Float32,
        "double" | "float64" | "f8" => Float64,
        "string" | "str" | "utf8" => Utf8,
        "large_string" | "large_str" | "large_utf8" => LargeUtf8,
        "string_view" => Utf8View,
        "binary" => Binary,
        "large_binary" => LargeBinary,
        "binary_view" => BinaryView,
        "month_interval" => Interval(IntervalUnit::YearMonth),
        "day_time_interval" => Interval(IntervalUnit::DayTime),
        "month_day_nano_interval" => Interval(IntervalUnit::MonthDayNano),
        _ => return None,
    })
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn error(&self, reason: impl Display) -> Error {
        invalid!("{:?} is not a type: {reason}", short(self.text))
    }

    fn expected(&self, what: impl Display) -> Error {
        match self.rest.trim_start() {
            "" => self.error(format_args!("expected {what} at the end")),
            rest => self.error(format_args!("expected {what} at {:?}", short(rest))),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(format_args!("{token:?}")))
        }
    }

    /// Takes the next word or number, if `read` makes something of it.
    fn word<T>(
        &mut self,
        what: impl Display,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T> {
        let rest = self.rest.trim_start();
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        let (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        let result = read(word).ok_or_else(|| self.expected(what))?;
        self.rest = rest;
        Ok(result)
    }

    fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.word(what, |word| word.parse().ok())
    }

    /// Takes all up to `end`, and `end` too.
    fn until(&mut self, end: &str) -> Result<&'a str> {
        let split = self.rest.split_once(end);
        let (taken, rest) = split.ok_or_else(|| self.error(format_args!("{end:?} is missing")))?;
        self.rest = rest;
        Ok(taken)
    }

    fn between<T>(
        &mut self,
        [open, close]: [&str; 2],
        inside: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(open)?;
        let result = inside(self)?;
        self.expect(close)?;
        Ok(result)
    }

    /// Reads the `<...>` of a nested type. All recursion passes through here.
    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self.error(format_args!(
                "it is nested more than {} levels deep",
                limits::NESTING
            )));
        }
        self.depth += 1;
        let result = self.between(["<", ">"], inside);
        self.depth -= 1;
        result
    }

    fn members<T>(&mut self, member: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.nested(|parser| {
            let mut members = Vec::new();
            while !parser.rest.trim_start().starts_with('>')
                && (members.is_empty() || parser.eat(","))
            {
                members.push(member(parser)?);
            }
            Ok(members)
        })
    }

    /// A type that has no field to record that a dictionary is ordered.
    fn bare_type(&mut self) -> Result<DataType> {
        let field = self.unnamed_field()?;
        if field.dict_is_ordered() == Some(true) {
            return Err(self.error("only a field of an Arrow schema can be an ordered dictionary"));
        }
        Ok(field.data_type().clone())
    }

    fn unnamed_field(&mut self) -> Result<Field> {
        use DataType::*;
        let word = self.word("a type, such as int64", |word| {
            (!word.is_empty()).then_some(word)
        })?;
        let data_type = match word {
            "date32" => self.optional_unit("[day]", Date32),
            "date64" => self.optional_unit("[ms]", Date64),
            "time32" => Time32(self.between(["[", "]"], |parser| parser.unit(&UNITS[..2]))?),
            "time64" => Time64(self.between(["[", "]"], |parser| parser.unit(&UNITS[2..]))?),
            "duration" => Duration(self.between(["[", "]"], |parser| parser.unit(&UNITS))?),
            "timestamp" => self.timestamp()?,
            "decimal32" => self.decimal::<Decimal32Type>()?,
            "decimal64" => self.decimal::<Decimal64Type>()?,
            "decimal128" | "decimal" => self.decimal::<Decimal128Type>()?,
            "decimal256" => self.decimal::<Decimal256Type>()?,
            "fixed_size_binary" => FixedSizeBinary(self.size()?),
            "list" => List(self.item()?),
            "large_list" => LargeList(self.item()?),
            "list_view" => ListView(self.item()?),
            "large_list_view" => LargeListView(self.item()?),
            "fixed_size_list" => FixedSizeList(self.item()?, self.size()?),
            "struct" => Struct(self.members(Self::named_field)?.into()),
            "sparse_union" => Union(self.union_fields()?, UnionMode::Sparse),
            "dense_union" => Union(self.union_fields()?, UnionMode::Dense),
            "map" => self.nested(Self::map)?,
            "run_end_encoded" => self.nested(Self::run_ends)?,
            "dictionary" => return self.nested(Self::dictionary),
            _ => without_parameters(word).ok_or_else(|| {
                self.error(format_args!(
                    "{:?} is unknown; write types as pyarrow prints them, such as int64, double, string or timestamp[us]",
                    short(word)
                ))
            })?,
        };
        Ok(Field::new("", data_type, true))
    }

    fn field(&mut self, name: &str) -> Result<Field> {
        let field = self.unnamed_field()?.with_name(name);
        Ok(field.with_nullable(!self.eat("not null")))
    }

    fn named_field(&mut self) -> Result<Field> {
        // A name may hold colons, as in `xml:lang: string`, yet the space is optional in `a:int8`.
        let rest = self.rest.trim_start();
        let ends_name = |&colon: &usize| {
            let after = &rest[colon + 1..];
            after.starts_with(' ') || !starts_with_name(after)
        };
        let colon = rest.match_indices(':').map(|(at, _)| at).find(ends_name);
        let colon = colon.ok_or_else(|| self.expected("a field, such as \"bid: double\""))?;
        self.rest = &rest[colon + 1..];
        self.field(&rest[..colon])
    }

    fn item(&mut self) -> Result<FieldRef> {
        let item = self.nested(|parser| match starts_with_name(parser.rest) {
            true => parser.named_field(),
            false => parser.field(Field::LIST_FIELD_DEFAULT_NAME),
        });
        item.map(Arc::new)
    }

    fn size(&mut self) -> Result<i32> {
        self.between(["[", "]"], |parser| {
            parser.word("a size", |word| word.parse().ok().filter(|size| *size >= 0))
        })
    }

    fn optional_unit(&mut self, unit: &str, data_type: DataType) -> DataType {
        self.eat(unit);
        data_type
    }

    fn unit(&mut self, allowed: &[TimeUnit]) -> Result<TimeUnit> {
        let names: Vec<_> = allowed.iter().copied().map(unit_name).collect();
        self.word(names.join(" or "), |word| {
            allowed
                .iter()
                .copied()
                .find(|&unit| unit_name(unit) == word)
        })
    }

    fn timestamp(&mut self) -> Result<DataType> {
        self.expect("[")?;
        let unit = self.unit(&UNITS)?;
        if !self.eat(",") {
            self.expect("]")?;
            return Ok(DataType::Timestamp(unit, None));
        }
        self.expect("tz")?;
        self.expect("=")?;
        let zone = self.until("]")?.trim();
        match zone.parse::<Tz>() {
            Ok(_) => Ok(DataType::Timestamp(unit, Some(zone.into()))),
            Err(_) => Err(self.error(format_args!("there is no time zone {:?}", short(zone)))),
        }
    }

    fn decimal<T: DecimalType>(&mut self) -> Result<DataType> {
        self.between(["(", ")"], |parser| {
            let precision = parser.number("a precision")?;
            let scale = if parser.eat(",") {
                parser.number("a scale")?
            } else {
                0
            };
            validate_decimal_precision_and_scale::<T>(precision, scale).map_err(|_| {
                parser.error(format_args!(
                    "the precision must be from 1 to {}, and no less than the scale",
                    T::MAX_PRECISION
                ))
            })?;
            Ok(T::TYPE_CONSTRUCTOR(precision, scale))
        })
    }

    fn union_fields(&mut self) -> Result<UnionFields> {
        let members = self.members(|parser| {
            let field = parser.named_field()?;
            parser.expect("=")?;
            Ok((parser.number::<i8>("a type id")?, field))
        })?;
        let (ids, fields): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        UnionFields::try_new(ids, fields)
            .map_err(|_| self.error("type ids must be distinct, from 0 to 127"))
    }

    /// The parts of a map show their names only when these are unusual.
    fn map_part_name(&mut self, usual: &'a str) -> Result<&'a str> {
        if self.eat("('") {
            self.until("')")
        } else {
            Ok(usual)
        }
    }

    fn map(&mut self) -> Result<DataType> {
        let key = self
            .unnamed_field()?
            .with_name(self.map_part_name("key")?)
            .with_nullable(false);
        self.expect(",")?;
        let value = self.field("")?.with_name(self.map_part_name("value")?);
        let sorted = self.eat(",");
        if sorted {
            self.expect("keys_sorted")?;
        }
        let entries = Field::new_struct(self.map_part_name("entries")?, vec![key, value], false);
        Ok(DataType::Map(entries.into(), sorted))
    }

    fn dictionary(&mut self) -> Result<Field> {
        self.expect("values=")?;
        let values = self.bare_type()?;
        self.expect(",")?;
        self.expect("indices=")?;
        let indices = self.word("an integer type", |word| {
            without_parameters(word).filter(DataType::is_integer)
        })?;
        let mut ordered = false;
        if self.eat(",") {
            self.expect("ordered=")?;
            ordered = self.word("0 or 1", |word| {
                matches!(word, "0" | "1").then_some(word == "1")
            })?;
        }
        let data_type = DataType::Dictionary(indices.into(), values.into());
        Ok(Field::new("", data_type, true).with_dict_is_ordered(ordered))
    }

    fn run_ends(&mut self) -> Result<DataType> {
        self.expect("run_ends:")?;
        let ends = self.word("int16, int32 or int64", |word| {
            without_parameters(word).filter(DataType::is_run_ends_type)
        })?;
        self.expect(",")?;
        self.expect("values:")?;
        Ok(DataType::RunEndEncoded(
            Field::new("run_ends", ends, false).into(),
            self.field("values")?.into(),
        ))
    }
}

/// Whether a colon comes before any other punctuation of a type.
fn starts_with_name(text: &str) -> bool {
    text.chars().find(|c| ":,<>[(".contains(*c)) == Some(':')
}
