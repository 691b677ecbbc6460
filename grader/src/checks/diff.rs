//! The first differences between two texts. Only a window after the first one is aligned, which bounds the time.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use similar::{Algorithm, DiffTag};

use super::Problem;
use super::compare::{fold, fold_in_step};
use crate::model::feedback::{Body, Row, Section, Side};
use crate::model::test::{Comparison, Mode, Target};
use crate::support::code_spans::code;
use crate::support::text;

const WINDOW: usize = 300;
const CONTEXT: usize = 2;
const MAX_ROWS: usize = 22;
/// Bytes that are shown before the changed part of a line, of it, and after it.
const SHOWN: [usize; 3] = [60, 80, 40];
pub(super) const BLANKS_LEGEND: &str =
    "Here · is a space, → a tab, ␍ a carriage return and ↵ the end of a line.";

/// The lines of a text, as `mode` compares them. With `Exact` they keep their newline.
#[derive(Clone)]
pub(super) struct Lines<'a> {
    rest: &'a [u8],
    mode: Mode,
}

impl<'a> Lines<'a> {
    pub(super) fn new(bytes: &'a [u8], mode: Mode) -> Self {
        Self {
            rest: if mode == Mode::Trim {
                bytes.trim_ascii_end()
            } else {
                bytes
            },
            mode,
        }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = Some(self.rest).filter(|rest| !rest.is_empty())?;
        let ends_line = |byte: &u8| *byte == b'\n' || (*byte == b'\r' && self.mode != Mode::Exact);
        let end = rest.iter().position(ends_line).unwrap_or(rest.len());
        let next = rest.len().min(
            end + if rest[end..].starts_with(b"\r\n") {
                2
            } else {
                1
            },
        );
        self.rest = &rest[next..];
        Some(match self.mode {
            Mode::Exact => &rest[..next],
            Mode::Trim | Mode::TrimLines => rest[..end].trim_ascii(),
            _ => &rest[..end],
        })
    }
}

pub(super) fn problem(message: String, target: &Target, rows: Vec<Row>) -> Problem {
    let mut problem = Problem::new(message);
    let title = text::one_line(format!("Differences in the {target} (- expected, + yours)"));
    problem.feedback.0.push(Section {
        title,
        body: Body::Diff(rows),
    });
    problem
}

pub(super) fn by_lines(
    target: &Target,
    expected: &[u8],
    actual: &[u8],
    how: &Comparison,
) -> Result<(), Problem> {
    let (mut wanted, mut got) = (
        Lines::new(expected, how.mode).peekable(),
        Lines::new(actual, how.mode).peekable(),
    );
    let (mut same, mut context) = (0, VecDeque::new());
    while let (Some(&left), Some(&right)) = (wanted.peek(), got.peek())
        && (left == right || (how.ignore_case && fold(left, how) == fold(right, how)))
    {
        same += 1;
        context.push_back((same, right));
        context.drain(..context.len().saturating_sub(CONTEXT));
        _ = (wanted.next(), got.next());
    }
    let (wanted, got): (Vec<_>, Vec<_>) =
        (wanted.take(WINDOW).collect(), got.take(WINDOW).collect());
    if wanted.is_empty() && got.is_empty() {
        return Ok(());
    }

    let only_blanks = fold(&without_blanks(expected), how) == fold(&without_blanks(actual), how);
    let (number, first) = (same + 1, (wanted.first().copied(), got.first().copied()));
    let quote = |line: &[u8]| match line.trim_ascii() {
        [] => "a blank line".to_owned(),
        line => code(text::brief(line, 40)),
    };
    let message = match first {
        _ if only_blanks => format!(
            "The {target} differs only in whitespace: {}.",
            name_blanks(number, first)
        ),
        _ if expected.eq_ignore_ascii_case(actual) => {
            format!("The {target} differs only in letter case, first on line {number}.")
        }
        (Some(wanted), Some(got)) if wanted.trim_ascii() == got.trim_ascii() => {
            format!(
                "The {target} differs from line {number} on, at first in whitespace: {}.",
                name_blanks(number, first)
            )
        }
        (Some(wanted), Some(got)) if wanted.len().max(got.len()) > 41 => {
            format!("Line {number} of the {target} is not as expected.")
        }
        (Some(wanted), Some(got)) => {
            format!(
                "Line {number} of the {target} is {}, but should be {}.",
                quote(got),
                quote(wanted)
            )
        }
        (Some(wanted), None) => {
            format!(
                "The {target} ends after {}, where {} should follow.",
                text::count(same, "line"),
                quote(wanted)
            )
        }
        (None, got) if same == 0 => {
            format!(
                "The {target} should be empty, but starts with {}.",
                quote(got.unwrap_or_default())
            )
        }
        (None, got) => format!(
            "The {target} should end after {}, but goes on with {}.",
            text::count(same, "line"),
            quote(got.unwrap_or_default())
        ),
    };

    let mut rows: Vec<Row> = context
        .iter()
        .map(|(number, line)| plain_row(Side::Both, *number, line, only_blanks))
        .collect();
    if !align(&wanted, &got, number, how, only_blanks, &mut rows) {
        let [wanted, got] = [expected, actual]
            .map(|bytes| text::count(Lines::new(bytes, how.mode).count(), "line"));
        rows.push(Row::whole(
            Side::Both,
            "",
            format!("[… and so on: expected {wanted}, and yours has {got}]"),
        ));
    }
    let mut problem = problem(message, target, rows);
    if only_blanks {
        problem.feedback.prose("", BLANKS_LEGEND);
    }
    Err(problem)
}

/// Adds the rows of the two windows, which start at line `start`. Returns whether they show all differences.
fn align(
    wanted: &[&[u8]],
    got: &[&[u8]],
    start: usize,
    how: &Comparison,
    blanks: bool,
    rows: &mut Vec<Row>,
) -> bool {
    let hash = |line: &&[u8]| {
        let mut hasher = DefaultHasher::new();
        fold(line, how).hash(&mut hasher);
        hasher.finish()
    };
    let [old, new] = [wanted, got].map(|lines| lines.iter().map(hash).collect::<Vec<_>>());
    let is_cut = wanted.len() == WINDOW || got.len() == WINDOW;
    let groups = similar::group_diff_ops(
        similar::capture_diff_slices(Algorithm::Myers, &old, &new),
        CONTEXT,
    );
    for (index, group) in groups.iter().enumerate() {
        if index > 0 {
            // Near a window's end, lines seem to be missing only because the window ends.
            if is_cut && group.last().is_some_and(|op| op.tag() != DiffTag::Equal) {
                return false;
            }
            rows.push(Row::whole(Side::Both, "", "…"));
        }
        for (tag, mut old, mut new) in group.iter().map(|op| op.as_tag_tuple()) {
            loop {
                let (old, new) = (
                    old.next().map(|at| (start + at, wanted[at])),
                    new.next().map(|at| (start + at, got[at])),
                );
                match (old, new) {
                    (None, None) => break,
                    _ if rows.len() >= MAX_ROWS => return false,
                    (_, Some((number, line))) if tag == DiffTag::Equal => {
                        rows.push(plain_row(Side::Both, number, line, blanks))
                    }
                    (Some(old), Some(new)) => rows.extend(changed_pair(old, new, how, blanks)),
                    (Some((number, line)), None) => {
                        rows.push(plain_row(Side::Expected, number, line, blanks))
                    }
                    (None, Some((number, line))) => {
                        rows.push(plain_row(Side::Actual, number, line, blanks))
                    }
                }
            }
        }
    }
    !is_cut
}

pub(super) fn without_blanks(bytes: &[u8]) -> Vec<u8> {
    let solid = bytes.iter().filter(|byte| !byte.is_ascii_whitespace());
    solid.copied().collect()
}

/// How many bytes two texts have in common at their start, and then at their end. Neither splits a character.
pub(super) fn shared_ends(one: &[u8], other: &[u8], how: &Comparison) -> (usize, usize) {
    // No more of the longer text can be shared, so no more of it is folded.
    let most = one.len().min(other.len());
    let same = |(a, b): &(&u8, &u8)| a == b;
    let [a, b] = [one, other].map(|text| fold_in_step(&text[..most], how));
    let start = text::boundary(one, a.iter().zip(&*b).take_while(same).count());
    let [a, b] = [one, other].map(|text| fold_in_step(&text[text.len() - (most - start)..], how));
    let mut end = a.iter().rev().zip(b.iter().rev()).take_while(same).count();
    while end > 0 && one[one.len() - end] & 0xc0 == 0x80 {
        end -= 1;
    }
    (start, end)
}

/// Two numbered lines, with the part in which they differ marked.
pub(super) fn changed_pair(
    old: (usize, &[u8]),
    new: (usize, &[u8]),
    how: &Comparison,
    blanks: bool,
) -> [Row; 2] {
    let (start, end) = shared_ends(old.1, new.1, how);
    let (old_rest, new_rest) = (&old.1[start..], &new.1[start..]);
    let unrelated = start == 0 && old_rest[old_rest.len() - end..].trim_ascii().is_empty();
    let is_edged = |changed: &[u8]| changed.trim_ascii() != changed;
    let is_blank = [old_rest, new_rest]
        .iter()
        .all(|rest| rest[..rest.len() - end].trim_ascii().is_empty());
    let blanks =
        blanks || is_blank || (!unrelated && end == 0 && is_edged(old_rest) != is_edged(new_rest));
    [(Side::Expected, old), (Side::Actual, new)].map(|(side, (number, line))| {
        let (before, rest) = line.split_at(start);
        let (changed, after) = rest.split_at(rest.len() - end);
        if unrelated && !blanks {
            plain_row(side, number, line, false)
        } else {
            row(side, number, [before, changed, after], blanks)
        }
    })
}

pub(super) fn plain_row(side: Side, number: usize, line: &[u8], blanks: bool) -> Row {
    let end = text::boundary(line, SHOWN.iter().sum());
    Row::whole(
        side,
        number,
        draw(&line[..end], blanks) + if end < line.len() { "…" } else { "" },
    )
}

/// The line of `whole` in which `span` starts, with that marked.
pub(super) fn row_at(side: Side, whole: &[u8], span: Range<usize>, blanks: bool) -> Row {
    let (before, rest) = whole.split_at(span.start);
    let number = memchr::memchr_iter(b'\n', before).count() + 1;
    let before = &before[memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)..];
    let rest = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)];
    let (changed, after) = rest.split_at(span.len().min(rest.len()));
    let after = if blanks {
        after
    } else {
        after.trim_ascii_end()
    };
    row(side, number, [before, changed, after], blanks)
}

/// A line in three parts, each cut so that the changed one stays in sight. If its start is cut, the label has the column.
fn row(side: Side, number: usize, [before, changed, after]: [&[u8]; 3], blanks: bool) -> Row {
    let start = text::boundary(before, before.len().saturating_sub(SHOWN[0]));
    let (changed_end, after_end) = (
        text::boundary(changed, SHOWN[1]),
        text::boundary(after, SHOWN[2]),
    );
    let dots = |cut: bool| if cut { "…" } else { "" };
    Row {
        side,
        label: match start {
            0 => number.to_string(),
            _ => format!(
                "{number}:{}",
                before.iter().filter(|byte| *byte & 0xc0 != 0x80).count() + 1
            ),
        },
        before: dots(start > 0).to_owned() + &draw(&before[start..], blanks),
        changed: draw(&changed[..changed_end], blanks),
        after: match changed_end < changed.len() {
            true => "…".into(),
            false => draw(&after[..after_end], blanks) + dots(after_end < after.len()),
        },
    }
}

fn draw(bytes: &[u8], blanks: bool) -> String {
    if blanks {
        text::with_blanks(bytes)
    } else {
        text::visible(bytes.strip_suffix(b"\n").unwrap_or(bytes))
    }
}

/// Says how line `number` differs, given that only whitespace does.
fn name_blanks(number: usize, (wanted, got): (Option<&[u8]>, Option<&[u8]>)) -> String {
    let is_blank = |line: Option<&[u8]>| line.is_some_and(|line| line.trim_ascii().is_empty());
    let what = match (wanted, got) {
        _ if is_blank(got) && !is_blank(wanted) => "is an extra blank line",
        _ if is_blank(wanted) && !is_blank(got) => "should be a blank line",
        (Some(wanted), Some(got)) if wanted.strip_suffix(b"\n") == Some(got) => {
            "lacks the newline at its end"
        }
        (Some(wanted), Some(got)) if got.strip_suffix(b"\n") == Some(wanted) => {
            "should not end with a newline"
        }
        (Some(wanted), Some(got)) => {
            let count = |line: &[u8], byte| memchr::memchr_iter(byte, line).count();
            let more = got.len() > wanted.len();
            if count(wanted, b'\r') != count(got, b'\r') {
                if got.contains(&b'\r') {
                    "has a carriage return (a Windows line ending)"
                } else {
                    "should end with a carriage return and a newline"
                }
            } else if wanted.trim_ascii_end() == got.trim_ascii_end() {
                if more {
                    "has extra space at its end"
                } else {
                    "lacks space at its end"
                }
            } else if count(wanted, b'\t') != count(got, b'\t') {
                "has other tabs and spaces than expected"
            } else if wanted.trim_ascii_start() == got.trim_ascii_start() {
                if more {
                    "has extra space at its start"
                } else {
                    "lacks space at its start"
                }
            } else {
                "has its spaces or its end in other places"
            }
        }
        _ => "is where it starts",
    };
    format!("line {number} {what}")
}
