//! `typed`, `prompts` and `then`, which change how a test of any kind gets its input.

use runner::FINAL_KEYS;

use crate::load::place::Place;
use crate::load::schema::TestKeys;
use crate::model::dialogue::{Dialogue, Then, split_final_key};
use crate::model::test::{Exit, Target, Test};
use crate::support::error::Result;

/// `test` has all its other keys already.
pub fn read(keys: &TestKeys, test: &Test, place: &Place) -> Result<Option<Dialogue>> {
    let Some(lines) = keys.typed.clone().filter(|_| keys.run.is_some()) else {
        let needs = [
            ("typed", "a command", "add run = \"...\""),
            ("prompts", "`typed`", "add typed = [\"...\"]"),
            ("then", "`typed`", "add typed = [\"...\"]"),
        ];
        return match needs.iter().find(|(key, ..)| place.has(key)) {
            Some((key, what, fix)) => {
                Err(place.error(key, format_args!("`{key}` needs {what}"), fix))
            }
            None => Ok(None),
        };
    };
    if keys.stdin.is_some() || keys.stdin_file.is_some() {
        return Err(place.error(
            "typed",
            "both `typed` and `stdin` give the input",
            "keep one",
        ));
    }
    if test.expected.iter().any(|(it, _)| *it == Target::Stderr) {
        return Err(place.error(
            "typed",
            "`stderr` cannot be compared beside `typed`, where it is part of the transcript",
            "compare `stdout` alone",
        ));
    }
    let ends_line = |key: u8| b"\r\n".contains(&key) || FINAL_KEYS.contains(&key);
    if let Some(line) = lines
        .iter()
        .find(|line| split_final_key(line).0.bytes().any(ends_line))
    {
        return Err(place.error(
            "typed",
            format_args!("{line:?} is more than one line"),
            "give each line a string of its own, with no line end",
        ));
    }
    let then = keys.then.unwrap_or_default();
    let names_exit_code = place.has("exit_code") && test.exit != Exit::Any
        || place.has("record") && test.exit == Exit::Unrecorded;
    if then == Then::Asks && names_exit_code {
        return Err(place.error(
            "then",
            "a program that asks again has no exit code",
            "remove `exit_code`, or this",
        ));
    }
    Ok(Some(Dialogue {
        lines,
        prompts: keys.prompts.unwrap_or_default(),
        then,
    }))
}
