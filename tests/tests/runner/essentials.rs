//! One or two tests of each promise: the short list for slow machines.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use e2e::{Host, json, on, wait_until};
use nix::sys::signal::Signal;

use crate::fixtures::*;

#[test]
fn the_report_lists_the_layers_that_the_host_offers() {
    on(Host::WORKING, |w| {
        let report = w.runner(&[], &["true"]).json();
        report.has(json!({"status": "exited", "exit_code": 0}));
        let applied = |promise: &str, layer: &str| {
            report["isolation"][promise]
                .as_array()
                .unwrap()
                .contains(&json!(layer))
        };
        let expected = [
            ("files", "uid", w.host.is_root()),
            ("files", "mounts", w.host.has_mounts()),
            ("files", "landlock", w.host.has_landlock()),
            ("processes", "uid", w.host.is_root()),
        ];
        for (promise, layer, wanted) in expected {
            assert_eq!(
                applied(promise, layer),
                wanted,
                "{layer} for {promise}: {report}"
            );
        }
        assert!(
            applied("files", "permissions") || w.host != Host::Gradescope,
            "{report}"
        );
        assert!(
            applied("network", "seccomp") || applied("network", "namespace"),
            "{report}"
        );
        assert!(
            applied("processes", "subreaper") || applied("processes", "namespace"),
            "{report}"
        );
        let could_unshare = w.host.has_mounts() || w.host == Host::Ubuntu;
        assert!(
            could_unshare || !applied("network", "namespace") && !applied("processes", "namespace"),
            "{report}"
        );
        if let Ok(version) = std::env::var("E2E_LANDLOCK_ABI") {
            assert_eq!(w.call(&["probe", "landlock"]).ok().stdout.trim(), version);
        }
    });
}

#[test]
fn a_host_that_cannot_hide_files_is_refused() {
    on(&[Host::Bare], |w| {
        let tidy = Tidy::new(w);
        let report = w.runner(&[], &["touch", "ran"]).json();
        refused(&report, "landlock");
        report
            .says("message", "namespace")
            .has(json!({"isolation": {"files": []}}));
        assert!(!w.exists("ran"));
        let verdict = w.call(&["runner", "doctor", "--json"]).json();
        assert_ne!(
            verdict
                .has(json!({"ok": false, "promises": {"files": {"kept": false}}}))
                .done()
                .code,
            0
        );
        tidy.check();
    });
}

#[test]
fn a_submission_works_while_its_neighbours_stay_hidden() {
    on(Host::WORKING, |w| {
        course(w);
        w.cd(SUBMISSION);
        let script =
            format!("sh {SUBMISSION}/hello.sh > out && chmod +x out && cat \"$(pwd)/out\"");
        assert_eq!(output(w.runner_sh(&[], &script)), "hello\n");
        assert_eq!(owner(w, &format!("{SUBMISSION}/out")), (w.uid, w.uid));
        w.denied(&[], "cat ../source/answers");
        w.denied(&[], &format!("cat {METADATA}"));
        w.denied(&[], "ls /autograder | grep source");
        w.denied_and(&[], &format!("echo 100 > {RESULTS}"), || {
            assert_eq!(w.read(RESULTS), SECRET)
        });
    });
}

#[test]
fn a_hidden_file_keeps_its_mode_and_length() {
    on(Host::WORKING, |w| {
        let token = w.chmod(w.write(format!("{}/token", w.home), SECRET), 0o600);
        w.denied_and(&[], &format!("chmod 666 {token}"), || {
            assert_eq!(mode(w, &token), 0o600)
        });
        let input = w.write("/srv/data/input", SECRET);
        for (route, file) in [("truncate", token), ("openat", input)] {
            let script = format!("probe truncate {route} {file}");
            w.denied_and(&["--ro", "/srv/data"], &script, || {
                assert_eq!(w.read(&file), SECRET)
            });
        }
    });
}

#[test]
fn no_listener_is_reached() {
    on(Host::WORKING, |w| {
        let (tcp, udp) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            UdpSocket::bind("127.0.0.1:0").unwrap(),
        );
        let agent = UnixListener::bind("/tmp/agent").unwrap();
        w.chown(w.chmod("/tmp/agent", 0o600), w.uid);
        w.denied_and(
            &[],
            &format!("probe send tcp {}", tcp.local_addr().unwrap()),
            || assert!(!is_readable(&tcp)),
        );
        w.denied_and(&[], "probe send stream /tmp/agent", || {
            assert!(!is_readable(&agent))
        });

        let datagram = format!("probe send udp {}", udp.local_addr().unwrap());
        attempt(w, &[], &datagram);
        assert!(!is_readable(&udp));
        w.sh(&datagram).ok();
        wait_until("the control's datagram arrives", || is_readable(&udp));

        let (log, bus) = (
            UnixDatagram::bind("/tmp/log").unwrap(),
            SocketAddr::from_abstract_name("bus").unwrap(),
        );
        w.chown(w.chmod("/tmp/log", 0o600), w.uid);
        attempt(
            w,
            &[],
            "probe send pair-sendto /tmp/log; probe send datagram /tmp/log",
        );
        assert!(!is_readable(&log));
        w.sh("probe send pair-sendto /tmp/log").ok();
        // Under root, an abstract socket's server sees a stranger's uid, and decides for itself.
        if !w.host.is_root() {
            let bus = UnixListener::bind_addr(&bus).unwrap();
            w.denied_and(&[], "probe send stream @bus", || {
                assert!(!is_readable(&bus))
            });
        }
    });
}

#[test]
fn its_own_sockets_processes_and_files_are_its_to_use() {
    on(Host::WORKING, |w| {
        let sockets = "probe talk pair -; probe talk datagram-pair -; probe talk unix own; probe talk unix $TMPDIR/own; \
            probe talk unix @own";
        let files = "echo 1 > f; probe truncate truncate f; [ ! -s f ]; probe chmod fchmod f; [ -x f ]; touch f";
        output(w.runner_sh(&[], &format!("set -e; {sockets}; {files}")));
        let group = "mkfifo up; setsid sh -c 'echo $$ > up; sleep 100' & probe signal group $(cat up) && wait $!";
        for script in ["sleep 100 & kill $! && wait $!", group] {
            w.runner_sh(&[], script)
                .json()
                .has(json!({"exit_code": 143}));
        }
    });
}

#[test]
fn another_process_is_neither_read_nor_signalled() {
    on(Host::WORKING, |w| {
        let mut other = Bystander::start(w);
        w.denied(&[], &format!("grep -q SECRET /proc/{}/environ", other.pid));
        w.denied_and(&[], &format!("kill {}", other.pid), || {
            assert!(other.is_unharmed())
        });
    });
}

#[test]
fn nothing_outlives_the_report() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let script = "probe use children 3; touch $HOME/left $TMPDIR/left made; echo done";
        assert_eq!(output(w.runner_sh(&[], script)), "done\n");
        tidy.check();
    });
}

#[test]
fn nothing_outlives_a_killed_runner() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let run = paused(
            w,
            &[],
            "probe use children 3; mkdir made; touch $HOME/left $TMPDIR/left made/file",
            "",
        );
        assert!(w.processes().len() >= 5);
        run.signal(Signal::SIGKILL);
        tidy.check_soon();
    });
}

#[test]
fn the_command_is_not_root_and_gets_no_secret() {
    on(Host::WORKING, |w| {
        w.export("GH_PAT", "SECRET");
        w.denied(&[], "env | grep SECRET");
        let ids = output(w.runner_sh(&[], "id -u; id -G"));
        assert!(ids.split_whitespace().all(|id| id != "0"), "{ids}");
        assert_eq!(attempt(w, &[], "probe reach unshare")["exit_code"], 1);
    });
}

#[test]
fn each_limit_ends_the_run_and_is_named() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let cases = [
            ("--timeout", "300ms", "sleep 100", "timeout"),
            ("--cpu", "200ms", "probe use cpu 20000", "cpu_limit"),
            (
                "--memory",
                "24M",
                "probe use memory 48 linger",
                "memory_limit",
            ),
            ("--max-output", "3K", "yes", "output_limit"),
            (
                "--max-processes",
                "12",
                "probe use children 30 linger",
                "process_limit",
            ),
            (
                "--max-file-size",
                "2M",
                "dd if=/dev/zero of=big bs=65536 count=64",
                "file_size_limit",
            ),
        ];
        for (option, value, command, status) in cases {
            let report = w
                .runner(&[option, value], &command.split(' ').collect::<Vec<_>>())
                .json();
            report
                .has(json!({"status": status, "exit_code": null}))
                .exits(124);
            let figure = value.trim_end_matches(char::is_alphabetic);
            let in_seconds = format!("0.{}", &figure[..1]);
            assert!(
                [figure, &in_seconds]
                    .iter()
                    .any(|shown| report.text("message").contains(shown)),
                "{report}"
            );
            tidy.check();
        }
    });
}

#[test]
fn doctor_approves_and_names_the_same_layers() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let verdict = w.call(&["runner", "doctor", "--json"]).json();
        verdict.has(json!({"ok": true})).exits(0);
        for (promise, layers) in w.runner(&[], &["true"]).json()["isolation"]
            .as_object()
            .unwrap()
        {
            verdict.has(json!({"promises": {promise: {"kept": true, "layers": layers}}}));
        }
        tidy.check();
    });
}
