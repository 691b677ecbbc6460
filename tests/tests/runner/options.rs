//! The command line.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use e2e::{Host, Json, json, on};

use crate::fixtures::*;

#[test]
fn a_bad_option_gets_one_line_and_no_report() {
    let cases: &[(&[&str], &str)] = &[
        (&["--timeout", "soon"], "--timeout"),
        (&["--timeout", ""], "--timeout"),
        (&["--timeout=-1"], "--timeout"),
        (&["--timeout", "NaN"], "--timeout"),
        (&["--cpu", "1e999"], "--cpu"),
        (&["--memory", "-5"], "-5"),
        (&["--memory", "512"], "256M"),
        (&["--memory", "64X"], "--memory"),
        (&["--memory", "99999999999999999999G"], "--memory"),
        (&["--stack", "64"], "--stack"),
        (&["--max-disk", "full"], "--max-disk"),
        (&["--max-output", "lots"], "--max-output"),
        (&["--max-processes", "0"], "--max-processes"),
        (&["--max-processes", "1.5"], "--max-processes"),
        (&["--net", "wifi"], "loopback"),
        (&["--abnormal-exit", "256"], "--abnormal-exit"),
        (&["--env", "=1"], "--env"),
        (&["--timeot", "1s"], "--timeot"),
    ];
    on(EITHER_CALLER, |w| {
        let whole_lines: [&[&str]; 3] = [
            &["runner", "--"],
            &["runner", "--timeout"],
            &["runner", "doctor", "--xml"],
        ];
        let calls = cases
            .iter()
            .map(|(options, cause)| (w.runner(options, &["touch", "ran"]), *cause));
        for (call, cause) in calls.chain(whole_lines.map(|words| (w.call(words), ""))) {
            let done = call.run();
            assert!(
                done.code == 125 && done.stdout.is_empty() && !w.exists("ran"),
                "{done}"
            );
            assert!(
                done.stderr.lines().count() == 1 && done.stderr.contains(cause),
                "{done}"
            );
        }
        assert_eq!(w.call(&["runner"]).run().code, 125);
    });
}

#[test]
fn help_shows_every_option_and_an_example() {
    on(&[Host::Bare], |w| {
        let help = w.call(&["runner", "--help"]).ok().stdout;
        let names = "timeout cpu memory max-output max-processes max-file-size max-disk stack workdir hide ro rw env user net mpi gpu tty \
            passthrough report abnormal-exit";
        assert!(
            names
                .split(' ')
                .all(|name| help.contains(&format!("--{name}"))),
            "{help}"
        );
        assert!(
            help.contains("runner doctor") && help.to_lowercase().contains("example"),
            "{help}"
        );
        assert!(
            w.call(&["runner", "--version"])
                .ok()
                .stdout
                .starts_with("runner ")
        );
    });
}

#[test]
fn times_and_sizes_take_every_documented_form() {
    on(EITHER_CALLER, |w| {
        for time in ["30000ms", "30s", "1.5m", "30", "none"] {
            output(w.runner(&["--timeout", time, "--cpu", time], &["true"]));
        }
        for size in ["64M", "64MB", "1.5G", "67108864", "none"] {
            output(w.runner(
                &[
                    "--memory",
                    size,
                    "--max-output",
                    size,
                    "--max-file-size",
                    size,
                ],
                &["true"],
            ));
        }
        for (size, bytes) in [
            ("2K", 2048),
            ("2KB", 2048),
            ("1.5K", 1536),
            ("0.25M", 262_144),
            ("100", 100),
        ] {
            assert_eq!(
                w.runner(&["--max-output", size], &["yes"])
                    .json()
                    .text("stdout")
                    .len(),
                bytes,
                "{size}"
            );
        }
        let report = w.runner(&["--timeout", "0.002m"], &["sleep", "100"]).json();
        assert!(
            report.has(json!({"status": "timeout"})).number("wall_ms") >= 120.0,
            "{report}"
        );
    });
}

#[test]
fn the_default_file_size_limit_is_a_gibibyte() {
    on(EITHER_CALLER, |w| {
        let sparse = |offset: &str| {
            w.runner(
                &[],
                &[
                    "dd",
                    "if=/dev/zero",
                    "of=big",
                    "bs=1",
                    "count=1",
                    &format!("seek={offset}"),
                ],
            )
        };
        output(sparse("1073741823"));
        sparse("1073741824")
            .json()
            .has(json!({"status": "file_size_limit"}));
    });
}

#[test]
fn a_path_that_does_not_exist_is_refused() {
    on(Host::WORKING, |w| {
        let dangling = w.symlink("/no/such", "dangling");
        for option in ["--hide", "--ro", "--rw", "--workdir"] {
            refused(
                &w.runner(&[option, "/no/such"], &["touch", "ran"]).json(),
                "/no/such",
            );
            refused(
                &w.runner(&[option, &dangling], &["touch", "ran"]).json(),
                &dangling,
            );
        }
        refused(
            &w.runner(&["--workdir", &w.write("file", "")], &["true"])
                .json(),
            "/srv/work/file",
        );
        assert!(!w.exists("ran"));
    });
}

#[test]
fn arguments_arrive_unchanged() {
    on(EITHER_CALLER, |w| {
        let report = w
            .runner(
                &[],
                &["printf", "[%s]", "", "a b", "--timeout", "--", "$HOME", "*"],
            )
            .arg(OsStr::from_bytes(b"\xff"))
            .json();
        report.has(json!({"stdout": "[][a b][--timeout][--][$HOME][*][\u{fffd}]"}));
        w.runner(&[], &["doctor"])
            .json()
            .has(json!({"status": "start_failed"}));
    });
}

#[test]
fn report_goes_to_a_file_with_the_task_number() {
    on(Host::WORKING, |w| {
        course(w);
        let done = w
            .runner_sh(
                &["--report", "/autograder/results/r%t.json"],
                "echo hi; exit 3",
            )
            .env("SLURM_PROCID", "12")
            .run();
        assert!(done.code == 3 && done.stdout.is_empty(), "{done}");
        Json::parse(&w.read("/autograder/results/r12.json"))
            .has(json!({"exit_code": 3, "stdout": "hi\n"}));
        assert_eq!(w.list("/autograder/results"), ["r12.json", "results.json"]);
        w.runner(&["--report", "r%t.json"], &["true"]).ok();
        assert_eq!(
            (w.list("."), owner(w, "r0.json")),
            (vec!["r0.json".into()], (w.uid, w.uid))
        );
    });
}

#[test]
fn report_replaces_the_old_file_in_one_step() {
    on(Host::WORKING, |w| {
        let path = w.write("/srv/out/report", "old");
        let old = std::fs::File::open(&path).unwrap();
        let run = paused(w, &["--report", &path], "", "");
        assert_eq!(w.read(&path), "old");
        assert_eq!(run.wait().code, 0);
        assert_ne!(w.stat(&path).ino(), old.metadata().unwrap().ino());
        assert_eq!(std::io::read_to_string(old).unwrap(), "old");
    });
}

#[test]
fn the_command_cannot_redirect_or_forge_a_report_in_its_own_directory() {
    on(Host::WORKING, |w| {
        let victim = w.write("/srv/other/report", "kept");
        let options = ["--report", "out/report"];
        w.mkdir("out");
        w.runner_sh(&options, &format!("ln -s {victim} out/report; exit 3"))
            .run();
        Json::parse(&w.read("out/report")).has(json!({"exit_code": 3}));
        w.runner_sh(&options, "mv out moved; ln -s /srv/other out")
            .run();
        assert_eq!(
            (w.read(&victim), w.list("/srv/other").len()),
            ("kept".into(), 1)
        );

        w.mkdir("second");
        let forge = "mv second aside; mkdir second; echo forged > second/report";
        let done = w.runner_sh(&["--report", "second/report"], forge).run();
        assert!(
            done.code == 125 || w.read("second/report") != "forged\n",
            "{done}"
        );
    });
}

#[test]
fn a_report_that_cannot_be_written_is_a_sandbox_error_before_anything_runs() {
    on(EITHER_CALLER, |w| {
        let done = w
            .runner(&["--report", "/no/such/report"], &["touch", "ran"])
            .run();
        assert!(
            done.code == 125 && format!("{}{}", done.stdout, done.stderr).contains("/no/such"),
            "{done}"
        );
        assert!(!w.exists("ran"));
    });
}

#[test]
fn a_refusal_goes_to_the_report_file_too() {
    on(&[Host::Bare], |w| {
        assert_eq!(w.runner(&["--report", "report"], &["true"]).run().code, 125);
        Json::parse(&w.read("report")).has(json!({"version": 1, "status": "sandbox_error"}));
    });
}

#[test]
fn abnormal_exit_replaces_every_status_but_an_exit() {
    on(EITHER_CALLER, |w| {
        let option = ["--abnormal-exit", "7"];
        w.runner_sh(&option, "exit 139").json().exits(139);
        w.runner_sh(&option, "kill -SEGV $$")
            .json()
            .has(json!({"status": "signaled"}))
            .exits(7);
        w.runner(&option, &["./absent"]).json().exits(7);
        for (more, status) in [
            (["--max-output", "1"], "output_limit"),
            (["--ro", "/no/such"], "sandbox_error"),
        ] {
            w.runner(&[option, more].concat(), &["yes"])
                .json()
                .has(json!({"status": status}))
                .exits(7);
        }
        let mut run = paused(w, &option, "", "");
        let _input = run.child.stdin.take();
        run.signal(nix::sys::signal::Signal::SIGTERM);
        run.wait()
            .json()
            .has(json!({"status": "cancelled"}))
            .exits(7);
    });
}
