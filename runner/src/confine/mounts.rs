//! Builds the command's root directory, in which there is only what it may reach.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, umask};
use nix::sys::statvfs::{FsFlags, statvfs};

use super::scratch;
use crate::failure::{Result, Step};
use crate::host::account::Identity;
use crate::host::places::Role;
use crate::plan::Plan;
use crate::plan::rules::{Access, Rule};
use crate::sys;

/// Where the supervisor builds it. That covers nothing which the supervisor needs, and it keeps its own view of
/// the host for cleaning up.
pub const ROOT: &str = "/proc/sys";
const PASSWD: &str = "/.passwd";
const UNREADABLE: &str = "/.hidden";
const STANDARD_LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// Where the supervisor sees what the command calls `path`.
pub fn inside(path: impl AsRef<Path>) -> PathBuf {
    let mut inside = OsString::from(ROOT);
    inside.push(path.as_ref());
    inside.into()
}

pub fn build(plan: &Plan, identity: &Identity, passwd: &str) -> Result<()> {
    let callers_mask = umask(Mode::empty());
    let built = build_unmasked(plan, identity, passwd);
    umask(callers_mask);
    built
}

fn build_unmasked(plan: &Plan, identity: &Identity, passwd: &str) -> Result<()> {
    new_file_system("tmpfs", Path::new(ROOT), "mode=755").step("mount an empty root directory")?;
    DirBuilder::new()
        .mode(0o755)
        .create(inside("/dev"))
        .step("make /dev")?;

    let mut needs_remounts = false;
    for (path, rule) in &plan.files.mounts {
        let step = || format!("mount {} for the command", path.display());
        let is_made_up = matches!(
            plan.rules
                .above(path)
                .next()
                .map(|(_, around)| around.access),
            None | Some(Access::Hidden | Access::Fresh)
        );
        match add(path, *rule, is_made_up, identity) {
            // What has vanished needs no hiding.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && rule.access == Access::Hidden => {}
            Err(error) => return Err(error).step(step()),
            // Now, before anything writable is mounted inside it.
            Ok(()) if rule.access == Access::Read => {
                needs_remounts |= sys::files::make_tree_read_only(&inside(path)).is_err()
            }
            Ok(()) => (),
        }
    }
    let links = plan
        .files
        .links
        .iter()
        .map(|(path, text)| (path.as_path(), text.as_path()));
    for (path, text) in STANDARD_LINKS
        .map(|(path, text)| (Path::new(path), Path::new(text)))
        .into_iter()
        .chain(links)
    {
        // Only another link or a mount point can be in its way, and either serves as well.
        let _ = with_parents(&inside(path), |link| symlink(text, link));
    }
    if plan.workdir.starts_with(&plan.scratch) {
        scratch::create(&inside(&plan.workdir), identity).step("make an empty work directory")?;
    }

    // The first entry for a uid wins, so this one also stands in for an account in LDAP.
    let Identity { name, uid, gid, .. } = identity;
    let accounts = format!(
        "{name}:x:{uid}:{gid}::{}:/bin/sh\n{passwd}",
        plan.scratch.display()
    );
    new_file(&inside(PASSWD), 0o444)
        .and_then(|mut file| file.write_all(accounts.as_bytes()))
        .step("write the command's account")?;
    let hidden = || {
        plan.files
            .mounts
            .iter()
            .filter(|(_, rule)| rule.access == Access::Hidden)
    };
    if hidden().any(|(_, rule)| !rule.is_directory) {
        new_file(&inside(UNREADABLE), 0).step("make an unreadable file")?;
    }

    // What is bound from the root directory after this is read-only as well.
    remount_read_only(Path::new(ROOT)).step("make the root directory read-only")?;
    if needs_remounts {
        remount_each_read_only(plan).step("make the system directories read-only")?;
    }
    if plan.rules.access(Path::new("/etc/passwd")) == Some(Access::Read)
        && fs::symlink_metadata("/etc/passwd").is_ok_and(|it| it.is_file())
    {
        bind(&inside(PASSWD), &inside("/etc/passwd"), MsFlags::empty())
            .step("mount the command's account")?;
    }
    for (path, rule) in hidden() {
        match if rule.is_directory {
            remount_read_only(&inside(path))
        } else {
            bind(&inside(UNREADABLE), &inside(path), MsFlags::empty())
        } {
            Err(Errno::ENOENT) => (),
            result => result.step(format_args!("hide {}", path.display()))?,
        }
    }
    Ok(())
}

/// `is_made_up` says that the directory around `path` is one of ours, so that there is no mount point yet.
fn add(path: &Path, rule: Rule, is_made_up: bool, identity: &Identity) -> io::Result<()> {
    let target = inside(path);
    if is_made_up {
        with_parents(&target, |target| match rule.role {
            Role::Scratch => scratch::create(target, identity),
            Role::Terminals if !rule.is_directory => symlink("pts/ptmx", target),
            _ if rule.is_directory => DirBuilder::new().mode(0o1777).create(target),
            _ => new_file(target, 0).map(drop),
        })?;
    }
    Ok(match (rule.access, rule.role) {
        (Access::Hidden, _) | (_, Role::Terminals) if !rule.is_directory => Ok(()),
        (Access::Hidden, _) => new_file_system("tmpfs", &target, "mode=111"),
        (_, Role::Terminals) => new_file_system("devpts", &target, "newinstance,ptmxmode=666"),
        // Landlock denies every queue unless it has a rule for their file system. A kernel may have none.
        (_, Role::Queues) => match new_file_system("mqueue", &target, "") {
            Err(Errno::ENODEV) => Ok(()),
            mounted => mounted,
        },
        (Access::Fresh, _) if is_made_up => bind(&target, &target, MsFlags::empty()),
        (Access::Fresh, _) => new_file_system("tmpfs", &target, "mode=1777"),
        // The root directory itself is mounted inside it.
        _ if path == Path::new("/proc") => bind(path, &target, MsFlags::empty()),
        _ => bind(path, &target, MsFlags::MS_REC),
    }?)
}

/// The directories on the way can be passed through, but not listed.
fn with_parents(path: &Path, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match (create(path), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            DirBuilder::new()
                .recursive(true)
                .mode(0o111)
                .create(parent)?;
            create(path)
        }
        (Err(error), _) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        (result, _) => result,
    }
}

fn new_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
}

fn new_file_system(kind: &str, target: &Path, options: &str) -> nix::Result<()> {
    mount(
        Some(kind),
        target,
        Some(kind),
        MsFlags::MS_NOSUID,
        Some(options),
    )
}

fn bind(source: &Path, target: &Path, flags: MsFlags) -> nix::Result<()> {
    mount(
        Some(source),
        target,
        None::<&str>,
        MsFlags::MS_BIND | flags,
        None::<&str>,
    )
}

fn remount_read_only(target: &Path) -> nix::Result<()> {
    // A user namespace may not clear these, and their bits are the same in both sets of flags.
    let kept =
        statvfs(target)?.flags() & (FsFlags::ST_NOSUID | FsFlags::ST_NODEV | FsFlags::ST_NOEXEC);
    let flags = MsFlags::MS_REMOUNT
        | MsFlags::MS_BIND
        | MsFlags::MS_RDONLY
        | MsFlags::from_bits_truncate(kept.bits());
    mount(None::<&str>, target, None::<&str>, flags, None::<&str>)
}

/// Before Linux 5.12, each mount of a tree has to be found and changed by itself.
fn remount_each_read_only(plan: &Plan) -> io::Result<()> {
    let table = fs::read("/proc/self/mountinfo")?;
    for field in table
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.split(|byte| *byte == b' ').nth(4))
    {
        let target = unescape(field);
        let Ok(path) = target
            .strip_prefix(ROOT)
            .map(|path| Path::new("/").join(path))
        else {
            continue;
        };
        match (plan.rules.access(&path) == Some(Access::Read)).then(|| remount_read_only(&target)) {
            // An inner mount that is covered or private is out of the command's reach too.
            Some(Err(Errno::ENOENT | Errno::EACCES | Errno::EINVAL))
                if plan.rules.get(&path).is_none() => {}
            result => result.transpose().map(drop)?,
        }
    }
    Ok(())
}

/// `mountinfo` writes a space, a tab, a newline and a backslash as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_first_chunk::<3>()) {
        path.push(
            digits
                .iter()
                .fold(0, |byte: u8, digit| byte << 3 | digit & 7),
        );
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
