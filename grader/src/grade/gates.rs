//! What must hold before a part's tests run: the required files, the build and the source rules.

use super::build;
use crate::checks::step::stopped;
use crate::checks::{StudentFiles, source};
use crate::model::assignment::{Part, Source};
use crate::model::results::{Status, TestResult};
use crate::process::sandbox::{Sandbox, Stop};
use crate::submission::{Submission, fill};
use crate::support::error::Result;
use crate::support::tree::Snapshot;

/// Why what remains of a part is not run.
pub enum Gate {
    Closed(String),
    Stopped(Stop),
}

impl Gate {
    pub fn apply(&self, blank: TestResult) -> TestResult {
        match self {
            Self::Closed(sentence) => blank.with(Status::Skipped, sentence),
            Self::Stopped(stop) => TestResult {
                staff_output: None,
                ..stopped(blank, stop)
            },
        }
    }
}

/// Builds in `dir`, unless the submission has a `refusal`, and adds the build's result.
pub fn build(
    part: &Part,
    dir: &std::path::Path,
    refusal: Option<String>,
    sandbox: &Sandbox,
    results: &mut Vec<TestResult>,
) -> Result<Result<Snapshot, Gate>> {
    if let Some(gate) = refusal.map(Gate::Closed) {
        results.extend(
            part.build
                .iter()
                .map(|step| gate.apply(build::blank(step, part))),
        );
        return Ok(Err(gate));
    }
    if let Some(step) = &part.build {
        let (result, stop) = build::run(step, part, dir, sandbox);
        let failed = result.status == Status::Failed && !step.goes_on;
        results.push(result);
        if let Some(gate) = stop
            .map(Gate::Stopped)
            .or(failed.then(|| Gate::Closed("Not run, because the build failed.".into())))
        {
            return Ok(Err(gate));
        }
    }
    Ok(StudentFiles(dir)
        .snapshot()?
        .map_err(|problem| Gate::Closed(problem.message.replacen("command", "build", 1))))
}

/// Adds the result of each source rule.
pub fn sources(
    part: &Part,
    built: Result<Snapshot, Gate>,
    submission: &mut Submission,
    sandbox: &Sandbox,
    results: &mut Vec<TestResult>,
) -> Result<Result<Snapshot, Gate>> {
    let blank = |rule: &Source| {
        TestResult::new(
            &format!(
                "{}{}",
                part.prefix,
                rule.name.as_deref().unwrap_or("source rules")
            ),
            rule.points.0,
            rule.visibility,
        )
    };
    let built = match built {
        Ok(built) if !part.sources.is_empty() => built,
        closed => {
            results.extend(
                closed
                    .as_ref()
                    .err()
                    .into_iter()
                    .flat_map(|gate| part.sources.iter().map(|rule| gate.apply(blank(rule)))),
            );
            return Ok(closed);
        }
    };
    // The build may have made headers that the files need, and a student's Makefile may have rewritten the files.
    let dir = sandbox.copy_of(&built)?;
    let files = fill(&dir, part, submission)?.files;
    let mut gate = None;
    for rule in &part.sources {
        let (result, closes) = match source::check(rule, part, &dir, &files, sandbox) {
            Ok(Ok(())) => (
                blank(rule).with(Status::Passed, "The source keeps these rules."),
                None,
            ),
            Ok(Err(problem)) => (
                TestResult {
                    output: problem.feedback,
                    ..blank(rule).with(Status::Failed, problem.message)
                },
                Some(Gate::Closed(format!(
                    "Not run, because \"{}\" failed.",
                    blank(rule).name
                ))),
            ),
            Err(stop) => (stopped(blank(rule), &stop), Some(Gate::Stopped(stop))),
        };
        gate = gate.or(closes.filter(|_| rule.gate));
        results.push(result);
    }
    Ok(gate.map_or(Ok(built), Err))
}
