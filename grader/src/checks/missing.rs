//! Finds the tools that staff's own text starts and the machine lacks.
//!
//! The text is the command, the supplied scripts that it runs, and the recipes of a supplied Makefile. Whether a tool is
//! there is tried in a directory that holds nothing of the student's.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use runner::{Report, Status};

use crate::model::assignment::{Command, Supplied, staff_files};
use crate::model::options::RunOptions;
use crate::model::test::{Content, Exit, Test};
use crate::process::python;
use crate::process::sandbox::{Sandbox, Stop};
use crate::submission::install;
use crate::support::files::read_staff_text;
use crate::support::shell::{self, Target, Word};
use crate::support::{text, tree};

/// How deep scripts and Makefiles may call each other before the search stops.
const MOST_DEPTH: usize = 4;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "source", "."];
/// Any other module may be the student's.
pub const PYTHON_TOOLS: [&str; 7] = [
    "pytest",
    "coverage",
    "flake8",
    "mypy",
    "pycodestyle",
    "pylint",
    "ruff",
];

/// How a run ended, as far as that bears on whose fault a failure is.
#[derive(Clone, Debug, Default)]
pub struct Symptoms {
    /// It passed a limit, crashed, gave an exit code that no test expects, or printed an error.
    pub is_abnormal: bool,
    /// It has the exit code by which a shell says that it found no such command.
    is_lost: bool,
    /// Its lines that say that something was not found.
    complaints: Vec<String>,
    /// What a second run could explain.
    pub unexplained: Option<super::diagnose::Symptom>,
    /// What an interactor said to a program that failed.
    pub conversation: Option<Content>,
}

impl Symptoms {
    pub fn of(report: &Report, tests: &[Test]) -> Self {
        let is_meant = |code: i32| {
            tests
                .iter()
                .any(|test| matches!(test.exit, Exit::Code(wanted) if code == i32::from(wanted)))
        };
        let stderr = &report.stderr.0;
        let is_abnormal = !matches!(report.status, Status::Exited | Status::WaitingForInput)
            || report
                .exit_code
                .is_some_and(|code| code != 0 && !is_meant(code))
            || !stderr.is_empty();
        let stderr = if is_abnormal {
            &report.error_output().0
        } else {
            stderr
        };
        let start = String::from_utf8_lossy(&stderr[..stderr.len().min(64 << 10)]);
        let complains = |line: &&str| {
            ["not found", "No such file", "No module named"]
                .iter()
                .any(|words| line.contains(words))
        };
        let complaints = start.lines().filter(complains).filter(|_| !is_meant(127));
        Self {
            is_abnormal,
            unexplained: None,
            conversation: None,
            is_lost: report.exit_code == Some(127) && !is_meant(127),
            complaints: complaints
                .take(20)
                .map(|line| text::brief(line, 300))
                .collect(),
        }
    }

    pub fn has_complaints(&self) -> bool {
        !self.complaints.is_empty()
    }

    fn names(&self, tool: &Tool) -> bool {
        self.complaints.iter().any(|line| {
            line.split([' ', ':', '\'', '‘', '’'])
                .any(|word| word == tool.name)
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    /// A shell command that succeeds if the tool is there.
    probe: String,
    /// It is in a branch, which only some submissions may take.
    pub is_conditional: bool,
}

impl Tool {
    fn program(name: &str, is_conditional: bool) -> Self {
        Self {
            name: name.into(),
            probe: format!("command -v -- {name}"),
            is_conditional,
        }
    }

    /// For staff.
    pub fn advice(&self) -> String {
        let name = &self.name;
        if name == "python" {
            return "`python` was not found in the sandbox: write `python3`".into();
        }
        format!(
            "`{name}` was not found in the sandbox: install it, name its folder in `ro`, or write ./{name} if it is a built program"
        )
    }
}

/// One of staff's commands.
#[derive(Clone, Copy)]
pub struct StaffText<'a> {
    pub command: &'a str,
    pub options: &'a RunOptions,
    /// The staff files that it ran among.
    pub supplied: &'a [Supplied],
}

pub struct Lookup<'a> {
    sandbox: &'a Sandbox,
    /// What each probe printed if it succeeded, by all that it depends on.
    answers: HashMap<String, Option<String>>,
}

impl<'a> Lookup<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self {
            sandbox,
            answers: HashMap::new(),
        }
    }

    /// A missing tool that explains the run. One that is in a branch does so only if the run shows that it got there.
    pub fn missing_tool(
        &mut self,
        text: StaffText,
        has_failed: bool,
        symptoms: &Symptoms,
    ) -> Option<Tool> {
        let mut search_paths = text
            .options
            .env
            .iter()
            .filter_map(|variable| variable.strip_prefix("PATH="));
        let may_be_built =
            search_paths.any(|path| path.split(':').any(|folder| !folder.starts_with('/')));
        if may_be_built || !has_failed && !symptoms.has_complaints() {
            return None;
        }
        let explains = |tool: &Tool| {
            symptoms.names(tool) || has_failed && (!tool.is_conditional || symptoms.is_lost)
        };
        self.tools(text).into_iter().filter(explains).find(|tool| {
            // The scripts that start the caller's Python are there even if it cannot run.
            let is_pythons = self.sandbox.python.has_command(&tool.name)
                && !python::sets_path(&text.options.env);
            self.fails(&tool.probe, text.options)
                || is_pythons && self.fails("python3 -c ''", text.options)
        })
    }

    /// All that `text` starts, whether they are there or not.
    pub fn tools(&mut self, text: StaffText) -> Vec<Tool> {
        let Ok(files) = staff_files(text.supplied) else {
            return Vec::new();
        };
        let expand = &mut |line: &str| self.ask(line, text.options, text.supplied).ok().flatten();
        search(text.command, files.into_iter().collect(), expand)
    }

    /// Whether the shell command `probe` runs and fails.
    pub fn fails(&mut self, probe: &str, options: &RunOptions) -> bool {
        matches!(self.ask(probe, options, &[]), Ok(None))
    }

    fn ask(
        &mut self,
        probe: &str,
        options: &RunOptions,
        supplied: &[Supplied],
    ) -> Result<Option<String>, Stop> {
        let key = format!("{probe:?} {:?} {:?} {supplied:?}", options.env, options.ro);
        if let Some(answer) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        let dir = self.sandbox.new_dir()?;
        (self.sandbox.commentary).name(&dir, "is a tool missing?");
        install(supplied, &dir)?;
        let request =
            self.sandbox
                .request(&Command::Shell(probe.into()), &options.access(), &dir)?;
        let answer = self.sandbox.run(request, None, |report| {
            (report.exit_code == Some(0)).then(|| report.stdout.to_string())
        })?;
        self.answers.insert(key, answer.clone());
        Ok(answer)
    }
}

/// The tools of a text that has no staff files around it.
pub fn tools_of_script(text: &str) -> Vec<Tool> {
    search(text, HashMap::new(), &mut |_| None)
}

fn search(
    text: &str,
    files: HashMap<PathBuf, PathBuf>,
    expand: &mut dyn FnMut(&str) -> Option<String>,
) -> Vec<Tool> {
    let mut search = Search {
        files,
        expand,
        seen: BTreeSet::new(),
        tools: Vec::new(),
    };
    search.text(text, false, 0);
    search.tools
}

/// Collects the tools of a text, and of the staff files that it starts.
struct Search<'a> {
    /// Where each staff file is, by its place in a work directory.
    files: HashMap<PathBuf, PathBuf>,
    /// What a command prints among the staff files alone.
    expand: &'a mut dyn FnMut(&str) -> Option<String>,
    seen: BTreeSet<String>,
    tools: Vec<Tool>,
}

impl Search<'_> {
    fn text(&mut self, text: &str, mut is_conditional: bool, depth: usize) {
        if depth > MOST_DEPTH || !self.seen.insert(text.into()) {
            return;
        }
        let interpreter = text
            .strip_prefix("#!")
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        self.text(interpreter, is_conditional, depth);
        let script = shell::read(text);
        if !shell::is_script(text) || script.assignments.iter().any(|(name, _)| name == "PATH") {
            return;
        }
        let checks = script
            .calls
            .iter()
            .filter(|call| ["command", "hash", "type", "which"].contains(&call.program()));
        let checked: Vec<&str> = checks.flat_map(|call| call.texts()).collect();
        for call in script.calls.iter().filter(|call| call.is_sure) {
            let in_branch = is_conditional || call.is_conditional;
            let targets = script.targets(call, "");
            let is_one_of_several = targets.len() > 1;
            let wrapped = targets.into_iter().filter_map(|target| match target {
                Target::Known(words) if words != call.words => {
                    Some((words, in_branch || is_one_of_several))
                }
                _ => None,
            });
            for (words, in_branch) in [(call.words.clone(), in_branch)].into_iter().chain(wrapped) {
                let program = words[0].text.as_str();
                let is_optional = in_branch && checked.contains(&program);
                if words[0].is_literal
                    && !is_optional
                    && !script.functions.iter().any(|name| name == program)
                {
                    self.call(&words, in_branch, depth);
                }
            }
            // What it reads may define functions, or change PATH.
            is_conditional |= ["source", "."].contains(&call.program());
        }
    }

    fn call(&mut self, words: &[Word], is_conditional: bool, depth: usize) {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let program = texts[0];
        if is_system_program(program) {
            self.tools.push(Tool::program(program, is_conditional));
        }
        let is_staffs = |name: &&str| self.files.contains_key(Path::new(name));
        let inner = match (program.rsplit('/').next().unwrap_or(program), &texts[1..]) {
            (shell, ["-c" | "-ec", text, ..]) if SHELLS.contains(&shell) => {
                Some((*text).to_owned())
            }
            (shell, rest) if SHELLS.contains(&shell) => rest
                .iter()
                .find(|word| !word.starts_with('-'))
                .and_then(|name| self.read(name)),
            (python, ["-m", module, ..])
                if python.starts_with("python")
                    && is_system_program(program)
                    && PYTHON_TOOLS.contains(module) =>
            {
                let probe = format!("{program} -c 'import {module}'");
                self.tools.push(Tool {
                    probe,
                    ..Tool::program(module, is_conditional)
                });
                None
            }
            // Only staff's files are there, so `.DEFAULT` stands in for the student's.
            ("make", rest)
                if ["Makefile", "makefile", "GNUmakefile"]
                    .iter()
                    .chain(rest)
                    .any(is_staffs) =>
            {
                let literal = words
                    .iter()
                    .filter(|word| word.is_literal)
                    .map(|word| shell::quoted(&word.text));
                let line = literal.collect::<Vec<_>>().join(" ");
                (self.expand)(&format!(
                    "{line} -nkBs --no-print-directory --eval='.DEFAULT:;'; true"
                ))
            }
            _ if program.contains('/') => self.read(program),
            _ => None,
        };
        inner
            .iter()
            .for_each(|text| self.text(text, is_conditional, depth + 1));
    }

    fn read(&self, name: &str) -> Option<String> {
        let file = self.files.get(&tree::inner_path(Path::new(name))?)?;
        file.metadata().ok().filter(|file| file.len() < 1 << 20)?;
        read_staff_text(file)
            .ok()
            .filter(|text| !text.contains('\0'))
    }
}

fn is_system_program(word: &str) -> bool {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "/._+-".contains(c));
    is_plain
        && (!word.contains('/')
            || ["/usr/", "/bin/", "/sbin/", "/opt/"]
                .iter()
                .any(|folder| word.starts_with(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `x` is started in a branch, if it is started at all.
    fn finds_x(command: &str) -> Option<bool> {
        tools_of_script(command)
            .iter()
            .find(|tool| tool.name == "x")
            .map(|tool| tool.is_conditional)
    }

    #[test]
    fn a_word_in_a_programs_place_is_a_tool() {
        for command in [
            "x a",
            "A='1 2' x",
            "./p && x",
            "./p 2>&1 | x",
            "ls\nif x; then ls; fi",
            "timeout 5 env A=1 x",
            "sh -c 'x 2>&1'",
            "CC=x; $CC a.c",
            "echo $(x)",
            "for a in 1 2; do x; done",
            "#!/usr/bin/env x\nprint(1)",
        ] {
            assert_eq!(finds_x(command), Some(false), "{command}");
        }
        for command in [
            "./p || x",
            "[ -f a ] && x",
            "if ./p; then x; fi",
            "f() { x; }",
            ". ./env; x",
        ] {
            assert_eq!(finds_x(command), Some(true), "{command}");
        }
    }

    #[test]
    fn no_other_word_is() {
        for command in [
            "./p x",
            "./p >&x",
            "echo 'a; x' \"; x\" | ./p",
            "./p <<E\nx\nE",
            "./p \\\nx",
            "./p # ; x",
            "a=(\nx)",
            "PATH=. x",
            "export PATH=.:$PATH; x",
            "x() { ./p; }; x",
            "if command -v x; then x; fi",
            "#!/usr/bin/python3\nx",
        ] {
            assert_eq!(finds_x(command), None, "{command}");
        }
    }
}
