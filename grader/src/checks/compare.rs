//! Whether a stream or file is as expected, and if not, how it differs. Time and memory are linear.

use std::borrow::Cow;
use std::collections::HashMap;

use super::diff::{self, Lines};
use super::{Problem, hex};
use crate::model::feedback::{Row, Side};
use crate::model::test::{Comparison, Mode, Target};
use crate::support::text;

const SHOWN_DIFFERENCES: usize = 6;

/// In lower case, if case is ignored. Lines and words stay as many as they were.
pub(super) fn fold<'a>(bytes: &'a [u8], how: &Comparison) -> Cow<'a, [u8]> {
    if !how.ignore_case {
        return bytes.into();
    } else if bytes.is_ascii() {
        return bytes.to_ascii_lowercase().into();
    }
    let mut folded = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        folded.extend(
            chunk
                .valid()
                .chars()
                .flat_map(char::to_lowercase)
                .collect::<String>()
                .bytes(),
        );
        folded.extend(chunk.invalid());
    }
    folded.into()
}

fn strip<'a>(bytes: &'a [u8], how: &Comparison) -> Cow<'a, [u8]> {
    if !how.strip {
        return bytes.into();
    }
    let bytes = bytes.trim_ascii();
    let kept = bytes
        .iter()
        .enumerate()
        .filter(|(at, byte)| **byte != b'\r' || bytes.get(at + 1) != Some(&b'\n'));
    kept.map(|(_, byte)| *byte).collect()
}

/// `Ok` if `actual` passes for `expected`.
pub fn compare(
    target: &Target,
    expected: &[u8],
    actual: &[u8],
    how: &Comparison,
) -> Result<(), Problem> {
    let actual = &*strip(actual, how);
    let expected = &*if how.mode == Mode::Regex {
        expected.into()
    } else {
        strip(expected, how)
    };
    let outcome = match how.mode {
        Mode::Exact if fold(expected, how) == fold(actual, how) => Ok(()),
        Mode::Exact if is_binary(expected) => return Err(hex::explain(target, expected, actual)),
        Mode::Exact | Mode::Trim | Mode::TrimLines => diff::by_lines(target, expected, actual, how),
        Mode::Tokens => tokens(target, expected, actual, how),
        Mode::Unordered => unordered(target, expected, actual, how),
        Mode::Contains => {
            let found = memchr::memmem::find(&fold(actual, how), &fold(expected, how)).is_some();
            if found {
                Ok(())
            } else {
                Err(not_found(target, "contain", expected, actual))
            }
        }
        Mode::Regex => {
            let matches = |pattern| {
                how.regex(pattern).is_ok_and(|it| {
                    it.is_match(actual) || it.is_match(text::without_last_newline(actual))
                })
            };
            if matches(expected) {
                Ok(())
            } else {
                Err(not_found(target, "match the pattern", expected, actual))
            }
        }
    };
    outcome.map_err(|problem| match target {
        Target::Stdout if actual.is_empty() => Problem {
            message: "The program printed nothing, but output was expected.".into(),
            ..problem
        },
        _ if actual.is_empty() => Problem {
            message: format!("The {target} is empty, but should not be."),
            ..problem
        },
        _ => problem,
    })
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0) || str::from_utf8(bytes).is_err()
}

fn not_found(target: &Target, verb: &str, wanted: &[u8], actual: &[u8]) -> Problem {
    let mut problem = Problem::new(format!(
        "The {target} does not {verb} `{}`.",
        text::brief(wanted.trim_ascii_end(), 60)
    ));
    let shown = if wanted.trim_ascii() == wanted {
        wanted.to_vec()
    } else {
        text::with_blanks(&wanted[..wanted.len().min(2000)])
            .replace('↵', "↵\n")
            .into()
    };
    problem
        .feedback
        .code(&format!("It should {verb}"), shown, 12);
    problem.feedback.code(&format!("Your {target}"), actual, 24);
    problem
}

fn same_token(expected: &[u8], actual: &[u8], how: &Comparison) -> bool {
    let number = |token| {
        str::from_utf8(token)
            .ok()?
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
    };
    if expected == actual || (how.ignore_case && fold(expected, how) == fold(actual, how)) {
        return true;
    }
    how.tolerance
        .is_some_and(|tolerance| match (number(expected), number(actual)) {
            // In binary, 1.01 - 1 is a hair more than 0.01.
            (Some(expected), Some(actual)) => {
                (actual - expected).abs() <= tolerance * expected.abs().max(1.0) * (1.0 + 1e-9)
            }
            _ => false,
        })
}

fn tokens(
    target: &Target,
    expected: &[u8],
    actual: &[u8],
    how: &Comparison,
) -> Result<(), Problem> {
    fn split(bytes: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
        bytes
            .split(u8::is_ascii_whitespace)
            .filter(|token| !token.is_empty())
            .map(Some)
            .chain([None])
    }
    let mut differences = split(expected)
        .zip(split(actual))
        .filter(|pair| match pair {
            (Some(expected), Some(actual)) => !same_token(expected, actual, how),
            (expected, actual) => expected != actual,
        });
    let Some(first) = differences.next() else {
        return Ok(());
    };
    let quote = |token| text::brief(token, 40);
    let message = match first {
        (Some(wanted), Some(got)) => {
            let is_number = str::from_utf8(wanted).is_ok_and(|token| token.parse::<f64>().is_ok());
            let margin = how
                .tolerance
                .filter(|_| is_number)
                .map(|it| format!(" (with a tolerance of {it})"));
            format!(
                "The {target} has `{}` where `{}` was expected{}.",
                quote(got),
                quote(wanted),
                margin.unwrap_or_default()
            )
        }
        (Some(wanted), None) => {
            format!("The {target} ends where `{}` was expected.", quote(wanted))
        }
        (None, got) => format!(
            "The {target} goes on with `{}` where it should end.",
            quote(got.unwrap_or_default())
        ),
    };
    let mut rows: Vec<Row> = Vec::new();
    for (wanted, got) in [first]
        .into_iter()
        .chain(differences)
        .take(SHOWN_DIFFERENCES)
    {
        let pair = [
            wanted.map(|it| token_row(Side::Expected, expected, it)),
            got.map(|it| token_row(Side::Actual, actual, it)),
        ];
        let is_new = |row: &Row| {
            !rows
                .iter()
                .any(|shown| (shown.side, &shown.label) == (row.side, &row.label))
        };
        if pair.iter().flatten().any(is_new) {
            rows.extend(pair.into_iter().flatten());
        }
    }
    Err(diff::problem(message, target, rows))
}

/// The line of `whole` that holds `token`, which is a slice of it.
fn token_row(side: Side, whole: &[u8], token: &[u8]) -> Row {
    let (before, rest) = whole.split_at(token.as_ptr().addr() - whole.as_ptr().addr());
    let number = memchr::memchr_iter(b'\n', before).count() + 1;
    let before = &before[memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)..];
    let after = &rest[token.len()..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
    diff::row(side, number, [before, token, after.trim_ascii_end()], false)
}

fn unordered(
    target: &Target,
    expected: &[u8],
    actual: &[u8],
    how: &Comparison,
) -> Result<(), Problem> {
    fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        let end = bytes
            .iter()
            .rposition(|byte| !b"\r\n".contains(byte))
            .map_or(0, |last| last + 1);
        Lines::new(&bytes[..end], Mode::Unordered)
    }
    let (folded_expected, folded_actual) = (fold(expected, how), fold(actual, how));
    let mut wanted: HashMap<&[u8], u32> = HashMap::new();
    lines(&folded_expected).for_each(|line| *wanted.entry(line).or_default() += 1);
    // Takes each line out of `wanted`. Those of `actual` that are not in it are extra, and what then remains is missing.
    let mut sift = |side, folded: &[u8], original| {
        let (mut count, mut rows) = (0, Vec::new());
        for (index, (key, line)) in lines(folded).zip(lines(original)).enumerate() {
            let taken = wanted
                .get_mut(key)
                .filter(|left| **left > 0)
                .map(|left| *left -= 1)
                .is_some();
            if taken == (side == Side::Expected) {
                count += 1;
                rows.extend(
                    (count <= SHOWN_DIFFERENCES)
                        .then(|| diff::plain_row(side, index + 1, line, line.trim_ascii() != line)),
                );
            }
        }
        (count, rows)
    };
    let (extra, extra_rows) = sift(Side::Actual, &folded_actual, actual);
    let (missing, missing_rows) = sift(Side::Expected, &folded_expected, expected);
    let (lacks, has) = (
        text::count(missing, "expected line"),
        text::count(extra, "unexpected line"),
    );
    let message = match (missing, extra) {
        (0, 0) => return Ok(()),
        (0, _) => format!("The {target} has {has} (their order does not matter)."),
        (_, 0) => format!("The {target} lacks {lacks} (their order does not matter)."),
        _ => format!("The {target} lacks {lacks} and has {has} (their order does not matter)."),
    };
    Err(diff::problem(
        message,
        target,
        [missing_rows, extra_rows].concat(),
    ))
}
