//! Words a mistake on the command line as one line.

use std::error::Error as _;
use std::ffi::OsString;

use clap::error::{ContextKind, Error, ErrorKind};
use clap::{Arg, Command};

/// `words` are those that `command` could not parse.
pub fn describe(error: &Error, command: &Command, words: &[OsString]) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (argument, value) = (
        context(ContextKind::InvalidArg),
        context(ContextKind::InvalidValue),
    );
    let name = argument.split([' ', '=']).next().unwrap_or_default();
    let is_last = || words.last().is_some_and(|last| last == name);
    match (error.kind(), error.source(), option(command, name)) {
        (ErrorKind::UnknownArgument, ..) if argument.len() == 2 => {
            // clap reads `-timeout` as a row of short options, and names only the first.
            let word = words
                .iter()
                .filter_map(|word| word.to_str())
                .find(|word| word.starts_with(&argument));
            unknown(
                command,
                word.and_then(|word| word.split('=').next())
                    .unwrap_or(&argument),
            )
        }
        (ErrorKind::UnknownArgument, ..) => unknown(command, &argument),
        (ErrorKind::InvalidSubcommand | ErrorKind::ArgumentConflict, ..) => {
            unknown(command, &context(ContextKind::InvalidSubcommand))
        }
        (ErrorKind::TooManyValues, ..) => format!("{name} takes no value"),
        (ErrorKind::ValueValidation, Some(cause), _) => {
            format!("{value:?} is not a valid value for {name}: {cause}")
        }
        (ErrorKind::InvalidValue, _, Some(option)) if value.is_empty() && is_last() => {
            needs_value(option)
        }
        (ErrorKind::InvalidValue, _, Some(option)) => {
            let choices: Vec<_> = option
                .get_possible_values()
                .iter()
                .map(|it| it.get_name().to_owned())
                .collect();
            let (last, others) = choices
                .split_last()
                .map_or(("a value", &[][..]), |(last, rest)| (last, rest));
            format!(
                "{value:?} is not a valid value for {name}: expected {} or {last}",
                others.join(", ")
            )
        }
        (kind, ..) => kind.to_string(),
    }
}

/// The option that `word` names, as `--timeout` does.
pub fn option<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let name = word.strip_prefix("--")?;
    command
        .get_arguments()
        .find(|option| option.get_long() == Some(name))
}

pub fn needs_value(option: &Arg) -> String {
    let value = option.get_value_names().unwrap_or_default().join(" ");
    format!(
        "--{0} needs a value: --{0} {value}",
        option.get_long().unwrap_or_default()
    )
}

fn unknown(command: &Command, word: &str) -> String {
    let bare = word.trim_start_matches('-');
    if strsim::damerau_levenshtein(bare, "doctor") <= 1 {
        return format!("{word:?} is not an option; did you mean runner doctor?");
    } else if word.len() == 2 && word.starts_with('-') {
        return format!("there is no option {word}: options are spelled out, as in --timeout");
    } else if !word.starts_with('-') {
        return format!(
            "{word:?} is not an option. The command must come after --, as in runner --timeout 2s -- ./student"
        );
    }
    let names = command.get_arguments().filter_map(Arg::get_long);
    let likest = names
        .map(|name| (strsim::jaro_winkler(name, bare), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = likest
        .filter(|(likeness, _)| *likeness > 0.7)
        .map(|(_, name)| format!("; did you mean --{name}?"));
    format!("there is no option {word}{}", hint.unwrap_or_default())
}
