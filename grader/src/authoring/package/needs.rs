//! What an assignment's own text shows that its image must have, whatever `[package]` says.

use std::collections::BTreeSet;

use crate::checks::missing::{Lookup, PYTHON_TOOLS, StaffText, Tool, tools_of_script};
use crate::model::assignment::{Assignment, Part, Supplied};
use crate::model::options::RunOptions;
use crate::model::suite;
use crate::model::test::Kind;
use crate::process::sandbox::{Sandbox, Settings};
use crate::support::tree::inner_path;

pub const PYTHON: &str = "python3";
pub const JDK: &str = "default-jdk-headless";

/// Debian's packages, each with the commands and the endings of source files that call for it.
const PACKAGES: [(&str, &str); 19] = [
    ("gcc", "gcc cc .c"),
    ("g++", "g++ c++ .cpp .cc .cxx"),
    ("clang", "clang clang++"),
    ("make", "make"),
    ("cmake", "cmake ctest"),
    ("gdb", "gdb"),
    ("valgrind", "valgrind"),
    ("pkg-config", "pkg-config"),
    ("jq", "jq"),
    ("bc", "bc"),
    (JDK, "java javac jar .java"),
    ("ant", "ant"),
    ("maven", "mvn"),
    (PYTHON, "python3 .py .ipynb"),
    ("python-is-python3", "python"),
    ("nodejs", "node"),
    ("golang-go", "go"),
    ("cargo", "cargo rustc"),
    ("r-base-core", "Rscript"),
];

/// The libraries of test frameworks, each with the start of a word that uses it.
const LIBRARIES: [(&str, &str); 4] = [
    ("libgtest-dev", "-lgtest"),
    ("catch2", "-lCatch2"),
    ("junit4", "/usr/share/java/junit4"),
    ("junit5", "/usr/share/java/junit-"),
];

/// The shell's own commands, and those that come with a system.
const EVERYWHERE: &str = ". alias awk base64 basename bash break cat cd chmod cksum cmp comm command continue cp cut date dd \
    declare diff dirname du echo egrep env eval exec exit expand export expr false find fold getopts grep hash head id join \
    kill let ln local ls mapfile md5sum mkdir mkfifo mktemp mv nice nl nohup nproc od paste popd printenv printf pushd pwd \
    read readarray readlink realpath return rev rm rmdir sed seq set setsid sh sha1sum sha256sum shift shopt shuf sleep sort \
    source split stat stdbuf tac tail tee test time timeout touch tr trap true truncate type ulimit umask uname uniq unset \
    wait wc xargs yes";

#[derive(Default)]
pub struct Needs {
    /// Debian's packages.
    pub packages: BTreeSet<&'static str>,
    /// Python's packages that commands start, such as pytest.
    pub python_tools: BTreeSet<&'static str>,
    /// A checker or an interactor starts Python. They run outside the sandbox, so root's own will do.
    pub judges_with_python: bool,
    /// Commands whose package is not known.
    pub other_commands: BTreeSet<String>,
    /// The packages that the reference's files suggest. They may be staff's own helpers, so these only break a tie.
    pub hints: BTreeSet<&'static str>,
}

impl Needs {
    pub fn of(assignment: &Assignment) -> Self {
        // The sandbox asks make for a supplied Makefile's recipes. Packaging also works where there is no runner.
        let sandbox = Sandbox::new(assignment, &[], &Settings::default()).ok();
        let mut lookup = sandbox.as_ref().map(Lookup::new);
        let mut tools = |text: StaffText| match &mut lookup {
            Some(lookup) => lookup.tools(text),
            None => tools_of_script(text.command),
        };
        let mut needs = Self::default();
        for part in &assignment.parts {
            needs.add_files(part);
            needs.add_commands(part, &mut tools);
            needs.add_tests(part, &mut tools);
        }
        if !needs.python_tools.is_empty() || needs.packages.contains("python-is-python3") {
            needs.packages.insert(PYTHON);
        }
        needs
    }

    fn add_files(&mut self, part: &Part) {
        let required = part.submission.required.iter();
        let names = required.flat_map(|pattern| pattern.alternatives().unwrap_or_default());
        self.packages
            .extend(names.filter_map(|name| package_for_file(&name)));
        let files = part.reference.iter().flat_map(walkdir::WalkDir::new);
        let names = files.flatten().map(|file| file.file_name().to_owned());
        self.hints
            .extend(names.filter_map(|name| package_for_file(name.to_str()?)));
        for source in &part.sources {
            let is_cpp = self.packages.contains("g++") || self.hints.contains("g++");
            let usual = if is_cpp { "g++" } else { "gcc" };
            self.add_program(source.compiler.as_deref().unwrap_or(usual));
        }
    }

    fn add_commands(&mut self, part: &Part, tools: &mut impl FnMut(StaffText) -> Vec<Tool>) {
        let mut add = |command: &str, options: &RunOptions, supplied: &[Supplied]| {
            let text = StaffText {
                command,
                options,
                supplied,
            };
            for tool in tools(text) {
                self.add_program(&tool.name);
            }
            for word in command.split([' ', '\n', ':', '\'', '"']) {
                let used = LIBRARIES.iter().filter(|it| word.starts_with(it.1));
                self.packages.extend(used.map(|it| it.0));
                // A student's `./main.py` starts Python by its first line.
                if word.starts_with("./") && word.ends_with(".py") {
                    self.packages.insert(PYTHON);
                }
            }
        };
        if let Some(build) = &part.build {
            add(&build.run, &build.options, &part.supplied);
        }
        for job in &part.jobs {
            let supplied = [&part.supplied[..], &job.supplied].concat();
            for step in &job.steps {
                for command in step.commands() {
                    add(command.text(), &step.options, &supplied);
                }
            }
        }
    }

    fn add_tests(&mut self, part: &Part, tools: &mut impl FnMut(StaffText) -> Vec<Tool>) {
        let mut judges = BTreeSet::new();
        for test in part.jobs.iter().flat_map(|job| job.tests()) {
            match &test.kind {
                Kind::Memory(_) => self.add_program("valgrind"),
                Kind::Checker(judge) | Kind::Interactor(judge) => _ = judges.insert(&judge.command),
                Kind::Case(case) => match case.tool {
                    suite::Tool::Unittest => self.add_program(PYTHON),
                    suite::Tool::Junit => self.add_program("java"),
                    suite::Tool::Gtest | suite::Tool::Catch2 => self.add_program("g++"),
                    same => self.add_program(same.name()),
                },
                _ => {}
            }
        }
        for command in judges {
            let text = StaffText {
                command,
                options: &RunOptions::default(),
                supplied: &files_named_by(command, part),
            };
            for tool in tools(text) {
                match tool.name.as_str() {
                    "python3" | "python" => self.judges_with_python = true,
                    name => self.add_program(name),
                }
            }
        }
    }

    fn add_program(&mut self, path: &str) {
        let name = path.rsplit('/').next().unwrap_or(path);
        let name = if name == "py.test" { "pytest" } else { name };
        if let Some(tool) = PYTHON_TOOLS.iter().find(|tool| **tool == name) {
            self.python_tools.insert(tool);
        } else if let Some(package) = package_for(name) {
            self.packages.insert(package);
        } else if !is_among(name, EVERYWHERE) {
            self.other_commands.insert(name.into());
        }
    }
}

/// Whether `word` is in a list that spaces separate.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn package_for(clue: &str) -> Option<&'static str> {
    let mut packages = PACKAGES.iter();
    Some(packages.find(|(_, clues)| is_among(clue, clues))?.0)
}

fn package_for_file(name: &str) -> Option<&'static str> {
    package_for(&name[name.rfind('.')?..])
}

/// The scripts in the part's folder that a judge's command may start.
fn files_named_by(command: &str, part: &Part) -> Vec<Supplied> {
    let words = shlex::split(command).unwrap_or_default();
    let paths = words.iter().filter_map(|word| inner_path(word.as_ref()));
    paths
        .map(|to| Supplied {
            from: part.dir.join(&to),
            to,
        })
        .filter(|file| file.from.is_file())
        .collect()
}
