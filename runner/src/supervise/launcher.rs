//! Lets an MPI rank talk to its launcher, and do no more than that.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::plan::environment::{Variables, number};
use crate::sys;

/// How both versions of PMI ask for a new program, which SLURM would start outside the sandbox.
const SPAWN_REQUESTS: [&[u8]; 3] = [b"cmd=spawn", b"mcmd=", b"cmd=mcmd"];
const LONGEST_REQUEST: usize = 9;

/// Stands between the command and the socket that `$PMI_FD` names.
pub struct Launcher {
    /// Where the command expects the socket. One end of `rank` is there now.
    pub number: RawFd,
    socket: File,
    rank: UnixStream,
}

impl Launcher {
    pub fn intercept(variables: &Variables) -> io::Result<Option<Self>> {
        let Some(number) = number(variables, "PMI_FD").map(|number| number as RawFd) else {
            return Ok(None);
        };
        let (rank, commands_end) = UnixStream::pair()?;
        let socket = sys::files::swap_inherited(number, commands_end.as_fd())?;
        Ok(socket.map(|socket| Self {
            number,
            socket: socket.into(),
            rank,
        }))
    }

    /// Relays on two threads. The function that it returns waits a moment for the rank's last words.
    pub fn relay(self) -> io::Result<impl FnOnce()> {
        let (mut answers, mut to_rank, control) = (
            self.socket.try_clone()?,
            self.rank.try_clone()?,
            self.rank.try_clone()?,
        );
        let (relaying, relayed) = mpsc::channel::<()>();
        thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut answers, &mut to_rank);
            to_rank.shutdown(Shutdown::Write)
        })?;
        thread::Builder::new().spawn(move || {
            let _ = relay_until_spawn(&self.rank, &self.socket);
            let _ = self.rank.shutdown(Shutdown::Both);
            drop(relaying);
        })?;
        Ok(move || {
            let _ = control.shutdown(Shutdown::Read);
            let _ = relayed.recv_timeout(Duration::from_secs(1));
        })
    }
}

fn relay_until_spawn(mut rank: impl Read, mut launcher: impl Write) -> io::Result<()> {
    let (mut buffer, mut recent) = ([0; 4096], Vec::new());
    while let length @ 1.. = rank.read(&mut buffer)? {
        recent.drain(..recent.len().saturating_sub(LONGEST_REQUEST));
        recent.extend(buffer[..length].to_ascii_lowercase());
        if SPAWN_REQUESTS.iter().any(|request| {
            recent
                .windows(request.len())
                .any(|window| window == *request)
        }) {
            break;
        }
        launcher.write_all(&buffer[..length])?;
    }
    Ok(())
}

/// Open MPI tells the ranks on a node apart by process id, and in namespaces of their own all would be 2.
pub fn use_up_process_ids(variables: &Variables) -> nix::Result<()> {
    const IDS_PER_RANK: u32 = 32;
    let rank = ["SLURM_LOCALID", "PMIX_RANK", "PMI_RANK"]
        .iter()
        .find_map(|name| number(variables, name))
        .unwrap_or(0);
    (0..rank % 512 * IDS_PER_RANK)
        .try_for_each(|_| sys::process::reap(Some(sys::process::spawn(|| 0)?), true).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spawn_request_never_arrives_whole_however_it_is_split() {
        for request in ["mcmd=spawn\n", "21    cmd=spawn;ncmds=1;", "cmd=mcmd\n"] {
            for split in 0..request.len() {
                let (first, second) = request.as_bytes().split_at(split);
                let mut arrived = Vec::new();
                relay_until_spawn(b"cmd=init\n".chain(first).chain(second), &mut arrived).unwrap();
                let arrived = String::from_utf8(arrived).unwrap();
                assert!(
                    arrived.starts_with("cmd=init\n")
                        && !arrived.contains("spawn")
                        && !arrived.contains("mcmd\n"),
                    "{arrived}"
                );
            }
        }
    }
}
