//! How root's overlapping runs know of each other: locks on the bytes of one file.
//!
//! The kernel drops a process's locks when it dies, so nothing here can go stale. The file is root's alone,
//! because a command could hold a lock on any directory that it can read. The last run out removes it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};
use nix::unistd::Uid;

use crate::node::NodeId;

/// `/dev` is in memory and writable even in a container with a read-only root.
const PLACES: [&str; 2] = ["/dev/runner.lock", "/run/runner.lock"];
/// Byte 0 is held while a run changes owners or permissions. A uid's byte follows; a file's eight come last.
const TURN: i64 = 0;
const FIRST_UID: i64 = 1;
const FIRST_FILE: i64 = 1 << 40;
/// The file's content is a table of the random uids whose runs have ended. A newer one overwrites an older.
const SLOTS: u32 = 1 << 16;

pub struct Ledger {
    file: File,
    path: &'static str,
}

fn range(kind: i32, start: i64, length: i64) -> libc::flock {
    libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: start,
        l_len: length,
        l_pid: 0,
    }
}

fn first_byte(id: NodeId) -> i64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    FIRST_FILE + (hasher.finish() >> 6 << 3) as i64
}

fn slot(id: u32) -> u64 {
    u64::from(id % SLOTS) * 4
}

impl Ledger {
    /// Opens the ledger, and takes a turn.
    pub fn open() -> io::Result<Self> {
        let open = |path| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .mode(0o600)
                .custom_flags(libc::O_NOFOLLOW)
                .open(path)
                .map(|file| Self { file, path })
        };
        loop {
            let ledger = open(PLACES[0]).or_else(|_| open(PLACES[1]))?;
            ledger.take_turn()?;
            if ledger.file.metadata()?.nlink() > 0 {
                return Ok(ledger);
            }
        }
    }

    pub fn take_turn(&self) -> nix::Result<()> {
        fcntl(
            &self.file,
            FcntlArg::F_SETLKW(&range(libc::F_WRLCK, TURN, 1)),
        )
        .map(drop)
    }

    pub fn end_turn(&self) {
        self.set(libc::F_UNLCK, TURN, 1);
    }

    /// The directory of the runs' journals.
    pub fn journals(&self) -> PathBuf {
        Path::new(self.path).with_extension("borrowed")
    }

    /// Lets the runs that go on clear up what the run with this random uid missed.
    pub fn note_ended(&self, uid: Uid) {
        if self.is_shared() {
            let _ = self
                .file
                .write_all_at(&uid.as_raw().to_ne_bytes(), slot(uid.as_raw()));
        }
    }

    /// Ends this run's turn and all that it holds.
    pub fn close(self) {
        if !self.is_shared() {
            let _ = fs::remove_file(self.path);
        }
    }

    fn is_shared(&self) -> bool {
        self.held_by_others(FIRST_UID, 0).is_some()
    }

    pub fn any_run_has_ended(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Whether `id` was the random uid and gid of a run that ended while others went on.
    pub fn has_ended(&self, id: u32) -> bool {
        let mut stored = [0; 4];
        let is_listed =
            self.file.read_exact_at(&mut stored, slot(id)).is_ok() && stored == id.to_ne_bytes();
        is_listed && id != 0 && !self.another_run_has(Uid::from_raw(id))
    }

    fn set(&self, kind: i32, start: i64, length: i64) -> bool {
        fcntl(&self.file, FcntlArg::F_SETLK(&range(kind, start, length))).is_ok()
    }

    fn held_by_others(&self, start: i64, length: i64) -> Option<i64> {
        let mut lock = range(libc::F_WRLCK, start, length);
        fcntl(&self.file, FcntlArg::F_GETLK(&mut lock)).ok()?;
        (lock.l_type != libc::F_UNLCK as i16).then_some(lock.l_start)
    }

    /// False while another run has the uid alone, or has it at all if this one wants it `alone`.
    pub fn claim(&self, uid: Uid, alone: bool) -> bool {
        self.set(
            if alone { libc::F_WRLCK } else { libc::F_RDLCK },
            FIRST_UID + i64::from(uid.as_raw()),
            1,
        )
    }

    pub fn another_run_has(&self, uid: Uid) -> bool {
        !uid.is_root()
            && self
                .held_by_others(FIRST_UID + i64::from(uid.as_raw()), 1)
                .is_some()
    }

    /// If another run relies on a file's mode, what the bits for others were before any run changed them.
    pub fn original_bits(&self, id: NodeId) -> Option<u32> {
        self.held_by_others(first_byte(id), 8)
            .map(|byte| (byte - first_byte(id)) as u32 & 7)
    }

    /// Which of a file's eight bytes is locked records the bits.
    pub fn rely_on_mode(&self, id: NodeId, original_bits: u32) {
        self.set(libc::F_RDLCK, first_byte(id) + i64::from(original_bits), 1);
    }
}
