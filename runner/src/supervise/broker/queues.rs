//! POSIX message queues, where Landlock would deny them all or the caller's would be within reach.
//!
//! The kernel knows the run's queues by no name. So they meet no other run's, and they end with the supervisor.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::{Answer, Call};
use crate::node::Node;
use crate::sys;

/// The kernel's own default for a whole machine.
const MOST_QUEUES: usize = 256;

#[derive(Default)]
pub struct Queues(RefCell<BTreeMap<CString, Node>>);

impl Queues {
    pub(super) fn open(&self, call: &Call) -> nix::Result<Answer> {
        let (name, flags) = (call.path(0)?, OFlag::from_bits_truncate(call.int(1)));
        let mut queues = self.0.borrow_mut();
        match queues.contains_key(&name) {
            true if flags.contains(OFlag::O_CREAT | OFlag::O_EXCL) => return Err(Errno::EEXIST),
            true => (),
            false if name.is_empty() || !flags.contains(OFlag::O_CREAT) => {
                return Err(Errno::ENOENT);
            }
            false if name.as_bytes().contains(&b'/') => return Err(Errno::EACCES),
            false if queues.len() >= MOST_QUEUES => return Err(Errno::ENOSPC),
            false => {
                _ = queues.insert(name.clone(), Node::new(sys::ipc::new_queue(shape(call)?)?)?)
            }
        }
        let kept = flags & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK) | OFlag::O_CLOEXEC;
        let queue = open(&queues[&name].handle(), kept, Mode::empty())?;
        let number =
            sys::seccomp::give_descriptor(&call.broker.listener, call.id, queue.as_fd(), true)?;
        Ok(Answer::Return(number.into()))
    }

    pub(super) fn unlink(&self, call: &Call) -> nix::Result<Answer> {
        self.0
            .borrow_mut()
            .remove(&call.path(0)?)
            .map(|_| Answer::Return(0))
            .ok_or(Errno::ENOENT)
    }
}

/// The number of messages and their size, which are the second and third `long` of a `mq_attr`.
fn shape(call: &Call) -> nix::Result<Option<[i64; 2]>> {
    if call.arguments[3] == 0 {
        return Ok(None);
    }
    let bytes = call.bytes(3, 24)?;
    let long = |index: usize| match call.is_32_bit {
        true => i32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
        false => i64::from_ne_bytes(bytes.as_chunks().0[index]),
    };
    Ok(Some([long(1), long(2)]))
}
