//! Which backticks in a sentence enclose code. Ours and staff's do, and a student's never do.
//!
//! Sentences are put together from many pieces, so a backtick that counts is followed by a mark: a few invisible
//! characters that this process chose at random, and that no student's text can therefore hold. When results are
//! finished, [`CodeSpans::settle`] takes the marks out and remembers where they were.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The first of 240 variation selectors, which show as nothing.
const SELECTORS: u32 = 0xE0100;
/// A backtick and four selectors.
const MARK_BYTES: usize = 17;

/// What opens a span, and what closes one.
static MARKS: LazyLock<[String; 2]> = LazyLock::new(|| {
    let random = uuid::Uuid::new_v4().into_bytes();
    [0, 120].map(|half| {
        let selector = |byte: &u8| char::from_u32(SELECTORS + half + u32::from(byte % 120));
        let selectors = random[..4].iter().filter_map(selector);
        ['`'].into_iter().chain(selectors).collect()
    })
});

/// `text` in backticks, as code. It may be a student's, with backticks of its own.
pub fn code(text: impl std::fmt::Display) -> String {
    format!("{}{text}{}", MARKS[0], MARKS[1])
}

/// For a text that only we or staff wrote: what it has between two single backticks on one line is code.
pub fn trusted(text: &str) -> String {
    let is_single = |at: &usize| !text[..*at].ends_with('`') && !text[at + 1..].starts_with('`');
    let (mut spans, mut open) = (Vec::new(), None::<usize>);
    for at in memchr::memchr_iter(b'`', text.as_bytes()).filter(is_single) {
        match open.take().filter(|open| !text[*open..at].contains('\n')) {
            Some(open) => spans.push(open..at + 1),
            None => open = Some(at),
        }
    }
    with_marks(text, &spans)
}

/// With ordinary backticks.
pub fn plain(marked: &str) -> String {
    split(marked).0
}

/// The plain text and its spans, each with its backticks. A mark that has lost its partner in a cut is only a backtick.
pub fn split(marked: &str) -> (String, Vec<Range<usize>>) {
    let (mut text, mut spans, mut open) = (String::new(), Vec::new(), None);
    let mut rest = marked;
    while let Some(at) = rest.find('`') {
        text.push_str(&rest[..=at]);
        let mark = MARKS.iter().position(|mark| rest[at..].starts_with(mark));
        match mark {
            Some(0) => open = Some(text.len() - 1),
            Some(_) => spans.extend(open.take().map(|start| start..text.len())),
            None => {}
        }
        rest = &rest[at + mark.map_or(1, |_| MARK_BYTES)..];
    }
    (text + rest, spans)
}

/// `at`, or the start of the mark that a cut there would split.
pub fn before_mark(bytes: &[u8], at: usize) -> usize {
    let is_mark = |start: &usize| {
        bytes[*start] == b'`'
            && MARKS
                .iter()
                .any(|it| bytes[*start..].starts_with(it.as_bytes()))
    };
    (at.saturating_sub(MARK_BYTES - 1)..at)
        .find(is_mark)
        .unwrap_or(at)
}

/// Spans that do not fit the text are passed over, since they may come from a file.
fn with_marks(text: &str, spans: &[Range<usize>]) -> String {
    let (mut marked, mut done) = (String::new(), 0);
    for span in spans {
        let inner = (text.get(span.clone())).and_then(|it| it.strip_prefix('`')?.strip_suffix('`'));
        if let Some((before, inner)) = text.get(done..span.start).zip(inner) {
            marked.extend([before, &code(inner)]);
            done = span.end;
        }
    }
    marked + &text[done..]
}

/// The spans of those plain texts that have any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CodeSpans(BTreeMap<String, Vec<Range<usize>>>);

impl CodeSpans {
    /// Makes `text` plain, and remembers its spans.
    pub fn settle(&mut self, text: &mut String) {
        let spans;
        (*text, spans) = split(text);
        if !spans.is_empty() {
            self.0.insert(text.clone(), spans);
        }
    }

    /// A settled text as it was before, to be shown or to become part of another.
    pub fn marked(&self, text: &str) -> String {
        with_marks(text, self.0.get(text).map_or(&[], Vec::as_slice))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::text;

    #[test]
    fn only_single_backticks_on_one_line_make_a_span() {
        for (text, wanted) in [
            ("Use `a` and `b c`.", &["`a`", "`b c`"][..]),
            ("A ` alone\nand `x`", &["`x`"]),
            ("```\nblock\n``` ``", &[]),
        ] {
            let (plain, spans) = split(&trusted(text));
            assert_eq!(plain, text);
            assert_eq!(
                Vec::from_iter(spans.into_iter().map(|it| &text[it])),
                wanted
            );
        }
    }

    #[test]
    fn a_cut_leaves_no_part_of_a_mark() {
        let marked = trusted("a `b` c");
        for limit in 0..marked.len() {
            let cut = plain(&text::brief(&marked, limit));
            assert!("a `b` c".starts_with(cut.trim_end_matches('…')), "{cut:?}");
        }
    }
}
