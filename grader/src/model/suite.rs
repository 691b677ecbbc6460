//! A course's own test suite, and the cases that `grader record` found in it.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assignment::{Amount, Supplied};
use super::results::Visibility;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Pytest,
    Unittest,
    /// JUnit 4 or 5.
    Junit,
    /// GoogleTest.
    Gtest,
    Catch2,
    Ctest,
    Cargo,
    Go,
}

/// A suite as it is loaded. Its records replace it with its cases.
#[derive(Clone, Debug)]
pub struct Suite {
    pub tool: Tool,
    /// What the cases share, if staff said so.
    pub points: Option<f64>,
    /// The more exact patterns come later.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub text: String,
    pub pattern: Regex,
    pub keys: CaseKeys,
}

/// Keys for the cases whose names match a pattern.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseKeys {
    /// The case's name in the results.
    pub name: Option<String>,
    /// The points for each case that matches. They come on top of the suite's `points`, which the other cases share.
    pub points: Option<Amount>,
    /// When students see the details of these cases. Default: the suite's `visibility`.
    pub visibility: Option<Visibility>,
    /// Advice that the student sees if one of these cases fails.
    pub hint: Option<String>,
}

/// One case of a suite, as a test of its own.
#[derive(Clone, Debug)]
pub struct Case {
    pub tool: Tool,
    pub listed: Listed,
    /// Its step has all the suite's cases, so none need be chosen.
    pub is_among_all: bool,
    /// Its name without its arguments, for a case that is not visible.
    pub public_name: Option<String>,
}

/// What is recorded of a case. All but the id comes from its docstring and from gradescope-utils' decorators.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Listed {
    /// The framework's own name for it.
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visibility: Option<Visibility>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// What students read in place of the cause of a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hide_errors: Option<String>,
    /// The leaderboard's column, and `asc` or `desc`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leaderboard: Option<(String, String)>,
    /// See [`StudentModules::uses`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
}

/// The Python modules that run in a sandbox of their own, apart from a suite's tests.
#[derive(Clone, Debug, Default)]
pub struct StudentModules {
    /// Each as a path without an extension.
    pub names: Vec<String>,
    /// The job's own files, which only the tests get.
    pub test_files: Vec<Supplied>,
    /// What the reference needed and a cheat could misuse, such as `reads data.txt`. `None` while that is being recorded.
    pub uses: Option<BTreeSet<String>>,
}

impl StudentModules {
    /// Whether the file is one of them, in any folder, or a part of a package that is.
    pub fn has(&self, file: &Path) -> bool {
        let is_python = file
            .extension()
            .is_some_and(|it| it == "py" || it == "ipynb");
        let module = file.with_extension("");
        let is_named = |name: &String| module.ancestors().any(|it| it.ends_with(name));
        is_python && self.names.iter().any(is_named)
    }

    /// Whether a file of staff's is a test, to judge by its name and by the `command` that runs the suite.
    pub fn is_test(&self, file: &Path, command: &str) -> bool {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let is_test = |word: &str| ["test", "tests", "conftest"].contains(&word);
        let words = file.to_string_lossy().to_lowercase();
        let is_named = stem.starts_with("test")
            || words.split(['/', '_', '-', '.']).any(is_test)
            || (command.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)))
                .any(|word| word == stem);
        file.extension().is_some_and(|it| it == "py") && is_named && !self.has(file)
    }
}

impl Tool {
    /// As staff write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::Junit => "junit",
            Self::Gtest => "gtest",
            Self::Catch2 => "catch2",
            Self::Ctest => "ctest",
            Self::Cargo => "cargo",
            Self::Go => "go",
        }
    }
}
