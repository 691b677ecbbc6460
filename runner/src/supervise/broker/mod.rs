//! Answers the calls that seccomp hands over, on hosts where the command's uid also owns things outside the run.
//!
//! A call may go on only if all that was checked is in its registers. What lies in memory or behind a descriptor
//! can change after the check, so there the supervisor does the work itself, on what it checked.

mod files;
mod ipc;
mod processes;
mod queues;
mod sockets;

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use libc::*;
use nix::errno::Errno;
use nix::unistd::Pid;

use crate::confine::identity::with_file_rights;
use crate::confine::seccomp::abi;
use crate::objects::Object;
use crate::plan::{Plan, Situation};
use crate::sys;

enum Answer {
    Proceed,
    Return(i64),
    /// A thread will answer.
    Later,
}

pub struct Broker<'a> {
    listener: Arc<OwnedFd>,
    situation: &'a Situation<'a>,
    plan: &'a Plan,
    objects: ipc::Objects,
    queues: queues::Queues,
    was_locked_out: Cell<bool>,
}

struct Call<'a> {
    broker: &'a Broker<'a>,
    id: u64,
    thread: Pid,
    number: c_long,
    arguments: [u64; 6],
    is_32_bit: bool,
}

impl<'a> Broker<'a> {
    pub fn new(listener: OwnedFd, situation: &'a Situation, plan: &'a Plan) -> Self {
        Self {
            listener: listener.into(),
            situation,
            plan,
            objects: ipc::Objects::default(),
            queues: queues::Queues::default(),
            was_locked_out: Cell::new(false),
        }
    }

    pub fn listener(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub fn has_made(&self, object: &Object) -> bool {
        self.objects.includes(object.kind, object.id)
    }

    pub fn serve(&self) {
        let Ok(seccomp_notif { id, pid, data, .. }) = sys::seccomp::receive(&self.listener) else {
            return;
        };
        let arguments = data.args.map(|argument| {
            if data.arch == abi::I386 {
                argument & u64::from(u32::MAX)
            } else {
                argument
            }
        });
        let call = Call {
            broker: self,
            id,
            thread: Pid::from_raw(pid as i32),
            number: abi::to_native(data.arch, data.nr),
            arguments,
            is_32_bit: data.arch == abi::I386,
        };
        #[allow(non_upper_case_globals)]
        let answer = match call.number {
            SYS_kill => processes::kill(&call),
            SYS_tkill
            | SYS_tgkill
            | SYS_rt_sigqueueinfo
            | SYS_rt_tgsigqueueinfo
            | SYS_prlimit64 => processes::only_own(call.int(0)),
            SYS_sched_setaffinity
            | SYS_sched_setscheduler
            | SYS_sched_setparam
            | SYS_sched_setattr => processes::only_own(call.int(0)),
            SYS_setpriority | SYS_ioprio_set => processes::only_own(call.int(1)),
            SYS_fcntl => processes::only_own_or_group(call.int(2)),
            SYS_shmget | SYS_semget | SYS_msgget => self.objects.get(&call),
            SYS_shmat | SYS_shmctl => self.objects.only_own(sys::ipc::Kind::Memory, &call),
            SYS_semop | SYS_semtimedop | SYS_semctl => {
                self.objects.only_own(sys::ipc::Kind::Semaphores, &call)
            }
            SYS_msgsnd | SYS_msgrcv | SYS_msgctl => {
                self.objects.only_own(sys::ipc::Kind::Queue, &call)
            }
            SYS_mq_open => self.queues.open(&call),
            SYS_mq_unlink => self.queues.unlink(&call),
            SYS_connect => sockets::connect(&call),
            SYS_socketpair => sockets::datagram_pair(&call),
            _ => with_file_rights(&self.situation.identity, || files::change(&call)),
        };
        respond(&self.listener, id, answer);
    }

    /// Removes what the run left in the kernel, and returns a warning if calls failed that should not have.
    pub fn finish(self) -> Option<String> {
        self.objects.remove_all();
        self.was_locked_out.get().then(|| {
            "runner could not look into a process of the command, so a call such as chmod or connect failed. If the program did \
             not make itself untraceable, ask the administrator for kernel.yama.ptrace_scope=1, or for user namespaces."
                .into()
        })
    }
}

fn respond(listener: &OwnedFd, id: u64, answer: nix::Result<Answer>) {
    let (val, error, flags) = match answer {
        Ok(Answer::Later) => return,
        Ok(Answer::Proceed) => (0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Ok(Answer::Return(value)) => (value, 0, 0),
        Err(errno) => (0, -(errno as i32), 0),
    };
    let _ = sys::seccomp::respond(
        listener,
        seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        },
    );
}

impl Call<'_> {
    fn int(&self, argument: usize) -> i32 {
        self.arguments[argument] as i32
    }

    fn memory(&self) -> nix::Result<File> {
        let open = || {
            File::options()
                .read(true)
                .write(true)
                .open(format!("/proc/{}/mem", self.thread))
        };
        let memory = with_file_rights(&self.broker.situation.identity, open);
        // If the call still waits, the id was still the caller's.
        if !sys::seccomp::is_waiting(&self.broker.listener, self.id) {
            return Err(Errno::ESRCH);
        }
        memory
            .inspect_err(|_| self.broker.was_locked_out.set(true))
            .map_err(|_| Errno::EPERM)
    }

    fn bytes(&self, argument: usize, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.memory()?
            .read_exact_at(&mut bytes, self.arguments[argument])
            .map_err(|_| Errno::EFAULT)?;
        Ok(bytes)
    }

    fn path(&self, argument: usize) -> nix::Result<CString> {
        let mut bytes = [0; PATH_MAX as usize];
        let length = self
            .memory()?
            .read_at(&mut bytes, self.arguments[argument])
            .map_err(|_| Errno::EFAULT)?;
        CStr::from_bytes_until_nul(&bytes[..length])
            .map(CString::from)
            .map_err(|_| Errno::ENAMETOOLONG)
    }
}
