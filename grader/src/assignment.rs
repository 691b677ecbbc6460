//! An assignment as it is graded: every default applied, and every path found. `load` makes one.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runner::Time;

use crate::error::{Context, Result};
use crate::files::unix_text;
pub use crate::load::schema::{Build, Framework, Limits, Mode, Package, Source};
use crate::platforms::policy::Policy;
use crate::results::Visibility;
use crate::submission::Rules;

#[derive(Debug)]
pub struct Assignment {
    /// Absolute, and free of symlinks.
    pub dir: PathBuf,
    pub name: String,
    pub message: Option<String>,
    /// The assignment itself if it has tests of its own, and then its `parts`.
    pub parts: Vec<Part>,
    pub time_budget: Option<Time>,
    pub samples: Vec<Sample>,
    pub package: Package,
    pub policy: Policy,
}

#[derive(Debug)]
pub struct Sample {
    /// Relative to the assignment.
    pub path: PathBuf,
    pub score: f64,
}

/// What one `assignment.toml` says about grading.
#[derive(Debug)]
pub struct Part {
    pub dir: PathBuf,
    /// Goes in front of the names of its results: empty, or `NAME: `.
    pub prefix: String,
    /// Its own `reference/`, or else that of the whole assignment.
    pub reference: Option<PathBuf>,
    pub submission: Rules,
    pub supplied: Vec<Supplied>,
    pub build: Option<Build>,
    pub sources: Vec<Source>,
    pub jobs: Vec<Job>,
    pub shared_directory: bool,
    /// Staff files that it uses and that really lie outside its folder, so that they need hiding too.
    pub outside: Vec<PathBuf>,
    /// What may be a slip in its files, for `record` and `check` to show.
    pub warnings: Vec<String>,
}

/// A staff file or folder, and its place in a work directory.
#[derive(Clone, Debug)]
pub struct Supplied {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// Commands that run in order in one directory: a test is one, and a script is several.
#[derive(Debug)]
pub struct Job {
    pub supplied: Vec<Supplied>,
    pub steps: Vec<Step>,
}

/// One run, and the tests that judge it. A script's set-up line has none.
#[derive(Debug)]
pub struct Step {
    /// Absent where a checker does all the work.
    pub command: Option<Command>,
    pub stdin: Option<Content>,
    pub limits: Limits,
    pub tests: Vec<Test>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// For `bash -c`.
    Shell(String),
    /// The text of a file that starts with `#!`.
    Script(String),
}

#[derive(Clone, Debug, Default)]
pub struct Test {
    pub name: String,
    pub points: f64,
    pub visibility: Visibility,
    pub hint: Option<String>,
    pub exit: Exit,
    pub expected: Vec<(Target, Content)>,
    pub comparison: Comparison,
    pub checker: Option<Checker>,
    pub framework: Option<Framework>,
    /// The reference's cases, once they are recorded.
    pub cases: Option<Vec<String>>,
    pub memcheck: Option<Memcheck>,
    pub leaderboard: Option<String>,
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
    /// A file of an assignment that was saved on Windows, whose line endings are not meant.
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
    pub points: f64,
    pub reachable: bool,
}

impl Part {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.jobs.iter().flat_map(|job| &job.steps)
    }
}

impl Job {
    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.steps.iter().flat_map(|step| &step.tests)
    }
}

impl Command {
    pub fn text(&self) -> &str {
        let (Self::Shell(text) | Self::Script(text)) = self;
        text
    }
}

impl Test {
    /// Whether it cannot be graded until `grader record` has run.
    pub fn needs_records(&self) -> bool {
        self.exit == Exit::Unrecorded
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
