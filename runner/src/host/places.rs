//! Finds out where the paths that matter to a run really are. Decides nothing: that is the plan's job.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, Uid, access};
use runner::{Net, Request};

use super::Host;
use super::account::{Caller, Identity};
use crate::failure::{Failure, Result};
use crate::plan::layout;

/// Why a path matters. Where one path has several roles, the last of them here decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// An install prefix on `PATH` or `LD_LIBRARY_PATH`.
    Software,
    System,
    /// A Unix socket that was there before the run.
    Socket,
    /// A directory on the way to the command's, which is closed to strangers.
    Private,
    Home,
    Proc,
    Device,
    Terminals,
    Tmp,
    SharedMemory,
    /// Where POSIX message queues show as files.
    Queues,
    /// What `--mpi` and `--gpu` open.
    Equipment,
    /// The run's own `$HOME` and `$TMPDIR`.
    Scratch,
    Workdir,
    Secret,
    ReadOnly,
    ReadWrite,
    /// A folder in which runs meet.
    Share,
    Hide,
}

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub mode: u32,
    pub owner: Uid,
}

impl Facts {
    pub fn is(&self, kind: libc::mode_t) -> bool {
        self.mode & libc::S_IFMT == kind
    }
}

#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The paths here are absolute, and hold no symlink.
    pub roles: Vec<(Role, PathBuf)>,
    /// About each of those paths, and each directory above one.
    pub facts: BTreeMap<PathBuf, Facts>,
    /// The symlinks that were followed on the way to them, with their text.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Those of the symlinks that lead to a `--ro` path.
    pub links_to_readable: Vec<PathBuf>,
    /// The `--hide` paths whose permissions cannot be changed, because their file system is read-only.
    pub frozen: Vec<PathBuf>,
    /// The entries of `PATH`, with where they really are if that had to be looked up.
    pub search_path: Vec<(PathBuf, Option<PathBuf>)>,
    /// The directory in which to make `$HOME`, on a host without mounts.
    pub scratch_parent: Option<PathBuf>,
    /// The work directory is the home of someone other than the command's user.
    pub workdir_is_home: bool,
    /// Nothing in the work directory can be executed.
    pub workdir_is_noexec: bool,
}

pub fn is_noexec(path: &Path) -> bool {
    statvfs(path).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_NOEXEC))
}

impl Places {
    pub fn survey(
        request: &Request,
        caller: &Caller,
        identity: &Identity,
        host: &Host,
        gpu: bool,
    ) -> Result<Self> {
        let mut places = Self::default();
        let current = || {
            env::current_dir()
                .map_err(|cause| Failure(format!("The current directory cannot be used: {cause}.")))
        };
        let workdir = [request.workdir.clone().unwrap_or_else(|| ".".into())];
        let asked: [(Role, &str, &[PathBuf]); 5] = [
            (Role::Workdir, "--workdir", &workdir),
            (Role::Hide, "--hide", &request.hide),
            (Role::ReadOnly, "--ro", &request.ro),
            (Role::ReadWrite, "--rw", &request.rw),
            (Role::Share, "--share", &request.share),
        ];
        for (role, option, paths) in asked {
            for path in paths {
                let absolute = if path.is_absolute() {
                    path.clone()
                } else {
                    current()?.join(path)
                };
                let mut earlier_links = std::mem::take(&mut places.links);
                let real = places.resolve(&absolute).map_err(|cause| {
                    Failure(format!(
                        "The path {} cannot be used for {option}: {}. Correct it, or create it first.",
path.display(), runner::report::in_words(cause)
                    ))
                })?;
                if role == Role::ReadOnly {
                    places
                        .links_to_readable
                        .extend(places.links.keys().cloned());
                }
                places.links.append(&mut earlier_links);
                if role == Role::Workdir {
                    let owner = places
                        .facts
                        .get(&real)
                        .map_or(caller.uid, |facts| facts.owner);
                    places.workdir_is_home = caller.is_anothers_home(&real, owner, identity.uid);
                    places.workdir_is_noexec = is_noexec(&real);
                }
                if role == Role::Hide && access(&real, AccessFlags::W_OK) == Err(nix::Error::EROFS)
                {
                    places.frozen.push(real.clone());
                }
                if role == Role::ReadOnly && real == Path::new("/") {
                    let tops = fs::read_dir("/")
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|entry| entry.path());
                    places.add(Role::System, tops.filter(|top| top != Path::new("/dev")));
                } else {
                    places.roles.push((role, real));
                }
            }
        }

        places.add(Role::System, layout::SYSTEM);
        places.add(Role::System, layout::TOOLCHAIN_DATA);
        places.add(Role::Proc, ["/proc"]);
        places.add(Role::Device, layout::DEVICES);
        places.add(Role::Terminals, ["/dev/pts", "/dev/ptmx"]);
        places.add(Role::Tmp, ["/tmp", "/var/tmp"]);
        places.add(Role::Queues, [layout::QUEUES]);
        places.add(Role::SharedMemory, ["/dev/shm"]);
        for (top, inner) in layout::SECRETS
            .into_iter()
            .filter(|(top, _)| Path::new(top).exists())
        {
            places.add(
                Role::Secret,
                inner
                    .iter()
                    .map(|name| Path::new(top).join(name))
                    .chain([top.into()]),
            );
        }
        places.add(Role::Secret, env::var_os("AUTOGRAD_ROOT"));
        places.add(Role::Home, caller.homes());
        if request.net == Net::Host || request.mpi {
            places.add(Role::System, ["/etc/resolv.conf"]);
        }
        if request.mpi {
            places.add(Role::Equipment, layout::mpi_paths(caller.uid));
        }
        if gpu {
            places.add(Role::Equipment, layout::gpu_paths());
        }
        if !caller.is_root() && !host.landlock_covers_socket_paths() {
            places.add(Role::Socket, super::sockets::paths());
        }
        places.add_software(caller);

        // Root's $TMPDIR may be closed to another uid, and an ordinary user's /tmp may be tiny.
        let own = env::var_os("TMPDIR")
            .filter(|_| !caller.is_root())
            .map(PathBuf::from);
        let writable = |path: &PathBuf| path.is_dir() && access(path, AccessFlags::W_OK).is_ok();
        let mut candidates = own
            .into_iter()
            .chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
        places.scratch_parent =
            candidates.find_map(|path| places.resolve(&path).ok().filter(writable));
        Ok(places)
    }

    /// Adds those of `paths` that exist.
    fn add(&mut self, role: Role, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for path in paths {
            if let Ok(real) = self.resolve(path.as_ref()) {
                self.roles.push((role, real));
            }
        }
    }

    fn add_software(&mut self, caller: &Caller) {
        for variable in ["PATH", "LD_LIBRARY_PATH"] {
            for entry in env::var_os(variable).iter().flat_map(env::split_paths) {
                let usual = layout::DEFAULT_PATH
                    .split(':')
                    .any(|usual| entry.as_os_str() == usual);
                let real = if usual {
                    None
                } else {
                    self.resolve(&entry).ok()
                };
                if let Some(real) = &real {
                    let is_own = |places: &Self, path: &Path| {
                        !caller.is_root()
                            && places
                                .facts
                                .get(path)
                                .is_some_and(|facts| facts.owner == caller.uid)
                    };
                    let prefix = self.resolve(layout::install_prefix(&entry)).ok();
                    if !is_own(self, real) {
                        let prefix = prefix.filter(|prefix| !is_own(self, prefix));
                        self.roles.extend(
                            prefix
                                .into_iter()
                                .chain([real.clone()])
                                .map(|path| (Role::Software, path)),
                        );
                    }
                }
                if variable == "PATH" {
                    self.search_path.push((entry, real));
                }
            }
        }
    }

    /// `realpath`, remembering what it meets.
    fn resolve(&mut self, path: &Path) -> io::Result<PathBuf> {
        if !path.is_absolute() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let parts = |path: &Path| -> Vec<OsString> {
            path.components()
                .rev()
                .filter(|part| *part != Component::CurDir)
                .map(|part| part.as_os_str().into())
                .collect()
        };
        let (mut real, mut pending, mut followed) = (PathBuf::new(), parts(path), 0);
        while let Some(part) = pending.pop() {
            if part == ".." {
                real.pop();
                continue;
            }
            real.push(part);
            if self.facts.contains_key(&real) {
                continue;
            }
            let metadata = fs::symlink_metadata(&real)?;
            if metadata.is_symlink() {
                followed += 1;
                if followed > 40 {
                    return Err(nix::Error::ELOOP.into());
                }
                let text = fs::read_link(&real)?;
                pending.extend(parts(&text));
                self.links.insert(real.clone(), text);
                real.pop();
            } else {
                self.facts.insert(
                    real.clone(),
                    Facts {
                        mode: metadata.mode(),
                        owner: Uid::from_raw(metadata.uid()),
                    },
                );
            }
        }
        Ok(real)
    }
}
