//! Names for the students' page that stay the same from run to run, and tell nothing of who is who.

use super::standing::{Entry, Standing};
use crate::class::digest;

const TRAITS: [&str; 16] = [
    "amber", "bold", "calm", "deft", "eager", "fleet", "gentle", "hardy", "jolly", "keen",
    "lively", "merry", "nimble", "quiet", "steady", "witty",
];
const ANIMALS: [&str; 16] = [
    "badger", "crane", "dolphin", "falcon", "gecko", "heron", "ibex", "koala", "lynx", "marten",
    "newt", "otter", "puffin", "raven", "seal", "wren",
];

pub struct Pseudonyms<'a> {
    pub salt: &'a str,
    /// What the configuration says, if anything.
    pub are_wanted: Option<bool>,
}

impl Pseudonyms<'_> {
    pub fn apply_to(&self, standing: &Standing) -> bool {
        self.are_wanted.unwrap_or(standing.is_download)
    }

    /// One of four billion, so two students rarely share one.
    pub fn of(&self, standing: &Standing, entry: &Entry) -> Option<String> {
        let hash = digest::of(&[self.salt, &entry.key]);
        let digit = |at: usize| usize::from_str_radix(&hash[at..=at], 16).unwrap_or_default();
        (self.apply_to(standing))
            .then(|| format!("{}-{}-{}", TRAITS[digit(0)], ANIMALS[digit(1)], &hash[2..8]))
    }
}
