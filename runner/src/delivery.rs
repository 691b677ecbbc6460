//! Gets the report to the caller.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, renameat};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::Mode;
use nix::unistd::{AccessFlags, UnlinkatFlags, access, unlinkat};
use runner::{Report, Request, Status};

use crate::failure::{Failure, Result, Step};
use crate::node::Node;
use crate::{FAILED, sys};

/// A report, with the exit status that goes with it.
pub struct Outcome {
    pub report: Report,
    pub exit_status: u8,
}

impl From<Failure> for Outcome {
    fn from(Failure(message): Failure) -> Self {
        Self {
            report: Report::new(Status::SandboxError, message),
            exit_status: FAILED,
        }
    }
}

pub enum Destination {
    Stdout,
    /// A device or a pipe, such as `/dev/stderr`, which must not be replaced.
    Stream(File),
    /// The directory is held from before the run, because the command may be able to move it.
    File {
        path: PathBuf,
        directory: Node,
    },
}

impl Destination {
    pub fn open(request: &Request) -> Result<Self> {
        let Some(pattern) = &request.report else {
            return Ok(Self::Stdout);
        };
        let path = with_task_number(pattern);
        let open = || {
            let is_special =
                fs::symlink_metadata(&path).is_ok_and(|it| !it.is_file() && !it.is_symlink());
            if is_special
                || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
                    .iter()
                    .any(|stream| path.starts_with(stream))
            {
                return File::options().append(true).open(&path).map(Self::Stream);
            }
            let path = std::path::absolute(&path)?;
            access(parent(&path), AccessFlags::W_OK)?;
            Ok(Self::File {
                directory: Node::open_at(AT_FDCWD, parent(&path), true)?,
                path,
            })
        };
        open().step(format_args!("use {} for --report", path.display()))
    }

    /// Returns runner's exit status.
    pub fn deliver(&self, request: &Request, outcome: &Outcome) -> u8 {
        let report = &outcome.report;
        let written = match self {
            Self::Stdout if request.passthrough => Ok(()),
            Self::Stdout => write_line(io::stdout().as_fd(), report),
            Self::Stream(file) => write_line(file.as_fd(), report),
            Self::File { path, directory } => replace(path, directory, report),
        };
        let is_on_path = !request.command[0].as_bytes().contains(&b'/');
        if report.status == Status::SandboxError
            || report.status == Status::StartFailed && is_on_path
        {
            record_fault(&report.message);
        }
        if request.passthrough {
            report
                .warnings
                .iter()
                .for_each(|warning| tell(format_args!("warning: {warning}")));
            if report.status != Status::Exited {
                tell(&report.message);
            }
        }
        if let Err(cause) = &written {
            tell(format_args!("the report could not be written: {cause}"));
        }
        match (written.is_ok(), report.status) {
            (true, Status::Exited) => outcome.exit_status,
            (true, _) => request.abnormal_exit.unwrap_or(outcome.exit_status),
            (false, _) => request.abnormal_exit.unwrap_or(FAILED),
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn with_task_number(pattern: &Path) -> PathBuf {
    let task = std::env::var("SLURM_PROCID")
        .ok()
        .and_then(|number| number.parse().ok())
        .unwrap_or(0u32)
        .to_string();
    let mut pieces = pattern.as_os_str().as_bytes().split(|byte| *byte == b'%');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (start, rest) = piece
            .strip_prefix(b"t")
            .map_or(("%", piece), |rest| (&task, rest));
        path.extend(start.bytes().chain(rest.iter().copied()));
    }
    OsString::from_vec(path).into()
}

fn replace(path: &Path, directory: &Node, report: &Report) -> io::Result<()> {
    if Node::open_at(AT_FDCWD, parent(path), true)?.id() != directory.id() {
        return Err(io::Error::other(format!(
            "{} was replaced during the run",
            parent(path).display()
        )));
    }
    let draft = format!(".runner-report-{:016x}", sys::random()?);
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
    let file = openat(
        &directory.fd,
        &*draft,
        flags,
        Mode::from_bits_truncate(0o666),
    )?;
    let rename = || {
        Ok(renameat(
            &directory.fd,
            &*draft,
            &directory.fd,
            path.file_name().unwrap_or_default(),
        )?)
    };
    write_line(file.as_fd(), report)
        .and_then(|()| rename())
        .inspect_err(|_| _ = unlinkat(&directory.fd, &*draft, UnlinkatFlags::NoRemoveDir))
}

fn write_line(fd: BorrowedFd, report: &Report) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(64 << 10, Patient(fd));
    serde_json::to_writer(&mut writer, report)?;
    writer.write_all(b"\n")?;
    writer.flush()
}

/// Names in it may be a student's, so nothing in it can steer a terminal.
fn one_line(message: impl Display) -> String {
    format!("runner: {message}").replace(char::is_control, "?") + "\n"
}

pub fn tell(message: impl Display) {
    let _ = Patient(io::stderr().as_fd()).write_all(one_line(message).as_bytes());
}

/// For a harness that sees only exit statuses, which a command can imitate.
pub fn record_fault(message: impl Display) {
    let Some(path) = std::env::var_os(runner::FAULT_FILE_VARIABLE) else {
        return;
    };
    let file = File::options()
        .append(true)
        .create(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path);
    let _ = file.and_then(|mut file| file.write_all(one_line(message).as_bytes()));
}

/// Waits for room, even where the caller made its descriptor non-blocking.
pub struct Patient<'a>(pub BorrowedFd<'a>);

impl Write for Patient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match nix::unistd::write(self.0, bytes) {
                Err(Errno::EAGAIN) => {
                    _ = poll(
                        &mut [PollFd::new(self.0, PollFlags::POLLOUT)],
                        PollTimeout::NONE,
                    )
                }
                result => return Ok(result?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
