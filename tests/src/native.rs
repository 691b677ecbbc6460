//! Runs a test on a real, disposable host, and tidies up after it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::Signal;
use nix::sys::stat::{Mode, umask};
use nix::sys::wait::{WaitPidFlag, waitpid};

use crate::{Host, emulated, machine, processes, sys, users, wait_until};

const CONSENT: &str = "/.e2e-throwaway";

/// The folders in which tests create things.
const WATCHED: [&str; 10] = [
    "/", "/opt", "/dev", "/srv", "/home", "/root", "/run", "/tmp", "/var/tmp", "/dev/shm",
];

/// The host that the test host says it is, if this is a test host.
pub(crate) fn host() -> Option<Host> {
    std::env::var("E2E_NATIVE")
        .ok()
        .map(|name| name.parse().unwrap())
}

/// Runs `body`, and says whether it passed. Changes this process, so call it in a fork.
pub(crate) fn run(body: impl FnOnce() -> bool) -> bool {
    assert!(
        Path::new(CONSENT).exists(),
        "E2E_NATIVE is for a disposable machine, which has the file {CONSENT}"
    );
    // The file alone could be a leftover, or be in a container that shares the machine's processes.
    machine::require_apart(&std::env::var("E2E_OUTSIDE").unwrap_or_default(), None);
    umask(Mode::from_bits_truncate(0o022));
    emulated::make_folders();
    for (path, text) in users::account_files(Path::new("/etc")) {
        // Never in place: the test host may have its machine's file mounted there, which must not be touched.
        let copy = format!("{path}.e2e");
        fs::write(&copy, text)
            .and_then(|()| fs::rename(&copy, path))
            .expect("the test host needs an /etc of its own");
    }
    // Where this fails, the test host's init reaps the orphans instead.
    let _ = set_child_subreaper(true);
    let (old_processes, old_entries) = (processes::ids(), entries());
    let modes = WATCHED.map(|folder| fs::metadata(folder).unwrap().permissions());

    let passed = sys::succeeds(sys::fork(body).unwrap());

    wait_until("the test's processes are gone", || {
        let left = processes::living_except(&old_processes);
        left.iter()
            .for_each(|process| process.signal(Signal::SIGKILL));
        left.is_empty()
    });
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_some()) {}
    for entry in entries().difference(&old_entries) {
        // rm copes with trees that are deeper than the number of descriptors allowed.
        if fs::remove_dir_all(entry)
            .or_else(|_| fs::remove_file(entry))
            .is_err()
        {
            assert!(
                Command::new("rm")
                    .arg("-rf")
                    .arg(entry)
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }
    for (folder, mode) in WATCHED.into_iter().zip(modes) {
        fs::set_permissions(folder, mode).unwrap();
    }
    passed
}

fn entries() -> BTreeSet<PathBuf> {
    WATCHED
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect()
}
