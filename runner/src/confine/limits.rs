//! Resource limits. The supervisor enforces and names the limits; these hold between its samples.

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use runner::Request;

use crate::host::account::Kind;
use crate::procfs;

/// Room for what the caller's other runs may start meanwhile.
const SLACK_FOR_SHARED_UID: u64 = 1024;

pub fn apply(request: &Request, kind: Kind) -> nix::Result<()> {
    // One more than allowed, so that the supervisor can see the limit being passed.
    let own = u64::from(request.max_processes) + 1;
    // The kernel counts all of a uid's threads. The whole host's count is a bound on those, and is quick to get.
    let others = if kind == Kind::Random { 0 } else { threads_on_host().unwrap_or(1 << 16) + SLACK_FOR_SHARED_UID };
    lower(Resource::RLIMIT_NPROC, Some(own + others))?;
    lower(Resource::RLIMIT_FSIZE, request.max_file_size.0)?;
    lower(Resource::RLIMIT_CPU, request.cpu.0.map(|time| time.as_secs() + 2))?;
    // Unlike 0, a limit of 1 also keeps the kernel from piping the dump to a crash reporter.
    lower(Resource::RLIMIT_CORE, Some(1))
}

fn threads_on_host() -> Option<u64> {
    let load = procfs::read("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok().filter(|threads| *threads > 0)
}

/// Sets both the soft and the hard limit, and never above the caller's hard one.
fn lower(resource: Resource, limit: Option<u64>) -> nix::Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    let limit = limit.min(getrlimit(resource)?.1);
    setrlimit(resource, limit, limit)
}
