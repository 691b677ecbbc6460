//! `student_modules`, and the test files that it keeps from the student's code.

use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::assignment::{Job, Step, Supplied, staff_files};
use crate::model::suite::{StudentModules, Tool};
use crate::model::test::Kind;
use crate::support::error::Result;

const KEY: &str = "student_modules";

pub fn read(keys: &TestKeys, place: &Place) -> Result<Option<StudentModules>> {
    let Some(given) = &keys.student_modules else {
        return Ok(None);
    };
    if !matches!(keys.framework, Some(Tool::Pytest | Tool::Unittest)) {
        return match place.has(KEY) {
            true => Err(place.error(
                KEY,
                "`student_modules` needs a Python framework",
                "add framework = \"pytest\" or \"unittest\"",
            )),
            false => Ok(None),
        };
    }
    let name = |text: &String| {
        let plain = text.trim().trim_start_matches("./").trim_end_matches('/');
        let plain = plain
            .strip_suffix(".py")
            .or(plain.strip_suffix(".ipynb"))
            .unwrap_or(plain);
        let name = plain.replace(['.', '\\'], "/");
        let is_word = |part: &str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        match name.split('/').all(is_word) {
            true => Ok(name),
            false => Err(place.error(
                KEY,
                format_args!("{text:?} is not the name of a module"),
                "write what the tests import, such as \"stats\"",
            )),
        }
    };
    let names: Vec<String> = given.iter().map(name).collect::<Result<_>>()?;
    Ok((!names.is_empty()).then(|| StudentModules {
        names,
        ..StudentModules::default()
    }))
}

/// The build and the other tests run the student's code too. So the test files leave `supplied/`, and go only to the
/// jobs that run them.
pub fn withhold_tests(supplied: &mut Vec<Supplied>, jobs: &mut [Job]) -> Result<()> {
    let suites: Vec<(StudentModules, String)> = (jobs.iter().flat_map(|job| &job.steps))
        .filter_map(|step| {
            Some((
                step.student_modules.clone()?,
                step.command.as_ref()?.text().into(),
            ))
        })
        .collect();
    if suites.is_empty() {
        return Ok(());
    }
    let is_empty_folder =
        |from: &std::path::Path| from.read_dir().is_ok_and(|mut all| all.next().is_none());
    let (tests, others): (Vec<_>, _) = staff_files(supplied)?
        .into_iter()
        .filter(|(_, from)| from.is_file() || is_empty_folder(from))
        .map(|(to, from)| Supplied { from, to })
        .partition(|file| {
            suites
                .iter()
                .any(|(modules, command)| modules.is_test(&file.to, command))
        });
    *supplied = others;
    for job in jobs {
        let runs = |step: &Step, file: &Supplied| {
            let is_suite = step
                .tests
                .iter()
                .any(|test| matches!(test.kind, Kind::Suite(_) | Kind::Reported(_)));
            let stem = file.to.file_stem().unwrap_or_default().to_string_lossy();
            is_suite
                || step
                    .commands()
                    .any(|command| command.text().contains(&*stem))
        };
        let own: Vec<_> = tests
            .iter()
            .filter(|file| job.steps.iter().any(|step| runs(step, file)))
            .cloned()
            .collect();
        job.supplied.splice(..0, own);
        for modules in job
            .steps
            .iter_mut()
            .filter_map(|step| step.student_modules.as_mut())
        {
            modules.test_files.clone_from(&job.supplied);
        }
    }
    Ok(())
}
