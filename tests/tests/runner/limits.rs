//! Limits cover the whole process tree, and a program that stays within them is left alone.

use e2e::{Host, json, on};

use crate::fixtures::*;

#[test]
fn a_timeout_keeps_the_output_and_cannot_be_ignored() {
    on(Host::WORKING, |w| {
        for script in [
            "trap '' TERM; while :; do sleep 1; done",
            "kill -STOP $$",
            "exec >&- 2>&- <&-; sleep 100",
        ] {
            let report = w
                .runner_sh(
                    &["--timeout", "0.4"],
                    &format!("echo so far; touch printed; {script}"),
                )
                .json();
            report
                .has(json!({"status": "timeout", "exit_code": null, "signal": null}))
                .exits(124);
            assert!(report.number("wall_ms") >= 400.0, "{report}");
            if std::fs::remove_file("printed").is_ok() {
                report.has(json!({"stdout": "so far\n"}));
            }
        }
    });
}

#[test]
fn cpu_time_adds_up_over_children_that_run_or_have_ended() {
    on(Host::WORKING, |w| {
        let in_turn = "for i in $(seq 100); do probe use cpu 40; done";
        let together = "for i in 1 2 3 4; do probe use cpu 100 linger & done; wait";
        let orphans = "for i in 1 2 3 4; do (probe use cpu 100 &); done; sleep 100";
        for script in [in_turn, together, orphans] {
            let report = w.runner_sh(&["--cpu", "250ms"], script).json();
            report.has(json!({"status": "cpu_limit"})).exits(124);
            assert!(report.number("cpu_ms") >= 240.0, "{report}");
        }
    });
}

#[test]
fn waiting_uses_no_cpu_time_and_work_is_measured() {
    on(Host::WORKING, |w| {
        let report = w
            .runner(
                &["--cpu", "400ms"],
                &["probe", "use", "cpu", "100", "pause", "450"],
            )
            .json();
        report.has(json!({"status": "exited", "exit_code": 0}));
        assert!(
            report.number("cpu_ms") >= 90.0 && report.number("wall_ms") >= 550.0,
            "{report}"
        );
    });
}

#[test]
fn memory_adds_up_over_the_tree() {
    on(Host::WORKING, |w| {
        let hog = "probe use memory 20 linger";
        for script in [
            format!("{hog} & {hog} & {hog} & {hog}"),
            format!("for i in 1 2 3 4; do (setsid {hog} &); done; sleep 100"),
        ] {
            let report = w.runner_sh(&["--memory", "64M"], &script).json();
            report
                .has(json!({"status": "memory_limit"}))
                .exits(124)
                .says("message", "64");
            assert!(report.number("peak_memory_bytes") >= 64.0 * MB, "{report}");
        }
    });
}

#[test]
fn memory_is_seen_after_the_first_thread_has_ended() {
    on(Host::WORKING, |w| {
        let script =
            "for i in 1 2 3 4; do probe use threads 1 memory 20 first-thread-ends & done; wait";
        w.runner_sh(&["--memory", "64M", "--timeout", "20s"], script)
            .json()
            .has(json!({"status": "memory_limit"}));
    });
}

#[test]
fn a_brief_peak_of_memory_is_caught() {
    on(Host::WORKING, |w| {
        w.runner(&["--memory", "6M"], &["probe", "use", "memory", "8"])
            .json()
            .has(json!({"status": "memory_limit"}));
    });
}

#[test]
fn shared_pages_count_once_and_address_space_not_at_all() {
    on(Host::WORKING, |w| {
        let steps = [
            "probe",
            "use",
            "address-space",
            "8192",
            "memory",
            "32",
            "children",
            "6",
            "threads",
            "6",
            "pause",
            "200",
        ];
        let report = w.runner(&["--memory", "64M"], &steps).json();
        report.has(json!({"status": "exited", "exit_code": 0}));
        assert!(
            (30.0 * MB..48.0 * MB).contains(&report.number("peak_memory_bytes")),
            "{report}"
        );
    });
}

#[test]
fn peak_memory_is_reported_without_a_limit_and_is_the_commands_own() {
    on(Host::WORKING, |w| {
        let peak = |command: &[&str]| {
            w.runner(&[], command)
                .input(vec![0; 16 << 20])
                .json()
                .number("peak_memory_bytes")
        };
        assert!((32.0 * MB..48.0 * MB).contains(&peak(&["probe", "use", "memory", "32"])));
        assert!((1.0..8.0 * MB).contains(&peak(&["true"])));
    });
}

#[test]
fn output_is_cut_at_the_limit_for_each_stream() {
    on(Host::WORKING, |w| {
        let options = ["--max-output", "10"];
        let exact = w
            .runner_sh(&options, "printf 0123456789; printf 0123456789 >&2")
            .json();
        exact.has(json!({"status": "exited", "stdout": "0123456789", "stderr": "0123456789"}));
        let over = w.runner_sh(&options, "printf 0123456789x").json();
        over.has(json!({"status": "output_limit", "stdout": "0123456789"}))
            .exits(124);
        let errors = w.runner_sh(&options, "echo fine; yes >&2").json();
        errors
            .has(json!({"status": "output_limit", "stdout": "fine\n", "stderr": "y\n".repeat(5)}));
        let terminal = w.runner(&["--max-output", "10", "--tty"], &["yes"]).json();
        terminal.has(json!({"status": "output_limit", "stdout": "y\n".repeat(5)}));
        let split = w.runner(&["--max-output", "2"], &["echo", "aé"]).json();
        split.has(json!({"stdout": "a\u{fffd}", "stdout_base64": "YcM="}));
    });
}

#[test]
fn processes_and_threads_both_count() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        for (kind, too_many) in [("threads", "40"), ("children", "40"), ("doublings", "7")] {
            let report = w
                .runner(
                    &["--max-processes", "20"],
                    &["probe", "use", kind, too_many, "linger"],
                )
                .json();
            report
                .has(json!({"status": "process_limit"}))
                .exits(124)
                .says("message", "20");
            tidy.check();
        }
    });
}

#[test]
fn the_process_limit_allows_exactly_its_number_whatever_else_the_caller_runs() {
    on(Host::WORKING, |w| {
        let _others = w
            .call(&["probe", "use", "children", "30", "ready", "linger"])
            .spawn();
        e2e::wait_until("the others run", || w.exists("ready"));
        output(w.runner(&["--max-processes", "1"], &["probe", "use", "pause", "50"]));
        output(w.runner(
            &["--max-processes", "10"],
            &[
                "probe", "use", "children", "5", "threads", "4", "pause", "100",
            ],
        ));
        let one_more = w.runner(
            &["--max-processes", "10", "--timeout", "20s"],
            &["probe", "use", "children", "10", "linger"],
        );
        one_more.json().has(json!({"status": "process_limit"}));
        let gives_up = w.runner_sh(
            &["--max-processes", "5"],
            "for i in 1 2 3 4 5 6 7 8 9; do sleep 9 & done",
        );
        gives_up.json().has(json!({"status": "process_limit"}));
        output(w.runner_sh(
            &["--max-processes", "10"],
            "for i in $(seq 50); do probe use; done",
        ));
    });
}

#[test]
fn no_file_passes_the_size_limit_even_if_the_signal_is_ignored() {
    on(Host::WORKING, |w| {
        let write = "dd if=/dev/zero of=big bs=65536";
        output(w.runner_sh(
            &["--max-file-size", "1M"],
            &format!("{write} count=16; cp big second"),
        ));
        w.runner_sh(
            &["--max-file-size", "1M"],
            &format!("trap '' XFSZ; ulimit -f unlimited; {write} count=64"),
        )
        .json();
        assert_eq!(w.stat("big").len(), 1 << 20);
    });
}

#[test]
fn the_size_limit_applies_to_neither_the_streams_nor_the_report() {
    on(Host::WORKING, |w| {
        let input = std::fs::File::open(w.write("input", "x".repeat(50_000))).unwrap();
        w.runner(&["--max-file-size", "1K", "--report", "report"], &["cat"])
            .stdin(input)
            .ok();
        assert_eq!(
            e2e::Json::parse(&w.read("report")).text("stdout").len(),
            50_000
        );
    });
}

#[test]
fn a_crash_leaves_no_core_file() {
    on(Host::WORKING, |w| {
        w.sh("ulimit -c unlimited; exec runner -- sh -c 'kill -SEGV $$'")
            .json()
            .has(json!({"signal": "SIGSEGV"}));
        assert_eq!(w.list("."), [""; 0]);
    });
}

#[test]
fn the_callers_own_lower_limits_do_not_stop_a_run() {
    on(Host::WORKING, |w| {
        assert_eq!(
            output(w.sh(
                "ulimit -f 10000; ulimit -n 64; ulimit -t 100; umask 077; exec runner -- echo fine"
            )),
            "fine\n"
        );
    });
}
