//! `interactor`.

use super::checker::timeout;
use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::test::{Checker, Kind};
use crate::support::error::Result;

pub fn read(keys: &TestKeys, place: &Place) -> Result<Option<Kind>> {
    let Some(command) = keys.interactor.clone() else {
        return Ok(None);
    };
    let clashes = [
        ("stdin", keys.stdin.is_some() || keys.stdin_file.is_some()),
        (
            "stdout",
            keys.stdout.is_some() || keys.stdout_file.is_some(),
        ),
        ("typed", keys.typed.is_some()),
        ("record", keys.record.is_some()),
        ("serve", keys.serve.is_some()),
        (
            "memcheck_points",
            keys.memcheck_points.is_some_and(|points| points.0 > 0.0),
        ),
    ];
    match clashes.iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) => Err(place.error(
            "interactor",
            format_args!("`{key}` cannot be used with an interactor, which has the program's input and output"),
            "keep one",
        )),
        None => Ok(Some(Kind::Interactor(Checker { command, timeout: timeout(keys) }))),
    }
}
