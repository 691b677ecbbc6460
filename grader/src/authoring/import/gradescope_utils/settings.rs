//! The suite's keys, from what the autograder's Python says, and notes on what would score differently.

use std::sync::LazyLock;

use regex::Regex;

use super::{Autograder, RUNNER_CLASS};
use crate::authoring::import::draft::{Draft, Toml};
use crate::authoring::import::python::{self, Call, Value};
use crate::support::text;

const PARAMETERS: [&str; 8] = [
    "stream",
    "descriptions",
    "verbosity",
    "failfast",
    "buffer",
    "visibility",
    "stdout_visibility",
    "post_processor",
];
const VISIBILITIES: [&str; 4] = ["visible", "hidden", "after_due_date", "after_published"];
const DEFAULT_SECONDS: f64 = 10.0;
/// Lets a test's own time limit come first.
const SPARE_SECONDS: f64 = 5.0;

/// What to look for in the code, and what to say of it.
const DIFFERENCES: [(&str, &str); 5] = [
    (
        "submission_metadata",
        "submission_metadata.json now always describes a first submission that is on time. Use [late] and \
         [submission_limit] for such rules",
    ),
    (r"weight\(\s*-", "A negative weight now counts as 0"),
    (
        r"class \w+\(.*JSONTest",
        "What a class derived from gradescope-utils' does to the results has no effect",
    ),
    (
        r"json_data|(?s)JSONTestRunner\(.*json\.(load|dump)",
        "What the script itself writes into the results has no effect",
    ),
    (
        r#"["' ]/tmp\b"#,
        "/tmp is closed, so use $TMPDIR or Python's tempfile",
    ),
];

pub fn add(autograder: &Autograder, toml: &mut Toml, draft: &mut Draft) {
    let calls = autograder.saying(RUNNER_CLASS).into_iter();
    let mut calls =
        calls.flat_map(|name| python::calls(&autograder.code[name]).unwrap_or_default());
    let runner = calls.rfind(|call| call.name == RUNNER_CLASS);
    toml.set_some("visibility", visibility(autograder, runner.as_ref(), draft));
    if let Some(call) = &runner {
        note_arguments(call, draft);
    }
    if autograder
        .saying(r"\b(weight|partial_credit)\(|__weight__")
        .is_empty()
    {
        draft.note("No case has a weight, so all are worth 0, as before. Remove `points` to make each worth 1.");
        toml.set("points", 0);
    }
    toml.comment("For each case.").timeout(timeout(autograder));
    if !autograder.saying(r"\blocalhost\b|127\.0\.0\.1").is_empty() {
        toml.set("net", "loopback");
    }
    for (pattern, difference) in DIFFERENCES {
        let files = autograder.saying(pattern);
        if !files.is_empty() {
            draft.note(format!("{difference}. See {}.", text::list(&files)));
        }
    }
}

fn argument<'a>(call: &'a Call, name: &str) -> Option<&'a Value> {
    let named = call
        .named
        .iter()
        .find(|(it, _)| it == name)
        .map(|(_, value)| value);
    let positional = || {
        call.positional
            .get(PARAMETERS.iter().position(|it| *it == name)?)
    };
    named
        .or_else(positional)
        .filter(|value| **value != Value::None)
}

fn visibility(autograder: &Autograder, runner: Option<&Call>, draft: &mut Draft) -> Option<String> {
    let known = match runner.map(|call| argument(call, "visibility")) {
        Some(Some(value)) => value
            .text()
            .filter(|it| VISIBILITIES.contains(&it.as_str())),
        _ if autograder.saying(r#"\bvisibility["']?\s*[=:]"#).is_empty() => return None,
        Some(None) if runner.is_some_and(|call| call.is_certain) => return None,
        _ => None,
    };
    known.or_else(|| {
        draft.note(format!(
            "Only a run would tell which visibility {RUNNER_CLASS} is given, so cases without their own are hidden. \
             Set `visibility`."
        ));
        Some("hidden".into())
    })
}

fn note_arguments(call: &Call, draft: &mut Draft) {
    if argument(call, "post_processor").is_some() {
        draft.note("The post_processor is not called, so it changes no score. For a late penalty, use [late].");
    }
    if argument(call, "failfast").is_some_and(|it| it.truth() != Some(false)) {
        draft.note("failfast has no effect: the cases after a failure run, and earn their points.");
    }
    if argument(call, "descriptions").is_some_and(|it| it.truth() != Some(true)) {
        draft.note(
            "descriptions has no effect: a case with a docstring is named by its first line.",
        );
    }
}

fn timeout(autograder: &Autograder) -> f64 {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)timeout\w*\s*[(=]\s*(?:seconds\s*=\s*)?([0-9]{1,3}(?:\.[0-9]+)?)\b")
            .unwrap()
    });
    (autograder.code.values())
        .flat_map(|text| LIMIT.captures_iter(text))
        .filter_map(|limit| limit[1].parse::<f64>().ok())
        .fold(DEFAULT_SECONDS, |longest, own| {
            longest.max(own + SPARE_SECONDS)
        })
}
