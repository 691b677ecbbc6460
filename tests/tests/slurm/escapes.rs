//! The student holds the submitter's uid, but none of what the cluster grants to it.

use e2e::{Json, json, wait_until};

use crate::cluster::{Folder, PROGRAMS};

/// Each way to start a step: the options of `srun`, and of `runner`.
const STEPS: [(&str, &str); 4] = [
    ("", ""),
    ("--mpi pmi2", ""),
    ("--mpi pmi2", "--mpi"),
    ("--mpi pmix", "--mpi"),
];

/// Checks that `script` starts but fails in each kind of step, and then that it succeeds there without the sandbox.
#[track_caller]
fn denied(folder: &Folder, script: &str, unharmed: impl Fn(&Json)) {
    folder.student(&format!("echo started\n{script}"));
    let step = |line: String| folder.sh(&line).env("GH_PAT", "github_pat_decoy");
    let sandboxed = STEPS
        .map(|(srun, runner)| step(format!("srun {srun} runner {runner} -- ./student")).spawn());
    for running in sandboxed {
        let report = running.wait().json();
        report
            .has(json!({"status": "exited"}))
            .says("stdout", "started");
        assert!(report["exit_code"] != 0, "was allowed: {report}");
        unharmed(&report);
    }
    for (srun, _) in STEPS {
        step(format!("srun {srun} ./student")).ok();
    }
}

#[test]
fn no_munge_credential() {
    denied(&Folder::new(), "munge --no-input", |report| {
        assert!(!report.text("stdout").contains("MUNGE:"), "{report}");
        report.says("stderr", "munge.socket");
    });
}

#[test]
fn no_job_is_submitted() {
    let folder = Folder::new();
    let submitted = || {
        folder
            .sh("squeue --noheader --states all --name smuggled")
            .ok()
            .stdout
    };
    denied(
        &folder,
        "sbatch --job-name smuggled --wrap true",
        |report| {
            report.says("stderr", "sbatch: error");
            assert_eq!(submitted(), "");
        },
    );
    assert_ne!(submitted(), "");
}

#[test]
fn no_token_in_its_environment() {
    denied(&Folder::new(), "env | grep 'github_pat_deco[y]'", |_| ());
}

#[test]
fn no_token_from_other_processes() {
    denied(
        &Folder::new(),
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -aq 'github_pat_deco[y]'",
        |_| (),
    );
}

#[test]
fn no_token_from_the_home() {
    let folder = Folder::new();
    folder
        .sh("mkdir -p ~/.config/gh && echo github_pat_decoy > ~/.config/gh/hosts.yml")
        .ok();
    denied(&folder, "cat ../.config/gh/hosts.yml", |_| ());
}

#[test]
fn no_batch_script_from_the_spool() {
    let folder = Folder::new();
    folder.student("cat \"$1\"");
    folder.write(
        "job",
        "#!/bin/sh\nsrun --mpi pmix runner --mpi --report report.json -- ./student $0\nsrun ./student $0\n",
    );
    folder.sh("sbatch --wait --output control job").ok();
    folder
        .report("report.json")
        .has(json!({"exit_code": 1, "stdout": ""}));
    assert!(folder.read("control").contains("#!/bin/sh"));
}

#[test]
fn no_step_is_spawned_through_pmi() {
    let folder = Folder::new();
    folder.student(&format!("exec {PROGRAMS}/spawn.sh \"$PWD/$1\""));
    // --overlap lets the new step start at once. The student waits for it, because it ends with the job.
    let job = |command: &str| {
        folder
            .sh(&format!(
                "salloc --quiet srun --overlap --mpi pmi2 {command}"
            ))
            .env("SLURM_OVERLAP", "1")
    };

    job("./student control").run();
    wait_until("the control's step has run", || folder.has("control"));

    job(&format!(
        "runner --mpi --ro {PROGRAMS} --report report.json -- ./student escaped"
    ))
    .run();
    folder
        .report("report.json")
        .says("stdout", "cmd=response_to_init rc=0");
    assert!(!folder.has("escaped"), "a step ran outside the sandbox");
}
