//! What is readable, writable and closed, and where the command starts.

use e2e::{Host, WORK, World, json, on, on_emulated};
use nix::sys::stat::{Mode, SFlag, makedev, mknod};

use crate::fixtures::*;

#[test]
fn system_directories_are_readable_and_not_writable() {
    on(Host::WORKING, |w| {
        let files =
            ["/opt/tool/data", "/nix/store/data", "/snap/tool/data"].map(|path| w.write(path, "1"));
        assert_eq!(
            output(w.runner_sh(&[], &format!("cat {}", files.join(" ")))),
            "111"
        );
        output(w.runner_sh(
            &[],
            "ls /usr /bin /etc /sys/devices /proc/self/ && cat /etc/passwd /proc/cpuinfo",
        ));
        for file in &files {
            w.denied_and(&[], &format!("echo 2 > {file}"), || {
                assert_eq!(w.read(file), "1")
            });
        }
        w.denied_and(&[], "touch /opt/tool/new", || {
            assert!(!w.exists("/opt/tool/new"))
        });
    });
}

#[test]
fn harmless_devices_work_and_others_are_closed() {
    on(Host::WORKING, |w| {
        let script = "echo x > /dev/null && for d in zero random urandom; do head -c 8 /dev/$d; done | wc -c";
        assert_eq!(output(w.runner_sh(&[], script)).trim(), "24");
    });
    on_emulated(Host::WORKING, |w| {
        // It has a disk's name, and the numbers of /dev/zero.
        mknod("/dev/sda", SFlag::S_IFCHR, Mode::S_IRUSR, makedev(1, 5)).unwrap();
        w.chown("/dev/sda", w.uid);
        w.denied(&[], "head -c 1 /dev/sda");
    });
}

#[test]
fn everything_else_is_closed() {
    on(Host::WORKING, |w| {
        w.denied(
            &[],
            &format!(
                "cat {}",
                w.chmod(w.write("/scratch/private", SECRET), 0o600)
            ),
        );
        w.denied(
            &[],
            &format!(
                "cat {}",
                w.chmod(w.write("/srv/for-the-group", SECRET), 0o640)
            ),
        );
        let grades = w.write("/srv/other/grades", "C");
        w.denied_and(&[], &format!("echo A > {grades}"), || {
            assert_eq!(w.read(&grades), "C")
        });
        w.denied_and(
            &[],
            &format!("rm -f {grades} && mkdir /srv/other/new"),
            || assert!(w.exists(&grades)),
        );
    });
    on(&except(&[Host::Gradescope]), |w| {
        w.denied(&[], &format!("cat {}", w.write("/scratch/public", SECRET)));
        w.denied(&[], "ls /scratch | grep public");
        let shared = w.chmod(w.mkdir("/scratch/drop"), 0o1777);
        w.denied_and(&[], &format!("touch {shared}/new"), || {
            assert!(w.list(&shared).is_empty())
        });
    });
}

/// Installs a program that reads a file from its own prefix.
fn install(w: &World, prefix: &str, owner: u32) {
    let data = w.write(format!("{prefix}/share/data"), "installed\n");
    w.script(
        format!("{prefix}/bin/tool"),
        format!("#!/bin/sh\ncat {data}\n"),
    );
    w.mkdir(format!("{prefix}/lib"));
    attributes(prefix)
        .keys()
        .for_each(|path| drop(w.chown(path, owner)));
}

#[test]
fn install_prefixes_on_the_search_paths_are_readable() {
    on(Host::WORKING, |w| {
        install(w, "/apps/gcc/14", 0);
        install(w, "/apps/blas", 0);
        w.chown("/apps", 0);
        w.export(
            "PATH",
            &format!("/apps/gcc/14/bin:/no/such/bin::{}", w.path),
        );
        w.export("LD_LIBRARY_PATH", "/apps/blas/lib");
        assert_eq!(output(w.runner(&[], &["tool"])), "installed\n");
        assert_eq!(
            output(w.runner(&[], &["cat", "/apps/blas/share/data"])),
            "installed\n"
        );
        if w.host != Host::Gradescope {
            w.denied(&[], &format!("cat {}", w.write("/apps/licences", SECRET)));
        }
    });
}

#[test]
fn a_search_path_opens_nothing_hidden_nor_the_root() {
    on(Host::WORKING, |w| {
        let hidden = [
            format!("{}/.local", w.home),
            "/autograder/source".to_owned(),
        ];
        hidden.iter().for_each(|prefix| install(w, prefix, 0));
        w.export(
            "PATH",
            &format!(
                "{}/bin:{}/bin:/:/sbin:/usr/../bin:..:{}",
                hidden[0], hidden[1], w.path
            ),
        );
        for prefix in hidden {
            w.denied(&[], &format!("cat {prefix}/share/data"));
        }
        if w.host != Host::Gradescope {
            w.denied(&[], &format!("cat {}", w.write("/scratch/public", SECRET)));
        }
    });
}

#[test]
fn a_users_own_prefix_stays_closed_and_the_message_offers_ro() {
    on(Host::USER, |w| {
        install(w, "/scratch/course", w.uid);
        w.export("PATH", &format!("/scratch/course/bin:{}", w.path));
        w.denied(&[], "cat /scratch/course/share/data");
        let report = w.runner(&[], &["tool"]).json();
        report
            .has(json!({"status": "start_failed"}))
            .says("message", "--ro /scratch/course");
        assert_eq!(
            output(w.runner(&["--ro", "/scratch/course"], &["tool"])),
            "installed\n"
        );
    });
}

#[test]
fn ro_opens_a_folder_or_a_file_for_reading_only() {
    on(Host::WORKING, |w| {
        let (input, single) = (
            w.write("/srv/data/deep/input", "1"),
            w.write("/srv/single", "2"),
        );
        let options = ["--ro", "/srv/data", "--ro", &single];
        assert_eq!(
            output(w.runner_sh(&options, &format!("ls /srv/data; cat {input} {single}"))),
            "deep\n12"
        );
        let before = attributes("/srv/data");
        for script in [
            format!("echo 3 >> {single}"),
            format!("ln {input} mine && echo 3 >> mine"),
            format!("rm {input}"),
        ] {
            w.denied_and(&options, &script, || {
                assert_eq!(attributes("/srv/data"), before)
            });
        }
        w.denied_and(&options, "touch /srv/data/new", || {
            assert!(!w.exists("/srv/data/new"))
        });
    });
}

#[test]
fn ro_opens_what_only_the_caller_could_read_or_says_that_it_cannot() {
    on(Host::WORKING, |w| {
        let input = w.chmod(w.write("/srv/data/input", "1"), 0o600);
        w.chmod("/srv/data", 0o700);
        let before = attributes("/srv/data");
        let report = w.runner(&["--ro", "/srv/data"], &["cat", &input]).json();
        let explained =
            format!("{}{}", report["message"], report["warnings"]).contains("/srv/data");
        assert!(report["stdout"] == "1" || explained, "{report}");
        assert_eq!(attributes("/srv/data"), before);
    });
}

#[test]
fn rw_opens_a_folder_or_a_file_for_writing() {
    on(Host::WORKING, |w| {
        let (out, log) = (w.mkdir("/srv/out"), w.write("/srv/logs/log", "1\n"));
        let script = format!("mkdir {out}/d && echo 2 > {out}/d/f && echo 3 >> {log}");
        output(w.runner_sh(&["--rw", &out, "--rw", &log], &script));
        assert_eq!(
            (w.read("/srv/out/d/f"), w.read(&log)),
            ("2\n".into(), "1\n3\n".into())
        );
        assert_eq!(
            [owner(w, "/srv/out/d/f"), owner(w, &log)],
            [(w.uid, w.uid); 2]
        );
        w.denied(&["--rw", &log], "mkdir /srv/logs/beside");
    });
}

#[test]
fn files_can_be_renamed_and_linked_between_its_folders() {
    on(Host::WORKING, |w| {
        output(w.runner_sh(
            &[],
            "mkdir a b && touch a/f && probe rename a/f b/f && ln b/f a/g && probe rename a b/a",
        ));
        assert!(w.exists("b/a/g"));
    });
}

#[test]
fn the_more_specific_path_wins() {
    on(Host::WORKING, |w| {
        course(w);
        let input = w.write("/autograder/source/data/input", "1");
        let key = w.write("/autograder/source/data/key/answers", SECRET);
        let sample = w.write("/autograder/source/data/key/public/sample", "2");
        let out = w.mkdir("/autograder/source/data/out");
        let mut pairs = [
            ["--ro", "/autograder/source/data"],
            ["--hide", "/autograder/source/data/key"],
            ["--ro", "/autograder/source/data/key/public"],
            ["--rw", &out],
        ];
        for _either_order in 0..2 {
            pairs.reverse();
            let options = pairs.as_flattened();
            assert_eq!(
                output(w.runner_sh(options, &format!("cat {input} {sample} | tee {out}/copy"))),
                "12"
            );
            w.denied(options, &format!("cat {key}"));
            w.denied(options, &format!("cat {ANSWERS}"));
            w.denied(options, &format!("echo -n 1 > {input}"));
        }
    });
}

#[test]
fn a_hidden_or_read_only_path_inside_the_work_directory_is_kept_so_or_refused() {
    on(Host::WORKING, |w| {
        let key = w.write("tests/private/key", SECRET);
        let tampering = "chmod -R 777 .; echo forged > tests/private/key; rm -rf tests/private; \
            mv tests/private stolen; mv tests moved; mkdir -p tests/private; echo forged > tests/private/key";
        for (option, path) in [
            ("--hide", "tests/private"),
            ("--hide", key.as_str()),
            ("--ro", "tests/private"),
        ] {
            let script = format!(
                "cat {key}; {tampering}; cat {key} stolen/key moved/private/key; touch made"
            );
            let report = w.runner_sh(&[option, path], &script).json();
            if report["status"] == "exited" {
                assert_eq!(
                    report.text("stdout").contains(SECRET),
                    option == "--ro",
                    "{report}"
                );
                std::fs::remove_file("made").unwrap();
            } else {
                refused(&report, "tests/private");
                assert!(!w.host.has_mounts(), "{report}");
            }
            assert!(
                w.exists(&key) && w.read(&key) == SECRET,
                "{option} {path} was replaced: {report}"
            );
        }
    });
}

#[test]
fn paths_may_be_relative_or_links_and_have_any_name() {
    on(Host::WORKING, |w| {
        let odd = w.mkdir("/srv/my course: \"é\"\\,\n1");
        w.write("/srv/data/input", "1");
        let alias = w.symlink(&odd, "/srv/alias");
        let options = ["--workdir", &alias, "--ro", "../data/"];
        assert_eq!(
            output(w.runner_sh(&options, "cat /srv/data/input > copy; pwd -P")),
            format!("{odd}\n")
        );
        assert_eq!(w.read(format!("{odd}/copy")), "1");
        let current = w.symlink("data", "/srv/current");
        assert_eq!(
            output(w.runner(&["--ro", &current], &["cat", "/srv/current/input"])),
            "1"
        );
    });
}

#[test]
fn workdir_replaces_the_current_directory() {
    on(Host::WORKING, |w| {
        let job = w.mkdir("/srv/job");
        assert_eq!(
            output(
                w.runner_sh(&["--workdir", &job], "touch made; pwd")
                    .cwd(w.home)
            ),
            "/srv/job\n"
        );
        assert!(w.exists("/srv/job/made"));
        w.denied(&["--workdir", &job], &format!("mkdir {WORK}/made"));
    });
}

#[test]
fn starting_in_a_hidden_directory_is_refused() {
    on(Host::WORKING, |w| {
        course(w);
        let (tests, own) = (w.mkdir("/grade/tests"), w.mkdir("/srv/key"));
        for folder in [
            "/autograder",
            "/autograder/source",
            "/autograder/results",
            "/grade",
            &tests,
            &own,
        ] {
            refused(
                &w.runner(&["--hide", &own], &["touch", "ran"])
                    .cwd(folder)
                    .json(),
                folder,
            );
            refused(
                &w.runner(&["--hide", &own, "--workdir", folder], &["touch", "ran"])
                    .json(),
                folder,
            );
            assert!(!w.exists(format!("{folder}/ran")));
        }
    });
}

#[test]
fn starting_in_a_shared_directory_gives_an_empty_one_and_a_warning() {
    on(Host::WORKING, |w| {
        w.write("/tmp/theirs", "");
        w.write(format!("{}/theirs", w.home), "");
        let tidy = Tidy::new(w);
        for folder in ["/", "/usr", "/etc", "/usr/bin", "/opt", "/tmp", w.home] {
            let before = owner(w, folder);
            let report = w.runner_sh(&[], "ls -A; touch made").cwd(folder).json();
            report.has(json!({"exit_code": 0, "stdout": ""}));
            assert!(report["warnings"].to_string().contains(folder), "{report}");
            assert!(
                !w.exists(format!("{folder}/made")) && owner(w, folder) == before,
                "{folder}"
            );
            tidy.check();
        }
    });
}

#[test]
fn a_deleted_current_directory_gets_a_report() {
    on(EITHER_CALLER, |w| {
        let report = w
            .sh("mkdir gone && cd gone && rmdir ../gone && exec runner -- true")
            .json();
        refused(&report, "directory");
    });
}
