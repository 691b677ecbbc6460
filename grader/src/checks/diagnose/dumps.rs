//! Reads the stacks that Python, the JVM and Rust print themselves.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::Thread;
use super::frames::{Frame, fold};
use crate::checks::ending::pattern;
use crate::process::threads::Activity;

/// The frames that `place` finds, in its groups `function`, `file` and `line`.
pub fn frames(place: &Regex, text: &str) -> Vec<Frame> {
    let places = place.captures_iter(text).map(|found| {
        ["function", "file", "line"].map(|name| found.name(name).map(|it| it.as_str()))
    });
    let frame = |([function, file, line], repeats): ([Option<&str>; 3], usize)| Frame {
        function: function.unwrap_or_default().into(),
        file: file.map(Into::into),
        line: line.and_then(|line| line.parse().ok()),
        is_local: false,
        repeats,
    };
    fold(places).into_iter().take(100).map(frame).collect()
}

/// The stack of each thread, from `faulthandler`.
pub fn python(dump: &str) -> Vec<Vec<Frame>> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)^  File "(?<file>.+)", line (?<line>[^ ]+) in (?<function>.+)$"#)
    });
    let stacks = dump.split("(most recent call first):").skip(1);
    stacks.map(|stack| frames(&PLACE, stack)).collect()
}

/// The program's own threads, from a thread dump. `activity` is what the kernel saw a thread do.
pub fn java(dump: &str, activity: impl Fn(i32) -> Option<Activity>) -> Vec<Thread> {
    // The JDK's own frames have a module, and so a slash, before the file.
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\tat (?:[^ (\n]+\.)?(?<function>[^ .(\n]+\.[^ .(\n]+)\((?<file>[^/:)\n]+):(?<line>[0-9]+)\)",
        )
    });
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(" nid=(0x)?([0-9a-f]+)"));
    let thread = |block: &str| {
        let (header, rest) = block.split_once('\n')?;
        let (id, frames) = (ID.captures(header)?, frames(&PLACE, rest));
        let tid = i32::from_str_radix(&id[2], if id.get(1).is_some() { 16 } else { 10 }).ok()?;
        if !rest.contains("\tat ") || header.contains(" daemon ") && frames.is_empty() {
            return None;
        }
        let activity = match rest.split_once("State: ")?.1.split_whitespace().next()? {
            // The kernel sees such a thread look at the lock now and then.
            "BLOCKED" => Activity::Locked,
            "WAITING" => activity(tid)?,
            "TIMED_WAITING" => Activity::Sleeping,
            _ => activity(tid)
                .filter(|it| *it == Activity::Reading)
                .unwrap_or_default(),
        };
        Some(Thread { activity, frames })
    };
    dump.split("\n\"").skip(1).filter_map(thread).collect()
}

/// The stack of the first panic, with `RUST_BACKTRACE` set.
pub fn rust(stderr: &str) -> Vec<Frame> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ +[0-9]+: (?<function>.+)(?:\n +at (?<file>.+?):(?<line>[0-9]+)(?::[0-9]+)?$)?",
        )
    });
    let stack = stderr.split("stack backtrace:").nth(1).unwrap_or_default();
    let local = |frame| Frame {
        is_local: true,
        ..frame
    };
    frames(&PLACE, stack).into_iter().map(local).collect()
}
