//! The test hosts and scripts themselves. A world stands in for the machine, so a guard that fails harms only that.

use std::time::{Duration, SystemTime};
use std::{env, fs};

use e2e::{Call, Host, REPO, Setup, World, on_emulated, wait_until, whereabouts};

const ROOT: &[Host] = &[Host::Privileged];

#[track_caller]
fn refuses(call: Call, reason: &str) {
    let done = call.run();
    let said = format!("{}{}", done.stdout, done.stderr);
    assert!(done.code != 0 && said.contains(reason), "{done}");
}

/// Starts a process in the namespaces that `options` ask of `unshare`, after `script`, and returns its pid.
fn stand_in(w: &World, options: &str, script: &str) -> String {
    let before = w.processes();
    let line = format!("unshare {options} sh -ec '{script}; exec sleep 600'");
    drop(w.sh(&line).spawn());
    let mut found = None;
    wait_until("the stand-in sleeps", || {
        found = w.processes().into_iter().find(|process| {
            process.command == "sleep 600" && before.iter().all(|old| old.pid != process.pid)
        });
        found.is_some()
    });
    found.unwrap().pid.to_string()
}

#[test]
fn only_the_containers_namespaces_are_entered() {
    on_emulated(ROOT, |w| {
        let script = format!("{REPO}/scripts/lib/enter");
        let enter = |pid: &str| w.call(&[&script, pid, "/opt/mark", "touch", "/srv/entered"]);
        let mark = "mount -t tmpfs none /opt; touch /opt/mark";
        for (options, script, reason) in [
            ("--pid --fork", "true", "mnt namespace is the machine's"),
            ("--mount", mark, "pid namespace is the machine's"),
            ("--mount --pid --fork", "true", "is not the container's"),
        ] {
            refuses(enter(&stand_in(w, options, script)), reason);
        }
        for pid in ["", "0", "self"] {
            refuses(enter(pid), "needs a pid");
        }
        assert!(!w.exists("/srv/entered"));

        enter(&stand_in(w, "--mount --pid --fork", mark)).ok();
        assert!(w.exists("/srv/entered"));
    });
}

#[test]
fn being_process_one_does_not_let_a_script_mount() {
    on_emulated(ROOT, |w| {
        let mounts = w.read("/proc/self/mounts");
        for host in ["slurm", "user"] {
            let script = format!("{REPO}/scripts/hosts/{host}");
            let inside = |record: &str| {
                w.call(&[
                    "unshare", "--pid", "--fork", &script, "inside", record, "true",
                ])
            };
            refuses(inside(&whereabouts()), "mnt namespace is the machine's");
            refuses(inside(""), "no record");
        }
        assert_eq!(w.read("/proc/self/mounts"), mounts);
    });
}

#[test]
fn a_marker_file_does_not_make_the_machine_disposable() {
    if env::var_os("E2E_NATIVE").is_some() {
        return e2e::on(ROOT, |_| ());
    }
    let setup = Setup::new().share(env::current_exe().unwrap(), "/opt/tests");
    setup.on(ROOT, |w| {
        w.write("/.e2e-throwaway", "");
        let this_test = "a_marker_file_does_not_make_the_machine_disposable";
        let natively = || {
            w.call(&["/opt/tests", this_test])
                .env("E2E_NATIVE", "privileged")
        };
        refuses(natively(), "no record");
        refuses(
            natively().env("E2E_OUTSIDE", whereabouts()),
            "mnt namespace is the machine's",
        );
    });
}

#[test]
fn a_world_has_an_etc_of_copies_and_no_secrets() {
    use std::os::unix::fs::MetadataExt;
    let identity = |path| fs::metadata(path).map(|it| (it.dev(), it.ino())).unwrap();
    let machines = identity("/etc/ld.so.cache");
    on_emulated(ROOT, |w| {
        assert_ne!(identity("/etc/ld.so.cache"), machines);
        for name in [
            "shadow",
            "gshadow",
            "ssh",
            "apt",
            "ssl/private",
            "gitconfig",
        ] {
            assert!(!w.exists(format!("/etc/{name}")), "{name}");
        }
        assert_eq!(w.sh("find /etc ! -perm -o=r").ok().stdout, "");
        w.sh("su nobody -s /bin/sh -c true").ok();
    });
}

#[test]
fn binaries_older_than_their_sources_are_refused() {
    on_emulated(ROOT, |w| {
        let script = w.copy(format!("{REPO}/scripts/lib/dist"), "scripts/lib/dist");
        let date = |path: &str, seconds| {
            let file = fs::File::open(w.write(path, "")).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
                .unwrap();
        };
        let sources = "Cargo.toml Cargo.lock runner/a.rs grader/a.rs images/a run_autograder";
        sources.split(' ').for_each(|path| date(path, 1));
        refuses(w.call(&[&script]), "no dist/runner");
        date("dist/runner", 2);
        date("dist/grader", 2);
        date("grader/tests/a.rs", 3);
        for source in sources.split(' ') {
            w.call(&[&script]).ok();
            date(source, 3);
            refuses(w.call(&[&script]), &format!("older than {source}"));
            w.call(&[&script]).env("E2E_DIST", "dist").ok();
            date(source, 1);
        }
    });
}
