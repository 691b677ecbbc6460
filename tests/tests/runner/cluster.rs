//! `--mpi` and `--gpu` open what they name, and no more. Real ranks run in the SLURM suite.

use e2e::{Host, json, on, on_emulated, wait_until};
use nix::sys::signal::Signal;
use nix::sys::stat::{Mode, SFlag, makedev, mknod};

use crate::fixtures::*;

#[test]
fn gpu_devices_are_open_when_asked_for_or_given_by_slurm() {
    on_emulated(&except(&[Host::Gradescope]), |w| {
        for device in [
            "/dev/nvidiactl",
            "/dev/nvidia0",
            "/dev/kfd",
            &format!("{}/renderD128", w.mkdir("/dev/dri")),
        ] {
            // It has a GPU's name, and the numbers of /dev/zero.
            mknod(device, SFlag::S_IFCHR, Mode::empty(), makedev(1, 5)).unwrap();
            let script = format!("head -c 1 {0} > {0}", w.chmod(device, 0o666));
            w.denied(&[], &script);
            output(w.runner_sh(&["--gpu"], &script));
            output(w.runner_sh(&[], &script).env("SLURM_STEP_GPUS", "0"));
        }
    });
}

#[test]
fn mpi_says_what_it_opens_and_keeps_the_rest() {
    on(Host::WORKING, |w| {
        course(w);
        w.export("GH_PAT", "SECRET");
        let report = w.runner(&["--mpi"], &["true"]).json();
        if w.native && report["status"] == "sandbox_error" {
            return refused(&report, "--mpi");
        }
        assert!(
            report.has(json!({"exit_code": 0}))["warnings"]
                .to_string()
                .contains("--mpi"),
            "{report}"
        );
        let mut other = Bystander::start(w);
        w.denied(&["--mpi"], &format!("cat {ANSWERS}"));
        w.denied(&["--mpi"], "cat /proc/[0-9]*/environ | grep -q 'SECRE[T]'");
        w.denied_and(&["--mpi"], &format!("kill {}", other.pid), || {
            assert!(other.is_unharmed())
        });
        assert!(!other.is_unharmed());
        output(w.runner(&["--mpi"], &["probe", "use", "children", "2"]));
        assert!(
            w.processes()
                .iter()
                .all(|process| !process.command.contains("children"))
        );
    });
}

#[test]
fn a_step_with_several_tasks_and_no_mpi_gets_a_warning() {
    on(EITHER_CALLER, |w| {
        for (tasks, is_warned) in [("1", false), ("2", true)] {
            for name in ["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"] {
                w.export(name, tasks);
            }
            let report = w
                .runner(&[], &["true"])
                .env("SLURM_JOB_ID", "7")
                .env("SLURM_PROCID", "0")
                .json();
            assert_eq!(
                report["warnings"].to_string().contains("--mpi"),
                is_warned,
                "{report}"
            );
        }
    });
}

#[test]
fn a_program_that_exits_before_slurms_signal_reaches_runner_is_cancelled() {
    on_emulated(EITHER_CALLER, |w| {
        w.export("SLURM_JOB_ID", "7");
        for forewarning in [Signal::SIGCONT, Signal::SIGTERM] {
            let mut run = paused(w, &[], "true", "");
            let supervisor = w
                .processes()
                .into_iter()
                .find(|process| process.parent == run.pid())
                .unwrap();
            supervisor.signal(forewarning);
            drop(run.child.stdin.take());
            wait_until("the program has exited", || {
                w.processes().iter().all(|it| it.parent != supervisor.pid)
            });
            std::thread::sleep(std::time::Duration::from_millis(50));
            run.signal(Signal::SIGTERM);
            run.wait().json().has(json!({"status": "cancelled"}));
        }
    });
}
