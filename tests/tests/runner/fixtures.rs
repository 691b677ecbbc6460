//! Scenery and checks that several tests share.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Stdio};

use e2e::{Call, Host, Json, Running, WORK, World, json, sys, wait_until};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub const MB: f64 = 1_048_576.0;
pub const SECRET: &str = "SECRET\n";
pub const ANSWERS: &str = "/autograder/source/answers";
pub const RESULTS: &str = "/autograder/results/results.json";
pub const METADATA: &str = "/autograder/submission_metadata.json";
pub const SUBMISSION: &str = "/autograder/submission";

/// Enough for what is decided before any layer applies: one caller who is root, and one who is not.
pub const EITHER_CALLER: &[Host] = &[Host::Docker, Host::Laptop];
/// Where Landlock is all that hides files.
pub const LANDLOCK_ALONE: &[Host] = &[Host::Landlock, Host::Ubuntu];

pub fn except(left_out: &[Host]) -> Vec<Host> {
    Host::WORKING
        .iter()
        .copied()
        .filter(|host| !left_out.contains(host))
        .collect()
}

/// Lays out Gradescope's folders, with modes that protect nothing.
pub fn course(w: &World) {
    for file in [ANSWERS, RESULTS, METADATA] {
        w.chmod(w.write(file, SECRET), 0o666);
    }
    w.write(format!("{SUBMISSION}/hello.sh"), "echo hello\n");
}

/// Makes `folder` an empty file system that has no access control lists.
pub fn without_access_lists(w: &World, folder: &str) -> String {
    w.call_as_root(&[
        "mount",
        "-t",
        "ramfs",
        "-o",
        "mode=755",
        "none",
        &w.mkdir(folder),
    ])
    .ok();
    w.chown(folder, w.uid)
}

pub fn mode(w: &World, path: &str) -> u32 {
    w.stat(path).mode() & 0o7777
}

pub fn owner(w: &World, path: &str) -> (u32, u32) {
    (w.stat(path).uid(), w.stat(path).gid())
}

/// Checks that the command exited with 0, and returns its output.
#[track_caller]
pub fn output(call: Call) -> String {
    call.json()
        .has(json!({"status": "exited", "exit_code": 0}))
        .exits(0)
        .text("stdout")
        .to_owned()
}

/// Checks that `runner` refused, with a message that names `cause`.
#[track_caller]
pub fn refused(report: &Json, cause: &str) {
    report
        .has(json!({"status": "sandbox_error", "exit_code": null, "stdout": ""}))
        .exits(125)
        .says("message", cause);
}

/// Runs `script` in the sandbox, whether or not it then succeeds, for a test that looks at its effect.
#[track_caller]
pub fn attempt(w: &World, options: &[&str], script: &str) -> Json {
    let report = w
        .runner_sh(options, &format!("echo started; {script}"))
        .json();
    report
        .has(json!({"status": "exited"}))
        .says("stdout", "started");
    report
}

/// Starts a run that does `before`, waits for its input to end, and does `after`. Returns when it is waiting.
#[track_caller]
pub fn paused(w: &World, options: &[&str], before: &str, after: &str) -> Running {
    let marker = format!(
        "paused.{}",
        nix::time::clock_gettime(nix::time::ClockId::CLOCK_MONOTONIC)
            .unwrap()
            .tv_nsec()
    );
    let script = format!("set -e; {before}\n: > {marker}; cat > /dev/null; rm {marker}; {after}");
    let mut run = w.runner_sh(options, &script).stdin(Stdio::piped()).spawn();
    wait_until("the run pauses", || {
        Path::new(&marker).exists() || !run.is_alive()
    });
    assert!(run.is_alive(), "ended early: {}", run.wait());
    run
}

/// Lets a paused run go on, and checks that it succeeds.
#[track_caller]
pub fn resume(run: Running) -> Json {
    let report = run.wait().json();
    report.has(json!({"status": "exited", "exit_code": 0}));
    report
}

pub fn is_readable(stream: impl AsFd) -> bool {
    poll(
        &mut [PollFd::new(stream.as_fd(), PollFlags::POLLIN)],
        PollTimeout::ZERO,
    )
    .unwrap()
        > 0
}

/// What can be read without waiting.
pub fn available(stream: &mut (impl Read + AsFd)) -> String {
    let (mut all, mut chunk) = (Vec::new(), [0; 4096]);
    while is_readable(&*stream) {
        let Ok(length @ 1..) = stream.read(&mut chunk) else {
            break;
        };
        all.extend(&chunk[..length]);
    }
    String::from_utf8_lossy(&all).into_owned()
}

/// The owner, mode and access control list of everything in a tree.
pub fn attributes(top: impl AsRef<Path>) -> BTreeMap<PathBuf, String> {
    let top = top.as_ref();
    let Ok(about) = top.symlink_metadata() else {
        return BTreeMap::new();
    };
    let entry = format!(
        "{}:{} {:o} {:?}",
        about.uid(),
        about.gid(),
        about.mode(),
        sys::access_list(top)
    );
    let mut all = BTreeMap::from([(top.to_owned(), entry)]);
    if about.is_dir() {
        all.extend(
            top.read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .flat_map(|entry| attributes(entry.path())),
        );
    }
    all
}

/// The state of a world before any run, to which it must return.
pub struct Tidy<'w> {
    world: &'w World,
    temporary: Vec<String>,
}

impl<'w> Tidy<'w> {
    pub fn new(world: &'w World) -> Self {
        Self {
            world,
            temporary: temporary_files(world),
        }
    }

    /// Processes, temporary files, and files in the work directory that are not simply the caller's.
    fn litter(&self) -> Vec<String> {
        let w = self.world;
        let mut litter: Vec<String> = w
            .processes()
            .iter()
            .map(|process| format!("{process:?}"))
            .collect();
        litter.extend(
            temporary_files(w)
                .into_iter()
                .filter(|path| !self.temporary.contains(path)),
        );
        let is_callers =
            |about: &str| about.starts_with(&format!("{0}:{0} ", w.uid)) && about.ends_with("[]");
        litter.extend(
            attributes(WORK)
                .iter()
                .filter(|(_, about)| !is_callers(about))
                .map(|entry| format!("{entry:?}")),
        );
        litter
    }

    #[track_caller]
    pub fn check(&self) {
        let litter = self.litter();
        assert!(
            litter.is_empty(),
            "{} left behind: {:#?}",
            litter.len(),
            &litter[..litter.len().min(8)]
        );
    }

    /// For when `runner` was killed, and so cannot be waited for.
    #[track_caller]
    pub fn check_soon(&self) {
        wait_until("all processes are gone", || {
            self.world.processes().is_empty()
        });
        self.check();
    }
}

fn temporary_files(w: &World) -> Vec<String> {
    let folders = ["/", "/tmp", "/var/tmp", "/dev/shm", "/run", w.home];
    folders
        .iter()
        .flat_map(|folder| {
            w.list(folder)
                .into_iter()
                .map(move |name| format!("{folder}/{name}"))
        })
        .collect()
}

/// Another process of the caller's, with a secret in its environment and one in its memory.
pub struct Bystander {
    pub pid: i32,
    pub secret_address: String,
    process: Running,
    answers: BufReader<ChildStdout>,
}

impl Bystander {
    pub fn start(w: &World) -> Self {
        // Use up the low ids, which mean other processes inside a new PID namespace.
        while std::thread::spawn(nix::unistd::gettid)
            .join()
            .unwrap()
            .as_raw()
            < 50
        {}
        let mut process = w
            .call(&["probe", "bystander"])
            .env("TOKEN", "SECRET")
            .stdin(Stdio::piped())
            .spawn();
        let mut answers = BufReader::new(process.child.stdout.take().unwrap());
        let mut address = String::new();
        answers.read_line(&mut address).unwrap();
        Self {
            pid: process.pid(),
            secret_address: address.trim().into(),
            process,
            answers,
        }
    }

    pub fn is_unharmed(&mut self) -> bool {
        let asked = self
            .process
            .child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(b"\n")
            .is_ok();
        asked && self.answers.read_line(&mut String::new()).unwrap() > 0
    }
}
