//! The plain test: how the run ended, its exit code, its streams and its files. The other kinds start with this too.

use std::borrow::Cow;

use super::step::Run;
use super::{Check, Problem, StudentFiles, Verdict, compare, dialogue, ending};
use crate::model::assignment::Step;
use crate::model::results::TestResult;
use crate::model::test::{Content, Exit, Mode, Target, Test};
use crate::process::sandbox::Stop;
use crate::support::error::Result;
use crate::support::heavy::heavy_if;
use crate::support::text;

const MIN_FILE_LIMIT: u64 = 8 << 20;
const LOST_OUTPUT: &str = "Anything that it printed may have been lost in a buffer: flush the output, or print to the error output, to see how far it gets.";

pub struct Plain;

impl Check for Plain {
    fn judge(&self, test: &Test, run: &Run) -> Result<Vec<TestResult>, Stop> {
        Ok(vec![
            failure(test, run, true)?.unwrap_or_else(|| run.result(test, Ok(()), &[])),
        ])
    }
}

/// The test's result, if the run or a comparison fails it. A limit or a signal does so even without `heeds_exit_code`.
pub fn failure(test: &Test, run: &Run, heeds_exit_code: bool) -> Result<Option<TestResult>> {
    let report = &run.report;
    if run.beside.fails {
        return Ok(Some(run.result(test, Err(Problem::new("")), &[])));
    }
    if let Some(mut problem) = ending::abnormal(report, test.exit)
        .filter(|_| heeds_exit_code || report.exit_code.is_none())
    {
        // `runner` says so itself, unless a shell stood between it and the crash.
        if report.exit_code.is_some()
            && report.stdout.0.is_empty()
            && run.trial.step.options.tty != Some(true)
            && test.dialogue.is_none()
        {
            problem.feedback.prose("", LOST_OUTPUT);
        }
        return Ok(Some(run.result(test, Err(problem), &[])));
    }
    if let Err(problem) = dialogue::check_ending(test, run) {
        return Ok(Some(run.result(test, Err(problem), &[])));
    }
    let wanted = if heeds_exit_code {
        test.exit
    } else {
        Exit::Any
    };
    let (mut problems, mut differing) = (
        Vec::from_iter(ending::exit_code(report, wanted, run.trial.files).err()),
        Vec::new(),
    );
    for (target, content) in &test.expected {
        if let Err(problem) = compare_one(test, run, target, content)? {
            problems.push(problem);
            differing.push(target);
        }
    }
    let merge = |mut first: Problem, next: Problem| {
        if next.feedback.is_empty() {
            first.feedback.prose("Also", &next.message);
        }
        first.feedback.append(next.feedback);
        first
    };
    Ok(problems
        .into_iter()
        .reduce(merge)
        .map(|problem| run.result(test, Err(problem), &differing)))
}

/// The most of a produced file that is read, where `expected` bytes are expected.
pub fn file_limit(step: &Step, expected: u64) -> u64 {
    step.options
        .limits
        .max_output
        .map_or(MIN_FILE_LIMIT, |limit| limit.0.unwrap_or(u64::MAX))
        .max(MIN_FILE_LIMIT)
        .max(expected * 2)
}

fn compare_one(test: &Test, run: &Run, target: &Target, content: &Content) -> Result<Verdict> {
    let produced = match target {
        Target::File(path) => run
            .trial
            .dir
            .join(path)
            .symlink_metadata()
            .map_or(0, |file| file.len()),
        _ => 0,
    };
    heavy_if(content.size().max(produced), || {
        let actual: Cow<[u8]> = match target {
            Target::Stdout => dialogue::compared_output(test, &run.report),
            Target::Stderr => (&run.report.stderr.0).into(),
            Target::File(path) => match StudentFiles(run.trial.dir)
                .read(path, file_limit(run.trial.step, content.size()))?
            {
                Ok(bytes) => bytes.into(),
                Err(problem) => return Ok(Err(problem)),
            },
        };
        let (expected, actual) = (test.comparison.expected(content)?, test.masked(actual));
        let expected = if test.comparison.mode == Mode::Regex {
            expected
        } else {
            test.masked(expected)
        };
        let verdict = compare::compare(target, &expected, &actual, &test.comparison).map_err(
            |mut problem| {
                // The directory's name, as in a traceback, is noise that changes from run to run.
                let shown = text::without_folder(&actual, run.trial.dir);
                if shown.len() < actual.len() {
                    let plainer = compare::compare(target, &expected, &shown, &test.comparison);
                    problem = plainer.err().unwrap_or(problem);
                }
                if !test.mask.is_empty() {
                    problem
                        .feedback
                        .prose("Note", "Text that may vary is left out of the comparison.");
                }
                problem
            },
        );
        // Its line endings or its byte order mark may have been meant after all.
        let matches_as_saved = || match content {
            Content::WindowsFile(path) => std::fs::read(path).is_ok_and(|raw| {
                raw == *actual
                    || raw.starts_with("\u{feff}".as_bytes())
                        && test.comparison.mode != Mode::Regex
                        && compare::compare(target, &raw, &actual, &test.comparison).is_ok()
            }),
            _ => false,
        };
        Ok(verdict.or_else(|problem| {
            if matches_as_saved() {
                Ok(())
            } else {
                Err(problem)
            }
        }))
    })
}
