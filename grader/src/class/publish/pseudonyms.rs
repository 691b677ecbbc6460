//! Names for the students' page that stay the same from run to run, and tell nothing of who is who.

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
}

impl Pseudonyms<'_> {
    /// One of four billion, so two students rarely share one.
    pub fn of(&self, name: &str) -> String {
        let hash = digest::of(&[self.salt, name]);
        let digit = |at: usize| usize::from_str_radix(&hash[at..=at], 16).unwrap_or_default();
        format!("{}-{}-{}", TRAITS[digit(0)], ANIMALS[digit(1)], &hash[2..8])
    }
}
