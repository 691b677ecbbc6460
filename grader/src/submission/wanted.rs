//! What staff expect of a submission: by their rules, their reference, and the words of their commands.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::entry::{Entry, Files, Texts, texts};
use super::listing::Listing;
use super::{names, or_refusal};
use crate::model::assignment::{Part, Rules, Step, Supplied, staff_files};
use crate::model::suite::{Case, Suite};
use crate::model::test::{Content, Kind, Target};
use crate::support::error::{Error, Result};
use crate::support::pattern::{Pattern, folded};

pub struct Wanted<'a> {
    pub rules: &'a Rules,
    pub reference: Files,
    /// Staff's files, for the build or for any test.
    pub supplied: Files,
    /// The names of those that are there from the build on.
    pub always_supplied: HashSet<String>,
    /// The supplied sources.
    pub code: Texts,
    /// The files that the program must write.
    pub outputs: BTreeSet<String>,
    pub has_build: bool,
    /// Whether only the patterns may change a name.
    pub is_literal: bool,
    /// The commands, with the supplied scripts and build files that they may run.
    commands: String,
    command_words: HashSet<String>,
    code_words: HashSet<String>,
    /// The names of the reference and of the commands, by their folded form.
    spellings: HashMap<String, String>,
}

impl<'a> Wanted<'a> {
    pub fn of_rules(rules: &'a Rules) -> Self {
        Self {
            rules,
            reference: Files::new(),
            supplied: Files::new(),
            always_supplied: HashSet::new(),
            code: Texts::new(),
            outputs: BTreeSet::new(),
            has_build: false,
            is_literal: false,
            commands: String::new(),
            command_words: HashSet::new(),
            code_words: HashSet::new(),
            spellings: HashMap::new(),
        }
    }

    pub fn literally(rules: &'a Rules) -> Self {
        Self {
            is_literal: true,
            ..Self::of_rules(rules)
        }
    }

    pub fn of_part(part: &'a Part) -> Result<Self> {
        let mut wanted = Self::of_rules(&part.submission);
        if let Some(folder) = &part.submission.reference {
            let listing = or_refusal(Listing::of_folder(folder, &[]))?
                .map_err(|why| Error::Invalid(format!("{}: {why}", folder.display())))?;
            let entries = listing.entries.into_iter();
            wanted = wanted.with_reference(entries.map(|it| (it.name.clone(), it)).collect());
        }
        let for_tests = supplied_files(part.jobs.iter().flat_map(|job| &job.supplied))?;
        wanted.supplied = supplied_files(part.supplied.iter())?;
        wanted.always_supplied = wanted.supplied.keys().cloned().collect();
        wanted.supplied.extend(for_tests);
        wanted.has_build = part.build.is_some();
        wanted.outputs = outputs(part, &wanted.reference);
        let (scripts, code): (Texts, Texts) =
            texts(&wanted.supplied).into_iter().partition(|(name, _)| {
                names::is_build_file(name) || names::is_among(names::extension(name), "sh bash")
            });
        wanted.code_words = code.values().flat_map(|text| identifiers(text)).collect();
        wanted.code = code;
        let commands: BTreeSet<&str> = (part.build.iter().map(|build| build.run.as_str()))
            .chain(part.steps().flat_map(commands))
            .chain(scripts.values().map(String::as_str))
            .collect();
        Ok(wanted.with_commands(&Vec::from_iter(commands).join("\n")))
    }

    pub fn with_reference(mut self, reference: Files) -> Self {
        let spellings = reference.keys().map(|name| (folded(name), name.clone()));
        self.spellings.extend(spellings);
        Self { reference, ..self }
    }

    pub fn with_commands(mut self, commands: &str) -> Self {
        let commands = Vec::from_iter(commands.lines().map(without_comment)).join("\n");
        let ends_a_word = |c: char| c.is_ascii() && !c.is_alphanumeric() && !"._-+*/".contains(c);
        for path in commands.split(ends_a_word).filter(|path| !path.is_empty()) {
            let path = path.trim_start_matches("./");
            if names::is_source(path) || !path.is_ascii() {
                self.spellings.entry(folded(path)).or_insert(path.into());
            }
            let words = path.split('/').chain([path]);
            self.command_words.extend(words.map(String::from));
        }
        Self { commands, ..self }
    }

    pub fn patterns(&self) -> impl Iterator<Item = &'a Pattern> + use<'a> {
        self.rules.required.iter().chain(&self.rules.optional)
    }

    /// The required patterns that none of `names` matches.
    pub fn missing<'n>(&self, names: impl Iterator<Item = &'n String> + Clone) -> Vec<&'a Pattern> {
        let is_missing = |pattern: &&Pattern| !names.clone().any(|name| pattern.matches(name));
        self.rules.required.iter().filter(is_missing).collect()
    }

    /// If not, nothing in an archive can be told to be the work.
    pub fn expects_anything(&self) -> bool {
        self.patterns().next().is_some() || !self.reference.is_empty() || !self.commands.is_empty()
    }

    /// How the reference, or else a command, spells `name`.
    pub fn spelling(&self, name: &str) -> Option<&String> {
        self.spellings.get(&folded(name))
    }

    /// Whether a command has one of `words`, which have spaces between them.
    pub fn runs(&self, words: &str) -> bool {
        let mut words = words.split_ascii_whitespace();
        words.any(|word| self.has_word(word))
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.command_words.contains(word)
    }

    pub fn commands_say(&self, text: &str) -> bool {
        self.commands.contains(text)
    }

    /// Whether a command or a supplied source has this identifier.
    pub fn knows(&self, identifier: &str) -> bool {
        self.has_word(identifier) || self.code_words.contains(identifier)
    }

    /// Whether a pattern spells out this file's own name. `*.py` does not ask for `conftest.py`.
    pub fn lists(&self, name: &str) -> bool {
        self.patterns()
            .any(|it| names::base(&it.text) == names::base(name) && it.matches(name))
    }

    /// Whether a pattern is about files with this one's extension.
    pub fn lists_kind_of(&self, name: &str) -> bool {
        let extension = names::extension(name);
        self.lists(name)
            || self.patterns().any(|it| {
                !extension.is_empty() && names::extension(&it.text) == extension && it.matches(name)
            })
    }

    /// Whether staff have this very name in mind.
    pub fn asks_for(&self, name: &str) -> bool {
        self.lists(name) || self.reference.contains_key(name) || self.has_word(name)
    }

    /// Whether staff's commands would use a student's file of this name: `gcc a.c`, `java A`, `import a` or `make`.
    pub fn would_use(&self, name: &str) -> bool {
        let is_read_by_tool = |(tool, file): &(&str, &str)| *file == name && self.has_word(tool);
        let is_at_top = !name.contains('/');
        !self.supplied.contains_key(name)
            && (names::BUILD_FILES.iter().any(is_read_by_tool)
                || names::is_work(name)
                    && (self.has_word(name) || is_at_top && self.knows(names::stem(name))))
    }

    /// Whether a command would reach it by a pattern, as `gcc *.c` does.
    pub fn would_glob(&self, name: &str) -> bool {
        let (folder, extension) = (names::split(name).0, names::extension(name));
        self.has_word(&format!("{folder}*.{extension}"))
    }
}

fn commands(step: &Step) -> impl Iterator<Item = &str> {
    let checkers = step.tests.iter().filter_map(|test| match &test.kind {
        Kind::Checker(checker) | Kind::Interactor(checker) => Some(checker.command.as_str()),
        Kind::Suite(Suite { tool, .. }) | Kind::Case(Case { tool, .. }) => Some(tool.name()),
        _ => None,
    });
    let own = step.commands().map(|command| command.text());
    own.chain(checkers)
}

fn without_comment(line: &str) -> &str {
    let is_comment = line.trim_start().starts_with('#') && !line.starts_with("#!");
    let code = line.split(" # ").next().filter(|_| !is_comment);
    code.unwrap_or_default()
}

fn identifiers(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .map(String::from)
}

fn supplied_files<'a>(all: impl Iterator<Item = &'a Supplied>) -> Result<Files> {
    let mut seen = HashSet::new();
    let distinct = all.filter(|it| seen.insert((&it.from, &it.to)));
    let file = |(to, from): (PathBuf, PathBuf)| {
        let name = to.display().to_string();
        // An entry follows no link, and staff's are meant.
        let from = from.canonicalize().unwrap_or(from);
        (name.clone(), Entry::of_file(name, from))
    };
    let files = staff_files(&Vec::from_iter(distinct.cloned()))?.into_iter();
    Ok(files.filter(|(_, from)| from.is_file()).map(file).collect())
}

/// The files that tests compare, less those that the reference shows to be handed in.
fn outputs(part: &Part, reference: &Files) -> BTreeSet<String> {
    let (mut written, mut left_by_a_run) = (BTreeSet::new(), BTreeSet::new());
    for step in part.steps() {
        let Some(command) = &step.command else {
            continue;
        };
        let only_looks = command
            .text()
            .split_whitespace()
            .next()
            .is_some_and(|program| {
                names::is_among(program, "true : cat test ls")
                    && !command.text().contains(['|', '&', ';', '\n'])
            });
        for (target, content) in step.tests.iter().flat_map(|test| &test.expected) {
            let Target::File(path) = target else { continue };
            let name = path.display().to_string();
            // If the reference's copy is no test's answer, it is data that the program changes in place.
            let is_answer = |own: &Entry| {
                !matches!(content, Content::Unrecorded)
                    && own.size == content.size()
                    && content.bytes().is_ok_and(|it| *it == own.start(own.size))
            };
            if !only_looks && reference.get(&name).is_some_and(is_answer) {
                left_by_a_run.insert(name.clone());
            }
            written.insert(name);
        }
    }
    written.retain(|name| !reference.contains_key(name) || left_by_a_run.contains(name));
    written
}
