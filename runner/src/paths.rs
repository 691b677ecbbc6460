//! Paths that are known to be absolute and normal, and so can be compared by their bytes. `Path` compares by
//! components, which took a tenth of a short run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Whether `path` is `top`, or below it.
pub fn is_within(path: &Path, top: impl AsRef<Path>) -> bool {
    let top = top.as_ref().as_os_str().as_bytes();
    path.as_os_str().as_bytes().strip_prefix(top).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || top == b"/")
}

/// The directories above `path`, nearest first.
pub fn above(path: &Path) -> impl Iterator<Item = &Path> {
    let bytes = path.as_os_str().as_bytes();
    let ends = (0..bytes.len().saturating_sub(1)).rev().filter(|end| bytes[*end] == b'/');
    ends.map(|end| Path::new(OsStr::from_bytes(&bytes[..end.max(1)])))
}

/// Iterates parents before what is inside them.
#[derive(Clone, Debug)]
pub struct PathMap<T>(BTreeMap<OsString, T>);

impl<T> Default for PathMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy> PathMap<T> {
    pub fn get(&self, path: &Path) -> Option<T> {
        self.0.get(path.as_os_str()).copied()
    }

    pub fn insert(&mut self, path: &Path, value: T) {
        self.0.insert(path.into(), value);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, T)> {
        self.0.iter().map(|(path, value)| (Path::new(path), *value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn bytes_agree_with_components(path in "/|(/[ab-]{1,2}){1,4}", top in "/|(/[ab-]{1,2}){1,2}") {
            let path = Path::new(&path);
            prop_assert_eq!(is_within(path, &top), path.starts_with(&top));
            prop_assert!(above(path).eq(path.ancestors().skip(1)));
        }
    }
}
