//! Hashes that tell whether anything has changed, and file names made from any text.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Past this much of a tree, files count by size and time, so that a data set is not read on every run.
const MOST_CONTENT: u64 = 64 << 20;

fn add(hasher: &mut Sha256, part: &[u8]) {
    hasher.update((part.len() as u64).to_le_bytes());
    hasher.update(part);
}

fn hex(hasher: Sha256) -> String {
    hasher.finalize()[..20]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub fn of(parts: &[impl AsRef<[u8]>]) -> String {
    let mut hasher = Sha256::new();
    parts
        .iter()
        .for_each(|part| add(&mut hasher, part.as_ref()));
    hex(hasher)
}

/// Whose files a tree holds: staff's symbolic links are followed, and a student's are not.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Staff,
    Student,
}

/// A file, or a folder less its `.git` and the paths in `except`.
pub fn of_tree(root: &Path, owner: Owner, except: &[&Path]) -> io::Result<String> {
    let (mut hasher, mut left, mut content) = (Sha256::new(), MOST_CONTENT, Vec::new());
    let walk = WalkDir::new(root)
        .follow_links(owner == Owner::Staff)
        .sort_by_file_name()
        .into_iter();
    let counts = |path: &Path| {
        !path.ends_with(".git") && !path.ends_with("__pycache__") && !except.contains(&path)
    };
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || counts(entry.path())) {
        let entry = match entry {
            // A link that leads nowhere holds no test.
            Err(_) if owner == Owner::Staff => continue,
            entry => entry?,
        };
        add(
            &mut hasher,
            entry
                .path()
                .strip_prefix(root)
                .unwrap_or(root)
                .as_os_str()
                .as_bytes(),
        );
        let file = if owner == Owner::Staff {
            fs::metadata(entry.path())
        } else {
            fs::symlink_metadata(entry.path())
        }?;
        if file.is_file() && file.len() <= left {
            left -= file.len();
            content.clear();
            File::open(entry.path())?
                .take(file.len())
                .read_to_end(&mut content)?;
            add(&mut hasher, &[u8::from(file.mode() & 0o100 != 0)]);
            add(&mut hasher, &content);
        } else if file.is_file() {
            add(
                &mut hasher,
                format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()).as_bytes(),
            );
        }
    }
    Ok(hex(hasher))
}

/// The name itself where that is harmless. Different names give different results.
pub fn file_name(name: &str) -> String {
    let harmless = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    let plain: String = name.chars().take(48).map(harmless).collect();
    if plain == name && !name.is_empty() {
        plain
    } else {
        format!("{plain}~{}", &of(&[name])[..12])
    }
}

/// A file's name in which staff can find a student. Their `key` keeps it apart from a namesake's.
pub fn readable_name(name: &str, id: &str, key: &str) -> String {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric());
        words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-")
    };
    match (words(name), words(id)) {
        (plain, _) if plain == key && id.is_empty() && (1..100).contains(&plain.len()) => plain,
        (name, id) => words(&format!("{name:.30} {id:.20}")) + "_" + &of(&[key])[..6],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn file_names_are_single_short_and_distinct(one in "[a./ é~_]{0,80}", other in "[a./ é~_]{0,3}") {
            let name = file_name(&one);
            prop_assert!(!name.is_empty() && name.len() < 100 && !name.contains(['/', '.']));
            prop_assert_eq!(name == file_name(&other), one == other);
        }
    }
}
