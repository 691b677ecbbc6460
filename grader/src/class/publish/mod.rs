//! The third stage: writes every output anew from the stored results.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use self::feedback::Shown;
pub use self::gradebook::cell as spreadsheet_text;
use self::page::Reader;
use self::pseudonyms::Pseudonyms;
use self::standing::{Entry, Standing};
pub use self::summary::Report;
use super::Run;
use super::fetch::Class;
use super::state::Register;
use crate::render::{Format, Style, render};
use crate::support::error::{Context, Result};
use crate::support::files::write_atomically_with;

mod failures;
mod feedback;
mod gradebook;
mod grades;
mod handback;
mod page;
mod pseudonyms;
mod standing;
mod summary;

pub fn publish(run: &Run, classes: &[Class], mut report: Report) -> Result<ExitCode> {
    let position = |register: &Register| {
        run.config
            .assignments
            .iter()
            .position(|one| one.name == register.name)
    };
    let mut registers = run.state.registers()?;
    registers.sort_by_key(|register| position(register).unwrap_or(usize::MAX));
    let configured = registers.iter().filter_map(position).count();
    let standings: Vec<_> = registers
        .iter()
        .map(|register| Standing::read(&run.state, register))
        .collect::<Result<_>>()?;
    let pseudonyms = Pseudonyms {
        salt: run.state.salt(),
        are_wanted: run.config.outputs.pseudonyms,
    };
    if !standings.is_empty() {
        write_outputs(run, &standings, configured, &pseudonyms)?;
    }

    for (register, standing) in registers.iter_mut().zip(&standings) {
        if note_changes(register, standing, &mut report) {
            run.state.save(register)?;
        }
    }
    let (mut text, mut has_fault) = (String::new(), false);
    for assignment in &run.config.assignments {
        let standing = standings
            .iter()
            .find(|standing| standing.name == assignment.name);
        let class = classes
            .iter()
            .find(|class| class.assignment.name == assignment.name);
        let mut entries: Vec<&Entry> = standing.iter().flat_map(|it| &it.entries).collect();
        if let Some(((class, standing), returned)) =
            class.zip(standing).zip(assignment.returned.as_ref())
        {
            report.handed_back(
                &assignment.name,
                handback::write(class, returned, standing)?,
            );
        }
        if run.choices.student.is_some() {
            let chosen = class.and_then(|class| Some(&class.listing.students[class.chosen?]));
            entries.retain(|entry| {
                chosen.is_some_and(|it| (&it.name, &it.id) == (&entry.name, &entry.id))
            });
            for entry in entries.iter().filter(|entry| entry.score().is_some()) {
                let title = format!("{}: {}", assignment.name, entry.label());
                let results = feedback::results(&title, entry, Shown::ForStaff, true)
                    .or_fault("cannot read a stored result")?;
                text += &(render(&results, Format::Text, Style::default()) + "\n");
            }
        }
        let (lines, is_ours) = report.summarise(&assignment.name, &entries);
        if run.choices.student.is_none() || class.is_some() || is_ours {
            text += &lines;
        }
        has_fault |= is_ours;
    }
    if !standings.is_empty() {
        for path in run.config.outputs.paths() {
            text += &format!("Wrote {}\n", path.display());
        }
        let has_real_names = |it: &Standing| !it.entries.is_empty() && !pseudonyms.apply_to(it);
        let is_unasked =
            pseudonyms.are_wanted.is_none() && standings[..configured].iter().any(has_real_names);
        if is_unasked && fs::File::create_new(run.state.folder().join("said-real-names")).is_ok() {
            text += "The students' page shows real names. To publish it without them, set `pseudonyms: true` under `grader:`.\n";
        }
    }
    // The work is done, whether or not anyone is still listening.
    let _ = io::stdout().write_all(text.as_bytes());
    Ok(if has_fault {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// The first `configured` standings are those of the configuration. The pages leave out the rest.
fn write_outputs(
    run: &Run,
    standings: &[Standing],
    configured: usize,
    pseudonyms: &Pseudonyms,
) -> Result<()> {
    let outputs = &run.config.outputs;
    keep_foreign_grades(run)?;
    replace(&outputs.grades_file, 0o666, |out| {
        grades::write(out, standings, outputs.grades_format)
    })?;
    replace(&outputs.gradebook_file, 0o600, |out| {
        gradebook::write_csv(out, standings, pseudonyms)
    })?;
    replace(&outputs.workbook_file, 0o600, |out| {
        gradebook::write_workbook(out, standings, pseudonyms)
    })?;
    let current = &standings[..configured];
    replace(&outputs.staff_page, 0o600, |out| {
        page::write(out, current, Reader::Staff)
    })?;
    replace(&outputs.student_page, 0o666, |out| {
        page::write(out, current, Reader::Students(pseudonyms))
    })
}

/// The first run may find another tool's results in `grades_file`.
fn keep_foreign_grades(run: &Run) -> Result<()> {
    let copy = run.state.folder().join("grades-before-first-run.json");
    match &run.config.outputs.grades_file {
        _ if copy.exists() => Ok(()),
        grades if grades.exists() => fs::copy(grades, &copy).map(drop),
        _ => fs::write(&copy, "{}\n"),
    }
    .or_fault(format_args!("cannot write {}", copy.display()))
}

/// A file keeps the mode that staff gave it.
fn replace(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let kept = fs::metadata(path)
        .ok()
        .map(|file| file.permissions().mode() & 0o777);
    write_atomically_with(path, kept.unwrap_or(mode), fill)?;
    let restore = |mode| fs::set_permissions(path, Permissions::from_mode(mode));
    kept.map_or(Ok(()), restore)
        .or_fault(format_args!("cannot set the mode of {}", path.display()))
}

/// Compares with what was last published, so that the changes of a killed run are listed too.
fn note_changes(register: &mut Register, standing: &Standing, report: &mut Report) -> bool {
    let mut scores: HashMap<_, _> = standing
        .entries
        .iter()
        .filter_map(|entry| Some((&*entry.key, (entry.label(), entry.score_text()?))))
        .collect();
    let mut is_changed = false;
    for student in &mut register.students {
        if let Some((label, score)) = scores
            .remove(student.key())
            .filter(|(_, score)| student.published.as_ref() != Some(score))
        {
            if let Some(before) = &student.published {
                report.changed(&register.name, &label, before, &score);
            }
            student.published = Some(score);
            is_changed = true;
        }
    }
    is_changed
}
