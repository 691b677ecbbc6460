//! GitHub Classroom's `autograding.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::draft::{Draft, Toml};
use super::{js_regex, name_of, read_text, shell};
use crate::support::error::{Context, Error, Result};

const KEYS: [&str; 8] = [
    "name",
    "setup",
    "run",
    "input",
    "output",
    "comparison",
    "timeout",
    "points",
];

pub fn find(source: &Path) -> Option<PathBuf> {
    if source
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
        && !source.is_dir()
    {
        return Some(source.into());
    }
    let places = [
        ".github/classroom/autograding.json",
        "classroom/autograding.json",
        "autograding.json",
    ];
    places
        .iter()
        .map(|place| source.join(place))
        .find(|file| file.is_file())
}

pub fn read(file: &Path) -> Result<Draft> {
    let document: Value = serde_json::from_str(&read_text(file)?).or_invalid(file.display())?;
    let tests = document["tests"]
        .as_array()
        .filter(|tests| !tests.is_empty());
    let tests = tests
        .ok_or_else(|| Error::Invalid(format!("{} has no list of \"tests\"", file.display())))?;
    let tests: Vec<Test> = (tests.iter().zip(1..))
        .map(|(test, number)| {
            Test::parse(test, number).or_invalid(format_args!("{}: test {number}", file.display()))
        })
        .collect::<Result<_>>()?;

    let folder = file.parent().expect("the path is absolute");
    let repository = if folder.ends_with(".github/classroom") {
        folder.ancestors().nth(2)
    } else {
        Some(folder)
    };
    let mut draft = Draft::new(folder);
    let mut toml = Toml::default();
    toml.set("name", repository.map(name_of).unwrap_or_default())
        .share_directory();

    let has_points = tests.iter().any(|test| test.points != 0.0);
    if !has_points {
        draft.note("No test had points, so each now has 1.");
    }
    let mut installs = Installs::default();
    for test in &tests {
        test.write(&mut toml, has_points, &mut installs, &mut draft);
    }
    installs.write(&mut toml);
    draft.note(
        "As on GitHub, the whole submission is taken, with its own copies of any test files. Put yours in supplied/, \
         so that students cannot change them.",
    );
    draft.assignment("", toml);
    Ok(draft)
}

struct Test {
    name: String,
    setup: String,
    run: String,
    input: String,
    output: String,
    comparison: String,
    minutes: f64,
    points: f64,
    unknown_keys: Vec<String>,
}

impl Test {
    fn parse(test: &Value, position: usize) -> Result<Self, String> {
        let test: &Map<String, Value> = test
            .as_object()
            .ok_or("expected an object with \"name\" and \"run\"")?;
        let text = |key: &str| match test.get(key) {
            None | Some(Value::Null) => Ok(String::new()),
            Some(Value::String(text)) => Ok(text.clone()),
            Some(Value::Number(number)) => Ok(number.to_string()),
            Some(other) => Err(format!("\"{key}\" must be a text or a number, not {other}")),
        };
        let number = |key: &str| match text(key)?.trim() {
            "" => Ok(0.0),
            written => (written.parse().ok())
                .filter(|number: &f64| (0.0..1e9).contains(number))
                .ok_or_else(|| {
                    format!("\"{key}\" must be a number such as 2 or 0.5, not {written:?}")
                }),
        };
        if text("run")?.trim().is_empty() {
            return Err("it has no \"run\" command".into());
        }
        Ok(Self {
            name: Some(text("name")?)
                .filter(|name| !name.trim().is_empty())
                .unwrap_or(format!("test {position}")),
            setup: text("setup")?,
            run: text("run")?,
            input: text("input")?,
            output: text("output")?,
            comparison: text("comparison")?,
            minutes: Some(number("timeout")?)
                .filter(|minutes| *minutes > 0.0)
                .unwrap_or(1.0),
            points: number("points")?,
            unknown_keys: test
                .keys()
                .filter(|key| !KEYS.contains(&key.as_str()))
                .cloned()
                .collect(),
        })
    }

    fn write(&self, toml: &mut Toml, has_points: bool, installs: &mut Installs, draft: &mut Draft) {
        let name = &self.name;
        for key in &self.unknown_keys {
            draft.note(format!(
                "The key {key:?} is ignored, as Classroom ignored it."
            ));
        }
        let command = self.command(installs, draft);
        let mut test = Toml::default();
        test.table("[[test]]")
            .set("name", name.as_str())
            .set("run", command);
        test.set("points", if has_points { self.points } else { 1.0 })
            .timeout(self.minutes * 60.0);
        test.set_some(
            "stdin",
            Some(self.input.as_str()).filter(|input| !input.is_empty()),
        );

        let (compare, expected) = match self.comparison.as_str() {
            "exact" => ("exact", Ok(self.output.clone())),
            "regex" => ("regex", js_regex::translate(&self.output)),
            "included" | "" => ("contains", Ok(self.output.clone())),
            other => {
                draft.note(format!(
                    "{name:?}: the comparison {other:?} means \"included\", as it did to Classroom."
                ));
                ("contains", Ok(self.output.clone()))
            }
        };
        // Classroom compares nothing when there is neither input nor output, and anything contains an empty text.
        if !self.output.is_empty() || (compare == "exact" && !self.input.is_empty()) {
            let stdout = expected.as_deref().unwrap_or(&self.output);
            test.set("stdout", stdout)
                .set("compare", compare)
                .set("strip", true);
        }
        match expected {
            Ok(_) => toml.append(&test),
            Err(why) => {
                draft.note(format!(
                    "{name:?} ({} points) is commented out. Its regex {} cannot be carried over: {why}. Rewrite it, \
                     or use a checker.",
                    self.points, self.output
                ));
                toml.append_as_comment(&test);
            }
        }
    }

    /// Classroom gave `setup` and `run` a shell each, and one time limit. Only `run` has input and output.
    fn command(&self, installs: &mut Installs, draft: &mut Draft) -> String {
        static DOWNLOADS: LazyLock<Regex> = LazyLock::new(|| {
            let tools = r"sudo|apt-get|pip3? +install|npm +(install|ci|i)|yarn|mvnw?|gradlew?|dotnet|curl|wget|git +clone";
            Regex::new(&format!(r"\b({tools})\b")).unwrap()
        });
        let (setup, run) = (
            installs.take(&self.setup, draft),
            installs.take(&self.run, draft),
        );
        for tool in [setup, run]
            .iter()
            .filter_map(|command| DOWNLOADS.find(command))
        {
            draft.note(format!(
                "Tests use `{}`, but they now run without root or a network. Install what it fetches through \
                 [package], or allow downloads with net = \"host\".",
                tool.as_str()
            ));
        }
        let run = if run.is_empty() {
            "true".into()
        } else {
            shell::from_sh(run)
        };
        match setup {
            "" => run,
            _ => format!(
                "(\n{}\n) </dev/null >&2 || exit\n{run}",
                shell::from_sh(setup)
            ),
        }
    }
}

/// What tests installed for themselves, which belongs in the platform's image.
#[derive(Default)]
struct Installs {
    apt: BTreeSet<String>,
    pip: BTreeSet<String>,
}

impl Installs {
    /// Takes the installations off the front of `command`, and returns the rest.
    fn take<'a>(&mut self, command: &'a str, draft: &mut Draft) -> &'a str {
        static FIRST: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^([^;&|\n]+)(?:&&|;|\n|$)").unwrap());
        static PIP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:sudo +(?:-\w+ +)*)?(?:python3? +-m +)?pip3? +install +(.+)").unwrap()
        });
        static FROM_INDEX: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(-U|-q|--upgrade|--quiet|--user|[A-Za-z][\w.=<>~,\[\]-]*)$").unwrap()
        });
        let mut rest = command.trim();
        while let Some(found) = FIRST.captures(rest) {
            let first = found[1].trim();
            if let Some(packages) =
                shlex::split(first).and_then(|words| shell::apt_packages(&words))
            {
                self.apt.extend(packages);
            } else if let Some(words) = PIP.captures(first).and_then(|pip| shlex::split(&pip[1])) {
                if !words.iter().all(|word| FROM_INDEX.is_match(word)) {
                    draft.note(format!(
                        "`{first}` was left out: install those packages in [package] setup."
                    ));
                    rest = rest[found[0].len()..].trim();
                    continue;
                }
                self.pip
                    .extend(words.into_iter().filter(|word| !word.starts_with('-')));
            } else {
                break;
            }
            draft.note(format!(
                "`{first}` moved to [package]. To grade on this machine, install it here too."
            ));
            rest = rest[found[0].len()..].trim();
        }
        rest
    }

    fn write(self, toml: &mut Toml) {
        toml.table("[package]")
            .comment("GitHub's machines had compilers installed. Name the ones you need here.");
        toml.set("apt", Vec::from_iter(self.apt));
        if !self.pip.is_empty() {
            toml.set("pip", Vec::from_iter(self.pip));
        }
    }
}
