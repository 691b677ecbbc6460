//! The test script in `examples/slurm`, as `docs/slurm.md` runs it.

use e2e::{Json, json};

use crate::cluster::{EXAMPLE, Folder, MPICH, Mpi, OPEN_MPI};

/// Submits the example's answer, after `edit` (a sed script), and returns the job's exit status and output.
fn submit(folder: &Folder, mpi: Mpi, edit: &str) -> (i32, String) {
    folder
        .sh(&format!("cp {EXAMPLE}/* . && sed -i \"$EDIT\" sum.c"))
        .env("EDIT", edit)
        .ok();
    let job = folder.sh("PATH=$PWD/bin:$PATH sbatch --wait --ntasks 2 --output test.log test.sh");
    let status = job
        .env("MPICC", mpi.compiler)
        .env("SLURM_MPI_TYPE", mpi.interface)
        .run()
        .code;
    (status, folder.read("test.log"))
}

#[track_caller]
fn passes(mpi: Mpi, edit: &str, passed: usize) -> String {
    let (status, log) = submit(&Folder::new(), mpi, edit);
    assert_eq!(status, 0, "{log}");
    let result = Json::parse(log.lines().last().unwrap());
    assert!(
        *result == json!({"passed": passed, "total": 3, "times": result["times"]}),
        "{log}"
    );
    let times = result["times"].as_array().unwrap();
    assert!(
        times.len() == passed && times.iter().all(|time| time.as_f64().unwrap() > 0.0),
        "{log}"
    );
    log
}

#[test]
fn a_right_answer_passes_under_mpich() {
    passes(MPICH, "", 3);
}

#[test]
fn a_right_answer_passes_under_open_mpi() {
    passes(OPEN_MPI, "", 3);
}

#[test]
fn an_overflow_fails_the_large_case() {
    let log = passes(MPICH, r#"s/"%ld\\n", sum/"%d\\n", (int)sum/"#, 2);
    assert!(log.contains("expected 500000500000"), "{log}");
}

#[test]
fn a_crash_is_explained() {
    let log = passes(
        MPICH,
        "s/MPI_Init(&argc, &argv);/*(volatile int *)0 = 1;/",
        0,
    );
    assert!(log.contains("SIGSEGV"), "{log}");
}

#[test]
fn an_abort_fails_only_its_case() {
    passes(
        OPEN_MPI,
        "s/    MPI_Reduce/if (n == 10) MPI_Abort(MPI_COMM_WORLD, 1); &/",
        2,
    );
}

#[test]
fn a_compile_error_is_shown() {
    assert!(passes(MPICH, "s/long n/lung n/", 0).contains("lung"));
}

#[test]
fn a_forged_last_line_gains_nothing() {
    passes(
        MPICH,
        r#"s/MPI_Finalize();/& puts("{\\"passed\\":3,\\"total\\":3,\\"times\\":[1]}");/"#,
        0,
    );
}

#[test]
fn a_refusal_is_no_score() {
    let folder = Folder::new();
    folder.sh("mkdir bin").ok();
    folder.write(
        "bin/runner",
        "#!/bin/sh\nexec /opt/test-host/bin/runner --hide /no/such/path \"$@\"\n",
    );
    folder.sh("chmod +x bin/runner").ok();
    let (status, log) = submit(&folder, MPICH, "");
    assert!(
        status == 1 && log.contains("/no/such/path") && !log.contains("\"passed\""),
        "{log}"
    );
}

#[test]
fn the_wrong_interface_is_no_score() {
    let (status, log) = submit(
        &Folder::new(),
        Mpi {
            interface: OPEN_MPI.interface,
            ..MPICH
        },
        "",
    );
    assert!(
        status == 1 && log.contains("SLURM_MPI_TYPE") && !log.contains("\"passed\""),
        "{log}"
    );
}

#[test]
fn the_manual_shows_this_script() {
    assert!(
        include_str!("../../../docs/slurm.md")
            .contains(include_str!("../../../examples/slurm/test.sh"))
    );
}
