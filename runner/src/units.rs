//! Times and sizes as people type them: `500ms`, `1.5G`, `none`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// A time limit. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub Option<Duration>);

/// A limit in bytes. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub Option<u64>);

const MICROS_PER: [(&str, u64); 5] = [
    ("h", 3_600_000_000),
    ("m", 60_000_000),
    ("s", 1_000_000),
    ("ms", 1_000),
    ("us", 1),
];
const BYTES_PER: [(&str, u64); 5] = [
    ("T", 1 << 40),
    ("G", 1 << 30),
    ("M", 1 << 20),
    ("K", 1 << 10),
    ("", 1),
];
const SMALLEST_MEMORY: u64 = 256 << 10;
const SMALLEST_STACK: u64 = 64 << 10;
const SMALLEST_FILE: u64 = 4 << 10;
/// Every whole number up to here is exact as a float: 285 years, or 8 PiB.
const LARGEST: f64 = (1u64 << 53) as f64;

/// Splits `1.5 GB` into its number and its unit, in lower case.
fn split(text: &str) -> Option<(f64, String)> {
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, unit) = text.split_at(end);
    Some((number.parse().ok()?, unit.trim().to_ascii_lowercase()))
}

fn scaled(number: f64, unit: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (_, factor) = units
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    let amount = (number * *factor as f64).round();
    (amount <= LARGEST).then_some(amount as u64)
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(None));
        }
        let micros = split(text).and_then(|(number, unit)| {
            let unit = match unit.as_str() {
                "" | "sec" | "secs" | "second" | "seconds" => "s",
                "min" | "mins" | "minute" | "minutes" => "m",
                other => other,
            };
            scaled(number, unit, &MICROS_PER)
        });
        match micros {
            Some(0) => Err("a time must be more than zero; for no limit, write none".into()),
            Some(micros) => Ok(Self(Some(Duration::from_micros(micros)))),
            None => Err("expected a time such as 500ms, 2s, 1.5m or none".into()),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("none") || text.eq_ignore_ascii_case("unlimited") {
            return Ok(Self(None));
        }
        split(text)
            .and_then(|(number, unit)| {
                let prefix = match unit.as_bytes() {
                    [_, b'i', b'b'] | [_, b'i' | b'b'] => &unit[..1],
                    b"b" => "",
                    _ => &unit,
                };
                scaled(number, prefix, &BYTES_PER)
            })
            .map(|bytes| Self(Some(bytes)))
            .ok_or_else(|| "expected a size such as 4096, 64M, 1.5G or none".into())
    }
}

impl Size {
    /// Refuses a memory limit that would fail every program, and is surely a number of megabytes.
    pub fn as_memory_limit(self) -> Result<Self, String> {
        match self.0 {
            Some(bytes @ ..SMALLEST_MEMORY) => Err(format!(
                "no program fits in {bytes} bytes of memory; write a size with its unit, such as 256M"
            )),
            _ => Ok(self),
        }
    }

    /// Refuses a stack on which no program would start.
    pub fn as_stack_size(self) -> Result<Self, String> {
        match self.0 {
            Some(bytes @ ..SMALLEST_STACK) => Err(format!(
                "no program starts with {bytes} bytes of stack; write 64K or more, such as 8M"
            )),
            _ => Ok(self),
        }
    }

    /// Refuses a disk limit that is less than one file takes, and is surely a number of megabytes. Zero is meant.
    pub fn as_disk_limit(self) -> Result<Self, String> {
        match self.0 {
            Some(bytes @ 1..SMALLEST_FILE) => Err(format!(
                "no file fits in {bytes} bytes of disk; write 4K or more, such as 100M"
            )),
            _ => Ok(self),
        }
    }
}

/// Writes `amount` exactly, in the largest unit that needs at most one decimal.
fn write_amount(out: &mut fmt::Formatter, amount: u64, units: &[(&str, u64)]) -> fmt::Result {
    let exact = |factor: u64| amount >= factor && (amount % factor * 10).is_multiple_of(factor);
    match units.iter().find(|(_, factor)| exact(*factor)) {
        Some((unit, factor)) if amount.is_multiple_of(*factor) => {
            write!(out, "{}{unit}", amount / factor)
        }
        Some((unit, factor)) => write!(
            out,
            "{}.{}{unit}",
            amount / factor,
            amount % factor * 10 / factor
        ),
        None => write!(out, "{amount}"),
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Minutes are left out: "1m" in a student's message reads like a size or a distance.
        match self.0 {
            Some(time) => write_amount(out, time.as_micros().max(1) as u64, &MICROS_PER[2..]),
            None => out.write_str("none"),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(bytes) => write_amount(out, bytes, &BYTES_PER),
            None => out.write_str("none"),
        }
    }
}

/// In configuration files both are text, or a bare number of seconds or bytes.
macro_rules! text_or_number {
    ($unit:ident, $expected:literal) => {
        impl serde::Serialize for $unit {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $unit {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                #[derive(serde::Deserialize)]
                #[serde(untagged, expecting = $expected)]
                enum Written {
                    Text(String),
                    Number(f64),
                }
                match Written::deserialize(deserializer)? {
                    Written::Text(text) => text.parse(),
                    Written::Number(number) => number.to_string().parse(),
                }
                .map_err(serde::de::Error::custom)
            }
        }

        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $unit {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($unit).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": ["string", "number"], "description": $expected })
            }
        }
    };
}

text_or_number!(
    Time,
    "expected a time such as \"500ms\", \"2s\", \"1.5m\" or \"none\""
);
text_or_number!(
    Size,
    "expected a size such as 4096, \"64M\", \"1.5G\" or \"none\""
);
