//! Checks the values of options, so that a mistake is described in ordinary words.

use std::num::NonZeroUsize;

pub fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse()
        .or(Err("expected a whole number of 1 or more, such as 4"))
}
