//! From a verdict on a run to the result that a student reads.

use std::io::Read;

use runner::Report;

use super::Problem;
use super::step::{Run, blank};
use super::{Verdict, dialogue};
use crate::model::assignment::Step;
use crate::model::feedback::Feedback;
use crate::model::leaderboard::Usage;
use crate::model::results::{Status, TestResult};
use crate::model::test::{Content, Exit, Kind, Target, Test};
use crate::support::text;

impl Run<'_> {
    /// `compared` are the streams that the verdict's feedback shows already.
    pub fn result(&self, test: &Test, verdict: Verdict, compared: &[&Target]) -> TestResult {
        let blank = TestResult {
            wall_ms: self.report.wall_ms,
            usage: Usage::of(&self.report),
            timed: self.trial.step.command.is_some(),
            near_limits: self.near_limits.clone(),
            weakness: weakness(test, self.trial.step.stdin.is_some(), &self.report),
            ..blank(test, self.trial.part)
        };
        match verdict {
            Ok(()) => blank.with(Status::Passed, "Passed."),
            Err(problem)
                if self.trial.step.server.is_some()
                    && problem.message.starts_with("The program") =>
            {
                let message = problem
                    .message
                    .replacen("The program", "The test's client", 1);
                self.result(test, Err(Problem { message, ..problem }), compared)
            }
            Err(problem) => TestResult {
                output: explain(test, self, problem.feedback, compared),
                ..blank.with(
                    Status::Failed,
                    self.beside.message.as_ref().unwrap_or(&problem.message),
                )
            },
        }
    }
}

/// Why passing `test` as this run did would prove little.
fn weakness(test: &Test, has_input: bool, report: &Report) -> Option<&'static str> {
    let is_silent = test.expected.iter().all(|(_, content)| content.size() == 0);
    let compares_stdout = test
        .expected
        .iter()
        .any(|(target, _)| *target == Target::Stdout);
    let is_plain = matches!(test.kind, Kind::Plain);
    if matches!(report.exit_code, Some(126 | 127)) {
        Some("its command, or a part of it, could not be run")
    } else if is_plain && test.exit == Exit::Any && compares_stdout && is_silent {
        Some("it expects no output and ignores the exit code")
    } else if is_plain
        && test.expected.is_empty()
        && test.exit == Exit::Code(0)
        && has_input
        && !report.stdout.0.is_empty()
        && test.dialogue.is_none()
    {
        Some("it prints an answer to its input, but the test has no `stdout` to compare that with")
    } else {
        None
    }
}

/// The command and its input.
pub fn what_ran(step: &Step) -> Feedback {
    let mut shown = Feedback::default();
    match step.tests.first().map(|test| &test.kind) {
        Some(Kind::Call(call)) => shown.code(&format!("Call, in {}", call.module), call.text(), 24),
        _ => shown.code(
            "Command",
            step.command.as_ref().map_or("", |command| command.text()),
            12,
        ),
    }
    match &step.stdin {
        Some(content @ (Content::File(path) | Content::WindowsFile(path)))
            if content.size() > 256 << 10 =>
        {
            let mut start = Vec::new();
            _ = std::fs::File::open(path).and_then(|file| file.take(600).read_to_end(&mut start));
            shown.code(
                &format!("Input (the start of {} bytes)", content.size()),
                start,
                15,
            );
        }
        Some(content) if step.options.typed => {
            shown.code("Lines to type", content.bytes().unwrap_or_default(), 15)
        }
        Some(content) => shown.code("Input", content.bytes().unwrap_or_default(), 15),
        None => {}
    }
    shown
}

/// What ran, what is wrong, and the streams that no difference shows already.
fn explain(test: &Test, run: &Run, problem: Feedback, compared: &[&Target]) -> Feedback {
    let is_advice = |section: &crate::model::feedback::Section| section.title.is_empty();
    let lead = problem
        .0
        .iter()
        .take_while(|section| is_advice(section))
        .count();
    let mut output = Feedback(problem.0[..lead].to_vec());
    output.append(what_ran(run.trial.step));
    if let Some(dialogue) = &test.dialogue {
        output.append(dialogue::transcript(dialogue, run));
    }
    output.0.extend_from_slice(&problem.0[lead..]);
    for (target, stream) in [
        (Target::Stdout, &run.report.stdout),
        (Target::Stderr, &run.report.stderr),
    ] {
        if !compared.contains(&&target) && test.dialogue.is_none() {
            // Colour may be why a checker refused the output. Anywhere else it is in the way.
            let bytes = match (&test.kind, &target) {
                (Kind::Checker(_), Target::Stdout) => (&stream.0).into(),
                _ => text::without_colour(&stream.0),
            };
            output.code(
                &format!("Your {target}"),
                text::without_folder(&bytes, run.trial.dir),
                24,
            );
        }
    }
    output.append(run.beside.feedback.clone());
    output.append(run.trial.set_up.clone());
    output.hint(test.hint.as_deref());
    output
}
