//! Python's plain data, read from and written as literals.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt::{self, Write};

pub use self::parse::{parse, parse_described};

pub const MOST_BYTES: usize = 8 << 20;
/// As deep as Python itself reads brackets.
pub const MOST_DEPTH: usize = 200;

#[derive(Clone, Debug)]
pub enum Value {
    None,
    Bool(bool),
    /// In decimal, with no leading zero and no `-0`.
    Int(String),
    Float(f64),
    Complex(f64, f64),
    Text(String),
    /// One character for each byte.
    Bytes(String),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    Dict(Vec<(Value, Value)>),
    /// An object that is no plain data, by the name of its type.
    Other(String),
}

impl Value {
    /// A text that two values share if Python finds them equal, or both are `nan`.
    pub fn identity(&self) -> String {
        let sorted = |mut parts: Vec<String>| {
            parts.sort();
            parts.join(",")
        };
        let all = |items: &[Self]| Vec::from_iter(items.iter().map(Self::identity));
        let real = |number: f64| match number.fract() == 0.0 {
            // Adding zero turns -0 into 0.
            true => format!("{:.0}", number + 0.0),
            false => Self::Float(number).to_string(),
        };
        match self {
            Self::Bool(truth) => u8::from(*truth).to_string(),
            Self::Float(number) => real(*number),
            Self::Complex(re, im) if *im == 0.0 => real(*re),
            Self::Complex(re, im) => format!("{}+{}j", real(*re), real(*im)),
            Self::List(items) => format!("[{}]", all(items).join(",")),
            Self::Tuple(items) => format!("({})", all(items).join(",")),
            Self::Set(items) => format!("set({})", sorted(all(items))),
            Self::Dict(pairs) => {
                let pair = |(key, value): &(Self, Self)| key.identity() + ":" + &value.identity();
                format!("{{{}}}", sorted(pairs.iter().map(pair).collect()))
            }
            Self::Other(name) => format!("<{name:?}>"),
            Self::None | Self::Int(_) | Self::Text(_) | Self::Bytes(_) => self.to_string(),
        }
    }

    /// The type of the first object in it that is no plain data.
    pub fn first_other(&self) -> Option<&str> {
        match self {
            Self::Other(name) => Some(name),
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => {
                items.iter().find_map(Self::first_other)
            }
            Self::Dict(pairs) => pairs
                .iter()
                .find_map(|(key, value)| key.first_other().or(value.first_other())),
            _ => None,
        }
    }
}

/// As `repr` has it, or nearly.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut enclose = |open: &str, items: &[Self], close: &str| {
            out.write_str(open)?;
            for (index, item) in items.iter().enumerate() {
                write!(out, "{}{item}", if index == 0 { "" } else { ", " })?;
            }
            out.write_str(close)
        };
        match self {
            Self::List(items) => enclose("[", items, "]"),
            Self::Tuple(items) => enclose("(", items, if items.len() == 1 { ",)" } else { ")" }),
            Self::Set(items) if items.is_empty() => out.write_str("set()"),
            Self::Set(items) => enclose("{", items, "}"),
            Self::Dict(pairs) => {
                out.write_str("{")?;
                for (index, (key, value)) in pairs.iter().enumerate() {
                    write!(out, "{}{key}: {value}", if index == 0 { "" } else { ", " })?;
                }
                out.write_str("}")
            }
            Self::None => out.write_str("None"),
            Self::Bool(truth) => out.write_str(if *truth { "True" } else { "False" }),
            Self::Int(digits) => out.write_str(digits),
            Self::Float(number) if number.is_nan() => out.write_str("nan"),
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Complex(re, im) => {
                let sign = if *im < 0.0 { '-' } else { '+' };
                let (re, im) = (Self::Float(*re), Self::Float(im.abs()));
                write!(out, "({re}{sign}{im}j)")
            }
            Self::Text(text) => quote(text, char::is_control, out),
            Self::Bytes(bytes) => {
                out.write_char('b')?;
                quote(bytes, |c| !matches!(c, ' '..='~'), out)
            }
            Self::Other(name) => write!(out, "<{name} object>"),
        }
    }
}

fn quote(text: &str, is_escaped: fn(char) -> bool, out: &mut fmt::Formatter) -> fmt::Result {
    let mark = match text.contains('\'') && !text.contains('"') {
        true => '"',
        false => '\'',
    };
    out.write_char(mark)?;
    for c in text.chars() {
        match c {
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            _ if c == mark || c == '\\' => write!(out, "\\{c}"),
            _ if is_escaped(c) => write!(out, "\\x{:02x}", u32::from(c)),
            _ => out.write_char(c),
        }?;
    }
    out.write_char(mark)
}
