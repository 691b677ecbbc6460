//! Commands that are as unruly as they can be, at full size.

use std::collections::BTreeMap;
use std::fs::File;

use e2e::{Call, Host, WORK, World, json, on, on_emulated, wait_until};

use crate::fixtures::*;

/// The most memory that `runner`'s own processes held together, counting their one binary once.
fn own_memory(w: &World, call: Call) -> f64 {
    let (mut private, mut binary) = (BTreeMap::new(), 0.0_f64);
    let mut run = call.spawn();
    let mut sample = || {
        for process in w
            .processes()
            .iter()
            .filter(|process| process.command.contains("runner --"))
        {
            let bytes = |name| {
                Some(
                    process
                        .status(name)?
                        .strip_suffix(" kB")?
                        .parse::<f64>()
                        .ok()?
                        * 1024.0,
                )
            };
            if let (Some(peak), Some(file)) = (bytes("VmHWM"), bytes("RssFile")) {
                private.insert(process.pid, peak - file);
                binary = binary.max(file);
            }
        }
    };
    // Nothing is read yet, so runner is still there when its output appears.
    wait_until("there is output", || {
        sample();
        is_readable(run.child.stdout.as_ref().unwrap())
    });
    let (mut stdout, mut chunk) = (run.child.stdout.take().unwrap(), vec![0; 1 << 16]);
    for read in 0.. {
        if read % 32 == 0 {
            sample();
        }
        if std::io::Read::read(&mut stdout, &mut chunk).unwrap() == 0 {
            break;
        }
    }
    assert_ne!(run.wait().code, 125);
    assert!(!private.is_empty());
    private.values().sum::<f64>() + binary
}

#[test]
fn runners_memory_stays_under_5_mb_and_three_times_the_kept_output() {
    on(&[Host::Gradescope, Host::Laptop], |w| {
        let large = w.write("/srv/large", "");
        File::options()
            .write(true)
            .open(&large)
            .unwrap()
            .set_len(200 << 20)
            .unwrap();
        let tail = "cat > /dev/null; head -c 100000 /dev/zero";
        let cases = [
            (
                w.runner(&["--max-output", "4M"], &["cat", "/dev/zero"]),
                4.0,
            ),
            (
                w.runner_sh(
                    &["--max-output", "4M"],
                    "head -c 4M /dev/urandom >&2; cat /dev/urandom",
                ),
                8.0,
            ),
            (
                w.runner_sh(
                    &["--passthrough", "--max-output", "none"],
                    "head -c 100M /dev/zero",
                ),
                0.0,
            ),
            (w.runner_sh(&[], tail).input(vec![0; 50 << 20]), 0.1),
            (
                w.runner_sh(&[], tail).stdin(File::open(&large).unwrap()),
                0.1,
            ),
        ];
        for (number, (call, kept)) in cases.into_iter().enumerate() {
            let used = own_memory(w, call) / MB;
            assert!(used < 5.0 + 3.0 * kept, "case {number} used {used:.1} MB");
        }
    });
}

#[test]
fn the_default_limits_stop_a_flood_and_a_fork_storm() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let flood = w
            .runner(
                &[],
                &["yes", "a line of ordinary length, printed again and again"],
            )
            .json();
        assert_eq!(
            flood
                .has(json!({"status": "output_limit"}))
                .text("stdout")
                .len(),
            8 << 20
        );
        let storm = w
            .runner(&[], &["probe", "use", "doublings", "10", "linger"])
            .json();
        storm
            .has(json!({"status": "process_limit"}))
            .says("message", "512");
        tidy.check();
    });
}

/// The first file under the work directory that is not the caller's, at any depth.
fn misowned(w: &World) -> String {
    w.call_as_root(&[
        "find",
        WORK,
        "!",
        "-uid",
        &w.uid.to_string(),
        "-printf",
        "%d %f",
        "-quit",
    ])
    .ok()
    .stdout
}

#[test]
fn trees_thousands_of_levels_deep_are_handed_back_lent_again_and_removed() {
    on(Host::WORKING, |w| {
        let temporary = || {
            [
                w.list("/tmp"),
                w.list("/dev/shm"),
                w.list("/var/tmp"),
                w.list("/run"),
            ]
        };
        let before = temporary();
        let dig = "(cd $TMPDIR && probe use depth 3000) && (cd /tmp && probe use depth 3000; true) && probe use depth 3000";
        for script in [dig, "find . -name bottom -execdir touch again ';'"] {
            // With few descriptors, a walk cannot hold one for each level.
            output(
                w.sh("ulimit -n 256; exec runner -- sh -c \"$0\"")
                    .arg(script),
            );
            assert_eq!((misowned(w), temporary()), (String::new(), before.clone()));
        }
        assert_eq!(
            w.call_as_root(&["find", WORK, "-name", "again", "-printf", "%d"])
                .ok()
                .stdout,
            "3001"
        );
    });
}

#[test]
fn thousands_of_files_are_handed_back_and_removed() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        output(w.runner_sh(
            &[],
            "seq 3000 | xargs touch; cd $TMPDIR; seq 3000 | xargs mkdir",
        ));
        assert_eq!(w.list(".").len(), 3000);
        tidy.check();
    });
}

#[test]
fn a_command_that_fills_the_disk_still_gets_its_report() {
    on_emulated(Host::WORKING, |w| {
        for folder in [WORK, "/tmp"] {
            w.call_as_root(&[
                "mount",
                "-t",
                "tmpfs",
                "-o",
                "size=1m,nr_inodes=100",
                "none",
                folder,
            ])
            .ok();
        }
        w.cd(w.chown(w.chmod(WORK, 0o755), w.uid));
        let tidy = Tidy::new(w);
        let fill = "for d in . $TMPDIR; do head -c 4M /dev/zero > $d/full; (cd $d; seq 200 | xargs touch); done 2> /dev/null";
        attempt(w, &[], fill);
        tidy.check();
    });
}
