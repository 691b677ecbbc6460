//! Collects one of the command's output streams, and forwards it for `--passthrough`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags};
use nix::pty::{posix_openpt, unlockpt};
use nix::sys::termios::{OutputFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::{fchown, pipe2};
use runner::{Request, Stream};

use crate::delivery::Patient;
use crate::host::account::{Identity, Kind};
use crate::sys;

/// At most this much is read in one turn of the loop, or waits for a slow reader.
const PORTION: usize = 256 << 10;

/// A program that opens `/dev/stdout` needs to own what that leads to.
fn give(file: impl AsFd, identity: &Identity) -> nix::Result<()> {
    if identity.kind == Kind::Caller {
        Ok(())
    } else {
        fchown(file, Some(identity.uid), Some(identity.gid))
    }
}

pub fn pipe(identity: &Identity) -> nix::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = pipe2(OFlag::O_CLOEXEC)?;
    give(&reader, identity)?;
    Ok((reader, writer))
}

/// Like [`pipe`], with a terminal as the end to write to.
pub fn terminal(identity: &Identity) -> nix::Result<(OwnedFd, OwnedFd)> {
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    unlockpt(&master)?;
    let peer = sys::files::open_terminal_peer(&master)?;
    let mut settings = tcgetattr(&peer)?;
    settings.output_flags.remove(OutputFlags::OPOST);
    tcsetattr(&peer, SetArg::TCSANOW, &settings)?;
    give(&peer, identity)?;
    Ok((master.into(), peer))
}

pub fn set_nonblocking(file: impl AsFd) -> nix::Result<()> {
    fcntl(file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)
}

pub struct Capture<'a> {
    source: Option<File>,
    bytes: Vec<u8>,
    /// How many more bytes it may write.
    allowance: u64,
    pub overflowed: bool,
    sink: Option<BorrowedFd<'a>>,
    /// How many of `bytes` the sink has had.
    forwarded: usize,
    is_reported: bool,
}

impl<'a> Capture<'a> {
    pub fn new(source: OwnedFd, callers: BorrowedFd<'a>, request: &Request) -> nix::Result<Self> {
        set_nonblocking(&source)?;
        Ok(Self {
            source: Some(source.into()),
            bytes: Vec::new(),
            allowance: request.max_output.0.unwrap_or(u64::MAX),
            overflowed: false,
            sink: request.passthrough.then_some(callers),
            forwarded: 0,
            is_reported: !request.passthrough || request.report.is_some(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.sink.is_none()
    }

    /// How much the report would hold now.
    pub fn length(&self) -> usize {
        self.bytes.len()
    }

    fn backlog(&self) -> &[u8] {
        if self.sink.is_some() {
            &self.bytes[self.forwarded..]
        } else {
            &[]
        }
    }

    pub fn wants_to_read(&self) -> Option<PollFd<'_>> {
        self.source
            .as_ref()
            .filter(|_| self.backlog().len() < PORTION)
            .map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN))
    }

    pub fn wants_to_forward(&self) -> Option<PollFd<'_>> {
        self.sink
            .filter(|_| !self.backlog().is_empty())
            .map(|sink| PollFd::new(sink, PollFlags::POLLOUT))
    }

    /// Returns whether more may be waiting.
    pub fn read(&mut self) -> bool {
        let Some(source) = &self.source else {
            return false;
        };
        let (before, wanted) = (
            self.bytes.len(),
            self.allowance.saturating_add(1).min(PORTION as u64),
        );
        let result = source.take(wanted).read_to_end(&mut self.bytes);
        let read = (self.bytes.len() - before) as u64;
        if read > self.allowance {
            self.bytes.pop();
            self.overflowed = true;
        }
        self.allowance = self.allowance.saturating_sub(read);
        // A terminal ends with EIO. Past the limit the pipe stays open, so that SIGPIPE does not seem the cause.
        if read < wanted && !result.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            self.source = None;
        }
        read == wanted && !self.overflowed
    }

    /// The caller's descriptor may block, which would stop the clock. This much is sure to fit once it is ready.
    pub fn forward(&mut self) {
        let Some(sink) = self.sink else { return };
        match nix::unistd::write(
            sink,
            &self.backlog()[..self.backlog().len().min(libc::PIPE_BUF)],
        ) {
            Ok(written) => self.forwarded += written,
            Err(nix::Error::EAGAIN) => (),
            // The command now meets the broken pipe that it would have met without runner.
            Err(_) => (self.sink, self.source) = (None, None),
        }
        if !self.is_reported && self.forwarded >= PORTION {
            self.bytes.drain(..std::mem::take(&mut self.forwarded));
        }
    }

    /// Takes what is left, without waiting for a writer that may never close.
    pub fn drain(&mut self) {
        while !self.overflowed && self.read() {}
    }

    pub fn finish(self) -> Stream {
        if let Some(sink) = self.sink {
            let _ = Patient(sink).write_all(self.backlog());
        }
        Stream(self.bytes)
    }
}
