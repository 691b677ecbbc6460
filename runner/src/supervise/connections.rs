//! What the command's standard streams are joined to.

use std::os::fd::OwnedFd;

use runner::Request;

use super::input::{self, Relay};
use super::output;
use super::typing::Typist;
use crate::failure::{Result, Step};
use crate::host::account::Identity;

pub struct Connections<'a> {
    /// The command's ends.
    pub streams: [OwnedFd; 3],
    /// Where its stdout and stderr are read.
    pub sources: [OwnedFd; 2],
    pub relay: Option<Relay>,
    pub typist: Option<Typist<'a>>,
}

impl<'a> Connections<'a> {
    pub fn open(request: &Request, identity: &'a Identity, reads_stdin: bool) -> Result<Self> {
        let (stderr_source, stderr) = output::pipe(identity).step("make a pipe")?;
        if request.typed {
            let (typist, screen, streams) = Typist::open(identity, reads_stdin)?;
            return Ok(Self {
                streams,
                sources: [screen, stderr_source],
                relay: None,
                typist: Some(typist),
            });
        }
        let (stdin, relay) = input::open(identity, reads_stdin).step("read its standard input")?;
        let (stdout_source, stdout) = if request.tty {
            output::terminal(identity).step("make a terminal for --tty")?
        } else {
            output::pipe(identity).step("make a pipe")?
        };
        Ok(Self {
            streams: [stdin, stdout, stderr],
            sources: [stdout_source, stderr_source],
            relay,
            typist: None,
        })
    }
}
