//! The numbers within a word such as `[0.3,` or `$10.5.`, so that a tolerance can apply to them.

use std::ops::Range;

use super::fold;
use crate::model::test::Comparison;

/// A number, a name, or one other character.
#[derive(Default)]
struct Piece {
    span: Range<usize>,
    value: Option<f64>,
}

/// Where two words first differ by more than `how` allows.
pub struct Mismatch {
    pub expected: Range<usize>,
    pub actual: Range<usize>,
    /// Whether a number was expected there.
    pub is_number: bool,
}

pub fn mismatch(expected: &[u8], actual: &[u8], how: &Comparison) -> Option<Mismatch> {
    let same_text = |wanted: &[u8], got: &[u8]| {
        wanted == got || (how.ignore_case && fold(wanted, how) == fold(got, how))
    };
    let near = |wanted: Option<f64>, got: Option<f64>| match (how.tolerance, wanted, got) {
        // In binary, 1.01 - 1 is a hair more than 0.01.
        (Some(tolerance), Some(wanted), Some(got)) => {
            (got - wanted).abs() <= tolerance * wanted.abs().max(1.0) * (1.0 + 1e-9)
        }
        _ => false,
    };
    // A float cannot tell long whole numbers apart.
    let is_lossy = |wanted: &[u8], got: &[u8]| {
        let is_long = |text: &[u8]| text.len() > 15 && text[1..].iter().all(u8::is_ascii_digit);
        how.tolerance == Some(0.0) && is_long(wanted) && is_long(got)
    };
    if same_text(expected, actual)
        || near(value(expected), value(actual)) && !is_lossy(expected, actual)
    {
        return None;
    }
    let (mut wanted, mut got) = (Piece::default(), Piece::default());
    loop {
        (wanted, got) = (
            piece(expected, wanted.span.end),
            piece(actual, got.span.end),
        );
        if wanted.span.is_empty() && got.span.is_empty() {
            return None;
        }
        // `1.5kg` is a quantity, but `1500ab` may be a name.
        let is_name =
            is_whole_before_letter(expected, &wanted) && is_whole_before_letter(actual, &got);
        if !is_name
            && near(wanted.value, got.value)
            && !is_lossy(&expected[wanted.span.clone()], &actual[got.span.clone()])
        {
            // NumPy writes 1.0 as `1.`, which is told from a full stop by what the other word has there.
            let follows = [expected.get(wanted.span.end), actual.get(got.span.end)];
            if follows[0] != follows[1] {
                take_bare_point(expected, &mut wanted);
                take_bare_point(actual, &mut got);
            }
        } else if !same_text(&expected[wanted.span.clone()], &actual[got.span.clone()]) {
            return Some(Mismatch {
                expected: wanted.span,
                actual: got.span,
                is_number: wanted.value.is_some(),
            });
        }
    }
}

fn value(text: &[u8]) -> Option<f64> {
    let number: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    number.is_finite().then_some(number)
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() || *byte == b'_'
}

fn is_whole_before_letter(word: &[u8], piece: &Piece) -> bool {
    word.get(piece.span.end).is_some_and(is_letter) && !word[piece.span.clone()].contains(&b'.')
}

fn take_bare_point(word: &[u8], piece: &mut Piece) {
    if matches!(word[piece.span.end..], [b'.', _, ..]) && !word[piece.span.clone()].contains(&b'.')
    {
        piece.span.end += 1;
    }
}

/// The piece of `word` that starts at `start`. It is empty at the word's end.
fn piece(word: &[u8], start: usize) -> Piece {
    let (before, rest) = word.split_at(start);
    let text = |length| Piece {
        span: start..start + length,
        value: None,
    };
    let Some(first) = rest.first() else {
        return text(0);
    };
    // After a letter or a digit, a sign or a point joins two things, as in `3-5` and `No.5`.
    let is_joined = before
        .last()
        .is_some_and(|last| last.is_ascii_alphanumeric() || (*last, *first) == (b'.', b'.'));
    if is_letter(first) {
        text(name_length(rest))
    } else if let Some(length) = date_length(rest) {
        text(length)
    } else if let Some(length) =
        number_length(rest).filter(|_| !is_joined || first.is_ascii_digit())
    {
        Piece {
            value: value(&rest[..length]),
            ..text(length)
        }
    } else {
        text(
            1 + rest[1..]
                .iter()
                .take_while(|byte| *byte & 0xc0 == 0x80)
                .count(),
        )
    }
}

fn digits(text: &[u8], from: usize) -> usize {
    let rest = text.get(from..).unwrap_or_default();
    rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Of `x1` or `v1.2`, whose digits are no number.
fn name_length(text: &[u8]) -> usize {
    let goes_on = |at: usize| match text[at..] {
        [b'.', next, ..] => next.is_ascii_digit() && text[at - 1].is_ascii_digit(),
        _ => is_letter(&text[at]) || text[at].is_ascii_digit(),
    };
    (1..text.len())
        .find(|at| !goes_on(*at))
        .unwrap_or(text.len())
}

/// Of three or more groups of digits, as in a date, a time of day, a version or an address.
fn date_length(text: &[u8]) -> Option<usize> {
    let (mut end, mut groups) = (Some(digits(text, 0)).filter(|count| *count > 0)?, 1);
    let separator = text.get(end).filter(|byte| b".-/:".contains(byte))?;
    while text.get(end) == Some(separator) && digits(text, end + 1) > 0 {
        (end, groups) = (end + 1 + digits(text, end + 1), groups + 1);
    }
    (groups >= 3).then_some(end)
}

fn number_length(text: &[u8]) -> Option<usize> {
    let is_among =
        |at: usize, set: &[u8]| usize::from(text.get(at).is_some_and(|it| set.contains(it)));
    let sign = is_among(0, b"+-");
    let mut end = sign + digits(text, sign);
    let point = is_among(end, b".");
    if point == 1 && digits(text, end + 1) > 0 {
        end += 1 + digits(text, end + 1);
    } else if end == sign {
        return None;
    }
    // `1.e-05` is NumPy's.
    let letter = end + point * is_among(end, b".");
    let exponent = letter + 1 + is_among(letter + 1, b"+-");
    if is_among(letter, b"eE") == 1 && digits(text, exponent) > 0 {
        end = exponent + digits(text, exponent);
    }
    Some(end)
}
