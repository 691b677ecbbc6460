//! A course's own test suite, and the cases that `grader record` found in it.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assignment::Amount;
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
    pub name: Option<String>,
    /// For each of them. They then stay out of the sharing of the suite's points.
    pub points: Option<Amount>,
    pub visibility: Option<Visibility>,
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
