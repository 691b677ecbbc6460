//! The command line. Its options are the fields of [`Request`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Args, Command, FromArgMatches};

use crate::{Request, usage_error};

const ABOUT: &str = "Run an untrusted command in a sandbox, and print a JSON report of what it did";
const USAGE: &str = "runner [OPTIONS] -- COMMAND [ARG...]\n       runner doctor [--json]";
const DOCTOR: &str = "Test the sandbox on this machine, and report which of its protections work";
const EXAMPLES: &str = "\
Examples:
  runner -- ./student < input.txt
  runner --timeout 2s --memory 256M -- python3 solution.py
  runner --ro /course/data --hide /course/data/answers -- make test
  srun runner --mpi --passthrough --report rank%t.json -- ./student
  runner doctor

Exit status:
  runner exits with the command's own status, except in these cases:
  124         The command exceeded a limit.
  125         runner could not set up the sandbox, or was called wrongly.
  126 or 127  The command could not be started.
  128 + N     Signal number N ended the command.";

/// `NAME=VALUE`, or a bare `NAME`.
pub fn split_at_equals(text: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = text
        .as_bytes()
        .splitn(2, |byte| *byte == b'=')
        .map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

/// What a command line asks for.
#[derive(Debug, PartialEq)]
pub enum Call {
    Run(Box<Request>),
    Doctor {
        json: bool,
    },
    /// The help or the version.
    Print(String),
}

/// The whole command line, for the parser and for clap's generators.
pub fn command() -> Command {
    let json = Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print the findings as JSON");
    Request::augment_args(Command::new("runner"))
        .mut_args(|option| {
            let is_valued = option.get_long().is_some() && option.get_action().takes_values();
            option.allow_hyphen_values(is_valued)
        })
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .long_about(None)
        .override_usage(USAGE)
        .after_help(EXAMPLES)
        .args_override_self(true)
        .args_conflicts_with_subcommands(true)
        .subcommand(Command::new("doctor").about(DOCTOR).arg(json))
        .disable_help_subcommand(true)
}

/// `arguments` are those after the program's name. An error is one line. Of a repeated option, the last counts.
pub fn parse(arguments: &[OsString]) -> Result<Call, String> {
    let mut command = command().no_binary_name(true);
    // A value may start with one dash. With two it is the next option, or the end of them all.
    for pair in arguments.windows(2).take_while(|pair| pair[0] != "--") {
        let option = pair[0]
            .to_str()
            .and_then(|word| usage_error::option(&command, word));
        if let Some(option) =
            option.filter(|it| it.is_allow_hyphen_values_set() && is_long(&pair[1]))
        {
            return Err(usage_error::needs_value(option));
        }
    }
    let mut matches = match command.try_get_matches_from_mut(arguments) {
        Ok(matches) => matches,
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::DisplayHelp | ErrorKind::DisplayVersion
            ) =>
        {
            return Ok(Call::Print(error.to_string().trim_end().into()));
        }
        Err(_) if arguments[0] == "doctor" => {
            return Err("doctor takes no option but --json".into());
        }
        Err(error) => return Err(usage_error::describe(&error, &command, arguments)),
    };
    if let Some(doctor) = matches.subcommand_matches("doctor") {
        return Ok(Call::Doctor {
            json: doctor.get_flag("json"),
        });
    }
    let request =
        Request::from_arg_matches_mut(&mut matches).map_err(|error| error.kind().to_string())?;
    if request.command.is_empty() {
        return Err("no command to run: put it after --, as in runner -- ./student".into());
    }
    Ok(Call::Run(request.into()))
}

fn is_long(word: &OsStr) -> bool {
    word.as_bytes().starts_with(b"--")
}
