use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;

use super::findings::{Crash, Fault, Process, Thread};
use super::frames::{Frame, Sources, fold};
use super::{dumps, sanitizers, words};
use crate::process::threads::Activity;

fn with_sources<T>(work: impl FnOnce(Sources) -> T) -> T {
    work(Sources {
        dir: Some(Path::new("/nonexistent")),
        files: &["a.c".into()],
    })
}

/// Pieces of what runtimes print, in any order.
fn noise() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n\"",
        "\"t\" nid=0x1f",
        " nid=99999999999",
        "State: WAITING",
        "\tat A.f(A.java:3)",
        "é\u{1b}[2J",
        "(most recent call first):\n",
        "  File \"a.c\", line 0 in f",
        "stack backtrace:\n",
        "   1: f\n  at a.c:4:1",
        "WARNING: ThreadSanitizer: data race",
        "==ERROR: AddressSanitizer: ",
        "    #0 f a.c:99999999999",
        "    #1 g a.c:2",
        "a.c:1:1: runtime error: ",
        "thread 'a' panicked at a.c:1:1:\n",
        "Assertion `",
        "' failed",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..24).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn folding_keeps_every_call_once(calls in prop::collection::vec(0..5u8, 0..50)) {
        let folded = fold(calls.iter());
        prop_assert_eq!(folded.iter().map(|it| it.1 + 1).sum::<usize>(), calls.len());
        prop_assert!(folded.is_sorted_by_key(|it| calls.iter().position(|call| call == it.0)));
        prop_assert!(folded.len() <= 5);
    }

    #[test]
    fn whatever_is_printed_or_forged_gives_one_safe_line(
        text in noise(), signal: i32, repeats in prop::sample::select(vec![0, usize::MAX]), is_deadlocked: bool,
    ) {
        let frame = Frame { function: text.clone(), file: Some("a.c".into()), line: Some(0), is_local: true, repeats };
        let mut threads = dumps::java(&text, |_| Some(Activity::Locked));
        let stacks = dumps::python(&text).into_iter().chain([vec![frame.clone(); 2]]);
        threads.extend(stacks.map(|frames| Thread { frames, ..Thread::default() }));
        let crashes = [(signal, Some(Fault::StackOverflow)), (6, None)]
            .map(|(signal, fault)| Crash { signal, fault, frames: vec![frame.clone(); 2] });
        let messages: Vec<String> = with_sources(|sources| {
            let hung = [Process { is_deadlocked, threads }];
            [words::crash(&crashes, None, &text, sources), words::panic(&text, sources), words::hang(&hung, "Late.", Duration::ZERO, sources)]
                .into_iter()
                .filter_map(|it| Some(it?.message))
                .chain(sanitizers::report(&text, sources).map(|it| it.message))
                .collect()
        });
        prop_assert!(messages.len() >= 2);
        for message in messages {
            prop_assert!(message.len() < 2000 && !message.contains(char::is_control), "{message:?}");
        }
    }
}

#[test]
fn a_file_of_the_same_name_elsewhere_is_not_the_students() {
    let frame = |file: &str| Frame {
        file: Some(file.into()),
        ..Frame::default()
    };
    let own = with_sources(|it| {
        it.own(&[
            frame("/opt/lib/a.c"),
            frame("driver.c"),
            frame("/nonexistent/./a.c"),
        ])
    });
    assert_eq!(own, [frame("a.c")]);
}
