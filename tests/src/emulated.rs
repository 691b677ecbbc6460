//! Builds a world out of new namespaces and a root in memory.

use std::env;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::stat::{Mode, SFlag, makedev, mknod, umask};
use nix::unistd::{pivot_root, sethostname, setsid};

use crate::cases::Setup;
use crate::machine::{self, Folders};
use crate::{sys, users};

/// Where a world has the binaries under test.
pub const DIST: &str = "/opt/e2e/dist";
/// Where a world has the repository.
pub const REPO: &str = "/opt/e2e/repo";
pub(crate) const PATH: &str = "/opt/e2e/dist:/opt/e2e/tools:/usr/bin:/bin";

/// Where the machine's root is while the new one is furnished.
const MACHINE: &str = "/machine";

/// A file or folder of the machine that a world can see.
#[derive(Clone)]
pub(crate) struct Share {
    pub outside: PathBuf,
    pub inside: PathBuf,
    pub writable: bool,
}

impl Share {
    pub fn new(outside: &Path, inside: &Path, writable: bool) -> Self {
        let real = outside
            .canonicalize()
            .unwrap_or_else(|error| panic!("{}: {error}", outside.display()));
        Self {
            outside: real,
            inside: inside.into(),
            writable,
        }
    }

    fn attach(&self) {
        let source = Path::new(MACHINE).join(self.outside.strip_prefix("/").unwrap());
        if source.is_dir() {
            fs::create_dir_all(&self.inside).unwrap();
        } else if !self.inside.exists() {
            fs::create_dir_all(self.inside.parent().unwrap()).unwrap();
            File::create(&self.inside).unwrap();
        }
        bind(&source, &self.inside, self.writable);
    }
}

/// The repository's root, as seen from outside a world.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Runs `body` in a new world, and says whether it passed. Changes this process, so call it in a fork.
pub(crate) fn run(setup: &Setup, body: impl FnOnce() -> bool) -> bool {
    let outside = machine::whereabouts();
    set_pdeathsig(Signal::SIGKILL).unwrap();
    unshare(CloneFlags::CLONE_NEWPID)
        .expect("a world needs root, on a machine that allows namespaces");
    let init = sys::fork(|| {
        set_pdeathsig(Signal::SIGKILL).unwrap();
        setsid().unwrap();
        unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC | CloneFlags::CLONE_NEWUTS)
            .unwrap();
        if !setup.machine_network {
            unshare(CloneFlags::CLONE_NEWNET).unwrap();
            sys::bring_up("lo").unwrap();
        }
        machine::require_apart(&outside, setup.machine_network.then_some("net"));
        sethostname("localhost").unwrap();
        replace_root(setup);
        sys::succeeds(sys::fork(body).unwrap())
    });
    sys::succeeds(init.unwrap())
}

fn standard_shares() -> Vec<Share> {
    let read_only = |outside: &Path, inside: &str| Share::new(outside, Path::new(inside), false);
    let mut shares = vec![
        read_only(&Folders::get().dist, DIST),
        read_only(repository(), REPO),
    ];
    // Cargo puts programs beside a benchmark, and one folder above a test.
    let program = env::current_exe().unwrap();
    let probe = program
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join("probe"))
        .find(|path| path.is_file());
    shares.extend(probe.map(|path| read_only(&path, "/opt/e2e/tools/probe")));
    shares
}

fn replace_root(setup: &Setup) {
    let shares = standard_shares();
    let etc = Share::new(&Folders::get().etc, Path::new("/etc"), false);
    let accounts = users::account_files(&etc.outside);
    umask(Mode::from_bits_truncate(0o022));
    mount(
        None::<&str>,
        "/",
        None::<&str>,
        MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        None::<&str>,
    )
    .unwrap();
    mount_new(
        "tmpfs",
        "/tmp",
        MsFlags::empty(),
        "mode=755,size=3g,nr_inodes=500k",
    );
    fs::create_dir(format!("/tmp{MACHINE}")).unwrap();
    pivot_root("/tmp", format!("/tmp{MACHINE}").as_str()).unwrap();
    env::set_current_dir("/").unwrap();

    for system in [
        "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
    ] {
        let original = PathBuf::from(format!("{MACHINE}{system}"));
        if let Ok(target) = original.read_link() {
            symlink(target, system).unwrap();
        } else if original.is_dir() {
            Share {
                outside: system.into(),
                inside: system.into(),
                writable: false,
            }
            .attach();
        }
    }
    etc.attach();
    make_folders();
    mount_new("proc", "/proc", MsFlags::empty(), "");
    mount_new("sysfs", "/sys", MsFlags::MS_RDONLY, "");
    make_devices();
    for (path, text) in accounts {
        let copy = Path::new("/run").join(Path::new(path).file_name().unwrap());
        fs::write(&copy, text).unwrap();
        bind(&copy, Path::new(path), false);
    }
    shares.iter().chain(&setup.shares).for_each(Share::attach);

    umount2(MACHINE, MntFlags::MNT_DETACH).unwrap();
    fs::remove_dir(MACHINE).unwrap();
}

/// Creates those of a small server's folders that are missing.
pub(crate) fn make_folders() {
    let groups: [(u32, &[&str]); 3] = [
        (
            0o755,
            &[
                "/proc", "/sys", "/run", "/srv", "/opt", "/home", "/etc", "/dev/pts",
            ],
        ),
        (0o1777, &["/tmp", "/var/tmp", "/dev/shm"]),
        (0o700, &["/root"]),
    ];
    for (mode, folders) in groups {
        for folder in folders.iter().filter(|folder| !Path::new(folder).exists()) {
            fs::create_dir_all(folder).unwrap();
            fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap();
        }
    }
}

/// New nodes, not the machine's, so that a stray chmod or chown stays in the world.
fn make_devices() {
    let memory = [
        ("null", 3),
        ("zero", 5),
        ("full", 7),
        ("random", 8),
        ("urandom", 9),
    ]
    .map(|(name, n)| (name, 1, n));
    for (name, major, minor) in memory.into_iter().chain([("tty", 5, 0), ("ptmx", 5, 2)]) {
        let path = format!("/dev/{name}");
        mknod(
            path.as_str(),
            SFlag::S_IFCHR,
            Mode::empty(),
            makedev(major, minor),
        )
        .unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
    }
    mount_new(
        "devpts",
        "/dev/pts",
        MsFlags::empty(),
        "newinstance,ptmxmode=666",
    );
    symlink("/proc/self/fd", "/dev/fd").unwrap();
    for (number, name) in ["stdin", "stdout", "stderr"].iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), format!("/dev/{name}")).unwrap();
    }
}

fn mount_new(kind: &str, target: &str, flags: MsFlags, options: &str) {
    mount(Some(kind), target, Some(kind), flags, Some(options))
        .unwrap_or_else(|error| panic!("{target}: {error}"));
}

fn bind(source: &Path, target: &Path, writable: bool) {
    let apply = |flags| {
        mount(
            Some(source),
            target,
            None::<&str>,
            MsFlags::MS_BIND | flags,
            None::<&str>,
        )
        .unwrap_or_else(|error| panic!("{}: {error}", target.display()));
    };
    apply(MsFlags::empty());
    if !writable {
        apply(MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY);
    }
}
