//! A directory in which a submission has been built, and in which its tests take turns.

use std::path::Path;
use std::sync::Mutex;

use super::build;
use super::gates::Gate;
use super::keep::Keeper;
use crate::checks::StudentFiles;
use crate::checks::missing::Symptoms;
use crate::model::assignment::Part;
use crate::model::results::{Status, TestResult};
use crate::process::company::{MUCH_DISK, Signs};
use crate::process::sandbox::{Sandbox, Stop, WorkDir};
use crate::submission::{Intake, Submission, fill};
use crate::support::error::{Context, Result};
use crate::support::tree::Saved;

pub struct Workspace {
    dir: WorkDir,
    /// What the build left.
    pub saved: Saved,
    is_as_built: bool,
}

/// What came of taking a submission's files and building them.
pub struct Built {
    pub intake: Intake,
    /// The build's result, if one ran.
    pub result: Option<TestResult>,
    pub symptoms: Symptoms,
    pub signs: Signs,
    pub workspace: Result<Workspace, Gate>,
}

impl Workspace {
    pub fn build(
        part: &Part,
        submission: &Mutex<Submission>,
        sandbox: &Sandbox,
        keeper: Option<&Keeper>,
    ) -> Result<Built> {
        let dir = sandbox.new_dir()?;
        let mut intake = fill(
            &dir,
            part,
            &mut submission.lock().expect("no worker panicked"),
        )?;
        let (mut result, mut symptoms) = (None, Symptoms::default());
        let mut gate = intake.refusal.clone().map(Gate::Closed);
        if let Some(step) = part.build.as_ref().filter(|_| gate.is_none()) {
            match build::run(step, part, &dir, sandbox) {
                Ok(ran) => {
                    if ran.0.status == Status::Failed {
                        intake.notes.extend(intake.note_on_unwanted.take());
                    }
                    let stops = ran.0.status == Status::Failed && !step.goes_on;
                    gate = stops.then(|| Gate::Closed("Not run, because the build failed.".into()));
                    (result, symptoms) = (Some(ran.0), ran.1);
                }
                Err(stop) => {
                    result = Some(crate::checks::step::stopped(
                        build::blank(step, part),
                        &stop,
                    ));
                    gate = Some(Gate::Stopped(stop));
                }
            }
            if let Some((keeper, result)) = keeper.zip(result.as_ref()) {
                keeper.build((part, step), result, &dir, submission, sandbox);
            }
        }
        let mut signs = sandbox.take_signs(&dir);
        let workspace = match gate {
            Some(gate) => Err(gate),
            None => StudentFiles(&dir).save(sandbox)?.map_err(|problem| {
                signs.holds_much_disk = true;
                Gate::Closed(problem.message.replacen("command", "build", 1))
            }),
        };
        signs.has_fault = matches!(workspace, Err(Gate::Stopped(Stop::Fault(_))));
        signs.has_failed = signs.holds_much_disk
            || result
                .as_ref()
                .is_some_and(|it| it.status == Status::Failed);
        let workspace = workspace.map(|mut saved| {
            saved.watch();
            // The first test gets its files put back too, so that it sees just what the others see.
            Self {
                dir,
                saved,
                is_as_built: false,
            }
        });
        Ok(Built {
            intake,
            result,
            symptoms,
            signs,
            workspace,
        })
    }

    /// Makes the directory as the build left it.
    pub fn reset(&mut self) -> Result<()> {
        if !self.is_as_built {
            self.saved
                .restore()
                .or_fault("cannot put back the built files")?;
        }
        self.is_as_built = true;
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// The directory as it is now, to be changed.
    pub fn use_dir(&mut self) -> &Path {
        self.is_as_built = false;
        &self.dir
    }

    pub fn holds_much_disk(&self) -> bool {
        self.saved.bytes >= MUCH_DISK
    }
}
