//! `$HOME`, `$TMPDIR`, `/tmp` and `/dev/shm`.

use e2e::{Host, PUPIL, on};

use crate::fixtures::*;

#[test]
fn home_and_tmpdir_start_empty_and_are_removed() {
    on(Host::WORKING, |w| {
        w.export("TMPDIR", "/var/tmp");
        let tidy = Tidy::new(w);
        for _again in 0..2 {
            let script = "ls $HOME/mine $TMPDIR/yours; set -e; mkdir -p $HOME/mine/d; cp $(command -v probe) $TMPDIR/yours; \
                $TMPDIR/yours use";
            assert_eq!(output(w.runner_sh(&[], script)), "");
            tidy.check();
        }
    });
}

#[test]
fn an_unusable_tmpdir_of_the_callers_does_not_matter() {
    on(Host::WORKING, |w| {
        course(w);
        for folder in ["/no/such/folder", "", "/autograder/source"] {
            output(
                w.runner_sh(&[], &format!("touch $TMPDIR/f $HOME/f && ! cat {ANSWERS}"))
                    .env("TMPDIR", folder),
            );
        }
        assert_eq!(w.list("/autograder/source"), ["answers"]);
    });
}

#[test]
fn one_runs_home_is_closed_to_another() {
    on(Host::WORKING, |w| {
        let first = paused(
            w,
            &[],
            "echo SECRET > $HOME/a; echo SECRET > $TMPDIR/b; echo $HOME/a $TMPDIR/b > where",
            "",
        );
        let files = w.read("where");
        assert_eq!(
            attempt(w, &[], &format!("cat {files}"))["stdout"],
            "started\n"
        );
        resume(first);
    });
}

#[test]
fn shared_temporary_directories_work_and_are_cleared() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let folders = if LANDLOCK_ALONE.contains(&w.host) {
            "/dev/shm"
        } else {
            "/dev/shm /tmp /var/tmp"
        };
        let script = format!(
            "set -e; for t in {folders}; do mkdir -p $t/a/b; echo 1 > $t/a/b/f; touch $t/a/b/g; chmod 600 $t/a/b/g; ln -s a $t/l; cat $t/l/b/f; done"
        );
        output(w.runner_sh(&[], &script));
        if !w.host.is_root() && !w.host.has_mounts() {
            // With the caller's own uid in a shared folder, nothing tells its files from the caller's.
            w.sh("rm -rf /dev/shm/a /dev/shm/l").ok();
        }
        tidy.check();
    });
}

#[test]
fn with_mounts_the_shared_directories_are_private() {
    on(Host::MOUNTS, |w| {
        for folder in ["/tmp", "/dev/shm"] {
            w.denied(
                &[],
                &format!("ls {}", w.write(format!("{folder}/theirs"), "")),
            );
            let run = paused(w, &[], &format!("touch {folder}/mine"), "");
            assert!(!w.exists(format!("{folder}/mine")));
            resume(run);
        }
    });
}

#[test]
fn the_callers_files_in_tmp_are_closed() {
    on(Host::WORKING, |w| {
        let ticket = w.chmod(w.write("/tmp/ticket", SECRET), 0o600);
        w.denied(&[], &format!("cat {ticket}"));
        w.denied_and(&[], &format!("rm {ticket}"), || assert!(w.exists(&ticket)));
    });
}

#[test]
fn with_landlock_alone_tmp_is_closed_until_asked_for() {
    on(LANDLOCK_ALONE, |w| {
        w.denied_and(&[], "touch /tmp/mine", || assert!(!w.exists("/tmp/mine")));
        output(w.runner(&["--rw", "/tmp"], &["touch", "/tmp/asked"]));
        assert!(w.exists("/tmp/asked"));
    });
}

#[test]
fn clearing_up_never_removes_what_was_there_or_is_anothers() {
    on(Host::WORKING, |w| {
        let kept = w.write("/srv/other/kept", "1");
        for folder in ["/tmp", "/dev/shm"] {
            w.chmod(w.write(format!("{folder}/old"), "1"), 0o666);
            w.chown(w.write(format!("{folder}/pupils"), "1"), PUPIL.id);
        }
        let script = "for t in /tmp /dev/shm $TMPDIR $HOME; do echo 2 >> $t/old || :; ln -s /srv/other $t/link || :; done";
        let run = paused(
            w,
            if w.host.is_root() {
                &["--user", PUPIL.name]
            } else {
                &[]
            },
            script,
            "",
        );
        w.write("/tmp/meanwhile", "1");
        w.write("/dev/shm/meanwhile", "1");
        resume(run);
        for name in ["old", "pupils", "meanwhile"] {
            assert!(
                w.exists(format!("/tmp/{name}")) && w.exists(format!("/dev/shm/{name}")),
                "{name} is gone"
            );
        }
        assert!(w.exists(kept));
    });
}

#[test]
fn an_older_file_that_it_moved_into_its_own_folder_is_not_removed() {
    on(&[Host::Docker, Host::Gradescope], |w| {
        w.write("/tmp/open/old", "1");
        w.chmod("/tmp/open", 0o777);
        output(w.runner_sh(&[], "mkdir /tmp/mine && mv /tmp/open/old /tmp/mine/old"));
        assert!(attributes("/tmp").keys().any(|path| path.ends_with("old")));
    });
}

#[test]
fn what_it_left_in_anothers_open_folder_is_removed() {
    on(&[Host::Docker, Host::Gradescope], |w| {
        let folder = w.chmod(w.mkdir("/tmp/.X11-unix"), 0o1777);
        output(w.runner(&[], &["touch", "/tmp/.X11-unix/left"]));
        assert_eq!(w.list(folder), [""; 0]);
    });
}

#[test]
fn locked_directories_are_removed() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let script = "for t in $HOME $TMPDIR . /tmp; do mkdir -p $t/a/b && touch $t/a/b/f && chmod 0 $t/a/b/f $t/a/b $t/a; done; \
            chmod 0 $HOME $TMPDIR";
        attempt(w, &[], script);
        assert_eq!(mode(w, "a"), 0);
        tidy.check();
    });
}

#[test]
fn replacing_its_home_with_a_link_removes_nothing_else() {
    on(Host::WORKING, |w| {
        let kept = w.write("/srv/other/kept", "1");
        let tidy = Tidy::new(w);
        attempt(
            w,
            &[],
            "for t in $HOME $TMPDIR; do mv $t $t.moved || rmdir $t; ln -s /srv/other $t; done",
        );
        assert!(w.exists(kept));
        tidy.check();
    });
}
