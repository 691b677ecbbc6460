//! A sanitizer's first report, as one sentence and the student's lines.

use std::sync::LazyLock;

use regex::Regex;

use super::dumps;
use super::frames::{Frame, Sources};
use crate::checks::Problem;
use crate::checks::ending::pattern;
use crate::support::text;

const SHOWN_STACKS: usize = 4;

/// The sentence alone, which needs no source.
pub fn sentence(stderr: &str, files: &[String]) -> Option<String> {
    report(stderr, Sources { dir: None, files }).map(|it| it.message)
}

pub(super) fn report(stderr: &str, sources: Sources) -> Option<Problem> {
    with_stacks(stderr, sources).or_else(|| undefined_behaviour(stderr, sources))
}

/// Those of AddressSanitizer, ThreadSanitizer and their like.
fn with_stacks(stderr: &str, sources: Sources) -> Option<Problem> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:==ERROR|WARNING): ([A-Za-z]{1,20})Sanitizer: (?:detected )?(.+?)(?: on .*| \(pid=.*)?(?:\n|$)",
        )
    });
    let start = START.captures(stderr)?;
    let rest = &stderr[start.get_match().end()..];
    let stacks = stacks(rest.split("SUMMARY: ").next()?, sources);
    let line = |index: usize| Some(line_of(&stacks.get(index)?.1[0]));
    let mut place = line(0).unwrap_or_default();
    if &start[2] == "data race"
        && let Some(other) =
            line(1).filter(|it| *it != place && stacks[1].0.starts_with("Previous"))
    {
        place += &format!(" and{other}");
    }
    let mut problem = Problem::new(format!(
        "{}Sanitizer found an error{place}: {}.",
        &start[1],
        text::brief(&start[2], 80)
    ));
    for (title, frames) in &stacks {
        problem.feedback.code(title, sources.listing(frames), 24);
    }
    Some(problem)
}

fn undefined_behaviour(stderr: &str, sources: Sources) -> Option<Problem> {
    static FINDING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?<file>[-\w./+]+):(?<line>[0-9]+):[0-9]+: runtime error: (?<what>.+)")
    });
    let mut problem = None;
    for found in FINDING.captures_iter(stderr).take(SHOWN_STACKS) {
        let what = text::brief(found["what"].trim_end(), 160);
        let own = sources.own(&dumps::frames(&FINDING, &found[0]));
        let place = own.first().map(line_of).unwrap_or_default();
        problem
            .get_or_insert_with(|| {
                Problem::new(format!(
                    "UndefinedBehaviorSanitizer found an error{place}: {what}."
                ))
            })
            .feedback
            .code(
                &format!("Undefined behaviour ({what})"),
                sources.listing(&own),
                24,
            );
    }
    problem
}

fn line_of(frame: &Frame) -> String {
    format!(
        " {}",
        Frame {
            function: String::new(),
            ..frame.clone()
        }
        .place()
    )
}

/// The stacks that have lines of the student's, each under the line before it.
fn stacks(report: &str, sources: Sources) -> Vec<(String, Vec<Frame>)> {
    static STACK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)(?:^ *([^ #\n].*)\n)?((?:^ *#[0-9]+ .*\n?)+)"));
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"#[0-9]+ (?:0x[0-9a-f]+ )?(?:in )?(?<function>[^(\n]+?)(?:\(.*)? (?<file>[^ :\n]+):(?<line>[0-9]+)",
        )
    });
    // These differ from run to run, and tell a student nothing.
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"==[0-9]+==| at 0x[0-9a-f]+| \((?:tid=|0x).*?\)|(?: here| at)?:$")
    });
    let stack = |found: regex::Captures| {
        let own = sources.own(&dumps::frames(&PLACE, &found[2]));
        let title = found
            .get(1)
            .map_or("Where".into(), |it| NOISE.replace_all(it.as_str(), ""));
        (!own.is_empty()).then(|| (text::brief(&*title, 100), own))
    };
    STACK
        .captures_iter(report)
        .filter_map(stack)
        .take(SHOWN_STACKS)
        .collect()
}
