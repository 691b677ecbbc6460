//! Measures one place that the command can write to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FileStat, fstatat};
use nix::sys::statfs::fstatfs;
use nix::sys::time::TimeSpec;
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Uid;

use super::open::{BLOCK, OpenFiles, is_in_memory};
use crate::confine::mounts;
use crate::host::account::Kind;
use crate::host::places::Role;
use crate::node::{Node, NodeId};
use crate::plan::rules::Access;
use crate::plan::{Plan, Situation, layout};
use crate::walk::{self, Event};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub bytes: u64,
    pub files: u64,
}

impl Tally {
    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            files: self.files.saturating_add(other.files),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            files: self.files.saturating_sub(other.files),
        }
    }
}

/// How many times as long as its last walk took a place rests before the next.
#[derive(Clone, Copy)]
pub enum Urgency {
    Now = 0,
    Soon = 4,
    Sometime = 100,
}

/// Which of the files in a place are the run's.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// The whole file system was made for the run, so its own counters serve.
    FileSystem,
    Tree,
    /// Those of the run's random uid, among strangers'.
    Owned(Uid),
    /// Some of those that this uid has changed since this time. It has other processes too.
    Mixed(Uid, TimeSpec),
}

pub struct Place {
    top: Node,
    extent: Extent,
    /// The tops of the other places, which may lie inside this one.
    others: Vec<NodeId>,
    /// It is temporary, and what is in it takes up memory.
    pub is_memory: bool,
    pub baseline: Tally,
    pub size: Tally,
    /// What was counted, if it is in memory.
    pub files: BTreeSet<NodeId>,
    /// How full the file system was before the last walk.
    fill: Option<Tally>,
    walked: Instant,
    cost: Duration,
}

impl Place {
    pub fn all(situation: &Situation, plan: &Plan) -> nix::Result<Vec<Self>> {
        let identity = &situation.identity;
        let shared = match identity.kind {
            Kind::Random => Extent::Owned(identity.uid),
            // Files get their times from this clock.
            _ => Extent::Mixed(identity.uid, clock_gettime(ClockId::CLOCK_REALTIME_COARSE)?),
        };
        let ruled = plan
            .rules
            .iter()
            .filter_map(|(path, rule)| match rule.access {
                Access::Fresh => Some((path, Extent::FileSystem, true)),
                Access::Shared => Some((path, shared, true)),
                Access::Write if layout::is_temporary(path) => Some((path, shared, true)),
                Access::Write => Some((path, Extent::Tree, rule.role == Role::Scratch)),
                _ => None,
            });
        let swept = plan
            .files
            .swept
            .iter()
            .map(|path| (path.as_path(), shared, true));
        let mut places: Vec<Self> = Vec::new();
        for (path, extent, is_temporary) in ruled
            .chain(swept)
            .filter(|(path, ..)| *path != Path::new(layout::QUEUES))
        {
            let path = if extent == Extent::FileSystem {
                mounts::inside(path)
            } else {
                path.into()
            };
            let top = match Node::open_at(AT_FDCWD, &path, true) {
                Err(Errno::ENOENT) => continue,
                top => top?,
            };
            let is_known = |place: &Self| {
                place.top.id() == top.id() || place.whole_device() == Some(top.stat.st_dev)
            };
            if !places.iter().any(is_known) {
                let is_memory = is_temporary && is_in_memory(&fstatfs(&top.fd)?);
                places.push(Self::new(top, extent, is_memory));
            }
        }
        let tops: Vec<NodeId> = places.iter().map(|place| place.top.id()).collect();
        places
            .iter_mut()
            .for_each(|place| place.others.clone_from(&tops));
        Ok(places)
    }

    fn new(top: Node, extent: Extent, is_memory: bool) -> Self {
        let (baseline, size, files, others) = Default::default();
        Self {
            top,
            extent,
            others,
            is_memory,
            baseline,
            size,
            files,
            fill: None,
            walked: Instant::now(),
            cost: Duration::ZERO,
        }
    }

    pub fn whole_device(&self) -> Option<u64> {
        (self.extent == Extent::FileSystem).then_some(self.top.stat.st_dev)
    }

    pub fn take_baseline(&mut self) {
        match self.extent {
            Extent::FileSystem | Extent::Tree => {
                self.measure(Urgency::Now, &OpenFiles::new(NodeId::default()))
            }
            Extent::Owned(_) | Extent::Mixed(..) => self.fill = self.current_fill(),
        }
        self.baseline = self.size;
    }

    /// `None` for a file system that keeps no counters.
    fn current_fill(&self) -> Option<Tally> {
        let counters = fstatfs(&self.top.fd)
            .ok()
            .filter(|counters| counters.blocks() > 0)?;
        let bytes =
            counters.blocks().saturating_sub(counters.blocks_free()) * counters.block_size() as u64;
        Some(Tally {
            bytes,
            files: counters.files().saturating_sub(counters.files_free()),
        })
    }

    /// Its size, if all that its file system has gained since the last walk went here.
    pub fn likely_size(&self) -> Tally {
        self.size.plus(
            self.current_fill()
                .zip(self.fill)
                .map(|(now, then)| now.minus(then))
                .unwrap_or_default(),
        )
    }

    pub fn measure(&mut self, urgency: Urgency, open: &OpenFiles) {
        let fill = self.current_fill();
        if self.extent == Extent::FileSystem {
            (self.size, self.fill) = (fill.unwrap_or_default(), fill);
        // Unlinking a file that is still open changes no counter, and must not make it count twice.
        } else if (fill.is_none() || fill != self.fill || !open.unlinked.is_empty())
            && self.walked.elapsed() >= self.cost * urgency as u32
        {
            let began = Instant::now();
            self.count(open);
            (self.fill, self.walked, self.cost) = (fill, Instant::now(), began.elapsed());
        }
    }

    fn count(&mut self, open: &OpenFiles) {
        let Self {
            top,
            extent,
            others,
            is_memory,
            files,
            ..
        } = self;
        let (mut sure, mut doubtful, mut linked) =
            (Tally::default(), Tally::default(), BTreeSet::new());
        files.clear();
        let mut add = |file: &FileStat| {
            let id = (file.st_dev, file.st_ino);
            let tally = match *extent {
                Extent::Owned(uid) | Extent::Mixed(uid, _) if file.st_uid != uid.as_raw() => return,
                Extent::Mixed(_, start)
                    if TimeSpec::new(file.st_ctime, file.st_ctime_nsec) < start =>
                {
                    return;
                }
                Extent::Mixed(..) if !open.ever_written.contains(&id) => &mut doubtful,
                _ => &mut sure,
            };
            let is_counted = file.st_nlink > 1
                && file.st_mode & libc::S_IFMT != libc::S_IFDIR
                && !linked.insert(id);
            let bytes = if is_counted || open.unlinked.contains_key(&id) {
                0
            } else {
                file.st_blocks as u64 * BLOCK
            };
            *tally = tally.plus(Tally { bytes, files: 1 });
            files.extend(is_memory.then_some(id));
        };
        let Ok(top) = top.again() else { return };
        if *extent == Extent::Tree {
            add(&top.stat);
        }
        let mut locks = Locks::default();
        if top.is(libc::S_IFDIR) {
            locks.open(&top);
            let _ = walk::walk(&top, |event| {
                match event {
                    Event::File { directory, name } => {
                        fstatat(&directory.fd, name, AtFlags::AT_SYMLINK_NOFOLLOW)
                            .iter()
                            .for_each(&mut add);
                    }
                    Event::Directory(node)
                        if !others.contains(&node.id()) && extent.may_reach_into(node) =>
                    {
                        add(&node.stat);
                        locks.open(node);
                        return Ok(true);
                    }
                    Event::Finished { directory, .. } => locks.close(directory),
                    _ => (),
                }
                Ok(false)
            });
            locks.close(&top);
        }
        // Files that it was never seen to write may be a neighbour's, so they count only as far as it has written.
        let bytes = doubtful
            .bytes
            .min(open.bytes_written.saturating_sub(sure.bytes));
        self.size = sure.plus(Tally { bytes, files: 0 });
    }
}

impl Extent {
    fn may_reach_into(self, directory: &Node) -> bool {
        match self {
            Self::Owned(uid) | Self::Mixed(uid, _) => {
                directory.owner().0 == uid || directory.mode() & 0o002 != 0
            }
            Self::FileSystem | Self::Tree => true,
        }
    }
}

/// The directories that the command has locked against an ordinary caller, while they are opened to be counted.
#[derive(Default)]
struct Locks(BTreeMap<NodeId, u32>);

impl Locks {
    const LISTABLE: u32 = 0o500;

    fn open(&mut self, directory: &Node) {
        let mode = directory.mode();
        let is_locked = mode & Self::LISTABLE != Self::LISTABLE
            && walk::entries(directory)
                .and_then(|_| directory.child(c"."))
                .is_err();
        if is_locked && directory.chmod(mode | Self::LISTABLE).is_ok() {
            self.0.insert(directory.id(), mode);
        }
    }

    fn close(&mut self, directory: &Node) {
        let is_unchanged = |mode: &u32| {
            directory
                .again()
                .is_ok_and(|now| now.mode() == mode | Self::LISTABLE)
        };
        if let Some(mode) = self.0.remove(&directory.id()).filter(is_unchanged) {
            let _ = directory.chmod(mode);
        }
    }
}
