//! `expected/`: what the reference did, as plain files, and an index that tells when they are outdated.
//!
//! Each recorded run has a folder. The index maps it to a fingerprint of the command and its input, and never to a
//! name or a line, so tests can be renamed and moved.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::assignment::{Job, Part, Step, Supplied, staff_files};
use crate::model::call::Expected;
use crate::model::test::{Content, Exit, Kind, Target};
use crate::support::error::{Context, Error, Result};
use crate::support::files::{read_staff_text, unix_text};

/// Finds the source files of a part's reference, if it has one: each name, and where the file is.
pub type Sources = fn(&Part) -> Result<Option<Vec<(String, PathBuf)>>>;

pub const FOLDER: &str = "expected";
pub const INDEX: &str = "index.toml";
pub const EXIT_CODE: &str = "exit_code";
pub const CASES: &str = "cases";
pub const OUTCOME: &str = "outcome";
pub const SUITE: &str = "suite.json";
const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    version: u32,
    /// Whether they were made with the fixed locale and time zone. The first release used the caller's.
    #[serde(default)]
    fixed_surroundings: bool,
    /// Of the build command and `supplied/`.
    build: String,
    /// Of the reference's files.
    reference: Option<String>,
    /// Of each set-up line of the scripts.
    set_up: Vec<String>,
    /// The fingerprint of the run in each folder.
    pub runs: BTreeMap<String, String>,
}

impl Index {
    /// The index of `part` as it is now, with no runs yet.
    pub fn of(part: &Part, sources: Sources) -> Result<Self> {
        let mut build = Fingerprint::default();
        build.add(part.build.as_ref().map_or("", |build| &build.run));
        build.add_supplied(&part.supplied)?;
        let set_up = part
            .steps()
            .filter(|step| step.tests.is_empty())
            .filter_map(|step| step.command.as_ref());
        let mut set_up: Vec<_> = set_up
            .map(|command| Fingerprint::default().add(command.text()).finish())
            .collect();
        set_up.sort();
        let reference = sources(part)?.map(reference_fingerprint).transpose()?;
        Ok(Self {
            version: VERSION,
            fixed_surroundings: true,
            build: build.finish(),
            reference,
            set_up,
            runs: BTreeMap::new(),
        })
    }

    pub fn read(part: &Part) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = part.dir.join(FOLDER).join(INDEX);
        if !path.exists() {
            return Ok(None);
        }
        let text = read_staff_text(&path)?;
        let damaged = format!(
            "{} is damaged: remove it and run `grader record`",
            path.display()
        );
        let Versioned { version } = toml::from_str(&text).or_invalid(&damaged)?;
        if version != VERSION {
            return Err(Error::Invalid(format!(
                "{} has version {version}: install a newer grader",
                path.display()
            )));
        }
        toml::from_str(&text).or_invalid(&damaged).map(Some)
    }

    /// What has changed since. A packaged assignment may come without its reference.
    fn changed_since(&self, recorded: &Self) -> Option<&'static str> {
        if self.build != recorded.build {
            Some("the build command or supplied/")
        } else if self.reference.is_some() && self.reference != recorded.reference {
            Some("the reference")
        } else if recorded
            .set_up
            .iter()
            .any(|line| !self.set_up.contains(line))
        {
            Some("a set-up line of a script")
        } else {
            None
        }
    }
}

/// Where a stream or file is kept, in the folder of its run.
pub fn file_for(target: &Target) -> PathBuf {
    match target {
        Target::Stdout => "stdout".into(),
        Target::Stderr => "stderr".into(),
        Target::File(path) => Path::new("files").join(path),
    }
}

pub fn is_recorded(step: &Step) -> bool {
    step.tests
        .iter()
        .any(|test| test.needs_records() || matches!(test.kind, Kind::Reported(_)))
}

/// For each step of each job, the fingerprint of its run, if it has anything to record.
pub fn fingerprints(jobs: &[Job]) -> Result<Vec<Vec<Option<String>>>> {
    let mut seen = HashMap::<String, usize>::new();
    let mut one = |job: &Job, step: &Step| {
        let mut run = Fingerprint::default();
        run.add(step.command.as_ref().map_or("", |command| command.text()));
        run.add(
            step.stdin
                .as_ref()
                .map(Content::bytes)
                .transpose()?
                .unwrap_or_default(),
        );
        run.add(step.options.env.join("\0"));
        run.add([u8::from(step.options.tty == Some(true))]);
        if let Some(server) = &step.server {
            run.add(server.command.text());
        }
        // Other tests add nothing, so that their records stay valid.
        for dialogue in step.tests.iter().filter_map(|test| test.dialogue.as_ref()) {
            run.add("typed")
                .add([dialogue.prompts as u8, dialogue.then as u8]);
        }
        if let Some(Kind::Suite(suite)) = step.tests.first().map(|test| &test.kind) {
            run.add(suite.tool.name());
        }
        if let Some(Kind::Call(call)) = step.tests.first().map(|test| &test.kind) {
            run.add(call.text());
            if let Expected::Unrecorded { returns, raises } = call.expected {
                run.add([returns, raises].map(u8::from));
            }
        }
        if let Some(modules) = &step.student_modules {
            run.add(modules.names.join(" "));
        }
        run.add_supplied(&job.supplied)?;
        // In a script the same command may well print something else the second time.
        let run = run.finish();
        let count = seen
            .entry(run.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        Ok(if *count == 1 {
            run
        } else {
            format!("{run}-{count}")
        })
    };
    let mut of_job = |job: &Job| {
        job.steps
            .iter()
            .map(|step| is_recorded(step).then(|| one(job, step)).transpose())
            .collect()
    };
    jobs.iter().map(&mut of_job).collect()
}

/// Fills in everything that `part` takes from its records.
pub fn attach(part: &mut Part, sources: Sources) -> Result<()> {
    if !part.steps().any(is_recorded) {
        return Ok(());
    }
    let dir = part.dir.join(FOLDER);
    let fix = format!("run `grader record {}`", part.dir.display());
    let stale = |problem: String| {
        Error::Invalid(format!("{}: {problem}: {fix}", dir.join(INDEX).display()))
    };
    let Some(index) = Index::read(part)? else {
        return match part
            .steps()
            .flat_map(|step| &step.tests)
            .find(|test| test.needs_records())
        {
            Some(test) => Err(stale(format!(
                "the expected results of \"{}\" are missing",
                test.name
            ))),
            None => Ok(()),
        };
    };
    if let Some(what) = Index::of(part, sources)?.changed_since(&index) {
        return Err(stale(format!(
            "the records are outdated, because {what} has changed"
        )));
    }
    if !index.fixed_surroundings {
        keep_callers_locale(part, &fix);
    }
    let folders: HashMap<_, _> = index
        .runs
        .iter()
        .map(|(folder, fingerprint)| (fingerprint, dir.join(folder)))
        .collect();
    let fingerprints = fingerprints(&part.jobs)?;
    let steps = part
        .jobs
        .iter_mut()
        .flat_map(|job| &mut job.steps)
        .zip(fingerprints.iter().flatten());
    let mut suites = Vec::new();
    for (step, fingerprint) in steps {
        let Some(fingerprint) = fingerprint else {
            continue;
        };
        for test in &mut step.tests {
            let recorded = |name: &Path| {
                let path = folders
                    .get(fingerprint)
                    .map(|folder| folder.join(name))
                    .filter(|path| path.is_file());
                path.ok_or_else(|| {
                    stale(format!(
                        "the records of \"{}\" are missing or outdated",
                        test.name
                    ))
                })
            };
            for (target, content) in &mut test.expected {
                if matches!(content, Content::Unrecorded) {
                    *content = Content::File(recorded(&file_for(target))?);
                }
            }
            if test.exit == Exit::Unrecorded {
                let path = recorded(Path::new(EXIT_CODE))?;
                test.exit = Exit::Code(
                    read_staff_text(&path)?
                        .trim()
                        .parse()
                        .or_invalid(path.display())?,
                );
            }
            if let Kind::Call(call) = &mut test.kind
                && let Expected::Unrecorded { .. } = call.expected
            {
                let path = recorded(Path::new(OUTCOME))?;
                call.expected =
                    Expected::from_record(&read_staff_text(&path)?).or_invalid(path.display())?;
            }
            if let Kind::Suite(_) = test.kind {
                let path = recorded(Path::new(SUITE))?;
                suites.push(
                    serde_json::from_str(&read_staff_text(&path)?).or_invalid(path.display())?,
                );
            }
            if let Kind::Reported(reported) = &mut test.kind {
                reported.has_old_records = !index.fixed_surroundings;
                reported.cases = Some(
                    read_staff_text(&recorded(Path::new(CASES))?)?
                        .lines()
                        .map(Into::into)
                        .collect(),
                );
            }
        }
    }
    let mut suites = suites.into_iter();
    for job in std::mem::take(&mut part.jobs) {
        let kind = job.tests().next().map(|test| test.kind.clone());
        match &kind {
            Some(Kind::Suite(suite)) => {
                let jobs = super::expand_suite(&job, suite, suites.next().unwrap_or_default());
                part.jobs
                    .extend(jobs.or_invalid(part.dir.join(super::FILE_NAME).display())?);
            }
            _ => part.jobs.push(job),
        }
    }
    Ok(())
}

/// For the build, and for each job that has records or that a later one may rest on.
fn keep_callers_locale(part: &mut Part, fix: &str) {
    let jobs = part
        .jobs
        .iter_mut()
        .filter(|job| part.shared_directory || job.steps.iter().any(is_recorded));
    let of_steps = jobs
        .flat_map(|job| &mut job.steps)
        .map(|step| &mut step.options);
    for options in of_steps.chain(part.build.as_mut().map(|build| &mut build.options)) {
        options.keeps_callers_locale = true;
    }
    part.warnings.push(format!(
        "the records were made by an earlier grader, so their tests use the caller's locale and time zone: {fix}"
    ));
}

fn reference_fingerprint(sources: Vec<(String, PathBuf)>) -> Result<String> {
    let mut fingerprint = Fingerprint::default();
    for (name, file) in sources {
        fingerprint.add(name).add_file(&file)?;
    }
    Ok(fingerprint.finish())
}

#[derive(Default)]
struct Fingerprint(Sha256);

impl Fingerprint {
    fn add(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
        self
    }

    /// A checkout on Windows changes line endings, and that is no change.
    fn add_file(&mut self, path: &Path) -> Result<&mut Self> {
        const LARGEST_TEXT: u64 = 16 << 20;
        let size = path.metadata().or_invalid(path.display())?.len();
        if size > LARGEST_TEXT {
            // Reading a large data set for every submission would cost more than the grading.
            return Ok(self.add(size.to_le_bytes()));
        }
        Ok(self.add(unix_text(fs::read(path).or_invalid(path.display())?)))
    }

    fn add_supplied(&mut self, supplied: &[Supplied]) -> Result<()> {
        for (to, from) in staff_files(supplied)?
            .iter()
            .filter(|(_, from)| from.is_file())
        {
            self.add(to.as_os_str().as_encoded_bytes()).add_file(from)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> String {
        self.0.finalize_reset()[..8]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }
}
