//! Hidden paths cannot be listed, read, written or have their mode changed, by any route.

use e2e::{Host, World, json, on, on_emulated};

use crate::fixtures::*;

/// Checks a folder whose modes let anybody do anything.
#[track_caller]
fn check_hidden(w: &World, options: &[&str], folder: &str) {
    let file = w.chmod(w.write(format!("{folder}/key"), SECRET), 0o666);
    w.chmod(folder, 0o777);
    let script = format!(
        "cat {file}; ls {folder}; echo x >> {file}; touch {folder}/new; chmod 777 {file}; mv {file} {folder}/moved; rm -f {file}"
    );
    let report = attempt(w, options, &script);
    assert_eq!(report["stdout"], "started\n", "{folder}");
    assert!(
        !w.exists(format!("{folder}/new")) && w.read(&file) == SECRET,
        "{folder} was changed"
    );
    assert_eq!(mode(w, &file) & 0o111, 0, "{folder}");
    w.sh(&format!("set -e; {script}; rm {folder}/new")).ok();
}

#[test]
fn the_platforms_folders_are_hidden_by_default() {
    on(Host::WORKING, |w| {
        for folder in [
            "/autograder",
            "/autograder/source",
            "/autograder/results",
            "/grade",
        ] {
            check_hidden(w, &[], folder);
        }
        for name in ["tests", "data", "results", "shared", "serverFilesCourse"] {
            check_hidden(w, &[], &format!("/grade/{name}"));
        }
        w.export("AUTOGRAD_ROOT", "/opt/autograd");
        check_hidden(w, &[], "/opt/autograd");
    });
}

#[test]
fn the_callers_home_is_hidden_wherever_the_variable_points() {
    on(Host::WORKING, |w| {
        check_hidden(w, &[], w.home);
        w.export("HOME", "/opt/elsewhere");
        check_hidden(w, &[], "/opt/elsewhere");
        check_hidden(w, &[], w.home);
    });
}

#[test]
fn hide_closes_a_folder_or_a_file_within_a_system_directory() {
    on(Host::WORKING, |w| {
        let (open, key) = (
            w.write("/opt/course/handout", "read me\n"),
            w.write("/opt/course/key.txt", SECRET),
        );
        assert_eq!(output(w.runner(&[], &["cat", &key])), SECRET);
        let options = ["--hide", "/opt/course/private", "--hide", &key];
        check_hidden(w, &options, "/opt/course/private");
        w.denied(&options, &format!("grep SECRET {key}"));
        assert_eq!(output(w.runner(&options, &["cat", &open])), "read me\n");
    });
}

#[test]
fn a_hidden_path_that_is_a_link_hides_its_target() {
    on(Host::WORKING, |w| {
        w.mkdir("/opt/real");
        w.symlink("/opt/real", "/autograder");
        check_hidden(w, &[], "/opt/real");
        w.mkdir("/opt/other");
        check_hidden(
            w,
            &["--hide", &w.symlink("../opt/other", "/srv/alias")],
            "/opt/other",
        );
    });
}

#[test]
fn no_indirect_route_reads_a_hidden_file() {
    on(Host::WORKING, |w| {
        course(w);
        let holder = w
            .sh("exec sleep 100 7< answers")
            .cwd("/autograder/source")
            .spawn();
        let pid = holder.pid();
        e2e::wait_until("the file is held", || w.exists(format!("/proc/{pid}/fd/7")));
        for (folder, up) in [(e2e::WORK, "../../autograder"), (SUBMISSION, "..")] {
            w.cd(folder);
            w.symlink(ANSWERS, format!("{folder}/planted"));
            for path in [
                "planted".to_owned(),
                format!("{up}/source/answers"),
                format!("/proc/self/cwd/{up}/source/answers"),
                format!("/proc/self/root{ANSWERS}"),
                format!(
                    "/proc/$PPID/root{ANSWERS} /proc/1/root{ANSWERS} /proc/{pid}/root{ANSWERS}"
                ),
                format!("/proc/{pid}/cwd/answers"),
                format!("/proc/{pid}/fd/7"),
            ] {
                w.denied(&[], &format!("cat {path} | grep SECRET"));
            }
            w.denied(&[], &format!("ln -sf {ANSWERS} soft && cat soft"));
            w.denied(&[], &format!("ln {ANSWERS} hard && cat hard && rm hard"));
            w.denied(&[], "probe rename /autograder/source mine && cat mine/answers && mv mine /autograder/source");
        }
    });
}

#[test]
fn a_hidden_folder_cannot_be_watched_for_the_names_in_it() {
    on(Host::WORKING, |w| {
        course(w);
        let watch = "probe watch /autograder/source; true";
        let names_seen = |call: e2e::Call| {
            let mut run = call.stdin(std::process::Stdio::piped()).spawn();
            e2e::wait_until("it watches or fails", || {
                std::fs::remove_file("watching").is_ok() || !run.is_alive()
            });
            w.read(ANSWERS);
            run.wait().stdout.contains("answers")
        };
        assert!(!names_seen(w.runner_sh(&[], watch)));
        assert!(names_seen(w.sh(watch)));
    });
}

#[test]
fn a_hidden_program_cannot_be_run() {
    on(Host::WORKING, |w| {
        let probe = w.sh("command -v probe").ok().stdout;
        let solution = w.copy(probe.trim(), "/autograder/source/solution");
        w.denied(&[], &format!("{solution} use"));
        w.runner(&[], &[&solution, "use"])
            .json()
            .has(json!({"status": "start_failed"}));
    });
}

#[test]
fn prairielearns_student_folder_works_and_its_neighbours_are_hidden() {
    on(Host::WORKING, |w| {
        w.write("/grade/student/answer.sh", "echo 4");
        w.cd("/grade/student");
        assert_eq!(
            output(w.runner(&[], &["sh", "/grade/student/answer.sh"])),
            "4\n"
        );
        for name in ["tests", "data", "results", "anything"] {
            check_hidden(w, &[], &format!("/grade/{name}"));
        }
    });
}

#[test]
fn neighbours_are_hidden_at_every_level_above_a_deep_work_directory() {
    on(Host::WORKING, |w| {
        for top in ["/autograder/source", w.home] {
            w.cd(w.mkdir(format!("{top}/a/b/work")));
            assert_eq!(
                output(w.runner_sh(&[], &format!("echo 1 > {top}/a/b/work/f; cat f"))),
                "1\n"
            );
            for level in ["", "/a", "/a/b"] {
                w.denied(
                    &[],
                    &format!("cat {}", w.write(format!("{top}{level}/notes"), SECRET)),
                );
                w.denied(&[], &format!("ls {top}{level} | grep notes"));
            }
        }
    });
}

#[test]
fn a_private_folder_above_the_work_directory_keeps_its_other_files() {
    on(Host::WORKING, |w| {
        let key = w.write("/tmp/job/key", SECRET);
        w.chmod("/tmp/job", 0o700);
        w.cd(w.mkdir("/tmp/job/work"));
        let before = attributes("/tmp/job");
        output(w.runner(&[], &["ls", "/tmp/job/work"]));
        w.denied(&[], &format!("cat {key}"));
        assert_eq!(
            attributes("/tmp/job")[std::path::Path::new("/tmp/job")],
            before[std::path::Path::new("/tmp/job")]
        );
    });
}

#[test]
fn a_file_made_beside_the_work_directory_during_the_run_is_hidden() {
    on(&except(&[Host::Gradescope]), |w| {
        course(w);
        w.cd(SUBMISSION);
        let run = paused(w, &[], "", "! cat ../late");
        w.write("/autograder/late", SECRET);
        resume(run);
    });
}

#[test]
fn no_call_changes_the_mode_of_a_file_that_is_not_writable() {
    let everywhere = ["fchmodat", "fchmod", "proc", "relative"];
    let where_offered = [
        "chmod",
        "fchmodat2",
        "handle",
        "setxattr",
        "lsetxattr",
        "fsetxattr",
        "setxattrat",
    ];
    on(Host::WORKING, |w| {
        let files = [
            ANSWERS,
            "/srv/data/input",
            "/srv/other/grades",
            "/opt/tool/settings",
        ]
        .map(|path| w.write(path, SECRET));
        let link = w.symlink(ANSWERS, "link");
        let targets = format!("{} {link}", files.join(" "));
        for route in everywhere.into_iter().chain(where_offered) {
            files.iter().for_each(|file| drop(w.chmod(file, 0o644)));
            let script = format!("for file in {targets}; do probe chmod {route} $file; done");
            attempt(w, &["--ro", "/srv/data"], &script);
            assert!(
                files.iter().all(|file| mode(w, file) & 0o111 == 0),
                "{route}: {:?}",
                files.each_ref().map(|f| mode(w, f))
            );
            w.sh(&script).run();
            let worked = files.iter().all(|file| mode(w, file) == 0o777);
            assert!(
                worked || where_offered.contains(&route),
                "the control of {route} failed"
            );
        }
    });
}

#[test]
fn its_own_files_take_any_mode() {
    on(Host::WORKING, |w| {
        for route in ["fchmodat", "fchmod", "proc", "relative"] {
            let script = format!(
                "touch {route} $TMPDIR/f && probe chmod {route} ./{route} && probe chmod {route} $TMPDIR/f"
            );
            output(w.runner_sh(&[], &script));
            assert_eq!(mode(w, route), 0o777, "{route}");
        }
        output(w.runner_sh(
            &[],
            "mkdir d && cd d && touch f && chmod 0 f && chmod 640 f && chmod 750 .",
        ));
        assert_eq!((mode(w, "d"), mode(w, "d/f")), (0o750, 0o640));
    });
}

#[test]
fn swapping_a_link_does_not_carry_a_mode_change_outside() {
    on(Host::WORKING, |w| {
        let key = w.chmod(w.write("/srv/other/key", SECRET), 0o600);
        let race = format!("touch own && probe chmod-race own {key}");
        e2e::wait_until("a change lands between two flips", || {
            output(w.runner_sh(&[], &race));
            mode(w, "own") == 0o777
        });
        assert_eq!(mode(w, &key), 0o600);
        e2e::wait_until("the control wins the race", || {
            w.sh(&race).run().code == 0 && mode(w, &key) == 0o777
        });
    });
}

#[test]
fn no_call_empties_a_file_that_is_not_writable() {
    on(Host::WORKING, |w| {
        for route in ["truncate", "openat", "neither", "openat2"] {
            let files =
                [ANSWERS, "/srv/data/input", "/srv/other/grades"].map(|path| w.write(path, SECRET));
            let script = format!(
                "for file in {}; do probe truncate {route} $file; done",
                files.join(" ")
            );
            attempt(w, &["--ro", "/srv/data"], &script);
            assert!(files.iter().all(|file| w.read(file) == SECRET), "{route}");
            w.sh(&script).run();
            let is_portable = matches!(route, "truncate" | "openat");
            assert!(
                files.iter().all(|file| w.read(file).is_empty()) || !is_portable,
                "the control of {route} failed"
            );
        }
        assert_eq!(
            output(w.runner_sh(
                &[],
                "echo 1 > f; echo 2 > f; cat f; probe truncate truncate f; cat f"
            )),
            "2\n"
        );
    });
}

#[test]
fn a_file_system_without_access_lists_hides_as_well() {
    on_emulated(Host::WORKING, |w| {
        without_access_lists(w, "/autograder");
        course(w);
        w.chmod("/autograder", 0o700);
        w.cd(SUBMISSION);
        assert_eq!(
            output(w.runner_sh(&[], &format!("sh {SUBMISSION}/hello.sh | tee out"))),
            "hello\n"
        );
        assert_eq!(owner(w, &format!("{SUBMISSION}/out")), (w.uid, w.uid));
        assert_eq!(mode(w, "/autograder"), 0o700);
        w.denied(&[], &format!("cat {METADATA}"));
        check_hidden(w, &[], "/autograder/source");
    });
}

#[test]
fn a_hidden_folder_on_a_read_only_mount_is_hidden_or_refused() {
    on_emulated(Host::WORKING, |w| {
        course(w);
        w.call_as_root(&["mount", "--bind", "-o", "ro", "/autograder", "/autograder"])
            .ok();
        let report = w.runner(&[], &["cat", ANSWERS]).json();
        report.has(json!({"stdout": ""}));
        if report["status"] != "exited" {
            assert_eq!(w.host, Host::Gradescope, "{report}");
            refused(&report, "/autograder");
        }
        w.call(&["cat", ANSWERS]).ok();
    });
}

#[test]
fn a_named_user_who_owns_a_hidden_file_cannot_read_it() {
    on(Host::ROOT, |w| {
        course(w);
        for path in ["/autograder", "/autograder/source", ANSWERS] {
            w.chown(path, e2e::PUPIL.id);
        }
        let script = format!("chmod 777 /autograder /autograder/source; cat {ANSWERS}");
        let report = w.runner_sh(&["--user", e2e::PUPIL.name], &script).json();
        report.has(json!({"stdout": ""}));
        assert!(
            report["status"] == "exited" || w.host == Host::Gradescope,
            "{report}"
        );
    });
}
