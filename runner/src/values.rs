//! Checks the values of options.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::Size;
use crate::cli::split_at_equals;

const NO_NAME: &str = "expected a name";

pub fn number<T>(least: T, most: T) -> impl Fn(&str) -> Result<T, String> + Clone
where
    T: FromStr + PartialOrd + Display + Copy,
{
    move |text| {
        let number = text
            .parse()
            .ok()
            .filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
    }
}

/// With a unit, even a tiny limit is taken as meant.
pub fn memory(text: &str) -> Result<Size, String> {
    let size: Size = text.parse()?;
    if text.ends_with(|last: char| last.is_ascii_digit()) {
        size.as_memory_limit()
    } else {
        Ok(size)
    }
}

pub fn stack(text: &str) -> Result<Size, String> {
    text.parse().and_then(Size::as_stack_size)
}

pub fn disk(text: &str) -> Result<Size, String> {
    text.parse().and_then(Size::as_disk_limit)
}

pub fn umask(text: &str) -> Result<u32, &'static str> {
    let mask = u32::from_str_radix(text, 8)
        .ok()
        .filter(|mask| *mask <= 0o777);
    mask.ok_or("expected an octal number from 000 to 777")
}

pub fn name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() {
        Err(NO_NAME)
    } else {
        Ok(text.into())
    }
}

pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(|text| {
        if text.is_empty() {
            Err(NO_NAME)
        } else {
            Ok(text.into())
        }
    })
}

pub fn variable() -> impl TypedValueParser<Value = OsString> {
    OsStringValueParser::new().try_map(|text| {
        if split_at_equals(&text).0.is_empty() {
            Err(NO_NAME)
        } else {
            Ok(text)
        }
    })
}
