//! Starting a command in a world.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Done, Json};

/// A command that has not started yet. Unless told otherwise, it starts in the current directory, its input is empty
/// and its output is captured.
#[must_use]
pub struct Call {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Call {
    /// Wraps any command, in a world or not.
    pub fn new(mut command: Command) -> Self {
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self {
            command,
            input: None,
        }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Feeds it these bytes through a pipe.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self.stdin(Stdio::piped())
    }

    pub fn stdin(mut self, stream: impl Into<Stdio>) -> Self {
        self.command.stdin(stream);
        self
    }

    pub fn stdout(mut self, stream: impl Into<Stdio>) -> Self {
        self.command.stdout(stream);
        self
    }

    pub fn stderr(mut self, stream: impl Into<Stdio>) -> Self {
        self.command.stderr(stream);
        self
    }

    /// The underlying command, to start many times.
    pub fn command(self) -> Command {
        self.command
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let program = Path::new(self.command.get_program())
            .file_name()
            .unwrap_or_default();
        let words: Vec<_> = [program]
            .into_iter()
            .chain(self.command.get_args())
            .map(OsStr::to_string_lossy)
            .collect();
        let line = words.join(" ");
        let mut child = match self.command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start `{line}`: {error}"),
        };
        if let Some(input) = self.input {
            let mut pipe = child.stdin.take().unwrap();
            // A command need not read its input, so a broken pipe is no failure.
            thread::spawn(move || pipe.write_all(&input));
        }
        Running { child, line }
    }

    /// Runs it to its end, whatever its exit status.
    #[track_caller]
    pub fn run(self) -> Done {
        self.spawn().wait()
    }

    /// Runs it to its end, and checks that it exits with 0.
    #[track_caller]
    pub fn ok(self) -> Done {
        let done = self.run();
        assert!(done.code == 0, "failed: {done}");
        done
    }

    /// Runs it to its end, whatever its exit status, and parses its standard output.
    #[track_caller]
    pub fn json(self) -> Json {
        self.run().json()
    }
}

/// A command that has started. If nobody waits for it, it ends with its world.
pub struct Running {
    pub child: Child,
    line: String,
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Closes its input, and waits until it has ended and its output is closed.
    pub fn wait(self) -> Done {
        Done::new(self.line, self.child.wait_with_output().unwrap())
    }
}
