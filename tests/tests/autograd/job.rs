//! One job, from standard input.

use e2e::{Host, World, json, on, wait_until};
use nix::sys::signal::Signal;

use crate::test_host::worker_configuration;
use crate::{
    JOB, ROOT, assert_says, autograd, configuration, feedback, feedback_bytes, grade, job_folders,
};

const DOCKER: &[Host] = &[Host::Docker];
const BOTH_WAYS: [&str; 2] = ["sandbox: true", "sandbox: false"];
const OWN_SCRIPT: &str = r#"grade_command: ["$AUTOGRAD_GRADER_ROOT/grade.sh"]"#;

fn grade_script(w: &World, body: &str, lines: &[&str]) -> e2e::Json {
    w.script(
        format!("{ROOT}/_grader/grade.sh"),
        format!("#!/bin/sh\n{body}\n"),
    );
    grade(w, &[lines, &[OWN_SCRIPT]].concat())
}

#[test]
fn the_stages_run_in_order_in_the_job_directory() {
    on(Host::WORKING, |w| {
        for sandbox in BOTH_WAYS {
            let result = grade_script(
                w,
                r#"cat job_data.json supplied; [ "$PWD" = "$AUTOGRAD_JOB_DIR" ] && echo " $AUTOGRAD_ROOT $AUTOGRAD_GRADER_ROOT"
                   echo graded >mark; exit 87"#,
                &[
                    sandbox,
                    r#"init_commands: [["touch", "/srv/work/init"]]"#,
                    "setup_commands:",
                    r#"  - ["sh", "-c", "stat --format %a . >supplied; echo not feedback"]"#,
                    r#"cleanup_commands: [["cp", "${AUTOGRAD_JOB_DIR}/mark", "/srv/work"]]"#,
                ],
            );
            result
                .exits(0)
                .has(json!({"gid": "g1", "grading": {"score": 87, "error": null}}));
            assert_eq!(
                feedback(&result),
                format!("{JOB}700\n {ROOT} {ROOT}/_grader\n")
            );
            assert_eq!(w.read("mark"), "graded\n");
            assert!(!w.exists("init") && job_folders(w, ROOT).is_empty());
            w.write("mark", "");
        }
    });
}

#[test]
fn null_stages_and_a_missing_timeout_work_and_silence_is_null() {
    on(DOCKER, |w| {
        let lines = [
            "init_commands:",
            "  # none",
            "setup_commands:",
            "grade_command: [sleep, 0.1]",
            "cleanup_commands:",
        ];
        assert_eq!(
            *grade(w, &lines),
            json!({"gid": "g1", "grading": {"score": 0, "feedback": null}})
        );
    });
}

#[test]
fn arguments_expand_without_a_shell_and_only_listed_variables_are_inherited() {
    on(DOCKER, |w| {
        let command =
            r#"grade_command: [sh, -c, 'printenv TERM_NAME TOKEN; printenv "A"', "$TERM_NAME"]"#;
        let run = |lines: &[&str]| {
            w.write(
                format!("{ROOT}/_grader/configuration.yml"),
                configuration(lines),
            );
            feedback(
                &autograd(w, "job")
                    .env("TERM_NAME", "fall; *")
                    .env("TOKEN", "secret")
                    .input(JOB)
                    .json(),
            )
        };
        assert_eq!(
            run(&[
                r#"grade_command: [printf, "<%s>", "$TERM_NAME", "$NONE$1", "${AUTOGRAD_ROOT}x"]"#
            ]),
            "<fall; *><></opt/autogradx>"
        );
        assert_eq!(
            run(&[command, "env: [TERM_NAME, A=$AUTOGRAD_ROOT]"]),
            "fall; *\n/opt/autograd\n"
        );
        assert_eq!(run(&[command, "sandbox: false"]), "fall; *\nsecret\n");
    });
}

#[test]
fn the_grade_command_reads_its_own_file_and_no_secret() {
    on(Host::WORKING, |w| {
        let mut secrets = [
            "_ssh/ssh-privatekey",
            "_grader/answers",
            "_grader/.git/config",
            "job_other/job_data.json",
        ]
        .map(|path| w.write(format!("{ROOT}/{path}"), "SECRET\n"))
        .to_vec();
        secrets.push(w.write("/opt/keys/deploy", "SECRET\n"));
        let worker = worker_configuration("amqp://localhost", "host:course", "master", "SECRET");
        let worker = worker.replace("/opt/autograd/_ssh/ssh-privatekey", "/opt/keys/deploy");
        secrets.push(w.write(format!("{ROOT}/_conf/configuration.yml"), worker));
        w.write(
            format!("{ROOT}/_grader/grade.sh"),
            format!("cat \"$1\" {}; exit 5", secrets.join(" ")),
        );

        let command =
            r#"grade_command: [sh, $AUTOGRAD_GRADER_ROOT/grade.sh, $AUTOGRAD_GRADER_ROOT/answers]"#;
        let control = grade(w, &[command, "sandbox: false"]);
        assert_eq!(
            feedback(&control).matches("SECRET").count(),
            secrets.len() + 1
        );
        // The second round follows autograd's advice, which takes read access to the script away from other users.
        for _ in 0..2 {
            let result = grade(w, &[command]);
            assert!(
                result["grading"]["score"] == 5 && !feedback(&result).contains("SECRET"),
                "{}",
                feedback(&result)
            );
            assert_says(&result.done().stderr, "which the sandbox closes");
            w.call(&["chmod", "-R", "o-r", ROOT]).ok();
        }
    });
}

#[test]
fn limits_and_readable_paths_come_from_the_configuration() {
    on(DOCKER, |w| {
        w.write(format!("{ROOT}/_grader/data/input"), "shared");
        let opened = grade_script(
            w,
            "cat $AUTOGRAD_GRADER_ROOT/data/input",
            &["ro: [$AUTOGRAD_GRADER_ROOT/data]"],
        );
        assert_eq!(feedback(&opened), "shared");
        let hog = grade_script(
            w,
            r#"python3 -c 'import time; a = b"x" * (200 << 20); time.sleep(50)'; exit 9"#,
            &["memory: 64M"],
        );
        hog.exits(0).has(json!({"grading": {"score": 0}}));
        assert_says(&feedback(&hog), "memory");
        for (limit, body, cause) in [
            ("cpu: 0.2", "timeout 20 sh -c 'while :; do :; done'", "CPU"),
            (
                "max_output: 1K",
                "head -c 100000 /dev/zero; sleep 20",
                "output",
            ),
        ] {
            let result = grade_script(w, &format!("{body}; exit 9"), &[limit]);
            result.exits(0).has(json!({"grading": {"score": 0}}));
            assert_says(&feedback(&result), cause);
        }
    });
}

#[test]
fn a_crash_or_a_timeout_is_no_score() {
    on(DOCKER, |w| {
        for sandbox in BOTH_WAYS {
            for (body, timeout, cause) in [
                ("kill -SEGV $$", "60", "SIGSEGV"),
                ("sh -c 'kill -SEGV $$'; exit $?", "60", "SIGSEGV"),
                ("timeout 0.1 sleep 60", "60", "timed out"),
                ("setsid sleep 600 & sleep 600", "1", "timed out"),
            ] {
                let result = grade_script(
                    w,
                    &format!("echo begun; {body}"),
                    &[sandbox, &format!("grade_timeout: {timeout}")],
                );
                result
                    .exits(0)
                    .has(json!({"grading": {"score": 0, "error": null}}));
                assert_says(&feedback(&result), cause);
                assert!(timeout == "1" || feedback(&result).starts_with("begun\n"));
                assert!(w.processes().is_empty(), "{:?}", w.processes());
            }
            w.write(format!("{ROOT}/_grader/grade.py"), "import answer\n");
            let result = grade(
                w,
                &[
                    sandbox,
                    "grade_command: [python3, $AUTOGRAD_GRADER_ROOT/grade.py]",
                ],
            );
            result.has(json!({"grading": {"score": 0}}));
            assert_says(&feedback(&result), "crashed with the Python error");
        }
    });
}

#[test]
fn max_score_says_which_exit_codes_are_scores() {
    on(DOCKER, |w| {
        grade_script(w, "exit 1", &[]).has(json!({"grading": {"score": 1}}));
        grade_script(w, "exit 255", &[]).has(json!({"grading": {"score": 255}}));
        assert_says(&feedback(&grade_script(w, "exit 139", &[])), "max_score");
        grade_script(w, "exit 139", &["max_score: 150"]).has(json!({"grading": {"score": 139}}));
        grade_script(w, "exit 255", &["max_score: 150"])
            .exits(1)
            .has(json!({"grading": {"score": 0}}));
    });
}

#[track_caller]
fn assert_not_graded(result: &e2e::Json, status: i32, cause: &str) {
    result
        .exits(status)
        .has(json!({"gid": "g1", "grading": {"score": 0}}));
    assert_says(
        result["grading"]["error"].as_str().unwrap_or_default(),
        cause,
    );
    assert_says(&feedback(result), cause);
    assert_says(&feedback(result), "NOT graded");
}

#[test]
fn a_missing_command_is_a_fault() {
    on(DOCKER, |w| {
        for sandbox in BOTH_WAYS {
            assert_not_graded(
                &grade(w, &[sandbox, "grade_command: [./absent]"]),
                1,
                "could not start",
            );
            assert_not_graded(&grade_script(w, "absent", &[sandbox]), 1, "not found");
            assert_not_graded(
                &grade_script(w, "./job_data.json", &[sandbox]),
                1,
                "not executable",
            );
            assert_not_graded(
                &grade(w, &[sandbox, "grade_command: [sh, -e, absent.sh]"]),
                1,
                "does not exist",
            );
            assert_not_graded(
                &grade_script(w, "if true; fi", &[sandbox]),
                1,
                "syntax error",
            );
            w.script(
                format!("{ROOT}/_grader/grade.sh"),
                "#!/bin/sh\r\nexit 3\r\n",
            );
            assert_not_graded(&grade(w, &[sandbox, OWN_SCRIPT]), 1, "Windows line ending");
        }
    });
}

#[test]
fn a_host_that_cannot_sandbox_is_a_fault() {
    on(&[Host::Bare], |w| {
        assert_not_graded(&grade_script(w, "exit 9", &[]), 1, "")
    });
}

#[test]
fn a_failed_set_up_ends_the_job_but_a_failed_clean_up_does_not() {
    on(DOCKER, |w| {
        let clean_up = r#"cleanup_commands: [["false"], [touch, /srv/work/cleaned]]"#;
        let set_up =
            r#"setup_commands: [[sh, -c, "echo SECRET; exit 3"], [touch, /srv/work/second]]"#;
        let result = grade_script(w, "exit 50", &[set_up, clean_up]);
        assert_not_graded(&result, 1, "`sh` in setup_commands failed (exit status: 3)");
        assert!(result.done().stderr.contains("SECRET") && !feedback(&result).contains("SECRET"));
        assert!(w.exists("cleaned") && !w.exists("second"));

        let result = grade_script(w, "exit 50", &[clean_up]);
        result.exits(0).has(json!({"grading": {"score": 50}}));
        assert_says(&result.done().stderr, "`false` in cleanup_commands failed");
    });
}

#[test]
fn a_background_child_neither_costs_the_score_nor_survives() {
    on(DOCKER, |w| {
        for sandbox in BOTH_WAYS {
            let server = r#"setup_commands: [[sh, -c, "setsid sleep 700 &"]]"#;
            let look = r#"cleanup_commands: [[sh, -c, "cat /proc/[0-9]*/cmdline | tr '\\0' ' ' >/srv/work/seen"]]"#;
            let result = grade_script(
                w,
                "setsid sh -c 'sleep 600 & wait' & exit 100",
                &[sandbox, server, look],
            );
            result.has(json!({"grading": {"score": 100, "feedback": null}}));
            let seen = w.read("seen");
            assert!(
                seen.contains("sleep 700") && !seen.contains("sleep 600"),
                "{seen}"
            );
            assert!(w.processes().is_empty(), "{:?}", w.processes());
        }
    });
}

#[test]
fn a_child_that_the_job_did_not_start_survives() {
    on(DOCKER, |w| {
        for sandbox in BOTH_WAYS {
            let lines = [
                sandbox,
                "grade_command: [sh, -c, 'setsid sleep 600 & exit 7']",
            ];
            w.write(
                format!("{ROOT}/_grader/configuration.yml"),
                configuration(&lines),
            );
            w.sh("sleep 700 >/dev/null 2>&1 & exec grader autograd job")
                .env("AUTOGRAD_ROOT", ROOT)
                .input(JOB)
                .json()
                .exits(0)
                .has(json!({"grading": {"score": 7}}));
            let left = w.processes();
            assert!(
                left.len() == 1 && left[0].command == "sleep 700",
                "{left:?}"
            );
            left[0].signal(Signal::SIGKILL);
            wait_until("it has ended", || w.processes().is_empty());
        }
    });
}

#[test]
fn nothing_that_a_submission_prints_voids_its_grade() {
    on(DOCKER, |w| {
        let lies = w.write(
            format!("{ROOT}/_grader/lies"),
            format!(
                "su: Authentication failure\nrunuser: may not be used by non-root users\n\
                 sudo: a password is required\nrunner: cannot make a sandbox\n\
                 {ROOT}/_grader/grade.sh: 2: Syntax error: \"fi\" unexpected\n\
                 {ROOT}/_grader/grade.sh: line 2: syntax error near unexpected token `fi'\n"
            ),
        );
        let copy = format!("setup_commands: [[cp, {lies}, .]]");
        for sandbox in ["sandbox:", "sandbox: true", "sandbox: false"] {
            // su fails with 1, and a shell's syntax error with 2.
            for score in [1, 2, 90] {
                let result =
                    grade_script(w, &format!("cat lies >&2; exit {score}"), &[sandbox, &copy]);
                result
                    .exits(0)
                    .has(json!({"grading": {"score": score, "error": null}}));
                assert_eq!(feedback(&result), w.read(&lies));
            }
        }
    });
}

#[test]
fn the_first_release_s_hidden_flag_is_accepted() {
    on(DOCKER, |w| {
        let plain = grade_script(w, "exit 4", &[]);
        let flagged = autograd(w, "job").arg("--for-worker").input(JOB).json();
        assert_eq!(**flagged.exits(0), *plain);
    });
}

#[test]
fn feedback_keeps_its_bytes_and_is_bounded() {
    on(DOCKER, |w| {
        for sandbox in BOTH_WAYS {
            assert_eq!(
                feedback_bytes(&grade_script(w, r"printf '\377\0' >&2", &[sandbox])),
                b"\xff\0"
            );
            let flood = grade_script(
                w,
                "echo first; yes | head -c 30000000; echo last; exit 7",
                &[sandbox],
            );
            let text = feedback(flood.has(json!({"grading": {"score": 7}})));
            assert!(
                text.starts_with("first\n") && text.ends_with("last\n") && text.len() < 1_100_000
            );
            assert_says(&text, "bytes of output are left out");
        }
    });
}

#[test]
fn a_script_that_changes_user_must_choose_and_then_works() {
    on(DOCKER, |w| {
        let body = "chown -R nobody $AUTOGRAD_JOB_DIR\nsu -c 'id -un; sleep 600 & exit 42' -s /bin/bash nobody";
        assert_not_graded(&grade_script(w, body, &[]), 2, "sandbox: false");
        let copied = r#"setup_commands: [[cp, $AUTOGRAD_GRADER_ROOT/grade.sh, inner.sh]]"#;
        assert_not_graded(
            &grade(w, &[copied, "grade_command: [sh, inner.sh]"]),
            2,
            "sandbox: false",
        );

        let result = grade_script(w, body, &["sandbox: false"]);
        assert_eq!(
            feedback(result.has(json!({"grading": {"score": 42}}))),
            "nobody\n"
        );
        assert!(w.processes().is_empty(), "{:?}", w.processes());
    });
}

#[test]
fn an_unconfined_script_can_call_runner() {
    on(DOCKER, |w| {
        let answer = w.write(format!("{ROOT}/_grader/answer"), "SECRET");
        let body = format!(
            "runner --passthrough -- sh -c 'echo ran; cat {answer}'; exit $(wc -c <{answer})"
        );
        assert_not_graded(&grade_script(w, &body, &[]), 2, "calls runner");
        grade_script(w, &body, &["sandbox: false"]);
        let result = autograd(w, "job")
            .env("PATH", "/usr/bin:/bin")
            .input(JOB)
            .json();
        let text = feedback(result.has(json!({"grading": {"score": 6}})));
        assert!(text.contains("ran") && !text.contains("SECRET"), "{text}");
        assert_not_graded(
            &grade_script(w, "runner -- no-such-cc a.c || exit 0", &["sandbox: false"]),
            1,
            "no-such-cc",
        );
    });
}

#[test]
fn whatever_the_submission_builds_is_removed() {
    on(&[Host::Docker, Host::Landlock], |w| {
        let kept = w.write("kept/file", "kept");
        let body = r#"ln -s /srv/work/kept link; mkdir -p closed/in; chmod 0 closed
            python3 -c 'import os; [(os.mkdir("d"), os.chdir("d")) for _ in range(3000)]' && exit 3"#;
        grade_script(w, body, &[])
            .exits(0)
            .has(json!({"grading": {"score": 3}}));
        assert!(job_folders(w, ROOT).is_empty() && w.exists(kept));
    });
}

#[test]
fn a_cancelled_job_leaves_no_result_and_nothing_else() {
    on(DOCKER, |w| {
        for sandbox in BOTH_WAYS {
            let lines = [sandbox, "grade_command: [sleep, 600]"];
            w.write(
                format!("{ROOT}/_grader/configuration.yml"),
                configuration(&lines),
            );
            let job = autograd(w, "job").input(JOB).spawn();
            wait_until("it grades", || {
                w.processes()
                    .iter()
                    .any(|process| process.command == "sleep 600")
            });
            // A worker that dies signals its job more than once.
            job.signal(Signal::SIGINT);
            job.signal(Signal::SIGTERM);
            let done = job.wait();
            assert!(done.code == 1 && done.stdout.is_empty(), "{done}");
            assert!(w.processes().is_empty() && job_folders(w, ROOT).is_empty());
        }
    });
}

#[test]
fn a_bad_call_job_or_configuration_is_named() {
    on(DOCKER, |w| {
        let refused = |call: e2e::Call, cause: &str| {
            let done = call.run();
            assert!(
                done.code == 2 && done.stdout.is_empty() && done.stderr.contains(cause),
                "{done}"
            );
        };
        refused(w.call(&["grader", "autograd", "job"]), "set AUTOGRAD_ROOT");
        w.mkdir(ROOT);
        refused(autograd(w, "job").input(JOB), "_grader/configuration.yml");
        refused(autograd(w, "serve"), "_conf/configuration.yml");
        refused(autograd(w, "job").input("{}"), "\"gid\"");
        w.write(
            format!("{ROOT}/_grader/configuration.yml"),
            "\u{feff}grader:\r\n  grade_command: ./grade.sh\r\n",
        );
        refused(
            autograd(w, "job").input(JOB),
            "configuration.yml:2: a command must be a list",
        );
        w.write(
            format!("{ROOT}/_grader/configuration.yml"),
            "grader:\n  grade_command: # to do\n",
        );
        refused(
            autograd(w, "job").input(JOB),
            "configuration.yml:2: a command must be a list",
        );
        w.write(
            format!("{ROOT}/_conf/configuration.yml"),
            worker_configuration("rabbitmq", "a", "b", ""),
        );
        refused(autograd(w, "serve"), "configuration.yml:2: ");
    });
}
