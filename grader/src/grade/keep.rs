//! `--keep`: a folder for each failed build or test, with its files and the command that repeats it.
//!
//! The tests run where they always do, and these are copies. A copy that fails is reported, and changes no result.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::judge::Judged;
use super::schedule::At;
use crate::checks::repeat::{self, Repeat};
use crate::checks::step::Trial;
use crate::model::assignment::{Build, Command, Part};
use crate::model::results::{Status, TestResult};
use crate::model::test::Content;
use crate::process::launch::runner_path;
use crate::process::machine::Disk;
use crate::process::sandbox::{Sandbox, Stop, WorkDir};
use crate::submission::{Submission, fill};
use crate::support::error::{Context, Error, Result};
use crate::support::shell::pasteable;
use crate::support::text;
use crate::support::tree::{self, Snapshot};

/// The files that the command began with. The repeat runs here.
const BEFORE: &str = "before";
/// The files that it left.
const AFTER: &str = "after";
const INPUT: &str = "input";
const SCRIPT: &str = "repeat.sh";

pub struct Keeper {
    dir: PathBuf,
    /// By the part's prefix and the step, which the build does not have.
    kept: Mutex<BTreeMap<(String, Option<At>), Kept>>,
}

#[derive(Default)]
struct Kept {
    names: Vec<String>,
    folder: Option<PathBuf>,
    command: Option<String>,
    remarks: Vec<String>,
}

/// A copy of a work directory, and what was left out of it.
struct Copy(WorkDir, Vec<PathBuf>);

impl Keeper {
    /// Makes `dir` if need be. It will be hidden from the tests, so it must hold none of `needed`.
    pub fn new(dir: &Path, needed: &[&Path]) -> Result<Self> {
        let option = format!("--keep {}", dir.display());
        if dir.exists() && !dir.is_dir() {
            return Err(Error::Invalid(format!(
                "{option}: that is a file, and --keep needs a folder"
            )));
        }
        let dir = fs::create_dir_all(dir)
            .and_then(|()| tempfile::tempfile_in(dir))
            .and_then(|_| dir.canonicalize())
            .or_invalid(format_args!("{option}: cannot write in that folder"))?;
        let is_inside = |path: &&&Path| path.canonicalize().is_ok_and(|it| it.starts_with(&dir));
        if let Some(inner) = needed.iter().find(is_inside) {
            return Err(Error::Invalid(format!(
                "{option}: that folder holds {}, which grading needs. Name a separate folder, such as --keep failed",
                inner.display()
            )));
        }
        Ok(Self {
            dir,
            kept: Mutex::default(),
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Has `judge` run the step, and keeps it if it fails.
    pub(super) fn step(
        &self,
        trial: Trial,
        at: At,
        judge: impl FnOnce() -> Result<Judged, Stop>,
    ) -> Result<Judged, Stop> {
        let Trial { sandbox, dir, .. } = trial;
        let key = (trial.part.prefix.clone(), Some(at));
        let before = sandbox.off_the_clock(|| {
            self.forget(&key);
            self.copy(dir)
        });
        let outcome = judge();
        let judged = match &outcome {
            Ok(judged) => judged,
            Err(stop) => &Judged::stopped(trial.step, trial.part, stop),
        };
        let failed: Vec<usize> = (0..judged.results.len())
            .filter(|&test| judged.results[test].iter().any(has_failed))
            .collect();
        if failed.is_empty() {
            sandbox.off_the_clock(|| drop(before));
            return outcome;
        }
        let results = judged.results.iter().flatten().filter(|it| has_failed(it));
        let input = (judged.symptoms.conversation.as_ref()).or(trial.step.stdin.as_ref());
        let names = results.map(|it| it.name.clone()).collect();
        self.keep(key, names, dir, sandbox, |folder, kept| {
            let start = kept.place(before?, folder, BEFORE)?;
            let has_moved = Snapshot::take(&start)
                .and_then(|files| files.relocate(dir))
                .or_fault("cannot adjust the copy")?;
            if has_moved && pasteable(&start) != start.to_string_lossy() {
                kept.remarks.push(
                    "Some of the files name their own folder, and may not cope with a space or another special \
                     character in its path."
                        .into(),
                );
            }
            let dir = &start;
            Ok(repeat::of(Trial { dir, ..trial }, &failed)?.map(|it| (it, input)))
        });
        outcome
    }

    /// To be called when the build has run in `dir`.
    pub(super) fn build(
        &self,
        (part, build): (&Part, &Build),
        result: &TestResult,
        dir: &Path,
        submission: &Mutex<Submission>,
        sandbox: &Sandbox,
    ) {
        let key = (part.prefix.clone(), None);
        self.forget(&key);
        if !has_failed(result) {
            return;
        }
        self.keep(key, vec![result.name.clone()], dir, sandbox, |folder, _| {
            let start = folder.join(BEFORE);
            tree::make_private_dir(&start).or_fault("cannot make a folder")?;
            let mut submission = submission.lock().expect("no worker panicked");
            fill(&start, part, &mut submission)?;
            let command = Command::Shell(build.run.clone());
            let repeat = Repeat {
                request: sandbox.request(&command, &build.options, &start)?,
                remarks: Vec::new(),
            };
            Ok(Some((repeat, None)))
        });
    }

    /// `prepare` puts the files that the command began with into the new folder, and gives the command and its input.
    fn keep<'a>(
        &self,
        key: (String, Option<At>),
        names: Vec<String>,
        dir: &Path,
        sandbox: &Sandbox,
        prepare: impl FnOnce(&Path, &mut Kept) -> Result<Option<(Repeat, Option<&'a Content>)>>,
    ) {
        let mut kept = Kept {
            names,
            ..Kept::default()
        };
        let write = || {
            let folder = self.new_folder(&kept.names[0])?;
            kept.folder = Some(folder.clone());
            if let Err(cause) = (self.copy(dir)).and_then(|it| kept.place(it, &folder, AFTER)) {
                let remark = format!("The files that it left were not kept: {cause}.");
                kept.remarks.push(remark);
            }
            if let Some((mut repeat, input)) = prepare(&folder, &mut kept)? {
                sandbox.detach(&mut repeat.request, &folder)?;
                kept.command = Some(write_command(&repeat.request, input, &folder)?);
                kept.remarks.extend(repeat.remarks);
            }
            Ok::<_, Error>(())
        };
        if let Err(cause) = sandbox.off_the_clock(write) {
            let remark = format!("There is no command to repeat it: {cause}.");
            kept.remarks.push(remark);
        }
        let mut all = self.kept.lock().expect("no worker panicked");
        all.insert(key, kept);
    }

    /// A run that was disturbed is made again, and only the last one counts.
    fn forget(&self, key: &(String, Option<At>)) {
        let earlier = self.kept.lock().expect("no worker panicked").remove(key);
        if let Some(folder) = earlier.and_then(|it| it.folder) {
            _ = tree::remove(&folder);
        }
    }

    fn copy(&self, dir: &Path) -> Result<Copy> {
        let copy = WorkDir::within(&self.dir)?;
        let left_out = Snapshot::without_trace(dir, |files| {
            // The tests may be on the same disk, and must not find it full.
            if Disk::of(&copy).is_some_and(|disk| disk.free < files.bytes() * 8) {
                return Err(io::Error::other("the disk has too little free space"));
            }
            files.replicate(&copy)
        });
        Ok(Copy(copy, left_out.or_fault("cannot copy the directory")?))
    }

    /// A name that is taken, as by an earlier run, gets a number.
    fn new_folder(&self, test: &str) -> Result<PathBuf> {
        let words = test.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        let name = format!("{:.60}", if words.is_empty() { "test" } else { &words });
        let (mut path, mut number) = (self.dir.join(&name), 1);
        loop {
            match tree::make_private_dir(&path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
                made => return made.map(|()| path).or_fault("cannot make a folder"),
            }
            path = self.dir.join(format!("{name}.{number}"));
        }
    }

    /// What was kept, for the terminal.
    pub fn account(&self) -> String {
        let all = self.kept.lock().expect("no worker panicked");
        if all.is_empty() {
            return "Nothing was kept, because no build or test failed in a run.\n".into();
        }
        let mut lines = Vec::new();
        for kept in all.values() {
            lines.extend([
                String::new(),
                format!("Failed: {}", text::list(&kept.names)),
            ]);
            let place = kept.folder.iter().map(pasteable);
            lines.extend(place.map(|folder| format!("  Its files are in {folder}")));
            let remarks = kept.remarks.iter().map(text::one_line);
            lines.extend(remarks.map(|remark| format!("  {remark}")));
            let command = kept.command.iter();
            lines.extend(command.map(|command| format!("  To repeat it:\n    {command}")));
        }
        lines.push(format!(
            "\nIn each folder, {BEFORE}/ has the files that the command began with, and {AFTER}/ has those that it left.\n\
             The command is also in {SCRIPT}. To see plain output instead of a JSON report: sh {SCRIPT} --passthrough\n"
        ));
        lines.join("\n")
    }
}

impl Kept {
    fn place(&mut self, Copy(copy, left_out): Copy, folder: &Path, name: &str) -> Result<PathBuf> {
        if !left_out.is_empty() {
            let names = Vec::from_iter(left_out.iter().map(|it| it.to_string_lossy()));
            self.remarks.push(format!(
                "Pipes, and links that lead to nothing inside the directory, were left out of {name}/: {}",
                text::list(&names)
            ));
        }
        let path = folder.join(name);
        fs::rename(&*copy, &path).or_fault("cannot move a copy")?;
        Ok(path)
    }
}

fn has_failed(result: &TestResult) -> bool {
    matches!(result.status, Status::Failed | Status::Error)
}

/// Writes the input and the script into `folder`, and returns the command as one line for a shell.
fn write_command(
    request: &runner::Request,
    input: Option<&Content>,
    folder: &Path,
) -> Result<String> {
    let write = |name: &str, mode, content: &[u8]| {
        tree::force_file(folder, Path::new(name), mode, |it| it.write_all(content))
            .or_fault(format_args!("cannot write {name}"))
    };
    let source = match input {
        Some(input) => write(INPUT, 0o644, &input.bytes()?).map(|()| folder.join(INPUT))?,
        None => "/dev/null".into(),
    };
    let defaults = runner::Request::new([""]).to_args();
    let mut options = vec![pasteable(runner_path()?)];
    for word in request.to_args().iter().take_while(|word| *word != "--") {
        let word = (!defaults.contains(word)).then(|| runner::cli::split_at_equals(word));
        options.extend(word.map(|(name, value)| {
            let value = value.map(|value| format!("={}", pasteable(value)));
            format!("{}{}", name.display(), value.unwrap_or_default())
        }));
    }
    let command = Vec::from_iter(request.command.iter().map(pasteable)).join(" ");
    let (options, rest) = (
        options.join(" "),
        format!("-- {command} < {}", pasteable(source)),
    );
    let script = format!(
        "#!/bin/sh\n# Any arguments are more options for runner, such as --passthrough.\nexec {options} \"$@\" {rest}\n"
    );
    write(SCRIPT, 0o755, script.as_bytes())?;
    Ok(format!("{options} {rest}"))
}
