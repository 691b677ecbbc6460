//! What a command left, and checks on it whose failures show all of it.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

/// A command that has ended.
pub struct Done {
    /// Its exit status, or -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub line: String,
}

impl fmt::Display for Done {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}` ended with {}", self.line, self.code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                write!(out, "\n{name}: {}", text.trim_end())?;
            }
        }
        Ok(())
    }
}

/// A JSON document. Index it like a [`Value`].
pub struct Json {
    pub value: Value,
    pub from: Option<Done>,
}

impl Json {
    /// Parses text, such as a results file.
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        match serde_json::from_str(text) {
            Ok(value) => Self { value, from: None },
            Err(error) => panic!("not JSON ({error}): {text}"),
        }
    }

    /// Checks the fields that `expected` names, at any depth. Arrays match item by item; `null` matches an absent field.
    #[track_caller]
    pub fn has(&self, expected: Value) -> &Self {
        assert!(
            includes(&self.value, &expected),
            "expected {expected} in {self}"
        );
        self
    }

    /// Checks the exit status of the command that printed it.
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(
            self.from.as_ref().is_some_and(|done| done.code == code),
            "expected the exit status {code}: {self}"
        );
        self
    }

    /// Checks that a text field contains `words`, in any letter case.
    #[track_caller]
    pub fn says(&self, field: &str, words: &str) -> &Self {
        assert!(
            self.text(field)
                .to_lowercase()
                .contains(&words.to_lowercase()),
            "no {words:?} in {field}: {self}"
        );
        self
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        let Some(text) = self.value[field].as_str() else {
            panic!("{field} is not text: {self}")
        };
        text
    }

    #[track_caller]
    pub fn number(&self, field: &str) -> f64 {
        let Some(number) = self.value[field].as_f64() else {
            panic!("{field} is not a number: {self}")
        };
        number
    }
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.from {
            Some(done) => done.fmt(out),
            None => self.value.fmt(out),
        }
    }
}

fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(name, value)| includes(&actual[name], value)),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len()
                && items
                    .iter()
                    .zip(wanted)
                    .all(|(item, value)| includes(item, value))
        }
        (Value::Number(number), Value::Number(wanted)) => number.as_f64() == wanted.as_f64(),
        _ => actual == expected,
    }
}
