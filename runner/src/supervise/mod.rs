//! The supervisor: plans the run, starts the command, watches it, and leaves nothing behind.

mod activity;
mod broker;
mod connections;
mod diagnosis;
mod hints;
mod input;
mod launcher;
mod output;
mod readers;
mod storage;
pub mod teardown;
mod typing;
mod usage;
mod verdict;
mod waiting;
mod watch;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, setsid};
use runner::Status;

use self::broker::Broker;
use self::connections::Connections;
use self::launcher::Launcher;
use self::output::Capture;
use self::storage::Storage;
use self::usage::Usage;
use self::verdict::Evidence;
use self::watch::{Ending, Watch, wait_for_cancellation};
use crate::confine::borrow::{Borrowed, Hindrance};
use crate::confine::{self, Descriptors, Start, mounts, scratch};
use crate::delivery::{Destination, Outcome};
use crate::failure::{Result, Step, refuse};
use crate::front::{CLEANED_UP, NO_NAMESPACES};
use crate::host::account::{Caller, Kind};
use crate::host::namespaces;
use crate::plan::{self, Plan, Situation};
use crate::{FAILED, sys};

const WAITED: &str = "This run first waited for another to end. Runs take turns where they could not be kept apart: under one \
    --user, or on a file system without access lists.";

pub struct Job<'a> {
    pub caller: Caller,
    pub destination: &'a Destination,
    /// Signals arrive here, and its end means that the front process was killed.
    pub front: UnixStream,
    pub reads_stdin: bool,
}

/// An outcome whose output is still to be forwarded, which may have to wait for the caller.
struct Run<'a> {
    outcome: Outcome,
    captures: Option<[Capture<'a>; 2]>,
}

impl From<Outcome> for Run<'_> {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            captures: None,
        }
    }
}

/// Exits with runner's exit status.
pub fn run(job: Job, mut situation: Situation, in_namespaces: bool) -> ! {
    let request = situation.request;
    // Only the front process cancels a run. Signals meant for the caller's group or terminal must not end this one.
    let _ = SigSet::all().thread_block();
    let _ = setsid();
    if in_namespaces {
        if namespaces::settle_in(&job.caller, !request.mpi).is_err() {
            let _ = (&job.front).write(&[NO_NAMESPACES]);
            sys::process::exit(FAILED);
        }
        situation.host.namespaces = true;
        situation.host.network_namespace =
            plan::wants_network_namespace(request, &situation.host) && namespaces::leave_network();
    }

    let (stdout, stderr) = (io::stdout(), io::stderr());
    let (plan, mut warnings) = (Plan::make(&situation), Vec::new());
    let run = plan.as_ref().map_err(Clone::clone).and_then(|plan| {
        borrow_and_run(
            &job,
            &situation,
            plan,
            [stdout.as_fd(), stderr.as_fd()],
            &mut warnings,
        )
    });
    let Run {
        mut outcome,
        captures,
    } = run.unwrap_or_else(|failure| Outcome::from(failure).into());
    outcome.report.warnings.extend(warnings);

    // From here on the caller can keep this process waiting, and there is no more reason to outlive the front.
    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
    if (&job.front).write(&[CLEANED_UP]).is_err() {
        sys::process::exit(FAILED);
    }
    if let Some(captures) = captures {
        [outcome.report.stdout, outcome.report.stderr] = captures.map(Capture::finish);
        typing::unify_line_ends(&mut outcome.report);
    }
    sys::process::exit(job.destination.deliver(request, &outcome))
}

type Streams<'a> = [std::os::fd::BorrowedFd<'a>; 2];

/// `warnings` are those about the caller's files, which count even if the run then fails.
fn borrow_and_run<'a>(
    job: &'a Job,
    situation: &'a Situation,
    plan: &'a Plan,
    callers: Streams<'a>,
    warnings: &mut Vec<String>,
) -> Result<Run<'a>> {
    let Situation { identity, host, .. } = situation;
    if !host.namespaces {
        become_subreaper()?;
    }
    let mut has_waited = false;
    let borrowed = loop {
        match (identity.kind != Kind::Caller)
            .then(|| Borrowed::take(situation, plan, warnings))
            .transpose()
        {
            Ok(borrowed) => break borrowed,
            Err(Hindrance::Failure(failure)) => return Err(failure),
            Err(Hindrance::AnotherRun) => {
                has_waited = true;
                if let Some(signal) = wait_for_cancellation(&job.front, Duration::from_millis(10)) {
                    return Ok(verdict::outcome(
                        Ending::Cancelled(signal),
                        situation.request,
                        &Evidence::default(),
                    )
                    .into());
                }
            }
        }
    };
    let prepared = if host.namespaces {
        mounts::build(plan, identity, &job.caller.passwd)
    } else {
        scratch::make(plan, identity)
    };
    let run = prepared.and_then(|()| start_and_watch(job, situation, plan, callers));

    if !host.namespaces {
        warnings.extend(
            scratch::remove(&plan.scratch)
                .err()
                .map(|failure| failure.0),
        );
    }
    warnings.extend(borrowed.into_iter().flat_map(Borrowed::give_back));
    let mut run = run?;
    let report = &mut run.outcome.report;
    report.isolation = plan.isolation.clone();
    report.warnings.extend(plan.warnings.iter().cloned());
    report.warnings.extend(has_waited.then(|| WAITED.into()));
    Ok(run)
}

/// Without a PID namespace, orphans come to a subreaper, and are found and killed by the ids in `/proc`.
fn become_subreaper() -> Result<()> {
    if std::fs::read_link("/proc/self").ok() != Some(Pid::this().to_string().into()) {
        refuse!(
            "/proc does not show this PID namespace, so the command's processes could not be found. Mount a new /proc in it."
        );
    }
    prctl::set_child_subreaper(true)
        .step("become a subreaper, without which a process could outlive the run (update the kernel or gVisor)")
}

fn start_and_watch<'a>(
    job: &'a Job,
    situation: &'a Situation,
    plan: &'a Plan,
    callers: Streams<'a>,
) -> Result<Run<'a>> {
    let Situation {
        request,
        identity,
        host,
        ..
    } = situation;
    let Connections {
        streams,
        sources: [stdout_source, stderr_source],
        relay,
        typist,
    } = Connections::open(request, identity, job.reads_stdin)?;
    let stdin_id = nix::sys::stat::fstat(&streams[0])
        .map(|it| (it.st_dev, it.st_ino))
        .step("read its standard input")?;
    let storage = Storage::new(situation, plan, stdin_id)
        .step("measure the places that the command can write to")?;
    let capture = |source, sink| Capture::new(source, sink, request).step("make a pipe");
    let captures = [
        capture(stdout_source, callers[0])?,
        capture(stderr_source, callers[1])?,
    ];
    let child_signals = SignalFd::with_flags(
        &Signal::SIGCHLD.into(),
        SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
    )
    .step("catch signals")?;

    let launcher = if request.mpi {
        Launcher::intercept(&situation.variables).step("reach the MPI launcher")?
    } else {
        None
    };
    if request.mpi && host.namespaces {
        launcher::use_up_process_ids(&situation.variables)
            .step("give the rank a process id of its own")?;
    }
    let descriptors = Descriptors {
        streams,
        launcher: launcher.as_ref().map(|it| it.number),
    };

    let started = Instant::now();
    let (command, listener) = match confine::start(situation, plan, descriptors)? {
        Start::Running { command, listener } => (command, listener),
        Start::Failed(errno) => {
            return diagnosis::failed_start(situation, plan, errno).map(Run::from);
        }
    };
    // From here to the teardown nothing may return early.
    let last_words = launcher.map(Launcher::relay).transpose();
    let broker = listener.map(|listener| Broker::new(listener, situation, plan));
    let usage = Usage::new(situation, storage, started);
    let mut watch = Watch {
        situation,
        front: &job.front,
        child_signals,
        command,
        broker,
        relay,
        typist,
        captures,
        usage,
    };
    let ending = watch.until_end();
    let wall = started.elapsed();
    let doing = matches!(ending, Ending::Limit(Status::Timeout))
        .then(|| activity::of_run(identity, stdin_id));

    let account = |child| watch.usage.add(&child);
    if host.namespaces {
        teardown::kill_namespace(account)
    } else {
        teardown::kill_descendants(&[], account)
    }?;
    last_words
        .step("relay for the MPI launcher")?
        .into_iter()
        .for_each(|wait| wait());
    watch.captures.iter_mut().for_each(Capture::drain);
    let ending = match ending {
        Ending::Finished(status) => {
            watch.usage.count_remains(watch.broker.as_ref());
            let cancelled =
                wait_for_cancellation(&job.front, grace(situation, status)).map(Ending::Cancelled);
            cancelled
                .or(watch.passed_limit().map(Ending::Limit))
                .unwrap_or(ending)
        }
        _ => ending,
    };

    let waiting = watch.usage.waiting.as_ref();
    let is_by_fair_timeout =
        doing.is_some() && request.timeout.0.is_none_or(|timeout| wall < timeout);
    if waiting.is_some_and(|it| is_by_fair_timeout && it.is_too_long())
        && waiting::is_machine_busy()
    {
        refuse!(
            "The machine is too busy to give the command a fair run: it waited for a core for more than ten times its \
             time limit. Run fewer things at a time, or give the container more CPU."
        );
    }

    let evidence = Evidence {
        doing,
        fair_timeout: request.fair_timeout.filter(|_| is_by_fair_timeout),
        disk: watch.usage.storage.excess,
        hoarded: watch.usage.held_memory > watch.usage.peak_memory / 2,
        seems_silent: !request.tty && !request.typed && watch.captures[0].is_empty(),
    };
    let mut outcome = verdict::outcome(ending, request, &evidence);
    let report = &mut outcome.report;
    let hint = hints::for_ending(situation, plan, report);
    report.message.extend(hint);
    report.waits = watch.typist.map(|typist| typist.waits);
    report.wall_ms = milliseconds(wall);
    report.waited_ms = waiting.map(|it| milliseconds(it.waited().min(wall)));
    report.cpu_ms = milliseconds(watch.usage.cpu());
    report.peak_memory_bytes = watch.usage.peak_memory;
    report
        .warnings
        .extend(watch.broker.and_then(Broker::finish));
    Ok(Run {
        outcome,
        captures: Some(watch.captures),
    })
}

/// SLURM may signal a step's deepest processes first, so the command can end a moment before the front is told.
/// Then the command died of SIGTERM, or this process has one waiting, or the SIGCONT that `scancel` sends ahead.
fn grace(situation: &Situation, status: std::process::ExitStatus) -> Duration {
    let was_terminated =
        status.signal() == Some(libc::SIGTERM) || status.code() == Some(128 + libc::SIGTERM);
    let is_forewarned = || {
        let waiting =
            SignalFd::with_flags(&(Signal::SIGCONT | Signal::SIGTERM), SfdFlags::SFD_NONBLOCK);
        matches!(
            waiting.and_then(|signals| signals.read_signal()),
            Ok(Some(_))
        )
    };
    let under_slurm = situation
        .variables
        .contains_key(std::ffi::OsStr::new("SLURM_JOB_ID"));
    Duration::from_secs((under_slurm && (was_terminated || is_forewarned())).into())
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
