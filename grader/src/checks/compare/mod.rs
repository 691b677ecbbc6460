//! Whether a stream or file is as expected, and if not, how it differs.

mod numbers;
mod search;
mod tokens;
mod unordered;

use std::borrow::Cow;

use super::{Problem, Verdict, diff, hex};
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

/// Like [`fold`], and an offset in it is one in `bytes`. For that it may fold only ASCII letters.
pub(super) fn fold_in_step<'a>(bytes: &'a [u8], how: &Comparison) -> Cow<'a, [u8]> {
    Some(fold(bytes, how))
        .filter(|folded| folded.len() == bytes.len())
        .unwrap_or_else(|| bytes.to_ascii_lowercase().into())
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
pub fn compare(target: &Target, expected: &[u8], actual: &[u8], how: &Comparison) -> Verdict {
    let Err(problem) = by_mode(target, expected, actual, how) else {
        return Ok(());
    };
    if is_binary(expected) && how.mode == Mode::Exact {
        return Err(problem);
    }
    let message = match target {
        _ if !strip(actual, how).is_empty() => {
            return Err(by_colour(target, expected, actual, how, problem));
        }
        Target::Stdout => "The program printed nothing, but output was expected.".into(),
        _ => format!("The {target} is empty, but should not be."),
    };
    Err(Problem { message, ..problem })
}

fn by_mode(target: &Target, expected: &[u8], actual: &[u8], how: &Comparison) -> Verdict {
    let actual = &*strip(actual, how);
    let expected = &*if how.mode == Mode::Regex {
        expected.into()
    } else {
        strip(expected, how)
    };
    match how.mode {
        Mode::Exact if fold(expected, how) == fold(actual, how) => Ok(()),
        Mode::Exact if is_binary(expected) => Err(hex::explain(target, expected, actual)),
        Mode::Exact | Mode::Trim | Mode::TrimLines => diff::by_lines(target, expected, actual, how),
        Mode::Tokens => tokens::compare(target, expected, actual, how),
        Mode::Unordered => unordered::compare(target, expected, actual, how),
        Mode::Contains => search::contains(target, expected, actual, how),
        Mode::Regex => search::regex(target, expected, actual, how),
    }
}

/// Names colour codes as the cause of `problem`, or keeps them from burying another one.
fn by_colour(
    target: &Target,
    expected: &[u8],
    actual: &[u8],
    how: &Comparison,
    problem: Problem,
) -> Problem {
    let (wanted, got) = (text::without_colour(expected), text::without_colour(actual));
    let (wants_colour, has_colour) = (wanted.len() < expected.len(), got.len() < actual.len());
    if !wants_colour && !has_colour {
        return problem;
    }
    match by_mode(target, &wanted, &got, how) {
        Ok(()) => {
            let how_so = match (wants_colour, has_colour) {
                (false, _) => "it should be plain text, without codes such as ␛[33m",
                (true, false) => "it is plain text, but should be in colour",
                (true, true) => "its colours are not the expected ones",
            };
            Problem {
                message: format!("The {target} differs only in colour codes: {how_so}."),
                ..problem
            }
        }
        Err(_) if wants_colour => problem,
        Err(mut plain) => {
            plain.message = plain.message.replacen("differs only in", "differs in", 1);
            plain.feedback.prose(
                "Also",
                &format!("The {target} has colour codes, which count in the comparison and are left out here."),
            );
            plain
        }
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0) || str::from_utf8(bytes).is_err()
}
