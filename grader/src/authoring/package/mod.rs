//! An assignment and the two binaries, in the shape that a platform takes.

mod binaries;
mod classroom50;
mod gradescope;
mod needs;
mod prairielearn;

use std::path::{Path, PathBuf};

use runner::Net;

use super::tree::Tree;
use crate::grade::load;
use crate::model::assignment::{Assignment, Package};
use crate::model::test::Kind;
use crate::support::error::{Context, Error, Result};
use crate::support::files::read_staff_text;
use crate::support::shell::quoted;

/// The folder of a package that is ours and not the assignment's.
const OURS: &str = "grader-bin";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Platform {
    /// A zip file to upload as the autograder
    Gradescope,
    /// A question's folder, for your course's repository
    Prairielearn,
    /// An autograder's folder, without your solution and the sample submissions
    Classroom50,
}

pub struct Options {
    pub platform: Platform,
    pub output: PathBuf,
    /// The folder to take `runner` and `grader` from. `None` if the platform's image has them.
    pub binaries: Option<PathBuf>,
    pub image: Option<String>,
}

/// A package in the making.
struct Bundle<'a> {
    assignment: &'a Assignment,
    tree: Tree,
    /// What staff still have to do or know.
    notes: Vec<String>,
}

/// Writes the package, and returns what staff still have to do or know.
pub fn package(folder: &Path, options: &Options) -> Result<Vec<String>> {
    let assignment = load(folder)?;
    let mut bundle = Bundle {
        assignment: &assignment,
        tree: Tree::default(),
        notes: Vec::new(),
    };
    bundle.add_assignment(options)?;
    bundle.tree.text(
        Path::new(OURS).join("VERSION"),
        concat!(env!("CARGO_PKG_VERSION"), "\n"),
    );
    if let Some(folder) = &options.binaries {
        binaries::add(folder, &mut bundle.tree)?;
    }
    let policy = &assignment.policy;
    if options.platform != Platform::Gradescope
        && (policy.late.is_some() || policy.submission_limit.is_some())
    {
        bundle
            .notes
            .push("[late] and [submission_limit] apply on Gradescope only.".into());
    }
    match options.platform {
        Platform::Gradescope => gradescope::write(&mut bundle, &options.output)?,
        Platform::Prairielearn => prairielearn::write(&mut bundle, options)?,
        Platform::Classroom50 => classroom50::write(&mut bundle, &options.output)?,
    }
    Ok(bundle.notes)
}

impl Bundle<'_> {
    fn add_assignment(&mut self, options: &Options) -> Result<()> {
        let Assignment {
            dir,
            parts,
            samples,
            ..
        } = self.assignment;
        let output = options.output.canonicalize().ok();
        if output
            .as_ref()
            .is_some_and(|output| dir.starts_with(output))
        {
            return Err(Error::Invalid(format!(
                "{} holds the assignment: name another output",
                options.output.display()
            )));
        }
        let mut left_out: Vec<_> = samples
            .iter()
            .map(|sample| dir.join(&sample.path))
            .chain(output)
            .collect();
        if options.platform == Platform::Classroom50 {
            left_out.extend(
                parts
                    .iter()
                    .filter_map(|part| part.reference.clone())
                    .chain([dir.join("samples")]),
            );
        }
        let left_out: Vec<_> = left_out
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .filter(|it| it != dir)
            .collect();
        // A sample may be the reference itself, which most packages keep.
        let is_kept_reference = |path: &Path| {
            options.platform != Platform::Classroom50
                && parts
                    .iter()
                    .any(|part| part.reference.as_deref() == Some(path))
        };
        self.tree.copy(dir, "", |path| {
            let is_left_out = path
                .canonicalize()
                .is_ok_and(|real| left_out.contains(&real) && !is_kept_reference(&real));
            !is_left_out && (path == dir || !is_package(path) && !is_python_environment(path))
        })?;
        self.reserve(OURS)?;

        // What the platform gets must load without the rest of this machine.
        let private = tempfile::tempdir().or_fault("cannot make a temporary folder")?;
        let staged = self.tree.stage(private.path())?;
        let fix = "Move the file into the assignment, or link to it from there";
        let packaged = load(staged.path()).or_invalid(format_args!(
            "the assignment needs a file that a package cannot hold. {fix}"
        ))?;
        match packaged.parts.iter().flat_map(|part| &part.outside).next() {
            Some(path) => Err(Error::Invalid(format!(
                "{} will not exist on the platform. {fix}",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    fn reserve(&self, name: &str) -> Result<()> {
        if self.tree.contains(name) {
            let path = self.assignment.dir.join(name);
            return Err(Error::Invalid(format!(
                "{}: the package needs this name: rename or remove it",
                path.display()
            )));
        }
        Ok(())
    }

    fn uses_net(&self, net: Net) -> bool {
        self.assignment.parts.iter().any(|part| {
            let mut limits = part
                .steps()
                .map(|step| &step.options)
                .chain(part.build.iter().map(|build| &build.options));
            limits.any(|limits| limits.net == Some(net))
        })
    }

    fn needs_valgrind(&self) -> bool {
        let mut tests = self
            .assignment
            .parts
            .iter()
            .flat_map(|part| &part.jobs)
            .flat_map(|job| job.tests());
        tests.any(|test| matches!(test.kind, Kind::Memory(_)))
    }

    /// Adds the scripts that install what `package` names, and returns the shell words that call each.
    fn add_installers(&mut self, package: &Package) -> Result<Vec<String>> {
        let Package { apt, pip, .. } = package;
        let is_name = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphanumeric())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-._:=~".contains(c))
        };
        if let Some(bad) = apt.iter().find(|name| !is_name(name)) {
            return Err(Error::Invalid(format!(
                "[package] apt: {bad:?} is not the name of one package"
            )));
        }
        if let Some(bad) = pip.iter().find(|it| !Package::is_requirement(it)) {
            return Err(Error::Invalid(format!(
                "[package] pip: {bad:?} is not one package, such as \"numpy\" or \"numpy>=1.26\". For pip's options \
                 or a file, use [package] setup"
            )));
        }
        let mut calls = Vec::new();
        if !apt.is_empty() {
            calls.push(format!("install-packages {}", apt.join(" ")));
        }
        if !pip.is_empty() {
            let words: Vec<_> = pip.iter().map(quoted).collect();
            calls.push(format!("install-python-packages {}", words.join(" ")));
        }
        // Each may call the other.
        if !calls.is_empty() {
            self.tree.script(
                format!("{OURS}/install-python-packages"),
                include_str!("../../../../images/install-python-packages"),
            );
            self.tree.script(
                format!("{OURS}/install-packages"),
                include_str!("../../../../images/install-packages"),
            );
        }
        Ok(calls)
    }

    /// The script of `[package] setup`, fit to be executed.
    fn setup_script(&self) -> Result<Option<String>> {
        let Some(path) = &self.assignment.package.setup else {
            return Ok(None);
        };
        let text = read_staff_text(&self.assignment.dir.join(path))?;
        Ok(Some(if text.starts_with("#!") {
            text
        } else {
            format!("#!/usr/bin/env bash\n{text}")
        }))
    }

    /// Shell lines for the top of the package: unzip and a checkout on Windows lose execute bits.
    fn restore_modes(&self) -> String {
        self.tree
            .executables()
            .map(|path| format!("chmod +x {}\n", quoted(format!("./{path}"))))
            .collect()
    }

    /// Adds a script that runs `grader` with `arguments`, and then its own.
    fn add_start_script(&mut self, arguments: &str) -> String {
        let script = format!(
            "#!/bin/sh\n# Written by `grader package`.\ncd \"$(dirname \"$0\")/..\" || exit\n{}\
             grader=$PWD/{OURS}/grader\n[ -f \"$grader\" ] || grader=grader\n\
             cd \"$OLDPWD\" && exec \"$grader\" {arguments}\"$@\"\n",
            self.restore_modes()
        );
        let path = format!("{OURS}/start");
        self.tree.script(&path, script);
        path
    }

    /// Replaces an earlier package of ours, and nothing else.
    fn write_folder(&self, folder: &Path) -> Result<()> {
        let is_empty = folder
            .read_dir()
            .map_or(!folder.exists(), |mut entries| entries.next().is_none());
        if !is_empty && !folder.join(OURS).is_dir() {
            return Err(Error::Invalid(format!(
                "{} was not written by `grader package`, so it will not be replaced: move it away, or choose another --output",
                folder.display()
            )));
        }
        self.tree.replace(folder)
    }
}

/// A virtual or conda environment works only where it was made.
fn is_python_environment(path: &Path) -> bool {
    path.join("pyvenv.cfg").is_file() || path.join("conda-meta").is_dir()
}

/// Whether `path` is a package that was written into the assignment's folder earlier.
fn is_package(path: &Path) -> bool {
    let marker = format!("{OURS}/VERSION");
    if path.extension().is_some_and(|ending| ending == "zip") && path.is_file() {
        let archive = std::fs::File::open(path)
            .ok()
            .and_then(|file| zip::ZipArchive::new(file).ok());
        return archive.is_some_and(|archive| archive.index_for_name(&marker).is_some());
    }
    path.join(&marker).is_file()
}
