//! SLURM ends a job by signalling every process in it, the student's too.

use e2e::{json, wait_until};

use crate::cluster::Folder;

const STUBBORN: &str = "trap '' TERM";

/// Submits a job that would run for ever, lets `end` end it, and returns what SLURM wrote to its log.
#[track_caller]
fn is_cancelled(launcher: &str, preamble: &str, end: &str) -> String {
    let folder = Folder::new();
    let linger = format!("{}-lingers", folder.name);
    folder.student(&format!(
        "{preamble}\n(setsid bash -c 'exec -a {linger} sleep 1000' &)\necho so far; touch started; exec sleep 1000"
    ));
    folder.write(
        "job",
        &format!("#!/bin/sh\n{launcher} runner --timeout none --report report.json -- ./student\n"),
    );
    let job = folder
        .sh("sbatch --parsable --time 10 --output log job")
        .ok()
        .stdout;
    let lingers = || {
        folder
            .sh("pgrep --full \"^$NAME\"")
            .env("NAME", &linger)
            .run()
            .code
            == 0
    };
    wait_until("the student runs", || folder.has("started") && lingers());

    folder.sh(end).env("JOB", job.trim()).ok();
    wait_until("there is a report", || folder.has("report.json"));
    folder
        .report("report.json")
        .has(json!({"status": "cancelled", "stdout": "so far\n"}));
    assert!(!lingers());
    wait_until("the job has ended", || {
        folder
            .sh(&format!("squeue --noheader --jobs {job}"))
            .ok()
            .stdout
            .is_empty()
    });
    folder.read("log")
}

#[test]
fn scancel_cancels_a_step() {
    is_cancelled("srun", "", "scancel $JOB");
}

#[test]
fn scancel_cancels_a_student_that_ignores_it() {
    is_cancelled("srun", STUBBORN, "scancel $JOB");
}

#[test]
fn scancel_cancels_a_student_that_exits_on_it() {
    is_cancelled(
        "srun",
        "trap 'exit 0' TERM; exec() { \"$@\" & wait; }",
        "scancel $JOB",
    );
}

#[test]
fn scancel_cancels_a_batch_script() {
    is_cancelled("", "", "scancel $JOB");
}

#[test]
fn a_time_limit_cancels_a_step() {
    // The shortest limit is a minute, so bring the end forward. SLURM looks at limits every 30 seconds.
    let log = is_cancelled("srun", "", "scontrol update JobId=$JOB EndTime=now+2");
    assert!(log.contains("DUE TO TIME LIMIT"), "{log}");
}
