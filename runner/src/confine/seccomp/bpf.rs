//! Compiles a table of rules to classic BPF: a binary search on the call's number, then tests of its arguments.

use std::collections::BTreeMap;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};
use nix::errno::Errno;

/// Offsets in `seccomp_data`. An argument's low half comes first, and is all that the tested calls use.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    Allow,
    Fail(Errno),
    /// Hand the call to the supervisor.
    Ask,
    /// Looks up the argument's bits that are in `mask`.
    Match {
        argument: u32,
        mask: u32,
        cases: Vec<(u32, Rule)>,
        otherwise: Box<Rule>,
    },
}

/// The rules of one ABI. Calls that have none are allowed, up to `last_known`.
pub struct Table<'a> {
    pub architecture: u32,
    pub rules: BTreeMap<u32, &'a Rule>,
    pub last_known: u32,
}

const UNKNOWN: &Rule = &Rule::Fail(Errno::ENOSYS);

/// Written from its end, so that each jump's target is known. A position counts from the end too.
#[derive(Default)]
struct Program<'a> {
    reversed: Vec<sock_filter>,
    written: Vec<(&'a Rule, usize)>,
}

pub fn compile(tables: &[Table]) -> Vec<sock_filter> {
    let mut program = Program::default();
    let mut next = program.rule(UNKNOWN);
    for table in tables.iter().rev() {
        let mut ranges = BTreeMap::from([(0, &Rule::Allow)]);
        for (&number, &rule) in &table.rules {
            ranges.extend([(number, rule), (number + 1, &Rule::Allow)]);
        }
        // x32 calls have a high bit set, so they end up here too.
        ranges.insert(table.last_known + 1, UNKNOWN);
        let mut ranges: Vec<(u32, &Rule)> = ranges.into_iter().collect();
        ranges.dedup_by_key(|(_, rule)| *rule);
        let search = program.search(&ranges);
        let start = program.before(search, BPF_LD | BPF_W | BPF_ABS, NUMBER);
        next = program.jump(BPF_JEQ, table.architecture, start, next);
    }
    program.before(next, BPF_LD | BPF_W | BPF_ABS, ARCHITECTURE);
    program.reversed.into_iter().rev().collect()
}

impl<'a> Program<'a> {
    fn push(&mut self, code: u32, k: u32, jt: u8, jf: u8) -> usize {
        self.reversed.push(sock_filter {
            code: code as u16,
            jt,
            jf,
            k,
        });
        self.reversed.len()
    }

    /// A position that does what `target` does, and is at most `reach` instructions away.
    fn near(&mut self, target: usize, reach: usize) -> usize {
        match self.reversed.len() - target {
            distance if distance <= reach => target,
            distance => self.push(BPF_JMP | BPF_JA, distance as u32, 0, 0),
        }
    }

    fn before(&mut self, next: usize, code: u32, k: u32) -> usize {
        self.near(next, 0);
        self.push(code, k, 0, 0)
    }

    fn jump(&mut self, test: u32, k: u32, yes: usize, no: usize) -> usize {
        let (yes, no) = (self.near(yes, 254), self.near(no, 254));
        let here = self.reversed.len();
        self.push(
            BPF_JMP | test | BPF_K,
            k,
            (here - yes) as u8,
            (here - no) as u8,
        )
    }

    /// Each range starts at its number, and ends where the next starts.
    fn search(&mut self, ranges: &[(u32, &'a Rule)]) -> usize {
        if let [(_, rule)] = ranges {
            return self.rule(rule);
        }
        let (low, high) = ranges.split_at(ranges.len() / 2);
        let (yes, no) = (self.search(high), self.search(low));
        self.jump(BPF_JGE, high[0].0, yes, no)
    }

    fn rule(&mut self, rule: &'a Rule) -> usize {
        if let Some((_, position)) = self.written.iter().find(|(written, _)| *written == rule) {
            return *position;
        }
        let position = match rule {
            Rule::Allow => self.push(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
            Rule::Fail(errno) => self.push(
                BPF_RET | BPF_K,
                libc::SECCOMP_RET_ERRNO | *errno as u32,
                0,
                0,
            ),
            Rule::Ask => self.push(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
            Rule::Match {
                argument,
                mask,
                cases,
                otherwise,
            } => {
                let mut next = self.rule(otherwise);
                for (value, rule) in cases.iter().rev() {
                    let yes = self.rule(rule);
                    next = self.jump(BPF_JEQ, *value, yes, next);
                }
                if *mask != u32::MAX {
                    next = self.before(next, BPF_ALU | BPF_AND | BPF_K, *mask);
                }
                self.before(next, BPF_LD | BPF_W | BPF_ABS, ARGUMENTS + 8 * argument)
            }
        };
        self.written.push((rule, position));
        position
    }
}
