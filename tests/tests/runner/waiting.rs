//! `--fair-timeout` leaves out the time that others took, and no other time.

use e2e::{Host, Running, World, json, on_emulated};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const HOSTS: &[Host] = &[Host::Gradescope, Host::Laptop];
const LOOP: &str = "while :; do :; done";

/// Confines all that the test starts to one core, and keeps that busy.
fn load(w: &World, loops: usize) -> Vec<Running> {
    let (all, mut one) = (sched_getaffinity(Pid::from_raw(0)).unwrap(), CpuSet::new());
    one.set(
        (0..CpuSet::count())
            .find(|core| all.is_set(*core).unwrap())
            .unwrap(),
    )
    .unwrap();
    sched_setaffinity(Pid::from_raw(0), &one).unwrap();
    (0..loops)
        .map(|_| {
            w.call(&["setsid", "timeout", "100", "sh", "-c", LOOP])
                .spawn()
        })
        .collect()
}

#[test]
fn waiting_for_others_does_not_count_but_a_loop_and_a_sleep_do() {
    on_emulated(HOSTS, |w| {
        let _load = load(w, 3);
        let work = ["probe", "use", "cpu", "300"];
        w.runner(&["--timeout", "0.6"], &work)
            .json()
            .has(json!({"status": "timeout", "waited_ms": null}));
        let report = w.runner(&["--fair-timeout", "0.6"], &work).json();
        assert!(
            report.has(json!({"exit_code": 0})).number("waited_ms") > 300.0,
            "{report}"
        );
        for script in [LOOP, "sleep 100"] {
            w.runner_sh(&["--fair-timeout", "0.3"], script)
                .json()
                .has(json!({"status": "timeout"}))
                .says("message", "300ms");
        }
    });
}

#[test]
fn a_lowered_priority_earns_nothing() {
    on_emulated(&[Host::Docker], |w| {
        let _load = load(w, 1);
        let report = w
            .runner(
                &["--fair-timeout", "0.5"],
                &["nice", "-n", "19", "sh", "-c", LOOP],
            )
            .json();
        assert!(
            report.has(json!({"status": "timeout"})).number("waited_ms")
                < report.number("wall_ms") / 2.0,
            "{report}"
        );
    });
}

#[test]
fn its_own_processes_cannot_make_a_fault() {
    on_emulated(HOSTS, |w| {
        let storm = format!("for i in $(seq 60); do ({LOOP}) & done; wait");
        w.runner_sh(&["--fair-timeout", "0.2"], &storm)
            .json()
            .has(json!({"status": "timeout"}));
    });
}

#[test]
fn a_machine_that_gives_almost_nothing_is_a_fault() {
    on_emulated(&[Host::Docker], |w| {
        let _load = load(w, 40);
        w.runner_sh(&["--fair-timeout", "0.2"], LOOP)
            .json()
            .has(json!({"status": "sandbox_error"}))
            .says("message", "too busy");
    });
}

/// A container's CPU quota stops all its processes at once, as this does.
#[test]
fn a_time_in_which_nothing_could_run_does_not_count() {
    use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};
    on_emulated(&[Host::Docker], |w| {
        let script =
            "i=0; until test -e go; do [ $((i += 1)) != 20000 ] || : > begun; done; sleep 0.1";
        let running = w.runner_sh(&["--fair-timeout", "1"], script).spawn();
        e2e::wait_until("it has begun", || w.exists("begun"));
        let all = w.processes();
        all.iter().for_each(|process| process.signal(SIGSTOP));
        std::thread::sleep(std::time::Duration::from_millis(1500));
        w.write("go", "");
        // The supervisor finds the command not ready to run.
        let is_runner =
            |process: &&e2e::Process| process.status("Name").as_deref() == Some("runner");
        all.iter()
            .filter(is_runner)
            .for_each(|process| process.signal(SIGCONT));
        std::thread::sleep(std::time::Duration::from_millis(50));
        all.iter().for_each(|process| process.signal(SIGCONT));
        running.wait().json().has(json!({"exit_code": 0}));
    });
}
