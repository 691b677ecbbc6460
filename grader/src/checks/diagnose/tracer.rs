//! The part that runs inside the sandbox: it starts the command, and writes down where it crashed or hung.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP};

use super::dumps;
use super::findings::{self, Crash, Fault, Findings, Process, Thread};
use super::frames::Frame;
use super::stack::{self, Mapping, Space};
use crate::process::threads::{self, Activity, Census};
use crate::process::trace::{self, Delivery, Event, Registers};

const CRASH_SIGNALS: [i32; 8] = [
    SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPIPE,
];
/// A program may catch signals or start crashing children without end.
const MOST_STACKS: usize = 64;
const MOST_PROCESSES: usize = 16;
/// A thread is stuck if it has not woken for this long.
const TICK: Duration = Duration::from_millis(100);
/// For threads to stop, and for a runtime to print them.
const ANSWER_TIME: Duration = Duration::from_secs(2);

pub fn find_crashes(command: &[OsString]) -> io::Result<()> {
    let dir = std::env::current_dir()?;
    let traced = [
        std::env::current_exe()?.into(),
        "trace".into(),
        "--traced".into(),
        "--".into(),
    ];
    let started = trace::start(&[&traced, command].concat())?;
    let (mut findings, mut stacks) = (Findings::default(), 0);
    let mut signalled = HashMap::<i32, (Delivery, Crash)>::new();
    trace::follow(started, |event| match event {
        Event::Signal(tid, delivery) => {
            // A handler, such as Rust's for a stack overflow, ends the program with a signal of its own.
            let follows_fault =
                delivery.code <= 0 && signalled.get(&tid).is_some_and(|it| it.0.code > 0);
            if CRASH_SIGNALS.contains(&delivery.signal)
                && !follows_fault
                && stacks < MOST_STACKS
                // The JVM uses faults in its ordinary work.
                && (delivery.signal == SIGABRT || threads::program(tid) != "java")
                && let Some(crash) = crash(tid, delivery, &dir)
            {
                stacks += 1;
                signalled.insert(tid, (delivery, crash));
            }
        }
        Event::Killed(tid, signal) => {
            if let Some((_, crash)) = signalled.remove(&tid)
                && (signal == crash.signal || signal == SIGABRT && crash.signal != SIGPIPE)
            {
                findings.crashes.push(Crash { signal, ..crash });
                // At once, since a limit may end the rest of the command.
                _ = save(&findings, &dir);
            }
        }
    })
}

fn crash(tid: i32, delivery: Delivery, dir: &Path) -> Option<Crash> {
    let (registers, mappings) = (trace::registers(tid)?, stack::mappings(tid));
    Some(Crash {
        signal: delivery.signal,
        fault: fault(delivery, registers, &mappings),
        frames: Space::open(tid, &mappings, dir)?.frames(registers),
    })
}

fn fault(delivery: Delivery, registers: Registers, mappings: &[Mapping]) -> Option<Fault> {
    const UNMAPPED: i32 = 1;
    const FORBIDDEN: i32 = 2;
    const INTEGER_DIVISION: i32 = 1;
    let Delivery {
        signal,
        code,
        address,
    } = delivery;
    let allows = |address, what| {
        mappings
            .iter()
            .any(|it| it.range.contains(&address) && it.permissions.starts_with(what))
    };
    let is_past_stack = !allows(registers.stack, "rw")
        || (registers.stack.saturating_sub(4096)..registers.stack).contains(&address);
    match (signal, code) {
        (SIGFPE, INTEGER_DIVISION) => Some(Fault::Division),
        (SIGSEGV, UNMAPPED) if address < 4096 => Some(Fault::NullPointer),
        (SIGSEGV, UNMAPPED | FORBIDDEN) if is_past_stack => Some(Fault::StackOverflow),
        (SIGSEGV, FORBIDDEN) if allows(address, "r-") && address != registers.instruction => {
            Some(Fault::ReadOnly)
        }
        _ => None,
    }
}

/// The command runs untraced until `patience` is over, or nothing in it can move.
pub fn find_hang(command: &[OsString], patience: Duration) -> io::Result<()> {
    let (dir, began) = (std::env::current_dir()?, Instant::now());
    let started = trace::start(command)?;
    let mut census = Census::new();
    let (processes, is_still) = loop {
        std::thread::sleep(TICK);
        if started.has_ended() {
            return Ok(());
        }
        let before = std::mem::replace(&mut census, threads::census());
        let processes = activities(&before, &census);
        let all = || processes.values().flat_map(BTreeMap::values);
        let is_still = before == census
            && all()
                .all(|it| matches!(it, Activity::Reading | Activity::Joining | Activity::Locked));
        if is_still && all().any(|it| *it == Activity::Locked)
            || began.elapsed() >= patience && !before.is_empty()
        {
            break (processes, is_still);
        }
    };
    trace::freeze(
        processes.values().flat_map(BTreeMap::keys).copied(),
        ANSWER_TIME,
    );
    let hung = processes
        .values()
        .filter_map(|threads| process(threads, is_still, &dir));
    let hung = hung.take(MOST_PROCESSES).collect();
    save(
        &Findings {
            hung,
            ..Findings::default()
        },
        &dir,
    )
}

/// What each thread of each process does. One that has had its lock since `before` is only taking turns.
fn activities(before: &Census, now: &Census) -> BTreeMap<i32, BTreeMap<i32, Activity>> {
    let of_process = |(pid, threads): (&i32, &BTreeMap<i32, threads::State>)| {
        let activities = threads.iter().map(|(tid, state)| {
            let has_woken = before.get(pid).and_then(|it| it.get(tid)) != Some(state);
            let takes_turns = has_woken && state.activity == Activity::Locked;
            (
                *tid,
                if takes_turns {
                    Activity::Running
                } else {
                    state.activity
                },
            )
        });
        (*pid, activities.collect())
    };
    now.iter().map(of_process).collect()
}

/// `is_still` says that no process of the command can move.
fn process(activities: &BTreeMap<i32, Activity>, is_still: bool, dir: &Path) -> Option<Process> {
    let tids: Vec<i32> = activities.keys().copied().collect();
    let (program, mappings) = (threads::program(*tids.first()?), stack::mappings(tids[0]));
    let mut may_be_woken = !is_still && mappings.iter().any(|it| it.permissions == "rw-s");
    let threads = if program == "java" {
        // Its shared memory is its own statistics. A thread that waits for a child looks like one that waits for a lock.
        let dump = trace::overhear(&tids, SIGQUIT, Some("JNI global ref"), ANSWER_TIME)?;
        may_be_woken = dump.contains("ProcessImpl.waitFor");
        dumps::java(&dump, |tid| activities.get(&tid).copied())
    } else if program.starts_with("python") {
        let mut stacks = dumps::python(&trace::overhear(&tids[..1], SIGABRT, None, ANSWER_TIME)?);
        // Python prints the newest first, and knows nothing of the threads of libraries.
        stacks.reverse();
        stacks.resize(stacks.len().max(tids.len()), Vec::new());
        let pairs = stacks.into_iter().zip(activities.values());
        pairs
            .map(|(frames, &activity)| Thread { activity, frames })
            .collect()
    } else {
        let space = Space::open(tids[0], &mappings, dir)?;
        let is_foreign =
            |frames: &[Frame]| !frames.is_empty() && !frames.iter().any(Frame::is_of_program);
        let thread = |(&tid, &activity): (&i32, &Activity)| {
            let frames = trace::registers(tid)
                .map(|it| space.frames(it))
                .unwrap_or_default();
            // ThreadSanitizer has a thread that naps for ever, and runs none of the program's code.
            let is_helper = activity == Activity::Sleeping && is_foreign(&frames);
            (!is_helper).then_some(Thread { activity, frames })
        };
        activities.iter().filter_map(thread).collect()
    };
    let is_deadlocked = !may_be_woken && threads.iter().all(|it| it.activity == Activity::Locked);
    Some(Process {
        is_deadlocked,
        threads,
    })
}

fn save(findings: &Findings, dir: &Path) -> io::Result<()> {
    std::fs::write(dir.join(findings::FILE), serde_json::to_vec(findings)?)
}
