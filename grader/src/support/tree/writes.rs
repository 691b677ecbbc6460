//! Knows which files nobody has written to, so that they need not be read.
//!
//! Times cannot tell. They can be set, and a write through a mapping may change none. But every write needs the file to
//! be opened for writing, which inotify reports. Each file has its own watch, since it may be written under another name.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

const EVENTS: AddWatchFlags = AddWatchFlags::IN_MODIFY
    .union(AddWatchFlags::IN_CLOSE_WRITE)
    .union(AddWatchFlags::IN_DELETE_SELF)
    .union(AddWatchFlags::IN_DONT_FOLLOW)
    .union(AddWatchFlags::IN_ONESHOT);

pub struct Writes {
    inotify: Inotify,
    watched: HashMap<WatchDescriptor, usize>,
    /// The inode of each file that is as it was, by the file's number.
    untouched: HashMap<usize, u64>,
}

impl Writes {
    /// `None` if writes cannot be seen on the file system of `dir`.
    pub fn new(dir: &Path) -> Option<Self> {
        let mut writes = Self {
            inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?,
            watched: HashMap::new(),
            untouched: HashMap::new(),
        };
        let trial = tempfile::NamedTempFile::new_in(dir).ok()?;
        writes.watch(0, trial.path(), &trial.as_file().metadata().ok()?);
        let is_watched = !writes.untouched.is_empty();
        File::create(trial.path()).ok()?;
        writes.catch_up();
        (is_watched && writes.untouched.is_empty()).then_some(writes)
    }

    /// Notes that the file is as it should be now. Past the kernel's limit on watches, it will have to be read.
    pub fn watch(&mut self, number: usize, path: &Path, metadata: &Metadata) {
        if let Ok(watch) = self.inotify.add_watch(path, EVENTS) {
            self.watched.insert(watch, number);
            self.untouched.insert(number, metadata.ino());
        }
    }

    pub fn catch_up(&mut self) {
        while let Ok(events) = self.inotify.read_events() {
            for event in events {
                if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                    self.untouched.clear();
                } else if let Some(number) = self.watched.remove(&event.wd) {
                    self.untouched.remove(&number);
                }
            }
        }
    }

    pub fn is_untouched(&self, number: usize, metadata: &Metadata) -> bool {
        self.untouched.get(&number) == Some(&metadata.ino())
    }
}
