//! What the run that counts shows by itself, and whether a second one could tell more.

use std::path::Path;
use std::time::Duration;

use nix::libc::SIGABRT;
use runner::{Report, Status};

use super::frames::Sources;
use super::{Explanation, sanitizers};
use crate::checks::ending;
use crate::checks::step::Run;
use crate::model::results::{self, TestResult};
use crate::model::test::{Content, Exit, Kind, Test};
use crate::support::{shell, tree};

const COMPILED: [&str; 12] = [
    "c", "h", "cpp", "cc", "cxx", "c++", "C", "hpp", "hh", "rs", "s", "S",
];
const INTERPRETED: [&str; 3] = ["py", "ipynb", "java"];
/// What shells, `make` and the C library say of a program that crashed.
const CRASH_WORDS: [&str; 8] = [
    "Segmentation fault",
    "Aborted",
    "Bus error",
    "Floating point exception",
    "Illegal instruction",
    "core dumped",
    "Assertion",
    "terminate called",
];

/// What to look for in a second run. The cheapest and surest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// A crash with this signal.
    Crash(i32),
    Panic,
    /// A crash that a script or a pipeline has swallowed, of which the error output speaks.
    ReportedCrash,
    /// The same, with no trace of one.
    PossibleCrash,
    Hang,
}

#[derive(Clone, Debug)]
pub struct Symptom {
    pub sign: Sign,
    /// The sentence about the crash or the limit, if the run ended with one.
    pub ending: Option<String>,
    /// How long the run took, less its waiting for a core.
    pub took: Duration,
    /// What an interactor said, which takes its place in the second run.
    pub input: Option<Content>,
    /// In a suite: the numbers of some of its step's tests, and the symptom that they have.
    pub cases: Vec<(Vec<usize>, Symptom)>,
}

impl Symptom {
    pub fn new(sign: Sign, ending: Option<String>, took: Duration) -> Self {
        Self {
            sign,
            ending,
            took,
            input: None,
            cases: Vec::new(),
        }
    }

    pub fn of_cases(mut cases: Vec<(Vec<usize>, Self)>) -> Option<Self> {
        cases.sort_by_key(|(_, symptom)| symptom.sign);
        Some(Self {
            sign: cases.first()?.1.sign,
            cases,
            ..Self::new(Sign::Hang, None, Duration::ZERO)
        })
    }

    /// The crash, panic or timeout that `report` shows.
    pub fn of(report: &Report) -> Option<Self> {
        let ending = ending::abnormal(report, Exit::Any).map(|it| it.message);
        let signal = (1..32).find(|&number| {
            report.signal == Some(runner::signals::name(number))
                || report.exit_code == Some(128 + number)
        });
        let stderr = ending::error_text(report);
        let sign = match (report.status, signal) {
            (Status::Timeout | Status::CpuLimit, _) => Sign::Hang,
            (Status::Exited | Status::Signaled, Some(signal)) => Sign::Crash(signal),
            (Status::Exited, None) if ending::panic(&stderr).is_some() => Sign::Panic,
            (Status::Exited, None) if CRASH_WORDS.iter().any(|it| stderr.contains(it)) => {
                Sign::ReportedCrash
            }
            _ => return None,
        };
        Some(Self::new(sign, ending, took(report)))
    }

    /// Whether `result`, of `test`, failed of it.
    pub fn accounts_for(&self, test: &Test, result: &TestResult) -> bool {
        result.status == results::Status::Failed
            && self
                .ending
                .as_ref()
                .map_or(has_one_result(test), |it| *it == result.message)
    }
}

fn took(report: &Report) -> Duration {
    Duration::try_from_secs_f64((report.wall_ms - report.waited_ms.unwrap_or_default()) / 1e3)
        .unwrap_or_default()
}

/// A framework's cases fail each for a reason of its own.
fn has_one_result(test: &Test) -> bool {
    !matches!(test.kind, Kind::Reported(_) | Kind::Memory(_))
}

/// Puts a sanitizer's report into the failed ones of each test's `results`, and says what is left to find out.
pub fn examine(run: &Run, results: &mut [Vec<TestResult>]) -> Option<Symptom> {
    let (trial, report) = (run.trial, &run.report);
    let has_failed = |result: &TestResult| result.status == results::Status::Failed;
    results.iter().flatten().find(|it| has_failed(it))?;
    if trial.step.server.is_some() {
        return run.beside.crash.clone();
    }
    let (command, symptom) = (trial.step.command.as_ref()?, Symptom::of(report));
    let sources = Sources {
        dir: Some(trial.dir),
        files: trial.files,
    };
    if let Some(problem) = sanitizers::report(&ending::error_text(report), sources) {
        // Some sanitizers let the program go on, to a crash or a limit of its own.
        let is_cause = ending::abnormal(report, Exit::Any).is_none()
            || symptom
                .as_ref()
                .is_some_and(|it| it.sign == Sign::Crash(SIGABRT));
        let explanation = Explanation {
            message: problem.message,
            feedback: problem.feedback,
            function: None,
            replaces_advice: false,
        };
        let judged = trial
            .step
            .tests
            .iter()
            .zip(results.iter_mut())
            .filter(|(test, _)| has_one_result(test));
        for result in judged.flat_map(|it| it.1).filter(|it| has_failed(it)) {
            match is_cause {
                true => explanation.apply(result, report.exit_code == Some(0)),
                false => explanation.add_lines(result),
            }
        }
        if is_cause {
            return None;
        }
    }
    let has = |extensions: &[&str]| {
        let own = trial
            .files
            .iter()
            .filter_map(|file| Path::new(file).extension()?.to_str());
        own.into_iter().any(|it| extensions.contains(&it))
    };
    let symptom = symptom.or_else(|| {
        let may_hide =
            report.status == Status::Exited && !is_one_program(command.text(), trial.dir);
        may_hide.then(|| Symptom::new(Sign::PossibleCrash, None, took(report)))
    })?;
    let is_meant = |test: &Test| matches!(test.exit, Exit::Code(code @ 1..) if report.exit_code == Some(code.into()));
    let mut judged = trial
        .step
        .tests
        .iter()
        .zip(results)
        .filter(|(test, _)| !is_meant(test));
    let matters =
        judged.any(|(test, results)| results.iter().any(|it| symptom.accounts_for(test, it)));
    (matters && (has(&COMPILED) || symptom.sign == Sign::Hang && has(&INTERPRETED)))
        .then_some(symptom)
}

/// Whether the command is one compiled program, whose crash its exit code would show.
fn is_one_program(command: &str, dir: &Path) -> bool {
    match &shell::read(command).calls[..] {
        [call] => tree::inner_path(Path::new(call.program()))
            .is_some_and(|it| tree::is_elf(dir, &it).unwrap_or(false)),
        _ => false,
    }
}
