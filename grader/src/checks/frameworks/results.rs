//! From what a framework said of a case to the result that a student reads.

use std::time::Duration;

use runner::Status as Ended;

use super::watch::Watched;
use super::{Outcome, Verdict, case};
use crate::checks::diagnose::{Sign, Sources, Symptom};
use crate::checks::ending;
use crate::checks::figures::Figure;
use crate::checks::step::{self, Trial, blank};
use crate::model::disclosure;
use crate::model::feedback::Feedback;
use crate::model::results::{Ranking, Status, TestResult};
use crate::model::suite::Listed;
use crate::model::test::{Exit, Test};
use crate::process::sandbox::Stop;
use crate::support::code_spans::trusted;
use crate::support::text;

pub fn stopped(test: &Test, trial: Trial, stop: &Stop) -> TestResult {
    step::stopped(blank(test, trial.part), stop)
}

/// Why a run ended before its cases had, and what a second run could find out about that.
pub fn cut_short(run: &Watched, trial: Trial) -> (Outcome, Option<Symptom>) {
    let (mut report, in_case) = (run.as_report(), run.current.is_some());
    if run.has_hung {
        report.status = Ended::Timeout;
        report.message = match in_case {
            true => format!(
                "The program was stopped because it was still running after the time limit of {}.",
                run.limit
            ),
            false => {
                "The program was stopped because it ran for too long before the case could start."
                    .into()
            }
        };
        report.wall_ms = (run.start_up + run.limit.0.unwrap_or_default()).as_secs_f64() * 1e3;
        report.waited_ms = None;
    }
    let cause = ending::abnormal(&report, Exit::Any)
        .map(|problem| problem.message)
        .or(ending::uncaught(&report, trial.files));
    let message = cause.unwrap_or_else(|| {
        match (
            in_case,
            ending::first_error(&report),
            report.exit_code.unwrap_or_default(),
        ) {
            (true, _, code) => Outcome::exited(Some(code)).message,
            (false, Some(error), 1..) => format!(
                "The tests could not start: {}.",
                error.trim_end_matches('.')
            ),
            (false, _, _) if run.started.is_empty() => {
                "The program ended before any case had run. Look for a call of exit.".into()
            }
            (false, ..) => "This case did not run.".into(),
        }
    });
    if trial.step.student_modules.is_some() {
        return (apart(run, trial, message), None);
    }
    let outcome = Outcome {
        verdict: Verdict::Error,
        // pytest marks the lines of an error so.
        message: message.replace(": E   ", ": "),
        printed: Some(run.printed.clone()),
        ..Outcome::default()
    };
    (outcome, Symptom::of(&report))
}

/// The student's side tells where it was, so no second run is needed.
fn apart(run: &Watched, trial: Trial, cause: String) -> Outcome {
    let sources = Sources {
        dir: Some(trial.dir),
        files: trial.files,
    };
    let own = sources.own(&run.student_stack);
    let (event, rest) = cause
        .split_once(". ")
        .unwrap_or((cause.trim_end_matches('.'), ""));
    let message = own
        .first()
        .map(|frame| format!("{event}; it was {}. {rest}", frame.place()));
    Outcome {
        verdict: Verdict::Error,
        message: message.unwrap_or(cause),
        details: sources.listing(&own),
        printed: Some(run.printed.clone()),
        ..Outcome::default()
    }
}

/// For a case that was a program of its own.
pub fn symptom_of(outcome: &Outcome) -> Option<Symptom> {
    let took = Duration::from_secs_f64(outcome.wall_ms / 1e3);
    outcome
        .signal
        .map(|signal| Symptom::new(Sign::Crash(signal), None, took))
}

pub fn of(test: &Test, trial: Trial, outcome: Outcome) -> TestResult {
    let listed = &case(test).listed;
    let by_verdict = f64::from(u8::from(outcome.verdict == Verdict::Passed));
    let claimed = outcome
        .score
        .zip(listed.weight)
        .filter(|(score, weight)| score.is_finite() && *weight > 0.0);
    let share = claimed.map_or(by_verdict, |(score, weight)| {
        disclosure::share((score / weight).clamp(0.0, 1.0), test.visibility)
    });
    let limit = trial
        .step
        .options
        .timeout
        .and_then(|limit| limit.0)
        .filter(|limit| outcome.wall_ms * 2.0 > limit.as_secs_f64() * 1e3);
    let blank = TestResult {
        wall_ms: outcome.wall_ms,
        timed: true,
        figures: Vec::from_iter(figure(listed, &outcome)),
        near_limits: Vec::from_iter(limit.map(|limit| {
            format!(
                "{:.2}s of its timeout of {}",
                outcome.wall_ms / 1e3,
                runner::Time(Some(limit))
            )
        })),
        ..blank(test, trial.part)
    };
    if outcome.verdict == Verdict::Passed && share == 1.0 {
        return blank.with(Status::Passed, "Passed.");
    }
    let mut output = Feedback::default();
    let message = listed
        .hide_errors
        .as_deref()
        .map(trusted)
        .unwrap_or_else(|| {
            output.code("Details", &outcome.details, 30);
            text::brief(message(&outcome, trial), 400)
        });
    output.code(
        "Your output",
        outcome.printed.as_deref().unwrap_or_default(),
        24,
    );
    output.hint(test.hint.as_deref());
    TestResult {
        output,
        score: share * test.points,
        // Apart from the other cases, it may lack what one of them sets up.
        is_doubtful: outcome.verdict == Verdict::Error || !case(test).is_among_all,
        ..blank.with(Status::Failed, message)
    }
}

fn figure(listed: &Listed, outcome: &Outcome) -> Option<Ranking> {
    let ((name, order), value) = listed.leaderboard.as_ref().zip(outcome.figure.as_ref())?;
    let figure: Figure =
        serde_json::from_value(serde_json::json!({"name": name, "value": value, "order": order}))
            .ok()?;
    Some(figure.into())
}

pub fn message(outcome: &Outcome, trial: Trial) -> String {
    let cause = cause(outcome, trial);
    match outcome.note.as_str() {
        "" => cause,
        note => format!("{}. {note}", text::brief(cause.trim_end_matches('.'), 220)),
    }
}

fn cause(outcome: &Outcome, trial: Trial) -> String {
    let place = outcome
        .places
        .iter()
        .find_map(|(file, line)| ending::place(file, *line, trial.files));
    let said = outcome.message.trim();
    match (outcome.verdict, outcome.signal, place) {
        (Verdict::Passed, ..) => "It earned only part of its points.".into(),
        (Verdict::Skipped, ..) => format!("The case was skipped. {said}").trim_end().into(),
        (_, Some(signal), _) => runner::signals::explain(signal)
            .split_inclusive(". ")
            .next()
            .unwrap_or_default()
            .into(),
        _ if said.is_empty() => {
            let mut report = runner::Report::new(Ended::Exited, "");
            let printed = outcome.printed.as_deref().unwrap_or_default();
            report.stderr.0 = printed.into();
            let last_line = || {
                printed
                    .lines()
                    .rfind(|line| !line.trim().is_empty())
                    .map(Into::into)
            };
            ending::uncaught(&report, trial.files)
                .or_else(last_line)
                .unwrap_or("The case failed.".into())
        }
        (_, _, Some(place)) => format!(
            "The program stopped with an error at {place}: {}",
            text::closed(said)
        ),
        _ => said.into(),
    }
}
