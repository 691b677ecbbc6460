//! Finds the solution for `reference/`, and what else students' code must not be able to read.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::copies::Copies;
use super::{Autograder, RUN_SCRIPT};
use crate::authoring::import::draft::Draft;
use crate::authoring::import::{listing, name_of, read_text};
use crate::support::error::Result;
use crate::support::text;

/// Of no use to the tests, or made into something else.
const NOT_SUPPLIED: [&str; 5] = [
    "setup.sh",
    "autograder.zip",
    "make_autograder.sh",
    "deploy_key",
    "ssh_config",
];

static SOLUTION_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^(\w+[-_])?(solutions?|soln?)$").unwrap());
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)TODO|NotImplemented|your code|(def .*|\x22{3})\s+pass\s*$|\A\s*\z").unwrap()
});

/// Returns the paths in the autograder that must not be supplied.
pub fn set_aside(
    autograder: &Autograder,
    copies: &Copies,
    draft: &mut Draft,
) -> Result<Vec<PathBuf>> {
    let is_named_solution = |folder: &Path| SOLUTION_FOLDER.is_match(&name_of(folder));
    let holds_work = |folder: &Path| copies.named.iter().any(|name| folder.join(name).exists());
    let holds_tests = |folder: &Path| {
        let tests = autograder.saying(r"\bgradescope_utils\b");
        tests
            .iter()
            .any(|name| Path::new(name).starts_with(name_of(folder)))
    };
    let mut versions = listing(&autograder.folder);
    versions
        .retain(|it| it.is_dir() && !holds_tests(it) && (is_named_solution(it) || holds_work(it)));
    let solution = (versions.iter().find(|it| is_named_solution(it)))
        .or(versions.iter().find(|it| it.ends_with("reference")));

    match solution {
        Some(folder) => add_reference(folder, copies, draft)?,
        None => use_replaced_files(autograder, copies, draft)?,
    }

    let mut left_out: Vec<PathBuf> = copies
        .replaced
        .iter()
        .map(|(path, _)| path.into())
        .collect();
    let mut unused = Vec::new();
    for folder in &versions {
        let name = name_of(folder);
        if !is_used(autograder, &name) {
            unused.push(name);
        } else if Some(folder) == solution {
            draft.note(format!(
                "The tests seem to use {name}/, so it is supplied, and students' code can read it."
            ));
        }
    }
    if !unused.is_empty() {
        draft.note(format!(
            "These folders hold versions of the student's work, and are not supplied to the tests: {}.",
            text::list(&unused)
        ));
    }
    if copies.mixes_folders && copies.named.is_empty() {
        draft.note(
            "The whole submission is copied among the autograder's files. If a solution or starter code is among \
             those, remove it from supplied/, or a student who leaves out a file is graded on yours.",
        );
    }
    left_out.extend(
        unused
            .into_iter()
            .chain(NOT_SUPPLIED.map(String::from))
            .map(PathBuf::from),
    );
    Ok(left_out)
}

fn add_reference(folder: &Path, copies: &Copies, draft: &mut Draft) -> Result<()> {
    let missing = copies
        .required
        .iter()
        .filter(|name| !folder.join(name).exists());
    let missing: Vec<_> = missing.collect();
    if !missing.is_empty() {
        draft.note(format!(
            "reference/ is a copy of {}/, which lacks {}.",
            name_of(folder),
            text::list(&missing)
        ));
    }
    draft.copy(folder, "reference")
}

/// A file that the student's replaces is either the solution or the starter code.
fn use_replaced_files(autograder: &Autograder, copies: &Copies, draft: &mut Draft) -> Result<()> {
    let paths: Vec<_> = copies.replaced.iter().map(|(path, _)| path).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let is_unfinished = |path: &&String| {
        read_text(&autograder.folder.join(path)).is_ok_and(|text| UNFINISHED.is_match(&text))
    };
    let is_whole =
        (copies.required.iter()).all(|name| copies.replaced.iter().any(|(_, it)| it == name));
    if !is_whole || paths.iter().any(is_unfinished) {
        draft.note(format!(
            "These files were left out, since the student's replace them and they seem to be no whole solution: {}.",
            text::list(&paths)
        ));
        return Ok(());
    }
    for (path, name) in &copies.replaced {
        draft.copy(
            &autograder.folder.join(path),
            Path::new("reference").join(name),
        )?;
    }
    draft.note(format!(
        "Check that reference/ is the solution. It has the files that the student's replaced: {}.",
        text::list(&paths)
    ));
    Ok(())
}

/// Whether the code that grades imports from the folder, or has it in a path.
fn is_used(autograder: &Autograder, folder: &str) -> bool {
    let name = regex::escape(folder);
    let users = autograder.saying(&format!(
        r#"(?m)^[^#\n]*(\b(import|from) {name}\b\s*([.,]\w|import|as|$)|\b{name}/|["'/]{name}["']|\b(cd|-C) {name}\b)"#
    ));
    users.into_iter().any(|user| {
        let is_called = || {
            user.ends_with(".py")
                || user == RUN_SCRIPT
                || user == "Makefile"
                || autograder.code[RUN_SCRIPT].contains(user)
        };
        !Path::new(user).starts_with(folder) && is_called()
    })
}
