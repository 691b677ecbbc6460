//! What a student reads when the program cannot be started. The words for other endings are tested in verdict.rs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use runner::Report;

const FILES: [(&str, u32, &str); 7] = [
    ("plain", 0o644, "#!/bin/sh\n"),
    ("windows", 0o755, "#!/bin/sh\r\n"),
    ("windows-env", 0o755, "#!/usr/bin/env sh\r\n"),
    ("interpreter", 0o755, "#!/no/such\n"),
    ("mark", 0o755, "\u{feff}#!/bin/sh\n"),
    ("foreign", 0o755, "junk\0"),
    ("text", 0o755, "echo\n"),
];

#[test]
fn each_cause_has_its_words_and_exit_status() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("folder")).unwrap();
    let mut programs = ["absent", "echo hello", "plain", "./folder"]
        .map(String::from)
        .to_vec();
    for (name, mode, content) in FILES {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        programs.push(format!("./{name}"));
    }
    let line = |program: &String| {
        let output = Command::new(env!("CARGO_BIN_EXE_runner"))
            .args(["--", program])
            .current_dir(&folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .output()
            .unwrap();
        let report: Report = serde_json::from_slice(&output.stdout).unwrap();
        format!(
            "{} {:?}: {}\n",
            output.status.code().unwrap(),
            report.status,
            report.message
        )
    };
    let table: String = programs.iter().map(line).collect();
    insta::with_settings!({
        // Absolute, since insta finds a relative one by running cargo, which not every user can.
        snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, { insta::assert_snapshot!("failed_starts", table) });
}
