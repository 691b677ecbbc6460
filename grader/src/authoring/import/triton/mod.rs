//! tritongrader: a folder of tests, and the Python script that lists them and says what they are worth.

mod convert;
mod script;

use std::path::{Path, PathBuf};

use script::Script;

use super::draft::{Draft, Toml};
use super::{listing, name_of, python, read_text, shell};
use crate::support::error::{Context, Error, Result};

pub enum Course {
    /// `tests` is set if the user named that folder, and the script was found beside it.
    Scripted {
        script: PathBuf,
        tests: Option<PathBuf>,
    },
    TestsOnly(PathBuf),
}

pub fn find(source: &Path) -> Result<Option<Course>> {
    if is_grading_script(source) {
        return Ok(Some(Course::Scripted {
            script: source.into(),
            tests: None,
        }));
    }
    let scripts_in = |folder: &Path| -> Vec<_> {
        listing(folder)
            .into_iter()
            .filter(|it| is_grading_script(it))
            .collect()
    };
    let (mut scripts, mut tests) = (
        scripts_in(source),
        has_tests(source).then(|| source.to_owned()),
    );
    if scripts.is_empty() && tests.is_some() {
        // Beside several tests folders, a script is this one's only if it says so.
        let names_it =
            |script: &PathBuf| read_text(script).is_ok_and(|text| text.contains(&name_of(source)));
        scripts = source
            .parent()
            .map(scripts_in)
            .unwrap_or_default()
            .into_iter()
            .filter(names_it)
            .collect();
    }
    if scripts.is_empty() && tests.is_none() {
        tests = Some(source.join("tests")).filter(|tests| has_tests(tests));
    }
    match &scripts[..] {
        [] => Ok(tests.map(Course::TestsOnly)),
        [script] => Ok(Some(Course::Scripted {
            script: script.clone(),
            tests,
        })),
        [first, second, ..] => Err(Error::Invalid(format!(
            "both {} and {} use tritongrader: give the one to import as the source",
            first.display(),
            second.display()
        ))),
    }
}

fn is_grading_script(file: &Path) -> bool {
    (file.extension().is_some_and(|ending| ending == "py") || file.ends_with("run_autograder"))
        && read_text(file)
            .is_ok_and(|text| text.contains("tritongrader") && text.contains("Autograder("))
}

fn command_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = listing(&folder.join("in"))
        .into_iter()
        .chain(listing(folder));
    files.filter(|file| name_of(file).starts_with("cmd") && file.is_file())
}

fn has_tests(folder: &Path) -> bool {
    command_files(folder).next().is_some()
}

pub fn read(course: &Course) -> Result<Draft> {
    match course {
        Course::TestsOnly(tests) => tests_only(tests),
        Course::Scripted {
            script: file,
            tests,
        } => {
            let script = Script::new(&python::calls(&read_text(file)?).or_invalid(file.display())?);
            if script.autograders.is_empty() {
                return Err(Error::Invalid(format!(
                    "{}: cannot tell, without running it, how it makes its Autograder. Copy the tests folder \
                     elsewhere, and import that alone",
                    file.display()
                )));
            }
            convert::convert(file, &script, tests.as_deref())
        }
    }
}

fn tests_only(tests: &Path) -> Result<Draft> {
    let mut draft = Draft::new(tests);
    draft.copy(tests, "tests")?;
    draft.note(
        "No grading script was found, so every test is visible and worth 1 point, the whole submission is taken, and \
         nothing is built. Import the script instead, or add points, [submission], [build] and supplied/ yourself.",
    );
    command_files(tests).for_each(|file| check_command(&file, &mut draft));
    let course = if tests.ends_with("tests") {
        tests.parent().unwrap_or(tests)
    } else {
        tests
    };
    let mut toml = Toml::default();
    toml.set("name", name_of(course))
        .share_directory()
        .table("[[folder]]")
        .set("path", "tests");
    draft.assignment("", toml);
    Ok(draft)
}

fn check_command(file: &Path, draft: &mut Draft) {
    if read_text(file)
        .is_ok_and(|command| !command.starts_with("#!") && shell::depends_on_sh(&command))
    {
        draft.note(format!(
            "{}: its echo now runs in bash, not sh. Start the file with #!/bin/sh.",
            name_of(file)
        ));
    }
}
