//! Directories that students' code has written to. Nothing here follows a symlink, opens a FIFO or recurses.
//!
//! They are touched only after `runner` has ended the run. It may have opened them to another run that goes on, so each
//! directory is taken over before it is read, from the top down: then nothing changes between a look and its use.

mod replica;
mod saved;
mod snapshot;
mod writes;

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, lchown};
use std::path::{Component, Path, PathBuf};

pub use saved::Saved;
pub use snapshot::Snapshot;

/// `path` without `./`, if it names something below the directory that it starts from.
pub fn inner_path(path: &Path) -> Option<PathBuf> {
    let named = path.components().filter(|part| *part != Component::CurDir);
    let inner: Option<PathBuf> = named
        .map(|part| matches!(part, Component::Normal(_)).then_some(part))
        .collect();
    inner.filter(|inner| !inner.as_os_str().is_empty())
}

pub fn make_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)
}

/// Students' code can take its owner's permissions away, and that owner may be us.
fn make_readable(file: &Path, metadata: &fs::Metadata) -> io::Result<()> {
    match metadata.mode() & 0o400 {
        0 => fs::set_permissions(
            file,
            Permissions::from_mode(metadata.mode() & 0o777 | 0o400),
        ),
        _ => Ok(()),
    }
}

/// Makes a directory one that we can use and nobody else can change, given that its parent is one.
pub fn take_over(dir: &Path) -> io::Result<()> {
    let (metadata, us) = (dir.symlink_metadata()?, nix::unistd::geteuid().as_raw());
    if metadata.uid() != us && us == 0 {
        lchown(dir, Some(us), None)?;
    } else if metadata.mode() & 0o722 == 0o700 {
        return Ok(());
    }
    fs::set_permissions(dir, Permissions::from_mode(metadata.mode() & 0o055 | 0o700))
}

/// Opens `root/path` if that is a regular file, and is reached through no symlink.
pub fn open_regular(root: &Path, path: &Path) -> io::Result<File> {
    let mut full = root.to_owned();
    let mut metadata = full.symlink_metadata()?;
    for part in path {
        if !metadata.is_dir() {
            return Err(ErrorKind::InvalidInput.into());
        }
        take_over(&full)?;
        full.push(part);
        metadata = full.symlink_metadata()?;
    }
    if !metadata.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    make_readable(&full, &metadata)?;
    OpenOptions::new()
        .read(true)
        .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK)
        .open(full)
}

/// The content of a regular file. `InvalidInput` means that it is something else.
pub fn read_regular(root: &Path, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(root, path)?;
    let size = file.metadata()?.len();
    if size > limit {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_elf(root: &Path, path: &Path) -> io::Result<bool> {
    let mut magic = [0; 4];
    Ok(open_regular(root, path)?.read(&mut magic)? == 4 && magic == *b"\x7fELF")
}

/// Makes `root/path` a real directory, whatever is in the way.
pub fn force_dir(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut full = root.to_owned();
    take_over(root)?;
    for part in path {
        full.push(part);
        match full.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => take_over(&full)?,
            _ => remove(&full).and_then(|()| create_dir(&full))?,
        }
    }
    Ok(full)
}

/// Makes `root/path` a new file, whatever is in the way.
pub fn force_file(
    root: &Path,
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    force_dir(root, path.parent().unwrap_or(Path::new("")))?;
    remove(&root.join(path))?;
    create(&root.join(path), mode, fill)
}

/// Like [`create`], it leaves nothing to the caller's umask.
fn create_dir(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn create(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    fill(&mut file)?;
    // A child that another thread is just starting shares this descriptor until its exec, and while it does, running
    // the file fails with ETXTBSY. The lock goes only with the last copy of the descriptor.
    if mode & 0o100 != 0 && file.lock().is_ok() {
        drop(file);
        File::open(path)?.lock_shared()?;
    }
    Ok(())
}

/// Removes whatever is at `path`, at any depth: directories are moved to the top, so that no path grows long.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(metadata) if metadata.is_dir() => take_over(path)?,
        _ => return fs::remove_file(path),
    }
    let mut waiting = vec![path.to_owned()];
    let mut spare_names = (0u64..)
        .map(|n| path.join(n.to_string()))
        .filter(|name| name.symlink_metadata().is_err());
    while let Some(dir) = waiting.pop() {
        for entry in fs::read_dir(&dir)? {
            let entry = entry?;
            let mut inner = entry.path();
            if !entry.file_type()?.is_dir() {
                fs::remove_file(inner)?;
                continue;
            }
            take_over(&inner)?;
            if dir != path {
                inner = spare_names.next().expect("numbers do not run out");
                fs::rename(entry.path(), &inner)?;
            }
            waiting.push(inner);
        }
        if dir != path {
            fs::remove_dir(dir)?;
        }
    }
    fs::remove_dir(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_is_followed() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let secret = outside.path().join("secret");
        fs::write(&secret, "answer").unwrap();
        symlink(&secret, inside.path().join("file")).unwrap();
        symlink(outside.path(), inside.path().join("dir")).unwrap();
        nix::unistd::mkfifo(&inside.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        for path in ["file", "dir/secret", "fifo"].map(Path::new) {
            assert_eq!(
                read_regular(inside.path(), path, 100).unwrap_err().kind(),
                ErrorKind::InvalidInput
            );
            force_file(inside.path(), path, 0o644, |file| file.write_all(b"new")).unwrap();
            assert_eq!(read_regular(inside.path(), path, 100).unwrap(), b"new");
        }
        assert_eq!(fs::read(secret).unwrap(), b"answer");
    }

    #[test]
    fn a_directory_is_closed_to_others_before_it_is_read() {
        let top = tempfile::tempdir().unwrap();
        let inner = top.path().join("inner");
        fs::create_dir(&inner).unwrap();
        [top.path(), &inner]
            .iter()
            .for_each(|dir| fs::set_permissions(dir, Permissions::from_mode(0o777)).unwrap());
        _ = open_regular(top.path(), Path::new("inner/file"));
        assert_eq!(
            [top.path(), &inner].map(|dir| dir.metadata().unwrap().mode() & 0o777),
            [0o755; 2]
        );
    }

    #[test]
    fn a_tree_deeper_than_any_path_is_refused_and_removed() {
        let top = tempfile::tempdir().unwrap();
        let (tree, spare) = (top.path().join("tree"), top.path().join("spare"));
        fs::create_dir(&tree).unwrap();
        for _ in 0..3000 {
            fs::create_dir(&spare).unwrap();
            fs::rename(&tree, spare.join("0")).unwrap();
            fs::rename(&spare, &tree).unwrap();
        }
        assert_eq!(
            Snapshot::take(&tree).err().map(|error| error.kind()),
            Some(ErrorKind::QuotaExceeded)
        );
        remove(&tree).unwrap();
        assert!(!tree.exists());
    }
}
