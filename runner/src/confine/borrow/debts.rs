//! All that one run has to put back. The run itself settles this, or else a later one that reads its journal.

use nix::unistd::Uid;

use super::journal::{Borrower, Place};
use super::ledger::Ledger;
use super::leftovers;
use super::lending::Loan;
use super::permissions::{self, Change};
use super::troubles::Troubles;
use crate::host::account::Kind;
use crate::objects::Maker;

pub struct Debts {
    pub borrower: Borrower,
    pub changes: Vec<(Place, Change)>,
    pub loans: Vec<Loan>,
    /// The command may have started.
    pub may_have_leftovers: bool,
    objects: Option<Maker>,
}

impl Debts {
    pub fn new(borrower: Borrower) -> Self {
        let objects = borrower
            .shares_ipc
            .then(|| Maker::new(Uid::from_raw(borrower.uid), borrower.kind));
        Self {
            borrower,
            changes: Vec::new(),
            loans: Vec::new(),
            may_have_leftovers: false,
            objects,
        }
    }

    /// Returns what could not be put right.
    pub fn settle(self, ledger: &Ledger) -> Vec<String> {
        let (uid, mut troubles) = (Uid::from_raw(self.borrower.uid), Troubles::default());
        // Another run under the same named user may have made any of its objects.
        if self.may_have_leftovers && !ledger.another_run_has(uid) {
            let lent: Vec<_> = self.loans.iter().map(|loan| loan.terms.place.id).collect();
            leftovers::sweep(&self.borrower.swept, uid, &lent);
            self.objects.iter().for_each(Maker::remove_all);
        }
        for loan in &self.loans {
            loan.hand_back(&self.borrower, ledger, &mut troubles);
        }
        for (place, change) in self.changes.iter().rev() {
            permissions::undo(place, change, uid, ledger, &mut troubles);
        }
        if self.borrower.kind == Kind::Random {
            ledger.note_ended(uid);
        }
        troubles.into_warnings()
    }
}
