//! A file held by descriptor, so that what was checked is what gets changed.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmodat, fstat};
use nix::unistd::{Gid, Uid, fchownat};

/// A device and an inode number.
pub type NodeId = (u64, u64);

pub struct Node {
    pub fd: OwnedFd,
    pub stat: FileStat,
}

impl Node {
    pub fn new(fd: OwnedFd) -> nix::Result<Self> {
        Ok(Self {
            stat: fstat(&fd)?,
            fd,
        })
    }

    /// `path`, from `directory`. A symlink at its end is followed only if `follow` is set.
    pub fn open_at(
        directory: impl AsFd,
        path: &(impl NixPath + ?Sized),
        follow: bool,
    ) -> nix::Result<Self> {
        let no_follow = if follow {
            OFlag::empty()
        } else {
            OFlag::O_NOFOLLOW
        };
        Self::new(openat(
            directory,
            path,
            OFlag::O_PATH | OFlag::O_CLOEXEC | no_follow,
            Mode::empty(),
        )?)
    }

    /// An absolute path that held no symlink when it was resolved, and is refused if one has crept in since.
    pub fn open_exactly(path: &Path) -> nix::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW;
        let mut fd = openat(AT_FDCWD, "/", flags, Mode::empty())?;
        for name in path.components().filter(|part| *part != Component::RootDir) {
            fd = openat(&fd, name.as_os_str(), flags, Mode::empty())?;
        }
        let node = Self::new(fd)?;
        if node.is(libc::S_IFLNK) {
            Err(Errno::ELOOP)
        } else {
            Ok(node)
        }
    }

    pub fn child(&self, name: &CStr) -> nix::Result<Self> {
        Self::open_at(&self.fd, name, false)
    }

    /// The same file, as it is now.
    pub fn again(&self) -> nix::Result<Self> {
        Self::new(self.fd.try_clone().map_err(|_| Errno::EMFILE)?)
    }

    pub fn id(&self) -> NodeId {
        (self.stat.st_dev, self.stat.st_ino)
    }

    /// `kind` is one of the `S_IF` constants.
    pub fn is(&self, kind: libc::mode_t) -> bool {
        self.stat.st_mode & libc::S_IFMT == kind
    }

    pub fn mode(&self) -> u32 {
        self.stat.st_mode & 0o7777
    }

    pub fn owner(&self) -> (Uid, Gid) {
        (
            Uid::from_raw(self.stat.st_uid),
            Gid::from_raw(self.stat.st_gid),
        )
    }

    /// A name for this very file, for the calls that take no `O_PATH` descriptor.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.fd.as_raw_fd()).into()
    }

    /// Where it is now. The kernel cannot name a path longer than `PATH_MAX`.
    pub fn path(&self) -> nix::Result<PathBuf> {
        nix::fcntl::readlink(&self.handle()).map(PathBuf::from)
    }

    /// A new file can get a removed one's inode number, but not its birth time.
    pub fn birth(&self) -> Option<SystemTime> {
        File::from(self.fd.try_clone().ok()?)
            .metadata()
            .ok()?
            .created()
            .ok()
    }

    pub fn chown(&self, uid: Option<Uid>, gid: Option<Gid>) -> nix::Result<()> {
        fchownat(
            &self.fd,
            "",
            uid,
            gid,
            AtFlags::AT_EMPTY_PATH | AtFlags::AT_SYMLINK_NOFOLLOW,
        )
    }

    pub fn chmod(&self, mode: u32) -> nix::Result<()> {
        if self.is(libc::S_IFLNK) {
            return Err(Errno::EOPNOTSUPP);
        }
        fchmodat(
            AT_FDCWD,
            &self.handle(),
            Mode::from_bits_truncate(mode),
            FchmodatFlags::FollowSymlink,
        )
    }
}
