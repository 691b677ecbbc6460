//! Runs a program outside the sandbox: staff's commands, git, SLURM's tools and `grader`'s own workers.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use super::interrupt;
use crate::support::files::in_memory;

/// Between SIGTERM and SIGKILL: git removes its lock files, `runner` tears its run down, and `srun` ends its job.
const GRACE: Duration = Duration::from_secs(3);
/// The most that [`Program::output`] returns of each stream.
const MOST_OUTPUT: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished(ExitStatus),
    TimedOut,
    Cancelled,
}

impl Ending {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Finished(status) if status.success())
    }
}

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// It gets a process group of its own, which is ended at the timeout, at an interrupt, and when `grader` is killed.
pub struct Program {
    command: Command,
    timeout: Duration,
    heeds_interrupts: bool,
    ends_with_us: bool,
}

impl Program {
    /// With no input, and no time limit.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).process_group(0);
        Self {
            command,
            timeout: Duration::MAX,
            heeds_interrupts: true,
            ends_with_us: true,
        }
    }

    /// `grader` itself, by a path that still works after an upgrade has replaced the file.
    pub fn grader() -> Self {
        Self::new("/proc/self/exe").with(|command| command.arg0("grader"))
    }

    fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.with(|command| command.args(args))
    }

    pub fn envs(
        self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.with(|command| command.envs(variables))
    }

    /// Leaves out the variables of `grader`'s own for which `is_unwanted` holds, given the name and the value.
    pub fn without(self, is_unwanted: impl Fn(&str, &str) -> bool) -> Self {
        let unwanted = |(name, value): &(OsString, OsString)| {
            is_unwanted(&name.to_string_lossy(), &value.to_string_lossy())
        };
        self.with(|command| {
            std::env::vars_os()
                .filter(unwanted)
                .fold(command, |all, (name, _)| all.env_remove(name))
        })
    }

    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        self.with(|command| command.current_dir(dir))
    }

    pub fn stdin(self, stdin: impl Into<Stdio>) -> Self {
        self.with(|command| command.stdin(stdin))
    }

    /// Nothing reads a pipe here, so one needs a [`Collector`](super::collect::Collector).
    pub fn streams(self, stdout: impl Into<Stdio>, stderr: impl Into<Stdio>) -> Self {
        self.with(|command| command.stdout(stdout).stderr(stderr))
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// An interrupt waits for it to finish.
    pub fn uninterrupted(self) -> Self {
        Self {
            heeds_interrupts: false,
            ..self
        }
    }

    /// Nothing ends it, for a short call that must not be left half done.
    pub fn to_its_end(self) -> Self {
        Self {
            ends_with_us: false,
            ..self.uninterrupted()
        }
    }

    pub fn run(self) -> io::Result<Ending> {
        self.run_until(|| false)
    }

    /// Also cancels it once `is_enough`.
    pub fn run_until(mut self, is_enough: impl Fn() -> bool) -> io::Result<Ending> {
        let began = Instant::now();
        let mut child = self.command.spawn()?;
        // It holds the writing ends of any pipes.
        drop(self.command);
        let guard = self.ends_with_us.then(|| Guard::join(&child)).flatten();
        let ending = loop {
            let left = self.timeout.saturating_sub(began.elapsed());
            if let Some(status) = child.wait_timeout(left.min(interrupt::CHECK))? {
                return Ok(Ending::Finished(status));
            } else if self.heeds_interrupts && interrupt::requested() || is_enough() {
                break Ending::Cancelled;
            } else if left.is_zero() {
                break Ending::TimedOut;
            }
        };
        drop(guard);
        end_group(&mut child)?;
        Ok(ending)
    }

    /// Its streams go to files, because a child that it leaves behind could hold a pipe open.
    pub fn output(self) -> io::Result<Output> {
        let files = [in_memory(&[])?, in_memory(&[])?];
        let is_flooded = || {
            files
                .iter()
                .any(|file| file.metadata().is_ok_and(|it| it.len() > MOST_OUTPUT))
        };
        let ending = self
            .streams(files[0].try_clone()?, files[1].try_clone()?)
            .run_until(is_flooded)?;
        let read = |mut file: &File| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.take(MOST_OUTPUT).read_to_end(&mut bytes))
                .map(|_| bytes)
        };
        Ok(Output {
            ending,
            stdout: read(&files[0])?,
            stderr: read(&files[1])?,
        })
    }
}

/// A shell in a program's process group, which ends that group when its input closes, as it does if `grader` is killed.
struct Guard(Child);

impl Guard {
    fn join(leader: &Child) -> Option<Self> {
        let script = format!(
            "read _; trap '' TERM; kill -TERM 0; sleep {}; kill -KILL 0",
            GRACE.as_secs()
        );
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &script])
            .env_clear()
            .process_group(leader.id().cast_signed());
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
            .map(Self)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn end_group(leader: &mut Child) -> io::Result<()> {
    let group = Pid::from_raw(leader.id().cast_signed());
    // Either signal fails if the group has emptied meanwhile, which is what we want.
    let _ = killpg(group, Signal::SIGTERM);
    let deadline = Instant::now() + GRACE;
    leader.wait_timeout(GRACE)?;
    // A shell ends at once, while its children are still at it.
    while killpg(group, None).is_ok() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = killpg(group, Signal::SIGKILL);
    leader.kill()?;
    leader.wait().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output_of(script: &str, timeout: Duration) -> (Ending, String) {
        let (reader, writer) = io::pipe().unwrap();
        let ending = Program::new("sh")
            .args(["-c", script])
            .streams(writer, Stdio::null())
            .timeout(timeout)
            .run();
        (ending.unwrap(), io::read_to_string(reader).unwrap())
    }

    #[test]
    fn a_timeout_ends_the_children_too() {
        let ended = output_of(
            "sleep 30 && echo survived & wait",
            Duration::from_millis(200),
        );
        assert_eq!(ended, (Ending::TimedOut, String::new()));
    }

    #[test]
    fn a_child_may_tidy_up_after_its_shell_has_ended() {
        let script = "(trap 'sleep 0.1; echo tidy; exit' TERM; sleep 30 & wait) & wait";
        assert_eq!(output_of(script, Duration::from_secs(1)).1, "tidy\n");
    }

    #[test]
    fn a_program_can_be_cancelled() {
        assert_eq!(
            Program::new("sleep")
                .args(["30"])
                .run_until(|| true)
                .unwrap(),
            Ending::Cancelled
        );
    }
}
