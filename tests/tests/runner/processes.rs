//! It cannot reach a process outside the run, and nothing that it started outlives the run.

use e2e::{Host, json, on, on_emulated, wait_until};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::fixtures::*;

#[test]
fn no_call_signals_another_process() {
    let everywhere = ["kill", "group", "tkill", "tgkill", "sigqueue", "tgsigqueue"];
    let where_offered = ["pidfd", "procfd", "setown", "setown-ex", "fiosetown"];
    on(Host::WORKING, |w| {
        for route in everywhere.into_iter().chain(where_offered) {
            let mut other = Bystander::start(w);
            let script = format!("probe signal {route} {}", other.pid);
            let report = attempt(w, &[], &script);
            assert!(other.is_unharmed(), "{report}");
            w.sh(&script).run();
            let is_offered = everywhere.contains(&route) || !w.native && w.host.has_landlock();
            assert!(
                !is_offered || !other.is_unharmed(),
                "the control of {route} failed"
            );
        }
    });
}

#[test]
fn signalling_everybody_or_its_own_group_reaches_only_the_run() {
    on_emulated(Host::WORKING, |w| {
        let mut other = Bystander::start(w);
        for target in ["-1", "0"] {
            let done = w
                .sh(&format!(
                    "runner -- sh -c 'kill -KILL {target}'; echo survived >&2"
                ))
                .run();
            assert_eq!(done.stderr, "survived\n", "{done}");
            assert_ne!(done.json()["status"], "sandbox_error");
            assert!(other.is_unharmed());
        }
    });
}

#[test]
fn it_cannot_stop_or_kill_its_supervisor() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let script = "for s in STOP TERM INT HUP KILL; do kill -$s $PPID; done; probe limit $PPID; ! probe trace $PPID";
        output(w.runner_sh(&[], script));
        tidy.check();
    });
}

#[test]
fn another_process_cannot_be_traced_read_or_limited() {
    on(Host::WORKING, |w| {
        let other = Bystander::start(w);
        let (pid, address) = (other.pid, &other.secret_address);
        for action in [
            format!("trace {pid}"),
            format!("peek call {pid} {address}"),
            format!("peek proc {pid} {address}"),
        ] {
            let script = format!("probe {action}");
            assert_eq!(attempt(w, &[], &script)["exit_code"], 1, "{action}");
            // Yama, or a container's own profile, may forbid the control to the caller.
            let control = w.call_as_root(&["sh", "-c", &script]).run();
            assert!(control.code == 0 || w.native, "{control}");
        }
        let limits = || std::fs::read_to_string(format!("/proc/{pid}/limits")).ok();
        let before = limits();
        w.denied_and(&[], &format!("probe limit {pid}"), || {
            assert_eq!(limits(), before)
        });
    });
}

#[test]
fn runners_own_environment_and_descriptors_are_closed() {
    on(Host::WORKING, |w| {
        w.export("GH_PAT", "SECRET");
        w.denied(
            &[],
            "cat /proc/[0-9]*/environ /proc/[0-9]*/task/*/environ | grep -q 'SECRE[T]'",
        );
        // A descriptor of runner's would let it write its own report.
        let forge = "for f in /proc/$PPID/fd/* /proc/$PPID/fd/1; do echo forged > $f; done 2> /dev/null; true";
        assert_eq!(output(w.runner_sh(&[], forge)), "");
    });
}

#[test]
fn the_callers_shared_memory_is_closed() {
    on_emulated(Host::WORKING, |w| {
        w.sh("probe segment create 77").ok();
        w.denied(&[], "probe segment attach 77");
    });
}

#[test]
fn its_own_processes_can_be_signalled_by_thread_or_with_a_value() {
    on(Host::WORKING, |w| {
        for route in ["tgkill", "sigqueue"] {
            let script = format!("sleep 100 & probe signal {route} $! && wait $!");
            w.runner_sh(&[], &script)
                .json()
                .has(json!({"exit_code": 143}));
        }
    });
}

#[test]
fn the_command_is_not_pid_1_and_its_orphans_are_reaped() {
    on(Host::WORKING, |w| {
        let script = "[ $$ != 1 ] && pid=$(sh -c 'true & echo $!') && while [ -e /proc/$pid ]; do sleep 0.01; done";
        output(w.runner_sh(&[], script));
    });
}

#[test]
fn no_kind_of_straggler_survives_or_delays_the_report() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        for script in [
            "setsid sleep 1000 &",
            "sleep 1000 & kill -STOP $!",
            "(trap '' TERM HUP INT; sleep 1000) &",
            "probe use hops 300",
            "probe use threads 2 ready first-thread-ends & until [ -e ready ]; do sleep 0.01; done",
            "(while :; do sleep 1000 & kill $!; wait; done) & sleep 0.05",
        ] {
            assert_eq!(
                output(w.runner_sh(&[], &format!("{script}\necho done"))),
                "done\n",
                "{script}"
            );
            tidy.check();
        }
    });
}

#[test]
fn nothing_is_alive_by_the_time_the_report_appears() {
    on(Host::WORKING, |w| {
        let run = w.runner(&[], &["probe", "use", "children", "40"]).spawn();
        let mut readable = [nix::poll::PollFd::new(
            std::os::fd::AsFd::as_fd(run.child.stdout.as_ref().unwrap()),
            nix::poll::PollFlags::POLLIN,
        )];
        nix::poll::poll(&mut readable, nix::poll::PollTimeout::NONE).unwrap();
        let alive = w.processes();
        assert!(
            alive
                .iter()
                .all(|process| !process.command.starts_with("probe")),
            "{alive:?}"
        );
        resume(run);
    });
}

#[test]
fn a_signal_to_runner_cancels_the_run() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
            let mut run = paused(
                w,
                &[],
                "trap '' TERM INT HUP; probe use children 2; echo so far",
                "",
            );
            let _input = run.child.stdin.take();
            run.signal(signal);
            let report = run.wait().json();
            report
                .has(json!({"status": "cancelled", "exit_code": null, "stdout": "so far\n"}))
                .exits(128 + signal as i32);
            tidy.check();
        }
    });
}

#[test]
fn killing_runners_whole_process_group_leaves_nothing() {
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        let run = w
            .call(&[
                "setsid", "runner", "--", "probe", "use", "children", "3", "ready", "linger",
            ])
            .spawn();
        wait_until("it is ready", || w.exists("ready"));
        killpg(Pid::from_raw(run.pid()), Signal::SIGKILL).unwrap();
        tidy.check_soon();
    });
}

#[test]
fn killing_runner_at_any_moment_of_its_start_leaves_nothing() {
    on(Host::WORKING, |w| {
        w.write("d/old", "");
        let tidy = Tidy::new(w);
        for signal in [Signal::SIGKILL, Signal::SIGTERM] {
            for step in 0..25 {
                let run = w
                    .runner_sh(&[], "touch new $TMPDIR/new; sleep 1000")
                    .spawn();
                // Every moment is a valid one, so the pause need not be exact.
                std::thread::sleep(std::time::Duration::from_micros(step * step * 15));
                run.signal(signal);
                run.wait();
                tidy.check_soon();
            }
        }
    });
}

#[test]
fn killing_the_supervisor_is_a_sandbox_error_and_leaves_no_process() {
    on(Host::WORKING, |w| {
        let mut run = paused(w, &[], "probe use children 2", "");
        let _input = run.child.stdin.take();
        let processes = w.processes();
        let shell = processes
            .iter()
            .find(|process| process.command.starts_with("sh -c"))
            .unwrap();
        processes
            .iter()
            .find(|process| process.pid == shell.parent)
            .unwrap()
            .signal(Signal::SIGKILL);
        run.wait()
            .json()
            .has(json!({"status": "sandbox_error"}))
            .exits(125);
        wait_until("all processes are gone", || w.processes().is_empty());
    });
}
