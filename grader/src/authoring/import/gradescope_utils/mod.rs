//! A Gradescope autograder that runs unittest through gradescope-utils.
//!
//! Its files stay as they are. The build makes a folder in the shape of `/autograder`, and points their paths at it.

mod copies;
mod run_script;
mod settings;
mod setup;
mod solution;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

use self::copies::Copies;
use self::run_script::Stages;
use super::draft::{Draft, Toml};
use super::{name_of, read_text};
use crate::support::error::{Error, Result};
use crate::support::files::is_clutter;
use crate::support::{shell, text};

const RUN_SCRIPT: &str = "run_autograder";
const RUNNER_CLASS: &str = "JSONTestRunner";
/// What stands for `/autograder`, in the work directory and in `supplied/`.
const ROOT: &str = "gradescope";
/// How deep in a zip or a repository the autograder may lie.
const MAX_WRAPPERS: usize = 3;

pub struct Autograder {
    folder: PathBuf,
    /// The texts of its scripts and modules, by their paths in the folder.
    code: BTreeMap<String, String>,
}

impl Autograder {
    fn read(folder: &Path) -> Self {
        let is_code = |file: &Path| match file.extension() {
            Some(ending) => ending == "py" || ending == "sh",
            None => file.ends_with(RUN_SCRIPT) || file.ends_with("Makefile"),
        };
        let code = files_in(folder, usize::MAX)
            .filter(|file| is_code(file))
            .filter_map(|file| {
                let name = file.strip_prefix(folder).ok()?.to_str()?.to_owned();
                // Python files may be in an older encoding.
                let lossy = || std::fs::read(&file).map(|it| String::from_utf8_lossy(&it).into());
                Some((name, read_text(&file).or_else(|_| lossy()).ok()?))
            })
            .filter(|(name, _)| !name.contains("gradescope_utils/"))
            .collect();
        Self {
            folder: folder.into(),
            code,
        }
    }

    /// The files whose text has a match of `pattern`.
    fn saying(&self, pattern: &str) -> Vec<&str> {
        let pattern = Regex::new(pattern).expect("the patterns are ours");
        let files = self.code.iter().filter(|(_, text)| pattern.is_match(text));
        files.map(|(name, _)| name.as_str()).collect()
    }
}

/// The regular files, without following links.
fn files_in(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(folder)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_clutter(&name_of(entry.path())))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

pub fn find(source: &Path) -> Result<Option<Autograder>> {
    let is_at_top = source.join(RUN_SCRIPT).is_file();
    let mut found: Vec<_> = files_in(source, if is_at_top { 1 } else { MAX_WRAPPERS + 1 })
        .filter(|file| file.ends_with(RUN_SCRIPT))
        .filter_map(|file| file.parent().map(Autograder::read))
        .filter(|autograder| !autograder.saying(RUNNER_CLASS).is_empty())
        .collect();
    if found.len() > 1 {
        let inner = |it: &Autograder| {
            let path = it.folder.strip_prefix(source).unwrap_or(&it.folder);
            path.display().to_string()
        };
        return Err(Error::Invalid(format!(
            "there are several autograders, in {}: give the folder of one as the source",
            text::list(&Vec::from_iter(found.iter().map(inner)))
        )));
    }
    Ok(found.pop())
}

pub fn read(mut autograder: Autograder, name: &str) -> Result<Draft> {
    let mut draft = Draft::new(&autograder.folder);
    let copies = Copies::find(&autograder);
    let left_out = solution::set_aside(&autograder, &copies, &mut draft)?;
    let is_kept = |name: &str| !left_out.iter().any(|it| Path::new(name).starts_with(it));
    autograder.code.retain(|name, _| is_kept(name));
    let supplied = Path::new("supplied").join(ROOT);
    draft.copy_if(&autograder.folder, supplied.join("source"), |file| {
        let inner = file.strip_prefix(&autograder.folder).unwrap_or(file);
        is_kept(&inner.to_string_lossy())
    })?;
    let stages = Stages::read(&autograder, &mut draft)?;
    add_our_files(&autograder, &stages, &supplied, &mut draft);

    let mut toml = Toml::default();
    toml.set("name", name).table("[submission]");
    if !copies.required.is_empty() {
        toml.set("required", Vec::from_iter(copies.required.iter().cloned()))
            .set("optional", vec!["**"]);
    }
    toml.comment("As before, the tests run although a file is missing.")
        .set("continue", true);
    add_build(&autograder, &copies, &stages, &mut toml);
    toml.table("[[test]]")
        .set("name", "tests")
        .set("framework", "unittest")
        .set(
            "run",
            format!("PYTHONPATH=\"$PWD/{ROOT}/stand-ins\" bash {ROOT}/test.sh"),
        );
    settings::add(&autograder, &mut toml, &mut draft);
    setup::add(&autograder, &mut toml, &mut draft)?;
    draft.assignment("", toml);
    Ok(draft)
}

/// The test files, or the whole of a folder for tests, with its data. A student's file may import unittest too.
fn protected<'a>(autograder: &'a Autograder, copies: &Copies) -> BTreeSet<&'a str> {
    let mut tests = autograder.saying(r"\bunittest\b");
    tests.retain(|name| name.starts_with("test"));
    tests.extend(autograder.saying(r"\bgradescope_utils\b"));
    let is_students = |path: &str| {
        copies
            .named
            .iter()
            .any(|name| Path::new(name).starts_with(path))
    };
    let widened = |name: &'a str| match name.split_once('/') {
        Some((folder, _)) if folder.starts_with("test") && !is_students(folder) => folder,
        _ => name,
    };
    tests
        .into_iter()
        .filter(|name| !is_students(name))
        .map(widened)
        .collect()
}

fn add_build(autograder: &Autograder, copies: &Copies, stages: &Stages, toml: &mut Toml) {
    let protected: String = protected(autograder, copies)
        .into_iter()
        .map(|name| format!(" {}", shell::quoted(name)))
        .collect();
    toml.table("[build]")
        .comment(&format!(
            "arrange.py makes {ROOT}/ what /autograder was. Students cannot replace the files that it is given.\n\
             build.sh is what {RUN_SCRIPT} did before the tests, and test.sh starts them."
        ))
        .set(
            "run",
            format!("python3 -I {ROOT}/arrange.py{protected} && bash {ROOT}/build.sh"),
        )
        .set("continue", !stages.can_stop_early);
}

fn add_our_files(autograder: &Autograder, stages: &Stages, supplied: &Path, draft: &mut Draft) {
    let mut add = |name: &str, text: &str| draft.tree.text(supplied.join(name), text);
    add("arrange.py", include_str!("supplied/arrange.py"));
    add("build.sh", &stages.build);
    add("test.sh", &stages.test);
    add("stand-ins/gradescope_utils/__init__.py", "");
    for (name, text) in [
        ("__init__", ""),
        ("decorators", include_str!("supplied/decorators.py")),
        ("files", include_str!("supplied/files.py")),
        (
            "json_test_runner",
            include_str!("supplied/json_test_runner.py"),
        ),
    ] {
        add(
            &format!("stand-ins/gradescope_utils/autograder_utils/{name}.py"),
            text,
        );
    }
    if !autograder.saying("subprocess32").is_empty() {
        add(
            "stand-ins/subprocess32.py",
            include_str!("supplied/subprocess32.py"),
        );
    }
    if !autograder.saying("submission_metadata").is_empty() {
        add(
            "submission_metadata.json",
            include_str!("supplied/submission_metadata.json"),
        );
    }
    for (name, text) in &stages.helpers {
        draft.tree.script(supplied.join("source").join(name), text);
    }
}
