//! The report, its statuses and its messages.

use std::collections::BTreeSet;

use e2e::{Host, json, on};
use nix::sys::signal::Signal::*;

use crate::fixtures::*;

#[test]
fn every_report_is_one_line_with_every_field() {
    on(Host::ALL, |w| {
        for (options, command) in [
            (&[][..], "true"),
            (&[], "./absent"),
            (&["--max-output", "9"], "yes"),
            (&["--ro", "/no"], "true"),
        ] {
            let report = w.runner(options, &[command]).json();
            let done = report.has(json!({"version": 1})).done();
            assert!(
                done.stdout.ends_with('\n')
                    && done.stdout.lines().count() == 1
                    && done.stderr.is_empty(),
                "{done}"
            );
            assert!(
                ["status", "message", "stdout", "stderr"]
                    .iter()
                    .all(|&field| report[field].is_string()),
                "{done}"
            );
            assert!(
                ["wall_ms", "cpu_ms", "peak_memory_bytes"]
                    .iter()
                    .all(|field| report.number(field) >= 0.0)
            );
            assert!(
                report.get("exit_code").is_some()
                    && report.get("signal").is_some()
                    && report["warnings"].is_array()
            );
            let known = [
                "uid",
                "permissions",
                "mounts",
                "landlock",
                "seccomp",
                "namespace",
                "subreaper",
            ];
            for promise in ["files", "network", "processes"] {
                let layers = report["isolation"][promise].as_array().unwrap();
                assert!(
                    layers
                        .iter()
                        .all(|layer| known.contains(&layer.as_str().unwrap())),
                    "{done}"
                );
            }
        }
    });
}

#[test]
fn an_exit_code_is_passed_on_even_if_runner_uses_it_too() {
    on(Host::WORKING, |w| {
        for code in [0, 1, 124, 125, 126, 127, 255] {
            let report = w
                .runner_sh(&[], &format!("echo out; echo err >&2; exit {code}"))
                .json();
            report
                .has(json!({"status": "exited", "exit_code": code, "signal": null, "warnings": []}))
                .exits(code);
            report.has(json!({"stdout": "out\n", "stderr": "err\n"}));
        }
    });
}

#[test]
fn each_signal_is_named_and_explained() {
    let common = [
        SIGSEGV, SIGABRT, SIGFPE, SIGBUS, SIGILL, SIGTRAP, SIGPIPE, SIGALRM, SIGKILL,
    ];
    let others = [
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGSYS, SIGVTALRM, SIGPROF,
    ];
    on(Host::WORKING, |w| {
        let mut explanations = BTreeSet::new();
        for signal in common.into_iter().chain(others) {
            // Through exec, because some shells ignore SIGQUIT.
            let report = w
                .runner_sh(&[], &format!("exec env kill -{} $$", signal as i32))
                .json();
            report
                .has(json!({"status": "signaled", "signal": signal.as_str(), "exit_code": null}))
                .exits(128 + signal as i32);
            let explanation = report
                .says("message", signal.as_str())
                .text("message")
                .replace(signal.as_str(), "");
            assert!(
                explanations.insert(explanation) || others.contains(&signal),
                "not its own explanation: {report}"
            );
        }
        let real_time = w.runner_sh(&[], "kill -40 $$").json();
        real_time
            .has(json!({"status": "signaled"}))
            .exits(168)
            .says("signal", "SIG");
    });
}

#[test]
fn a_crash_under_a_shell_gets_a_hint() {
    on(Host::WORKING, |w| {
        for (script, code, signal) in [
            ("sh -c 'kill -SEGV $$'; exit $?", 139, "SIGSEGV"),
            ("exit 134", 134, "SIGABRT"),
        ] {
            let report = w.runner_sh(&[], script).json();
            report.has(json!({"status": "exited", "exit_code": code, "signal": null}));
            report.says("message", signal).says("message", "probably");
        }
        for code in [1, 128, 255] {
            assert!(
                !w.runner_sh(&[], &format!("exit {code}"))
                    .json()
                    .text("message")
                    .contains("SIG")
            );
        }
    });
}

#[test]
fn bytes_that_are_not_text_are_kept_exactly() {
    on(EITHER_CALLER, |w| {
        let broken = w
            .runner_sh(&[], r"printf 'ok\377\303'; printf '\376' >&2")
            .json();
        broken.has(json!({"stdout": "ok\u{fffd}\u{fffd}", "stdout_base64": "b2v/ww==", "stderr_base64": "/g=="}));
        let text = "debug: {\"status\":\"exited\"}\n\0\x1b[31m\r\\ é \u{2028} \u{fffd} 🦀";
        let report = w.runner(&[], &["cat"]).input(text).json();
        report.has(json!({"stdout": text}));
        assert!(
            report.get("stdout_base64").is_none() && report.get("stderr_base64").is_none(),
            "{report}"
        );
    });
}

#[test]
fn a_command_that_does_not_start_gets_its_cause() {
    on(Host::WORKING, |w| {
        w.write("plain.sh", "#!/bin/sh\n");
        w.script("dos.sh", "#!/bin/sh\r\necho hi\r\n");
        w.script("orphan.py", "#!/usr/bin/python9 -u\n");
        w.script("garbage", b"\x7fELF\0\0\0\0");
        w.mkdir("folder");
        let cases: [(&str, &[i32], &str); 7] = [
            ("./absent", &[127], "absent"),
            ("no-such-tool", &[127], "no-such-tool"),
            ("./plain.sh", &[126], "chmod"),
            ("./dos.sh", &[126, 127], "Windows line endings"),
            ("./orphan.py", &[126, 127], "/usr/bin/python9"),
            ("./garbage", &[126], "garbage"),
            ("./folder", &[126], "folder"),
        ];
        for (command, codes, cause) in cases {
            let report = w.runner(&[], &[command]).json();
            report
                .has(json!({"status": "start_failed", "exit_code": null, "signal": null}))
                .says("message", cause);
            assert!(codes.contains(&report.done().code), "{report}");
        }
    });
}

#[test]
fn a_program_or_interpreter_out_of_reach_gets_the_ro_to_add() {
    on(Host::WORKING, |w| {
        let folder = format!("{}/tools", w.home);
        let tool = w.script(format!("{folder}/tool"), "#!/bin/sh\necho ran\n");
        let script = w.script("script", format!("#!{tool}\n"));
        for command in [&tool, &script] {
            let report = w.runner(&[], &[command]).json();
            report
                .has(json!({"status": "start_failed"}))
                .says("message", &format!("--ro {folder}"));
            assert_eq!(output(w.runner(&["--ro", &folder], &[command])), "ran\n");
        }
    });
}

#[test]
fn explaining_a_failed_start_reveals_nothing_hidden() {
    on(Host::WORKING, |w| {
        let hidden = w.script("/autograder/source/solution", "#!/SECRET\n");
        let link = w.symlink(hidden, "a.out");
        let report = w.runner(&[], &[&link]).json();
        assert!(
            !report
                .has(json!({"status": "start_failed"}))
                .text("message")
                .contains("SECRET"),
            "{report}"
        );
        w.sh("mkfifo -m 755 pipe").ok();
        w.runner(&[], &["./pipe"])
            .json()
            .has(json!({"status": "start_failed"}));
    });
}

#[test]
fn the_fault_file_tells_runners_failures_from_a_command_that_imitates_them() {
    on(EITHER_CALLER, |w| {
        let faults = format!("{}/faults", w.home);
        w.export("RUNNER_FAULT_FILE", &faults);
        for line in [
            "runner -- sh -c 'exit 125'",
            "runner -- ./absent",
            "runner -- sh -c 'echo > $RUNNER_FAULT_FILE'",
        ] {
            w.sh(line).run();
            assert!(!w.exists(&faults), "{line}");
        }
        w.sh("runner --pasthrough -- true; runner --ro /absent -- true; runner -- no-such-tool")
            .run();
        let text = w.read(&faults);
        assert_eq!(text.lines().count(), 3, "{text}");
        assert!(
            ["--passthrough", "/absent", "no-such-tool"]
                .iter()
                .all(|cause| text.contains(cause)),
            "{text}"
        );
    });
}

#[test]
fn a_program_in_the_home_itself_is_not_called_misspelt() {
    on(EITHER_CALLER, |w| {
        w.cd(w.home);
        w.script(format!("{}/student", w.home), "#!/bin/sh\n");
        w.runner(&[], &["./student"])
            .json()
            .says("message", "folder of its own");
    });
}
