//! An assignment as it is graded: every default applied, and every path found. `load` makes one.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use runner::Time;
use schemars::JsonSchema;
use serde::Deserialize;

use super::groups::Needs;
use super::options::RunOptions;
use super::policy::Policy;
use super::results::Visibility;
use super::suite::StudentModules;
use super::test::{Content, Test};
use crate::support::error::{Context, Result};
use crate::support::files::is_clutter;
use crate::support::pattern::Pattern;

#[derive(Debug)]
pub struct Assignment {
    /// Absolute, and free of symlinks.
    pub dir: PathBuf,
    pub name: String,
    pub message: Option<String>,
    /// The assignment itself if it has tests of its own, and then its `parts`.
    pub parts: Vec<Part>,
    pub time_budget: Option<Time>,
    /// How many tests run at a time.
    pub jobs: Option<NonZeroUsize>,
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
    pub needs: Needs,
    pub shared_directory: bool,
    /// Staff files that it uses and that really lie outside its folder, so that they need hiding too.
    pub outside: Vec<PathBuf>,
    /// What may be a slip in its files, for `record` and `check` to show.
    pub warnings: Vec<String>,
}

/// The command that builds the submission.
#[derive(Debug)]
pub struct Build {
    pub run: String,
    pub name: String,
    pub points: f64,
    /// Run the tests even if it fails.
    pub goes_on: bool,
    pub options: RunOptions,
}

/// What to take. The default is everything, from the top.
#[derive(Clone, Debug)]
pub struct Rules {
    pub required: Vec<Pattern>,
    pub optional: Vec<Pattern>,
    /// Whether a missing required file leaves the rest to be graded.
    pub goes_on: bool,
    pub replaces_supplied: bool,
    pub max_size: u64,
    pub max_files: usize,
    /// A folder that shows the right layout and spelling.
    pub reference: Option<PathBuf>,
    /// Of several folders that could be the wrapper, the one to enter.
    pub folder_name: Option<String>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            required: Vec::new(),
            optional: Vec::new(),
            goes_on: false,
            replaces_supplied: false,
            max_size: 100 << 20,
            max_files: 10_000,
            reference: None,
            folder_name: None,
        }
    }
}

impl Rules {
    pub fn takes(&self, name: &str) -> bool {
        let mut patterns = self.required.iter().chain(&self.optional).peekable();
        patterns.peek().is_none() || patterns.any(|pattern| pattern.matches(name))
    }
}

/// A number that is zero or more.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (0.0..=1e9)
            .contains(&number)
            .then_some(Self(number))
            .ok_or("expected a number from 0 to 1000000000")
    }
}

/// Rules for the text of C and C++ files.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Source {
    /// The rule's name in the results.
    pub name: Option<String>,
    /// A list of the files or patterns to check. The student's headers that they include are checked too, and your
    /// supplied files never are. Default: all of the student's C and C++ files.
    pub files: Vec<String>,
    /// A list of the headers that the student's files may not include.
    pub banned_includes: Vec<String>,
    /// A list of the only headers that they may include, besides their own and your supplied ones.
    pub allowed_includes: Option<Vec<String>>,
    /// A list of the functions that they may not use.
    pub banned_functions: Vec<String>,
    /// A list of the functions that they must define, as names or as prototypes such as `int Stack::top() const`.
    pub required_functions: Vec<String>,
    /// A list of options for the compiler. Give them here if a Makefile holds them. Default: the `-D`, `-U`, `-I` and
    /// `-std` options of the build command.
    pub flags: Option<Vec<String>>,
    /// The compiler that reads the files. Default: `gcc` for C and `g++` for C++.
    pub compiler: Option<String>,
    /// What the rule is worth. Default: 0.
    pub points: Amount,
    /// When students see the details, as for a test. Default: `visible`.
    pub visibility: Visibility,
    /// Advice that the student sees if the rule is broken.
    pub hint: Option<String>,
    /// Skip all tests if the rule is broken. Default: `false`.
    pub gate: bool,
}

/// What the platform's image needs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Package {
    /// A list of system packages to install, by their Debian names.
    pub apt: Vec<String>,
    /// A list of Python packages to install, each as pip takes it, such as `"numpy>=1.26"`.
    pub pip: Vec<String>,
    /// A script in the assignment's folder. It runs as root when the platform builds its image, after the packages are
    /// installed.
    pub setup: Option<PathBuf>,
}

impl Package {
    pub fn is_empty(&self) -> bool {
        self.apt.is_empty() && self.pip.is_empty() && self.setup.is_none()
    }

    /// The package's name at the start of a requirement.
    pub fn name_in(requirement: &str) -> &str {
        let mut words =
            requirement.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
        words.next().unwrap_or_default()
    }

    /// Whether `text` is a name with, at most, extras, versions, a URL or markers after it (PEP 508).
    pub fn is_requirement(text: &str) -> bool {
        let name = Self::name_in(text);
        let rest = &text[name.len()..];
        let next = rest.trim_start().chars().next();
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && ![".txt", ".whl", ".zip", ".gz"]
                .iter()
                .any(|it| name.ends_with(it))
            && next.is_none_or(|next| "[(<>=!~;@".contains(next))
            && !text.contains(char::is_control)
            && !rest.contains(" -")
    }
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
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Absent where a checker does all the work.
    pub command: Option<Command>,
    pub stdin: Option<Content>,
    pub options: RunOptions,
    pub tests: Vec<Test>,
    /// With a server, the command is its client.
    pub server: Option<Server>,
    /// With these, the command runs among staff's files alone.
    pub student_modules: Option<StudentModules>,
    /// How many more times it must pass.
    pub repeats: u32,
}

/// The student's server.
#[derive(Clone, Debug)]
pub struct Server {
    pub command: Command,
    /// The job's own files, which only the client gets.
    pub client_files: Vec<Supplied>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// For `bash -c`.
    Shell(String),
    /// The text of a file that starts with `#!`.
    Script(String),
}

impl Assignment {
    /// The options of each build and step.
    pub fn options(&self) -> impl Iterator<Item = &RunOptions> {
        self.parts.iter().flat_map(|part| {
            let of_steps = part.steps().map(|step| &step.options);
            part.build
                .iter()
                .map(|build| &build.options)
                .chain(of_steps)
        })
    }
}

impl Source {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("source rules")
    }
}

impl Part {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.jobs.iter().flat_map(|job| &job.steps)
    }
}

impl Step {
    /// The server's, and then its own.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.server
            .iter()
            .map(|server| &server.command)
            .chain(&self.command)
    }
}

impl Job {
    /// Staff's files for the directory in which the student's code runs. Tests that run apart get theirs elsewhere.
    pub fn supplied_to_student(&self) -> &[Supplied] {
        let is_apart = |step: &Step| step.server.is_some() || step.student_modules.is_some();
        match self.steps.iter().any(is_apart) {
            true => &[],
            false => &self.supplied,
        }
    }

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

/// Each file and folder of `supplied`: its place in a work directory, and where it is. Staff's links are followed.
pub fn staff_files(supplied: &[Supplied]) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut files = Vec::new();
    for Supplied { from, to } in supplied {
        let walk = walkdir::WalkDir::new(from)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        for entry in walk.filter_entry(|entry| {
            entry.depth() == 0 || !is_clutter(&entry.file_name().to_string_lossy())
        }) {
            let path = entry
                .or_invalid(format_args!("cannot read {}", from.display()))?
                .into_path();
            files.push((
                to.iter()
                    .chain(path.strip_prefix(from).unwrap_or(&path))
                    .collect(),
                path,
            ));
        }
    }
    Ok(files)
}
