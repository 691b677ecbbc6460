//! One `[[test]]`: its keys, checked against each other.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use runner::{Net, Time};

use super::place::Place;
use super::schema::{CommonKeys, ExitCode, TestKeys};
use super::{Finder, kinds, leaderboard};
use crate::model::assignment::{Command, Job, Server, Step};
use crate::model::test::{Comparison, Content, Exit, Kind, Mode, Target, Test};
use crate::support::error::Result;
use crate::support::files::has_byte_order_mark;
use crate::support::shell;
use crate::support::tree::inner_path;

const TIMEOUT: Time = Time(Some(Duration::from_secs(10)));
const MOST_RUNS: usize = 10_000;

pub(super) fn load(mut keys: TestKeys, place: &Place, finder: &mut Finder) -> Result<Job> {
    let call = kinds::call::take(&mut keys, place, finder)?;
    match &keys.run {
        Some(run) => check_command(run, place)?,
        None if keys.checker.is_none() => {
            return Err(place.error(
                "",
                "this test has no command",
                "add run = \"...\", or a checker",
            ));
        }
        None => {
            let need_a_run = [
                (
                    "stdout",
                    keys.stdout.is_some() || keys.stdout_file.is_some(),
                ),
                ("results", keys.results.is_some()),
                ("serve", keys.serve.is_some()),
                ("record", keys.record.is_some()),
                ("memcheck_points", keys.memcheck_points.is_some()),
            ];
            if let Some((key, _)) = need_a_run
                .iter()
                .find(|(key, given)| *given && place.has(key))
            {
                return Err(place.error(
                    key,
                    format_args!("`{key}` needs a command"),
                    "add run = \"...\"",
                ));
            }
        }
    }
    let mut content =
        |key: &str, text: &Option<String>, file: &Option<_>| match (text, file.as_ref()) {
            (Some(_), Some(_)) => Err(place.error(
                key,
                format_args!("both `{key}` and `{key}_file` are given"),
                "keep one",
            )),
            (Some(text), None) => Ok(Some(Content::Text(text.clone()))),
            (None, Some::<&std::path::PathBuf>(path)) => finder
                .content(place, &format!("{key}_file"), path)
                .map(Some),
            (None, None) => Ok(None),
        };
    let stdin = content("stdin", &keys.stdin, &keys.stdin_file)?;
    let (leaderboard, ranked_runs) = leaderboard::read(&keys, place)?;
    let mut test = Test {
        name: keys.name.clone().unwrap_or_default(),
        points: keys.points.map_or(1.0, |points| points.0),
        exit: match keys.exit_code {
            Some(ExitCode::Any(_)) => Exit::Any,
            Some(ExitCode::Code(code)) => Exit::Code(code),
            None => Exit::Code(0),
        },
        kind: kinds::read(&keys, place)?,
        leaderboard,
        ..common(&keys.common, Mode::Exact, place)?
    };
    if keys.run.is_some() {
        test.expected.extend(
            content("stdout", &keys.stdout, &keys.stdout_file)?.map(|it| (Target::Stdout, it)),
        );
        test.expected.extend(
            content("stderr", &keys.stderr, &keys.stderr_file)?.map(|it| (Target::Stderr, it)),
        );
    }
    for (name, path) in keys.output_files.iter().flatten() {
        test.expected.push((
            produced(name, place, "output_files")?,
            finder.content(place, "output_files", path)?,
        ));
    }
    for (_, content) in &mut test.expected {
        if let Content::File(path) = content
            && starts_with_byte_order_mark(path)
        {
            *content = Content::WindowsFile(path.clone());
        }
    }
    if keys.run.is_some() {
        keys.record
            .iter()
            .flatten()
            .try_for_each(|item| add_record(item, &mut test, place))?;
    }
    if matches!(test.kind, Kind::Suite(_)) {
        // What [defaults] give is not meant for a suite.
        (test.expected, test.exit, test.leaderboard) = (Vec::new(), Exit::Any, None);
    }
    if let Some(call) = call {
        (test.kind, test.exit) = (Kind::Call(call), Exit::Any);
    }
    check_patterns(&test, place)?;
    test.dialogue = kinds::dialogue::read(&keys, &test, place)?;
    let typed = test.dialogue.as_ref().map(|it| Content::Text(it.keys()));
    let memory = kinds::memory::read(&keys, &test, place)?.filter(|_| keys.framework.is_none());
    let tests = [test].into_iter().chain(memory).collect();

    let student_modules = kinds::student_modules::read(&keys, place)?;
    let mut options = finder.options(&keys.common.options, place)?;
    options.timeout.get_or_insert(TIMEOUT);
    options.typed = typed.is_some();
    let repeats = match keys.repeat.map_or(1, usize::from).max(ranked_runs) {
        times @ ..=MOST_RUNS => times as u32 - 1,
        _ => {
            return Err(place.error(
                "repeat",
                format_args!("`repeat` can be at most {MOST_RUNS}"),
                "",
            ));
        }
    };
    let command = keys.run.map(|run| {
        command(
            &run,
            keys.common
                .interpreter
                .as_deref()
                .filter(|_| keys.serve.is_none()),
        )
    });
    let supplied = finder.supplied(place, &keys.common.supplied.unwrap_or_default())?;
    let server = match keys.serve.filter(|_| command.is_some()) {
        Some(_) if keys.memcheck_points.is_some_and(|points| points.0 > 0.0) => {
            let fix = "build the server with -fsanitize=address instead";
            return Err(place.error("memcheck_points", "valgrind cannot check a server", fix));
        }
        Some(serve) => {
            check_command(&serve, place)?;
            options.net = options
                .net
                .filter(|net| *net == Net::Host)
                .or(Some(Net::Loopback));
            Some(Server {
                command: self::command(&serve, keys.common.interpreter.as_deref()),
                client_files: supplied.clone(),
            })
        }
        None => None,
    };
    Ok(Job {
        supplied,
        steps: vec![Step {
            command,
            stdin: typed.or(stdin),
            options,
            tests,
            server,
            student_modules,
            repeats,
        }],
    })
}

/// PowerShell's `>` and Notepad write one, although the program never printed it.
fn starts_with_byte_order_mark(path: &Path) -> bool {
    let mut start = Vec::new();
    _ = File::open(path).and_then(|file| file.take(3).read_to_end(&mut start));
    has_byte_order_mark(&start)
}

/// A test that has only what scripts and tests have in common.
pub(super) fn common(keys: &CommonKeys, mode: Mode, place: &Place) -> Result<Test> {
    let comparison = Comparison {
        mode: keys.compare.unwrap_or(mode),
        ignore_case: keys.ignore_case.unwrap_or_default(),
        tolerance: keys.tolerance.map(|tolerance| tolerance.0),
        strip: keys.strip.unwrap_or_default(),
    };
    if comparison.mode != Mode::Tokens
        && comparison.tolerance.is_some()
        && (place.has("tolerance") || keys.compare.is_none())
    {
        return Err(place.error(
            "tolerance",
            "`tolerance` applies only to tokens",
            "add compare = \"tokens\"",
        ));
    }
    let mask = keys
        .mask
        .iter()
        .flatten()
        .map(|pattern| comparison.regex(format!("(?m){pattern}").as_bytes()));
    Ok(Test {
        mask: mask
            .collect::<Result<_, _>>()
            .map_err(|problem| place.error("mask", problem, ""))?,
        visibility: keys.visibility.unwrap_or_default(),
        hint: keys.hint.clone(),
        failure: keys.failure.clone(),
        needs: keys.needs.clone().unwrap_or_default(),
        all_or_nothing: keys.all_or_nothing.unwrap_or_default(),
        comparison,
        ..Test::default()
    })
}

pub(super) fn check_command(run: &str, place: &Place) -> Result<()> {
    if run.trim().is_empty() || run.contains('\0') {
        return Err(place.error("run", "this is no command", "write what a shell should run"));
    } else if run.contains('\u{a0}') && !run.contains(['"', '\'', '<']) {
        return Err(place.error(
            "run",
            "this command has a non-breaking space",
            "type a plain one, or quote it",
        ));
    }
    Ok(())
}

/// Puts the interpreter after any comments and variables, in front of the first program.
pub(super) fn command(text: &str, interpreter: Option<&str>) -> Command {
    let mut text = text.to_owned();
    if let Some(prefix) = interpreter.filter(|prefix| !prefix.is_empty()) {
        text.insert_str(shell::read(&text).first_program(), &format!("{prefix} "));
    }
    if text.starts_with("#!") {
        Command::Script(text)
    } else {
        Command::Shell(text)
    }
}

fn produced(name: &Path, place: &Place, key: &str) -> Result<Target> {
    inner_path(name).map(Target::File).ok_or_else(|| {
        place.error(
            key,
            format_args!("{} is not in the test's directory", name.display()),
            "use a relative path",
        )
    })
}

/// What the test spells out itself wins over a `record` that it inherits, and the reverse.
fn add_record(item: &str, test: &mut Test, place: &Place) -> Result<()> {
    let (target, spelt_out) = match item {
        "exit_code" => (None, place.has("exit_code")),
        "stdout" => (
            Some(Target::Stdout),
            place.has("stdout") || place.has("stdout_file"),
        ),
        "stderr" => (
            Some(Target::Stderr),
            place.has("stderr") || place.has("stderr_file"),
        ),
        name => {
            let target = produced(Path::new(name), place, "record")?;
            let given = place.has("output_files")
                && test.expected.iter().any(|(other, _)| *other == target);
            (Some(target), given)
        }
    };
    match target {
        _ if spelt_out && place.has("record") => {
            return Err(place.error(
                "record",
                format_args!("{item} is both recorded and given"),
                "keep one",
            ));
        }
        _ if spelt_out => {}
        None => test.exit = Exit::Unrecorded,
        Some(target) => {
            test.expected.retain(|(other, _)| *other != target);
            test.expected.push((target, Content::Unrecorded));
        }
    }
    Ok(())
}

fn check_patterns(test: &Test, place: &Place) -> Result<()> {
    for (_, content) in test
        .expected
        .iter()
        .filter(|_| test.comparison.mode == Mode::Contains && !test.mask.is_empty())
    {
        if content.size() > 0
            && test
                .masked(test.comparison.expected(content)?)
                .trim_ascii()
                .is_empty()
        {
            return Err(place.error(
                "mask",
                "this leaves nothing of the expected text, so any output would pass",
                "",
            ));
        }
    }
    if test.comparison.mode != Mode::Regex {
        return Ok(());
    }
    for (target, content) in &test.expected {
        let key = match target {
            Target::Stdout => "stdout",
            Target::Stderr => "stderr",
            Target::File(_) => "output_files",
        };
        if matches!(content, Content::Unrecorded) {
            return Err(place.error(
                "record",
                "recorded output is no regular expression",
                "choose another `compare`",
            ));
        }
        test.comparison
            .regex(&test.comparison.expected(content)?)
            .map_err(|problem| place.error(key, problem, ""))?;
    }
    Ok(())
}
