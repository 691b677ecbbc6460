//! The command's standard input, which is never the caller's own descriptor: through that, the command could
//! change a hidden file or type into the caller's terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::poll::{PollFd, PollFlags};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::output::pipe;
use crate::host::account::Identity;

/// A larger file is relayed, and cannot be sought in.
const LARGEST_COPY: u64 = 64 << 20;
const PORTION: usize = 64 << 10;

pub struct Relay {
    source: File,
    sink: File,
    pending: Vec<u8>,
}

/// Returns the command's end, and a relay if it has to be fed.
pub fn open(identity: &Identity, reads_stdin: bool) -> io::Result<(OwnedFd, Option<Relay>)> {
    let source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let metadata = source.metadata()?;
    if metadata.is_file() && metadata.len() <= LARGEST_COPY {
        return Ok((sealed_copy(source)?, None));
    }
    let (reader, writer) = pipe(identity)?;
    super::output::set_nonblocking(&writer)?;
    Ok((
        reader,
        reads_stdin.then(|| Relay {
            source,
            sink: writer.into(),
            pending: Vec::new(),
        }),
    ))
}

fn sealed_copy(source: File) -> io::Result<OwnedFd> {
    let mut copy = File::from(memfd_create(
        c"stdin",
        MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING,
    )?);
    match io::copy(&mut source.take(LARGEST_COPY), &mut copy) {
        // It is open only for writing, as under nohup.
        Err(error) if error.raw_os_error() == Some(libc::EBADF) => (),
        copied => _ = copied?,
    }
    io::Seek::rewind(&mut copy)?;
    fcntl(
        &copy,
        FcntlArg::F_ADD_SEALS(
            SealFlag::F_SEAL_WRITE | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SHRINK,
        ),
    )?;
    Ok(copy.into())
}

impl Relay {
    pub fn interest(&self) -> PollFd<'_> {
        if self.pending.is_empty() {
            PollFd::new(self.source.as_fd(), PollFlags::POLLIN)
        } else {
            PollFd::new(self.sink.as_fd(), PollFlags::POLLOUT)
        }
    }

    /// Moves what is ready. Returns false once the input has ended or the command has closed it.
    pub fn serve(&mut self) -> bool {
        let is_passing = |error: io::Error| error.raw_os_error() == Some(Errno::EAGAIN as i32);
        if self.pending.is_empty() {
            self.pending.resize(PORTION, 0);
            let read = self.source.read(&mut self.pending);
            self.pending.truncate(*read.as_ref().unwrap_or(&0));
            if self.pending.is_empty() {
                return read.is_err_and(is_passing);
            }
        }
        self.sink
            .write(&self.pending)
            .map(|written| self.pending.drain(..written))
            .map_or_else(is_passing, |_| true)
    }
}
