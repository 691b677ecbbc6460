//! The names that runs use in the folders that they share on a host without mounts.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{fs, io};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::unistd::geteuid;

use crate::support::tree::{self, Snapshot};

const MOST_NAMES: usize = 100_000;

/// An ordinary caller's runs can write only to the first.
fn folders() -> impl Iterator<Item = &'static Path> {
    let all = ["/dev/shm", "/dev/mqueue", "/run/lock", "/tmp", "/var/tmp"].map(Path::new);
    all.into_iter()
        .take(if geteuid().is_root() { usize::MAX } else { 1 })
}

/// Not one of our own private folders, nor the JVM's statistics, which it can do without.
fn matters(name: &OsStr) -> bool {
    !["grader-", "runner-", "hsperfdata_"]
        .iter()
        .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

pub fn present() -> BTreeSet<PathBuf> {
    let entries = folders().flat_map(fs::read_dir).flatten().flatten();
    entries
        .filter(|entry| matters(&entry.file_name()))
        .map(|entry| entry.path())
        .collect()
}

/// Which names have been made, written or removed. The watching starts when it is first needed.
#[derive(Default)]
pub struct Names(OnceLock<Option<Mutex<Watch>>>);

struct Watch {
    inotify: Inotify,
    folders: HashMap<WatchDescriptor, &'static Path>,
    events: u64,
    /// The number of each name's last event.
    touched: HashMap<PathBuf, u64>,
}

impl Names {
    fn with_watch<T: Default>(&self, look: impl FnOnce(&Watch) -> T) -> T {
        let Some(watch) = self.0.get_or_init(|| Watch::new().map(Mutex::new)) else {
            return T::default();
        };
        let mut watch = watch.lock().expect("no worker panicked");
        watch.catch_up();
        look(&watch)
    }

    pub fn next_event(&self) -> u64 {
        self.with_watch(|watch| watch.events)
    }

    pub fn touched_since(&self, event: u64) -> BTreeSet<PathBuf> {
        self.with_watch(|watch| {
            watch
                .touched
                .iter()
                .filter(|(_, last)| **last >= event)
                .map(|(name, _)| name.clone())
                .collect()
        })
    }
}

impl Watch {
    fn new() -> Option<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
        let events = AddWatchFlags::IN_CREATE
            | AddWatchFlags::IN_DELETE
            | AddWatchFlags::IN_MOVE
            | AddWatchFlags::IN_CLOSE_WRITE;
        let folders = folders()
            .filter_map(|folder| Some((inotify.add_watch(folder, events).ok()?, folder)))
            .collect();
        Some(Self {
            inotify,
            folders,
            events: 0,
            touched: HashMap::new(),
        })
    }

    fn catch_up(&mut self) {
        if self.touched.len() > MOST_NAMES {
            self.touched.clear();
        }
        // Bounded, since a run may be making names all the while.
        for event in std::iter::from_fn(|| self.inotify.read_events().ok())
            .flatten()
            .take(MOST_NAMES)
        {
            if let Some((folder, name)) = self
                .folders
                .get(&event.wd)
                .zip(event.name.filter(|name| matters(name)))
            {
                self.touched.insert(folder.join(name), self.events);
                self.events += 1;
            }
        }
    }
}

/// Takes what runs may have left out of later runs' reach, and returns a warning that says where it is.
///
/// The runs have our own uid, so their files look like those of our other programs. What a process is using therefore
/// stays, and the rest is kept in a folder that runs cannot read.
pub fn move_away(mut paths: BTreeSet<PathBuf>) -> Option<String> {
    paths.retain(|path| {
        path.symlink_metadata()
            .is_ok_and(|it| it.uid() == geteuid().as_raw())
    });
    let used = (!paths.is_empty()).then(files_in_use)?;
    paths.retain(|path| !used.iter().any(|file| file.starts_with(path)));
    let shared = paths.first()?.parent()?;
    let keep = || {
        let gathered = tempfile::Builder::new()
            .prefix("grader-")
            .tempdir_in(shared)?
            .keep();
        for path in &paths {
            // A folder can be moved only by one who may write to it.
            if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                _ = tree::take_over(path);
            }
            _ = fs::rename(path, gathered.join(path.file_name().unwrap_or_default()));
        }
        let kept = tempfile::Builder::new()
            .prefix("grader-leftovers-")
            .tempdir()
            .and_then(|kept| {
                tree::take_over(kept.path())
                    .and_then(|()| Snapshot::take(&gathered)?.copy_to(kept.path()))?;
                io::Result::Ok(kept.keep())
            });
        tree::remove(&gathered).and(kept)
    };
    Some(match keep() {
        Ok(kept) => format!(
            "Files that appeared in {} during a test were moved to {}.",
            shared.display(),
            kept.display()
        ),
        Err(cause) => format!(
            "Files that appeared in {} during a test were removed, and no copy was kept: {cause}",
            shared.display()
        ),
    })
}

/// The files that our living processes have open or mapped, and their current folders.
fn files_in_use() -> Vec<PathBuf> {
    let mut used = Vec::new();
    for process in fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        let open = fs::read_dir(process.join("fd"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        used.extend(open.chain([process.join("cwd")]).flat_map(fs::read_link));
        let maps = fs::read_to_string(process.join("maps")).unwrap_or_default();
        used.extend(
            maps.lines()
                .filter_map(|line| Some(line[line.find("/dev/shm/")?..].into())),
        );
    }
    used
}
