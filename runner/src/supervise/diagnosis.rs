//! Works out why a program did not start, which its errno alone seldom tells.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use runner::{Report, Status};

use crate::confine::candidates;
use crate::delivery::Outcome;
use crate::failure::{Result, Step, refuse};
use crate::host::places::is_noexec;
use crate::plan::rules::Access;
use crate::plan::{Plan, Situation, layout};

pub const NOT_EXECUTABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;
pub const LINE_ENDINGS: &str = "has Windows line endings, so its #! line names a program that does not exist. Save it with Unix line endings (LF), or run dos2unix on it";
pub const ELF_32_BIT: &[u8] = b"\x7fELF\x01";

pub fn find(
    plan: &Plan,
    program: &OsStr,
    search_path: Option<&std::ffi::OsString>,
) -> Option<PathBuf> {
    candidates(program, search_path)
        .into_iter()
        .find_map(|path| plan.workdir.join(path).canonicalize().ok())
        .filter(|_| !program.is_empty())
}

/// The first bytes of a file. Nothing of one that the command could not read itself, since a message may quote it.
pub fn start_of(plan: &Plan, path: &Path, length: u64) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() && !plan.rules.is_closed(path) {
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW)
            .open(path);
        let _ = file.and_then(|file| file.take(length).read_to_end(&mut start));
    }
    start
}

pub fn first_line(plan: &Plan, path: &Path) -> Vec<u8> {
    start_of(plan, path, 256)
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default()
        .into()
}

pub fn failed_start(situation: &Situation, plan: &Plan, errno: Errno) -> Result<Outcome> {
    let program = &situation.request.command[0];
    let name = program.to_string_lossy().escape_debug().to_string();
    if matches!(
        errno,
        Errno::ENOMEM | Errno::EAGAIN | Errno::EIO | Errno::EMFILE | Errno::ENFILE | Errno::ETXTBSY
    ) {
        return Err(errno).step(format_args!("execute {name}"));
    }
    let is_out_of_reach = |path: &Path| match plan.rules.access(path) {
        None => situation.host.namespaces || situation.host.has_landlock(),
        access => matches!(access, Some(Access::Hidden | Access::Fresh)),
    };
    let outside = |path: &Path| {
        let directory = layout::install_prefix(path.parent().unwrap_or(path));
        let is_narrow = !layout::is_common(directory) && plan.rules.get(directory).is_none();
        format!(
            "{}, which is outside the sandbox. Staff can open it with --ro {}",
            path.display(),
            if is_narrow { directory } else { path }.display()
        )
    };
    let search_paths = [&plan.environment, &situation.variables]
        .map(|variables| variables.get(OsStr::new("PATH")));
    // A link is of no use where its own folder is out of reach, as a virtual environment's Python is.
    let closed_link = |search_path| {
        let mut paths =
            (candidates(program, search_path).into_iter()).map(|it| plan.workdir.join(it));
        let path = paths.find(|it| it.exists()).filter(|it| it.is_symlink())?;
        let link = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        is_out_of_reach(&link).then_some(link)
    };
    let (status, cause) = match search_paths.into_iter().find_map(|search_path| {
        closed_link(search_path).or_else(|| find(plan, program, search_path))
    }) {
        None if find(plan, Path::new(".").join(program).as_os_str(), None)
            .is_some_and(|path| path.is_file()) =>
        {
            (
                NOT_FOUND,
                format!(
                    "was not found on PATH. To run the file of that name in the work directory, write ./{name}"
                ),
            )
        }
        None if situation.workdir().join(program).is_file() => (
            NOT_FOUND,
            format!(
                "was not found, because {} cannot be a work directory. Move it to a folder of its own",
                situation.workdir().display()
            ),
        ),
        None if name.contains(' ') => (
            NOT_FOUND,
            "was not found. To run a whole command line, write sh -c before it".into(),
        ),
        None => (
            NOT_FOUND,
            "was not found. Check its spelling, and that it was built or installed".into(),
        ),
        Some(path) if is_out_of_reach(&path) => (NOT_EXECUTABLE, format!("is {}", outside(&path))),
        Some(path) if path.is_dir() => (NOT_EXECUTABLE, "is a directory".into()),
        Some(path) if fs::metadata(&path).is_ok_and(|it| it.permissions().mode() & 0o111 == 0) => (
            NOT_EXECUTABLE,
            format!("lacks the execute bit. Add that with chmod +x {name}"),
        ),
        Some(path) if is_noexec(&path) => {
            refuse!(
                "{} is on a file system that is mounted noexec. Use a work directory on another.",
                path.display()
            )
        }
        Some(path) => {
            let line = first_line(plan, &path);
            let interpreter = line.strip_prefix(b"#!").and_then(|rest| {
                rest.trim_ascii_start()
                    .split(u8::is_ascii_whitespace)
                    .next()
            });
            let cause = match interpreter.map(|name| {
                (
                    name.escape_ascii(),
                    plan.workdir.join(OsStr::from_bytes(name)).canonicalize(),
                )
            }) {
                Some(_) if line.ends_with(b"\r") => LINE_ENDINGS.into(),
                Some((name, Err(_))) => {
                    format!(
                        "needs the interpreter {name}, which is not installed. Check its #! line"
                    )
                }
                Some((_, Ok(real))) if is_out_of_reach(&real) => {
                    format!("needs the interpreter {}", outside(&real))
                }
                _ => by_content(&line, errno),
            };
            (
                if errno == Errno::ENOENT {
                    NOT_FOUND
                } else {
                    NOT_EXECUTABLE
                },
                cause,
            )
        }
    };
    let report = Report::new(
        Status::StartFailed,
        format!("The program could not be started: {name} {cause}."),
    );
    Ok(Outcome {
        report,
        exit_status: status,
    })
}

fn by_content(line: &[u8], errno: Errno) -> String {
    match errno {
        Errno::ENOENT | Errno::ENOEXEC if line.starts_with(ELF_32_BIT) => {
            "is a 32-bit program, which this machine cannot run. Build it again here, for 64 bits".into()
        }
        Errno::ENOENT => {
            "needs a dynamic loader that this machine lacks, or that is outside the sandbox. Build it again here".into()
        }
        Errno::ENOEXEC if line.starts_with("\u{feff}#!".as_bytes()) => {
            "has a byte order mark before its #! line. Save it as UTF-8 without one".into()
        }
        Errno::ENOEXEC if line.contains(&0) => {
            "was built for another kind of machine, or is no program. Build it again here".into()
        }
        Errno::ENOEXEC => {
            "is no program, and has no #! line. If it is a script, start it with a line such as #!/bin/sh".into()
        }
        Errno::EACCES => {
            "may not be executed by the sandbox's user. Staff can allow that with chmod a+rx, or with --ro".into()
        }
        other => format!("cannot be executed: {}", other.desc()),
    }
}
