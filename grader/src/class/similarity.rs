//! `--similarity`: the students' own files, laid out for JPlag and Dolos.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::config::{Assignment, Tests};
use super::digest::{file_name, readable_name};
use super::fetch::Fetched;
use super::publish::spreadsheet_text;
use super::state::private_folder;
use crate::process::interrupt;
use crate::submission::{self, Submission};
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

const INDEX: &str = "info.csv";
const HEADINGS: [&str; 3] = ["filename", "full_name", "id"];

/// Refuses a folder that holds anything but an earlier export, which is replaced whole.
pub fn folder_for(root: &Path, assignment: &Assignment) -> Result<PathBuf> {
    let folder = root.join(file_name(&assignment.name));
    let is_ours =
        fs::read(folder.join(INDEX)).is_ok_and(|it| it.starts_with(HEADINGS.join(",").as_bytes()));
    let is_empty =
        !folder.exists() || fs::read_dir(&folder).is_ok_and(|mut all| all.next().is_none());
    if is_ours || is_empty {
        return Ok(folder);
    }
    Err(Error::Invalid(format!(
        "{} holds other files; give --similarity a new folder",
        folder.display()
    )))
}

/// One folder for each student or group, beside the list that Dolos reads.
pub fn write(folder: &Path, assignment: &Assignment, fetched: &Fetched) -> Result<()> {
    let doing = format!("cannot write {}", folder.display());
    let root = folder.parent().unwrap_or(folder);
    fs::create_dir_all(root).or_fault(&doing)?;
    let new = tempfile::tempdir_in(root).or_fault(&doing)?;
    private_folder(new.path())?;
    let mut index = csv::Writer::from_path(new.path().join(INDEX)).or_fault(&doing)?;
    index.write_record(HEADINGS).or_fault(&doing)?;
    for (student, files) in &fetched.files {
        interrupt::check()?;
        let student = &fetched.register.students[*student];
        let name = readable_name(&student.name, &student.id, student.key());
        let to = new.path().join(&name);
        private_folder(&to)?;
        let own = copy(files, &to, assignment)?;
        if own.is_empty() {
            tree::remove(&to).or_fault(&doing)?;
        }
        for file in own {
            let [who, id] = [&student.name, &student.id].map(|text| spreadsheet_text(text));
            index
                .write_record([format!("{name}/{file}"), who, id])
                .or_fault(&doing)?;
        }
    }
    index.flush().or_fault(&doing)?;
    tree::remove(folder)
        .and_then(|()| fs::rename(new.keep(), folder))
        .or_fault(&doing)
}

fn copy(files: &Path, to: &Path, assignment: &Assignment) -> Result<BTreeSet<String>> {
    let (submission, mut names) = (Submission::open(files, &[])?, BTreeSet::new());
    let parts = assignment
        .tasks
        .iter()
        .filter_map(|task| task.assignment())
        .flat_map(|it| &it.parts);
    let parts: Vec<_> = parts.collect();
    for part in &parts {
        // The parts of an assignment may each have a `main.c`.
        let prefix = if parts.len() > 1 {
            file_name(
                part.dir
                    .file_name()
                    .and_then(|it| it.to_str())
                    .unwrap_or_default(),
            ) + "/"
        } else {
            String::new()
        };
        private_folder(&to.join(&prefix))?;
        let own = submission::own_files(&to.join(&prefix), part, &submission)?;
        names.extend(own.into_iter().map(|name| format!("{prefix}{name}")));
    }
    let script = assignment.tasks.iter().find_map(|task| match &task.tests {
        Some(Tests::Script { content, .. }) => Some(String::from_utf8_lossy(content)),
        _ => None,
    });
    if let Some(script) = script.filter(|_| parts.is_empty()) {
        names.extend(submission.copy_to(to, &script, true)?.files);
    }
    names.retain(|name| to.join(name).is_file());
    Ok(names)
}
