//! `compare = "tokens"`: the same words, and numbers within a tolerance.

use std::ops::Range;

use super::{SHOWN_DIFFERENCES, numbers};
use crate::checks::{Problem, Verdict, diff};
use crate::model::feedback::{Row, Side};
use crate::model::test::{Comparison, Target};
use crate::support::code_spans::code;
use crate::support::text;

/// A longer word is shown from where it differs.
const QUOTED: usize = 40;
const AROUND: usize = 8;

/// The places in both texts. A text that has ended has none.
struct Difference {
    expected: Option<Range<usize>>,
    actual: Option<Range<usize>>,
    is_number: bool,
}

pub fn compare(target: &Target, expected: &[u8], actual: &[u8], how: &Comparison) -> Verdict {
    let differences: Vec<_> = words(expected)
        .zip(words(actual))
        .filter_map(|pair| match pair {
            (Some(wanted), Some(got)) => difference((expected, wanted), (actual, got), how),
            (None, None) => None,
            (expected, actual) => Some(Difference {
                expected,
                actual,
                is_number: false,
            }),
        })
        .take(SHOWN_DIFFERENCES)
        .collect();
    let Some(first) = differences.first() else {
        return Ok(());
    };
    let quote = |whole: &[u8], span: &Option<Range<usize>>| {
        span.clone()
            .map(|span| code(text::brief(&whole[span], QUOTED)))
    };
    let margin = how
        .tolerance
        .filter(|_| first.is_number)
        .map(|it| format!(" (with a tolerance of {it})"))
        .unwrap_or_default();
    let message = match (
        quote(expected, &first.expected),
        quote(actual, &first.actual),
    ) {
        (Some(wanted), Some(got)) => {
            format!("The {target} has {got} where {wanted} was expected{margin}.")
        }
        (Some(wanted), None) => format!("The {target} ends where {wanted} was expected."),
        (None, got) => format!(
            "The {target} goes on with {} where it should end.",
            got.unwrap_or_default()
        ),
    };
    Err(explain(message, target, [expected, actual], differences))
}

fn explain(
    message: String,
    target: &Target,
    [expected, actual]: [&[u8]; 2],
    differences: Vec<Difference>,
) -> Problem {
    let mut rows: Vec<Row> = Vec::new();
    for place in differences {
        let pair = [
            place
                .expected
                .map(|span| diff::row_at(Side::Expected, expected, span, false)),
            place
                .actual
                .map(|span| diff::row_at(Side::Actual, actual, span, false)),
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
    diff::problem(message, target, rows)
}

/// The place of each word, and then `None` for the end.
fn words(text: &[u8]) -> impl Iterator<Item = Option<Range<usize>>> {
    let mut next = 0;
    let place = move |word: &[u8]| {
        let start = next;
        next += word.len() + 1;
        start..start + word.len()
    };
    text.split(u8::is_ascii_whitespace)
        .map(place)
        .filter(|span| !span.is_empty())
        .map(Some)
        .chain([None])
}

fn difference(
    (expected, wanted): (&[u8], Range<usize>),
    (actual, got): (&[u8], Range<usize>),
    how: &Comparison,
) -> Option<Difference> {
    let words = [&expected[wanted.clone()], &actual[got.clone()]];
    let found = numbers::mismatch(words[0], words[1], how)?;
    let is_long = words.iter().any(|word| word.len() > QUOTED);
    let (shared, _) = diff::shared_ends(
        &words[0][found.expected.clone()],
        &words[1][found.actual.clone()],
        how,
    );
    // A piece can be long too, as a number of many digits is.
    let skipped = if shared >= QUOTED { shared } else { 0 };
    let has_ended = skipped >= found.expected.len().min(found.actual.len());
    let narrow = |whole: &[u8], word: Range<usize>, piece: Range<usize>| {
        let (start, end) = (word.start + piece.start + skipped, word.start + piece.end);
        match (is_long, has_ended) {
            (false, _) => word,
            (true, false) => start..end,
            // Where one piece ends early, what is around that place is quoted.
            (true, true) => {
                let around = [start.saturating_sub(AROUND), start + AROUND];
                let [from, to] =
                    around.map(|at| text::boundary(whole, at).clamp(word.start, word.end));
                from..to
            }
        }
    };
    Some(Difference {
        expected: Some(narrow(expected, wanted, found.expected)),
        actual: Some(narrow(actual, got, found.actual)),
        is_number: found.is_number,
    })
}
