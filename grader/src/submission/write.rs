//! Writes one file so that the tools of Linux can read and run it.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use super::names;
use crate::support::files::{has_byte_order_mark, unix_text, without_byte_order_mark};
use crate::support::tree;

/// A script that is longer than this is mostly data, and is copied as it is.
const LONGEST_SCRIPT: u64 = 1 << 20;
/// The same for a source with a byte order mark.
const LONGEST_MARKED_SOURCE: u64 = 16 << 20;

/// The start of a file, which for text is all of it, after the repairs.
#[derive(Default)]
pub struct Head {
    pub bytes: Vec<u8>,
    pub is_script: bool,
    pub changed_encoding: bool,
    pub changed_line_endings: bool,
}

impl Head {
    /// Data stays as it is, since a program may be meant to read just those bytes.
    pub fn read(from: &mut impl Read, name: &str) -> io::Result<Self> {
        let mut head = Self::default();
        let mut limit = LONGEST_SCRIPT;
        from.by_ref().take(limit).read_to_end(&mut head.bytes)?;
        if has_byte_order_mark(&head.bytes) && names::is_work(name) {
            limit = LONGEST_MARKED_SOURCE;
            let more = limit - head.bytes.len() as u64;
            from.by_ref().take(more).read_to_end(&mut head.bytes)?;
        }
        let is_whole = (head.bytes.len() as u64) < limit;
        if let Some(text) = without_byte_order_mark(&head.bytes)
            && is_whole
            && (names::is_work(name) || text.starts_with("#!"))
        {
            (head.bytes, head.changed_encoding) = (text.into(), true);
        }
        let extension = names::extension(name);
        head.is_script = head.bytes.starts_with(b"#!") || extension == "sh";
        if is_whole && (head.is_script || names::is_makefile(name) || extension == "bash") {
            let length = head.bytes.len();
            head.bytes = unix_text(head.bytes);
            head.changed_line_endings = head.bytes.len() != length;
        }
        Ok(head)
    }

    /// Makes `root/name` of this and the `rest` of the file.
    pub fn write(
        &self,
        rest: &mut impl Read,
        root: &Path,
        name: &Path,
        executable: bool,
        modified: Option<SystemTime>,
    ) -> io::Result<()> {
        let runs = executable || self.is_script || self.bytes.starts_with(b"\x7fELF");
        tree::force_file(root, name, if runs { 0o755 } else { 0o644 }, |file| {
            file.write_all(&self.bytes)?;
            io::copy(rest, file)?;
            modified.map_or(Ok(()), |time| file.set_modified(time))
        })
    }
}
