//! Starting containers, and giving them folders of this machine.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs};

use e2e::{Call, repository};

/// Runs `command` as process 1 of a new container. The options are those of `scripts/hosts/docker`.
pub fn host(options: &[&str], command: &[&str]) -> Call {
    let mut script = Command::new(repository().join("scripts/hosts/docker"));
    script.arg("run").args(options).arg("--").args(command);
    Call::new(script)
}

#[track_caller]
pub fn docker(arguments: &[&str]) {
    let mut docker = Command::new("docker");
    docker.args(arguments);
    Call::new(docker).ok();
}

/// A folder that is removed with this value.
pub struct Scratch {
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let path = env::temp_dir().join(format!(
            "docker-test-{}-{}",
            process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        ));
        fs::DirBuilder::new().mode(0o700).create(&path).unwrap();
        Self { path }
    }

    /// Makes the folder `name`, and returns the option that mounts it at `inside`.
    pub fn volume(&self, name: &str, inside: &str) -> String {
        fs::create_dir(self.path.join(name)).unwrap();
        format!(
            "--docker=--volume={}:{inside}",
            self.path.join(name).display()
        )
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
