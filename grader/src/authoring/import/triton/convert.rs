//! A grading script's autograders as assignments.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::script::{Arguments, Autograder, Script, Test};
use super::{check_command, has_tests};
use crate::authoring::import::draft::{Draft, Toml};
use crate::authoring::import::python::{GAP, Value};
use crate::authoring::import::{name_of, read_text, shell};
use crate::support::error::{Error, Result};

const ARM_EMULATOR: &str = "qemu-arm-static -L /usr/arm-linux-gnueabihf/";
/// Each file of a bulk test: the start of its loader's arguments, its usual folder and its usual prefix.
const BULK_FILES: [(&str, &str, &str); 5] = [
    ("commands", "in", "cmd-"),
    ("test_input", "in", "in-"),
    ("expected_stdout", "exp", "out-"),
    ("expected_stderr", "exp", "err-"),
    ("expected_exit_status", "exp", "status-"),
];

pub fn convert(file: &Path, script: &Script, named_tests: Option<&Path>) -> Result<Draft> {
    let root = file.parent().expect("the path is absolute");
    let mut course = Course {
        draft: Draft::new(root),
        file,
        root,
        script,
        packages: BTreeSet::new(),
    };
    for (line, why) in &script.lost {
        course.note(*line, &format!("left out: {why}"));
    }
    let mut toml = Toml::default();
    let message = course
        .read(&script.formatter, "message", Value::text)
        .filter(|message| !message.is_empty());
    toml.set_some("message", message);
    if course.read(&script.formatter, "hide_points", Value::truth) == Some(true) {
        course.note(
            script.formatter.line,
            "hide_points is not carried over, so points are shown",
        );
    }
    if let [only] = &script.autograders[..] {
        toml.append(&course.part(only, Path::new(""), named_tests)?);
    } else {
        let parts: Vec<_> = (1..=script.autograders.len())
            .map(|number| format!("part-{number}"))
            .collect();
        for (autograder, folder) in script.autograders.iter().zip(&parts) {
            let part = course.part(autograder, Path::new(folder), None)?;
            course.draft.assignment(folder, part);
        }
        toml.set("name", name_of(root)).set("parts", parts);
    }
    toml.table("[package]")
        .comment("Add what your setup.sh installed, less tritongrader and what only it needs.");
    toml.set("apt", Vec::from_iter(course.packages));
    course.draft.assignment("", toml);
    Ok(course.draft)
}

struct Course<'a> {
    draft: Draft,
    file: &'a Path,
    root: &'a Path,
    script: &'a Script,
    packages: BTreeSet<&'static str>,
}

/// One autograder, as it is being written.
struct Part<'a> {
    toml: Toml,
    /// Where it goes in the new assignment.
    folder: &'a Path,
    /// Its `tests_path`, on this machine.
    tests: PathBuf,
    is_arm: bool,
    interpreter: Option<String>,
    /// The `[[folder]]` that is open: its loader, its path and its tests.
    open: Option<(usize, String, HashSet<String>)>,
    folders: usize,
}

impl Course<'_> {
    fn note(&mut self, line: usize, text: &str) {
        self.draft
            .note(format!("{}:{line}: {text}.", name_of(self.file)));
    }

    fn note_unknown(&mut self, arguments: &Arguments) {
        arguments.unknown().for_each(|name| {
            self.note(arguments.line, &format!("the argument {name} was left out"))
        });
    }

    /// An argument's value. If it is given but cannot be told, staff hear of it.
    fn read<T>(
        &mut self,
        arguments: &Arguments,
        name: &str,
        kind: fn(&Value) -> Option<T>,
    ) -> Option<T> {
        let value = kind(arguments.get(name)?);
        if value.is_none() {
            self.note(
                arguments.line,
                &format!("only running the script would tell {name}, so it was left out"),
            );
        }
        value
    }

    /// Scripts name paths as they are on Gradescope, so the longest ending that exists beside the script is taken.
    fn locate(&self, path: &Value) -> Option<PathBuf> {
        let Value::Text(path) = path else { return None };
        let known = path.rsplit(GAP).next()?;
        let parts: Vec<_> = known
            .split('/')
            .filter(|part| !["", ".", ".."].contains(part))
            .collect();
        let found = (0..parts.len())
            .map(|start| self.root.join(parts[start..].join("/")))
            .find(|it| it.exists());
        found.or_else(|| {
            [&[][..], &["autograder", "source"]]
                .contains(&&parts[..])
                .then(|| self.root.into())
        })
    }

    fn part(
        &mut self,
        autograder: &Autograder,
        folder: &Path,
        named_tests: Option<&Path>,
    ) -> Result<Toml> {
        let arguments = &autograder.arguments;
        let located = arguments
            .get("tests_path")
            .and_then(|path| self.locate(path));
        let usual = || Some(self.root.join("tests")).filter(|tests| has_tests(tests));
        let tests = named_tests
            .map(PathBuf::from)
            .or(located)
            .or_else(usual)
            .unwrap_or_else(|| self.root.into());
        let mut part = Part {
            toml: Toml::default(),
            folder,
            tests,
            is_arm: false,
            interpreter: None,
            open: None,
            folders: 0,
        };
        self.settings(arguments, &mut part)?;
        self.note_unknown(arguments);
        for (test, number) in autograder.tests.iter().zip(1..) {
            match test {
                Test::Bulk { loader, arguments } => {
                    self.bulk_test(*loader, arguments, &mut part)?
                }
                Test::Basic(arguments) => self.basic_test(arguments, &mut part),
                Test::Io(arguments) => self.io_test(arguments, number, &mut part)?,
            }
        }
        Ok(part.toml)
    }

    fn settings(&mut self, arguments: &Arguments, part: &mut Part) -> Result<()> {
        let name = self
            .read(arguments, "name", Value::text)
            .unwrap_or_else(|| name_of(self.root));
        part.toml.set("name", name).share_directory();
        let required = self
            .read(arguments, "required_files", Value::texts)
            .filter(|files| !files.is_empty());
        if let Some(required) = required {
            let goes_on = self.read(arguments, "missing_files_check", Value::truth) == Some(false);
            part.toml
                .table("[submission]")
                .set("required", required)
                .set_some("continue", goes_on.then_some(true));
        }

        let build = self
            .read(arguments, "build_command", Value::text)
            .filter(|command| !command.is_empty());
        let mut recipes = build.clone().unwrap_or_default();
        for name in self
            .read(arguments, "supplied_files", Value::texts)
            .unwrap_or_default()
        {
            let file = part.tests.join(&name);
            if file.exists() {
                self.draft
                    .copy(&file, part.folder.join("supplied").join(&name))?;
                recipes.extend(
                    read_text(&file)
                        .ok()
                        .filter(|_| name.to_lowercase().ends_with("makefile")),
                );
            } else {
                self.note(
                    arguments.line,
                    &format!("the supplied file {} does not exist", file.display()),
                );
            }
        }
        if let Some(command) = build {
            part.toml
                .table("[build]")
                .set("run", shell::from_sh(&command));
            part.toml.set_some(
                "points",
                self.read(arguments, "compile_points", Value::number),
            );
            if let Some(seconds) = self.read(arguments, "compile_timeout", Value::number) {
                part.toml.timeout(seconds);
            }
        }
        // The default differs between versions of tritongrader, so the compiler decides.
        part.is_arm = self
            .read(arguments, "arm", Value::truth)
            .unwrap_or(recipes.contains("arm-linux-"));
        part.interpreter = self.read(arguments, "interpreter", Value::text);
        self.packages.extend(
            ["gcc", "make"]
                .into_iter()
                .filter(|tool| recipes.contains(tool)),
        );

        let files = self
            .read(arguments, "source_files", Value::texts)
            .unwrap_or_default();
        let banned = self
            .read(arguments, "banned_includes", Value::texts)
            .unwrap_or_default();
        if !files.is_empty() && !banned.is_empty() {
            part.toml
                .table("[[source]]")
                .set("name", "Check included headers")
                .set("files", files);
            part.toml.set("banned_includes", banned).set("gate", true);
            self.note(
                arguments.line,
                "a header is now banned only where the student's own files include it",
            );
        }
        Ok(())
    }

    /// What every kind of test has.
    fn common_keys(&mut self, arguments: &Arguments, default_timeout: f64, part: &mut Part) {
        self.note_unknown(arguments);
        part.toml
            .set_some("points", self.read(arguments, "point_value", Value::number));
        part.toml.timeout(
            self.read(arguments, "timeout", Value::number)
                .unwrap_or(default_timeout),
        );
        if let Some(points) = self
            .read(arguments, "valgrind_point_value", Value::number)
            .filter(|it| *it > 0.0)
        {
            part.toml.set("memcheck_points", points);
            self.packages.insert("valgrind");
        }
        // A test that may be hidden must not be shown.
        if arguments.get("hidden").is_some()
            && self.read(arguments, "hidden", Value::truth) != Some(false)
        {
            let setting = self.read(&self.script.formatter, "hidden_tests_setting", Value::text);
            part.toml
                .set("visibility", setting.unwrap_or("hidden".into()));
        }
        if let Some(interpreter) = self
            .read(arguments, "interpreter", Value::text)
            .or(part.interpreter.clone())
        {
            part.toml.set("interpreter", interpreter);
        } else if self
            .read(arguments, "arm", Value::truth)
            .unwrap_or(part.is_arm)
        {
            part.toml.set("interpreter", ARM_EMULATOR);
            self.packages
                .extend(["gcc-arm-linux-gnueabihf", "qemu-user-static"]);
        }
    }

    fn bulk_test(&mut self, loader: usize, arguments: &Arguments, part: &mut Part) -> Result<()> {
        let settings = &self.script.loaders[loader];
        self.note_unknown(settings);
        let Some(id) = self.read(arguments, "name", Value::text) else {
            return Ok(());
        };
        let files = BULK_FILES.map(|(kind, usual_folder, usual_prefix)| {
            let prefix = self
                .read(settings, &format!("{kind}_prefix"), Value::text)
                .unwrap_or(usual_prefix.into());
            let folder = settings
                .get(&format!("{kind}_path"))
                .and_then(|path| self.locate(path));
            let folder = folder.unwrap_or_else(|| part.tests.join(usual_folder));
            let mut file = folder.join(format!("{prefix}{id}"));
            if kind == "test_input" && settings.get("test_input_prefix").is_none() && !file.exists()
            {
                // The default of early versions.
                file = folder.join(format!("test-{id}"));
            }
            (
                file,
                Path::new(usual_folder).join(format!("{prefix}{id}")),
                prefix,
            )
        });
        let [command, _, stdout, stderr, _] = files.each_ref().map(|(file, ..)| file);
        if !command.is_file() {
            return Err(Error::Invalid(format!(
                "{}:{}: test {id} needs {}, which does not exist",
                self.file.display(),
                arguments.line,
                command.display()
            )));
        }
        check_command(command, &mut self.draft);
        for missing in [stdout, stderr].into_iter().filter(|file| !file.is_file()) {
            let name = name_of(missing);
            self.note(
                arguments.line,
                &format!("without {name}, everyone failed test {id}; now that stream is free"),
            );
        }

        if !part
            .open
            .as_mut()
            .is_some_and(|(open, _, ids)| *open == loader && ids.insert(id.clone()))
        {
            part.folders += 1;
            let path = if part.folders == 1 {
                "tests".into()
            } else {
                format!("tests-{}", part.folders)
            };
            part.toml.table("[[folder]]").set("path", path.as_str());
            for ((kind, _, usual), (.., prefix)) in BULK_FILES.iter().zip(&files) {
                part.toml.set_some(
                    &format!("{kind}_prefix"),
                    Some(prefix.as_str()).filter(|prefix| prefix != usual),
                );
            }
            part.open = Some((loader, path, HashSet::from([id.clone()])));
        }
        let folder = part
            .folder
            .join(&part.open.as_ref().expect("one was just opened").1);
        for (file, path, _) in files.iter().filter(|(file, ..)| file.is_file()) {
            self.draft.copy(file, folder.join(path))?;
        }

        let prefixes = [settings, arguments]
            .map(|from| self.read(from, "prefix", Value::text).unwrap_or_default());
        let is_bare = self.read(arguments, "no_prefix", Value::truth) == Some(true);
        let name = if is_bare {
            id.clone()
        } else {
            prefixes.concat() + &id
        };
        part.toml
            .table(&format!("[folder.tests.{}]", toml::Value::from(id)))
            .set("name", name);
        let default_timeout = self
            .read(settings, "default_timeout", Value::number)
            .unwrap_or(1.0);
        self.common_keys(arguments, default_timeout, part);
        Ok(())
    }

    fn start_test(&mut self, arguments: &Arguments, command: &str, part: &mut Part) {
        part.open = None;
        let name = self
            .read(arguments, "name", Value::text)
            .unwrap_or_else(|| command.into());
        part.toml
            .table("[[test]]")
            .set("name", name)
            .set("run", shell::from_sh(command));
        self.common_keys(arguments, 10.0, part);
    }

    fn basic_test(&mut self, arguments: &Arguments, part: &mut Part) {
        if let Some(command) = self.read(arguments, "command", Value::text) {
            self.start_test(arguments, &command, part);
            part.toml.set_some(
                "exit_code",
                self.read(arguments, "expected_retcode", Value::number),
            );
        }
    }

    fn io_test(&mut self, arguments: &Arguments, number: usize, part: &mut Part) -> Result<()> {
        let [command, stdin, stdout, stderr] = [
            "command_path",
            "input_path",
            "exp_stdout_path",
            "exp_stderr_path",
        ]
        .map(|name| {
            arguments
                .get(name)
                .and_then(|path| self.locate(path))
                .filter(|file| file.is_file())
        });
        let (Some(command), Some(_)) = (command, &stdout) else {
            let key = if stdout.is_none() {
                "exp_stdout_path"
            } else {
                "command_path"
            };
            self.note(
                arguments.line,
                &format!("left out: this IOTestCase's {key} is not a file beside the script"),
            );
            return Ok(());
        };
        let command = read_text(&command)?;
        let lines: Vec<_> = command
            .trim()
            .lines()
            .skip_while(|line| line.starts_with("#!"))
            .collect();
        self.start_test(arguments, &lines.join("\n"), part);
        for (key, file) in [
            ("stdin_file", stdin),
            ("stdout_file", stdout),
            ("stderr_file", stderr),
        ] {
            if let Some(file) = file {
                let path = format!("files/{number}/{}", name_of(&file));
                self.draft.copy(&file, part.folder.join(&path))?;
                part.toml.set(key, path);
            }
        }
        let status = self.read(arguments, "exp_exit_status", Value::number);
        part.toml
            .set("exit_code", status.map_or("any".into(), toml::Value::from));
        Ok(())
    }
}
