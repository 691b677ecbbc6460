//! A directory's state, which can be put back in place. Only what has changed is written.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{
    FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink,
};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{Mode, UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::writes::Writes;
use super::{Snapshot, create, make_private_dir, remove, take_over};

/// Up to this size, reading a tree after each test costs less than watching it.
const SMALL_TREE: u64 = 512 << 10;
const CHUNK: u64 = 256 << 10;

enum Kind {
    Dir,
    Fifo,
    Link(PathBuf),
    /// Its place in the pack, and how many names it has.
    File {
        offset: u64,
        names: u64,
    },
    /// Another name of the file that is this entry.
    Alias(usize),
}

struct Entry {
    path: PathBuf,
    kind: Kind,
    metadata: Metadata,
}

pub struct Saved {
    /// The top comes first, and each directory before what it holds.
    entries: Vec<Entry>,
    paths: HashSet<PathBuf>,
    /// The contents of all files, one after another.
    pack: File,
    writes: Option<Writes>,
    pub bytes: u64,
}

impl Saved {
    /// `pack` is an empty file that students' code cannot reach.
    pub fn new(listing: &Snapshot, mut pack: File) -> io::Result<Self> {
        let top = Entry {
            path: listing.root.clone(),
            kind: Kind::Dir,
            metadata: listing.root.symlink_metadata()?,
        };
        let (mut entries, mut first_names, mut offset) = (vec![top], HashMap::new(), 0);
        for (path, metadata) in &listing.entries {
            let path = listing.root.join(path);
            let kind = if metadata.is_dir() {
                Kind::Dir
            } else if metadata.is_symlink() {
                Kind::Link(fs::read_link(&path)?)
            } else if !metadata.is_file() {
                Kind::Fifo
            } else if let Some(&first) = first_names.get(&metadata.ino()) {
                if let Entry {
                    kind: Kind::File { names, .. },
                    ..
                } = &mut entries[first]
                {
                    *names += 1;
                }
                Kind::Alias(first)
            } else {
                first_names
                    .extend((metadata.nlink() > 1).then_some((metadata.ino(), entries.len())));
                let kind = Kind::File { offset, names: 1 };
                offset += io::copy(&mut open(&path)?.take(metadata.len()), &mut pack)?;
                kind
            };
            entries.push(Entry {
                path,
                kind,
                metadata: metadata.clone(),
            });
        }
        let paths = entries.iter().map(|entry| entry.path.clone()).collect();
        Ok(Self {
            entries,
            paths,
            pack,
            writes: None,
            bytes: listing.bytes(),
        })
    }

    /// For a state that will be put back many times. The directory must not have changed yet.
    pub fn watch(&mut self) {
        let beside = self.entries[0]
            .path
            .parent()
            .filter(|_| self.bytes > SMALL_TREE);
        self.writes = beside.and_then(Writes::new);
        let Some(writes) = &mut self.writes else {
            return;
        };
        for (number, entry) in self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.kind, Kind::File { .. }))
        {
            writes.watch(number, &entry.path, &entry.metadata);
        }
    }

    /// The start of all the files' contents, one after another.
    pub fn contents(&self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.pack.metadata()?.len().min(limit) as usize];
        self.pack.read_exact_at(&mut bytes, 0).map(|()| bytes)
    }

    /// Extended attributes and access lists are removed, and so are the set-id bits.
    pub fn restore(&mut self) -> io::Result<()> {
        self.writes.iter_mut().for_each(Writes::catch_up);
        let directories = || {
            self.entries
                .iter()
                .filter(|entry| matches!(entry.kind, Kind::Dir))
        };
        // What is new goes first, to make room.
        directories().try_for_each(|entry| self.clear(&entry.path))?;
        for number in 0..self.entries.len() {
            self.put_back(number)?;
        }
        // From the bottom up, so that each directory is closed to others for as long as paths lead through it.
        for (number, entry) in self
            .entries
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| matches!(it.kind, Kind::Dir))
        {
            let mode = if number == 0 { 0o700 } else { entry.mode() };
            entry.set_mode_and_times(mode, &entry.path.symlink_metadata()?)?;
        }
        Ok(())
    }

    /// Makes `dir` a directory that holds no name that was not saved.
    fn clear(&self, dir: &Path) -> io::Result<()> {
        if !dir.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return remove(dir).and_then(|()| make_private_dir(dir));
        }
        take_over(dir)?;
        for name in attributes(dir) {
            rustix::fs::lremovexattr(dir, name)?;
        }
        for entry in fs::read_dir(dir)? {
            let path = entry?.path();
            if !self.paths.contains(&path) {
                remove(&path)?;
            }
        }
        Ok(())
    }

    fn put_back(&mut self, number: usize) -> io::Result<()> {
        let entry @ Entry {
            path,
            kind,
            metadata,
        } = &self.entries[number];
        if matches!(kind, Kind::Dir) {
            return Ok(());
        }
        let is_untouched = |now: &Metadata| {
            self.writes
                .as_ref()
                .is_some_and(|it| it.is_untouched(number, now))
        };
        let intact = path.symlink_metadata().ok().filter(|now| match *kind {
            Kind::Link(ref target) => fs::read_link(path).is_ok_and(|it| it == *target),
            Kind::File { offset, names } => {
                let facts = |it: &Metadata| (it.is_file(), it.len(), it.uid(), it.gid());
                facts(now) == facts(metadata)
                    && now.nlink() == names
                    && attributes(path).is_empty()
                    && (is_untouched(now) || self.holds(entry, offset).unwrap_or(false))
            }
            Kind::Alias(first) => self.entries[first]
                .path
                .symlink_metadata()
                .is_ok_and(|it| it.ino() == now.ino()),
            Kind::Dir | Kind::Fifo => now.file_type().is_fifo() && attributes(path).is_empty(),
        });
        let needs_watch =
            matches!(kind, Kind::File { .. }) && !intact.as_ref().is_some_and(is_untouched);
        let now = intact.map_or_else(|| self.make_anew(entry), Ok)?;
        entry.set_mode_and_times(entry.mode(), &now)?;
        if let Some(writes) = self.writes.as_mut().filter(|_| needs_watch) {
            writes.watch(number, path, &now);
        }
        Ok(())
    }

    /// Whether the file has the content that is at `offset` in the pack.
    fn holds(&self, entry: &Entry, offset: u64) -> io::Result<bool> {
        let (file, size) = (open(&entry.path)?, entry.metadata.len());
        let (mut now, mut then) = (Vec::new(), Vec::new());
        for at in (0..size).step_by(CHUNK as usize) {
            let length = CHUNK.min(size - at) as usize;
            now.resize(length, 0);
            then.resize(length, 0);
            file.read_exact_at(&mut now, at)?;
            self.pack.read_exact_at(&mut then, offset + at)?;
            if now != then {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Nothing is written to what is there, which may be a link to anything.
    fn make_anew(
        &self,
        Entry {
            path,
            kind,
            metadata,
        }: &Entry,
    ) -> io::Result<Metadata> {
        remove(path)?;
        match *kind {
            Kind::Link(ref target) => symlink(target, path)?,
            Kind::Alias(first) => fs::hard_link(&self.entries[first].path, path)?,
            Kind::File { offset, .. } => create(path, metadata.mode() & 0o100 | 0o600, |file| {
                (&self.pack).seek(SeekFrom::Start(offset))?;
                io::copy(&mut (&self.pack).take(metadata.len()), file).map(drop)
            })?,
            Kind::Dir | Kind::Fifo => nix::unistd::mkfifo(path, Mode::S_IRUSR)?,
        }
        path.symlink_metadata()
    }
}

impl Entry {
    fn mode(&self) -> u32 {
        self.metadata.mode() & 0o1777
    }

    fn set_mode_and_times(&self, mode: u32, now: &Metadata) -> io::Result<()> {
        if !now.is_symlink() && now.mode() & 0o7777 != mode {
            fs::set_permissions(&self.path, Permissions::from_mode(mode))?;
        }
        let times = |it: &Metadata| {
            [
                TimeSpec::new(it.atime(), it.atime_nsec()),
                TimeSpec::new(it.mtime(), it.mtime_nsec()),
            ]
        };
        let [accessed, modified] = times(&self.metadata);
        if times(now) != [accessed, modified] {
            utimensat(
                AT_FDCWD,
                &self.path,
                &accessed,
                &modified,
                UtimensatFlags::NoFollowSymlink,
            )?;
        }
        Ok(())
    }
}

fn open(file: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NOATIME)
        .open(file)
}

/// The names of the extended attributes that a file's owner can set, access lists included.
fn attributes(path: &Path) -> Vec<Vec<u8>> {
    let mut list = vec![0u8; rustix::fs::llistxattr(path, &mut [0u8; 0]).unwrap_or(0)];
    if !list.is_empty() {
        _ = rustix::fs::llistxattr(path, &mut list[..]);
    }
    let is_owners =
        |name: &&[u8]| name.starts_with(b"user.") || name.starts_with(b"system.posix_acl");
    list.split(|byte| *byte == 0)
        .filter(is_owners)
        .map(Vec::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NAMES: [&str; 7] = ["a", "big", "d", "d/b", "d/twin", "link", "new"];

    fn describe(root: &Path) -> Vec<String> {
        let mut entries = Snapshot::take(root).unwrap().entries;
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        let line = |(path, it): (PathBuf, Metadata)| {
            let full = root.join(&path);
            let content = it
                .is_file()
                .then(|| <sha2::Sha256 as sha2::Digest>::digest(fs::read(&full).unwrap()));
            let facts = (
                it.mode(),
                it.nlink(),
                it.modified().unwrap(),
                attributes(&full),
            );
            format!(
                "{path:?} {facts:?} {:?} {content:?}",
                fs::read_link(&full).ok()
            )
        };
        entries.into_iter().map(line).collect()
    }

    fn harm(kind: u8, path: &Path, other: &Path, outside: &Path) -> io::Result<()> {
        // The harm itself must not follow a link.
        if [path, other]
            .iter()
            .any(|it| it.parent().is_some_and(Path::is_symlink))
            || path.is_symlink() && kind < 3
        {
            return Ok(());
        }
        match kind {
            0 if path.metadata()?.nlink() <= 2
                && path.metadata()?.ino() != outside.metadata()?.ino() =>
            {
                let (before, file) = (
                    path.metadata()?.modified()?,
                    OpenOptions::new().write(true).open(path)?,
                );
                file.write_all_at(b"X", 0)
                    .and_then(|()| file.set_modified(before))
            }
            1 => fs::set_permissions(path, Permissions::from_mode(0o700)),
            2 => Ok(rustix::fs::lsetxattr(
                path,
                "user.note",
                b"x",
                rustix::fs::XattrFlags::empty(),
            )?),
            3 => remove(path),
            4 => remove(path).and_then(|()| symlink(outside, path)),
            5 => remove(path).and_then(|()| symlink(outside.parent().unwrap(), path)),
            6 => remove(path).and_then(|()| fs::create_dir_all(path.join("x/y"))),
            7 => fs::rename(path, other),
            8 => remove(other).and_then(|()| fs::hard_link(path, other)),
            _ => remove(path).and_then(|()| fs::hard_link(outside, path)),
        }
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 48, ..crate::seeded() })]

        #[test]
        fn whatever_was_done_is_undone_and_nothing_outside_is_written(
            is_watched: bool,
            rounds in prop::collection::vec(prop::collection::vec((0u8..10, 0usize..7, 0usize..7), 1..5), 3),
        ) {
            let top = tempfile::tempdir()?;
            let (root, outside) = (top.path().join("root"), top.path().join("outside/b"));
            [&root.join("d"), outside.parent().unwrap()].iter().try_for_each(fs::create_dir_all)?;
            fs::write(&outside, "keep")?;
            fs::write(root.join("a"), "aaaa")?;
            fs::write(root.join("d/b"), "bbbb")?;
            fs::hard_link(root.join("d/b"), root.join("d/twin"))?;
            File::create(root.join("big"))?.set_len(if is_watched { SMALL_TREE } else { 9 })?;
            symlink("a", root.join("link"))?;
            let before = describe(&root);
            let mut saved = Saved::new(&Snapshot::take(&root)?, tempfile::tempfile()?)?;
            saved.watch();
            prop_assert_eq!(saved.writes.is_some(), is_watched);
            for round in rounds {
                for (kind, one, other) in round {
                    _ = harm(kind, &root.join(NAMES[one]), &root.join(NAMES[other]), &outside);
                }
                saved.restore()?;
                prop_assert_eq!(&describe(&root), &before);
                prop_assert_eq!(fs::read(&outside)?, b"keep");
            }
        }
    }
}
