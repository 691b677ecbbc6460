//! `compare = "unordered"`: the same lines, and as many of each.

use std::collections::HashMap;

use super::{SHOWN_DIFFERENCES, fold};
use crate::checks::Verdict;
use crate::checks::diff::{self, Lines};
use crate::model::feedback::{Row, Side};
use crate::model::test::{Comparison, Mode, Target};
use crate::support::text;

/// Among so many unexpected lines the likeness of a missing one is sought.
const CANDIDATES: usize = 10_000;
/// In a longer line a difference is hard to find by eye.
const LONG: usize = 40;

type Numbered<'a> = (usize, &'a [u8]);

fn lines(bytes: &[u8]) -> Lines<'_> {
    let end = bytes
        .iter()
        .rposition(|byte| !b"\r\n".contains(byte))
        .map_or(0, |last| last + 1);
    Lines::new(&bytes[..end], Mode::Unordered)
}

pub fn compare<'a>(
    target: &Target,
    expected: &'a [u8],
    actual: &'a [u8],
    how: &Comparison,
) -> Verdict {
    let (folded_expected, folded_actual) = (fold(expected, how), fold(actual, how));
    let mut wanted: HashMap<&[u8], u32> = HashMap::new();
    lines(&folded_expected).for_each(|line| *wanted.entry(line).or_default() += 1);
    // Takes each line out of `wanted`. Those of `actual` that are not in it are extra, and what then remains is missing.
    let mut sift = |side, folded: &[u8], original: &'a [u8], keep: usize| {
        let (mut count, mut kept) = (0, Vec::new());
        for (index, (key, line)) in lines(folded).zip(lines(original)).enumerate() {
            let taken = wanted
                .get_mut(key)
                .filter(|left| **left > 0)
                .map(|left| *left -= 1)
                .is_some();
            if taken == (side == Side::Expected) {
                count += 1;
                kept.extend((count <= keep).then_some((index + 1, line)));
            }
        }
        (count, kept)
    };
    let (extra, extra_lines) = sift(Side::Actual, &folded_actual, actual, CANDIDATES);
    let (missing, missing_lines) = sift(
        Side::Expected,
        &folded_expected,
        expected,
        SHOWN_DIFFERENCES,
    );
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
        rows(missing_lines, extra_lines, how),
    ))
}

/// A long missing line stands beside the unexpected one that is most like it, with their difference marked.
fn rows(missing: Vec<Numbered>, mut extra: Vec<Numbered>, how: &Comparison) -> Vec<Row> {
    let alone = |side, (number, line): Numbered| {
        diff::plain_row(side, number, line, line.trim_ascii() != line)
    };
    let (mut rows, mut room) = (Vec::new(), SHOWN_DIFFERENCES);
    for line in missing {
        match likest(line.1, &extra, how) {
            Some(index) => {
                rows.extend(diff::changed_pair(line, extra.remove(index), how, false));
                room -= 1;
            }
            None => rows.push(alone(Side::Expected, line)),
        }
    }
    rows.extend(
        extra
            .into_iter()
            .take(room)
            .map(|line| alone(Side::Actual, line)),
    );
    rows
}

fn likest(line: &[u8], candidates: &[Numbered], how: &Comparison) -> Option<usize> {
    let likeness = |(index, (_, other)): (usize, &Numbered)| {
        let (start, end) = diff::shared_ends(line, other, how);
        let is_alike = start >= LONG || (start + end) * 2 >= line.len();
        (is_alike && line.len().max(other.len()) > LONG).then_some((start + end, index))
    };
    let alike = candidates.iter().enumerate().filter_map(likeness);
    alike
        .rev()
        .max_by_key(|(shared, _)| *shared)
        .map(|(_, index)| index)
}
