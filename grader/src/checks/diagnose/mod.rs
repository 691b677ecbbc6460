//! Where a program crashed or hung.
//!
//! The run that counts is never traced. A command that failed is run again under `grader trace`, inside the sandbox,
//! where the student's debug information is read. What comes back only chooses words.

pub mod debug_flag;
mod dumps;
mod findings;
mod frames;
pub(super) mod sanitizers;
mod stack;
mod symptom;
#[cfg(test)]
mod tests;
pub mod tracer;
mod words;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use runner::{Report, Request, Time};

pub use self::dumps::python as python_stacks;
use self::findings::Findings;
pub use self::frames::{Frame, Sources, cell_source, fold, source_line};
pub use self::symptom::{Sign, Symptom, examine};
use super::ending;
use crate::model::feedback::{Feedback, Section};
use crate::model::results::TestResult;
use crate::model::test::Content;
use crate::process::machine;
use crate::process::sandbox::Sandbox;
use crate::support::tree;

/// The longest that a second run is left to hang.
const PATIENCE: Duration = Duration::from_secs(5);
/// For the tracer's own work.
const TRACER_TIME: Duration = Duration::from_secs(5);
const TRACER_MEMORY: u64 = 256 << 20;

/// A command that has failed. Its work directory must be as it was before that, and is changed.
pub struct Case<'a> {
    pub sandbox: &'a Sandbox,
    pub request: Request,
    pub stdin: Option<&'a Content>,
    /// The names of the student's files.
    pub files: &'a [String],
    pub symptom: &'a Symptom,
    /// The most time that may be spent.
    pub within: Duration,
}

#[derive(Debug)]
pub struct Explanation {
    /// One sentence.
    pub message: String,
    /// The student's frames, with their source.
    pub feedback: Feedback,
    /// The file and the name of the innermost function, by which failures are alike.
    pub function: Option<(Option<String>, String)>,
    /// It has advice of its own, which a guess from outside could contradict.
    replaces_advice: bool,
}

/// Runs the command again. `None` if that tells nothing, for whatever reason.
pub fn explain(case: Case) -> Option<Explanation> {
    let traced = Traced::new(case.request, case.symptom, case.within)?;
    let read = |report| traced.explanation(&report, case.files);
    case.sandbox
        .run(traced.request.clone(), case.stdin, read)
        .ok()?
}

/// The two halves of [`explain`], for a command that must be run in a way of its own.
pub struct Traced<'a> {
    /// The command under the tracer.
    pub request: Request,
    symptom: &'a Symptom,
    patience: Duration,
}

impl<'a> Traced<'a> {
    pub fn new(mut request: Request, symptom: &'a Symptom, within: Duration) -> Option<Self> {
        // What it would write there cannot be taken back.
        if !request.rw.is_empty() {
            return None;
        }
        let grader = std::env::current_exe().ok()?;
        let mut words: Vec<OsString> = vec![grader.clone().into(), "trace".into()];
        let tenths = symptom.took.min(PATIENCE).min(within / 2).as_millis() / 100;
        let patience = Duration::from_millis(tenths.max(1) as u64 * 100);
        let (time, variable) = match symptom.sign {
            Sign::Hang => {
                words.push(format!("--stop-after={}", patience.as_millis()).into());
                (patience, "PYTHONFAULTHANDLER=1")
            }
            Sign::Panic => (symptom.took * 2, "RUST_BACKTRACE=1"),
            // LeakSanitizer cannot work under a tracer.
            _ => (symptom.took * 2, "LSAN_OPTIONS=detect_leaks=0"),
        };
        words.push("--".into());
        request.command.splice(..0, words);
        request.env.push(variable.into());
        request.ro.push(grader);
        (request.timeout, request.cpu) = (Time(Some(within.min(time + TRACER_TIME))), Time(None));
        let most = machine::memory_limit().0.unwrap_or(u64::MAX);
        request.memory.0 = request
            .memory
            .0
            .map(|it| it.saturating_add(TRACER_MEMORY).min(most.max(it)));
        request.max_processes = request.max_processes.saturating_add(1).min(4_000_000);
        request.max_file_size.0 = request
            .max_file_size
            .0
            .map(|it| it.max(findings::MOST_BYTES));
        Some(Self {
            request,
            symptom,
            patience,
        })
    }

    /// `report` is that of the run of `self.request`.
    pub fn explanation(&self, report: &Report, files: &[String]) -> Option<Explanation> {
        let dir = self.request.workdir.as_deref()?;
        let (sources, stderr) = (
            Sources {
                dir: Some(dir),
                files,
            },
            ending::error_text(report),
        );
        let written = tree::read_regular(dir, Path::new(findings::FILE), findings::MOST_BYTES);
        _ = std::fs::remove_file(dir.join(findings::FILE));
        let findings: Findings =
            serde_json::from_slice(&written.unwrap_or_default()).unwrap_or_default();
        match self.symptom.sign {
            Sign::Crash(signal) => words::crash(&findings.crashes, Some(signal), &stderr, sources),
            Sign::ReportedCrash | Sign::PossibleCrash => {
                words::crash(&findings.crashes, None, &stderr, sources)
            }
            Sign::Panic => words::panic(&stderr, sources),
            Sign::Hang => words::hang(
                &findings.hung,
                self.symptom.ending.as_ref()?,
                self.patience,
                sources,
            ),
        }
    }
}

impl Explanation {
    /// Makes it the result's message. With `keeps_verdict`, the old one moves into the feedback.
    pub fn apply(&self, result: &mut TestResult, keeps_verdict: bool) {
        // It stays known which of several runs failed.
        let lead = result
            .message
            .split_inclusive(" failed. ")
            .next()
            .filter(|it| it.starts_with("Run ") && it.ends_with(' '))
            .filter(|it| !self.message.starts_with(it));
        let message = format!("{}{}", lead.unwrap_or_default(), self.message);
        let verdict = std::mem::replace(&mut result.message, message);
        let mut output = self.feedback.clone();
        if keeps_verdict {
            output.prose("Also", &verdict);
        }
        let is_guess = |it: &Section| self.replaces_advice && it.title.is_empty();
        output
            .0
            .extend(result.output.0.drain(..).skip_while(is_guess));
        result.output = output;
    }

    fn add_lines(&self, result: &mut TestResult) {
        let mut output = Feedback::default();
        output.prose("Also", &self.message);
        output.append(self.feedback.clone());
        result.output.0.splice(..0, output.0);
    }
}
