//! `call`: a driver makes the call in the sandbox, and what came back is compared out here.

use std::io::Write;
use std::path::Path;

use runner::Status;

use super::outcome::{self, Outcome, Raised, Stage};
use super::words::{Words, shown};
use super::{NOTEBOOK_LOADER, difference};
use crate::checks::step::Run;
use crate::checks::{Check, Problem, Verdict, ending, plain};
use crate::model::call::{Call, DRIVER, Expected, FOLDER};
use crate::model::results::TestResult;
use crate::model::test::{Exit, Test};
use crate::process::sandbox::Stop;
use crate::support::code_spans::code;
use crate::support::error::{Context, Result};
use crate::support::literal::{MOST_BYTES, Value};
use crate::support::{text, tree};

/// Puts the driver and the call into `dir`, in place of whatever a submission or an earlier test left there.
pub fn install(call: &Call, dir: &Path) -> Result<()> {
    let source = format!("{}\0{}", call.set_up, call.last);
    let files = [(DRIVER, include_str!("grader_call.py")), ("call", &source)];
    let loader = call.module.ends_with(".ipynb").then_some(NOTEBOOK_LOADER);
    let write = |(name, text): (&str, &str)| {
        let path = Path::new(FOLDER).join(name);
        tree::force_file(dir, &path, 0o644, |file| file.write_all(text.as_bytes()))
    };
    tree::take_over(dir)
        .and_then(|()| tree::remove(&dir.join(FOLDER)))
        .and_then(|()| files.into_iter().chain(loader).try_for_each(write))
        .or_fault("cannot write a call's files")
}

impl Check for &Call {
    fn judge(&self, test: &Test, run: &Run) -> Result<Vec<TestResult>, Stop> {
        let words = Words { call: self, run };
        let verdict = match ending::abnormal(&run.report, Exit::Any) {
            Some(mut problem) => {
                words.place_crash(&mut problem);
                Err(problem)
            }
            // Whether it should have asked is the dialogue's to judge.
            None if test.dialogue.is_some() && run.report.status == Status::WaitingForInput => {
                Ok(())
            }
            None => outcome::read(run.trial.dir, |read| {
                let (outcome, value) = read.ok_or_else(|| cut_short(&words))?;
                verdict(&words, &self.expected, &outcome, &value).map_err(|mut problem| {
                    problem.feedback.append(words.stopped_cells(&outcome));
                    problem
                })
            }),
        };
        let of_streams = match verdict {
            Ok(()) => plain::failure(test, run, false)?,
            Err(_) => None,
        };
        Ok(vec![
            of_streams.unwrap_or_else(|| run.result(test, verdict, &[])),
        ])
    }

    fn cases(&self, run: &Run) -> Result<Result<Option<String>, Problem>> {
        if run.report.status == Status::WaitingForInput {
            return Ok(Ok(None));
        }
        let words = Words { call: self, run };
        Ok(outcome::read(run.trial.dir, |read| {
            let (outcome, value) = read.ok_or_else(|| cut_short(&words))?;
            match self.expected {
                Expected::Unrecorded { returns, raises } => {
                    record(&words, &outcome, &value, [returns, raises])
                }
                _ => verdict(&words, &self.expected, &outcome, &value).map(|()| None),
            }
        }))
    }
}

fn cut_short(words: &Words) -> Problem {
    let Run { report, trial, .. } = words.run;
    let could_not_run = matches!(report.exit_code, Some(126 | 127));
    let cause = ending::exit_code(report, Exit::Code(0), trial.files).err();
    cause.filter(|_| could_not_run).unwrap_or_else(|| {
        Problem::new(format!(
            "Python ended before {} gave a result. Look for a call of {}.",
            words.subject(),
            code("os._exit")
        ))
    })
}

/// What the last line raised. A function that is not there has raised nothing.
fn raised_by_call(outcome: &Outcome) -> Option<&Raised> {
    let is_absent = |error: &Raised| error.is("NameError") && error.missing_name().is_some();
    (outcome.error.as_ref()).filter(|error| outcome.stage == Stage::Calling && !is_absent(error))
}

fn verdict(words: &Words, expected: &Expected, outcome: &Outcome, value: &Value) -> Verdict {
    if let Some(error) = &outcome.error {
        let is_meant = raised_by_call(outcome).is_some_and(|error| match expected {
            Expected::Raises(class) if error.missing_name().is_some() => error.class() == class,
            Expected::Raises(class) => error.is(class),
            Expected::AnyValue => {
                error.is("SystemExit") && ["", "0", "None"].contains(&error.text.as_str())
            }
            _ => false,
        });
        return match is_meant {
            true => Ok(()),
            false => Err(words.raised(error, outcome)),
        };
    }
    let refusal = outcome.refusal.as_ref().map(|it| text::brief(it, 400));
    match (expected, refusal) {
        (_, Some(sentence)) if outcome.stage != Stage::Writing => Err(Problem::new(sentence)),
        (Expected::AnyValue, _) => Ok(()),
        (_, Some(what)) => Err(Problem::new(format!("{} {what}.", words.gave()))),
        (Expected::Raises(class), _) => Err(words.not_raised(class, value)),
        (Expected::Returns(wanted), _) => difference::first(wanted, value, words.call.tolerance)
            .map_or(Ok(()), |found| Err(words.wrong_value(wanted, value, found))),
        (Expected::Unrecorded { .. }, _) => Err(Problem::new("The test is not recorded yet.")),
    }
}

/// What the reference did, if that is one of the things that staff asked to record.
fn record(
    words: &Words,
    outcome: &Outcome,
    value: &Value,
    [returns, raises]: [bool; 2],
) -> Result<Option<String>, Problem> {
    let done = match raised_by_call(outcome).filter(|it| raises && it.missing_name().is_none()) {
        Some(error) => Expected::Raises(error.class().into()),
        None => Expected::Returns(value.clone()),
    };
    let (gave, record) = (words.gave(), done.record());
    if let Some(kind) = value.first_other() {
        return Err(Problem::new(format!(
            "{gave} something that is or holds an object of type `{}`, which is not plain data such as a number, a string or a list. End the call with its attributes, or with `list(...)` or `str(...)` of it.",
            text::brief(kind, 80)
        )));
    }
    verdict(words, &done, outcome, value)?;
    if !returns && matches!(done, Expected::Returns(_)) {
        let message = format!("{gave} {}, and raised nothing.", shown(value));
        return Err(Problem::new(message));
    } else if record.as_ref().is_some_and(|it| it.len() > MOST_BYTES) {
        let message = format!("{gave} a value that is too large to record.");
        return Err(Problem::new(message));
    }
    Ok(record)
}
