//! The named Unix sockets of this network namespace.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Each socket's inode and name. An abstract name has `@` for each NUL.
pub fn named() -> impl Iterator<Item = (u64, Vec<u8>)> {
    let lines = File::open("/proc/net/unix")
        .into_iter()
        .flat_map(|table| BufReader::new(table).split(b'\n'));
    lines.map_while(Result::ok).filter_map(|line| {
        let mut rest = line.as_slice();
        let mut field = rest;
        for _ in 0..7 {
            rest = rest.trim_ascii_start();
            let end = rest.iter().position(|byte| *byte == b' ')?;
            (field, rest) = (&rest[..end], &rest[end + 1..]);
        }
        Some((str::from_utf8(field).ok()?.parse().ok()?, rest.to_vec()))
    })
}

/// Where the sockets that were bound to an absolute path are.
pub fn paths() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = named()
        .filter(|(_, name)| name.starts_with(b"/"))
        .map(|(_, name)| Path::new(OsStr::from_bytes(&name)).into())
        .collect();
    paths.sort();
    paths.dedup();
    paths
}
