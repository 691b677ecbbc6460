//! The runs that go on at the same time, in one process or in the workers of a class, and what they do to each other.
//!
//! Work that may have been disturbed is done again alone, and that counts. Without evidence, nothing is repeated.

mod names;
mod rooms;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use runner::{Layer, Report, Request, Status};

use self::names::Names;
pub use self::rooms::Room;
use self::rooms::{Seat, Sharing};
use super::interrupt;
use super::machine::{self, Disk};
use crate::support::error::{Error, Result};

/// A submission that holds this much may be the reason why a disk is full.
pub const MUCH_DISK: u64 = 8 << 20;

/// What one piece of work has shown.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    pub has_failed: bool,
    pub has_fault: bool,
    /// It may use System V objects, whose keys nothing can watch.
    pub uses_keys: bool,
    pub holds_much_disk: bool,
    /// A run took longer than its timeout, and was let off because it had waited.
    needed_credit: bool,
    /// A run got almost no CPU time, or the machine had little left at its end.
    was_deprived: bool,
    took_much_memory: bool,
}

impl Signs {
    pub const FAULT: Self = Self {
        has_failed: false,
        has_fault: true,
        uses_keys: false,
        holds_much_disk: false,
        needed_credit: false,
        was_deprived: false,
        took_much_memory: false,
    };

    pub fn add(&mut self, other: Self) {
        self.needed_credit |= other.needed_credit;
        self.was_deprived |= other.was_deprived;
        self.took_much_memory |= other.took_much_memory;
    }
}

enum Evidence {
    Certain,
    /// These names were in use. That matters only if the work uses one of them too.
    Names(BTreeSet<PathBuf>),
}

pub struct Company {
    /// Holds the locks. All members name the same file.
    file: PathBuf,
    /// Its members grade different students.
    pub is_class: bool,
    /// Some test is not visible, so nothing may be left where a later run could read it.
    has_secrets: bool,
    names: Names,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sharing: Sharing,
    lost: Duration,
    warnings: Vec<String>,
}

/// The right to run, until it is dropped.
pub struct Turn<'a> {
    company: &'a Company,
    seat: Seat,
    refusals: u64,
    /// Of the events in shared folders, the first that is this turn's.
    first_event: u64,
    was_disk_full: bool,
}

impl Company {
    /// `file` is in a private folder, on the disk that the work is done on.
    pub fn new(file: PathBuf, is_class: bool, has_secrets: bool) -> Self {
        Self {
            file,
            is_class,
            has_secrets,
            names: Names::default(),
            state: Mutex::default(),
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no worker panicked")
    }

    /// The time that has gone on waiting for others, and on work that was done again.
    pub fn lost_time(&self) -> Duration {
        self.state().lost
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.state().warnings)
    }

    /// Whether each run is known to have temporary folders and a network of its own.
    pub fn keeps_runs_apart(&self) -> bool {
        self.state().sharing == Sharing::Nothing
    }

    /// To be called as soon as a run has ended, while its files are still there.
    pub fn observe(&self, request: &Request, report: &Report) -> Signs {
        let has = |layer| report.isolation.files.contains(&layer);
        let waited = report.waited_ms.unwrap_or_default();
        let mut state = self.state();
        state.lost += Duration::from_secs_f64(waited / 1e3);
        state.sharing = match (has(Layer::Mounts), has(Layer::Uid)) {
            _ if report.isolation.files.is_empty() => state.sharing,
            (true, _) => Sharing::Nothing,
            (false, true) => Sharing::WhileRunning,
            (false, false) => Sharing::ForGood,
        };
        drop(state);
        let limit = request
            .fair_timeout
            .and_then(|time| time.0)
            .map_or(f64::MAX, |time| time.as_secs_f64() * 1e3);
        let took_much_memory = machine::memory_limit()
            .0
            .is_some_and(|all| report.peak_memory_bytes > all / 2);
        let is_plainly_harmless =
            report.exit_code == Some(0) && report.wall_ms < 20.0 && report.stderr.0.is_empty();
        let is_short =
            !is_plainly_harmless && request.workdir.as_deref().is_some_and(machine::is_short);
        if is_short || took_much_memory {
            rooms::announce_shortage(&self.file);
        }
        Signs {
            needed_credit: report.wall_ms > limit && report.status != Status::Timeout,
            was_deprived: is_short || waited > limit * 10.0,
            took_much_memory,
            ..Signs::default()
        }
    }

    pub fn enter(&self, room: Room) -> Result<Turn<'_>> {
        let (began, known) = (Instant::now(), self.state().sharing);
        let (seat, sharing) = Seat::take(&self.file, room, known)?;
        let mut state = self.state();
        state.lost += began.elapsed();
        state.sharing = state.sharing.max(sharing);
        drop(state);
        Ok(Turn {
            company: self,
            seat,
            refusals: machine::refusals(),
            first_event: if sharing == Sharing::Nothing {
                0
            } else {
                self.names.next_event()
            },
            was_disk_full: self
                .file
                .parent()
                .and_then(Disk::of)
                .is_some_and(|disk| disk.is_full()),
        })
    }

    /// A turn in which no other run goes on, and nothing of an earlier one is left.
    pub fn enter_alone(&self) -> Result<Turn<'_>> {
        let mut turn = self.enter(Room::Alone)?;
        turn.clear_leftovers();
        turn.first_event = self.names.next_event();
        Ok(turn)
    }

    /// Does `work`, and if it `may_repeat` and there is evidence that it was disturbed, does it again alone.
    pub fn fairly<T>(
        &self,
        room: Room,
        may_repeat: bool,
        mut work: impl FnMut() -> (T, Signs),
    ) -> Result<T> {
        let turn = self.enter(room)?;
        let (began, lost_before) = (Instant::now(), self.lost_time());
        let (first, signs) = work();
        let Some(evidence) = (may_repeat && !interrupt::requested())
            .then(|| turn.evidence(signs))
            .flatten()
        else {
            return Ok(first);
        };
        drop(turn);
        self.state().lost = lost_before + began.elapsed();

        let turn = self.enter_alone()?;
        let (second, signs) = work();
        if turn.was_disk_full && signs.has_failed && !signs.holds_much_disk {
            let place = self
                .file
                .parent()
                .and_then(Path::parent)
                .unwrap_or(&self.file)
                .display();
            return Err(Error::Fault(format!(
                "the disk of {place} is full: make room, or work on another"
            )));
        }
        Ok(match evidence {
            Evidence::Names(names)
                if names.is_disjoint(&self.names.touched_since(turn.first_event)) =>
            {
                first
            }
            _ => second,
        })
    }
}

impl Turn<'_> {
    fn evidence(&self, signs: Signs) -> Option<Evidence> {
        let (company, (had_company, heard_of_shortage)) = (self.company, self.seat.news());
        if signs.has_fault {
            return had_company.then_some(Evidence::Certain);
        } else if !signs.has_failed {
            // Outside a class, it may have waited for its own other tests.
            return (had_company && signs.needed_credit && !company.is_class)
                .then_some(Evidence::Certain);
        }
        let shares = !company.keeps_runs_apart();
        let was_refused =
            machine::refusals() != self.refusals && (had_company || !signs.took_much_memory);
        if was_refused
            || self.was_disk_full && !signs.holds_much_disk
            || had_company && (signs.was_deprived || heard_of_shortage || shares && signs.uses_keys)
        {
            return Some(Evidence::Certain);
        } else if !shares {
            return None;
        }
        let (touched, present) = (
            company.names.touched_since(self.first_event),
            self.new_names(),
        );
        let names = if had_company {
            &touched | &present
        } else {
            &present - &touched
        };
        (!names.is_empty()).then_some(Evidence::Names(names))
    }

    /// What is in the shared folders, and was not before the first turn.
    fn new_names(&self) -> BTreeSet<PathBuf> {
        &names::present() - &self.seat.first_names()
    }

    fn clear_leftovers(&self) {
        if self.company.state().sharing == Sharing::ForGood {
            let warning = names::move_away(self.new_names());
            self.company.state().warnings.extend(warning);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let sharing = self.company.state().sharing;
        if self.company.has_secrets && sharing == Sharing::ForGood && self.seat.is_last() {
            self.clear_leftovers();
        }
    }
}
