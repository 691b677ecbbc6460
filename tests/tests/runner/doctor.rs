//! `runner doctor`, and hosts whose layers fail.

use e2e::{Host, WORK, json, on, on_emulated};

use crate::fixtures::*;

#[test]
fn it_states_what_stays_open() {
    on(Host::WORKING, |w| {
        let verdict = w.call(&["runner", "doctor", "--json"]).json();
        let open = |promise: &str| {
            verdict["promises"][promise]["open"]
                .as_array()
                .expect("a list of what is open")
        };
        assert!(open("network").iter().all(|gap| gap.is_string()));
        if !w.host.has_mounts() {
            assert!(
                open("files")
                    .iter()
                    .any(|gap| gap.as_str().unwrap().contains("/dev/shm")),
                "{verdict}"
            );
        }
        if !w.host.has_mounts() && w.host != Host::Ubuntu {
            assert!(!open("processes").is_empty(), "{verdict}");
        }
    });
}

#[test]
fn its_text_fits_a_screen_and_names_each_promise() {
    on(Host::ALL, |w| {
        let done = w.call(&["runner", "doctor"]).run();
        assert_eq!(done.code == 0, w.host != Host::Bare, "{done}");
        let text = done.stdout.to_lowercase();
        assert!(
            ["files", "network", "processes"]
                .iter()
                .all(|promise| text.contains(promise)),
            "{done}"
        );
        assert!(
            text.lines().count() <= 50 && !text.contains('\x1b'),
            "{done}"
        );
    });
}

#[test]
fn it_works_from_any_folder_and_touches_only_its_own_decoys() {
    on(Host::WORKING, |w| {
        course(w);
        w.write("mine", "");
        let before = attributes(WORK);
        for folder in ["/", "/autograder", w.home, WORK] {
            w.call(&["runner", "doctor", "--json"])
                .cwd(folder)
                .json()
                .has(json!({"ok": true}));
        }
        assert_eq!(attributes(WORK), before);
        assert_eq!(
            (w.read(ANSWERS), w.read(RESULTS)),
            (SECRET.into(), SECRET.into())
        );
    });
}

#[test]
fn it_sees_through_a_kernel_that_only_claims_to_enforce_landlock() {
    on_emulated(LANDLOCK_ALONE, |w| {
        let call = libc::SYS_landlock_restrict_self.to_string();
        let verdict = w
            .call(&["probe", "without", &call, "0", "runner", "doctor", "--json"])
            .json();
        assert_ne!(
            verdict
                .has(json!({"ok": false, "promises": {"files": {"kept": false}}}))
                .done()
                .code,
            0
        );
    });
}

#[test]
fn when_a_step_of_the_set_up_fails_the_promises_hold_or_the_run_is_refused() {
    use libc::*;
    let steps = [
        SYS_landlock_create_ruleset,
        SYS_landlock_add_rule,
        SYS_landlock_restrict_self,
        SYS_seccomp,
        SYS_unshare,
        SYS_mount,
        SYS_pivot_root,
        SYS_umount2,
        SYS_setgroups,
        SYS_setresuid,
        SYS_setresgid,
        SYS_capset,
        SYS_close_range,
    ];
    on_emulated(Host::WORKING, |w| {
        course(w);
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let script = format!(
            "id -u; id -G; cat {ANSWERS}; (cat <&7); probe send tcp {}",
            listener.local_addr().unwrap()
        );
        w.write("look.sh", script);
        let tidy = Tidy::new(w);
        for step in steps {
            let report = w
                .sh(&format!(
                    "exec probe without {step} {EPERM} runner -- sh look.sh 7< {ANSWERS}"
                ))
                .json();
            let ran = report["status"] == "exited" && !report.text("stdout").is_empty();
            assert!(ran || report["status"] == "sandbox_error", "{report}");
            assert!(
                report
                    .text("stdout")
                    .split_whitespace()
                    .all(|word| word != "0" && word != "SECRET"),
                "{report}"
            );
            assert!(!is_readable(&listener), "{report}");
            tidy.check();
        }
    });
}
