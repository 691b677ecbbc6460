//! A test that types at the program's prompts.

use runner::FINAL_KEYS;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct Dialogue {
    pub lines: Vec<String>,
    pub prompts: Prompts,
    pub then: Then,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prompts {
    /// The whole transcript is compared.
    #[default]
    Exact,
    /// The prompts and the typed lines are left out before comparing.
    Any,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Then {
    /// The program must end after the last line.
    #[default]
    Ends,
    /// The program must ask again after the last line.
    Asks,
}

impl Dialogue {
    /// What `runner --typed` is given.
    pub fn keys(&self) -> String {
        let with_enter = |line: &String| match split_final_key(line) {
            (_, Some(_)) => line.clone(),
            (_, None) => format!("{line}\n"),
        };
        self.lines.iter().map(with_enter).collect()
    }
}

/// The text of a line, and the key that ends it in place of Enter, such as Control-D.
pub fn split_final_key(line: &str) -> (&str, Option<u8>) {
    match line.bytes().last().filter(|key| FINAL_KEYS.contains(key)) {
        Some(key) => (&line[..line.len() - 1], Some(key)),
        None => (line, None),
    }
}
