//! Results whose jobs the broker may hand out again.
//!
//! RabbitMQ takes back a job that is not acknowledged in time. Graded anew, it would be too late again, without end.

use std::collections::VecDeque;

use sha2::{Digest, Sha256};

/// Each may have 1.4 MB.
const MOST: usize = 16;

/// Tells jobs apart by all of their message, since a sender may use a `gid` twice.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(message: &[u8]) -> Self {
        Self(Sha256::digest(message).into())
    }
}

pub struct Answer {
    job: Fingerprint,
    pub result: Vec<u8>,
    pub is_sent: bool,
}

/// The oldest first.
#[derive(Default)]
pub struct Kept(VecDeque<Answer>);

impl Kept {
    pub fn keep(&mut self, job: Fingerprint, result: Vec<u8>) {
        if self.0.len() == MOST {
            self.0.pop_front();
        }
        self.0.push_back(Answer {
            job,
            result,
            is_sent: false,
        });
    }

    pub fn take(&mut self, job: Fingerprint) -> Option<Vec<u8>> {
        let index = self.0.iter().position(|answer| answer.job == job)?;
        Some(self.0.remove(index)?.result)
    }

    pub fn unsent(&mut self) -> Option<&mut Answer> {
        self.0.iter_mut().find(|answer| !answer.is_sent)
    }
}
