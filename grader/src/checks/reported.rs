//! Test frameworks: cases from JUnit XML, or counts from a last line.

use std::io::ErrorKind;
use std::path::Path;

use runner::{Report, Size};

use super::junit::{self, Case, Cases, MAX_CASES};
use super::step::Run;
use super::{Check, Problem, StudentFiles, Verdict, ending, plain, xml};
use crate::model::disclosure;
use crate::model::last_line::LastLine;
use crate::model::results::{Status, TestResult, Visibility};
use crate::model::test::{Framework, Reported, Test};
use crate::process::sandbox::Stop;
use crate::support::error::{Context, Result};
use crate::support::heavy::heavy_if;
use crate::support::pattern::Pattern;
use crate::support::{text, tree};

/// What frameworks put in a failed case's name or message when it stands for tests that they could not load:
/// pytest, unittest, nose, JUnit 4, Jest and Go.
const NOT_COLLECTED: [&str; 8] = [
    "collection failure",
    "unittest.loader.",
    "nose.failure.",
    "initializationError",
    "Test suite failed to run",
    "[build failed]",
    "[setup failed]",
    "pytest.internal",
];

/// The files in `dir` that match `pattern`.
fn reports(dir: &Path, pattern: &str) -> Result<Result<Vec<std::path::PathBuf>, Problem>> {
    let pattern = Pattern::new(pattern).or_invalid("results")?;
    let matching = |files: tree::Snapshot| {
        let mut paths: Vec<_> = files
            .files()
            .filter(|path| pattern.matches(&path.to_string_lossy()))
            .map(Path::to_owned)
            .collect();
        paths.sort();
        paths
    };
    Ok(StudentFiles(dir).snapshot()?.map(matching))
}

/// A report that is there before the run was handed in, or is left from an earlier test.
pub fn prepare(reported: &Reported, dir: &Path) -> Result<Reported> {
    if let Framework::Junit(pattern) = &reported.framework {
        for path in reports(dir, pattern)?.unwrap_or_default() {
            tree::remove(&dir.join(path)).or_fault("cannot remove an old test report")?;
        }
    }
    Ok(reported.clone())
}

impl Check for Reported {
    fn judge(&self, test: &Test, run: &Run) -> Result<Vec<TestResult>, Stop> {
        // A framework's exit code is often its number of failures.
        if let Some(failed) = plain::failure(test, run, false)? {
            return Ok(vec![failed]);
        }
        let shown = |verdict: Verdict| run.result(test, verdict, &[]);
        Ok(match &self.framework {
            Framework::Junit(pattern) => {
                by_cases(test, self, junit_cases(run, self, pattern)?, shown)
            }
            Framework::LastLine => vec![by_last_line(
                test,
                self,
                &run.report,
                run.trial.files,
                shown,
            )],
        })
    }

    fn cases(&self, run: &Run) -> Result<Result<Option<String>, Problem>> {
        let cases = match &self.framework {
            Framework::LastLine => total_to_record(&run.report),
            Framework::Junit(pattern) => junit_cases(run, self, pattern)?.and_then(names_to_record),
        };
        Ok(cases.and_then(|cases| match cases.as_str() {
            "" | "0\n" => Err(Problem::new("It runs no case.")),
            _ => Ok(Some(cases)),
        }))
    }
}

fn total_to_record(report: &Report) -> Result<String, Problem> {
    match LastLine::parse(&report.stdout.0).map_err(Problem::new)? {
        LastLine {
            passed: 0,
            total: 1..,
            ..
        } => Err(Problem::new(format!(
            "It passes no case, as when its tests cannot be collected.\n{}",
            text::excerpt(text::without_colour(&report.stderr.0), 12)
        ))),
        line => Ok(format!("{}\n", line.total)),
    }
}

/// A failure to load the tests is reported as a case. If that were recorded, no right submission would have it.
fn names_to_record(mut cases: Vec<Case>) -> Result<String, Problem> {
    cases.retain(|case| case.status != Status::Skipped);
    let refusal = |why: &str, case: &Case| {
        Problem::new(format!(
            "{why}\n{}: {}\n{}",
            case.id, case.message, case.trace
        ))
    };
    let failed = || cases.iter().filter(|case| case.status == Status::Failed);
    let is_uncollected = |case: &&Case| {
        NOT_COLLECTED
            .iter()
            .any(|words| case.id.contains(words) || case.message.contains(words))
    };
    if let Some(case) = failed().find(is_uncollected) {
        Err(refusal("Its tests could not be collected.", case))
    } else if let Some(case) = cases.first().filter(|_| failed().count() == cases.len()) {
        Err(refusal(
            "It passes no case, as when its tests cannot be collected.",
            case,
        ))
    } else {
        Ok(cases.iter().map(|case| format!("{}\n", case.id)).collect())
    }
}

fn junit_cases(
    run: &Run,
    reported: &Reported,
    pattern: &str,
) -> Result<Result<Vec<Case>, Problem>> {
    let dir = run.trial.dir;
    let paths = match reports(dir, pattern)? {
        Ok(paths) if paths.is_empty() => {
            return Ok(Err(Problem::new(format!(
                "The tests stopped before they wrote their report ({pattern})."
            ))));
        }
        Ok(paths) => paths,
        Err(problem) => return Ok(Err(problem)),
    };
    let (mut cases, mut room) = (Cases::new(dir, reported.has_old_records), xml::MAX_BYTES);
    for path in paths {
        let unreadable = |cause: &str| {
            Problem::new(format!(
                "The test report {} cannot be read: {cause}.",
                path.display()
            ))
        };
        let bytes = match tree::read_regular(dir, &path, room) {
            Err(cause) if cause.kind() == ErrorKind::FileTooLarge => {
                return Ok(Err(unreadable(&format!(
                    "the reports are larger than {}",
                    Size(Some(xml::MAX_BYTES))
                ))));
            }
            other => other.or_fault("cannot read a test report")?,
        };
        room -= bytes.len() as u64;
        if let Err(cause) = heavy_if(bytes.len() as u64, || cases.add(&bytes)) {
            return Ok(Err(unreadable(&text::brief(cause, 200))));
        }
    }
    let cases = cases.finish(run.report.exit_code);
    Ok(if cases.is_empty() {
        Err(Problem::new("The test report lists no test cases."))
    } else {
        Ok(cases)
    })
}

/// `shown` gives the result of the whole command, with what was run and printed.
fn by_cases(
    test: &Test,
    reported: &Reported,
    cases: Result<Vec<Case>, Problem>,
    shown: impl Fn(Verdict) -> TestResult,
) -> Vec<TestResult> {
    let mut cases = match cases {
        Ok(cases) => cases,
        Err(problem) => return vec![shown(Err(problem))],
    };
    if let Some(recorded) = &reported.cases {
        let output = shown(Err(Problem::new(""))).output;
        cases = junit::as_recorded(cases, recorded, reported.has_old_records, output);
    }
    let passed = cases
        .iter()
        .filter(|case| case.status == Status::Passed)
        .count();
    // Students see the names of hidden tests, and their own code could choose those of cases that are not recorded.
    if cases.is_empty() || (test.visibility != Visibility::Visible && reported.cases.is_none()) {
        let reported = (passed as u32, cases.len() as u32);
        let counted = disclosure::cases(reported.0, reported.1, None, test.visibility);
        let mut result = share(reported, counted, &shown);
        for case in cases
            .into_iter()
            .filter(|case| case.status != Status::Passed)
            .take(10)
        {
            result.output.prose(&case.id, &case.message);
        }
        return vec![result];
    }
    let (each, blank) = (test.points / cases.len() as f64, shown(Ok(())));
    let (is_visible, mean_ms) = (
        test.visibility == Visibility::Visible,
        blank.wall_ms / cases.len() as f64,
    );
    let result = |(index, case): (usize, Case)| {
        let result = TestResult::new(
            &format!("{}: {}", blank.name, case.id),
            each,
            test.visibility,
        );
        let mut result = TestResult {
            output: case.trace,
            // The student's code can write any time into the report.
            wall_ms: if is_visible { case.wall_ms } else { mean_ms },
            // Frameworks name a case after its arguments, as in `test_double[31337]`.
            public_name: case
                .id
                .split_once('[')
                .map(|(function, _)| format!("{}: {function}[case {}]", blank.name, index + 1)),
            timed: true,
            usage: blank.usage,
            ..result
        };
        if case.status == Status::Failed {
            result.output.hint(test.hint.as_deref());
        }
        TestResult {
            near_limits: blank.near_limits.clone(),
            ..result.with(case.status, case.message)
        }
    };
    cases.into_iter().enumerate().map(result).collect()
}

fn by_last_line(
    test: &Test,
    reported: &Reported,
    report: &Report,
    files: &[String],
    shown: impl Fn(Verdict) -> TestResult,
) -> TestResult {
    match LastLine::parse(&report.stdout.0) {
        Ok(mut line) => {
            let recorded = reported
                .cases
                .iter()
                .flatten()
                .next()
                .and_then(|total| total.parse().ok());
            let counted = disclosure::cases(line.passed, line.total, recorded, test.visibility);
            line.total = line.total.max(recorded.unwrap_or(0));
            line.times.truncate(MAX_CASES);
            TestResult {
                last_line: Some(line.clone()),
                counted: Some(counted),
                ..share((line.passed, line.total), counted, &shown)
            }
        }
        Err(sentence) => shown(Err(Problem::new(
            ending::uncaught(report, files).unwrap_or(sentence),
        ))),
    }
}

/// The result for the cases that passed and their total, of which `counted` decide the score.
fn share(
    (passed, total): (u32, u32),
    counted: (u32, u32),
    shown: &impl Fn(Verdict) -> TestResult,
) -> TestResult {
    let message = format!(
        "{passed} of {} passed.",
        text::count(total as usize, "case")
    );
    if total > 0 && passed == total {
        return shown(Ok(())).with(Status::Passed, message);
    }
    let mut problem = Problem::new(message);
    if counted != (passed, total) {
        let (reached, steps) = counted;
        problem.feedback.prose(
            "",
            &format!("That counts as {reached} of {steps}, since a finer score could give away the input of a test that is not visible."),
        );
    }
    let result = shown(Err(problem));
    TestResult {
        score: result.max_score * f64::from(counted.0) / f64::from(counted.1.max(1)),
        ..result
    }
}
