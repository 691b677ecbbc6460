//! `checker` and `checker_timeout`.

use std::time::Duration;

use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::test::{Checker, Kind};
use crate::support::error::Result;

const TIMEOUT: Duration = Duration::from_secs(60);

pub fn timeout(keys: &TestKeys) -> Duration {
    keys.checker_timeout
        .map_or(TIMEOUT, |time| time.0.unwrap_or(Duration::MAX))
}

pub fn read(keys: &TestKeys, _: &Place) -> Result<Option<Kind>> {
    Ok(keys.checker.clone().map(|command| {
        Kind::Checker(Checker {
            command,
            timeout: timeout(keys),
        })
    }))
}
