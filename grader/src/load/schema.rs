//! `assignment.toml`, as it is written. The comments here are what editors show, and the manual's tables of keys.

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
    /// The version of this file's format. Default: 1.
    pub version: Option<u32>,
    /// The title of the results. Default: the folder's name.
    pub name: Option<String>,
    /// A text that students see above their results.
    pub message: Option<String>,
    /// A list of sub-folders, each with an `assignment.toml` of its own. They all grade the same submission, into one
    /// result.
    pub parts: Vec<PathBuf>,
    /// The time allowed for the whole submission. When it runs out, finished tests keep their scores and the rest are
    /// skipped. Default: `9m` on Gradescope, `25s` on PrairieLearn, `10m` on Classroom 50, and otherwise no limit.
    pub time_budget: Option<Time>,
    /// How many tests run at the same time. Default: one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Run the tests in order, each with the files that the one before it left. A visible test can then read what a
    /// hidden one left. Default: `false`.
    pub shared_directory: bool,
    /// Which of the student's files are taken.
    pub submission: Submission,
    /// The command that compiles the submission.
    pub build: Option<Build>,
    /// Keys that every test gets, unless it sets them itself.
    pub defaults: TestKeys,
    /// The tests.
    pub test: Vec<TestKeys>,
    /// Rules for the source code of C and C++ files.
    pub source: Vec<Source>,
    /// Folders of tests in tritongrader's layout.
    pub folder: Vec<Folder>,
    /// Shell scripts with `# @test` lines, as the Gradescope diff engine has them.
    pub script: Vec<Script>,
    /// Sample submissions, each with the score that `grader check` expects it to get, as in `"samples/leaky" = 8`.
    pub samples: BTreeMap<PathBuf, Amount>,
    /// What a platform must install before it can grade.
    pub package: Package,
    /// A penalty for late work.
    pub late: Option<Late>,
    /// A limit on how often a student is graded on Gradescope.
    pub submission_limit: Option<SubmissionLimit>,
}

/// What is taken from a submission. With neither list, everything is.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Submission {
    /// A list of the files, folders or patterns that the student must hand in. In a pattern, `*` stops at a `/` and
    /// `**` does not.
    pub required: Vec<String>,
    /// A list of those that are taken if they are there.
    pub optional: Vec<String>,
    /// Run the tests even if a required file is missing. Otherwise they are all skipped, and earn nothing. Default:
    /// `false`.
    #[serde(rename = "continue")]
    pub goes_on: bool,
    /// Where the student has a file of the same name as one in `supplied/`, use the student's. Default: `false`.
    pub replaces_supplied: bool,
    /// The largest total size of the files that are taken. Default: `100M`.
    pub max_size: Option<Size>,
    /// The largest number of files that are taken. Default: 10000.
    pub max_files: Option<usize>,
}

/// The command that builds the submission, once.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Build {
    /// The shell command that builds the submission.
    pub run: String,
    /// The build's name in the results. Default: `build`.
    pub name: Option<String>,
    /// The points for a build that succeeds. Default: 0.
    #[serde(default)]
    pub points: Amount,
    /// Run the tests even if the build fails. Default: `false`.
    #[serde(default, rename = "continue")]
    pub goes_on: bool,
    #[serde(flatten)]
    pub options: OptionKeys,
}

/// One test.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TestKeys {
    /// The test's name. Students see it even if the test is hidden. Default: `test N`.
    pub name: Option<String>,
    /// The command to run, as `bash -c` would run it. Text that starts with `#!` is run as a script.
    pub run: Option<String>,
    /// The path of the student's `.py` or `.ipynb` file.
    pub module: Option<String>,
    /// Python code that uses the student's module. It takes the place of `run`, and its last line gives the value that
    /// is checked.
    pub call: Option<String>,
    /// The value that `call` must give, as a Python literal. A string needs quotes of its own, as in `"'yes'"`.
    pub returns: Option<String>,
    /// A file in the assignment's folder that holds that value.
    pub returns_file: Option<PathBuf>,
    /// The exception that the last line of `call` must raise, such as `"ValueError"`. A subclass of it passes too.
    pub raises: Option<String>,
    /// What the test is worth. Fractions and 0 are allowed. Default: 1.
    pub points: Option<Amount>,
    /// The text that the program gets as its input. Default: no input.
    pub stdin: Option<String>,
    /// A file in the assignment's folder that holds the input.
    pub stdin_file: Option<PathBuf>,
    /// A list of lines to type at a terminal, in place of `stdin`. Each is typed once the program waits for input.
    pub typed: Option<Vec<String>>,
    /// With `"any"`, the program's prompts and the typed lines are left out before its output is compared. Default:
    /// `"exact"`.
    pub prompts: Option<Prompts>,
    /// What the program must do after the last typed line. With `"asks"`, it must wait for another line. Default:
    /// `"ends"`.
    pub then: Option<Then>,
    /// The text that the program must print. Default: it is not compared.
    pub stdout: Option<String>,
    /// A file in the assignment's folder that holds that text.
    pub stdout_file: Option<PathBuf>,
    /// The text that the program must print as error output. Default: it is not compared.
    pub stderr: Option<String>,
    /// A file in the assignment's folder that holds the expected error output.
    pub stderr_file: Option<PathBuf>,
    /// The code that the program must exit with, or `"any"`. Default: 0.
    pub exit_code: Option<ExitCode>,
    /// Files that the program must write, each with the file in the assignment's folder that it must match, as in `{
    /// "out.txt" = "answers/1.txt" }`.
    pub output_files: Option<BTreeMap<PathBuf, PathBuf>>,
    /// A list of the expected results that `grader record` takes from your solution: `"stdout"`, `"stderr"`,
    /// `"exit_code"`, names of files, and for a call `"returns"` or `"raises"`.
    pub record: Option<Vec<String>>,
    /// Further points, which a passing test earns if valgrind finds no memory error or leak in it.
    pub memcheck_points: Option<Amount>,
    /// Count memory that is still reachable at exit, such as an unclosed `FILE`, as a leak too. Default: `false`.
    pub memcheck_reachable: Option<bool>,
    /// A command of yours that judges the run, once all other comparisons have passed.
    pub checker: Option<String>,
    /// A command of yours that talks with the program through its input and output, and then judges it.
    pub interactor: Option<String>,
    /// The command that starts the student's server on the port `$PORT`. The test's `run` is then the client.
    pub serve: Option<String>,
    /// How many times the test must pass, up to 10,000. Each run starts from the same files. This helps to catch races.
    /// Default: 1.
    #[schemars(range(max = 10_000))]
    pub repeat: Option<NonZeroUsize>,
    /// The time allowed for the checker, or for the interactor after the program has ended. Default: `60s`.
    pub checker_timeout: Option<Time>,
    /// The test framework that `run` starts: `pytest`, `unittest`, `junit`, `gtest`, `catch2`, `ctest`, `cargo` or
    /// `go`. Each of its cases becomes a result of its own.
    pub framework: Option<Tool>,
    /// With pytest or unittest, a list of the student's modules, packages or notebooks. They run in a sandbox of their
    /// own, where they can neither read nor fool the tests.
    pub student_modules: Option<Vec<String>>,
    /// A table that gives keys of their own to the cases whose names match a pattern.
    pub cases: Option<BTreeMap<String, CaseKeys>>,
    /// Where the command reports its cases, for a framework that `framework` does not know: `{ junit = "PATTERN" }` or
    /// `"last_line"`.
    pub results: Option<Framework>,
    /// A name under which the test's run time is ranked, or a table such as `{ name = "speed", measure = "cpu", best_of
    /// = 5 }`.
    pub leaderboard: Option<LeaderboardKeys>,
    /// A pattern of files in the assignment's folder. Each file makes one test, in whose keys `{path}` stands for the
    /// file and `{base}` for its path without the extension.
    pub each: Option<String>,
    #[serde(flatten)]
    pub common: CommonKeys,
}

/// The keys that a script takes for all its lines, as a test does for itself.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct CommonKeys {
    /// When students see the details: `visible`, `after_due_date`, `after_published` or `hidden` (never). Default:
    /// `visible`.
    pub visibility: Option<Visibility>,
    /// Advice that the student sees if the test fails.
    pub hint: Option<String>,
    /// Your own words, which replace the one-line message if the test fails.
    pub failure: Option<String>,
    /// A list of the names of other tests or groups. This test is skipped unless all of them have passed.
    pub needs: Option<Vec<String>>,
    /// The tests or cases that this table makes earn their points only if all of them pass. Default: `false`.
    pub all_or_nothing: Option<bool>,
    /// A list of further files or folders of yours that this test alone is given. They keep their relative paths, and
    /// `"data/."` means what is in `data`.
    pub supplied: Option<Vec<String>>,
    /// Words to put before the command's first program, such as `qemu-arm -L /usr/arm-linux-gnueabihf`. With `call`, it
    /// is the Python to start, in place of `python3`.
    pub interpreter: Option<String>,
    /// How output and files are compared: `exact`, `trim`, `trim_lines`, `tokens`, `unordered`, `contains` or `regex`.
    /// Default: `exact`, and `trim` in a script.
    pub compare: Option<Mode>,
    /// Ignore the difference between capital and small letters. Default: `false`.
    pub ignore_case: Option<bool>,
    /// How far a number may be off, with `compare = "tokens"` or with `returns`. It is an absolute amount where the
    /// expected number is between -1 and 1, and otherwise a share of that number.
    pub tolerance: Option<Amount>,
    /// A list of regular expressions. Whatever they match is removed from both texts before they are compared.
    pub mask: Option<Vec<String>>,
    /// Before comparing, turn Windows line endings into plain ones and cut whitespace off both ends of the whole text.
    /// Default: `false`.
    pub strip: Option<bool>,
    #[serde(flatten)]
    pub options: OptionKeys,
}

with_limits! {
    /// `runner`'s options.
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    pub struct OptionKeys {
        /// How long the command may take. Time that it spends waiting for a free core does not count. Default: `10s`,
        /// but `60s` for the build and `5s` in a script.
        pub timeout: Option<Time>,
        /// What it can reach over the network: `none`, `loopback` (only its own servers) or `host` (all that the
        /// machine can). Default: `none`.
        pub net: Option<Net>,
        /// Make its output a terminal, so that lines which it prints just before a crash are not lost. Default:
        /// `false`.
        pub tty: Option<bool>,
        /// Its environment variables, as in `{ LEVEL = "3" }`. In the list form, `["LEVEL=3", "LICENSE"]`, a name alone
        /// passes on your own value.
        pub env: Option<Env>,
        /// A list of further paths that it can read. They are absolute or start at the assignment's folder, and the
        /// command uses their full path.
        pub ro: Option<Vec<PathBuf>>,
        /// A list of further paths that it can read and write. What it writes there stays.
        pub rw: Option<Vec<PathBuf>>,
        /// Let it use the machine's GPUs. Default: `false`.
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
        /// The title of the leaderboard's column.
        name: String,
        /// What is ranked: `time` (seconds on the clock), `cpu` (seconds of CPU time) or `memory` (the peak, in MiB).
        /// Default: `time`.
        #[serde(default)]
        measure: Measure,
        /// How many times the test runs, up to 100. Every run must pass, and the lowest figure is ranked. Default: 1.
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
    /// The folder, inside the assignment's.
    pub path: PathBuf,
    /// A text that is put before each test's number to make its name.
    pub prefix: Option<String>,
    /// How the names of the command files start. Default: `cmd` or `cmd-`.
    pub commands_prefix: Option<String>,
    /// How the names of the input files start. Default: `test` or `in-`.
    pub test_input_prefix: Option<String>,
    /// How the names of the files with the expected output start. Default: `out` or `out-`.
    pub expected_stdout_prefix: Option<String>,
    /// How the names of the files with the expected error output start. Default: `err` or `err-`.
    pub expected_stderr_prefix: Option<String>,
    /// Keys for single tests, by their number, as in `[folder.tests.7]`.
    #[serde(default)]
    pub tests: BTreeMap<String, TestKeys>,
    #[serde(flatten)]
    pub keys: TestKeys,
}

/// One test for each scored part of each `# @test{...}` line of a script.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Script {
    /// The script, inside the assignment's folder.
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
