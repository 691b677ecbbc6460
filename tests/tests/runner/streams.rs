//! Standard input, output and error.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use e2e::{Host, Json, json, on, wait_until};
use nix::fcntl::{F_GETFL, fcntl};

use crate::fixtures::*;

#[test]
fn all_three_streams_are_served_at_once() {
    on(Host::WORKING, |w| {
        let text: String = (0..5 << 14).map(|line| format!("{line:063}\n")).collect();
        let report = w
            .runner(&[], &["tee", "/dev/stderr"])
            .input(text.clone())
            .json();
        assert!(
            report["exit_code"] == 0 && report["stdout"] == text && report["stderr"] == text,
            "{report}"
        );
        assert_eq!(output(w.runner(&[], &["echo", "7"]).input(text)), "7\n");
    });
}

#[test]
fn the_streams_can_be_opened_by_name() {
    on(Host::WORKING, |w| {
        let script =
            "echo a; cat /dev/stdin > /dev/stdout; echo b > /dev/stderr; echo c > /dev/fd/1";
        let file = || File::open(w.chmod(w.write(ANSWERS, "x\n"), 0o600)).unwrap();
        for options in [&[][..], &["--tty"]] {
            for call in [
                w.runner_sh(options, script).input("x\n"),
                w.runner_sh(options, script).stdin(file()),
            ] {
                call.json()
                    .has(json!({"exit_code": 0, "stdout": "a\nx\nc\n", "stderr": "b\n"}));
            }
        }
        assert_eq!(output(w.runner_sh(&[], script)), "a\nc\n");
    });
}

#[test]
fn an_input_file_is_read_from_its_offset_and_cannot_be_changed() {
    on(Host::WORKING, |w| {
        let path = w.chmod(w.write(ANSWERS, "skipped\ninput\n"), 0o666);
        let script = "cat; echo forged >&0; echo forged > /dev/stdin; chmod 777 /dev/stdin; readlink /proc/self/fd/0 >&2";
        let open = || {
            let mut file = File::options().read(true).write(true).open(&path).unwrap();
            file.seek_relative(8).unwrap();
            file
        };
        let report = w.runner_sh(&[], script).stdin(open()).json();
        report.has(json!({"stdout": "input\n"}));
        assert!(
            w.read(&path) == "skipped\ninput\n"
                && mode(w, &path) & 0o111 == 0
                && !report.text("stderr").contains(&path)
        );
        w.sh(script).stdin(open()).ok();
        assert!(w.read(&path) == "forged\n" && mode(w, &path) == 0o777);
    });
}

#[test]
fn an_input_socket_or_folder_gives_no_way_back() {
    on(Host::WORKING, |w| {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        let input = || OwnedFd::from(theirs.try_clone().unwrap());
        let flags = fcntl(&theirs, F_GETFL);
        ours.write_all(b"line\n").unwrap();
        assert_eq!(
            output(
                w.runner_sh(&[], "head -n 1; (echo back >&0); true")
                    .stdin(input())
            ),
            "line\n"
        );
        assert_eq!(
            (available(&mut ours), fcntl(&theirs, F_GETFL)),
            (String::new(), flags)
        );
        w.sh("echo back >&0").stdin(input()).ok();
        assert_eq!(available(&mut ours), "back\n");

        course(w);
        let folder = || File::open("/autograder/source").unwrap();
        w.runner(&[], &["cat", "/dev/stdin/answers"])
            .stdin(folder())
            .json()
            .has(json!({"stdout": ""}));
        w.call(&["cat", "/dev/stdin/answers"]).stdin(folder()).ok();
    });
}

#[test]
fn input_that_never_ends_does_not_hold_up_the_report() {
    on(Host::WORKING, |w| {
        let (silent, _kept_open) = std::io::pipe().unwrap();
        output(w.runner(&[], &["true"]).stdin(silent.try_clone().unwrap()));
        w.runner(&["--timeout", "100ms"], &["cat"])
            .stdin(silent)
            .json()
            .has(json!({"status": "timeout"}));
        assert_eq!(
            output(
                w.runner(&[], &["head", "-c", "2"])
                    .stdin(File::open("/dev/zero").unwrap())
            ),
            "\0\0"
        );
    });
}

#[test]
fn the_command_may_close_its_streams_and_go_on() {
    on(Host::WORKING, |w| {
        for options in [&[][..], &["--tty"]] {
            let report = w
                .runner_sh(options, "echo a; exec <&- >&- 2>&-; sleep 0.1; exit 3")
                .input(vec![0; 1 << 20])
                .json();
            report.has(json!({"status": "exited", "exit_code": 3, "stdout": "a\n"}));
        }
    });
}

#[test]
fn runner_may_be_started_with_closed_streams() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        for closed in ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"] {
            let done = w
                .sh(&format!(
                    "runner --report report -- sh -c 'cat; echo a; echo b >&2; exit 3' {closed}"
                ))
                .run();
            Json::parse(&w.read("report"))
                .has(json!({"exit_code": 3, "stdout": "a\n", "stderr": "b\n"}));
            assert_eq!(done.code, 3, "{done}");
            tidy.check();
        }
    });
}

#[test]
fn tty_is_a_terminal_that_changes_no_byte() {
    on(Host::WORKING, |w| {
        w.runner_sh(&[], "[ -t 1 ]")
            .json()
            .has(json!({"exit_code": 1}));
        let text = (0..128).map(char::from).collect::<String>().repeat(1000);
        let report = w
            .runner_sh(&["--tty"], "[ -t 1 ] && cat && echo apart >&2")
            .input(text.clone())
            .json();
        assert!(
            report["stdout"] == text && report["stderr"] == "apart\n",
            "{report}"
        );
    });
}

#[test]
fn passthrough_forwards_every_byte_and_the_status() {
    on(Host::WORKING, |w| {
        let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
        let done = w
            .runner_sh(&["--passthrough"], "tee /dev/stderr; exit 87")
            .input(bytes.clone())
            .run();
        assert!(
            done.code == 87 && done.raw.stdout == bytes && done.raw.stderr == bytes,
            "{}",
            done.code
        );
    });
}

#[test]
fn passthrough_is_live_in_both_directions() {
    on(Host::WORKING, |w| {
        let mut run = w
            .runner_sh(
                &["--passthrough"],
                "echo name?; read name; echo hello $name",
            )
            .stdin(Stdio::piped())
            .spawn();
        let mut lines = BufReader::new(run.child.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "name?");
        run.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(b"Ada\n")
            .unwrap();
        assert_eq!(lines.collect::<Vec<_>>(), ["hello Ada"]);
        assert_eq!(run.wait().code, 0);
    });
}

#[test]
fn passthrough_explains_an_abnormal_end_on_stderr() {
    on(EITHER_CALLER, |w| {
        let cases = [
            (
                &[][..],
                &["sh", "-c", "echo a; kill -SEGV $$"][..],
                139,
                "a\n",
                "SIGSEGV",
            ),
            (&["--max-output", "4"], &["yes"], 124, "y\ny\n", "4"),
            (&[], &["./absent"], 127, "", "absent"),
            (&["--ro", "/no/such"], &["true"], 125, "", "/no/such"),
        ];
        for (options, command, code, stdout, cause) in cases {
            let done = w
                .runner(&[&["--passthrough"], options].concat(), command)
                .run();
            assert!(
                done.code == code && done.stdout == stdout && done.stderr.contains(cause),
                "{done}"
            );
        }
    });
}

#[test]
fn passthrough_does_not_hand_over_the_callers_log() {
    on(Host::WORKING, |w| {
        let log = w.chmod(w.write(RESULTS, SECRET), 0o600);
        let append = || File::options().append(true).open(&log).unwrap();
        let script = "chmod 777 /dev/stdout; echo line > /dev/stdout";
        w.runner_sh(&["--passthrough"], script)
            .stdout(append())
            .run();
        assert_eq!(
            (w.read(&log), mode(w, &log)),
            (format!("{SECRET}line\n"), 0o600)
        );
        w.sh(script).stdout(append()).ok();
        assert_eq!((w.read(&log), mode(w, &log)), ("line\n".into(), 0o777));
    });
}

#[test]
fn a_reader_that_stalls_does_not_suspend_the_limits() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let options = [
            "--passthrough",
            "--timeout",
            "500ms",
            "--max-output",
            "none",
            "--report",
            "report",
        ];
        let run = w.runner(&options, &["yes"]).spawn();
        wait_until("it prints", || {
            is_readable(run.child.stdout.as_ref().unwrap())
        });
        wait_until("it is ended", || {
            w.processes().iter().all(|process| process.command != "yes")
        });
        assert_eq!(run.wait().code, 124);
        Json::parse(&w.read("report")).has(json!({"status": "timeout"}));
        tidy.check();
    });
}

#[test]
fn a_slow_reader_loses_nothing() {
    on(Host::WORKING, |w| {
        // It fits in the pipes between the two, so the command can end before anything is read.
        let run = w
            .runner_sh(&["--passthrough"], "head -c 100000 /dev/zero; touch ended")
            .spawn();
        wait_until("it has ended", || {
            w.exists("ended") && w.processes().iter().all(|p| !p.command.starts_with("sh"))
        });
        std::thread::sleep(std::time::Duration::from_millis(300));
        let done = run.wait();
        assert_eq!((done.code, done.raw.stdout.len()), (0, 100_000));
    });
}

#[test]
fn a_reader_that_leaves_ends_nothing_badly() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        for options in [
            &["--max-output", "1M"][..],
            &[
                "--passthrough",
                "--max-output",
                "none",
                "--report",
                "report",
            ],
        ] {
            let mut run = w.runner_sh(options, "touch made $TMPDIR/left; yes").spawn();
            run.child
                .stdout
                .take()
                .unwrap()
                .read_exact(&mut [0])
                .unwrap();
            let done = run.wait();
            assert!(done.code > 0 && !done.stderr.contains("panicked"), "{done}");
            tidy.check();
        }
        assert_ne!(Json::parse(&w.read("report"))["status"], "timeout");
    });
}

#[test]
fn a_report_that_cannot_be_delivered_is_not_a_success() {
    on(EITHER_CALLER, |w| {
        let done = w
            .runner(&[], &["true"])
            .stdout(File::create("/dev/full").unwrap())
            .run();
        assert!(done.code == 125 && !done.stderr.is_empty(), "{done}");
    });
}

#[test]
fn a_whole_report_reaches_a_pipe_that_does_not_block() {
    on(EITHER_CALLER, |w| {
        let (reader, writer) = std::io::pipe().unwrap();
        fcntl(&writer, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK)).unwrap();
        let run = w
            .runner(&["--max-output", "1M"], &["yes"])
            .stdout(writer)
            .spawn();
        wait_until("the report begins", || is_readable(&reader));
        assert_eq!(
            Json::parse(&std::io::read_to_string(reader).unwrap())
                .text("stdout")
                .len(),
            1 << 20
        );
        assert_eq!(run.wait().code, 124);
    });
}
