//! What the machine or container has to give, and whether it is running short.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::sys::statvfs::statvfs;
use runner::{Request, Size};

const MEGABYTE: u64 = 1 << 20;

/// The folders of this process's control groups for memory and processes, and of those above them.
static GROUPS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let groups = own
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let groups = groups.filter(|(controller, _)| ["", "memory", "pids"].contains(controller));
    groups
        .flat_map(|(controller, path)| {
            let above = Path::new(path.trim_start_matches('/')).ancestors();
            above.map(move |group| Path::new("/sys/fs/cgroup").join(controller).join(group))
        })
        .filter(|folder| folder.is_dir())
        .collect()
});

/// How much memory there is, and the control group that sets that.
static MEMORY: LazyLock<Option<(u64, Option<&Path>)>> = LazyLock::new(|| {
    let of_group = |group: &'static PathBuf| {
        let limit = ["memory.max", "memory.limit_in_bytes"]
            .iter()
            .find_map(|name| number(group.join(name), ""))?;
        Some((limit, Some(group.as_path())))
    };
    let whole = number("/proc/meminfo", "MemTotal:").map(|kilobytes| (kilobytes << 10, None));
    GROUPS.iter().filter_map(of_group).chain(whole).min()
});

/// The number on the first line of `file` that starts with `name`.
fn number(file: impl AsRef<Path>, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix(name))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// All the memory but a twentieth, which is for `grader` itself.
pub fn memory_limit() -> Size {
    Size(MEMORY.map(|(total, _)| (total - total / 20) / MEGABYTE * MEGABYTE))
}

pub struct Disk {
    pub free: u64,
    total: u64,
    is_out_of_files: bool,
}

impl Disk {
    /// `None` for a file system that keeps no count.
    pub fn of(path: &Path) -> Option<Self> {
        let counts = statvfs(path).ok().filter(|counts| counts.blocks() > 0)?;
        let bytes = |blocks: u64| blocks.saturating_mul(counts.fragment_size());
        Some(Self {
            free: bytes(counts.blocks_available()),
            total: bytes(counts.blocks()),
            is_out_of_files: counts.files_available() < (counts.files() / 20).min(1000),
        })
    }

    /// All the free space but a little, which is for `grader` itself.
    fn limit(&self) -> Size {
        let bytes = self.free - (self.free / 10).min(64 * MEGABYTE);
        let unit = if bytes > 64 * MEGABYTE {
            MEGABYTE
        } else {
            4096
        };
        Size(Some(bytes / unit * unit))
    }

    /// A run that is stopped by its default limit leaves it so.
    fn is_low(&self) -> bool {
        self.free < (self.total / 5).min(128 * MEGABYTE) || self.is_out_of_files
    }

    pub fn is_full(&self) -> bool {
        self.free < (self.total / 20).min(16 * MEGABYTE)
    }
}

/// Gives a run in `dir` the limits that it has unless staff set others.
pub fn set_limits(request: &mut Request, dir: &Path) {
    request.memory = memory_limit();
    request.max_disk = Disk::of(dir).map_or(Size(None), |disk| disk.limit());
}

/// Whether memory, or a disk that a run in `dir` can write to, is nearly used up.
pub fn is_short(dir: &Path) -> bool {
    let places = ["/tmp", "/var/tmp", "/dev/shm"].map(Path::new);
    let mut disks = places.into_iter().chain([dir]).filter_map(Disk::of);
    disks.any(|disk| disk.is_low()) || is_memory_low() == Some(true)
}

fn is_memory_low() -> Option<bool> {
    let (total, group) = (*MEMORY)?;
    let used = match group {
        None => total.saturating_sub(number("/proc/meminfo", "MemAvailable:")? << 10),
        // The names of both versions of control groups. The cache of files does not count, since it gives way.
        Some(group) => ["anon ", "shmem ", "total_rss "]
            .iter()
            .filter_map(|name| number(group.join("memory.stat"), name))
            .sum(),
    };
    Some(used > total - total / 8)
}

/// Grows whenever the kernel kills a process for lack of memory, or refuses one because a container has too many.
pub fn refusals() -> u64 {
    static COUNTERS: LazyLock<Vec<(PathBuf, &str)>> = LazyLock::new(|| {
        let kills = match MEMORY.and_then(|(_, group)| group) {
            Some(group) => vec![
                group.join("memory.events"),
                group.join("memory.oom_control"),
            ],
            None => vec!["/proc/vmstat".into()],
        };
        let limited = GROUPS
            .iter()
            .filter(|group| number(group.join("pids.max"), "").is_some());
        let forks = limited.map(|group| (group.join("pids.events"), "max "));
        let all = kills
            .into_iter()
            .map(|file| (file, "oom_kill "))
            .chain(forks);
        all.filter(|(file, name)| number(file, name).is_some())
            .collect()
    });
    COUNTERS
        .iter()
        .filter_map(|(file, name)| number(file, name))
        .sum()
}
