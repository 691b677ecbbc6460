//! Students' bytes as text that is safe to show: in a terminal, in XML and in a platform's JSON.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Characters that show as nothing or as a plain space, or that reorder their neighbours.
fn is_deceptive(c: char) -> bool {
    matches!(c,
        '\u{80}'..='\u{a0}' | '\u{ad}' | '\u{61c}' | '\u{2000}'..='\u{200f}' | '\u{2028}'..='\u{202f}'
        | '\u{205f}'..='\u{206f}' | '\u{3000}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Makes the paths in `folder` relative, since a work directory's name means nothing to a student.
pub fn without_folder<'a>(bytes: &'a [u8], folder: &Path) -> Cow<'a, [u8]> {
    let prefix = format!("{}/", folder.display());
    let (mut kept, mut from) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(bytes, &prefix) {
        kept.extend(&bytes[from..at]);
        from = at + prefix.len();
    }
    if from == 0 {
        bytes.into()
    } else {
        [&kept, &bytes[from..]].concat().into()
    }
}

/// Without a terminal's colour codes, and the codes for erasing and for links that compilers put among them.
pub fn without_colour(bytes: &[u8]) -> Cow<'_, [u8]> {
    static CODES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\x1b(?:\[[0-9;:]*m|\[0?K|\(B|\]8;[^\x07\x1b\n]*(?:\x07|\x1b\\))")
            .expect("the pattern is valid")
    });
    if bytes.contains(&0x1b) {
        CODES.replace_all(bytes, &b""[..])
    } else {
        bytes.into()
    }
}

fn draw(bytes: &[u8], blanks: impl Fn(char) -> char) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                ' ' | '\t' | '\n' => text.push(blanks(c)),
                '\0'..='\x1f' => text.extend(char::from_u32(0x2400 + u32::from(c))),
                '\x7f' => text.push('␡'),
                _ if is_deceptive(c) => _ = write!(text, "<U+{:04X}>", u32::from(c)),
                _ => text.push(c),
            }
        }
        for byte in chunk.invalid() {
            _ = write!(text, "\\x{byte:02X}");
        }
    }
    text
}

/// Draws control characters (`␛`), invisible ones (`<U+200B>`) and bytes that are not UTF-8 (`\xFF`).
/// Newlines and tabs stay.
pub fn visible(bytes: impl AsRef<[u8]>) -> String {
    draw(bytes.as_ref(), |c| c)
}

/// Like [`visible`], on one line.
pub fn one_line(bytes: impl AsRef<[u8]>) -> String {
    draw(bytes.as_ref(), |_| ' ')
}

/// Like [`visible`], and draws spaces, tabs and newlines too.
pub fn with_blanks(bytes: impl AsRef<[u8]>) -> String {
    draw(bytes.as_ref(), |c| match c {
        ' ' => '·',
        '\t' => '→',
        _ => '↵',
    })
}

pub fn without_last_newline(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_suffix(b"\r\n")
        .or(bytes.strip_suffix(b"\n"))
        .unwrap_or(bytes)
}

/// The nearest offset, at or before `at`, that does not split a character, or the mark of a code span.
pub fn boundary(bytes: &[u8], at: usize) -> usize {
    let at = super::code_spans::before_mark(bytes, at.min(bytes.len()));
    (at.saturating_sub(3)..=at)
        .rev()
        .find(|&i| bytes.get(i).is_none_or(|byte| byte & 0xc0 != 0x80))
        .unwrap_or(at)
}

/// At most about `limit` bytes, on one line, with `…` for the rest.
pub fn brief(bytes: impl AsRef<[u8]>, limit: usize) -> String {
    let bytes = bytes.as_ref();
    let end = boundary(bytes, limit);
    one_line(&bytes[..end]) + if end < bytes.len() { "…" } else { "" }
}

/// The start and end of a long text, with a line that says how much is left out.
pub fn excerpt(bytes: impl AsRef<[u8]>, max_lines: usize) -> String {
    let bytes = bytes.as_ref();
    let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    let (head_lines, tail_lines) = (max_lines * 2 / 3, max_lines / 3);
    let head_end = memchr::memchr_iter(b'\n', bytes)
        .nth(head_lines.saturating_sub(1))
        .unwrap_or(bytes.len());
    let head_end = boundary(bytes, head_end.min(head_lines * 100));
    let tail_start = memchr::memrchr_iter(b'\n', bytes)
        .nth(tail_lines.saturating_sub(1))
        .map_or(0, |at| at + 1);
    let tail_start = boundary(
        bytes,
        tail_start.max(bytes.len().saturating_sub(tail_lines * 100)),
    );
    if tail_start <= head_end + 80 {
        return visible(bytes);
    }
    let left_out = count(tail_start - head_end, "byte");
    format!(
        "{}\n[… {left_out} left out …]\n{}",
        visible(&bytes[..head_end]),
        visible(&bytes[tail_start..])
    )
}

/// Somebody else's words as the end of a sentence of ours, with one closing mark.
pub fn closed(words: &str) -> String {
    let words = words.trim_end_matches('.');
    let mark = if words.ends_with(['?', '!']) { "" } else { "." };
    format!("{words}{mark}")
}

/// `1 line`, `2 lines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `names`, and how many more there are.
pub fn list(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = names
        .iter()
        .take(SHOWN)
        .map(|name| brief(name.as_ref(), 100))
        .collect();
    shown.join(", ")
        + &if names.len() > SHOWN {
            format!(" and {} more", names.len() - SHOWN)
        } else {
            String::new()
        }
}

const MOST_DECIMALS: i32 = 12;

/// Two decimals, or as many as it takes to show two digits of a small number.
fn decimals(points: f64) -> i32 {
    (2..MOST_DECIMALS)
        .find(|decimals| points == 0.0 || points.abs() * 10f64.powi(*decimals) >= 9.95)
        .unwrap_or(MOST_DECIMALS)
}

fn rounded(points: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (points * scale).round() / scale + 0.0
}

/// A number of points on its own. Beside its maximum, it takes [`score`].
pub fn points(points: f64) -> String {
    rounded(points, decimals(points)).to_string()
}

/// A score and its maximum, with as many decimals as it takes to tell a near miss from full marks.
pub fn score(score: f64, max: f64) -> [String; 2] {
    let pair = |least: i32| [score, max].map(|points| rounded(points, decimals(points).max(least)));
    let is_miss = score < max * (1.0 - 1e-12);
    let shown = (2..=MOST_DECIMALS)
        .map(pair)
        .find(|[score, max]| !is_miss || score < max);
    shown
        .unwrap_or([score, max])
        .map(|points| points.to_string())
}

/// `0.997/1`.
pub fn out_of(points: f64, max: f64) -> String {
    score(points, max).join("/")
}

/// Whole percents, of which 100 means all.
pub fn percent(share: f64) -> usize {
    ((share * 100.0).round() as usize).min(if share < 1.0 { 99 } else { usize::MAX })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quoted_words_end_with_one_mark() {
        let closed = ["no", "no.", "Did you mean 'x'?"].map(closed);
        assert_eq!(closed, ["no.", "no.", "Did you mean 'x'?"]);
    }

    #[test]
    fn draws_what_cannot_be_seen() {
        assert_eq!(visible(b"a\0b\x1b[2J\r\n\xff\xc3"), "a␀b␛[2J␍\n\\xFF\\xC3");
        assert_eq!(visible("é\u{202e}\u{9b}"), "é<U+202E><U+009B>");
        assert_eq!(with_blanks("a \t\n"), "a·→↵");
    }

    #[test]
    fn an_excerpt_keeps_both_ends() {
        let long: String = (1..=1000).map(|n| format!("{n}\n")).collect();
        assert_eq!(excerpt(&long, 3), "1\n2\n[… 3885 bytes left out …]\n1000");
        assert_eq!(excerpt("1\n2\n3\n4\n", 3), "1\n2\n3\n4");
    }

    #[test]
    fn colour_codes_go_and_all_else_stays() {
        let gcc = b"\x1b[01;31m\x1b[Kerror:\x1b(B\x1b[m [\x1b]8;;https://gcc.gnu.org\x07-Wall\x1b]8;;\x1b\\]";
        assert_eq!(*without_colour(gcc), *b"error: [-Wall]");
        let other = b"\x1b[2J\xff\0\x1b]8;;never ended\n[31m\x1b";
        assert_eq!(*without_colour(other), *other);
    }

    #[test]
    fn scores_have_no_more_decimals_than_they_need() {
        for (score, max, shown) in [
            (2.0 / 3.0, 10.0, "0.67/10"),
            (299.0 / 300.0, 1.0, "0.997/1"),
            (1.0 / 300.0, 1.0 / 300.0, "0.0033/0.0033"),
            (0.0, 1.0 / 300.0, "0/0.0033"),
            (0.3, 0.1 + 0.2, "0.3/0.3"),
            (0.332, 1.0 / 3.0, "0.332/0.333"),
            (-0.0, 0.0, "0/0"),
            (-1.5, 1.0, "-1.5/1"),
        ] {
            assert_eq!(out_of(score, max), shown);
        }
        assert_eq!([0.004, 0.996, 1.0].map(percent), [0, 99, 100]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_nothing_looks_like_nothing_and_only_all_like_all(
            max in prop_oneof![1e-5..1.0f64, 1.0..1e4f64], cases in 1..100_000u32, few in 0..3u32, passed_few: bool,
        ) {
            let passed = if passed_few { few.min(cases) } else { cases.saturating_sub(few) };
            let exact = max * (f64::from(passed) / f64::from(cases));
            let [shown, of] = score(exact, max).map(|text| text.parse::<f64>().unwrap());
            prop_assert_eq!((shown == 0.0, shown >= of), (passed == 0, passed == cases));
            prop_assert!(of > 0.0 && (shown - exact).abs() < 0.00501);
        }

        #[test]
        fn any_bytes_become_short_harmless_text(bytes in prop::collection::vec(any::<u8>(), 0..2000)) {
            let text = excerpt(&bytes, 6);
            prop_assert!(text.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
            prop_assert!(text.len() < 4 * 700 + 40);
            prop_assert_eq!(visible(&text), text);
        }
    }
}
