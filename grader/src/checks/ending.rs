//! How a run ended: limits, crashes and exit codes, in words that point at the cause.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;
use runner::{Report, Status};

use super::Problem;
use super::diagnose::{self, Frame};
use crate::model::last_line::LastLine;
use crate::model::test::Exit;
use crate::support::text;

/// What a shell exits with when a program under it dies of a signal.
const CRASH_CODES: RangeInclusive<i32> = 129..=159;

/// A limit or a crash, unless `named` is that exit code.
pub fn abnormal(report: &Report, named: Exit) -> Option<Problem> {
    let words = match report.exit_code.filter(|_| report.status == Status::Exited) {
        Some(code) if matches!(named, Exit::Code(wanted) if i32::from(wanted) == code) => {
            return None;
        }
        Some(code) if CRASH_CODES.contains(&code) => {
            let crash = runner::signals::explain(code - 128);
            // What runner says after its own account of the crash, such as a missing account.
            let hint = crash
                .split_once(": ")
                .and_then(|(_, cause)| report.message.split_once(cause))
                .unwrap_or_default()
                .1;
            format!("{crash}{hint} (The shell reported this as exit code {code}.)")
        }
        Some(_) => return None,
        // Whether it should have asked is the dialogue's to judge.
        None if report.status == Status::WaitingForInput => return None,
        None => report.message.clone(),
    };
    let (first, advice) = words.split_at(words.find(". ").map_or(words.len(), |at| at + 1));
    let mut problem = Problem::new(first);
    problem.feedback.prose("", advice.trim());
    Some(problem)
}

/// `files` are the student's, so that a trace points at a line of theirs.
pub fn exit_code(report: &Report, wanted: Exit, files: &[String]) -> Result<(), Problem> {
    let (Exit::Code(wanted), Some(code)) = (wanted, report.exit_code) else {
        return Ok(());
    };
    if code == i32::from(wanted) {
        return Ok(());
    }
    let stderr = &text::without_colour(&report.error_output().0);
    Err(Problem::new(match uncaught(report, files) {
        Some(cause) => cause,
        None if matches!(code, 126 | 127) && !stderr.is_empty() => {
            let cause = text::brief(LastLine::find(stderr), 200);
            format!(
                "The command could not be run (exit code {code}): {}.",
                cause.trim_start_matches("bash: line 1: ")
            )
        }
        None => format!("The program ended with exit code {code}, but {wanted} was expected."),
    }))
}

/// The end of what a run printed as errors.
pub fn error_text(report: &Report) -> String {
    let stderr = &report.error_output().0;
    let stderr = text::without_colour(&stderr[stderr.len().saturating_sub(256 << 10)..]);
    String::from_utf8_lossy(&stderr).into_owned()
}

/// The exception, the panic or the sanitizer's finding that ended a run.
pub fn uncaught(report: &Report, files: &[String]) -> Option<String> {
    let stderr = error_text(report);
    let of_panic = |(origin, what): (Frame, String)| {
        let place = places(&origin.place(), files).next().unwrap_or_default();
        format!(
            "The program stopped with an error{place}: {}",
            text::closed(&what)
        )
    };
    diagnose::sanitizers::sentence(&stderr, files)
        .or_else(|| exception(&stderr, files))
        .or_else(|| panic(&stderr).map(of_panic))
        .filter(|_| report.exit_code != Some(0))
}

/// Where a Rust program first panicked, and what it said.
pub fn panic(stderr: &str) -> Option<(Frame, String)> {
    static PANIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"thread '.* panicked at (?:'(.*)', )?(.+):([0-9]+):[0-9]+(?::\n(.*))?")
    });
    let found = PANIC.captures(stderr)?;
    let origin = Frame {
        file: Some(found[2].into()),
        line: found[3].parse().ok(),
        ..Frame::default()
    };
    let what = found.get(1).or(found.get(4))?.as_str();
    Some((origin, text::brief(what.trim_end_matches('.'), 200)))
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The student's file whose path ends like `path`.
pub fn own_file<'a>(path: &str, files: &'a [String]) -> Option<&'a String> {
    let name = |path: &'_ str| path.rsplit('/').next().map(str::to_owned);
    let is_system =
        path.starts_with("/usr/") || path.starts_with("/rustc/") || path.contains("/sysdeps/");
    let alike = files
        .iter()
        .filter(|file| !is_system && name(file) == name(path));
    alike.max_by_key(|file| if path.ends_with(*file) { file.len() } else { 0 })
}

/// The notebook and the number in `hw.ipynb, cell 2`, which is the file name that a cell's code has.
pub fn notebook_cell(file: &str) -> Option<(&str, usize)> {
    let (notebook, number) = file.rsplit_once(", cell ")?;
    Some((notebook, number.parse().ok()?))
}

/// The same as [`own_file`], and for a cell of the student's notebook too.
pub fn own_source(path: &str, files: &[String]) -> Option<String> {
    match notebook_cell(path) {
        Some((notebook, cell)) => Some(format!("{}, cell {cell}", own_file(notebook, files)?)),
        None => own_file(path, files).cloned(),
    }
}

/// `stats.py:6`, or `hw.ipynb, cell 2, line 3`.
pub fn file_and_line(file: &str, line: u32) -> String {
    let separator = notebook_cell(file).map_or(":", |_| ", line ");
    format!("{}{separator}{line}", text::brief(file, 200))
}

/// [`file_and_line`], if `file` is one of the student's `files`.
pub fn place(file: &str, line: u32, files: &[String]) -> Option<String> {
    Some(file_and_line(&own_source(file, files)?, line))
}

/// ` at FILE:LINE` for each place in a trace that is the student's.
fn places<'a>(trace: &'a str, files: &'a [String]) -> impl Iterator<Item = String> + 'a {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([-A-Za-z0-9_./+]+\.[a-z]+)(?::|", line )([0-9]+)"#));
    PLACE
        .captures_iter(trace)
        .filter_map(|place| Some(format!(" at {}:{}", own_file(&place[1], files)?, &place[2])))
}

fn exception(stderr: &str, files: &[String]) -> Option<String> {
    let (what, place) = if let Some((_, trace)) = stderr.split_once("Exception in thread \"") {
        (
            trace.lines().next()?.split_once("\" ")?.1,
            places(trace, files).next(),
        )
    } else {
        let trace = &stderr[stderr.find("  File \"")?..];
        (
            trace
                .lines()
                .rfind(|line| !line.is_empty() && !line.starts_with(' '))?,
            places(trace, files).last(),
        )
    };
    Some(format!(
        "The program stopped with an error{}: {}",
        place.unwrap_or_default(),
        text::closed(&text::brief(what, 200))
    ))
}

/// The first line of a failed build's output that names an error.
pub fn first_error(report: &Report) -> Option<String> {
    let streams = [&report.stderr.0, &report.stdout.0].map(|bytes| text::without_colour(bytes));
    let lines = || {
        streams
            .iter()
            .flat_map(|bytes| bytes.split(|byte| *byte == b'\n').take(5000))
    };
    let has = |line: &[u8], word: &str| memchr::memmem::find(line, word.as_bytes()).is_some();
    let words = [
        "undefined reference",
        "multiple definition",
        "error:",
        "error[",
        "Error:",
        "***",
        "not found",
    ];
    let line = words
        .iter()
        .find_map(|word| lines().find(|line| has(line, word)))?;
    Some(text::brief(line.trim_ascii(), 200))
}
