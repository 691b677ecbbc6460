//! The shell script that a job runs.

use std::path::Path;

use crate::class::batch::Batch;
use crate::class::config::Sbatch;
use crate::class::token::TOKEN_VARIABLE;
use crate::process::launch::shell_words;
use crate::support::error::Result;

const SETUP_FAILED: &str = "a setup command failed: ";
const TEARDOWN_FAILED: &str = "a teardown command failed: ";
/// The extension of a file in the batch, which says that a student's result was saved and only the teardown was left.
pub const TEARING_DOWN: &str = "teardown";

/// `index` is the student's, as the shell is to compute it. Staff's lines start in `folder`.
pub fn text(sbatch: &Sbatch, batch: &Batch, folder: &Path, index: &str) -> Result<Vec<u8>> {
    let staff_lines = |warning: &str, lines: &[String]| {
        let lines = lines.join("\n");
        format!("\ntrap 'echo \"{warning}$BASH_COMMAND\"' ERR\n{lines}\n").into_bytes()
    };
    let mut worker = shell_words(&batch.worker_command()?)?;
    worker.extend(format!(" {index} </dev/null").bytes());
    let mut parts = vec![
        b"#!/bin/bash\ncd ".into(),
        shell_words(&[folder.into()])?,
        staff_lines(SETUP_FAILED, &sbatch.setup),
        format!("unset {TOKEN_VARIABLE}\n").into(),
    ];
    if sbatch.teardown.is_empty() {
        parts.extend([b"exec ".into(), worker, b"\n".into()]);
    } else {
        parts.extend([
            // With a trap, the shell lets the worker clean up when SLURM signals them both.
            b"trap 'exit 143' TERM\ngrader_status=0\n".into(),
            worker,
            b" && : >".into(),
            shell_words(&[batch.folder.clone().into()])?,
            format!("/{index}.{TEARING_DOWN} || grader_status=$?").into(),
            staff_lines(TEARDOWN_FAILED, &sbatch.teardown),
            b"exit $grader_status\n".into(),
        ]);
    }
    Ok(parts.concat())
}

/// The first failure among the setup commands in a job's log, and the first among the teardown commands.
pub fn warnings(log: &str) -> impl Iterator<Item = &str> {
    [SETUP_FAILED, TEARDOWN_FAILED]
        .into_iter()
        .filter_map(|start| log.lines().find(|line| line.starts_with(start)))
}
