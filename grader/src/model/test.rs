//! One test: what it expects of a run, and its kind.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::{Call, Expected};
use super::dialogue::Dialogue;
use super::groups::Group;
use super::leaderboard::Leaderboard;
use super::results::Visibility;
use super::suite::{Case, Suite};
use crate::support::error::{Context, Result};
use crate::support::files::{unix_text, without_byte_order_mark};
use crate::support::text::without_last_newline;

#[derive(Clone, Debug, Default)]
pub struct Test {
    pub name: String,
    pub points: f64,
    pub visibility: Visibility,
    pub hint: Option<String>,
    pub exit: Exit,
    pub expected: Vec<(Target, Content)>,
    pub comparison: Comparison,
    /// What these match is left out of both sides before they are compared.
    pub mask: Vec<Regex>,
    pub kind: Kind,
    pub dialogue: Option<Dialogue>,
    pub leaderboard: Option<Leaderboard>,
    pub group: Group,
    /// It earns points only if all such tests of its group pass.
    pub all_or_nothing: bool,
    /// The names of the tests and groups that must pass before it runs.
    pub needs: Vec<String>,
    /// Staff's words, in place of the message of a failure.
    pub failure: Option<String>,
}

/// What decides a test, once its run has ended as it should and its comparisons have passed.
///
/// Each kind has one file in `load/kinds/` and one in `checks/`.
#[derive(Clone, Debug, Default)]
pub enum Kind {
    /// Nothing more.
    #[default]
    Plain,
    /// A staff command.
    Checker(Checker),
    /// A staff command that talks with the program.
    Interactor(Checker),
    /// The cases that a test framework reports.
    Reported(Reported),
    /// A suite whose records are not attached yet.
    Suite(Suite),
    /// One case of a suite.
    Case(Case),
    /// What a Python function returns or raises.
    Call(Call),
    /// valgrind, on a second run of the test before it.
    Memory(Memcheck),
}

#[derive(Clone, Debug)]
pub struct Reported {
    pub framework: Framework,
    /// The reference's cases, once they are recorded.
    pub cases: Option<Vec<String>>,
    /// The first release recorded them, by its own reading of the report.
    pub has_old_records: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    #[default]
    Any,
    Code(u8),
    /// To be replaced by the reference's.
    Unrecorded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Stdout,
    Stderr,
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    File(PathBuf),
    /// A file that was saved on Windows, or whose assignment was. Its line endings and encoding are not meant.
    WindowsFile(PathBuf),
    /// To be replaced by the reference's.
    Unrecorded,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Comparison {
    pub mode: Mode,
    pub ignore_case: bool,
    pub tolerance: Option<f64>,
    pub strip: bool,
}

#[derive(Clone, Debug)]
pub struct Checker {
    pub command: String,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Memcheck {
    pub reachable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Byte for byte.
    #[default]
    Exact,
    /// Ignores space at both ends of lines, line endings, and blank lines at the end.
    Trim,
    /// Like trim, but blank lines at the end count.
    TrimLines,
    /// The same words, whatever space is between them.
    Tokens,
    /// The same lines, in any order.
    Unordered,
    /// The expected text is somewhere in it.
    Contains,
    /// The expected text is a regular expression that matches somewhere in it.
    Regex,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Framework {
    /// A pattern for the JUnit XML files that the command writes.
    Junit(String),
    /// The last line of its output is {"passed": N, "total": N, "times": [...]}.
    LastLine,
}

impl Comparison {
    /// The bytes that `content` stands for. A file of a pattern ends in a newline that is not meant.
    pub fn expected<'a>(&self, content: &'a Content) -> Result<Cow<'a, [u8]>> {
        let mut bytes = content.bytes()?;
        if let Content::WindowsFile(_) = content
            && let Some(text) = without_byte_order_mark(&bytes)
        {
            bytes = unix_text(text.into()).into();
        }
        let is_pattern_file = self.mode == Mode::Regex && !matches!(content, Content::Text(_));
        Ok(if is_pattern_file {
            without_last_newline(&bytes).to_vec().into()
        } else {
            bytes
        })
    }

    pub fn regex(&self, pattern: &[u8]) -> Result<Regex, String> {
        let pattern =
            str::from_utf8(pattern).map_err(|_| "a regular expression must be UTF-8".to_owned())?;
        RegexBuilder::new(pattern)
            .case_insensitive(self.ignore_case)
            .build()
            .map_err(|error| error.to_string())
    }
}

impl Test {
    pub fn masked<'a>(&self, text: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        self.mask.iter().fold(text, |text, pattern| {
            pattern.replace_all(&text, &b""[..]).into_owned().into()
        })
    }

    /// Whether it cannot be graded until `grader record` has run.
    pub fn needs_records(&self) -> bool {
        self.exit == Exit::Unrecorded
            || matches!(self.kind, Kind::Suite(_))
            || matches!(&self.kind, Kind::Call(call) if matches!(call.expected, Expected::Unrecorded { .. }))
            || self
                .expected
                .iter()
                .any(|(_, content)| matches!(content, Content::Unrecorded))
    }
}

impl Content {
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        let read = |path: &Path| {
            std::fs::read(path).or_fault(format_args!("cannot read {}", path.display()))
        };
        Ok(match self {
            Self::Text(text) => text.as_bytes().into(),
            Self::File(path) => read(path)?.into(),
            Self::WindowsFile(path) => unix_text(read(path)?).into(),
            Self::Unrecorded => Cow::default(),
        })
    }

    /// Its size in bytes, or nearly.
    pub fn size(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            Self::File(path) | Self::WindowsFile(path) => {
                path.metadata().map_or(0, |file| file.len())
            }
            Self::Unrecorded => 0,
        }
    }
}

/// As it is named in a sentence, after "the".
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdout => out.write_str("output"),
            Self::Stderr => out.write_str("error output"),
            Self::File(path) => write!(out, "file {}", path.display()),
        }
    }
}
