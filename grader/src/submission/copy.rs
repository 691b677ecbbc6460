//! Copies the work into a directory, within the limits, and tells the student what was done to it.

use std::io::Read;
use std::path::Path;

use runner::Size;

use super::entry::Files;
use super::listing::Listing;
use super::products::Products;
use super::wanted::Wanted;
use super::write::Head;
use super::{Failure, Intake, java, names, note_on, strays, unpack};
use crate::model::assignment::Rules;
use crate::support::error::Context;
use crate::support::tree;

pub fn copy(listing: &Listing, to: &Path, wanted: &Wanted) -> Result<Intake, Failure> {
    let rules = wanted.rules;
    let mut selection = unpack::gather(listing, wanted)?;
    check_limits(&selection.files, rules)?;
    let mut intake = Intake {
        notes: selection.notes,
        note_on_unwanted: note_on(
            "These files were not asked for, and were left out",
            &selection.unwanted,
        ),
        ..Intake::default()
    };
    // No build fails for want of a Python module.
    let is_module = |name: &String| name.ends_with(".py") && !name.contains('/');
    if !wanted.missing(selection.files.keys()).is_empty()
        || selection.unwanted.iter().any(is_module)
    {
        intake.notes.extend(intake.note_on_unwanted.take());
    }
    let (strays, notes) = strays::remove(&mut selection.files, wanted);
    intake.notes.extend(notes);

    let folders = selection.folders.iter().map(String::as_str);
    let folders = (folders.filter(|folder| rules.takes(folder)))
        .take(rules.max_files)
        .chain(
            strays
                .iter()
                .map(|name| names::split(name).0.trim_end_matches('/')),
        );
    for folder in folders.filter(|it| !to.join(it).exists() && !wanted.outputs.contains(*it)) {
        tree::force_dir(to, Path::new(folder)).or_fault("cannot copy a folder")?;
    }
    let repairs = write_all(&selection.files, to, wanted, &mut intake.files)?;
    intake.notes.extend(note_on(
        "Links, special files and paths that leave the submission were left out",
        &selection.irregular,
    ));
    intake.notes.extend(repairs);
    if selection.has_macos_files {
        let note = "The files that macOS adds (__MACOSX, .DS_Store) were ignored.";
        intake.notes.push(note.into());
    }

    let missing = wanted.missing(intake.files.iter());
    let missing: Vec<&str> = missing.iter().map(|it| it.text.as_str()).collect();
    let files = match missing.len() {
        0 => return Ok(intake),
        1 => "A required file is",
        _ => "Required files are",
    };
    let sentence = format!("{files} missing: {}.", missing.join(", "));
    if rules.goes_on {
        intake.notes.push(sentence)
    } else {
        intake.refusal = Some(sentence)
    }
    Ok(intake)
}

/// Adds the name of each file that it writes to `written`, and returns the notes.
fn write_all(
    files: &Files,
    to: &Path,
    wanted: &Wanted,
    written: &mut Vec<String>,
) -> Result<Vec<String>, Failure> {
    let (products, packages) = (Products::new(files, wanted), java::packages(files, wanted));
    let [mut stale, mut decoded, mut converted, mut made_executable] = [const { Vec::new() }; 4];
    let mut room = wanted.rules.max_size;
    for (name, entry) in files {
        let (head, left) = entry.read(|file| {
            let mut file = file.take(room.saturating_add(1));
            let mut head = Head::read(&mut file, name)?;
            if products.is_stale(name, &head.bytes) {
                tree::force_dir(to, Path::new(names::split(name).0))?;
                return Ok((None, file.limit()));
            }
            if packages.ignored.contains(name) {
                java::blank_package(&mut head.bytes);
            }
            let modified = products.backdated(name);
            head.write(&mut file, to, Path::new(name), entry.executable, modified)?;
            Ok((Some(head), file.limit()))
        })?;
        room = left.checked_sub(1).ok_or_else(|| too_large(wanted.rules))?;
        let Some(head) = head else {
            stale.push(name);
            continue;
        };
        decoded.extend(head.changed_encoding.then_some(name));
        converted.extend(head.changed_line_endings.then_some(name));
        made_executable.extend((head.is_script && !entry.executable).then_some(name));
        written.push(name.clone());
    }
    let notes = [
        note_on(
            "Compiled programs and other products of a build were left out, since the grader builds its own",
            &stale,
        ),
        note_on(
            "Files that were saved as UTF-16 or with a byte order mark were converted to plain UTF-8",
            &decoded,
        ),
        note_on("Windows line endings were converted in", &converted),
        note_on("Scripts were made executable", &made_executable),
    ];
    Ok(notes.into_iter().flatten().chain(packages.notes).collect())
}

/// By the sizes that the listing claims. The copy counts the real ones.
pub fn check_limits(files: &Files, rules: &Rules) -> Result<(), Failure> {
    let sizes = files.values().map(|entry| entry.size);
    if files.len() > rules.max_files {
        Err(too_much(format!("{} files", rules.max_files)))
    } else if sizes.fold(0, u64::saturating_add) > rules.max_size {
        Err(too_large(rules))
    } else {
        Ok(())
    }
}

fn too_large(rules: &Rules) -> Failure {
    too_much(format!("{}B of files", Size(Some(rules.max_size))))
}

fn too_much(limit: String) -> Failure {
    Failure::Refused(format!(
        "The submission has more than {limit}: hand in only your own source files."
    ))
}
