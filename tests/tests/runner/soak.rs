//! Thousands of mixed runs, eight at a time, leave nothing behind.

use std::sync::atomic::{AtomicUsize, Ordering};

use e2e::{Host, WORK, World, json, on};
use nix::sys::signal::Signal;

use crate::fixtures::*;

/// One run, of a kind and in a folder that its number decides.
fn run(w: &World, number: usize) {
    let folders = [
        WORK,
        SUBMISSION,
        "/srv/work/inner",
        "/autograder/jobs/a",
        "/autograder/jobs/b",
    ];
    let litter = format!(
        "mkdir -p $TMPDIR/a/b {number}/d && touch $HOME/f {number}/d/f && chmod 0 $TMPDIR/a"
    );
    let peek = format!("! cat {ANSWERS} && ! cat {METADATA}");
    let kinds: [(&[&str], &str, &str); 11] = [
        (&[], "true", "exited"),
        (&[], &litter, "exited"),
        (&[], &peek, "exited"),
        (&["--tty"], "echo line", "exited"),
        (&[], "probe use children 3", "exited"),
        (&[], "kill -SEGV $$", "signaled"),
        (&["--timeout", "20ms"], "sleep 100", "timeout"),
        (&["--max-output", "1K"], "yes", "output_limit"),
        (
            &["--memory", "4M"],
            "probe use memory 5 linger",
            "memory_limit",
        ),
        (
            &["--max-processes", "4"],
            "exec probe use children 8 linger",
            "process_limit",
        ),
        (&[], "touch $TMPDIR/f; echo up; sleep 100", "killed"),
    ];
    let (options, script, status) = kinds[number % kinds.len()];
    let folder = folders[number % folders.len()];
    if status == "killed" {
        let mut run = w.runner_sh(&["--passthrough"], script).cwd(folder).spawn();
        std::io::Read::read_exact(run.child.stdout.as_mut().unwrap(), &mut [0; 3]).unwrap();
        run.signal(Signal::SIGKILL);
        run.wait();
    } else {
        let code = (status == "exited").then_some(0);
        w.runner_sh(options, script)
            .cwd(folder)
            .json()
            .has(json!({"status": status, "exit_code": code}));
    }
}

fn soak(w: &World, runs: usize) {
    course(w);
    for folder in ["inner", "/autograder/jobs/a", "/autograder/jobs/b"] {
        w.mkdir(folder);
    }
    let (tidy, mounts, before) = (
        Tidy::new(w),
        w.read("/proc/self/mounts"),
        attributes("/srv"),
    );
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            scope.spawn(move || {
                numbers
                    .take_while(|&number| number < runs)
                    .for_each(|number| run(w, number))
            });
        }
    });
    tidy.check_soon();
    assert_eq!(w.read("/proc/self/mounts"), mounts);
    let after = attributes("/srv");
    before
        .iter()
        .for_each(|(path, about)| assert_eq!(&after[path], about, "{path:?}"));
    for (path, about) in attributes("/autograder") {
        assert!(
            about.starts_with(&format!("{0}:{0} ", w.uid)) && about.ends_with("[]"),
            "{path:?} is {about}"
        );
    }
}

/// On `gradescope` nothing is tidied by the kernel: files are lent and hidden by their permissions. So it gets half.
#[test]
fn two_thousand_runs() {
    let others = except(&[Host::Gradescope]);
    on(&[Host::Gradescope], |w| soak(w, 1000));
    on(&others, |w| soak(w, 1000_usize.div_ceil(others.len())));
}
