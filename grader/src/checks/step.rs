//! One step: its command is run, and each of its tests gets a result.

use std::path::Path;

use runner::{Report, Request, Size, Time};

use super::missing::Symptoms;
use super::{Check, StudentFiles, diagnose, figures, prepare};
use crate::model::assignment::{Part, Step};
use crate::model::feedback::Feedback;
use crate::model::results::{Status, TestResult};
use crate::model::suite::Case;
use crate::model::test::{Kind, Test};
use crate::process::sandbox::{Sandbox, Stop};
use crate::support::error::{Context, Error};
use crate::support::text;
use crate::support::tree::Saved;

/// A step, and all around it.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub part: &'a Part,
    pub step: &'a Step,
    pub sandbox: &'a Sandbox,
    pub dir: &'a Path,
    /// The names of the student's files.
    pub files: &'a [String],
    /// What failed set-up lines printed before it.
    pub set_up: &'a Feedback,
}

/// A finished run.
pub struct Run<'a> {
    pub trial: Trial<'a>,
    pub report: Report,
    pub near_limits: Vec<String>,
    pub beside: Beside,
}

/// What went on beside a run, as in its server.
#[derive(Default)]
pub struct Beside {
    /// The test fails, whatever the run did.
    pub fails: bool,
    /// The cause, if the test fails.
    pub message: Option<String>,
    pub feedback: Feedback,
    pub crash: Option<diagnose::Symptom>,
}

/// The result that `test` has before it runs.
pub fn blank(test: &Test, part: &Part) -> TestResult {
    let mut blank = TestResult::new(
        &format!("{}{}", part.prefix, test.name),
        test.points,
        test.visibility,
    );
    if let Kind::Case(Case {
        listed,
        public_name,
        ..
    }) = &test.kind
    {
        blank.public_name = public_name
            .as_ref()
            .map(|name| text::one_line(format!("{}{name}", part.prefix)));
        blank.merged.extend(
            listed
                .number
                .clone()
                .map(|number| ("number".into(), number.into())),
        );
        blank
            .merged
            .extend((!listed.tags.is_empty()).then(|| ("tags".into(), listed.tags.clone().into())));
    }
    blank
}

pub fn stopped(blank: TestResult, stop: &Stop) -> TestResult {
    match stop {
        Stop::OutOfTime => {
            blank.with(Status::Skipped, "The time for the whole submission ran out before this could finish.")
        }
        Stop::Fault(cause) => TestResult {
            staff_output: Some(text::excerpt(cause.to_string().trim_end(), 60)),
            ..blank.with(
                Status::Error,
                "This could not be graded, through a fault of the grader or the assignment and not of yours.",
            )
        },
    }
}

/// Limits of which the run used more than half.
pub fn near_limits(request: &Request, report: &Report) -> Vec<String> {
    let time = |what, used: f64, limit: Time| {
        let near = used * 2.0 > limit.0?.as_secs_f64() * 1e3;
        near.then(|| format!("{:.2}s of its {what} of {limit}", used / 1e3))
    };
    let size = |what, used: u64, limit: Size| {
        (used * 2 > limit.0?).then(|| format!("{used} bytes of its {what} of {limit}"))
    };
    let near = [
        time(
            "timeout",
            report.wall_ms - report.waited_ms.unwrap_or_default(),
            request.timeout,
        ),
        time("cpu", report.cpu_ms, request.cpu),
        size("memory", report.peak_memory_bytes, request.memory),
        size(
            "max_output",
            report.stdout.0.len().max(report.stderr.0.len()) as u64,
            request.max_output,
        ),
    ];
    near.into_iter().flatten().collect()
}

/// A fault, if bash or the interpreter of staff's script could not be started.
pub fn check_start(request: &Request, text: &str, report: &Report) -> Result<(), Error> {
    let is_students = request.command[0] != "bash" && text.trim_start().starts_with("./");
    if report.status == runner::Status::StartFailed && !is_students {
        return Err(Error::Fault(report.message.clone()));
    }
    Ok(())
}

impl<'a> Trial<'a> {
    /// What `--verbose` calls it.
    pub fn name(self) -> String {
        let Some(first) = self.step.tests.first() else {
            return format!("{}set-up", self.part.prefix);
        };
        let name = blank(first, self.part).name;
        match (&first.kind, self.step.tests.len() - 1) {
            (Kind::Case(_), more @ 1..) => format!("{name} and {more} more"),
            _ => name,
        }
    }

    /// The results of each of the step's tests, and how its run ended.
    pub fn judge(self) -> Result<(Vec<Vec<TestResult>>, Symptoms), Stop> {
        let mut start = (self.step.repeats > 0)
            .then(|| StudentFiles(self.dir).save(self.sandbox))
            .transpose()?
            .and_then(Result::ok);
        let mut earlier = Vec::new();
        for run in 0.. {
            let (mut results, mut symptoms) = self.judge_once(run == self.step.repeats)?;
            figures::keep_best(&mut results, &earlier);
            let mut failures = results
                .iter_mut()
                .flatten()
                .filter(|it| matches!(it.status, Status::Failed | Status::Error))
                .peekable();
            if failures.peek().is_some() || run == self.step.repeats {
                let lead = format!("Run {} of {} failed. ", run + 1, self.step.repeats + 1);
                for failed in
                    failures.filter(|it| self.step.repeats > 0 && it.status == Status::Failed)
                {
                    failed.message.insert_str(0, &lead);
                }
                if let Some(symptom) = symptoms
                    .unexplained
                    .as_mut()
                    .filter(|_| self.step.repeats > 0)
                {
                    symptom.ending = symptom
                        .ending
                        .take()
                        .map(|ending| format!("{lead}{ending}"));
                }
                return Ok((results, symptoms));
            }
            earlier = results;
            start
                .iter_mut()
                .try_for_each(Saved::restore)
                .or_fault("cannot put back a test's files")?;
        }
        unreachable!("the last run returns")
    }

    /// What takes another run follows only the last run, or one that failed.
    fn judge_once(self, is_last: bool) -> Result<(Vec<Vec<TestResult>>, Symptoms), Stop> {
        let (mut checks, tests) = (self.prepare()?, &self.step.tests);
        if let Some(conducted) = tests
            .iter()
            .zip(&checks)
            .find_map(|(test, check)| check.conduct(test, self))
        {
            return conducted;
        }
        let (mut results, exit_code, symptoms) = self.run(|run| {
            let judge = |(test, check): (_, &dyn Check)| {
                check
                    .judge(test, &run)
                    .unwrap_or_else(|stop| vec![stopped(blank(test, self.part), &stop)])
            };
            let mut results: Vec<_> = tests
                .iter()
                .zip(checks.iter().map(Box::as_ref))
                .map(judge)
                .collect();
            let mut symptoms = Symptoms::of(&run.report, tests);
            symptoms.is_abnormal |= run.beside.message.is_some();
            symptoms.unexplained = diagnose::examine(&run, &mut results);
            (results, run.report.exit_code, symptoms)
        })?;
        for result in results.iter_mut().flatten() {
            result.is_doubtful = symptoms.is_abnormal && result.status == Status::Failed;
        }
        let goes_on = !is_last
            && results[0]
                .iter()
                .all(|result| result.status == Status::Passed);
        for (index, (test, check)) in tests
            .iter()
            .zip(&mut checks)
            .enumerate()
            .filter(|_| !goes_on)
        {
            let later = check.follow_up(test, &results[0], exit_code);
            results[index].extend(later);
        }
        Ok((results, symptoms))
    }

    /// One check for each of the step's tests.
    pub fn prepare(self) -> Result<Vec<Box<dyn Check + 'a>>, Stop> {
        self.step
            .tests
            .iter()
            .map(|test| Ok(prepare(test, self)?))
            .collect()
    }

    /// Runs the command, and hands the run to `consume`.
    pub fn run<T: Send>(self, consume: impl FnOnce(Run) -> T + Send) -> Result<T, Stop> {
        let Self {
            step, sandbox, dir, ..
        } = self;
        let Some(command) = &step.command else {
            let mut report = Report::new(runner::Status::Exited, "No command was run.");
            report.exit_code = Some(0);
            return Ok(consume(Run {
                trial: self,
                report,
                near_limits: Vec::new(),
                beside: Beside::default(),
            }));
        };
        if let Some(server) = &step.server {
            return super::server::run(self, server, command, consume);
        }
        let request = sandbox.request(command, &step.options, dir)?;
        sandbox.run(request.clone(), step.stdin.as_ref(), |report| {
            check_start(&request, command.text(), &report)?;
            let near_limits = near_limits(&request, &report);
            Ok(consume(Run {
                trial: self,
                report,
                near_limits,
                beside: Beside::default(),
            }))
        })?
    }
}
