//! Who may run beside whom. The locks are bytes of one file, so they work between threads and between processes, and
//! end with a process that is killed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, flock};

use super::names;
use crate::model::results::Visibility;
use crate::process::interrupt;
use crate::support::error::{Context, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    /// Runs that overlap may be able to talk, so only those that are equally secret do.
    Shared(Visibility),
    Alone,
}

/// What runs share on this host: the temporary folders, System V keys and the list of processes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    #[default]
    Unknown,
    Nothing,
    /// `runner` removes what a run leaves.
    WhileRunning,
    ForGood,
}

const SHARINGS: [Sharing; 4] = [
    Sharing::Unknown,
    Sharing::Nothing,
    Sharing::WhileRunning,
    Sharing::ForGood,
];

// The bytes that are locked. Each room has one for those inside, and one for those who have waited for it.
const ALONE: i64 = 4;
const ROOMS: i64 = 5;
const WAITING: i64 = ROOMS;
const DOOR: i64 = 2 * ROOMS;

/// The file starts with these numbers, and goes on with the names that the shared folders first held.
#[derive(Clone, Copy)]
enum Field {
    Turns,
    Shortages,
    Sharing,
}

const HEADER: usize = 3 * 8;

pub struct Seat {
    file: File,
    turn: u64,
    shortages: u64,
    found_company: bool,
}

fn range(kind: i32, start: i64, length: i64) -> flock {
    flock {
        l_type: kind as i16,
        l_whence: SEEK_SET as i16,
        l_start: start,
        l_len: length,
        l_pid: 0,
    }
}

impl Seat {
    fn open(path: &Path) -> Result<Self> {
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path);
        let file = file.or_fault(format_args!("cannot open {}", path.display()))?;
        Ok(Self {
            file,
            turn: 0,
            shortages: 0,
            found_company: false,
        })
    }

    /// On a file system without locks, nobody waits.
    fn lock(&self, kind: i32, start: i64, length: i64) {
        while fcntl(
            &self.file,
            FcntlArg::F_OFD_SETLKW(&range(kind, start, length)),
        ) == Err(Errno::EINTR)
        {}
    }

    fn is_held(&self, start: i64, length: i64) -> bool {
        let mut asked = range(F_WRLCK, start, length);
        length > 0
            && fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut asked)).is_ok()
            && i32::from(asked.l_type) != F_UNLCK
    }

    fn header(&self) -> [u64; 3] {
        let mut bytes = [[0; 8]; 3];
        _ = self.file.read_at(bytes.as_flattened_mut(), 0);
        bytes.map(u64::from_le_bytes)
    }

    /// A failure to write, as on a full disk, shows soon enough elsewhere.
    fn set(&self, field: Field, value: u64) {
        _ = self
            .file
            .write_all_at(&value.to_le_bytes(), field as u64 * 8);
    }

    /// Waits until `room` can be entered. Also tells and learns what the host shares.
    pub fn take(path: &Path, room: Room, known: Sharing) -> Result<(Self, Sharing)> {
        let (mut seat, mut has_waited) = (Self::open(path)?, false);
        let began = Instant::now();
        let own = match room {
            Room::Shared(visibility) => visibility as i64,
            Room::Alone => ALONE,
        };
        loop {
            seat.lock(F_WRLCK, DOOR, 1);
            let [turns, shortages, told] = seat.header();
            let sharing = known.max(SHARINGS.get(told as usize).copied().unwrap_or_default());
            let has_rival = |first: i64| match room {
                Room::Alone => seat.is_held(first, ROOMS),
                _ if sharing == Sharing::Nothing => seat.is_held(first + ALONE, 1),
                _ => seat.is_held(first, own) || seat.is_held(first + own + 1, ROOMS - own - 1),
            };
            if has_rival(0) {
                has_waited = true;
                seat.lock(F_RDLCK, WAITING + own, 1);
            } else if has_waited || !has_rival(WAITING) {
                if turns == 0 {
                    let names: Vec<_> = names::present()
                        .into_iter()
                        .map(PathBuf::into_os_string)
                        .collect();
                    _ = seat
                        .file
                        .write_all_at(names.join("\0".as_ref()).as_bytes(), HEADER as u64);
                }
                if sharing as u64 != told {
                    seat.set(Field::Sharing, sharing as u64);
                }
                seat.set(Field::Turns, turns + 1);
                (seat.turn, seat.shortages, seat.found_company) =
                    (turns + 1, shortages, seat.is_held(0, ROOMS));
                seat.lock(F_RDLCK, own, 1);
                seat.lock(F_UNLCK, WAITING, ROOMS + 1);
                return Ok((seat, sharing));
            }
            seat.lock(F_UNLCK, DOOR, 1);
            // A long wait must not use up a small CPU quota.
            interrupt::sleep(
                (began.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(25)),
            )?;
        }
    }

    /// Whether another turn has overlapped this one, and whether a shortage was announced during it.
    pub fn news(&self) -> (bool, bool) {
        let [turns, shortages, _] = self.header();
        (
            self.found_company || turns != self.turn,
            shortages != self.shortages,
        )
    }

    pub fn first_names(&self) -> BTreeSet<PathBuf> {
        let size = self.file.metadata().map_or(0, |file| file.len() as usize);
        let mut bytes = vec![0; size.saturating_sub(HEADER)];
        _ = self.file.read_exact_at(&mut bytes, HEADER as u64);
        bytes
            .split(|byte| *byte == 0)
            .map(|name| OsStr::from_bytes(name).into())
            .collect()
    }

    /// Whether nobody else is running. Nobody enters or leaves from now until this is dropped.
    pub fn is_last(&self) -> bool {
        self.lock(F_WRLCK, DOOR, 1);
        !self.is_held(0, ROOMS)
    }
}

impl Drop for Seat {
    /// Closing the file is not enough while a child that another thread is starting still shares it.
    fn drop(&mut self) {
        self.lock(F_UNLCK, 0, DOOR + 1);
    }
}

pub fn announce_shortage(path: &Path) {
    if let Ok(seat) = Seat::open(path) {
        seat.lock(F_WRLCK, DOOR, 1);
        seat.set(
            Field::Shortages,
            seat.header()[Field::Shortages as usize] + 1,
        );
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::process::queue;

    #[test]
    fn only_equally_secret_runs_overlap_and_everyone_gets_a_turn() {
        let (file, inside) = (
            tempfile::NamedTempFile::new().unwrap(),
            Mutex::new(Vec::new()),
        );
        let rooms = [
            Room::Shared(Visibility::Visible),
            Room::Shared(Visibility::Hidden),
            Room::Alone,
        ];
        queue::map((0..120).map(|n| rooms[n * n % 7 % 3]), 6, |room| {
            let _seat = Seat::take(file.path(), room, Sharing::WhileRunning).unwrap();
            let mut others = inside.lock().unwrap();
            assert!(
                others
                    .iter()
                    .all(|other| *other == room && room != Room::Alone)
            );
            others.push(room);
            drop(others);
            std::thread::sleep(Duration::from_millis(1));
            inside.lock().unwrap().pop();
        });
    }

    #[test]
    fn a_turn_knows_whether_it_had_company() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let take = |visibility| {
            Seat::take(file.path(), Room::Shared(visibility), Sharing::Nothing)
                .unwrap()
                .0
        };
        let first = take(Visibility::Visible);
        assert_eq!(first.news(), (false, false));
        assert_eq!(take(Visibility::Hidden).news(), (true, false));
        announce_shortage(file.path());
        assert_eq!(first.news(), (true, true));
    }
}
