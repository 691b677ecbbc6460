//! What `grader_call.py` wrote. The student's code can write there too, which earns it no more than returning would.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::model::call::FOLDER;
use crate::support::heavy::heavy_if;
use crate::support::literal::{self, MOST_BYTES, Value};
use crate::support::tree;

/// How far the driver got.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Compiling,
    Loading,
    SettingUp,
    Calling,
    Writing,
}

#[derive(Debug, Deserialize)]
pub struct Outcome {
    pub stage: Stage,
    pub error: Option<Raised>,
    /// Why the file cannot be loaded, or the value cannot be written.
    pub refusal: Option<String>,
    /// What stopped some of a notebook's cells.
    #[serde(default)]
    pub cells: Vec<Raised>,
    /// What the module defines.
    #[serde(default)]
    pub names: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Raised {
    /// Its class, and then those that it derives from.
    pub classes: Vec<String>,
    pub text: String,
    /// Each file, line and function of the trace, the innermost first.
    pub places: Vec<(String, u32, String)>,
}

impl Raised {
    pub fn class(&self) -> &str {
        self.classes.first().map_or("an exception", String::as_str)
    }

    pub fn is(&self, class: &str) -> bool {
        self.classes.iter().any(|it| it == class)
    }

    /// The name or attribute that the test's own lines use, and the student has not defined.
    pub fn missing_name(&self) -> Option<&str> {
        let is_in_call = self.places.first()?.0 == "<call>";
        let lead = match self.class() {
            "NameError" => "name '",
            "AttributeError" if !self.text.starts_with("'NoneType'") => "has no attribute '",
            _ => return None,
        };
        let name = self.text.split_once(lead)?.1.split_once('\'')?.0;
        is_in_call.then_some(name)
    }
}

/// Hands `consume` the outcome and the value, unless the run left none that can be read.
pub fn read<T: Send>(dir: &Path, consume: impl FnOnce(Option<(Outcome, Value)>) -> T + Send) -> T {
    let path = Path::new(FOLDER).join("outcome");
    let size = dir.join(&path).symlink_metadata().map_or(0, |it| it.len());
    let parse = || {
        let written = tree::read_regular(dir, &path, 2 * MOST_BYTES as u64).ok()?;
        let (report, value) = str::from_utf8(&written).ok()?.split_once('\n')?;
        let outcome = serde_json::from_value(json(literal::parse_described(report).ok()?)).ok()?;
        Some((outcome, literal::parse_described(value).ok()?))
    };
    heavy_if(size, || consume(parse()))
}

fn json(value: Value) -> Json {
    match value {
        Value::Text(text) => text.into(),
        Value::Int(digits) => digits.parse::<u32>().unwrap_or_default().into(),
        Value::List(items) | Value::Tuple(items) => items.into_iter().map(json).collect(),
        Value::Dict(pairs) => {
            let member = |(key, value)| match key {
                Value::Text(key) => Some((key, json(value))),
                _ => None,
            };
            pairs.into_iter().filter_map(member).collect()
        }
        _ => Json::Null,
    }
}
