//! Where things are on a Linux host, on the grading platforms and on a cluster.

use std::path::{Path, PathBuf};
use std::{env, fs};

use nix::unistd::Uid;

pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub const SYSTEM: [&str; 12] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix",
    "/snap", "/sys",
];

/// What Debian's toolchains keep outside `/usr`. Databases and containers keep their data beside it, so it is a list.
pub const TOOLCHAIN_DATA: [&str; 16] = [
    "/var/cache/fontconfig",
    "/var/lib/R",
    "/var/lib/aspell",
    "/var/lib/coq",
    "/var/lib/dictionaries-common",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/ghostscript",
    "/var/lib/ispell",
    "/var/lib/ocaml",
    "/var/lib/python",
    "/var/lib/sgml-base",
    "/var/lib/snapd/snap",
    "/var/lib/tex-common",
    "/var/lib/texmf",
    "/var/lib/xml-core",
];

pub const QUEUES: &str = "/dev/mqueue";

pub const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];

/// Where anyone may leave a file.
pub const TEMPORARY: [&str; 5] = ["/tmp", "/var/tmp", "/dev/shm", QUEUES, "/run/lock"];

/// Gradescope's and PrairieLearn's. The inner ones are named so that they are no work directories either.
pub const SECRETS: [(&str, &[&str]); 2] = [
    ("/autograder", &["source", "results"]),
    (
        "/grade",
        &["tests", "data", "results", "shared", "serverFilesCourse"],
    ),
];

/// The command's home on a host with mounts. It is at the top, where no other path can be in its way.
pub const MOUNTED_HOME: &str = "/runner-home";

pub fn is_temporary(directory: &Path) -> bool {
    TEMPORARY
        .iter()
        .any(|temporary| directory == Path::new(temporary))
}

/// Whether a directory belongs to the system or to everyone, so that it must not become a command's own.
pub fn is_common(directory: &Path) -> bool {
    const THEMSELVES: [&str; 10] = [
        "/",
        "/home",
        "/root",
        "/opt",
        "/run",
        "/var",
        "/var/lib",
        "/var/log",
        "/var/cache",
        "/var/spool",
    ];
    const WITH_ALL_BELOW: [&str; 3] = ["/proc", "/dev", "/boot"];
    // Container images keep applications in /usr/src/app.
    const EXCEPT_BELOW: [&str; 4] = ["/opt", "/usr/src", "/usr/local/src", "/dev/shm"];
    let below = |top: &&str| directory.starts_with(top) && directory.as_os_str() != *top;
    THEMSELVES
        .iter()
        .chain(&TEMPORARY)
        .any(|common| directory.as_os_str() == *common)
        || SYSTEM
            .iter()
            .chain(&WITH_ALL_BELOW)
            .any(|top| directory.starts_with(top))
            && !EXCEPT_BELOW.iter().any(below)
}

/// `/apps/gcc` for `/apps/gcc/bin` or `/apps/gcc/lib64/x86_64-linux-gnu`.
pub fn install_prefix(entry: &Path) -> &Path {
    let is_part = |path: &&Path| {
        ["bin", "sbin", "lib", "lib32", "lib64", "libexec"]
            .iter()
            .any(|part| path.ends_with(part))
    };
    entry
        .ancestors()
        .take(2)
        .find(is_part)
        .and_then(Path::parent)
        .unwrap_or(entry)
}

fn is_device(path: &Path, kinds: &[&str]) -> bool {
    kinds.iter().any(|kind| {
        path.to_str()
            .and_then(|path| path.strip_prefix("/dev/"))
            .is_some_and(|name| name.starts_with(kind))
    })
}

/// NVIDIA's devices; AMD's `kfd`; `dri` for AMD and Intel; and `dxg` under WSL.
pub fn is_gpu(path: &Path) -> bool {
    is_device(path, &["nvidia", "kfd", "dri", "dxg"])
}

fn devices() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/dev")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub fn gpu_paths() -> Vec<PathBuf> {
    devices().filter(|path| is_gpu(path)).collect()
}

/// The network cards' devices, and the directories that SLURM's PMIx server made for this step.
pub fn mpi_paths(uid: Uid) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = devices()
        .filter(|path| is_device(path, &["infiniband", "cxi", "hfi1"]))
        .collect();
    paths.extend(env::var_os("PMIX_SERVER_TMPDIR").map(PathBuf::from));
    if let (Ok(job), Ok(step)) = (env::var("SLURM_JOB_ID"), env::var("SLURM_STEP_ID")) {
        let top = env::var_os("PMIX_SYSTEM_TMPDIR").map_or("/tmp".into(), PathBuf::from);
        paths.extend(
            [
                format!("spmix_appdir_{uid}_{job}.{step}"),
                format!("spmix_appdir_{job}.{step}"),
            ]
            .map(|name| top.join(name)),
        );
    }
    paths
}
