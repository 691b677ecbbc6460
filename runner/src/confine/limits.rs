//! Resource limits. The supervisor enforces and names the limits; these hold between its samples.

use std::fs;

use nix::sys::prctl;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use nix::unistd::Pid;
use runner::{Request, Size};

use crate::failure::{Result, Step, refuse};
use crate::host::account::Kind;

/// Room for what the caller's other runs may start meanwhile.
const SLACK_FOR_SHARED_UID: u64 = 1024;
/// Containers may inherit a billion, and valgrind and others allocate for each.
const MOST_OPEN_FILES: u64 = 16_384;

/// Limits this process, and so all that it starts.
pub fn apply(request: &Request, kind: Kind) -> Result<()> {
    // The files in /proc of a process that cannot be traced are root's.
    prctl::set_dumpable(true).step("reach its own files in /proc")?;
    offer_to_oom_killer(Pid::this());
    prctl::set_dumpable(false).step("forbid tracing")?;
    request.stack.map(set_stack).transpose()?;
    if let Some(mask) = request.umask {
        umask(Mode::from_bits_truncate(mask));
    }
    set_ceilings(request, kind).step("set resource limits")
}

/// When the machine runs out of memory, the kernel should end the command and not its grader. It keeps a process from
/// undoing this only if the writer had CAP_SYS_RESOURCE, so the supervisor repeats it at each sample.
pub fn offer_to_oom_killer(process: Pid) {
    let _ = fs::write(format!("/proc/{process}/oom_score_adj"), "1000");
}

/// Only the soft limit, which the command may raise.
fn set_stack(size: Size) -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_STACK).step("read the stack limit")?;
    let soft = size.0.unwrap_or(RLIM_INFINITY);
    if soft > hard {
        refuse!(
            "The stack that was asked for ({}) is more than the caller's hard limit of {}. Ask for less, or raise that limit (ulimit -Hs, \
             or docker run --ulimit stack=-1).",
            size.0.map_or("unlimited".into(), |_| size.to_string()),
            Size(Some(hard))
        );
    }
    setrlimit(Resource::RLIMIT_STACK, soft, hard).step("set the stack size")
}

fn set_ceilings(request: &Request, kind: Kind) -> nix::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(
        Resource::RLIMIT_NOFILE,
        soft.min(MOST_OPEN_FILES),
        hard.min(MOST_OPEN_FILES),
    )?;
    // One more than allowed, so that the supervisor can see the limit being passed.
    let own = u64::from(request.max_processes) + 1;
    // The kernel counts all of a uid's threads. The whole host's count is a bound on those, and is quick to get.
    let others = if kind == Kind::Random {
        0
    } else {
        threads_on_host().unwrap_or(1 << 16) + SLACK_FOR_SHARED_UID
    };
    lower(Resource::RLIMIT_NPROC, Some(own + others))?;
    lower(Resource::RLIMIT_FSIZE, request.max_file_size.0)?;
    lower(
        Resource::RLIMIT_CPU,
        request.cpu.0.map(|time| time.as_secs() + 2),
    )?;
    // Unlike 0, a limit of 1 also keeps the kernel from piping the dump to a crash reporter.
    lower(Resource::RLIMIT_CORE, Some(1))
}

fn threads_on_host() -> Option<u64> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?
        .1
        .split(' ')
        .next()?
        .parse()
        .ok()
        .filter(|threads| *threads > 0)
}

/// Sets both the soft and the hard limit, and never above the caller's hard one.
fn lower(resource: Resource, limit: Option<u64>) -> nix::Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    let limit = limit.min(getrlimit(resource)?.1);
    setrlimit(resource, limit, limit)
}
