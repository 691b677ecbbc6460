//! Clears up after a run whose own processes were both killed.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Gid, Pid, Uid, getresuid};

use super::debts::Debts;
use super::journal::{Borrower, Entry, Journal};
use super::ledger::Ledger;
use super::lending::Loan;
use crate::confine::{identity, scratch};
use crate::host::account::{self, Identity, Kind};
use crate::node::Node;
use crate::{procfs, sys};

/// Returns what staff should know.
pub fn settle_abandoned(ledger: &Ledger) -> Vec<String> {
    let mut warnings = Vec::new();
    for journal in Journal::abandoned(ledger) {
        if let Some(debts) = read(&journal) {
            let borrower = &debts.borrower;
            let uid = Uid::from_raw(borrower.uid);
            let lent: Vec<_> = debts
                .loans
                .iter()
                .map(|loan| loan.terms.place.path().to_string_lossy())
                .collect();
            let place = if lent.is_empty() {
                String::new()
            } else {
                format!(" in {}", lent.join(" and "))
            };
            warnings.push(format!("An earlier run{place} was killed before it had cleaned up. runner has now put back what it could of the owners and permissions that it had changed."));
            if borrower.kind == Kind::Random
                && !ledger.another_run_has(uid)
                && !end_survivors(borrower)
            {
                warnings.push(format!(
                    "A process of that run, with the uid {uid}, could not be ended."
                ));
            }
            let is_its_own =
                |path: &&Path| Node::open_exactly(path).is_ok_and(|node| node.owner().0 == uid);
            if let Some(path) = borrower.scratch.as_ref().map(Path::new).filter(is_its_own) {
                warnings.extend(scratch::remove(path).err().map(|failure| failure.0));
            }
            warnings.extend(debts.settle(ledger));
        }
        journal.discard();
    }
    warnings
}

fn read(journal: &Journal) -> Option<Debts> {
    let mut entries = journal.entries();
    let Entry::Run(borrower) = entries.next()? else {
        return None;
    };
    let mut debts = Debts::new(borrower);
    debts.may_have_leftovers = true;
    for entry in entries {
        match entry {
            Entry::Run(_) => break,
            Entry::Change(place, change) => debts.changes.push((place, change)),
            Entry::Loan(terms) => debts.loans.push(Loan::recall(terms)),
            Entry::Exception(id, exception) => {
                _ = debts.loans.last_mut()?.exceptions.insert(id, exception)
            }
            Entry::Guest => debts.loans.last_mut()?.is_guest = true,
        }
    }
    Some(debts)
}

/// Returns whether none is left. A search of `/proc` would miss a process that keeps forking, so the signal is sent by
/// a helper that has become the random uid, and that can therefore reach its processes and no others.
fn end_survivors(borrower: &Borrower) -> bool {
    let (uid, gid) = (Uid::from_raw(borrower.uid), Gid::from_raw(borrower.gid));
    let identity = Identity {
        kind: Kind::Random,
        uid,
        gid,
        name: String::new(),
        has_account: false,
    };
    let strike = || {
        let is_only_that_uid =
            || getresuid().is_ok_and(|ids| [ids.real, ids.effective, ids.saved] == [uid; 3]);
        if !account::is_throwaway(uid)
            || identity::assume(&identity).is_err()
            || !is_only_that_uid()
        {
            return 1;
        }
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        0
    };
    let is_survivor = |process: procfs::Process| {
        (process.state != 'Z' || process.threads > 1)
            && procfs::status_number(process.pid, "Uid:") == Some(uid.as_raw())
    };
    // A survivor can stop or kill the helper, so that is never waited for without end.
    (0..13)
        .map(|round| Duration::from_millis(1 << round))
        .any(|patience| {
            let Ok(helper) = sys::process::spawn(strike) else {
                return false;
            };
            sleep(patience);
            let _ = kill(helper, Signal::SIGKILL);
            let has_struck = sys::process::reap(Some(helper), true)
                .ok()
                .flatten()
                .is_some_and(|it| it.status.success());
            has_struck && !procfs::all_processes().any(is_survivor)
        })
}
