//! The command line. One table drives the parser, `--help`, and (with the `clap` feature) completions and the man page.
//!
//! The parser is a few lines of its own because building clap's took a tenth of a short run.

use std::ffi::{OsStr, OsString};
use std::fmt::{Display, Write};
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use crate::{Request, Size};

const ABOUT: &str = "Runs one command that nobody trusts, and prints one JSON report";
const USAGE: &str = "runner [OPTIONS] -- COMMAND [ARG...]\n       runner doctor [--json]";
const DOCTOR: &str = "Try to break each promise on this host, and say what holds";
const EXAMPLES: &str = "\
Examples:
  runner -- ./student < input.txt
  runner --timeout 2s --memory 256M -- python3 solution.py
  runner --ro /course/data --hide /course/data/answers -- make test
  srun runner --mpi --passthrough --report rank%t.json -- ./student
  runner doctor

Exit status: the command's own; 128 + n after signal n; 124 after a limit; 126 or 127 if it could not
start; 125 if runner refused or failed.";

struct Flag {
    name: &'static str,
    /// Empty for a switch.
    value: &'static str,
    help: &'static str,
    set: fn(&mut Request, &OsStr) -> Result<(), String>,
}

const fn flag(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    set: fn(&mut Request, &OsStr) -> Result<(), String>,
) -> Flag {
    Flag { name, value, help, set }
}

#[rustfmt::skip]
const FLAGS: [(&str, &[Flag]); 3] = [
    ("Limits", &[
        flag("timeout", "TIME", "Wall-clock time: 500ms, 2s, 1.5m or none [default: 60s]",
            |request, text| parsed(text).map(|time| request.timeout = time)),
        flag("cpu", "TIME", "CPU time of all its processes together [default: none]",
            |request, text| parsed(text).map(|time| request.cpu = time)),
        flag("memory", "SIZE", "Memory that they really use: 64M, 1.5G or none [default: none]",
            |request, text| memory(text).map(|size| request.memory = size)),
        flag("max-output", "SIZE", "Output on each stream; past it the run ends [default: 8M]",
            |request, text| parsed(text).map(|size| request.max_output = size)),
        flag("max-processes", "N", "Processes and threads [default: 512]",
            |request, text| number(text, 1, 4_000_000).map(|count| request.max_processes = count)),
        flag("max-file-size", "SIZE", "Size of each file that it writes [default: 1G]",
            |request, text| parsed(text).map(|size| request.max_file_size = size)),
    ]),
    ("Access", &[
        flag("workdir", "DIR", "Where it starts and may write [default: the current directory]",
            |request, path| filled(path).map(|path| request.workdir = Some(path.into()))),
        flag("hide", "PATH", "Hide this path too (repeatable)",
            |request, path| filled(path).map(|path| request.hide.push(path.into()))),
        flag("ro", "PATH", "Let it read this path (repeatable)",
            |request, path| filled(path).map(|path| request.ro.push(path.into()))),
        flag("rw", "PATH", "Let it read and write this path (repeatable)",
            |request, path| filled(path).map(|path| request.rw.push(path.into()))),
        flag("env", "NAME[=VALUE]", "Pass on or set an environment variable (repeatable)",
            |request, text| filled(split_at_equals(text).0).map(|_| request.env.push(text.into()))),
        flag("user", "NAME|UID[:GID]", "Whom it runs as, for a root caller [default: an unused uid]",
            |request, text| parsed(filled(text)?).map(|user| request.user = Some(user))),
        flag("net", "none|loopback|host", "What it can reach over the network [default: none]",
            |request, text| parsed(text).map(|net| request.net = net)),
        flag("mpi", "", "Open what an MPI rank under srun needs", |request, _| on(&mut request.mpi)),
        flag("gpu", "", "Open the GPUs [default: on if SLURM gave the step any]", |request, _| on(&mut request.gpu)),
    ]),
    ("Output", &[
        flag("tty", "", "Make stdout a terminal, so that a crash loses no printed line",
            |request, _| on(&mut request.tty)),
        flag("passthrough", "", "Forward stdout and stderr live, and print no report",
            |request, _| on(&mut request.passthrough)),
        flag("report", "FILE", "Write the report here, atomically; %t is the SLURM task number",
            |request, path| filled(path).map(|path| request.report = Some(path.into()))),
        flag("abnormal-exit", "CODE", "Exit with this whenever the command did not exit by itself",
            |request, text| number(text, 0, 255).map(|code| request.abnormal_exit = Some(code))),
    ]),
];

fn parsed<T: FromStr<Err: Display>>(text: &OsStr) -> Result<T, String> {
    text.to_string_lossy().parse().map_err(|cause: T::Err| cause.to_string())
}

fn number<T: FromStr<Err: Display> + PartialOrd + Display + Copy>(
    text: &OsStr,
    least: T,
    most: T,
) -> Result<T, String> {
    let number = parsed(text).ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
}

/// With a unit, even a tiny limit is taken as meant.
fn memory(text: &OsStr) -> Result<Size, String> {
    let size: Size = parsed(text)?;
    if text.as_bytes().last().is_some_and(u8::is_ascii_digit) { size.as_memory_limit() } else { Ok(size) }
}

fn filled(text: &OsStr) -> Result<&OsStr, String> {
    if text.is_empty() { Err("expected a name".into()) } else { Ok(text) }
}

fn on(switch: &mut bool) -> Result<(), String> {
    *switch = true;
    Ok(())
}

/// `NAME=VALUE`, or a bare `NAME`.
pub fn split_at_equals(text: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = text.as_bytes().splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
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

/// `arguments` are those after the program's name. An error is one line. Of a repeated option, the last counts.
pub fn parse(arguments: &[OsString]) -> Result<Call, String> {
    match arguments {
        [doctor] if doctor == "doctor" => return Ok(Call::Doctor { json: false }),
        [doctor, json] if doctor == "doctor" && json == "--json" => return Ok(Call::Doctor { json: true }),
        [doctor, other, ..] if doctor == "doctor" && other != "--help" && other != "-h" => {
            return Err("doctor takes no option but --json".into());
        }
        _ => (),
    }
    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let mut request = Request::new(arguments.get(end + 1..).unwrap_or_default());
    let mut words = arguments[..end].iter().map(OsString::as_os_str);
    while let Some(word) = words.next() {
        let (name, attached) = split_at_equals(word);
        let name = name.to_string_lossy();
        let flag = match (&*name, flags().find(|flag| Some(flag.name) == name.strip_prefix("--"))) {
            (_, Some(flag)) => flag,
            ("doctor", _) if arguments[0] == "doctor" => continue,
            ("--help" | "-h", _) => return Ok(Call::Print(help())),
            ("--version" | "-V", _) => return Ok(Call::Print(concat!("runner ", env!("CARGO_PKG_VERSION")).into())),
            _ => return Err(unknown(&name)),
        };
        let value = match (flag.value, attached) {
            ("", Some(_)) => return Err(format!("{name} takes no value")),
            ("", None) => OsStr::new(""),
            (wanted, _) => {
                let next = || words.next().filter(|next| !next.as_bytes().starts_with(b"--"));
                attached.or_else(next).ok_or_else(|| format!("{name} needs a value: {name} {wanted}"))?
            }
        };
        (flag.set)(&mut request, value).map_err(|cause| format!("{value:?} is no value for {name}: {cause}"))?;
    }
    if request.command.is_empty() {
        return Err("no command to run: put it after --, as in runner -- ./student".into());
    }
    Ok(Call::Run(request.into()))
}

fn flags() -> impl Iterator<Item = &'static Flag> {
    FLAGS.iter().flat_map(|(_, flags)| *flags)
}

fn unknown(word: &str) -> String {
    if strsim::damerau_levenshtein(word.trim_start_matches('-'), "doctor") <= 1 {
        return format!("{word:?} is no option; did you mean runner doctor?");
    } else if word.len() == 2 && word.starts_with('-') {
        return format!("there is no option {word}: options are spelled out, as in --timeout");
    } else if !word.starts_with('-') {
        return format!(
            "{word:?} is no option. The command must come after --, as in runner --timeout 2s -- ./student"
        );
    }
    let distance =
        |flag: &&Flag| 1000 - (1000.0 * strsim::jaro_winkler(flag.name, word.trim_start_matches('-'))) as u32;
    let hint = flags()
        .min_by_key(distance)
        .filter(|flag| distance(flag) < 300)
        .map(|flag| format!("; did you mean --{}?", flag.name));
    format!("there is no option {word}{}", hint.unwrap_or_default())
}

fn help() -> String {
    let mut text = format!("{ABOUT}\n\nUsage: {USAGE}\n");
    for (heading, flags) in FLAGS {
        let _ = writeln!(text, "\n{heading}:");
        for Flag { name, value, help, .. } in flags {
            let _ = writeln!(text, "  {:<25} {help}", format!("--{name} {value}"));
        }
    }
    format!("{text}\nChecking a host:\n  {:<25} {DOCTOR}\n\n{EXAMPLES}", "doctor [--json]")
}

/// The same command line, described for clap's generators.
#[cfg(feature = "clap")]
pub fn command() -> clap::Command {
    use clap::{Arg, ArgAction, Command, ValueHint};

    let describe = |heading, flag: &Flag| {
        let argument = Arg::new(flag.name).long(flag.name).help(flag.help).help_heading(heading);
        match flag.value {
            "" => argument.action(ArgAction::SetTrue),
            "PATH" | "FILE" => argument.action(ArgAction::Append).value_name(flag.value).value_hint(ValueHint::AnyPath),
            "DIR" => argument.value_name(flag.value).value_hint(ValueHint::DirPath),
            modes if flag.name == "net" => {
                argument.value_name("MODE").value_parser(modes.split('|').collect::<Vec<_>>())
            }
            value => argument.action(ArgAction::Append).value_name(value).value_hint(ValueHint::Other),
        }
    };
    let json = Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the findings as JSON");
    Command::new("runner")
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .override_usage(USAGE)
        .after_help(EXAMPLES)
        .args(FLAGS.iter().flat_map(|(heading, flags)| flags.iter().map(|flag| describe(*heading, flag))))
        .arg(Arg::new("COMMAND").last(true).num_args(1..).help("The program and its arguments; no shell is involved"))
        .subcommand(Command::new("doctor").about(DOCTOR).arg(json))
        .disable_help_subcommand(true)
}
