//! Each host is what its name says, and stranger ones keep the promises or are refused.

use std::process::Stdio;

use e2e::{Host, json, on_emulated, wait_until};

use crate::fixtures::*;

#[test]
fn emulated_hosts_offer_what_they_stand_for() {
    on_emulated(Host::ALL, |w| {
        assert_eq!(w.sh("id -u").ok().stdout.trim() == "0", w.host.is_root());
        let user = if w.host.is_root() {
            ""
        } else {
            "--map-root-user"
        };
        let mounted = w
            .sh(&format!("unshare {user} --mount mount -t tmpfs none /tmp"))
            .run();
        assert_eq!(mounted.code == 0, w.host.has_mounts(), "{mounted}");
        assert_eq!(
            w.sh("unshare --user true").run().code == 0,
            w.host.has_mounts() || w.host == Host::Ubuntu
        );
        assert_ne!(w.call_as_root(&["touch", "/usr/changed"]).run().code, 0);
        assert!(w.processes().is_empty());
    });
}

#[test]
fn root_in_a_rootless_container_uses_a_uid_that_is_mapped() {
    on_emulated(&[Host::Privileged], |w| {
        course(w);
        let tidy = Tidy::new(w);
        for ids in [65536, 1] {
            let script = format!("read _; exec runner -- sh -c 'id -u; touch made; cat {ANSWERS}'");
            let run = w
                .call(&["unshare", "--user", "sh", "-c", &script])
                .stdin(Stdio::piped())
                .spawn();
            let map = |name: &str| format!("/proc/{}/{name}", run.pid());
            wait_until("it has a user namespace", || {
                w.read(map("uid_map")).is_empty()
            });
            for name in ["uid_map", "gid_map"] {
                std::fs::write(map(name), format!("0 0 {ids}")).unwrap();
            }
            let report = run.wait().json();
            if ids == 1 && report["status"] == "sandbox_error" {
                refused(&report, "uid");
            } else {
                let uid = report
                    .has(json!({"status": "exited", "exit_code": 1}))
                    .text("stdout")
                    .trim()
                    .parse::<u32>();
                assert!(
                    uid.is_ok_and(|uid| uid != 0) && w.exists("made"),
                    "{report}"
                );
            }
            tidy.check();
        }
    });
}

#[test]
fn a_read_only_tmp_is_worked_around_or_explained() {
    on_emulated(Host::WORKING, |w| {
        w.call_as_root(&["mount", "-t", "tmpfs", "-o", "ro", "none", "/tmp"])
            .ok();
        let tidy = Tidy::new(w);
        let report = w.runner_sh(&[], "touch $TMPDIR/f $HOME/f").json();
        if report["exit_code"] != 0 {
            refused(&report, "/tmp");
        }
        tidy.check();
    });
}
