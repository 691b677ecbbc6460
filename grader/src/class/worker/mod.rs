//! The second stage, for one student in one task. It is the same process here and on a SLURM node.

use std::fs;
use std::path::Path;

use super::batch::{Batch, Method, Unit};
use super::digest::file_name;
use super::record::Record;
use super::state::private_folder;

use crate::process::interrupt;
use crate::submission::{Intake, Submission};
use crate::support::error::{Context, Result};
use crate::support::tree;

mod assignment;
mod script;
mod staff_script;

/// In the work folder: a directory for each student who is being graded.
pub const SCRATCH: &str = "scratch";
const PRESERVED: &str = "preserved";

pub fn work(batch: &Path, index: usize) -> Result<()> {
    interrupt::listen(interrupt::GRADING)?;
    let batch = Batch::open(batch)?;
    let unit = batch.unit(index)?;
    let record = match &unit.files {
        Some(files) => grade(&batch, &unit, files)?,
        None if unit.is_late => Record::failed("No commit is dated before the deadline."),
        None => Record::failed("The repository has no commits."),
    };
    // What a cut-short run printed is not the student's result.
    interrupt::check()?;
    batch.save(index, &unit, record)
}

fn grade(batch: &Batch, unit: &Unit, files: &Path) -> Result<Record> {
    private_folder(&batch.work_folder)?;
    let scratch = batch
        .work_folder
        .join(SCRATCH)
        .join(uuid::Uuid::new_v4().simple().to_string());
    let work = scratch.join("work");
    private_folder(&work)?;
    let graded = match &batch.method {
        Method::Script { name, confinement } => {
            script::grade(batch, unit, files, &work, name, *confinement)
        }
        Method::Assignment(folder) => {
            assignment::grade(batch, folder, files, &scratch).and_then(|record| {
                if batch.preserve_files {
                    unpack(files, &work, "", false, |_| false)?;
                }
                Ok(record)
            })
        }
    };
    let preserved = if batch.preserve_files {
        preserve(batch, unit, &work)
    } else {
        Ok(())
    };
    // The next run clears what stays, which is no reason to lose this result.
    let _ = tree::remove(&scratch);
    preserved.and(graded)
}

/// `is_wrapper` says whether a folder that holds everything should be entered.
fn unpack(
    files: &Path,
    to: &Path,
    script: &str,
    fixes_names: bool,
    is_wrapper: impl Fn(&str) -> bool,
) -> Result<Intake> {
    let mut submission = Submission::open(files, &[])?;
    let entered = submission.enter_lone_folder();
    if entered.as_ref().is_some_and(|folder| !is_wrapper(folder)) {
        return Submission::open(files, &[])?.copy_to(to, script, fixes_names);
    }
    let mut intake = submission.copy_to(to, script, fixes_names)?;
    intake
        .notes
        .extend(entered.map(|folder| format!("The files were taken from the folder {folder}.")));
    Ok(intake)
}

fn preserve(batch: &Batch, unit: &Unit, work: &Path) -> Result<()> {
    let folder = batch
        .work_folder
        .join(PRESERVED)
        .join(file_name(&batch.assignment))
        .join(file_name(&batch.task));
    private_folder(&folder)?;
    let path = folder.join(file_name(&unit.student));
    tree::remove(&path)
        .and_then(|()| fs::rename(work, &path))
        .or_fault(format_args!("cannot keep {}", path.display()))
}
