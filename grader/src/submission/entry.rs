//! One file of a submission, wherever its bytes are.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::archive::{self, Watched, Zip};
use super::{Failure, names};
use crate::support::error::Context;
use crate::support::files::without_byte_order_mark;
use crate::support::text;

/// By the name that each gets in the work directory.
pub type Files = BTreeMap<String, Entry>;

/// The start of each of several source files, by name.
pub type Texts = BTreeMap<String, String>;

const MAX_TEXTS: usize = 500;
const MAX_TEXT_BYTES: u64 = 64 << 10;
const MAX_ALL_TEXT_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Entry {
    /// With `/` between folders.
    pub name: String,
    /// What the listing claims. A zip can lie.
    pub size: u64,
    pub executable: bool,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Origin {
    File(PathBuf),
    /// With its index there.
    Zip(Arc<Mutex<Zip>>, usize),
    /// A nameless file of ours, and the offset in it.
    Unpacked(Arc<File>, u64),
}

impl Entry {
    pub fn of_file(name: String, path: PathBuf) -> Self {
        Self {
            name,
            size: path.metadata().map_or(0, |file| file.len()),
            executable: false,
            origin: Origin::File(path),
        }
    }

    /// Lets `consume` read the file. An error in reading a zip is the submission's, and any other is ours.
    pub fn read<T>(
        &self,
        consume: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let outcome = match &self.origin {
            Origin::Zip(zip, index) => {
                let mut zip = zip.lock().expect("no reader panicked");
                let mut file = Watched::new(zip.by_index(*index).map_err(archive::damaged_zip)?);
                match consume(&mut file) {
                    Err(cause) if file.failed => return Err(archive::damaged_zip(cause)),
                    outcome => outcome,
                }
            }
            Origin::Unpacked(file, offset) => {
                let mut file: &File = file;
                file.seek(SeekFrom::Start(*offset))
                    .and_then(|_| consume(&mut file.take(self.size)))
            }
            Origin::File(path) => File::options()
                .read(true)
                .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK)
                .open(path)
                .and_then(|mut file| consume(&mut file)),
        };
        Ok(outcome.or_fault(format_args!("cannot copy {}", text::one_line(&self.name)))?)
    }

    /// Its first bytes, or none if it cannot be read, which the copy will report.
    pub fn start(&self, length: u64) -> Vec<u8> {
        let mut start = Vec::new();
        _ = self.read(|file| file.take(length).read_to_end(&mut start));
        start
    }

    /// Large files are not compared, and count as different.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let read = |entry: &Self| entry.start(self.size + 1);
        self.size == other.size && self.size <= 1 << 20 && read(self) == read(other)
    }
}

/// Reads the sources and build files among `files`, as far as is cheap.
pub fn texts<'a>(files: impl IntoIterator<Item = (&'a String, &'a Entry)>) -> Texts {
    let mut bytes = 0;
    let read = |(name, entry): (&String, &Entry)| {
        let start = entry.start(MAX_TEXT_BYTES);
        bytes += start.len();
        let text = without_byte_order_mark(&start)
            .unwrap_or_else(|| String::from_utf8_lossy(&start).into());
        (bytes <= MAX_ALL_TEXT_BYTES).then(|| (name.clone(), text))
    };
    files
        .into_iter()
        .filter(|(name, _)| names::is_work(name))
        .take(MAX_TEXTS)
        .map_while(read)
        .collect()
}

/// Whether a file other than `own` has `words` in it.
pub fn others_say(texts: &Texts, own: &str, words: &str) -> bool {
    texts
        .iter()
        .any(|(name, text)| name != own && text.contains(words))
}
