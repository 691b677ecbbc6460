//! What an honest program finds around it, and what it is told when its time runs out.

use std::process::Stdio;

use e2e::{Host, WORK, json, on, on_emulated};

use crate::fixtures::*;

#[test]
fn the_locale_is_utf_8_unless_the_caller_has_one() {
    on(EITHER_CALLER, |w| {
        let locale = || w.runner_sh(&[], "echo $LANG/$LC_ALL");
        assert_eq!(output(locale()), "C.UTF-8/\n");
        assert_eq!(output(locale().env("LANG", "")), "C.UTF-8/\n");
        assert_eq!(output(locale().env("LANG", "POSIX")), "POSIX/\n");
        assert_eq!(output(locale().env("LC_ALL", "C")), "/C\n");
    });
}

#[test]
fn the_stack_option_sets_the_soft_limit_only() {
    on(EITHER_CALLER, |w| {
        let under = |limit: &str, options: &str| {
            w.sh(&format!("ulimit {limit}; exec runner {options} -- sh -c 'ulimit -s; ulimit -s unlimited; ulimit -s'"))
        };
        assert_eq!(output(under("-Ss 5000", "")), "5000\nunlimited\n");
        assert_eq!(
            output(under("-Ss 5000", "--stack 64M")),
            "65536\nunlimited\n"
        );
        assert_eq!(
            output(under("-Ss 5000", "--stack none")),
            "unlimited\nunlimited\n"
        );
        refused(&under("-s 5000", "--stack 64M").json(), "hard limit");
    });
}

#[test]
fn the_open_file_limit_is_capped() {
    on(EITHER_CALLER, |w| {
        let hard = nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE)
            .unwrap()
            .1;
        let limits = |soft: u64| {
            output(w.sh(&format!(
                "ulimit -Sn {soft}; exec runner -- sh -c 'ulimit -Sn; ulimit -Hn'"
            )))
        };
        assert_eq!(limits(hard), format!("{0}\n{0}\n", hard.min(16_384)));
        assert_eq!(limits(100), format!("100\n{}\n", hard.min(16_384)));
    });
}

#[test]
fn it_stays_the_first_choice_of_the_oom_killer() {
    on(Host::WORKING, |w| {
        assert_eq!(
            output(w.runner(&[], &["cat", "/proc/self/oom_score_adj"])),
            "1000\n"
        );
        let script = "f=/proc/$$/oom_score_adj; echo 500 > $f; until [ $(cat $f) = 1000 ]; do sleep 0.02; done";
        output(w.runner_sh(&["--timeout", "20s"], script));
    });
}

#[test]
fn toolchains_data_is_readable_and_a_databases_is_not() {
    on_emulated(Host::WORKING, |w| {
        let packages = w.write("/var/lib/ghc/package.conf.d/package.cache", "packages");
        assert_eq!(output(w.runner(&[], &["cat", &packages])), "packages");
        w.denied(&[], &format!("echo more >> {packages}"));
        // With permissions alone, what is open to every stranger stays open.
        let table = w.write("/var/lib/postgresql/table", SECRET);
        w.chmod(
            &table,
            if w.host == Host::Gradescope {
                0o600
            } else {
                0o644
            },
        );
        w.denied(&[], &format!("cat {table}"));
    });
}

#[test]
fn message_queues_work_and_go_with_the_run() {
    let check = |w: &e2e::World| {
        let script = "set -e; probe queue create a; probe queue open a; ! probe queue create a || exit 1; \
            probe queue remove a; ! probe queue open a || exit 1; probe queue create left";
        output(w.runner_sh(&[], script));
        // With neither a listener nor the file system, nothing shows the queues.
        if w.host != Host::Gradescope || w.exists("/dev/mqueue") {
            assert_eq!(w.sh("probe queue open left").run().code, 1);
        }
        w.sh("probe queue remove left; probe queue create callers")
            .ok();
        w.denied(&[], "probe queue open callers");
        w.denied(&[], "probe queue remove callers");
    };
    on(Host::WORKING, check);
    on_emulated(Host::WORKING, |w| {
        w.call_as_root(&["mount", "-t", "mqueue", "none", &w.mkdir("/dev/mqueue")])
            .ok();
        check(w);
    });
}

#[test]
fn a_noexec_work_directory_is_named() {
    on_emulated(Host::WORKING, |w| {
        w.call_as_root(&[
            "mount",
            "-t",
            "tmpfs",
            "-o",
            "noexec,mode=755",
            "none",
            WORK,
        ])
        .ok();
        w.cd(w.chown(WORK, w.uid));
        let report = w.runner_sh(&[], "cp /bin/true mine; ./mine").json();
        report
            .has(json!({"exit_code": 126}))
            .says("message", "noexec");
        assert!(
            report["warnings"].to_string().contains("noexec"),
            "{report}"
        );
    });
}

#[test]
fn a_timeout_says_what_the_program_was_doing() {
    let cases = [
        ("exec probe use cpu 100000", "It was computing."),
        ("exec probe use linger", "It was asleep."),
        ("exec probe use input", "It was waiting for input."),
        (
            "probe use linger; exit",
            "It was waiting for a child process, which was asleep.",
        ),
        (
            "exec probe use deadlock",
            "all its threads waiting for locks",
        ),
        ("kill -STOP $$", "stopped by a signal"),
    ];
    on(Host::WORKING, |w| {
        // On a slow machine the program may not have got that far.
        let message = |script, timeout| {
            let mut run = w
                .runner_sh(&["--timeout", timeout], script)
                .stdin(Stdio::piped())
                .spawn();
            let _input = run.child.stdin.take();
            run.wait()
                .json()
                .has(json!({"status": "timeout"}))
                .text("message")
                .to_owned()
        };
        for (script, words) in cases {
            let says = |timeout| message(script, timeout).contains(words);
            assert!(
                ["150ms", "1s", "5s"].into_iter().any(says),
                "{script}: {}",
                message(script, "1s")
            );
        }
    });
}
