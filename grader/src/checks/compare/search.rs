//! `compare = "contains"` and `"regex"`. When nothing is found, they show where the output comes closest.

use std::ops::Range;

use memchr::memmem;
use regex_syntax::ast::{self, Ast};

use super::{fold, fold_in_step};
use crate::checks::{Problem, Verdict, diff};
use crate::model::feedback::Side;
use crate::model::test::{Comparison, Target};
use crate::support::code_spans::code;
use crate::support::text;

/// So many bytes in common are no accident.
const TELLING: usize = 12;
/// A shorter text is taken in at a glance.
const LONG: usize = 80;

/// The offsets in the expected and the actual text at which they part.
type Fork = (usize, usize);

pub fn contains(target: &Target, expected: &[u8], actual: &[u8], how: &Comparison) -> Verdict {
    if memmem::find(&fold(actual, how), &fold(expected, how)).is_some() {
        return Ok(());
    }
    let (wanted, got) = (fold_in_step(expected, how), fold_in_step(actual, how));
    let quoted = code(text::brief(expected.trim_ascii_end(), 60));
    let texts = [expected, actual];
    if let Some(fork) = apart_from_blanks(&wanted, &got) {
        let message = format!(
            "The {target} differs only in whitespace from {quoted}, which it should contain."
        );
        let mut problem = at_fork(message, target, texts, fork, true);
        problem.feedback.prose("", diff::BLANKS_LEGEND);
        return Err(show_both(problem, target, "contain", texts));
    }
    let in_any_case = memmem::find(&got.to_ascii_lowercase(), &wanted.to_ascii_lowercase());
    let (message, fork) = match in_any_case {
        Some(start) => {
            let (shared, _) = diff::shared_ends(expected, &actual[start..], how);
            (
                format!(
                    "The {target} differs only in letter case from {quoted}, which it should contain."
                ),
                Some((shared, start + shared)),
            )
        }
        None => (
            format!("The {target} does not contain {quoted}."),
            closest(&wanted, &got),
        ),
    };
    let problem = match fork {
        Some(fork) => at_fork(message, target, texts, fork, false),
        None => Problem::new(message),
    };
    Err(show_both(problem, target, "contain", texts))
}

pub fn regex(target: &Target, pattern: &[u8], actual: &[u8], how: &Comparison) -> Verdict {
    if match_of(pattern, actual, how).is_some() {
        return Ok(());
    }
    let message = format!(
        "The {target} does not match the pattern {}.",
        code(text::brief(pattern.trim_ascii_end(), 60))
    );
    let problem = match end_of_partial_match(pattern, actual, how) {
        Some(fork) => at_fork(message, target, [pattern, actual], fork, false),
        None => Problem::new(message),
    };
    Err(show_both(
        problem,
        target,
        "match the pattern",
        [pattern, actual],
    ))
}

fn match_of(pattern: &[u8], actual: &[u8], how: &Comparison) -> Option<Range<usize>> {
    let regex = how.regex(pattern).ok()?;
    let found = regex
        .find(actual)
        .or_else(|| regex.find(text::without_last_newline(actual)));
    found.map(|found| found.range())
}

/// Where the longest start of the pattern that does match leaves off, in a long output.
fn end_of_partial_match(pattern: &[u8], actual: &[u8], how: &Comparison) -> Option<Fork> {
    let source = str::from_utf8(pattern)
        .ok()
        .filter(|_| actual.len() > LONG)?;
    let Ast::Concat(sequence) = &ast::parse::Parser::new().parse(source).ok()? else {
        return None;
    };
    let start_of = |count: usize| &pattern[..sequence.asts[count].span().start.offset];
    let count = largest(sequence.asts.len() - 1, |count| {
        match_of(start_of(count), actual, how).is_some()
    });
    let found = match_of(start_of(count), actual, how).filter(|found| found.len() >= TELLING)?;
    Some((start_of(count).len(), found.end))
}

/// The largest number up to `most` for which `holds` does, given that it then does for all smaller ones.
fn largest(most: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = high - (high - low) / 2;
        (low, high) = if holds(middle) {
            (middle, high)
        } else {
            (low, middle - 1)
        };
    }
    low
}

/// Where the longest start of `wanted` that is in `got` ends, or else where its longest end begins.
fn closest(wanted: &[u8], got: &[u8]) -> Option<Fork> {
    let is_telling =
        |length: usize| length >= TELLING || (length >= 4 && length * 2 >= wanted.len());
    let head = largest(wanted.len(), |length| {
        memmem::find(got, &wanted[..length]).is_some()
    });
    if is_telling(head) {
        return Some((head, memmem::find(got, &wanted[..head])? + head));
    }
    let tail = largest(wanted.len(), |length| {
        memmem::find(got, &wanted[wanted.len() - length..]).is_some()
    });
    let start = wanted.len() - tail;
    let found = memmem::find(got, &wanted[start..]).filter(|_| is_telling(tail))?;
    Some((start.saturating_sub(1), found.saturating_sub(1)))
}

/// Where the whitespace first differs, if `wanted` is in `got` but for that.
fn apart_from_blanks(wanted: &[u8], got: &[u8]) -> Option<Fork> {
    let core = wanted.trim_ascii();
    let (first, last) = (core.first()?, core.last()?);
    let lead = wanted.len() - wanted.trim_ascii_start().len();
    let (before, after) = (&wanted[..lead], &wanted[lead + core.len()..]);
    // `42` and a newline is not nearly in `421`: there the whitespace says that a line or a word ends.
    let runs_on = |edge: &[u8], inner: &u8, outer: Option<&u8>| {
        outer.is_some_and(|outer| match edge {
            [] => false,
            _ if edge.contains(&b'\n') => !outer.is_ascii_whitespace(),
            _ => inner.is_ascii_alphanumeric() && outer.is_ascii_alphanumeric(),
        })
    };
    let (needle, haystack) = (diff::without_blanks(core), diff::without_blanks(got));
    let mut offsets = (0..got.len()).filter(|at| !got[*at].is_ascii_whitespace());
    let mut passed = 0;
    let mut places = memmem::find_iter(&haystack, &needle).filter_map(|at| {
        let start = offsets.nth(at - passed)?;
        passed = at + needle.len();
        Some(
            start
                ..offsets
                    .by_ref()
                    .take(needle.len() - 1)
                    .last()
                    .unwrap_or(start)
                    + 1,
        )
    });
    let place = places.find(|place| {
        !runs_on(before, first, got[..place.start].last())
            && !runs_on(after, last, got.get(place.end))
    })?;
    if !got[..place.start].ends_with(before) {
        return Some((0, place.start));
    }
    let (shared, _) =
        diff::shared_ends(&wanted[lead..], &got[place.start..], &Comparison::default());
    Some((lead + shared, place.start + shared))
}

fn at_fork(
    message: String,
    target: &Target,
    [expected, actual]: [&[u8]; 2],
    fork: Fork,
    blanks: bool,
) -> Problem {
    let row = |side, whole: &[u8], at: usize| {
        let start = text::boundary(whole, at);
        let goes_on = |byte: &&u8| *byte & 0xc0 == 0x80;
        let length = whole[start..]
            .iter()
            .skip(1)
            .take(3)
            .take_while(goes_on)
            .count()
            + 1;
        diff::row_at(side, whole, start..whole.len().min(start + length), blanks)
    };
    let rows = vec![
        row(Side::Expected, expected, fork.0),
        row(Side::Actual, actual, fork.1),
    ];
    diff::problem(message, target, rows)
}

/// Adds what was sought and what was there. Beside a marked place, only the lines that it leaves out would be news.
fn show_both(
    mut problem: Problem,
    target: &Target,
    verb: &str,
    [wanted, actual]: [&[u8]; 2],
) -> Problem {
    let is_marked = !problem.feedback.is_empty();
    let is_news = |text: &[u8]| !is_marked || text.trim_ascii_end().contains(&b'\n');
    if is_news(wanted) {
        let shown = if wanted.trim_ascii() == wanted {
            wanted.to_vec()
        } else {
            text::with_blanks(&wanted[..text::boundary(wanted, 2000)])
                .replace('↵', "↵\n")
                .into()
        };
        problem
            .feedback
            .code(&format!("It should {verb}"), shown, 12);
    }
    if is_news(actual) {
        problem.feedback.code(&format!("Your {target}"), actual, 24);
    }
    problem
}
