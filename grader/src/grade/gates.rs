//! What must hold before a part's tests run: the required files, the build and the source rules.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::keep::Keeper;
use super::workspace::{Built, Workspace};
use crate::checks::source;
use crate::checks::step::stopped;
use crate::model::assignment::{Part, Source};
use crate::model::results::{Status, TestResult, Visibility};
use crate::process::company::{Room, Signs};
use crate::process::sandbox::{Sandbox, Stop};
use crate::submission::{Submission, fill};
use crate::support::error::Result;

/// Why what remains of a part is not run.
#[derive(Clone)]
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

/// A part after its gates.
pub struct Prepared {
    pub built: Built,
    pub build_time: Duration,
    /// The result of each source rule, if they were checked.
    pub sources: Vec<TestResult>,
}

pub fn blank(rule: &Source, part: &Part) -> TestResult {
    let name = rule.name();
    TestResult::new(
        &format!("{}{name}", part.prefix),
        rule.points.0,
        rule.visibility,
    )
}

pub fn prepare(
    part: &Part,
    submission: &Mutex<Submission>,
    sandbox: &Sandbox,
    keeper: Option<&Keeper>,
) -> Result<Prepared> {
    prepare_with(part, &part.sources, submission, sandbox, keeper)
}

/// Without the source rules.
pub fn prepare_build(
    part: &Part,
    submission: &Mutex<Submission>,
    sandbox: &Sandbox,
) -> Result<Prepared> {
    prepare_with(part, &[], submission, sandbox, None)
}

fn prepare_with(
    part: &Part,
    rules: &[Source],
    submission: &Mutex<Submission>,
    sandbox: &Sandbox,
    keeper: Option<&Keeper>,
) -> Result<Prepared> {
    let attempt = || {
        let began = Instant::now();
        let mut built = Workspace::build(part, submission, sandbox, keeper)?;
        let build_time = began.elapsed();
        let sources = sources(part, rules, &mut built, submission, sandbox)?;
        Ok(Prepared {
            built,
            build_time,
            sources,
        })
    };
    sandbox
        .company
        .fairly(Room::Shared(Visibility::Visible), true, || {
            let prepared: Result<Prepared> = attempt();
            let signs = prepared.as_ref().map_or(Signs::FAULT, |it| it.built.signs);
            (prepared, signs)
        })?
}

/// A rule that is a gate closes `built` if it fails.
fn sources(
    part: &Part,
    rules: &[Source],
    built: &mut Built,
    submission: &Mutex<Submission>,
    sandbox: &Sandbox,
) -> Result<Vec<TestResult>> {
    let Some(workspace) = built.workspace.as_mut().ok().filter(|_| !rules.is_empty()) else {
        return Ok(Vec::new());
    };
    // The build may have made headers that the files need, and a student's Makefile may have rewritten the files.
    let dir = workspace.use_dir();
    let files = fill(
        dir,
        part,
        &mut submission.lock().expect("no worker panicked"),
    )?
    .files;
    let (mut results, mut gate) = (Vec::new(), None);
    for rule in rules {
        let blank = blank(rule, part);
        sandbox.commentary.name(dir, &blank.name);
        let (result, closes) = match source::check(rule, part, dir, &files, sandbox) {
            Ok(Ok(())) => (
                blank.with(Status::Passed, "The source code follows these rules."),
                None,
            ),
            Ok(Err(problem)) => {
                let closes = Gate::Closed(format!("Not run, because \"{}\" failed.", blank.name));
                (
                    TestResult {
                        output: problem.feedback,
                        ..blank.with(Status::Failed, problem.message)
                    },
                    Some(closes),
                )
            }
            Err(stop) => (stopped(blank, &stop), Some(Gate::Stopped(stop))),
        };
        built.signs.has_failed |= result.status == Status::Failed;
        built.signs.has_fault |= result.status == Status::Error;
        gate = gate.or(closes.filter(|_| rule.gate));
        results.push(result);
    }
    built.signs.add(sandbox.take_signs(dir));
    if let Some(gate) = gate {
        built.workspace = Err(gate);
    }
    Ok(results)
}
