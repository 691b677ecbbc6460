//! One self-contained page, with no script.

use askama::Template;
use askama::filters::{Html, Safe, escape};

use super::{headlines, secrecy, status_word, tally};
use crate::model::feedback::{Body, Side};
use crate::model::results::{Results, Status};
use crate::support::code_spans;
use crate::support::text::score;

#[derive(Template)]
#[template(path = "results.html")]
struct Page<'a> {
    results: &'a Results,
}

pub(super) fn render(results: &Results) -> String {
    let results = &results.with_code_spans();
    Page { results }.render().expect("a string takes anything") + "\n"
}

/// `marked` as HTML: its code spans are `<code>` elements, and all else is text.
pub fn with_code(marked: &str) -> Safe<String> {
    let (text, spans) = code_spans::split(marked);
    let escaped = |text: &str| {
        let Ok(escaped) = escape(text, Html);
        escaped.to_string()
    };
    let (mut html, mut done) = (String::new(), 0);
    for span in spans {
        html += &escaped(&text[done..span.start]);
        html += &format!(
            "<code>{}</code>",
            escaped(&text[span.start + 1..span.end - 1])
        );
        done = span.end;
    }
    Safe(html + &escaped(&text[done..]))
}

fn side_class(side: &Side) -> &'static str {
    match side {
        Side::Both => "same",
        Side::Expected => "expected",
        Side::Actual => "actual",
    }
}
