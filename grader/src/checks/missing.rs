//! Tells a tool that is not installed, which is staff's fault, from a student's failure.
//!
//! A student's program can print any complaint. So only tools that staff's own text starts are suspected, and a probe
//! in an empty directory has the last word.

use runner::{Report, Status};

use crate::model::assignment::Command;
use crate::model::options::RunOptions;
use crate::process::sandbox::{Sandbox, Stop};
use crate::support::error::Error;
use crate::support::shell;

/// A fault, if the run failed because a tool that staff's command starts is not installed.
pub fn check(
    command: &Command,
    options: &RunOptions,
    makefile_is_staffs: bool,
    report: &Report,
    sandbox: &Sandbox,
) -> Result<(), Stop> {
    let text = command.text();
    if report.status == Status::StartFailed && !text.trim_start().starts_with("./") {
        return Err(Error::Fault(report.message.clone()).into());
    }
    let is_plain = shell::is_script(text)
        && !options
            .env
            .iter()
            .any(|variable| variable.starts_with("PATH="));
    let Some(tool) = suspect(text, makefile_is_staffs, report).filter(|_| is_plain) else {
        return Ok(());
    };
    let empty = sandbox.new_dir()?;
    let probe = sandbox.request(&Command::Shell(tool.probe), &options.access(), &empty)?;
    if sandbox.run(probe, None, |report| report.exit_code == Some(0))? {
        return Ok(());
    }
    Err(Error::Fault(format!(
        "`{0}` was not found in the sandbox: install it, name its folder in `ro`, or write ./{0} if the build makes it",
        tool.name
    ))
    .into())
}

/// A tool that the run says it could not find.
#[derive(Debug, PartialEq)]
pub struct Suspect {
    pub name: String,
    /// A shell command that succeeds if the tool is there.
    pub probe: String,
}

impl Suspect {
    fn program(name: &str) -> Self {
        Self {
            name: name.into(),
            probe: format!("command -v -- {name}"),
        }
    }
}

fn is_system_program(word: &str) -> bool {
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "/._+-".contains(c));
    is_plain
        && (!word.contains('/')
            || ["/usr/", "/bin/", "/opt/"]
                .iter()
                .any(|folder| word.starts_with(folder)))
}

/// `makefile_is_staffs` says whether what `make` starts is staff's choice too.
pub fn suspect(command: &str, makefile_is_staffs: bool, report: &Report) -> Option<Suspect> {
    let stderr = String::from_utf8_lossy(&report.stderr.0[..report.stderr.0.len().min(64 << 10)]);
    if stderr.is_empty() || command.contains("PATH=") {
        return None;
    }
    let is_lost = |complaint: &str| {
        [
            "command not found",
            "not found",
            "no such file or directory",
        ]
        .contains(&&*complaint.to_lowercase())
    };
    let complaints = || {
        stderr
            .lines()
            .filter_map(|line| line.rsplit_once(": "))
            .filter(|(_, complaint)| is_lost(complaint))
    };
    for call in shell::read(command)
        .calls
        .iter()
        .filter(|call| call.is_sure)
    {
        let words = call.texts();
        match words[usize::from(["exec", "time"].contains(&words[0]))..] {
            [program, ..] if !is_system_program(program) => {}
            [program, ..]
                if complaints().any(|(who, _)| who.ends_with(&format!(": {program}"))) =>
            {
                return Some(Suspect::program(program));
            }
            [python, "-m", "pytest", ..] if stderr.contains("No module named pytest") => {
                return Some(Suspect {
                    name: "pytest".into(),
                    probe: format!("{python} -c 'import pytest'"),
                });
            }
            ["make", ..] if makefile_is_staffs => {
                let mut programs = complaints().filter_map(|(who, _)| who.strip_prefix("make: "));
                return programs
                    .find(|program| {
                        ["cc", "gcc", "g++", "c++", "clang", "clang++", "javac"].contains(program)
                    })
                    .map(Suspect::program);
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suspected(command: &str, makefile_is_staffs: bool, stderr: &str) -> Option<String> {
        let mut report = Report::new(runner::Status::Exited, "");
        report.stderr.0 = stderr.into();
        suspect(command, makefile_is_staffs, &report).map(|suspect| suspect.name)
    }

    #[test]
    fn only_a_word_in_a_programs_place_is_suspected() {
        let said = "bash: line 1: x: command not found";
        for command in [
            "x a",
            "A='1 2' x",
            "./p && x",
            "./p 2>&1 | x",
            "ls\nif x; then ls; fi",
        ] {
            assert_eq!(
                suspected(command, false, said).as_deref(),
                Some("x"),
                "{command}"
            );
        }
        for command in [
            "./p x",
            "./p >&x",
            "echo 'a; x' \"; x\" | ./p",
            "./p <<E\nx\nE",
            "./p \\\nx",
            "./p # ; x",
            "a=(\nx)",
            "PATH=. x",
        ] {
            assert_eq!(suspected(command, false, said), None, "{command}");
        }
    }

    #[test]
    fn so_are_pytest_and_the_compiler_of_a_supplied_makefile() {
        assert!(
            suspected(
                "python3 -m pytest",
                false,
                "/usr/bin/python3: No module named pytest"
            )
            .is_some()
        );
        assert!(suspected("make all", true, "make: gcc: No such file or directory").is_some());
        assert!(suspected("make all", false, "make: gcc: No such file or directory").is_none());
    }
}
