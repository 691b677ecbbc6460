//! Keeps the command to the System V objects that it made itself.

use std::cell::RefCell;
use std::collections::BTreeSet;

use nix::errno::Errno;

use super::{Answer, Call};
use crate::sys::ipc::{self, Kind};

#[derive(Default)]
pub struct Objects(RefCell<BTreeSet<(Kind, i32)>>);

impl Objects {
    pub(super) fn get(&self, call: &Call) -> nix::Result<Answer> {
        let (key, size) = (call.int(0), call.arguments[1] as usize);
        let (kind, flags) = match call.number {
            libc::SYS_shmget => (Kind::Memory, call.int(2)),
            libc::SYS_semget => (Kind::Semaphores, call.int(2)),
            _ => (Kind::Queue, call.int(1)),
        };
        let mut own = self.0.borrow_mut();
        if key != libc::IPC_PRIVATE
            && ipc::get(kind, key, 0, 0).is_ok_and(|id| !own.contains(&(kind, id)))
        {
            return Err(Errno::EACCES);
        }
        let id = ipc::get(kind, key, size, flags)?;
        own.insert((kind, id));
        Ok(Answer::Return(id.into()))
    }

    pub(super) fn only_own(&self, kind: Kind, call: &Call) -> nix::Result<Answer> {
        if self.includes(kind, call.int(0)) {
            Ok(Answer::Proceed)
        } else {
            Err(Errno::EINVAL)
        }
    }

    pub fn includes(&self, kind: Kind, id: i32) -> bool {
        self.0.borrow().contains(&(kind, id))
    }

    pub fn remove_all(&self) {
        for (kind, id) in self.0.take() {
            let _ = ipc::remove(kind, id);
        }
    }
}
