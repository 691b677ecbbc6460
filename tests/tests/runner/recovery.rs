//! The caller's files come back even if `runner` is killed outright, and what cannot come back is named.

use e2e::{Host, PUPIL, Running, TEACHER, WORK, World, json, on, on_emulated, wait_until};
use nix::sys::signal::Signal;

use crate::fixtures::*;

/// Kills both of `runner`'s processes, so that neither sees the other go.
fn kill_outright(w: &World, mut run: Running) {
    let supervisor = w
        .processes()
        .into_iter()
        .find(|process| process.parent == run.pid())
        .unwrap();
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        run.signal(signal);
        supervisor.signal(signal);
    }
    run.child.wait().unwrap();
    wait_until("the supervisor is gone", || {
        w.processes()
            .iter()
            .all(|process| process.pid != supervisor.pid)
    });
}

fn warnings(report: &e2e::Json) -> String {
    report["warnings"].to_string()
}

#[test]
fn the_next_run_or_doctor_hands_back_what_a_killed_run_left() {
    on(Host::ROOT, |w| {
        course(w);
        w.chown(w.write(format!("{SUBMISSION}/deep/theirs"), ""), PUPIL.id);
        w.chmod(w.write("/srv/private/data", ""), 0o600);
        let options = ["--ro", &w.chmod("/srv/private", 0o700)];
        // Without access lists, a private path cannot be opened for one run.
        if w.runner(&options, &["true"])
            .json()
            .text("message")
            .contains("is private")
        {
            w.chmod("/srv/private", 0o755);
        }
        let everything = || [attributes("/autograder"), attributes("/srv/private")];
        let (tidy, before) = (Tidy::new(w), everything());
        for next in [&["runner", "--", "true"][..], &["runner", "doctor"]] {
            w.cd(SUBMISSION);
            let run = paused(
                w,
                &options,
                "touch /tmp/left $HOME/left; probe use segments 1 children 2 hops 200",
                "",
            );
            kill_outright(w, run);
            assert_ne!(owner(w, SUBMISSION).0, 0);

            let done = w.call(next).cwd(WORK).ok();
            assert!(
                done.stdout.contains("was killed") && done.stdout.contains(SUBMISSION),
                "{done}"
            );
            tidy.check();
            assert_eq!(w.read("/proc/sysvipc/shm").lines().count(), 1);
            let marker = w
                .list(SUBMISSION)
                .into_iter()
                .find(|name| name.starts_with("paused"))
                .unwrap();
            assert_eq!(owner(w, &format!("{SUBMISSION}/{marker}")), (0, 0));
            std::fs::remove_file(marker).unwrap();
            assert_eq!(everything(), before);
            w.runner(&[], &["true"])
                .cwd(WORK)
                .json()
                .has(json!({"warnings": []}));
        }
    });
}

#[test]
fn a_run_that_lives_and_other_users_processes_are_left_alone() {
    on(&[Host::Docker, Host::Gradescope], |w| {
        let mut bystander = Bystander::start(w);
        let living = paused(w, &[], "", "touch after");
        w.cd(w.mkdir("/srv/other"));
        kill_outright(w, paused(w, &[], "", ""));
        w.runner(&[], &["true"]).ok();
        assert!(owner(w, "/srv/other").0 == 0 && owner(w, WORK).0 != 0 && bystander.is_unharmed());
        resume(living);
    });
}

#[test]
fn a_named_users_files_come_back_and_its_processes_are_spared() {
    on(&[Host::Docker, Host::Gradescope], |w| {
        kill_outright(
            w,
            paused(w, &["--user", PUPIL.name], "probe use children 1", ""),
        );
        w.runner(&[], &["true"]).ok();
        assert_eq!(owner(w, WORK), (0, 0));
        assert!(
            w.processes()
                .iter()
                .any(|process| process.command.contains("probe use"))
        );
    });
}

#[test]
fn a_path_that_was_replaced_is_not_trusted() {
    on(&[Host::Docker, Host::Gradescope], |w| {
        let theirs = w.chown(w.mkdir("/srv/theirs"), PUPIL.id);
        for replace in ["ln -s /srv/theirs /srv/job", "mv /srv/theirs /srv/job"] {
            w.cd(w.chown(w.mkdir("/srv/job"), TEACHER.id));
            kill_outright(w, paused(w, &["--user", PUPIL.name], "", ""));
            w.sh(&format!("rm -r /srv/job; {replace}")).cwd("/").ok();
            let report = w.runner(&[], &["true"]).cwd(WORK).json();
            assert!(
                warnings(&report).contains("could not hand back /srv/job"),
                "{report}"
            );
            assert_eq!(
                owner(
                    w,
                    if w.exists(&theirs) {
                        &theirs
                    } else {
                        "/srv/job"
                    }
                )
                .0,
                PUPIL.id
            );
            let _ = std::fs::remove_file("/srv/job");
        }
    });
}

#[test]
fn the_command_cannot_reach_the_journal() {
    on(Host::ROOT, |w| {
        let other = paused(w, &[], "", "");
        w.cd(w.mkdir("/srv/other"));
        w.denied(&[], "cat /dev/runner.borrowed/* > /dev/null");
        w.denied(&[], "touch /dev/runner.borrowed/forged");
        resume(other);
    });
}

#[test]
fn what_cannot_be_handed_back_is_named() {
    on_emulated(&[Host::Docker, Host::Gradescope], |w| {
        w.call_as_root(&[
            "mount",
            "-t",
            "tmpfs",
            "-o",
            "mode=755",
            "none",
            &w.mkdir("/srv/private"),
        ])
        .ok();
        w.write("/srv/private/job/sub/file", "");
        let mut run = w
            .runner_sh(&[], "touch began; cat")
            .cwd("/srv/private/job")
            .stdin(std::process::Stdio::piped())
            .spawn();
        wait_until("it has begun", || {
            w.exists("/srv/private/job/began") || !run.is_alive()
        });
        w.call_as_root(&["mount", "-o", "remount,ro", "/srv/private"])
            .ok();
        let said = warnings(&resume(run));
        assert!(
            said.contains("/srv/private/job/sub/file: Read-only"),
            "{said}"
        );
    });
}

#[test]
fn somebodys_home_is_lent_only_when_it_is_named() {
    on(Host::ROOT, |w| {
        let key = w.chown(
            w.chmod(w.write(format!("{}/.ssh/key", TEACHER.home), SECRET), 0o600),
            TEACHER.id,
        );
        let read = |options: &[&str], folder: &str| w.runner(options, &["cat", &key]).cwd(folder);
        refused(
            &read(&[], TEACHER.home)
                .env("SUDO_USER", TEACHER.name)
                .json(),
            "--workdir",
        );
        refused(
            &read(&["--user", PUPIL.name], TEACHER.home).json(),
            "--workdir",
        );
        assert_eq!(output(read(&["--workdir", "."], TEACHER.home)), SECRET);
        assert_eq!(
            output(read(&["--user", TEACHER.name], TEACHER.home)),
            SECRET
        );
        output(
            w.runner(&[], &["touch", "mark"])
                .cwd(w.mkdir(format!("{}/hw1", TEACHER.home))),
        );

        // Accounts that only a directory service knows.
        let unlisted = |home: &str| w.runner(&[], &["true"]).cwd(w.chown(w.mkdir(home), 4242));
        refused(&unlisted("/home/visitor").json(), "--workdir");
        refused(
            &unlisted("/srv/people/visitor")
                .env("SUDO_USER", "visitor")
                .json(),
            "--workdir",
        );
        output(unlisted("/srv/hw2").env("SUDO_USER", "visitor"));
    });
}

#[test]
fn what_a_named_user_makes_outside_the_run_is_not_swept() {
    on(Host::ROOT, |w| {
        let run = paused(w, &["--user", PUPIL.name], "", "");
        let made = ["/tmp", "/var/tmp", "/dev/shm"]
            .map(|folder| w.chown(w.write(format!("{folder}/notes"), ""), PUPIL.id));
        resume(run);
        assert!(made.iter().all(|path| w.exists(path)));
    });
}

#[test]
fn a_death_during_the_set_up_is_not_the_commands() {
    on_emulated(Host::WORKING, |w| {
        // Only the process that becomes the command makes these calls.
        for call in [libc::SYS_capset, libc::SYS_chdir].map(|call| call.to_string()) {
            let tidy = Tidy::new(w);
            refused(
                &w.call(&["probe", "killed-by", &call, "runner", "--", "true"])
                    .json(),
                "never started",
            );
            tidy.check();
        }
    });
}
