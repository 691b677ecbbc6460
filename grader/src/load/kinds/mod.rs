//! The keys that choose a test's kind, with one file for each kind.

pub mod call;
mod checker;
pub mod dialogue;
mod interactor;
pub mod memory;
mod reported;
pub mod student_modules;
pub mod suite;

use super::place::Place;
use super::schema::TestKeys;
use crate::model::test::Kind;
use crate::support::error::Result;

/// `None` if the test is not of this kind.
type Reader = fn(&TestKeys, &Place) -> Result<Option<Kind>>;

/// Each with the key that asks for it.
const KINDS: [(&str, Reader); 4] = [
    ("framework", suite::read),
    ("results", reported::read),
    ("checker", checker::read),
    ("interactor", interactor::read),
];

pub fn read(keys: &TestKeys, place: &Place) -> Result<Kind> {
    let mut chosen = None;
    for (key, read) in KINDS {
        let Some(kind) = read(keys, place)? else {
            continue;
        };
        if let Some((other, _)) = chosen.replace((key, kind)) {
            return Err(place.error(
                key,
                format_args!("both `{other}` and `{key}` would give the score"),
                "keep one",
            ));
        }
    }
    Ok(chosen.map_or(Kind::Plain, |(_, kind)| kind))
}
