//! What a root caller changes on the host so that another uid can work there, and changes back afterwards.

mod acl;
mod debts;
mod journal;
mod ledger;
mod leftovers;
mod lending;
mod permissions;
mod recovery;
mod troubles;

use nix::unistd::Uid;

use self::debts::Debts;
use self::journal::{Borrower, Journal};
use self::ledger::Ledger;
use self::lending::Loan;
use self::permissions::Editor;
use crate::failure::{Failure, Result, Step};
use crate::host::account::Kind;
use crate::plan::{Plan, Situation};

/// Why something could not be borrowed.
pub enum Hindrance {
    /// It can be once an overlapping run has ended.
    AnotherRun,
    Failure(Failure),
}

impl From<Failure> for Hindrance {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

pub struct Borrowed {
    ledger: Ledger,
    journal: Journal,
    debts: Debts,
}

/// Clears up after the runs that were killed, and returns what staff should know of that.
pub fn recover() -> Vec<String> {
    let Ok(ledger) = Ledger::open() else {
        return Vec::new();
    };
    let warnings = recovery::settle_abandoned(&ledger);
    ledger.close();
    warnings
}

impl Borrowed {
    /// Takes all that the plan needs, or nothing.
    pub fn take(
        situation: &Situation,
        plan: &Plan,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Hindrance> {
        let Situation { identity, host, .. } = situation;
        let ledger = Ledger::open().step(
            "lock /dev/runner.lock or /run/runner.lock, one of which root must be able to create",
        )?;
        // First, or this run would take a dead run's uid for the true owner.
        warnings.extend(recovery::settle_abandoned(&ledger));
        if !ledger.claim(
            identity.uid,
            identity.kind == Kind::Random || plan.files.needs_uid_alone,
        ) {
            return Err(Hindrance::AnotherRun);
        }
        let borrower = Borrower {
            uid: identity.uid.as_raw(),
            gid: identity.gid.as_raw(),
            kind: identity.kind,
            scratch: (!host.namespaces).then(|| plan.scratch.clone().into()),
            swept: plan.files.swept.iter().map(Into::into).collect(),
            shares_ipc: !situation.has_own_ipc(),
        };
        let journal = Journal::begin(&ledger, situation.random, &borrower).step(format_args!(
            "write down what it borrows, in {}",
            ledger.journals().display()
        ))?;
        let mut borrowed = Self {
            ledger,
            journal,
            debts: Debts::new(borrower),
        };
        if let Err(hindrance) = borrowed.take_each(situation, plan) {
            warnings.extend(borrowed.give_back());
            return Err(hindrance);
        }
        borrowed.ledger.end_turn();
        Ok(borrowed)
    }

    fn take_each(&mut self, situation: &Situation, plan: &Plan) -> Result<(), Hindrance> {
        let (
            Situation {
                identity, request, ..
            },
            Self {
                ledger,
                journal,
                debts,
            },
        ) = (situation, self);
        let mut editor = Editor {
            identity,
            ledger,
            journal,
            changes: &mut debts.changes,
        };
        plan.files
            .edits
            .iter()
            .try_for_each(|edit| editor.apply(edit))?;
        for path in &plan.files.lent {
            let mut loan = Loan::new(path)?;
            if Uid::from_raw(loan.terms.owner.0) == identity.uid
                && ledger.another_run_has(identity.uid)
                && !request.mpi
            {
                return Err(Hindrance::AnotherRun);
            }
            let lent = loan.lend(identity, ledger, journal);
            debts.loans.push(loan);
            lent?;
        }
        debts.may_have_leftovers = true;
        Ok(())
    }

    /// To be called once the command's last process has ended. Returns what could not be put right.
    pub fn give_back(self) -> Vec<String> {
        let turn = self.ledger.take_turn().step("wait for other runs");
        let mut warnings = self.debts.settle(&self.ledger);
        warnings.extend(turn.err().map(|Failure(message)| message));
        self.journal.discard();
        self.ledger.close();
        warnings
    }
}
