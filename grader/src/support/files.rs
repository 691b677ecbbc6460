//! Reading staff's files, and writing ours.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use encoding_rs::Encoding;
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::support::error::{Context, Result};

/// A staff text file in UTF-8 or UTF-16, less a byte order mark and with Unix line endings.
pub fn read_staff_text(path: &Path) -> Result<String> {
    let unreadable = format!("cannot read {}", path.display());
    let bytes = fs::read(path).or_invalid(&unreadable)?;
    let text = without_byte_order_mark(&bytes)
        .map_or_else(|| io::read_to_string(bytes.as_slice()), Ok)
        .or_invalid(&unreadable)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn has_byte_order_mark(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some()
}

/// The text of a file that starts with the mark of UTF-8 or UTF-16, as Windows saves it. Data may start alike, but is no text.
pub fn without_byte_order_mark(bytes: &[u8]) -> Option<String> {
    let (encoding, mark) = Encoding::for_bom(bytes)?;
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
    (!text.contains('\0')).then(|| text.into())
}

/// Text without a byte order mark and with Unix line endings. Anything but text stays as it is.
pub fn unix_text(bytes: Vec<u8>) -> Vec<u8> {
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .into(),
        Ok(text) => text.into(),
        Err(binary) => binary.into_bytes(),
    }
}

/// Replaces `path` whole, or not at all.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    write_atomically_with(path, 0o666, |file| file.write_all(content))
}

/// Like [`write_atomically`], for content that is made as it is written. The umask applies to `mode`.
pub fn write_atomically_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        let mut buffered = BufWriter::new(&mut file);
        fill(&mut buffered)?;
        buffered.flush()?;
        drop(buffered);
        file.persist(path)?;
        Ok(())
    };
    write().or_fault(format_args!("cannot write {}", path.display()))
}

/// What tools leave behind. `.git` can hold a token, too.
pub fn is_clutter(name: &str) -> bool {
    is_macos_file(name)
        || [
            ".git",
            "__pycache__",
            ".pytest_cache",
            "Thumbs.db",
            "desktop.ini",
        ]
        .contains(&name)
}

pub fn is_macos_file(name: &str) -> bool {
    name == "__MACOSX" || name == ".DS_Store" || name.starts_with("._")
}

/// A file that is in memory and has no name, to be read from its start.
pub fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("grader", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)
        .and_then(|()| file.rewind())
        .map(|()| file)
}
