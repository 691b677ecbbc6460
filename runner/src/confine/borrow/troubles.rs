//! What could not be put back after a run.

use std::fmt::Display;
use std::path::Path;

use crate::node::Node;

/// A whole tree usually fails for one cause.
const MOST_NAMED: usize = 10;

#[derive(Default)]
pub struct Troubles {
    named: Vec<String>,
    unnamed: usize,
}

impl Troubles {
    /// `step` completes "runner could not ...", and is followed by the path.
    pub fn add(&mut self, step: &str, path: &Path, cause: impl Display) {
        match self.named.len() {
            MOST_NAMED => self.unnamed += 1,
            _ => self.named.push(format!(
                "runner could not {step} {}: {cause}.",
                path.display()
            )),
        }
    }

    /// For a file somewhere in the tree `top`.
    pub fn add_below(&mut self, step: &str, top: &Path, node: &Node, cause: nix::Error) {
        self.add(
            step,
            &node.path().unwrap_or_else(|_| top.join("...")),
            cause.desc(),
        );
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        self.named.extend(
            (self.unnamed > 0)
                .then(|| format!("{} more files could not be put back either.", self.unnamed)),
        );
        self.named
    }
}
