//! Lists a zip or a tar archive, whatever its name claims and however it was made to do harm.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use runner::Size;
use tar::EntryType;
use zip::ZipArchive;

use super::entry::{Entry, Origin};
use super::listing::{Listing, Member};
use super::{Failure, names};
use crate::support::error::Context;
use crate::support::text;

pub type Zip = ZipArchive<Metered<BufReader<File>>>;

/// A tar archive can be read only from start to end, so it is unpacked before the patterns choose.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
/// A compressed file that is no tar archive.
const MAX_LONE_FILE_BYTES: u64 = 16 << 20;
/// A zip's own index, which is held in memory.
const MAX_INDEX_BYTES: u64 = 24 << 20;
/// What comes before one member of a tar archive, which is held in memory too.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// `xz -9` needs 65 MiB.
const MAX_WINDOW_BYTES: u32 = 80 << 20;
const TAR_BLOCK: u64 = 512;

const TAR_EXTENSIONS: [&str; 6] = ["tar", "tgz", "tbz", "tbz2", "txz", "tzst"];
const OTHER_EXTENSIONS: [&str; 8] = ["zip", "jar", "gz", "bz2", "xz", "zst", "7z", "rar"];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Zip,
    Tar,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
    Unsupported(&'static str),
}

impl Format {
    fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            _ if start.get(257..262) == Some(b"ustar") => Self::Tar,
            [b'P', b'K', ..] => Self::Zip,
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Xz,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [b'7', b'z', 0xbc, 0xaf, ..] => Self::Unsupported("7z"),
            [b'R', b'a', b'r', b'!', ..] => Self::Unsupported("RAR"),
            _ => return None,
        })
    }
}

/// How many more bytes may be unpacked.
pub struct Room(u64);

impl Default for Room {
    fn default() -> Self {
        Self(MAX_UNPACKED_BYTES)
    }
}

impl Room {
    fn spend(&mut self, bytes: u64) -> Result<(), Failure> {
        self.0 = (self.0.checked_sub(bytes)).ok_or_else(|| too_large(MAX_UNPACKED_BYTES))?;
        Ok(())
    }
}

pub fn has_archive_name(name: &str) -> bool {
    let extension = names::extension(name).to_ascii_lowercase();
    TAR_EXTENSIONS.contains(&&*extension) || OTHER_EXTENSIONS.contains(&&*extension)
}

/// `ada` for `ada.tar.gz` and `ada.tgz`.
pub fn tar_stem(name: &str) -> Option<&str> {
    let is_tar = |name| TAR_EXTENSIONS.contains(&&*names::extension(name).to_ascii_lowercase());
    let candidates = [name, names::stem(name)];
    let tar = candidates.into_iter().find(|it| is_tar(it));
    tar.filter(|_| has_archive_name(name)).map(names::stem)
}

pub fn is_archive(file: &Entry) -> bool {
    has_archive_name(&file.name) || Format::of(&file.start(TAR_BLOCK)).is_some()
}

pub fn list(archive: &Entry, room: &mut Room) -> Result<Listing, Failure> {
    let by_name = match &*names::extension(&archive.name).to_ascii_lowercase() {
        "zip" | "jar" => Format::Zip,
        "7z" => Format::Unsupported("7z"),
        "rar" => Format::Unsupported("RAR"),
        _ => Format::Tar,
    };
    let format = Format::of(&archive.start(TAR_BLOCK)).unwrap_or(by_name);
    let mut open = || as_file(archive, room).map(BufReader::new);
    let mut stream: Box<dyn Read> = match format {
        Format::Unsupported(kind) => {
            return Err(Failure::Refused(format!(
                "The grader cannot open a {kind} archive: hand in a zip, or the files themselves."
            )));
        }
        Format::Zip => return list_zip(open()?, room),
        Format::Tar => Box::new(open()?),
        Format::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(open()?)),
        Format::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(open()?)),
        Format::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(
            open()?,
            true,
            MAX_WINDOW_BYTES >> 10,
        )),
        Format::Zstd => Box::new(
            ruzstd::decoding::StreamingDecoder::new_with_max_window_size(
                open()?,
                MAX_WINDOW_BYTES.into(),
            )
            .map_err(damaged_tar)?,
        ),
    };
    let mut start = Vec::new();
    let first_block = stream.by_ref().take(TAR_BLOCK).read_to_end(&mut start);
    first_block.map_err(damaged_tar)?;
    let extension = names::extension(&archive.name).to_ascii_lowercase();
    let is_tar = format == Format::Tar
        || Format::of(&start) == Some(Format::Tar)
        || TAR_EXTENSIONS.contains(&&*extension);
    let stream = start.as_slice().chain(stream);
    if is_tar {
        list_tar(stream, room)
    } else {
        list_lone_file(stream, names::stem(&archive.name), room)
    }
}

/// An archive inside another is first copied out, since its reader needs a file of its own.
fn as_file(archive: &Entry, room: &mut Room) -> Result<File, Failure> {
    if let Origin::File(path) = &archive.origin {
        return Ok(File::open(path).or_fault(format_args!("cannot read {}", path.display()))?);
    }
    room.spend(archive.size)?;
    let mut file = nameless_file()?;
    archive.read(|from| {
        io::copy(&mut from.take(archive.size), &mut file)?;
        file.rewind()
    })?;
    Ok(file)
}

fn list_zip(file: BufReader<File>, room: &mut Room) -> Result<Listing, Failure> {
    let (file, allowance) = Metered::new(file, MAX_INDEX_BYTES);
    let opened = ZipArchive::new(file);
    let unread = allowance.swap(u64::MAX, Ordering::Relaxed);
    if unread == 0 {
        return Err(Failure::Refused(
            "The zip file is damaged, or lists far too many files.".into(),
        ));
    }
    // In memory an index is several times its size, and many zips may be open at once.
    room.spend(8 * (MAX_INDEX_BYTES - unread))?;
    let shared = Arc::new(Mutex::new(opened.map_err(damaged_zip)?));
    let mut zip = shared.lock().expect("nobody else has it yet");
    let mut listing = Listing::default();
    // git puts the commit's id there.
    listing.is_git_export =
        [40, 64].contains(&zip.comment().len()) && zip.comment().iter().all(u8::is_ascii_hexdigit);
    for index in 0..zip.len() {
        let file = zip.by_index_raw(index).map_err(damaged_zip)?;
        let member = if file.is_symlink() {
            Member::Irregular
        } else {
            Member::File
        };
        if let Some(name) = listing.add_member(&file.name().map_err(damaged_zip)?, member)? {
            listing.entries.push(Entry {
                name,
                size: file.size(),
                executable: file.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
                origin: Origin::Zip(shared.clone(), index),
            });
        }
    }
    Ok(listing.sorted())
}

fn list_tar(stream: impl Read, room: &mut Room) -> Result<Listing, Failure> {
    let (stream, allowance) = Metered::new(stream, MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(stream);
    let (mut listing, unpacked, mut offset) = (Listing::default(), Arc::new(nameless_file()?), 0);
    for file in archive.entries().map_err(damaged_tar)? {
        let mut file = file.map_err(damaged_tar)?;
        room.spend(MAX_HEADER_BYTES - allowance.load(Ordering::Relaxed))?;
        room.spend(file.size())?;
        allowance.store(file.size(), Ordering::Relaxed);
        let member = match file.header().entry_type() {
            EntryType::XGlobalHeader => None,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Some(Member::File),
            EntryType::Directory => Some(Member::Folder),
            _ => Some(Member::Irregular),
        };
        let name = match member {
            Some(member) => {
                listing.add_member(&String::from_utf8_lossy(&file.path_bytes()), member)?
            }
            None => None,
        };
        if let Some(name) = name {
            let size = unpack(&mut file, &unpacked)?;
            if size != file.size() {
                return Err(damaged_tar("it is cut short"));
            }
            listing.entries.push(Entry {
                name,
                size,
                executable: file.header().mode().is_ok_and(|mode| mode & 0o100 != 0),
                origin: Origin::Unpacked(unpacked.clone(), offset),
            });
            offset += size;
        } else {
            listing.is_git_export |= file.path_bytes().as_ref() == b"pax_global_header";
            io::copy(&mut file, &mut io::sink()).map_err(damaged_tar)?;
        }
        allowance.store(MAX_HEADER_BYTES, Ordering::Relaxed);
    }
    // The compressor's checksum comes last. Then macOS's tar may add padding, which reads as a stream with a bad header.
    match io::copy(&mut archive.into_inner(), &mut io::sink()) {
        Err(cause) if !cause.to_string().contains("header") => Err(damaged_tar(cause)),
        _ => Ok(listing.sorted()),
    }
}

fn list_lone_file(stream: impl Read, name: &str, room: &mut Room) -> Result<Listing, Failure> {
    let unpacked = nameless_file()?;
    let size = unpack(stream.take(MAX_LONE_FILE_BYTES + 1), &unpacked)?;
    if size > MAX_LONE_FILE_BYTES {
        return Err(too_large(MAX_LONE_FILE_BYTES));
    }
    room.spend(size)?;
    let mut listing = Listing::default();
    if let Some(name) = listing.add_member(name, Member::File)? {
        listing.entries.push(Entry {
            name,
            size,
            executable: false,
            origin: Origin::Unpacked(Arc::new(unpacked), 0),
        });
    }
    Ok(listing)
}

/// An error in reading is the submission's, and one in writing is ours.
fn unpack(from: impl Read, mut to: &File) -> Result<u64, Failure> {
    let mut from = Watched::new(from);
    match io::copy(&mut from, &mut to) {
        Err(cause) if from.failed => Err(damaged_tar(cause)),
        outcome => Ok(outcome.or_fault("cannot unpack an archive")?),
    }
}

fn nameless_file() -> Result<File, Failure> {
    Ok(tempfile::tempfile().or_fault("cannot make a temporary file")?)
}

fn too_large(limit: u64) -> Failure {
    Failure::Refused(format!(
        "The archive unpacks to more than {}B: hand in only your own source files.",
        Size(Some(limit))
    ))
}

pub fn damaged_zip(cause: impl ToString) -> Failure {
    damaged("a zip file", cause)
}

fn damaged_tar(cause: impl ToString) -> Failure {
    damaged("a tar archive", cause)
}

fn damaged(kind: &str, cause: impl ToString) -> Failure {
    let cause = text::brief(cause.to_string(), 200);
    Failure::Refused(format!(
        "The submission cannot be read as {kind} ({cause}): hand in a plain zip with no password."
    ))
}

/// A reader from which only so much may be read.
pub struct Metered<R> {
    reader: R,
    allowance: Arc<AtomicU64>,
}

impl<R> Metered<R> {
    /// Also returns the allowance, which can be changed after a library has taken the reader.
    pub fn new(reader: R, bytes: u64) -> (Self, Arc<AtomicU64>) {
        let allowance = Arc::new(AtomicU64::new(bytes));
        let shared = allowance.clone();
        (Self { reader, allowance }, shared)
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.allowance.load(Ordering::Relaxed);
        let read = (&mut self.reader).take(left).read(buffer)?;
        self.allowance.store(left - read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

impl<R: Seek> Seek for Metered<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.reader.stream_position()
    }
}

/// Remembers whether an error came from reading.
pub struct Watched<R> {
    reader: R,
    pub failed: bool,
}

impl<R> Watched<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            failed: false,
        }
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect_err(|_| self.failed = true)
    }
}
