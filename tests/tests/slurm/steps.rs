//! Honest programs in a job step.

use e2e::{Json, json};

use crate::cluster::{Folder, MPICH, Mpi, OPEN_MPI, PROGRAMS};

#[test]
fn a_step_needs_no_option() {
    let folder = Folder::new();
    folder.student("read -r word; echo $word $SLURM_PROCID | tee out; exit 3");
    let report = folder
        .sh("srun runner -- ./student")
        .input("hello\n")
        .json();
    report
        .exits(3)
        .has(json!({"status": "exited", "exit_code": 3, "stdout": "hello 0\n", "warnings": []}));
    assert_eq!(folder.read("out"), "hello 0\n");

    let has_namespaces = folder.sh("srun unshare --user true").run().code == 0;
    assert_eq!(
        has_namespaces.to_string(),
        std::env::var("USER_NAMESPACES").unwrap()
    );
    let layers = report["isolation"]["files"].as_array().unwrap();
    assert_eq!(
        layers.contains(&json!("mounts")),
        has_namespaces,
        "{report}"
    );
}

#[test]
fn the_doctor_approves_of_a_node() {
    Folder::new()
        .sh("srun runner doctor --json")
        .json()
        .exits(0)
        .has(json!({"ok": true}));
}

#[test]
fn several_tasks_without_mpi_get_a_warning() {
    let folder = Folder::new();
    folder.student("echo $SLURM_PROCID");
    folder
        .sh("srun --ntasks 2 runner --report rank%t.json -- ./student")
        .ok();
    for rank in 0..2 {
        let report = folder.report(&format!("rank{rank}.json"));
        report.has(json!({"exit_code": 0, "stdout": format!("{rank}\n")}));
        assert!(report["warnings"].to_string().contains("--mpi"), "{report}");
    }
}

#[test]
fn one_task_in_a_larger_job_gets_no_warning() {
    let folder = Folder::new();
    folder.write(
        "job",
        "#!/bin/sh\nrunner --report batch.json -- true\nsrun --ntasks 1 runner --report step.json -- true\n",
    );
    folder.sh("sbatch --wait --ntasks 2 job").ok();
    for name in ["batch.json", "step.json"] {
        folder
            .report(name)
            .has(json!({"exit_code": 0, "warnings": []}));
    }
}

fn two_ranks_talk(mpi: Mpi) {
    let folder = Folder::new();
    let compiled = folder.sh(&format!(
        "runner --ro {PROGRAMS} -- {} -o exchange {PROGRAMS}/exchange.c",
        mpi.compiler
    ));
    compiled.json().has(json!({"exit_code": 0}));

    let step = format!(
        "srun --ntasks 2 --mpi {} runner --mpi --report rank%t.json -- ./exchange",
        mpi.interface
    );
    let done = folder.sh(&step).run();
    let reports: Vec<Json> = (0..2)
        .map(|rank| folder.report(&format!("rank{rank}.json")))
        .collect();
    // With the wrong interface MPICH runs two programs of one rank each, so the size of the world matters.
    reports[0]
        .has(json!({"exit_code": 0, "stdout": "rank 0 of 2 got 101 and 201\n", "stderr": ""}));
    reports[1]
        .has(json!({"exit_code": 0, "stdout": "rank 1 of 2 got 100 and 200\n", "stderr": ""}));
    assert_eq!(done.code, 0, "{done}");
    assert!(
        reports[0]["warnings"].to_string().contains("--mpi"),
        "does not say what --mpi opens: {}",
        reports[0]
    );
}

#[test]
fn two_ranks_talk_under_mpich() {
    two_ranks_talk(MPICH);
}

#[test]
fn mpich_ranks_on_one_node_do_not_fall_back_to_tcp() {
    let folder = Folder::new();
    folder
        .sh(&format!(
            "{} -o exchange {PROGRAMS}/exchange.c",
            MPICH.compiler
        ))
        .ok();
    let log = folder.sh("UCX_LOG_LEVEL=info srun --ntasks 2 --mpi pmi2 runner --mpi --passthrough -- ./exchange").ok();
    assert!(
        log.stdout.contains("tag(sysv/") && !log.stdout.contains("tcp/"),
        "{log}"
    );
}

#[test]
fn two_ranks_talk_under_open_mpi() {
    two_ranks_talk(OPEN_MPI);
}
