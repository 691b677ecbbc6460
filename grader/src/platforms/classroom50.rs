//! In Classroom 50's job, whose current folder is the student's checkout.

use std::fs;
use std::path::Path;
use std::time::Instant;

use super::{tell_staff, time_left};
use crate::grade::{Options, grade, load};
use crate::model::policy::CLASSROOM50_BUDGET;
use crate::model::results::Results;
use crate::process::interrupt;
use crate::process::sandbox::Settings;
use crate::render::classroom50::release_body;
use crate::render::{Format, Style, render};
use crate::support::error::{Context, Result};
use crate::support::files::write_atomically;
use crate::support::terminal::print;

const RESULT: &str = "result.json";
const RELEASE_BODY: &str = "release-body.md";

/// Writes the score and the release's text, and prints the results for the log. Students read all three.
pub fn run(assignment: &Path) -> Result<Results> {
    let began = Instant::now();
    let assignment = load(assignment)?;
    let checkout = std::env::current_dir().or_fault("cannot find the checkout")?;
    let [result, body] = [RESULT, RELEASE_BODY].map(|name| checkout.join(name));
    // A student can commit anything under these names, even a folder.
    for path in [&result, &body] {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(_) => Ok(()),
        }
        .or_fault(format_args!("cannot replace {}", path.display()))?;
    }
    let options = Options {
        sandbox: Settings {
            time_budget: time_left(&assignment, CLASSROOM50_BUDGET, began),
            ..Settings::default()
        },
        ..Options::default()
    };
    interrupt::listen(interrupt::GRADING)?;
    let results = grade(&assignment, &checkout, &options)?;
    let shown = results.for_student();
    let json = render(&results, Format::Classroom50, Style::default());
    write_atomically(&body, release_body(&shown).as_bytes())?;
    write_atomically(&result, json.as_bytes())?;
    print(&render(&shown, Format::Text, Style::default()))?;
    tell_staff(&results);
    Ok(results)
}
