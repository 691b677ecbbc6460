//! A `[[folder]]`: tritongrader's command files, with their inputs and expected results.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::place::{Place, suggest};
use super::schema::{Any, ExitCode, Folder, TestKeys};
use super::{Finder, saved_on_windows, test};
use crate::model::assignment::Job;
use crate::support::error::{Context, Result};
use crate::support::files::read_staff_text;

/// The files of one kind, by what follows the prefix.
type ById = BTreeMap<String, PathBuf>;

struct Files {
    commands: ById,
    inputs: ById,
    outputs: ById,
    errors: ById,
    statuses: ById,
}

/// With `several` folders, a test's name says which one it is from.
pub(super) fn load(
    folder: &Folder,
    place: &Place,
    finder: &mut Finder,
    several: bool,
) -> Result<Vec<Job>> {
    let dir = finder.find(place, "path", &folder.path)?;
    let files = Files::find(&dir, folder, place)?;
    let mut ids: Vec<&String> = files.commands.keys().collect();
    alphanumeric_sort::sort_str_slice(&mut ids);

    let singles = place.table("tests");
    if let (Some(id), Some(singles)) = (
        folder
            .tests
            .keys()
            .find(|id| !files.commands.contains_key(*id)),
        &singles,
    ) {
        return Err(singles.error(
            id,
            format_args!("{} has no test `{id}`", dir.display()),
            suggest(id, &ids),
        ));
    }
    let shared: TestKeys = place.read()?;
    let prefix = match (&folder.prefix, &shared.name) {
        (Some(prefix), _) => prefix.clone(),
        (None, Some(name)) => format!("{name} "),
        (None, None) if several => format!("{}/", folder.path.components().as_path().display()),
        (None, None) => String::new(),
    };
    let mut jobs = Vec::new();
    for id in ids {
        let single = singles
            .as_ref()
            .and_then(|singles| singles.table(id))
            .map(|single| single.over(Some(place)));
        let mut keys: TestKeys = single
            .as_ref()
            .map_or_else(|| Ok(shared.clone()), Place::read)?;
        let own = |key: &str| {
            single
                .as_ref()
                .is_some_and(|single| single.has(key) || single.has(&format!("{key}_file")))
        };
        if place.has("each") || own("each") {
            let place = single.as_ref().unwrap_or(place);
            return Err(place.error(
                "each",
                "a [[folder]] finds its own files",
                "use `each` in a [[test]]",
            ));
        }
        if !own("name") {
            keys.name = Some(format!("{prefix}{id}"));
        }
        files.fill_in(id, &mut keys, own, place)?;

        let whole_on_windows = finder.saved_on_windows;
        finder.saved_on_windows |= saved_on_windows(&files.commands[id]);
        let mut job = test::load(keys, single.as_ref().unwrap_or(place), finder)?;
        // Each command file is ranked by itself.
        let tests = job.steps.iter_mut().flat_map(|step| &mut step.tests);
        tests
            .flat_map(|test| &mut test.leaderboard)
            .for_each(|entry| entry.is_shared = false);
        jobs.push(job);
        finder.saved_on_windows = whole_on_windows;
    }
    Ok(jobs)
}

impl Files {
    fn find(dir: &Path, folder: &Folder, place: &Place) -> Result<Self> {
        let mut all = Vec::new();
        for sub in [dir.to_owned(), dir.join("in"), dir.join("exp")]
            .iter()
            .filter(|sub| sub.is_dir())
        {
            for entry in fs::read_dir(sub).or_invalid(sub.display())? {
                all.push(entry.or_invalid(sub.display())?.path());
            }
        }
        all.retain(|path| path.is_file() && !path.as_os_str().as_encoded_bytes().ends_with(b"~"));
        all.sort();
        let kind = |given: &Option<String>, usual: &[&str]| -> Result<ById> {
            let prefixes = given
                .as_ref()
                .map_or(usual.to_vec(), |prefix| vec![prefix.as_str()]);
            let mut found = ById::new();
            for path in &all {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let id = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
                let Some(id) = id
                    .map(|id| id.strip_prefix('-').unwrap_or(id))
                    .filter(|id| !id.is_empty())
                else {
                    continue;
                };
                if let Some(other) = found.insert(id.into(), path.clone()) {
                    let problem = format!(
                        "{} and {} are the same part of one test",
                        other.display(),
                        path.display()
                    );
                    return Err(place.error("path", problem, "remove one"));
                }
            }
            Ok(found)
        };
        let files = Self {
            commands: kind(&folder.commands_prefix, &["cmd"])?,
            inputs: kind(&folder.test_input_prefix, &["test", "in"])?,
            outputs: kind(&folder.expected_stdout_prefix, &["out"])?,
            errors: kind(&folder.expected_stderr_prefix, &["err"])?,
            statuses: kind(&None, &["status"])?,
        };
        if files.commands.is_empty() {
            let fix = "command files are named cmd1 or cmd-1, here or in in/; for other names set commands_prefix";
            return Err(place.error("path", format_args!("{} has no tests", dir.display()), fix));
        }
        Ok(files)
    }

    /// A file wins over the folder's keys, and a key that is the test's `own` wins over a file.
    fn fill_in(
        &self,
        id: &str,
        keys: &mut TestKeys,
        own: impl Fn(&str) -> bool,
        place: &Place,
    ) -> Result<()> {
        let command_file = &self.commands[id];
        if !own("run") {
            let text = read_staff_text(command_file)?;
            if text
                .lines()
                .all(|line| line.trim().is_empty() || line.starts_with('#'))
            {
                return Err(place.error(
                    "path",
                    format_args!("{} has no command", command_file.display()),
                    "",
                ));
            }
            keys.run = Some(text.trim().into());
        }
        for (key, files, text, file) in [
            ("stdin", &self.inputs, &mut keys.stdin, &mut keys.stdin_file),
            (
                "stdout",
                &self.outputs,
                &mut keys.stdout,
                &mut keys.stdout_file,
            ),
            (
                "stderr",
                &self.errors,
                &mut keys.stderr,
                &mut keys.stderr_file,
            ),
        ] {
            if let Some(path) = files.get(id).filter(|_| !own(key)) {
                (*text, *file) = (None, Some(path.clone()));
            }
        }
        if let Some(path) = self.statuses.get(id).filter(|_| !own("exit_code")) {
            let code = read_staff_text(path)?.trim().parse();
            let code = code.or_invalid(format_args!(
                "{}:1: expected an exit code from 0 to 255",
                path.display()
            ))?;
            keys.exit_code = Some(ExitCode::Code(code));
        }
        let compares = [
            keys.stdout.is_some()
                || keys.stdout_file.is_some()
                || keys.stderr.is_some()
                || keys.stderr_file.is_some(),
            matches!(keys.exit_code, Some(ExitCode::Code(_))) || keys.output_files.is_some(),
            keys.record.as_ref().is_some_and(|list| !list.is_empty())
                || keys.typed.is_some()
                || keys.checker.is_some()
                || keys.results.is_some(),
        ];
        if !compares.contains(&true) {
            let problem = format!("{} has nothing to compare", command_file.display());
            return Err(place.error(
                "path",
                problem,
                format_args!("add out-{id} or status-{id}, or set `record`"),
            ));
        }
        keys.exit_code.get_or_insert(ExitCode::Any(Any::Any));
        Ok(())
    }
}
