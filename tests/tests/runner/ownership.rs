//! Afterwards, files belong to whom they did before, and new ones to their directory's owner.

use std::fs;

use e2e::{Host, PUPIL, TEACHER, WORK, json, on, on_emulated};
use nix::sys::signal::Signal;

use crate::fixtures::*;

#[test]
fn a_run_that_changes_nothing_leaves_every_attribute() {
    on(Host::WORKING, |w| {
        for (name, bits) in [
            ("private", 0o600),
            ("read-only", 0o444),
            ("d/setuid", 0o6755),
            ("d/none", 0),
        ] {
            w.chmod(w.write(name, ""), bits);
        }
        w.chmod("d", 0o2750);
        w.symlink("nowhere", "dangling");
        w.sh("mkfifo pipe; ln private twin").ok();
        w.chmod("/srv", 0o700);
        w.chown("/srv", w.uid);
        let before = attributes("/srv");
        output(w.runner_sh(&[], &format!("cat {WORK}/private read-only twin")));
        assert_eq!(attributes("/srv"), before);
        w.chown("/srv", 0);
    });
}

#[test]
fn old_files_keep_their_owners_and_new_ones_get_the_directorys() {
    on(Host::ROOT, |w| {
        w.chown(WORK, TEACHER.id);
        w.chown(w.write("edited", ""), PUPIL.id);
        std::os::unix::fs::chown(w.write("renamed", ""), Some(1234), Some(5678)).unwrap();
        w.write("roots", "");
        w.chown(w.mkdir("pupils"), PUPIL.id);
        let script = "echo 1 > edited; mv renamed pupils/moved; mkdir -p new/deep; touch new/deep/f; ln -s x l; mkfifo p";
        output(w.runner_sh(&[], &format!("set -e; {script}")));
        let (teacher, pupil) = ((TEACHER.id, TEACHER.id), (PUPIL.id, PUPIL.id));
        for path in [WORK, "new", "new/deep/f", "l", "p"] {
            assert_eq!(owner(w, path), teacher, "{path}");
        }
        let others = ["edited", "pupils", "pupils/moved", "roots"].map(|path| owner(w, path));
        assert_eq!(others, [pupil, pupil, (1234, 5678), (0, 0)]);
    });
}

#[test]
fn links_out_of_the_work_directory_are_never_followed() {
    on(Host::WORKING, |w| {
        let key = w.chmod(w.write("/srv/other/key", SECRET), 0o600);
        w.chown(&key, PUPIL.id);
        w.symlink(&key, "to-file");
        w.symlink("/srv/other", "to-folder");
        w.mkdir("swapped");
        let before = attributes("/srv/other");
        let script = format!(
            "ln -s {key} new; ln -s /srv/other new-folder; rmdir swapped; ln -s /srv/other swapped"
        );
        let run = paused(w, &[], &script, "! cat to-file && ! cat to-folder/key");
        assert_eq!(attributes("/srv/other"), before);
        resume(run);
        assert_eq!(attributes("/srv/other"), before);
    });
}

#[test]
fn a_file_hard_linked_from_elsewhere_is_not_changed() {
    on(Host::ROOT, |w| {
        let key = w.chown(w.chmod(w.write("/srv/other/key", SECRET), 0o600), PUPIL.id);
        fs::hard_link(&key, "linked").unwrap();
        let before = attributes("/srv/other");
        let run = paused(
            w,
            &[],
            "",
            "! cat linked && ! chmod 666 linked && ! (echo x > linked)",
        );
        assert_eq!(attributes("/srv/other"), before);
        resume(run);
        assert_eq!(
            (attributes("/srv/other"), w.read(&key)),
            (before, SECRET.into())
        );
    });
}

#[test]
fn a_file_that_it_links_in_keeps_its_owner() {
    on(Host::ROOT, |w| {
        let theirs = w.chown(w.chmod(w.write("/tmp/theirs", ""), 0o666), PUPIL.id);
        attempt(w, &[], "ln /tmp/theirs mine; touch own && ln own twin");
        assert_eq!(
            [owner(w, &theirs), owner(w, "twin")],
            [(PUPIL.id, PUPIL.id), (0, 0)]
        );
    });
}

#[test]
fn it_cannot_leave_a_program_that_runs_as_the_directorys_owner() {
    on(Host::ROOT, |w| {
        w.script("old", "");
        attempt(w, &[], "touch new; echo changed > old; chmod 6755 new old");
        assert_eq!([mode(w, "new") & 0o6000, mode(w, "old") & 0o6000], [0, 0]);
        w.chmod(w.script("privileged", ""), 0o6755);
        attempt(w, &[], "echo changed > privileged; chmod 6755 privileged");
        assert!(w.read("privileged").is_empty() || mode(w, "privileged") & 0o6000 == 0);
    });
}

#[test]
fn files_go_back_however_the_run_ends() {
    on(Host::ROOT, |w| {
        w.chmod(w.mkdir("/srv/private"), 0o700);
        let job = w.mkdir("/srv/private/job");
        w.cd(&job);
        let old = w.chown(w.write("/srv/private/job/old", ""), PUPIL.id);
        let before = attributes("/srv/private");
        let check = |ending: &str| {
            e2e::wait_until("runner is gone", || w.processes().is_empty());
            for (path, about) in attributes("/srv/private") {
                let is_roots = about.starts_with("0:0 ") && about.ends_with("[]");
                assert!(
                    before.get(&path).map_or(is_roots, |was| *was == about),
                    "{ending}: {path:?} is {about}"
                );
            }
        };
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let run = paused(w, &[], &format!("touch {old} {signal}"), "");
            run.signal(signal);
            check(signal.as_str());
        }
        w.runner_sh(&["--timeout", "200ms"], "touch late; sleep 100")
            .json()
            .has(json!({"status": "timeout"}));
        check("timeout");
        w.runner(&[], &["./absent"])
            .json()
            .has(json!({"status": "start_failed"}));
        check("start_failed");
    });
}

#[test]
fn a_work_directory_may_be_a_mount_or_contain_one() {
    on_emulated(Host::WORKING, |w| {
        for folder in ["/srv/job", "/srv/job/inner"] {
            w.call_as_root(&[
                "mount",
                "-t",
                "tmpfs",
                "-o",
                "mode=755,nosuid,nodev",
                "none",
                &w.mkdir(folder),
            ])
            .ok();
            w.chown(folder, w.uid);
        }
        w.write("/srv/job/inner/input", "1");
        assert_eq!(
            output(
                w.runner_sh(&[], "cat inner/input | tee out")
                    .cwd("/srv/job")
            ),
            "1"
        );
        assert_eq!(
            ["/srv/job/out", "/srv/job/inner"].map(|path| owner(w, path)),
            [(w.uid, w.uid); 2]
        );
    });
}
