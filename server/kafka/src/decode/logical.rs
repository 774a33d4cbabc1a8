//! Logical types: what Avro, Kafka Connect and Debezium mean by a number, a text or some bytes.

use anyhow::{Context, Result, ensure};
use arrow_buffer::i256;
use arrow_schema::TimeUnit::{self, Microsecond, Millisecond, Nanosecond};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field};
use chrono::DateTime;
use serde_json::Value as Json;
use ticktable::Value;
use ticktable_formats::json_field;

const UTC: &str = "UTC";

#[derive(Clone, Copy)]
pub enum Logical {
    Decimal {
        precision: u64,
        scale: i8,
    },
    /// A struct of a scale and digits. No one decimal type holds all such, so it becomes text.
    VariableDecimal,
    Date,
    Time(TimeUnit),
    Local(TimeUnit),
    Instant(TimeUnit),
    ZonedText,
    Duration(TimeUnit),
    Json,
}

impl Logical {
    /// By the `name` and the `parameters` of a Kafka Connect schema.
    pub fn of_connect(name: &str, parameters: &Json) -> Result<Option<Self>> {
        let number = |name: &str| parameters[name].as_str()?.parse::<i64>().ok();
        let short = (name.strip_prefix("org.apache.kafka.connect."))
            .or_else(|| name.strip_prefix("io.debezium."));
        Ok(Some(match short.unwrap_or_default() {
            "data.Decimal" => Self::decimal(number("connect.decimal.precision"), number("scale"))?,
            "data.VariableScaleDecimal" => Self::VariableDecimal,
            "data.Date" | "time.Date" => Self::Date,
            "data.Time" | "time.Time" => Self::Time(Millisecond),
            "time.MicroTime" => Self::Time(Microsecond),
            "time.NanoTime" => Self::Time(Nanosecond),
            "data.Timestamp" => Self::Instant(Millisecond),
            "time.Timestamp" => Self::Local(Millisecond),
            "time.MicroTimestamp" => Self::Local(Microsecond),
            "time.NanoTimestamp" => Self::Local(Nanosecond),
            "time.ZonedTimestamp" => Self::ZonedText,
            "time.MicroDuration" => Self::Duration(Microsecond),
            "time.NanoDuration" => Self::Duration(Nanosecond),
            "data.Json" => Self::Json,
            _ => return Ok(None),
        }))
    }

    pub fn of_avro(schema: &Json) -> Result<Option<Self>> {
        if let Some(name) = schema["connect.name"].as_str()
            && let Some(logical) = Self::of_connect(name, &schema["connect.parameters"])?
        {
            return Ok(Some(logical));
        }
        let number = |name: &str| schema[name].as_i64();
        Ok(Some(match schema["logicalType"].as_str().unwrap_or("") {
            "decimal" => Self::decimal(number("precision"), number("scale").or(Some(0)))?,
            "date" => Self::Date,
            "time-millis" => Self::Time(Millisecond),
            "time-micros" => Self::Time(Microsecond),
            "timestamp-millis" => Self::Instant(Millisecond),
            "timestamp-micros" => Self::Instant(Microsecond),
            "timestamp-nanos" => Self::Instant(Nanosecond),
            "local-timestamp-millis" => Self::Local(Millisecond),
            "local-timestamp-micros" => Self::Local(Microsecond),
            "local-timestamp-nanos" => Self::Local(Nanosecond),
            _ => return Ok(None),
        }))
    }

    fn decimal(precision: Option<i64>, scale: Option<i64>) -> Result<Self> {
        let scale = checked_scale(scale)?;
        let precision = precision.unwrap_or(DECIMAL128_MAX_PRECISION.into());
        let precision = precision.max(scale.into()).max(1) as u64;
        Ok(Self::Decimal { precision, scale })
    }

    pub fn field(self, name: &str) -> Field {
        let data_type = match self {
            Self::Decimal { precision, scale } => {
                decimal_type(precision.min(DECIMAL256_MAX_PRECISION.into()) as u8, scale)
            }
            Self::VariableDecimal => DataType::Utf8,
            Self::Date => DataType::Date32,
            Self::Time(Millisecond) => DataType::Time32(Millisecond),
            Self::Time(unit) => DataType::Time64(unit),
            Self::Local(unit) => DataType::Timestamp(unit, None),
            Self::Instant(unit) => DataType::Timestamp(unit, Some(UTC.into())),
            Self::ZonedText => DataType::Timestamp(Microsecond, Some(UTC.into())),
            Self::Duration(unit) => DataType::Duration(unit),
            Self::Json => return json_field(name),
        };
        Field::new(name, data_type, true)
    }

    /// A value that does not suit stays as it is, for its column to take or refuse.
    pub fn apply(self, plain: Value<'static>) -> Result<Value<'static>> {
        Ok(match (self, plain) {
            (Self::Decimal { scale, .. }, Value::Bytes(bytes)) => decimal(&bytes, scale.into())?,
            (Self::VariableDecimal, Value::Struct(parts)) => {
                let part = |name| parts.iter().find(|it| it.0 == name).map(|it| &it.1);
                match (part("value"), part("scale")) {
                    (Some(Value::Bytes(bytes)), Some(&Value::Int(scale))) => {
                        decimal(bytes, scale)?.to_string().into()
                    }
                    _ => Value::Struct(parts),
                }
            }
            (Self::Date, Value::Int(days)) => Value::Date { days },
            (Self::Time(unit), Value::Int(value)) => Value::Time { value, unit },
            (Self::Duration(unit), Value::Int(value)) => Value::Duration { value, unit },
            (Self::Local(unit) | Self::Instant(unit), Value::Int(value)) => {
                let zone = matches!(self, Self::Instant(_)).then_some(UTC.into());
                Value::Timestamp { value, unit, zone }
            }
            (Self::ZonedText, Value::Str(text)) => (DateTime::parse_from_rfc3339(&text).ok())
                .and_then(|time| instant(time.timestamp(), time.timestamp_subsec_nanos().into()))
                .unwrap_or(Value::Str(text)),
            (_, other) => other,
        })
    }
}

fn checked_scale(scale: Option<i64>) -> Result<i8> {
    let scale = scale.and_then(|scale| scale.try_into().ok());
    scale.context("a decimal needs a scale from -128 to 127")
}

fn decimal_type(precision: u8, scale: i8) -> DataType {
    match precision <= DECIMAL128_MAX_PRECISION {
        true => DataType::Decimal128(precision, scale),
        false => DataType::Decimal256(precision, scale),
    }
}

/// From digits in two's complement, the highest byte first.
pub fn decimal(bytes: &[u8], scale: i64) -> Result<Value<'static>> {
    let sign = match bytes.first() {
        Some(0x80..) => 0xff,
        _ => 0,
    };
    let mut padded = [sign; 32];
    let (excess, rest) = bytes.split_at(bytes.len().saturating_sub(padded.len()));
    padded[32 - rest.len()..].copy_from_slice(rest);
    ensure!(
        excess.iter().all(|byte| *byte == sign) && (padded[0] ^ sign) < 0x80,
        "a decimal has more than {DECIMAL256_MAX_PRECISION} digits"
    );
    Ok(Value::Decimal {
        digits: i256::from_be_bytes(padded),
        scale: checked_scale(Some(scale))?,
    })
}

/// From digits such as `-1.5` or `1.5e+32`.
pub fn decimal_of_text(text: &str) -> Option<Value<'static>> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?;
    Some(Value::Decimal {
        digits: i256::from_string(&format!("{whole}{fraction}"))?,
        scale: scale.try_into().ok()?,
    })
}

/// A count of microseconds if that is exact, since nanoseconds reach only some centuries.
pub fn count(seconds: i64, nanos: i64) -> Option<(i64, TimeUnit)> {
    let (per_second, part, unit) = match nanos % 1000 {
        0 => (1_000_000, nanos / 1000, Microsecond),
        _ => (1_000_000_000, nanos, Nanosecond),
    };
    Some((seconds.checked_mul(per_second)?.checked_add(part)?, unit))
}

pub fn instant(seconds: i64, nanos: i64) -> Option<Value<'static>> {
    let ((value, unit), zone) = (count(seconds, nanos)?, Some(UTC.into()));
    Some(Value::Timestamp { value, unit, zone })
}
