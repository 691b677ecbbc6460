//! `--memory` counts what a run holds outside its processes, and `--max-disk` what it adds to its writable places.

use e2e::{Host, PUPIL, World, json, on, on_emulated};

use crate::fixtures::*;

fn segments(w: &World) -> usize {
    w.read("/proc/sysvipc/shm").lines().count() - 1
}

#[test]
fn segments_and_memfds_count_as_memory_and_go_with_the_run() {
    on(Host::WORKING, |w| {
        let before = segments(w);
        for hoard in [
            "segments 60",
            "memfd 10 memfd 10 memfd 10 memfd 10 memfd 10",
        ] {
            let report = w
                .runner_sh(
                    &["--memory", "32M"],
                    &format!("exec probe use {hoard} linger"),
                )
                .json();
            report.has(json!({"status": "memory_limit"}));
            assert_eq!(segments(w), before);
        }
        w.runner(&["--memory", "32M"], &["probe", "use", "segments", "40"])
            .json()
            .has(json!({"status": "memory_limit"}));
    });
}

#[test]
fn files_in_its_own_memory_backed_folders_count_as_memory() {
    on(Host::WORKING, |w| {
        let in_memory = !w.native || w.host.has_mounts();
        let folders = ["/dev/shm", "$TMPDIR", "/tmp"];
        for folder in &folders[..if !in_memory {
            1
        } else if LANDLOCK_ALONE.contains(&w.host) {
            2
        } else {
            3
        }] {
            let fill = format!(
                "for n in $(seq 48); do head -c 1048576 /dev/zero > {folder}/f$n; done; sleep 100"
            );
            w.runner_sh(&["--memory", "32M"], &fill)
                .json()
                .has(json!({"status": "memory_limit"}));
            w.sh("rm -f /dev/shm/f*").ok();
        }
    });
}

#[test]
fn a_page_that_is_mapped_too_counts_once() {
    on(Host::WORKING, |w| {
        for kind in ["mapped-segment", "mapped-memfd", "mapped-shm"] {
            let report = w
                .runner(
                    &["--memory", "48M"],
                    &["probe", "use", kind, "32", "children", "2", "pause", "300"],
                )
                .json();
            report.has(json!({"status": "exited", "exit_code": 0}));
            assert!(
                (31.0 * MB..44.0 * MB).contains(&report.number("peak_memory_bytes")),
                "{kind}: {report}"
            );
        }
    });
}

#[test]
fn the_callers_input_and_a_neighbours_hoard_count_for_nothing() {
    on(Host::WORKING, |w| {
        let input = std::fs::File::open(w.write("/srv/input", vec![1; 24 << 20])).unwrap();
        let limits = ["--memory", "16M", "--max-disk", "1M"];
        output(
            w.runner(&limits, &["probe", "use", "pause", "100"])
                .stdin(input),
        );
        let run = paused(w, &limits, "", "sleep 0.3");
        w.sh("probe use segments 24 mapped-shm 24").ok();
        resume(run);
        assert!(w.exists("/dev/shm/probe") && segments(w) >= 24);
        w.sh("for id in $(awk 'NR > 1 { print $2 }' /proc/sysvipc/shm); do ipcrm -m $id; done")
            .ok();
    });
}

#[test]
fn a_named_users_segments_go_but_not_one_whose_maker_lives_outside() {
    on_emulated(&[Host::Docker, Host::Gradescope], |w| {
        let run = paused(w, &["--user", PUPIL.name], "probe use segments 3", "");
        w.chmod(w.mkdir("/srv/outside"), 0o777);
        let outside = [
            "setpriv", "--reuid", PUPIL.name, "probe", "use", "segments", "1", "ready", "linger",
        ];
        let _outsider = w.call_as_root(&outside).cwd("/srv/outside").spawn();
        e2e::wait_until("it has a segment", || w.exists("/srv/outside/ready"));
        resume(run);
        assert_eq!(segments(w), 1);
    });
}

#[test]
fn the_disk_limit_covers_every_writable_place() {
    on(Host::WORKING, |w| {
        let options = ["--max-disk", "4M", "--rw", &w.mkdir("/srv/out")];
        let shared = if LANDLOCK_ALONE.contains(&w.host) {
            &[][..]
        } else {
            &["/tmp", "/var/tmp"]
        };
        for folder in [".", "/srv/out", "$TMPDIR", "/dev/shm"]
            .iter()
            .chain(shared)
        {
            let fill = format!(
                "mkdir {folder}/d; for n in $(seq 8); do head -c 1048576 /dev/zero > {folder}/d/$n; done"
            );
            let report = w.runner_sh(&options, &format!("{fill}; sleep 100")).json();
            report
                .has(json!({"status": "disk_limit", "exit_code": null}))
                .exits(124)
                .says("message", "4MB");
        }
    });
}

#[test]
fn the_disk_limit_cannot_be_slipped_past() {
    on(Host::WORKING, |w| {
        let scripts = [
            "head -c 6291456 /dev/zero > at-the-last-moment",
            "head -c 3145728 /dev/zero | tee half > $TMPDIR/half",
            "probe use unlinked 6 linger",
            "mkdir -m 300 locked; head -c 6291456 /dev/zero > locked/f; chmod 0 locked; sleep 100",
            "seq 2100 | xargs touch; sleep 100",
        ];
        for (number, script) in scripts.iter().enumerate() {
            let run = w
                .runner_sh(&["--max-disk", "4M", "--timeout", "20s"], script)
                .cwd(w.mkdir(format!("/srv/{number}")));
            run.json().has(json!({"status": "disk_limit"}));
        }
    });
}

#[test]
fn only_growth_counts_towards_the_disk_limit() {
    on(Host::WORKING, |w| {
        w.write("given", vec![1; 8 << 20]);
        w.write("replaced", vec![1; 8 << 20]);
        let script = "set -e; rm replaced; cp given copy; ln given link; mv given moved; mkdir -m 0 locked; \
            dd if=/dev/zero of=sparse bs=1 count=1 seek=100000000; probe use unlinked 3 pause 300";
        output(w.runner_sh(&["--max-disk", "4M"], script));
        assert_eq!(mode(w, "locked"), 0);
    });
}
