//! Places in a staff file, for errors that show the line and the likely fix.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::schema::{self, TestKeys};
use crate::support::error::{Error, Result};
use crate::support::files::read_staff_text;
use crate::support::jargon::in_plain_words;

type Node<'a> = Spanned<DeValue<'a>>;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| schema::json_schema(true));

/// Keys that say the same thing, so that one in a test replaces the other in `[defaults]`.
const ALTERNATIVES: [[&str; 2]; 9] = [
    ["run", "call"],
    ["returns", "raises"],
    ["returns", "returns_file"],
    ["raises", "returns_file"],
    ["typed", "stdin"],
    ["typed", "stdin_file"],
    ["stdin", "stdin_file"],
    ["stdout", "stdout_file"],
    ["stderr", "stderr_file"],
];

pub struct StaffFile {
    pub path: PathBuf,
    pub text: String,
}

impl StaffFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            text: read_staff_text(path)?,
        })
    }

    pub fn error(&self, span: Range<usize>, problem: impl Display, fix: impl Display) -> Error {
        let (problem, fix) = (problem.to_string(), fix.to_string());
        let mark = AnnotationKind::Primary
            .span(span)
            .label((!fix.is_empty()).then_some(&fix));
        let snippet = Snippet::source(&self.text)
            .path(self.path.to_string_lossy())
            .annotation(mark);
        Error::Invalid(
            Renderer::plain().render(&[Level::ERROR.primary_title(&problem).element(snippet)]),
        )
    }

    pub fn parse_toml(&self) -> Result<Node<'_>> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = self.text[..span.start]
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            let fix = if error.message().contains("escape") {
                "in 'single quotes' a backslash is just a backslash"
            } else if self.text[span.start - line.len()..]
                .lines()
                .next()
                .is_some_and(|all| all.contains('\u{a0}'))
            {
                "this line has a non-breaking space: type a plain one"
            } else if error.message().contains("duplicate") && line.trim() == "[" {
                "to have several tests, rules, folders or scripts, give each two brackets, as in [[test]]"
            } else if line.trim_end().ends_with('=') {
                "text needs plain \"quotes\" around it"
            } else {
                ""
            };
            self.error(span, error.message(), fix)
        })?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        self.refuse_unknown_keys(&root, &SCHEMA)?;
        Ok(root)
    }

    fn refuse_unknown_keys(&self, node: &Node, schema: &Value) -> Result<()> {
        let mut choices = [schema]
            .into_iter()
            .chain(schema["anyOf"].as_array().into_iter().flatten());
        let has_members = |schema: &&Value| {
            ["properties", "items", "additionalProperties"]
                .iter()
                .any(|member| schema[member].is_object())
        };
        let Some(schema) = choices.find(has_members) else {
            return Ok(());
        };
        if let Some(items) = node.get_ref().as_array() {
            return items
                .iter()
                .try_for_each(|item| self.refuse_unknown_keys(item, &schema["items"]));
        }
        for (key, value) in node.get_ref().as_table().into_iter().flatten() {
            let name: &str = key.get_ref();
            let member = match schema["properties"].as_object() {
                Some(known) => known.get(name).ok_or_else(|| {
                    self.error(
                        key.span(),
                        format_args!("unknown key `{name}`"),
                        fix_for(name, known.keys()),
                    )
                })?,
                None => &schema["additionalProperties"],
            };
            if value.get_ref().is_table()
                && member["type"] == "array"
                && member["items"]["type"] == "object"
            {
                let problem = format!("`{name}` is a list of tables");
                return Err(self.error(
                    key.span(),
                    problem,
                    format_args!("write [[{name}]], with two brackets"),
                ));
            }
            self.refuse_unknown_keys(value, member)?;
        }
        Ok(())
    }
}

fn fix_for<'a>(key: &str, known: impl Iterator<Item = &'a String>) -> String {
    let known: Vec<&str> = known.map(String::as_str).collect();
    let synonym = match key {
        "command" | "cmd" => "run",
        "input" => "stdin",
        "output" | "expected" | "expected_output" => "stdout",
        "hidden" => "visibility",
        "score" | "max_score" | "weight" => "points",
        "title" => "name",
        "status" | "return" => "exit_code",
        "valgrind" | "memcheck" => "memcheck_points",
        other => other,
    };
    if known.contains(&synonym) {
        format!("did you mean `{synonym}`?")
    } else if SCHEMA["properties"].get(key).is_some() {
        "this key belongs at the top of the file, above the first table".into()
    } else if SCHEMA["properties"]["defaults"]["properties"]
        .get(key)
        .is_some()
    {
        "this key belongs in a [[test]], or in [defaults]".into()
    } else {
        suggest(key, &known)
    }
}

/// Names the nearest of `known`, or all of them if none is near.
pub fn suggest(word: &str, known: &[impl AsRef<str>]) -> String {
    let likeness = |other: &&str| strsim::jaro_winkler(&word.to_lowercase(), &other.to_lowercase());
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match known
        .iter()
        .filter(|other| likeness(other) > 0.8)
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() || known.len() > 50 => String::new(),
        None => format!("the choices are: {}", known.join(", ")),
    }
}

/// A table, over the tables from which it inherits keys.
#[derive(Clone)]
pub struct Place<'a> {
    file: &'a StaffFile,
    /// The most specific comes last.
    layers: Vec<&'a Node<'a>>,
}

impl<'a> Place<'a> {
    pub fn new(file: &'a StaffFile, table: &'a Node<'a>) -> Self {
        Self {
            file,
            layers: vec![table],
        }
    }

    fn top(&self) -> &'a Node<'a> {
        self.layers.last().expect("a place has a table")
    }

    /// Where it stands in the file.
    pub fn position(&self) -> usize {
        self.top().span().start
    }

    /// Whether the most specific table has `key` itself.
    pub fn has(&self, key: &str) -> bool {
        self.top().get_ref().get(key).is_some()
    }

    pub fn table(&self, key: &str) -> Option<Self> {
        self.top()
            .get_ref()
            .get(key)
            .map(|table| Self::new(self.file, table))
    }

    pub fn tables(&self, key: &str) -> Vec<Self> {
        let list = self
            .top()
            .get_ref()
            .get(key)
            .and_then(|list| list.get_ref().as_array());
        list.into_iter()
            .flatten()
            .map(|table| Self::new(self.file, table))
            .collect()
    }

    pub fn over(&self, base: Option<&Self>) -> Self {
        let layers = base
            .into_iter()
            .chain([self])
            .flat_map(|place| place.layers.iter().copied())
            .collect();
        Self {
            file: self.file,
            layers,
        }
    }

    /// An error at the value of `key`, or at the table if no layer has that key.
    pub fn error(&self, key: &str, problem: impl Display, fix: impl Display) -> Error {
        let node = self
            .layers
            .iter()
            .rev()
            .find_map(|table| table.get_ref().get(key));
        self.file
            .error(node.unwrap_or(self.top()).span(), problem, fix)
    }

    /// The keys of all layers together.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let mut merged = DeTable::new();
        for layer in self
            .layers
            .iter()
            .filter_map(|layer| layer.get_ref().as_table())
        {
            for pair in ALTERNATIVES
                .iter()
                .filter(|pair| pair.iter().any(|key| layer.contains_key(*key)))
            {
                pair.iter().for_each(|key| drop(merged.remove(*key)));
            }
            merged.extend(
                layer
                    .iter()
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
        }
        let node = Spanned::new(self.top().span(), DeValue::Table(merged));
        T::deserialize(ValueDeserializer::from(node)).map_err(|error| {
            let span = error.span().unwrap_or(self.top().span());
            let span = culprit(self.top(), &span, error.message()).unwrap_or(span);
            self.file.error(span, in_plain_words(error.message()), "")
        })
    }
}

/// serde blames a whole table for a bad value among flattened keys. Trying its keys one by one finds the value.
fn culprit(node: &Node, blamed: &Range<usize>, message: &str) -> Option<Range<usize>> {
    if let Some(items) = node.get_ref().as_array() {
        return items.iter().find_map(|item| culprit(item, blamed, message));
    }
    node.get_ref().as_table()?.iter().find_map(|(key, value)| {
        if node.span() != *blamed {
            return culprit(value, blamed, message);
        }
        let alone = Spanned::new(
            node.span(),
            DeValue::Table([(key.clone(), value.clone())].into_iter().collect()),
        );
        let error =
            <TestKeys as serde::Deserialize>::deserialize(ValueDeserializer::from(alone)).err()?;
        (error.message() == message).then(|| value.span())
    })
}
