//! From the tracer's findings to what a student reads.

use std::cmp::Reverse;
use std::sync::LazyLock;
use std::time::Duration;

use nix::libc::{SIGABRT, SIGPIPE};
use regex::Regex;

use super::findings::{Crash, Fault, Process};
use super::frames::{Frame, Sources, fold};
use super::{Explanation, dumps};
use crate::checks::ending::{self, pattern};
use crate::model::feedback::Feedback;
use crate::process::threads::Activity;
use crate::support::code_spans::{code, trusted};
use crate::support::text;

const SHOWN_THREADS: usize = 6;
/// A call that the stack has this often is what filled it.
const DEEP: usize = 20;

/// The last crash with `signal`, or without one the first of the student's.
pub fn crash(
    crashes: &[Crash],
    signal: Option<i32>,
    stderr: &str,
    sources: Sources,
) -> Option<Explanation> {
    let crash = match signal {
        Some(signal) => crashes.iter().rfind(|it| it.signal == signal),
        // A broken pipe is how a pipeline ordinarily ends.
        None => crashes.iter().find(|it| {
            it.signal != SIGPIPE
                && (1..65).contains(&it.signal)
                && !sources.own(&it.frames).is_empty()
        }),
    }?;
    let own = sources.own(&crash.frames);
    let recursion = own.iter().min_by_key(|it| Reverse(it.repeats));
    let recursion =
        recursion.filter(|it| it.repeats >= DEEP && crash.fault == Some(Fault::StackOverflow));
    let known = match crash.fault {
        Some(Fault::NullPointer) => Some("it used a null pointer".into()),
        Some(Fault::StackOverflow) if recursion.is_some() => {
            Some("a stack overflow, from recursion that goes too deep or never stops".into())
        }
        Some(Fault::StackOverflow) => {
            Some("a stack overflow, as from a local array that is too large".into())
        }
        Some(Fault::ReadOnly) => {
            Some("it wrote to read-only memory, such as a string literal".into())
        }
        Some(Fault::Division) => Some("an integer division by zero, or one that overflows".into()),
        None if crash.signal == SIGABRT => why_aborted(stderr, &crash.frames),
        None => None,
    };
    let usual = runner::signals::explain(crash.signal);
    let (event, cause) = usual.split_once(": ")?;
    let place = recursion
        .or(own.first())
        .map(|it| format!(" {}", it.place()));
    let (place, cause) = match (place, known.as_deref()) {
        (None, None) => return None,
        (place, known) => (
            place.unwrap_or_default(),
            known.or(cause.split(". ").next())?,
        ),
    };
    let message = format!("{event}{place}: {}.", cause.trim_end_matches('.'));
    Some(explanation(
        message,
        &[("Where it crashed".into(), own)],
        sources,
    ))
}

fn why_aborted(stderr: &str, frames: &[Frame]) -> Option<String> {
    static ASSERTION: LazyLock<Regex> =
        LazyLock::new(|| pattern("Assertion [`'](.*)' failed|Assertion failed: (.*) \\("));
    static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:throwing an instance of '(.*)'|uncaught exception of type ([^ \n]*[^ :\n]))(?:(?:\n +what\(\))?: +(.+))?",
        )
    });
    static HEAP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)(?:(?:free|malloc|realloc|munmap_chunk)\(\): |double free or |corrupted (?:size|double)).*",
        )
    });
    let is_in = |name: &str| frames.iter().any(|it| it.function.contains(name));
    Some(
        if let Some(found) = EXCEPTION.captures_iter(stderr).last() {
            let what = found
                .get(3)
                .map(|it| format!(" ({})", text::brief(it.as_str(), 160)));
            let name = text::brief(found.get(1).or(found.get(2))?.as_str(), 80);
            format!(
                "an uncaught exception, {}{}",
                code(name),
                what.unwrap_or_default()
            )
        } else if let Some(found) = ASSERTION.captures_iter(stderr).last() {
            format!(
                "the assertion {} failed",
                code(text::brief(found.get(1).or(found.get(2))?.as_str(), 160))
            )
        } else if let Some((_, what)) = ending::panic(stderr) {
            what
        } else if let Some(found) = HEAP.find(stderr) {
            format!(
                "it freed memory twice or damaged the heap ({})",
                text::brief(found.as_str(), 80)
            )
        } else if is_in("__stack_chk_fail") || is_in("__chk_fail") {
            "it wrote past the end of an array".into()
        } else if is_in("__cxa_throw") || is_in("__cxa_rethrow") {
            "an uncaught exception".into()
        } else if is_in("__assert_fail") {
            "an assertion failed".into()
        } else if stderr.contains("terminate called without an active exception") {
            trusted("`std::terminate` was called, as it is for a thread that was never joined")
        } else {
            return None;
        },
    )
}

pub fn panic(stderr: &str, sources: Sources) -> Option<Explanation> {
    let (origin, what) = ending::panic(stderr)?;
    let mut own = sources.own(&dumps::rust(stderr));
    // A panic knows its line even without debug information.
    if own.first().is_none_or(|it| it.file.is_none())
        && let Some(origin) = sources.own(&[origin]).pop()
    {
        let function = own
            .drain(..own.len().min(1))
            .map(|it| it.function)
            .collect();
        own.insert(0, Frame { function, ..origin });
    }
    let message = format!(
        "The program stopped with an error {}: {}",
        own.first()?.place(),
        text::closed(&what)
    );
    Some(explanation(
        message,
        &[("Where it stopped".into(), own)],
        sources,
    ))
}

/// `limit` is the sentence about the limit that the run passed, and `patience` how long it ran this time.
pub fn hang(
    processes: &[Process],
    limit: &str,
    patience: Duration,
    sources: Sources,
) -> Option<Explanation> {
    let own_threads = |process: &Process| {
        let threads = process
            .threads
            .iter()
            .map(|it| (it.activity, sources.own(&it.frames)));
        let mut threads: Vec<_> = threads.filter(|it| !it.1.is_empty()).collect();
        threads.sort_by_key(|it| it.0);
        (!threads.is_empty()).then_some((process.is_deadlocked, threads))
    };
    // The others most likely wait for the one that is deadlocked, or else for the busiest.
    let candidates = processes.iter().rev().filter_map(own_threads);
    let (is_deadlocked, threads) =
        candidates.min_by_key(|(is_deadlocked, threads)| (!is_deadlocked, threads[0].0))?;
    let places = fold(
        threads
            .iter()
            .map(|(activity, own)| (doing(*activity), own[0].place())),
    );
    let (mut stacks, mut waiters) = (Vec::new(), Vec::new());
    for ((doing, place), repeats) in places.iter().take(SHOWN_THREADS) {
        let (who, was, waits) = match repeats {
            _ if threads.len() == 1 => ("it".into(), "was", "waits"),
            0 => ("one thread".into(), "was", "waits"),
            _ => (text::count(repeats + 1, "thread"), "were", "wait"),
        };
        let own = &threads.iter().find(|it| it.1[0].place() == *place)?.1;
        stacks.push((format!("Where {who} {was} {doing}"), own.clone()));
        waiters.push(format!("{who} {waits} {place}"));
    }
    let (limit, (doing, place)) = (limit.trim_end_matches('.'), &places[0].0);
    let message = match is_deadlocked {
        true => format!("{limit}, in a deadlock: {}.", waiters.join("; ")),
        false => format!("{limit}; it was {doing} {place}."),
    };
    let mut explanation = explanation(message, &stacks, sources);
    explanation.replaces_advice = is_deadlocked;
    explanation.feedback.prose("", &match is_deadlocked {
        true => "Every thread waits for a lock or for another thread, so none can go on. Look for a lock that is never released, locks that are taken in different orders, or a signal that is never sent.".into(),
        false => format!("That is where a second run was after {}.", runner::Time(Some(patience))),
    });
    Some(explanation)
}

fn doing(activity: Activity) -> &'static str {
    match activity {
        Activity::Running => "running",
        Activity::Reading => "waiting for input",
        Activity::Sleeping => "sleeping",
        Activity::Waiting | Activity::Joining | Activity::Locked => "waiting",
    }
}

fn explanation(message: String, stacks: &[(String, Vec<Frame>)], sources: Sources) -> Explanation {
    let mut feedback = Feedback::default();
    for (title, own) in stacks {
        feedback.code(title, sources.listing(own), 24);
    }
    let innermost = stacks.first().and_then(|it| it.1.first());
    if innermost.is_some_and(|it| it.file.is_none()) {
        feedback.prose("", "Compile with -g to see the lines.");
    }
    let function = innermost.map(|it| (it.file.clone(), it.function.clone()));
    Explanation {
        message,
        feedback,
        function,
        replaces_advice: false,
    }
}
