//! Causes outside the program's own logic, for a command that started and then failed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use runner::Report;

use super::diagnosis::{ELF_32_BIT, LINE_ENDINGS, NOT_EXECUTABLE, NOT_FOUND, find, first_line, start_of};
use crate::host::places::is_noexec;
use crate::plan::{Plan, Situation};

/// How many of the work directory's entries are looked at, and how much of each program among them.
const MOST_ENTRIES: usize = 200;
const MOST_BYTES: u64 = 1 << 20;

/// A sentence to add to the report's message.
pub fn for_ending(situation: &Situation, plan: &Plan, report: &Report) -> Option<String> {
    let program = || find(plan, &situation.request.command[0], plan.environment.get(OsStr::new("PATH")));
    let line = || program().map(|path| first_line(plan, &path)).unwrap_or_default();
    let exited_with = |code: u8| report.exit_code == Some(code.into());
    let crashed = report.signal.as_deref() == Some("SIGSEGV") || exited_with(128 + libc::SIGSEGV as u8);
    let lacks_account = !situation.identity.has_account && !situation.host.namespaces;
    let noexec = || [&plan.workdir, &plan.scratch].into_iter().find(|path| is_noexec(path));

    if exited_with(NOT_FOUND) && matches!(line()[..], [b'#', b'!', .., b'\r']) {
        Some(format!(" The script {LINE_ENDINGS}."))
    } else if !cfg!(target_arch = "x86_64") && report.exit_code.is_none() && line().starts_with(ELF_32_BIT) {
        Some(" It is a 32-bit program, and those cannot run in the sandbox on this machine.".into())
    } else if let Some(directory) = exited_with(NOT_EXECUTABLE).then(noexec).flatten() {
        Some(format!(
            " Nothing in {} can be executed, because its file system is mounted noexec. That is not the program's doing.",
            directory.display()
        ))
    } else if crashed && lacks_account && own_programs(situation, plan).any(|path| looks_up_its_user(plan, path)) {
        Some(
            " Here the program's user has no account, so getpwuid and getlogin return NULL: check their result before \
             using it. Staff can give it an account with --user."
                .into(),
        )
    } else {
        None
    }
}

/// The executable files in the work directory that the command names, and those at its top.
fn own_programs(situation: &Situation, plan: &Plan) -> impl Iterator<Item = PathBuf> {
    let line = situation.request.command.join(OsStr::new(" ")).to_string_lossy().into_owned();
    let words: Vec<PathBuf> =
        line.split([' ', '\n', ';', '|', '&', '(', ')']).map(|it| plan.workdir.join(it)).collect();
    let listed = fs::read_dir(&plan.workdir).into_iter().flatten().flatten().map(|entry| entry.path());
    let paths = words.into_iter().take(MOST_ENTRIES).chain(listed.take(MOST_ENTRIES));
    let is_program = |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    paths.flat_map(fs::canonicalize).filter(|path| path.starts_with(&plan.workdir)).filter(is_program)
}

fn looks_up_its_user(plan: &Plan, program: PathBuf) -> bool {
    let start = start_of(plan, &program, MOST_BYTES);
    start.starts_with(b"\x7fELF")
        && start.split(|byte| *byte == 0).any(|name| name == b"getpwuid" || name == b"getlogin")
}
