//! One self-contained page, with no script.

use askama::Template;

use super::{headlines, secrecy, status_word, tally};
use crate::model::feedback::{Body, Side};
use crate::model::results::{Results, Status};
use crate::support::text::score;

#[derive(Template)]
#[template(path = "results.html")]
struct Page<'a> {
    results: &'a Results,
}

pub(super) fn render(results: &Results) -> String {
    Page { results }.render().expect("a string takes anything") + "\n"
}

fn side_class(side: &Side) -> &'static str {
    match side {
        Side::Both => "same",
        Side::Expected => "expected",
        Side::Actual => "actual",
    }
}
