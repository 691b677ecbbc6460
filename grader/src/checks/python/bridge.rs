//! `student_modules`: the tests run in one sandbox among staff's files, and the student's modules in another.
//!
//! The two talk through pipes in a folder that they share, and through nothing else. `grader_link.py` has the protocol.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::stat::Mode;
use runner::{Report, Status, Time};

use super::NOTEBOOK_LOADER;
use crate::checks::StudentFiles;
use crate::checks::frameworks::FOLDER;
use crate::checks::step::Trial;
use crate::model::assignment::{Command, Supplied, staff_files};
use crate::model::suite::StudentModules;
use crate::process::launch::{Handle, Launch};
use crate::process::sandbox::{Stop, WorkDir};
use crate::submission::install;
use crate::support::error::{Context, Error, Result};
use crate::support::{shell, tree};

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!($name))),*] };
}

type Sources = &'static [(&'static str, &'static str)];
const BOTH_SIDES: Sources = embedded!(
    "grader_values.py",
    "grader_tables.py",
    "grader_files.py",
    "grader_link.py"
);
const TESTS_SIDE: Sources = embedded!(
    "grader_handles.py",
    "grader_tests_side.py",
    "grader_stand_in.py"
);
const STUDENTS_SIDE: Sources = embedded!("grader_student.py");
/// Of the student's other files, the tests get those that no tool obeys.
const DATA: [&str; 12] = [
    "txt", "csv", "tsv", "json", "md", "html", "xml", "dat", "png", "jpg", "pdf", "ipynb",
];
/// Of one file, and of all together.
const MOST_BYTES: u64 = 64 << 20;
/// How many times, 2 ms apart, the student's side is looked at after it was asked where it is.
const LAST_POLLS: usize = 250;

pub struct Bridge<'a> {
    trial: Trial<'a>,
    tests: WorkDir,
    /// Keeps the shared folder private.
    _top: WorkDir,
    pub shared: PathBuf,
    /// The pipe on which the student's side hears of each process of the tests.
    door: File,
    /// What the tests' events start with.
    pub mark: String,
}

fn write(dir: &Path, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
    tree::force_file(dir, name.as_ref(), 0o644, |file| {
        file.write_all(content.as_ref())
    })
    .or_fault("cannot write a file for `student_modules`")
}

impl<'a> Bridge<'a> {
    /// `None` for a suite without `student_modules`.
    pub fn new(trial: Trial<'a>) -> Result<Option<Self>> {
        let Some(modules) = &trial.step.student_modules else {
            return Ok(None);
        };
        let top = trial.sandbox.new_dir()?;
        let (shared, door) = (top.join("pipes"), top.join("pipes/door"));
        let open_door = || {
            fs::create_dir(&shared)?;
            nix::unistd::mkfifo(&door, Mode::empty())?;
            fs::set_permissions(&door, Permissions::from_mode(0o666))?;
            let flags = rustix::fs::OFlags::RDWR
                | rustix::fs::OFlags::NONBLOCK
                | rustix::fs::OFlags::CLOEXEC;
            std::io::Result::Ok(rustix::fs::open(&door, flags, rustix::fs::Mode::empty())?.into())
        };
        let bridge = Self {
            door: open_door().or_fault("cannot make the pipe for `student_modules`")?,
            trial,
            tests: trial.sandbox.new_dir()?,
            _top: top,
            shared,
            mark: format!("@grader-event-{} ", uuid::Uuid::new_v4().simple()),
        };
        (trial.sandbox.commentary).name_after(&bridge.tests, trial.dir, "the tests' side");
        bridge.fill_students_side(modules)?;
        bridge.fill_tests_side(modules)?;
        Ok(Some(bridge))
    }

    pub fn tests_dir(&self) -> &Path {
        &self.tests
    }

    /// Of the test's own files, it gets those that the reference read.
    fn fill_students_side(&self, modules: &StudentModules) -> Result<()> {
        for (name, text) in [BOTH_SIDES, STUDENTS_SIDE, &[NOTEBOOK_LOADER]].concat() {
            write(&self.shared, name, text)?;
        }
        // Under root, each side has a uid of its own.
        fs::set_permissions(&self.shared, Permissions::from_mode(0o777))
            .or_fault("cannot open the folder of the pipes")?;
        let command = self.trial.step.command.as_ref().map_or("", Command::text);
        let is_needed = |to: &Path| match &modules.uses {
            Some(uses) => modules.has(to) || uses.contains(&format!("reads {}", to.display())),
            None => !modules.is_test(to, command),
        };
        let needed: Vec<Supplied> = staff_files(&modules.test_files)?
            .into_iter()
            .filter(|(to, from)| from.is_file() && is_needed(to))
            .map(|(to, from)| Supplied { from, to })
            .collect();
        install(&needed, self.trial.dir)
    }

    fn fill_tests_side(&self, modules: &StudentModules) -> Result<()> {
        let (
            Trial {
                part, step, dir, ..
            },
            ours,
        ) = (self.trial, Path::new(FOLDER));
        let (mut stand_ins, mut room) = (Vec::new(), MOST_BYTES);
        let listing = StudentFiles(dir).snapshot()?.ok();
        for file in listing.iter().flat_map(|it| it.files()) {
            let is_data = file
                .extension()
                .is_some_and(|it| DATA.iter().any(|known| it == *known));
            let is_plain = |name: &&str| {
                !name
                    .split('/')
                    .any(|it| it.starts_with('.') || it.ends_with("-info") || it == "conftest.py")
            };
            let Some(name) = file
                .to_str()
                .filter(is_plain)
                .filter(|_| is_data || modules.has(file))
            else {
                continue;
            };
            let content = tree::read_regular(dir, file, room).unwrap_or_default();
            room -= content.len() as u64;
            let copy = if is_data {
                file.into()
            } else {
                ours.join(format!("sources/{name}.txt"))
            };
            // A name of the student's may be too long, or in the way of another.
            if write(&self.tests, copy, content).is_ok() && modules.has(file) {
                stand_ins.push(name);
            }
        }
        let staffs = [&part.supplied[..], &modules.test_files].concat();
        install(&staffs, &self.tests)?;
        let staffs: Vec<_> = staff_files(&staffs)?
            .into_iter()
            .filter(|(_, from)| from.is_file())
            .map(|(to, _)| to)
            .collect();
        // Of a notebook and a file of one name, the file is the module.
        stand_ins.sort_by_key(|name| name.ends_with(".py"));
        for name in &stand_ins {
            let path = Path::new(name).with_extension("py");
            if modules.has(&path) || !staffs.contains(&path) {
                _ = write(&self.tests, path, self.stand_in(name));
            }
        }
        for (name, text) in [BOTH_SIDES, TESTS_SIDE].concat() {
            write(&self.tests, ours.join(name), text)?;
        }
        let settings = serde_json::json!({
            "mark": self.mark,
            "share": self.shared.to_string_lossy(),
            "uses": modules.uses,
            "stand_ins": stand_ins,
            "staff_files": Vec::from_iter(staffs.iter().map(|it| it.to_string_lossy())),
            "max_output": step.options.limits.max_output.map_or(8 << 20, |it| it.0.unwrap_or(u64::MAX)),
        });
        write(&self.tests, ours.join("bridge.json"), settings.to_string())
    }

    /// However the tests import or run this file, the student's runs on the other side.
    fn stand_in(&self, name: &str) -> String {
        // The name is the student's, so it stays out of the code.
        let hex = |text: &[u8]| {
            text.iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
        };
        let (folder, name) = (
            hex(self.tests.join(FOLDER).as_os_str().as_encoded_bytes()),
            hex(name.as_bytes()),
        );
        format!(
            "__import__('sys').path.append(bytes.fromhex('{folder}').decode())\n\
             __import__('grader_stand_in').become(globals(), bytes.fromhex('{name}').decode())\n"
        )
    }

    /// Runs the student's side for as long as `tests` runs, and gives both reports. `tests_handle` ends the tests if the
    /// student's side ends first.
    pub fn serve(
        &self,
        timeout: Time,
        tests_handle: &Handle,
        tests: impl FnOnce() -> Result<Report, Stop>,
    ) -> Result<(Report, Option<Report>), Stop> {
        let Trial {
            step, sandbox, dir, ..
        } = self.trial;
        let command = Command::Shell(format!(
            "exec python3 {}",
            shell::quoted(self.shared.join("grader_student.py"))
        ));
        let mut request = sandbox.request(&command, &step.options, dir)?;
        if request.user.is_some() {
            let why =
                "the tests and `student_modules` cannot be kept apart under one `user`: remove it";
            return Err(Error::Fault(why.into()).into());
        }
        (request.timeout, request.tty) = (timeout, false);
        request.share.push(self.shared.clone());
        let handle = Handle::default();
        let (tests, student) = std::thread::scope(|scope| {
            let student = scope.spawn(|| {
                let launch = Launch {
                    handle: Some(&handle),
                    ..Launch::default()
                };
                let report = sandbox.run_with(request, launch, |report| report);
                tests_handle.cancel();
                report
            });
            let tests = tests();
            let has_hung = tests
                .as_ref()
                .is_ok_and(|it| it.status == Status::Cancelled)
                && !student.is_finished();
            if has_hung && (&self.door).write_all(b"where\n").is_ok() {
                for _ in (0..LAST_POLLS).take_while(|_| !student.is_finished()) {
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
            handle.cancel();
            (
                tests,
                student
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        sandbox.move_signs(&self.tests, dir);
        let (mut tests, student) = (tests?, student?);
        // They take turns, so each waits while the other does.
        let waited = tests.waited_ms.unwrap_or_default() + student.waited_ms.unwrap_or_default();
        tests.waited_ms = Some(waited.min(tests.wall_ms));
        Ok((tests, Some(student)))
    }
}
