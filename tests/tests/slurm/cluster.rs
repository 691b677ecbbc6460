//! A test's own folder in the user's home, and the jobs that it starts from there.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use e2e::{Call, Json};

/// Where the test host shows `tests/tests/slurm/programs` and `examples/slurm`.
pub const PROGRAMS: &str = "/opt/test-host/share/programs";
pub const EXAMPLE: &str = "/opt/test-host/share/slurm";

#[derive(Clone, Copy, Debug)]
pub struct Mpi {
    pub compiler: &'static str,
    /// What `srun --mpi` must be for it.
    pub interface: &'static str,
}

pub const MPICH: Mpi = Mpi {
    compiler: "mpicc.mpich",
    interface: "pmi2",
};
pub const OPEN_MPI: Mpi = Mpi {
    compiler: "mpicc.openmpi",
    interface: "pmix",
};

pub struct Folder {
    pub path: PathBuf,
    /// The test's name, which its jobs carry too.
    pub name: String,
}

impl Folder {
    pub fn new() -> Self {
        assert!(
            Path::new(PROGRAMS).exists(),
            "run these tests with scripts/suites/slurm"
        );
        let name = thread::current().name().unwrap().replace("::", "-");
        let path = Path::new(&env::var("HOME").unwrap()).join(&name);
        fs::create_dir(&path).unwrap();
        Self { path, name }
    }

    pub fn sh(&self, script: &str) -> Call {
        let mut shell = Command::new("bash");
        shell.args(["-c", script]);
        Call::new(shell)
            .cwd(&self.path)
            .env("SLURM_JOB_NAME", &self.name)
            .env("SBATCH_JOB_NAME", &self.name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path.join(name), text).unwrap();
    }

    /// Writes the shell script `./student`.
    pub fn student(&self, script: &str) {
        self.write("student", &format!("#!/bin/bash\n{script}\n"));
        self.sh("chmod +x student").ok();
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn report(&self, name: &str) -> Json {
        Json::parse(&self.read(name))
    }
}
