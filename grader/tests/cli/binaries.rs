//! Cargo builds `grader` for these tests, but `runner` only when its package is tested too.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::REPO;

/// The folder of `grader`, with a current `runner` in it.
pub static FOLDER: LazyLock<&Path> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_BIN_EXE_grader")).parent().unwrap();
    let (built, repo) = (modified(&folder.join("runner")), Path::new(REPO));
    let is_current = WalkDir::new(repo.join("runner/src"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension() == Some("rs".as_ref()) && !path.ends_with("tests.rs"))
        .all(|path| modified(&path) <= built);
    // A newer lock file seldom concerns runner, so it is no failure for a user who cannot build.
    if !is_current || modified(&repo.join("Cargo.lock")) > built {
        let output = build(folder).output();
        assert!(
            is_current || output.as_ref().is_ok_and(|it| it.status.success()),
            "runner is missing or outdated in {folder:?}, and cannot be built: {output:?}"
        );
    }
    folder
});

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

/// `folder` is `TARGET_DIR/PROFILE` or `TARGET_DIR/TRIPLE/PROFILE`.
fn build(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(REPO)
        .args(["build", "--package=runner", "--bin=runner"]);
    if !folder.ends_with("debug") {
        cargo.arg("--profile").arg(folder.file_name().unwrap());
    }
    let mut target_dir = folder.parent().unwrap();
    let name = target_dir.file_name().unwrap();
    if name.to_string_lossy().contains("-unknown-linux-") {
        cargo.arg("--target").arg(name);
        target_dir = target_dir.parent().unwrap();
    }
    cargo.arg("--target-dir").arg(target_dir);
    cargo
}
