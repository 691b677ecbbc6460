//! Lets calls that name a process go on only if it is one of the run's.

use nix::errno::Errno;
use nix::unistd::Pid;

use super::{Answer, Call};
use crate::procfs::{self, Process};

pub fn kill(call: &Call) -> nix::Result<Answer> {
    match call.int(0) {
        -1 => Err(Errno::EPERM),
        target => only_own_or_group(target),
    }
}

/// A negative id is a process group's. One member decides, because no session has members both inside and outside.
pub fn only_own_or_group(id: i32) -> nix::Result<Answer> {
    if id > 0 {
        return only_own(id);
    }
    let is_own = procfs::descendants()
        .iter()
        .any(|process| process.group.as_raw() == id.wrapping_neg());
    if is_own {
        Ok(Answer::Proceed)
    } else {
        Err(Errno::ESRCH)
    }
}

pub fn only_own(id: i32) -> nix::Result<Answer> {
    // An ancestor that ends during the climb leaves its children to another, so the climb starts again.
    for _ in 0..100 {
        let mut process = Some(Process::read(Pid::from_raw(id)).ok_or(Errno::ESRCH)?);
        while let Some(Process { parent, .. }) = process {
            if parent == Pid::this() {
                return Ok(Answer::Proceed);
            } else if parent.as_raw() <= 1 {
                return Err(Errno::EPERM);
            }
            process = Process::read(parent);
        }
    }
    Err(Errno::EPERM)
}
