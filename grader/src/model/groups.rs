//! How tests depend on each other: the group that each is in, and what `needs` names.

use std::collections::HashMap;

use super::assignment::Part;
use super::test::Test;

/// The tests that one table of the file makes. Their memory checks are a group of their own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Group {
    /// Where the table starts in the file.
    pub position: usize,
    pub name: String,
}

/// Something of a part that can pass, by its numbers.
#[derive(Clone, Copy, Debug)]
pub enum Member {
    Build,
    Source(usize),
    Test {
        job: usize,
        step: usize,
        test: usize,
    },
}

/// What the `needs` of a part's tests come to. While it is empty, as in `grader record`, no test waits for another.
#[derive(Debug, Default)]
pub struct Needs {
    /// What each name that is needed stands for.
    pub members: HashMap<String, Vec<Member>>,
    /// For each job, a number that is higher than those of the jobs that it needs.
    pub stages: Vec<usize>,
}

impl Member {
    pub fn job(self) -> Option<usize> {
        match self {
            Self::Test { job, .. } => Some(job),
            Self::Build | Self::Source(_) => None,
        }
    }
}

impl Needs {
    pub fn members_of(&self, name: &str) -> &[Member] {
        self.members.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn stage(&self, job: usize) -> usize {
        self.stages.get(job).copied().unwrap_or_default()
    }
}

impl Part {
    /// Whether the result of another test may rest on that of `test`.
    pub fn relies_on(&self, test: &Test) -> bool {
        test.all_or_nothing
            || test
                .names()
                .any(|name| self.needs.members.contains_key(name))
    }
}

impl Test {
    /// What `needs` can call it: its own name, and its group's.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let of_group = (self.group.name != self.name).then_some(self.group.name.as_str());
        [self.name.as_str()].into_iter().chain(of_group)
    }
}
