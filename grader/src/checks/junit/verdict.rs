//! How a `<testcase>` ended, and why.

use crate::checks::xml::Element;

/// Lines with which GoogleTest, CTest and doctest start a message.
const SAYS_NOTHING: [&str; 3] = ["", "Failed", "exception"];

pub enum Verdict<'a> {
    Passed,
    Skipped,
    /// With the element that says why.
    Failed(&'a Element),
}

/// The cases before a fixture's failure that it concerns.
pub enum Scope {
    Suite,
    Program,
}

pub fn of_case(case: &Element) -> Verdict<'_> {
    let skipped = case.child("skipped");
    // Node's `todo` and Catch2's `!mayfail` list a failure that the framework does not count.
    let may_fail = skipped.is_some_and(|it| {
        it.attribute("type") == Some("todo")
            || it
                .attribute("message")
                .is_some_and(|it| it.ends_with("!mayfail"))
    });
    match (
        case.child("failure").or(case.child("error")),
        case.attribute("status"),
    ) {
        (Some(failure), _) if !may_fail => Verdict::Failed(failure),
        (None, Some("fail" | "failed")) => Verdict::Failed(case),
        (_, Some("notrun" | "disabled" | "skipped")) => Verdict::Skipped,
        _ if skipped.is_some()
            || matches!(case.attribute("result"), Some("skipped" | "suppressed")) =>
        {
            Verdict::Skipped
        }
        _ => Verdict::Passed,
    }
}

/// The failure, if `case` only stands for one in the code around its neighbours. GoogleTest gives such a case no name,
/// and Node names it after the file.
pub fn of_fixture<'a>(case: &'a Element, suite: &Element) -> Option<(&'a Element, Scope)> {
    let (failure, name) = (case.child("failure")?, case.attribute("name")?);
    let is_script = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"]
        .iter()
        .any(|it| name.ends_with(it));
    let scope = match name {
        "" if suite.attribute("name") == Some("NonTestSuiteFailure") => Scope::Program,
        "" if case.attribute("classname") == Some("") => Scope::Suite,
        _ if is_script && failure.attribute("type") == Some("hookFailed") => Scope::Program,
        _ => return None,
    };
    Some((failure, scope))
}

/// One line.
pub fn reason(failure: &Element) -> String {
    let (message, body) = (
        failure.attribute("message").unwrap_or_default(),
        failure.text.trim(),
    );
    if let Some(reason) = body
        .strip_prefix("FAILED:")
        .and_then(|rest| catch2_reason(failure, rest))
    {
        return reason;
    }
    let said = [message, body, failure.attribute("type").unwrap_or_default()];
    let found = said.into_iter().find_map(|text| {
        let mut lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !is_place(line) && !SAYS_NOTHING.contains(line));
        let first = lines.next()?;
        // As in `Expected equality of these values:`.
        let more = if first.ends_with(':') { 4 } else { 0 };
        Some(
            [first]
                .into_iter()
                .chain(lines.take(more))
                .collect::<Vec<_>>()
                .join(" "),
        )
    });
    found.unwrap_or("it gave no reason".into())
}

/// After `FAILED:` come the assertion and its expansion, which are indented, then what was thrown, and then the place.
fn catch2_reason(failure: &Element, text: &str) -> Option<String> {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    match failure.attribute("message") {
        _ if failure.name == "error" => {
            let thrown = lines.find(|line| !line.starts_with(' ') && *line != "with expansion:")?;
            Some(format!("it threw an exception: {thrown}"))
        }
        Some(expression) if !expression.is_empty() => {
            let values = lines.skip_while(|line| *line != "with expansion:").nth(1)?;
            Some(format!("{expression}, which is {}", values.trim()))
        }
        _ => lines.next().map(|line| line.trim().into()),
    }
}

/// GoogleTest starts its message with a line such as `list.cpp:12`.
fn is_place(line: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    line == "unknown file"
        || line.rsplit_once(':').is_some_and(|(file, number)| {
            is_number(number)
                && file.contains('.')
                && (file.starts_with('/') || !file.contains(' '))
        })
}

/// A Java trace has some seventy frames of JUnit's around the two that matter.
pub fn details(failure: &Element) -> String {
    let is_noise = |line: &str| {
        ["at org.junit.", "at java.base/", "at jdk."]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
    };
    failure
        .text
        .trim_matches('\n')
        .lines()
        .filter(|line| !is_noise(line))
        .collect::<Vec<_>>()
        .join("\n")
}
