//! The first differences between two binary streams, as a hex dump.

use super::{Problem, diff};
use crate::model::feedback::{Row, Side};
use crate::model::test::Target;
use crate::support::text;

const WIDTH: usize = 16;
const SHOWN_ROWS: usize = 6;

pub(super) fn explain(target: &Target, expected: &[u8], actual: &[u8]) -> Problem {
    let at = expected
        .iter()
        .zip(actual)
        .take_while(|(a, b)| a == b)
        .count();
    let (wanted_size, size) = (
        text::count(expected.len(), "byte"),
        text::count(actual.len(), "byte"),
    );
    let message = match (expected.get(at), actual.get(at)) {
        (Some(wanted), Some(got)) => {
            format!(
                "The {target} has the byte 0x{got:02x} at offset {at}, where 0x{wanted:02x} was expected."
            )
        }
        (Some(_), None) => {
            format!("The {target} ends after {size}, but should have {wanted_size}.")
        }
        (None, _) => format!("The {target} should end after {wanted_size}, but has {size}."),
    };
    let line = |bytes: &[u8], offset: usize| {
        bytes
            .iter()
            .skip(offset)
            .take(WIDTH)
            .copied()
            .collect::<Vec<_>>()
    };
    let piece =
        |bytes: &'_ [u8], offset: usize| offset.min(bytes.len())..(offset + WIDTH).min(bytes.len());
    let offsets = (at / WIDTH * WIDTH..expected.len().max(actual.len())).step_by(WIDTH);
    let mut differing = offsets
        .filter(|&offset| expected[piece(expected, offset)] != actual[piece(actual, offset)]);
    let mut rows = Vec::new();
    for offset in differing.by_ref().take(SHOWN_ROWS) {
        let (wanted, got) = (line(expected, offset), line(actual, offset));
        rows.extend(row(Side::Expected, offset, &wanted, &got));
        rows.extend(row(Side::Actual, offset, &got, &wanted));
    }
    if differing.next().is_some() {
        rows.push(Row::whole(
            Side::Both,
            "",
            format!("[… and so on: expected {wanted_size}, and yours has {size}]"),
        ));
    }
    diff::problem(message, target, rows)
}

/// Marks from the first byte that differs from `other` to the last.
fn row(side: Side, offset: usize, bytes: &[u8], other: &[u8]) -> Option<Row> {
    let differs = |at: &usize| other.get(*at) != Some(&bytes[*at]);
    let hex = bytes
        .iter()
        .map(|byte| format!("{byte:02x} "))
        .collect::<String>();
    let letters: String = bytes
        .iter()
        .map(|&byte| {
            if (0x20..0x7f).contains(&byte) {
                byte.into()
            } else {
                '.'
            }
        })
        .collect();
    let line = format!("{hex:width$} {letters}", width = WIDTH * 3);
    let start = (0..bytes.len()).find(differs).map_or(0, |at| at * 3);
    let end = (0..bytes.len()).rfind(differs).map_or(0, |at| at * 3 + 2);
    (!bytes.is_empty()).then(|| Row {
        side,
        label: format!("{offset:08x}"),
        before: line[..start].into(),
        changed: line[start..end].into(),
        after: line[end..].into(),
    })
}
