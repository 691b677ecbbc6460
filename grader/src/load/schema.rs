//! `assignment.toml`, as it is written. The comments here are what editors show.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use runner::{Net, Size, Time};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::assignment::{Amount, Package, Source};
use crate::model::dialogue::{Prompts, Then};
use crate::model::leaderboard::Measure;
use crate::model::options::with_limits;
use crate::model::policy::{Late, SubmissionLimit};
use crate::model::results::Visibility;
use crate::model::suite::{CaseKeys, Tool};
use crate::model::test::{Framework, Mode};

/// An assignment for grader.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "assignment.toml", deny_unknown_fields)]
pub struct File {
    /// The version of this format: 1.
    pub version: Option<u32>,
    /// The title of the results. Default: the folder's name.
    pub name: Option<String>,
    /// Shown above the results.
    pub message: Option<String>,
    /// Sub-folders, each with its own assignment.toml, that make one result.
    pub parts: Vec<PathBuf>,
    /// Time for the whole submission. Default: 9m on Gradescope, 25s on PrairieLearn, 10m on Classroom 50, and otherwise none.
    pub time_budget: Option<Time>,
    /// How many tests run at a time. Default: one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Run the tests one after another, each with the files that the one before it left.
    pub shared_directory: bool,
    pub submission: Submission,
    pub build: Option<Build>,
    /// Keys for every test.
    pub defaults: TestKeys,
    pub test: Vec<TestKeys>,
    pub source: Vec<Source>,
    pub folder: Vec<Folder>,
    pub script: Vec<Script>,
    /// Submissions, and the scores that `grader check` demands of them.
    pub samples: BTreeMap<PathBuf, Amount>,
    pub package: Package,
    pub late: Option<Late>,
    pub submission_limit: Option<SubmissionLimit>,
}

/// What is taken from a submission. With neither list, everything is.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Submission {
    /// Files, folders or patterns that must be there. `*` stops at `/`, and `**` does not.
    pub required: Vec<String>,
    /// What is taken if it is there.
    pub optional: Vec<String>,
    /// Run the tests even if a required file is missing.
    #[serde(rename = "continue")]
    pub goes_on: bool,
    /// Copy the student's files over supplied/, and not the reverse.
    pub replaces_supplied: bool,
    /// The most that the taken files may hold. Default: 100M.
    pub max_size: Option<Size>,
    /// The most files that may be taken. Default: 10000.
    pub max_files: Option<usize>,
}

/// The command that builds the submission, once.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Build {
    /// Run as `bash -c` would.
    pub run: String,
    /// Default: build.
    pub name: Option<String>,
    #[serde(default)]
    pub points: Amount,
    /// Run the tests even if the build fails.
    #[serde(default, rename = "continue")]
    pub goes_on: bool,
    #[serde(flatten)]
    pub options: OptionKeys,
}

/// One test.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TestKeys {
    pub name: Option<String>,
    /// Run as `bash -c` would, among the files as the build left them.
    pub run: Option<String>,
    /// The student's Python file or notebook, for `call`.
    pub module: Option<String>,
    /// Python that uses the names of `module`, in place of `run`. Its last line gives the value.
    pub call: Option<String>,
    /// The value that `call` must give, as a Python literal.
    pub returns: Option<String>,
    /// The same, from a file of the assignment.
    pub returns_file: Option<PathBuf>,
    /// The exception that the last line of `call` must raise, such as "ValueError".
    pub raises: Option<String>,
    /// Default: 1.
    pub points: Option<Amount>,
    /// The input, as text.
    pub stdin: Option<String>,
    /// The input, from a file of the assignment.
    pub stdin_file: Option<PathBuf>,
    /// Lines to type at a terminal, each once the program waits for input. `stdout` is then the transcript.
    pub typed: Option<Vec<String>>,
    /// With `typed`, whether the prompts and the typed lines are compared. Default: exact.
    pub prompts: Option<Prompts>,
    /// With `typed`, what the program must do after the last line. Default: ends.
    pub then: Option<Then>,
    /// The expected output, as text.
    pub stdout: Option<String>,
    /// The expected output, from a file of the assignment.
    pub stdout_file: Option<PathBuf>,
    /// The expected error output, as text.
    pub stderr: Option<String>,
    /// The expected error output, from a file of the assignment.
    pub stderr_file: Option<PathBuf>,
    /// The expected exit code, or "any". Default: 0.
    pub exit_code: Option<ExitCode>,
    /// Files that it must produce, each with the file of the assignment that it must match.
    pub output_files: Option<BTreeMap<PathBuf, PathBuf>>,
    /// What `grader record` takes from the reference: "stdout", "stderr", "exit_code", names of files, and a call's "returns" or "raises".
    pub record: Option<Vec<String>>,
    /// Extra points for a passing test in which valgrind finds no error or leak.
    pub memcheck_points: Option<Amount>,
    /// Count memory that is still reachable at exit as a leak too.
    pub memcheck_reachable: Option<bool>,
    /// A staff command that judges the run, once all other comparisons pass.
    pub checker: Option<String>,
    /// A staff command whose input and output are joined to the program's, and that writes a verdict to $GRADER_VERDICT.
    pub interactor: Option<String>,
    /// Starts the student's server on $PORT. `run` is then its client.
    pub serve: Option<String>,
    /// How many times it must pass. Default: 1.
    #[schemars(range(max = 10_000))]
    pub repeat: Option<NonZeroUsize>,
    /// The checker's time, or the interactor's after the program has ended. Default: 60s.
    pub checker_timeout: Option<Time>,
    /// The test framework that `run` starts. Each of its cases is then a result of its own.
    pub framework: Option<Tool>,
    /// With pytest or unittest, the student's modules, packages or notebooks. They run in a sandbox of their own, where they can neither read nor fool the tests.
    pub student_modules: Option<Vec<String>>,
    /// Keys for the cases whose names match a pattern, in which `*` stands for any text.
    pub cases: Option<BTreeMap<String, CaseKeys>>,
    /// Where a test framework reports its cases: { junit = "GLOB" } or "last_line".
    pub results: Option<Framework>,
    /// A name under which its run time is ranked, or { name = "...", measure = "cpu", best_of = 5 }.
    pub leaderboard: Option<LeaderboardKeys>,
    /// A pattern of files of the assignment. Each makes one test, in whose keys {path} is the file and {base} is the path without its extension.
    pub each: Option<String>,
    #[serde(flatten)]
    pub common: CommonKeys,
}

/// The keys that a script takes for all its lines, as a test does for itself.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct CommonKeys {
    /// Default: visible.
    pub visibility: Option<Visibility>,
    /// Advice that is shown when it fails.
    pub hint: Option<String>,
    /// Your own words, in place of the message when it fails.
    pub failure: Option<String>,
    /// Names of tests or groups. It is skipped unless all of them have passed.
    pub needs: Option<Vec<String>>,
    /// The tests or cases of this table earn their points only if all of them pass.
    pub all_or_nothing: Option<bool>,
    /// More staff files or folders, for this test alone. "FOLDER/." is a folder's content.
    pub supplied: Option<Vec<String>>,
    /// A prefix for the first command, such as an emulator. With `call`, the Python to use.
    pub interpreter: Option<String>,
    /// How streams and files are compared. Default: exact, and trim in a script.
    pub compare: Option<Mode>,
    pub ignore_case: Option<bool>,
    /// With `tokens` or `returns`, a number a passes for e if |a - e| <= tolerance * max(1, |e|).
    pub tolerance: Option<Amount>,
    /// Regular expressions. What they match is ignored, in the expected text and in the program's.
    pub mask: Option<Vec<String>>,
    /// First turn CRLF into LF, and cut whitespace off both ends of the whole text.
    pub strip: Option<bool>,
    #[serde(flatten)]
    pub options: OptionKeys,
}

with_limits! {
    /// `runner`'s options.
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    pub struct OptionKeys {
        /// Wall-clock time, less the time spent waiting for a core. Default: 10s, 5s for a script's test, and 60s for the build.
        pub timeout: Option<Time>,
        /// What it can reach over the network. Default: none.
        pub net: Option<Net>,
        /// Make stdout a terminal, so that lines printed before a crash are not lost.
        pub tty: Option<bool>,
        pub env: Option<Env>,
        /// More paths that it can read.
        pub ro: Option<Vec<PathBuf>>,
        /// More paths that it can read and write.
        pub rw: Option<Vec<PathBuf>>,
        /// Open the GPUs.
        pub gpu: Option<bool>,
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a name, or { name = \"speed\", measure = \"cpu\", best_of = 5 }, where measure is time, cpu or memory"
)]
pub enum LeaderboardKeys {
    Name(String),
    Table {
        name: String,
        /// Default: time.
        #[serde(default)]
        measure: Measure,
        /// How many times it runs. All runs must pass, and the best one is ranked. Default: 1.
        #[schemars(range(max = 100))]
        best_of: Option<NonZeroUsize>,
    },
}

/// Environment variables: a table of values, or a list of "NAME=VALUE" to set and "NAME" to pass on.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a table of text, such as { LEVEL = \"3\" }, or a list such as [\"LEVEL=3\"]"
)]
pub enum Env {
    Table(BTreeMap<String, String>),
    List(Vec<String>),
}

impl Env {
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Table(table) => table
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect(),
            Self::List(list) => list.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number from 0 to 255, or \"any\"")]
pub enum ExitCode {
    Code(u8),
    Any(Any),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Any {
    Any,
}

/// One test for each command file of a tritongrader folder.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Folder {
    pub path: PathBuf,
    /// Put in front of each test's name.
    pub prefix: Option<String>,
    /// Default: cmd or cmd-.
    pub commands_prefix: Option<String>,
    /// Default: test or in-.
    pub test_input_prefix: Option<String>,
    /// Default: out or out-.
    pub expected_stdout_prefix: Option<String>,
    /// Default: err or err-.
    pub expected_stderr_prefix: Option<String>,
    /// Keys for single tests, by what follows the prefix in the command file's name.
    #[serde(default)]
    pub tests: BTreeMap<String, TestKeys>,
    #[serde(flatten)]
    pub keys: TestKeys,
}

/// One test for each scored part of each `# @test{...}` line of a script.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Script {
    pub path: PathBuf,
    #[serde(flatten)]
    pub common: CommonKeys,
}

/// The JSON Schema of the file. If it is `inline`, nothing is behind a reference.
pub fn json_schema(inline: bool) -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = inline);
    settings
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value()
}
