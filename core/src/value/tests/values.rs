use std::time::{Duration, UNIX_EPOCH};

use arrow_schema::TimeUnit::*;

use super::*;

#[test]
fn values_print_plainly() {
    for (value, text) in [
        (v(1.0), "1.0"),
        (v(1e300), "1e300"),
        (decimal(-5, 3), "-0.005"),
        (decimal(1250, 2), "12.50"),
        (decimal(12, -2), "1200"),
        (v("a\"\n"), r#""a\"\n""#),
        (v(b"a\xff"), r#"b"a\xff""#),
        (date(19_782), "2024-02-29"),
        (date(1 << 32), "4294967296 days from 1970"),
        (time(3_723_004, Millisecond), "01:02:03.004"),
        (time(-1, Second), "-1 s from midnight"),
        (naive(-1, Microsecond), "1969-12-31 23:59:59.999999"),
        (naive(i64::MIN, Second), "-9223372036854775808 s from 1970"),
        (zoned(60, Second, "Asia/Tokyo"), "1970-01-01 00:01:00Z"),
        (duration(5, Millisecond), "5 ms"),
        (
            record([
                ("a", list([Some(1), None])),
                ("b", map([(v("k"), v(true))])),
            ]),
            r#"{a: [1, null], b: {"k": true}}"#,
        ),
    ] {
        assert_eq!(value.to_string(), text);
    }
}

#[test]
fn rust_values_keep_their_meaning() {
    let seconds = Duration::from_secs;
    for (value, expected) in [
        (v(None::<i32>), Value::Null),
        (v(Some(7_u8)), Value::UInt(7)),
        (v(7_i128), Value::Int(7)),
        (v(1_u128 << 64), decimal(1 << 64, 0)),
        (
            v(UNIX_EPOCH + seconds(2)),
            zoned(2_000_000_000, Nanosecond, "UTC"),
        ),
        (
            v(UNIX_EPOCH - seconds(2)),
            zoned(-2_000_000_000, Nanosecond, "UTC"),
        ),
        (
            v(UNIX_EPOCH + seconds(10_000_000_000)),
            zoned(10_000_000_000_000_000, Microsecond, "UTC"),
        ),
        (
            v(UNIX_EPOCH + Duration::new(10_000_000_000, 1)),
            decimal(10_000_000_000_000_000_001, 9),
        ),
    ] {
        assert_eq!(value, expected);
    }
}

#[test]
fn values_are_read_as_rust_types_that_hold_them() {
    assert_eq!(u8::from_value(v(255)).unwrap(), 255);
    assert_eq!(i64::from_value(naive(12, Second)).unwrap(), 12);
    assert_eq!(f64::from_value(decimal(25, 1)).unwrap(), 2.5);
    assert_eq!(f32::from_value(v(0.1)).unwrap(), 0.1);
    assert_eq!(<&str>::from_value(v("a")).unwrap(), "a");
    assert_eq!(Vec::<u8>::from_value(v("a")).unwrap(), b"a");
    assert_eq!(Option::<bool>::from_value(Value::Null).unwrap(), None);
    assert_eq!(refusal(u8::from_value(v(256))), "256 cannot be read as u8");
    assert_eq!(
        refusal(i32::from_value(v(1.5))),
        "1.5 cannot be read as i32"
    );
    assert_eq!(
        refusal(String::from_value(v(b"\xff"))),
        r#"b"\xff" cannot be read as String"#
    );
    assert_eq!(
        refusal(f64::from_value(Value::Null)),
        "null cannot be read as f64; read it as an Option"
    );
}
