//! Causes outside the program's own logic, for a command that started and then failed.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use runner::Report;

use super::diagnosis::{
    ELF_32_BIT, LINE_ENDINGS, NOT_EXECUTABLE, NOT_FOUND, find, first_line, start_of,
};
use crate::host::places::is_noexec;
use crate::plan::{Plan, Situation};

/// How many of the work directory's entries are looked at, and how much of each program among them.
const MOST_ENTRIES: usize = 200;
const MOST_BYTES: u64 = 1 << 20;

/// A sentence to add to the report's message.
pub fn for_ending(situation: &Situation, plan: &Plan, report: &Report) -> Option<String> {
    let program = || {
        find(
            plan,
            &situation.request.command[0],
            plan.environment.get(OsStr::new("PATH")),
        )
    };
    let line = || {
        program()
            .map(|path| first_line(plan, &path))
            .unwrap_or_default()
    };
    let exited_with = |code: u8| report.exit_code == Some(code.into());
    let crashed =
        report.signal.as_deref() == Some("SIGSEGV") || exited_with(128 + libc::SIGSEGV as u8);
    let lacks_account = !situation.identity.has_account && !situation.host.namespaces;
    let noexec = || {
        [&plan.workdir, &plan.scratch]
            .into_iter()
            .find(|path| is_noexec(path))
    };

    if exited_with(NOT_FOUND) && matches!(line()[..], [b'#', b'!', .., b'\r']) {
        Some(format!(" The script {LINE_ENDINGS}."))
    } else if !cfg!(target_arch = "x86_64")
        && report.exit_code.is_none()
        && line().starts_with(ELF_32_BIT)
    {
        Some(" It is a 32-bit program, and those cannot run in the sandbox on this machine.".into())
    } else if let Some(directory) = exited_with(NOT_EXECUTABLE).then(noexec).flatten() {
        Some(format!(
            " Nothing in {} can be executed, because its file system is mounted noexec. That is not the program's doing.",
            directory.display()
        ))
    } else if crashed && lacks_account {
        let program = suspects(situation, plan)
            .into_iter()
            .find(|path| looks_up_its_user(plan, path))?;
        Some(format!(
            " Here the program's user has no account, so getpwuid and getlogin return NULL, and {:?} calls one of them: \
             check that it tests the result. Staff can provide an account with runner's --user.",
            program.file_name()?
        ))
    } else {
        None
    }
}

/// The compiled programs in the work directory that the command names or, if it names none, those at its top.
fn suspects(situation: &Situation, plan: &Plan) -> Vec<PathBuf> {
    let programs = |paths: &mut dyn Iterator<Item = PathBuf>| -> Vec<PathBuf> {
        let inside = paths
            .take(MOST_ENTRIES)
            .flat_map(fs::canonicalize)
            .filter(|path| path.starts_with(&plan.workdir));
        inside
            .filter(|path| start_of(plan, path, 4) == b"\x7fELF")
            .collect()
    };
    let line = situation
        .request
        .command
        .join(OsStr::new(" "))
        .to_string_lossy()
        .into_owned();
    let named = programs(
        &mut line
            .split([' ', '\n', ';', '|', '&', '(', ')'])
            .map(|word| plan.workdir.join(word)),
    );
    if !named.is_empty() {
        return named;
    }
    programs(
        &mut fs::read_dir(&plan.workdir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path()),
    )
}

fn looks_up_its_user(plan: &Plan, program: &Path) -> bool {
    start_of(plan, program, MOST_BYTES)
        .split(|byte| *byte == 0)
        .any(|name| name == b"getpwuid" || name == b"getlogin")
}
