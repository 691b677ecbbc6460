//! What a root caller changes on the host so that another uid can work there, and changes back afterwards.

mod acl;
mod ledger;
mod leftovers;
mod lending;
mod permissions;

use self::ledger::Ledger;
use self::leftovers::Leftovers;
use self::lending::Loan;
use self::permissions::Permissions;
use crate::failure::{Failure, Result, Step};
use crate::host::account::Kind;
use crate::node::Node;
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

pub struct Borrowed<'a> {
    situation: &'a Situation<'a>,
    ledger: Ledger,
    permissions: Permissions<'a>,
    loans: Vec<Loan<'a>>,
    leftovers: Option<Leftovers>,
}

impl<'a> Borrowed<'a> {
    /// Takes all that the plan needs, or nothing.
    pub fn take(situation: &'a Situation, plan: &'a Plan) -> Result<Self, Hindrance> {
        let ledger = Ledger::open()
            .step("lock /dev/runner.lock or /run/runner.lock, one of which root must be able to create")?;
        let permissions = Permissions::new(&situation.identity);
        let mut borrowed = Self { situation, ledger, permissions, loans: Vec::new(), leftovers: None };
        if let Err(hindrance) = borrowed.take_each(plan) {
            borrowed.give_back()?;
            return Err(hindrance);
        }
        borrowed.ledger.end_turn();
        Ok(borrowed)
    }

    fn take_each(&mut self, plan: &'a Plan) -> Result<(), Hindrance> {
        let Situation { identity, host, request, .. } = self.situation;
        if !self.ledger.claim(identity.uid, identity.kind == Kind::Random || plan.files.needs_uid_alone) {
            return Err(Hindrance::AnotherRun);
        }
        let leftovers = Leftovers::watch(&plan.files.swept, identity, !host.namespaces || request.mpi);
        for edit in &plan.files.edits {
            self.permissions.apply(edit, &self.ledger)?;
        }
        for path in &plan.files.lent {
            let mut loan = Loan::new(path, identity)?;
            if loan.top().owner().0 == identity.uid && self.ledger.another_run_has(identity.uid) && !request.mpi {
                return Err(Hindrance::AnotherRun);
            }
            let lent = loan.lend(&self.ledger);
            self.loans.push(loan);
            lent?;
        }
        self.leftovers = Some(leftovers);
        Ok(())
    }

    /// To be called once the command's last process has ended.
    pub fn give_back(mut self) -> Result<()> {
        let mut outcome = self.ledger.take_turn().step("wait for other runs");
        // What a named user has in /tmp may be another run's.
        if let Some(leftovers) = self.leftovers.filter(|_| !self.ledger.another_run_has(self.situation.identity.uid)) {
            leftovers.remove(&self.loans.iter().map(Loan::top).map(Node::id).collect::<Vec<_>>());
        }
        for loan in &self.loans {
            outcome = outcome.and(loan.hand_back(&self.ledger));
        }
        self.permissions.take_back(&self.ledger);
        let identity = &self.situation.identity;
        self.ledger.close((identity.kind == Kind::Random).then_some(identity.uid));
        outcome
    }
}
