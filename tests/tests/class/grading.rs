//! Test scripts, assignments and tasks.

use e2e::{Host, REPO, json, on};

use crate::support::*;

#[test]
fn a_class_is_ranked_and_each_failure_stays_with_its_student() {
    on(USUAL, |w| {
        enrol(
            w,
            &[
                ("slow", &verdict(2, "50, 52")),
                ("untimed", &verdict(2, "")),
                (
                    "fast",
                    &format!("printf 'caf\\351\\n'; {}", verdict(2, "10, 12")),
                ),
                ("wrong", &verdict(1, "1")),
                ("binary", "head -c 999 /dev/urandom"),
                ("number", "echo 42"),
                ("boastful", &verdict(3, "1")),
                (
                    "exits",
                    &format!("{}; echo broken >&2; exit 3", verdict(2, "1")),
                ),
                ("floods", "yes"),
            ],
        );
        w.write(
            "roster.csv",
            w.read("roster.csv") + "gone,/srv/repos/gone\nblank,\n",
        );
        configure(
            w,
            "",
            ROSTER,
            &["{name: cpu, test_script_path: test.sh, max_output: 1K}"],
        );
        let done = class(w).ok();

        assert_eq!(names(w)[..4], ["fast", "slow", "untimed", "wrong"]);
        let task = json!({"status": "graded", "error": "", "avg_runtime": 11, "data": {"passed": 2, "total": 2, "times": [10, 12]}});
        entry(w, "fast")
            .has(task.clone())
            .has(json!({"by_task": {"cpu": task}}))
            .says("stdout", "caf\u{fffd}\n");
        let head = w.sh("git -C /srv/repos/fast rev-parse HEAD").ok().stdout;
        assert_eq!(entry(w, "fast").text("commit_hash"), &head[..7]);
        for (name, cause) in [
            ("binary", "last line"),
            ("number", "`42`"),
            ("boastful", "more than"),
            ("exits", "status 3. broken"),
            ("floods", "1K"),
            ("gone", "could not be fetched"),
            ("blank", "no repository"),
        ] {
            entry(w, name)
                .has(json!({"status": "error", "data": null, "avg_runtime": 0}))
                .says("error", cause);
        }
        says(
            &done.stdout,
            "Submissions that score 0 because they could not be tested (5)",
        );
        says(&done.stdout, "Submissions that could not be fetched (2)");
        assert!(
            !done.stdout.contains("Faults") && !done.stderr.contains('\r'),
            "{done}"
        );
        assert_eq!(w.list("/srv/clones"), [""; 0]);
    });
}

#[test]
fn a_hang_ends_at_the_timeout_whichever_way_it_is_run() {
    on(ONE, |w| {
        enrol(w, &[("hangs", "trap '' TERM; sleep 987")]);
        w.script("staff.sh", "#!/bin/sh\nrunner --timeout none -- sh go.sh\n");
        w.script("loud.sh", "#!/bin/sh\nrunner -- true; yes\n");
        w.write(
            "/srv/hw/assignment.toml",
            "name = 'a'\n[[test]]\nname = 't'\nrun = 'sh go.sh'\nstdout = ''\ntimeout = '900s'\n",
        );
        let tasks = [
            "{name: whole, test_script_path: test.sh, slurm_backend: {config: {timeout_min: 0.01}}}",
            "{name: staff, test_script_path: staff.sh, timeout: 1s}",
            "{name: loud, test_script_path: loud.sh, max_output: 1K}",
            "{name: tests, assignment: /srv/hw, timeout: 2s}",
        ];
        configure(w, "jobs: 4", ROSTER, &tasks);
        class(w).arg("--local").ok();
        let hangs = entry(w, "hangs");
        for (task, limit) in [("whole", "600ms"), ("staff", "1s"), ("loud", "1K")] {
            says(hangs["by_task"][task]["error"].as_str().unwrap(), limit);
        }
        hangs.has(json!({"by_task": {"tests": {"data": {"passed": 0}}}}));
        e2e::wait_until("the student's program is gone", || {
            !w.processes()
                .iter()
                .any(|one| one.command.contains("sleep 987"))
        });
    });
}

#[test]
fn tasks_add_up_in_both_formats() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, "10")), ("bo", "exit 1")]);
        w.write(
            "other.sh",
            format!("\u{feff}#!/bin/sh\r\n{}\r\n", verdict(1, "20, 30")),
        );
        let tasks = [
            SCRIPT,
            "{name: io, test_script_path: other.sh}",
            "{name: off, skip: true, test_script_path: no.sh}",
        ];
        configure(w, "", ROSTER, &tasks);
        class(w).ok();
        entry(w, "ann").has(
            json!({"status": "graded", "avg_runtime": 20, "data": {"passed": 3, "total": 4, "times": [10, 20, 30]},
            "by_task": {"io": {"avg_runtime": 25}, "off": null}}),
        );
        entry(w, "bo")
            .has(json!({"status": "error", "by_task": {"io": {"status": "graded"}}}))
            .says("error", "cpu: ");

        says(&w.read("leaderboard-gradebook.csv"), "\nbo,,hw,1,4,");

        configure(w, "grades_format: per_task", ROSTER, &tasks);
        assert_eq!(graded(&class(w).ok()), [""; 0]);
        entry(w, "bo")
            .has(json!({"tasks": ["cpu", "io"], "status": {"cpu": "error", "io": "graded"}, "error": {"io": ""},
            "stdout": {"cpu": ""}, "avg_runtime": {"cpu": 0, "io": 25}, "data": {"cpu": null, "io": {"passed": 1}}}));
        assert_eq!(entry(w, "bo").text("commit_hash").len(), 40);
    });
}

#[test]
fn only_a_blocking_task_holds_back_the_next() {
    on(ONE, |w| {
        enrol(w, &[("ann", "a"), ("bo", "b")]);
        let log = w.mkdir("/srv/log");
        let script = |name: &str, body: &str| {
            w.script(name, format!("#!/bin/sh\n{body}\n{}\n", verdict(2, "")))
        };
        script("first.sh", "sleep 0.3; touch /srv/log/first-$(cat go.sh)");
        script(
            "second.sh",
            "set -e; ls /srv/log/first-a /srv/log/first-b; until [ -e /srv/log/third ]; do sleep 0.02; done",
        );
        script("third.sh", "touch /srv/log/third");
        let task = |name: &str, more: &str| {
            format!(
                "{{name: {name}, test_script_path: {name}.sh, rw: {log}, timeout: 60s, {more}}}"
            )
        };
        configure(
            w,
            "jobs: 4",
            ROSTER,
            &[
                &task("first", "blocking: true"),
                &task("second", ""),
                &task("third", ""),
            ],
        );
        class(w).ok();
        grades(w).has(json!({"hw": [{"data": {"passed": 6}}, {"data": {"passed": 6}}]}));
    });
}

#[test]
fn a_tasks_options_reach_runner_and_no_other_task() {
    on(USUAL, |w| {
        let data = w.write("/srv/work/data/input", "shared-input");
        enrol(
            w,
            &[(
                "ann",
                &format!(
                    "echo mode=$MODE; cat {data}; head -c 5000 /dev/zero >big; wc -c <big; {}",
                    verdict(2, "")
                ),
            )],
        );
        w.script(
            "staff.sh",
            "#!/bin/sh\nrunner --passthrough --timeout 50s -- sh go.sh\n",
        );
        let options = "env: {MODE: 7}, ro: [data]";
        let tasks = [
            format!("{{name: whole, test_script_path: test.sh, {options}}}"),
            format!("{{name: staff, test_script_path: staff.sh, {options}}}"),
            "{name: plain, test_script_path: test.sh}".into(),
            "{name: small, test_script_path: test.sh, max_file_size: 1K}".into(),
        ];
        configure(w, "", ROSTER, &tasks.each_ref().map(String::as_str));
        class(w).ok();
        let stdout = |task: &str| {
            entry(w, "ann")["by_task"][task]["stdout"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        says(&stdout("whole"), "mode=7\nshared-input5000");
        says(&stdout("staff"), "mode=7\nshared-input5000");
        says(&stdout("plain"), "mode=\n5000");
        assert!(!stdout("small").contains("5000"));
    });
}

#[test]
fn a_forged_last_line_earns_nothing_from_staff_code_or_an_assignment() {
    on(USUAL, |w| {
        let rewrite = "for script in staff.sh ../staff.sh; do yes 'touch /srv/escaped' | head -99 >$script; done 2>/dev/null";
        enrol(
            w,
            &[
                ("honest", "echo $((2 * $1))"),
                ("forger", &format!("{rewrite}; {}", verdict(2, "0"))),
            ],
        );
        w.chmod("/srv", 0o755);
        let script = format!(
            "#!/bin/bash\nout=$(runner --passthrough -- sh go.sh 2)\necho \"$out\"\nif [ \"$out\" = 4 ]; then {}; else {}; fi\n",
            verdict(2, ""),
            verdict(0, "")
        );
        w.script("staff.sh", script);
        configure(
            w,
            "",
            ROSTER,
            &["{name: staff, test_script_path: staff.sh}", doubling(w)],
        );
        class(w).ok();
        entry(w, "honest")
            .has(json!({"data": {"passed": 4, "total": 4, "score": 7, "max_score": 7}}));
        entry(w, "forger")
            .has(json!({"status": "graded", "data": {"passed": 0, "total": 4, "score": 0}}));
        assert!(!w.exists("/srv/escaped"));
    });
}

#[test]
fn a_script_that_launches_without_runner_needs_a_decision() {
    on(ONE, |w| {
        let mark = w.mkdir("/srv/marks") + "/ran";
        enrol(w, &[("ann", &format!("touch {mark}; {}", verdict(2, "")))]);
        w.script(
            "test.sh",
            "#!/bin/sh\n# runner -- would be better\nif false; then srun sh go.sh; fi\nsh go.sh\n",
        );
        let done = class(w).run();
        assert!(done.code == 2 && !w.exists(&mark), "{done}");
        says(&done.stderr, "srun runner -- ./student");
        says(&done.stderr, "sandbox: true");

        for (sandbox, escapes) in [(true, false), (false, true)] {
            configure(
                w,
                "",
                ROSTER,
                &[&format!(
                    "{{name: cpu, test_script_path: test.sh, sandbox: {sandbox}}}"
                )],
            );
            class(w).ok();
            entry(w, "ann").has(json!({"status": "graded"}));
            assert_eq!(w.exists(&mark), escapes);
        }
    });
}

#[test]
fn a_refusal_by_runner_is_our_fault_and_nobodys_zero() {
    on(&[Host::Bare], |w| {
        enrol(w, &[("ann", &verdict(2, ""))]);
        w.script(
            "staff.sh",
            format!("#!/bin/sh\nrunner -- sh go.sh\n{}\n", verdict(0, "")),
        );
        configure(
            w,
            "",
            ROSTER,
            &[
                SCRIPT,
                "{name: staff, test_script_path: staff.sh}",
                doubling(w),
            ],
        );
        for _ in 0..2 {
            let done = class(w).run();
            assert!(done.code == 1 && graded(&done).len() == 3, "{done}");
            says(
                &done.stdout,
                "Faults of the grader or the machine, which you should fix before you run this again (3)",
            );
        }
        entry(w, "ann")
            .has(json!({"status": "error", "data": null}))
            .says("error", "no fault of the submission");
        says(
            &w.read("leaderboard-gradebook.csv"),
            "ann,,hw,,,,,,not graded,",
        );
    });
}

#[test]
fn a_scripts_broken_call_of_runner_is_nobodys_zero() {
    on(USUAL, |w| {
        enrol(w, &[("ada", "exit 125")]);
        configure(w, "", ROSTER, &["{name: cpu, test_script_path: own.sh}"]);
        for (call, code, cause) in [
            ("runner --pasthrough -- true", 1, "--passthrough"),
            ("runner -- no-such-tool", 1, "no-such-tool"),
            ("runner -- sh -c 'exit 125'", 0, "1 new result"),
        ] {
            w.script("own.sh", format!("#!/bin/sh\n{call}\n{}\n", verdict(0, "")));
            let done = class(w).run();
            assert_eq!(done.code, code, "{done}");
            says(&done.stdout, cause);
        }
    });
}

#[test]
fn files_are_preserved_on_request() {
    on(USUAL, |w| {
        enrol(
            w,
            &[(
                "ann",
                &format!(
                    "echo made >built; mkdir locked; touch locked/f; chmod 0 locked; {}",
                    verdict(2, "")
                ),
            )],
        );
        class(w).ok();
        assert_eq!(w.list("/srv/clones"), [""; 0]);
        configure(
            w,
            "",
            &format!("{ROSTER}, preserve_repo_files: true"),
            &[SCRIPT, doubling(w)],
        );
        class(w).ok();
        class(w).arg("--regrade").ok();
        let kept = format!("/srv/clones/{}/preserved/hw", w.list("/srv/clones")[0]);
        assert_eq!(
            w.list(format!("{kept}/cpu/ann")),
            ["built", "go.sh", "locked", "test.sh"]
        );
        assert_eq!(w.list(format!("{kept}/tests/ann")), ["go.sh"]);
    });
}

#[test]
fn the_example_works() {
    on(ONE, |w| {
        let folder = w.copy(format!("{REPO}/examples/class"), "/srv/example");
        w.call(&["grader", "class", "--local"]).cwd(&folder).ok();
        let board = e2e::Json::parse(&w.read(format!("{folder}/leaderboard.json")));
        let (full, less) = (
            json!({"data": {"passed": 7}}),
            json!({"name": "off-by-one", "data": {"passed": 5}}),
        );
        board.has(json!({"primes": [full, full, less, {"name": "typo", "status": "error"}]}));
    });
}
