//! The one sandboxed command that comes closest to a step, for its author to run by hand.

use std::io::Write;
use std::path::Path;

use runner::{Net, Request};

use super::step::Trial;
use super::{frameworks, memcheck};
use crate::model::assignment::{Command, Server};
use crate::model::call;
use crate::model::suite::Tool;
use crate::model::test::Kind;
use crate::submission::install;
use crate::support::error::{Context, Result};
use crate::support::shell::quoted;
use crate::support::tree;

/// Any will do, since the server and its client are in one sandbox.
const PORT: u16 = 28080;

pub struct Repeat {
    pub request: Request,
    /// Sentences on how it differs from the test.
    pub remarks: Vec<String>,
}

/// Puts what the command needs into `trial.dir`, a copy of the files that the step began with. `failed` are the numbers
/// of the step's tests that failed. `None` if the step has no command.
pub fn of(trial: Trial, failed: &[usize]) -> Result<Option<Repeat>> {
    let Trial {
        step, sandbox, dir, ..
    } = trial;
    let Some(command) = &step.command else {
        return Ok(None);
    };
    for test in &step.tests {
        super::prepare(test, trial)?;
    }
    let (test, mut remarks) = (&step.tests[failed[0]], Vec::new());
    let mut request = match (&step.server, &test.kind) {
        (Some(server), _) => {
            remarks.push(
                "The test ran the server and its client in two sandboxes. This command runs both in one, and starts \
                 the client one second after the server."
                    .into(),
            );
            both_sides(trial, server, command)?
        }
        (_, Kind::Case(case)) => {
            remarks.push(
                "This command runs only the failed cases, with one time limit for all of them."
                    .into(),
            );
            if matches!(case.tool, Tool::Pytest | Tool::Unittest) {
                remarks.push(
                    "The verdicts are in the lines that start with @grader-event. The exit code and a final \"OK\" mean \
                     nothing here."
                        .into(),
                );
            }
            if let Some(modules) = &step.student_modules {
                install(&modules.test_files, dir)?;
                remarks.push(
                    "The tests and the student's modules ran in two sandboxes. This command runs them in one process, \
                     so a case that failed only because they were kept apart will pass."
                        .into(),
                );
            }
            frameworks::request_by_hand(trial, failed)?
        }
        _ => sandbox.request(command, &step.options, dir)?,
    };
    match &test.kind {
        Kind::Memory(settings) => {
            memcheck::put_under_valgrind(&mut request, *settings, None);
            remarks.push("valgrind prints its findings on the error output.".into());
        }
        Kind::Call(_) => remarks.push(format!(
            "This command makes the call, and writes what was returned or raised to {}. It does not compare that with \
             the expected value.",
            quoted(dir.join(call::FOLDER).join("outcome"))
        )),
        Kind::Checker(_) => remarks.push("This command runs the program, but not your checker.".into()),
        Kind::Interactor(_) => remarks.push(
            "This command does not run your interactor. The program gets all that the interactor said, at once, as \
             its input."
                .into(),
        ),
        _ => {}
    }
    if request.typed {
        remarks.push("runner types each line of the input when the program waits for it.".into());
    }
    // A command of several lines ends in a newline, which would end the printed line too.
    if let [shell, option, text] = &mut request.command[..]
        && (shell.as_os_str(), option.as_os_str()) == ("bash".as_ref(), "-c".as_ref())
        && let Some(shorter) = text.to_str().map(|text| text.trim_end_matches('\n'))
        && !shorter.ends_with('\\')
    {
        *text = shorter.into();
    }
    Ok(Some(Repeat { request, remarks }))
}

fn both_sides(trial: Trial, server: &Server, client: &Command) -> Result<Request> {
    install(&server.client_files, trial.dir)?;
    let line = |command: &Command, file: &str| match command {
        Command::Shell(text) => Ok(format!("bash -c {}", quoted(text))),
        Command::Script(text) => tree::force_file(trial.dir, Path::new(file), 0o755, |it| {
            writeln!(it, "{text}")
        })
        .or_fault("cannot write the command file")
        .map(|()| format!("./{file}")),
    };
    let both = Command::Shell(format!(
        "{} >&2 & sleep 1; {}",
        line(&server.command, ".grader-server")?,
        line(client, ".grader-client")?
    ));
    let mut request = trial
        .sandbox
        .request(&both, &trial.step.options, trial.dir)?;
    request.env.push(format!("PORT={PORT}").into());
    request.timeout.0 =
        (request.timeout.0).map(|time| time.saturating_add(std::time::Duration::from_secs(1)));
    if request.net != Net::Host {
        request.net = Net::Loopback;
    }
    Ok(request)
}
