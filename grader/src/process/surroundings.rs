//! What every build and test starts with, whatever shell started `grader`.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use runner::{Request, Size, Time};

use super::machine;
use super::program::Program;
use crate::model::options::RunOptions;
use crate::support::error::{Context, Result};
use crate::support::tree;

const STACK: u64 = 8 << 20;
/// As many as `runner` allows.
const OPEN_FILES: u64 = 16_384;

fn caller_has(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}

/// To be called before `options` are applied, so that they have the last word.
pub fn fix(request: &mut Request, options: &RunOptions) {
    static RAISED: Once = Once::new();
    RAISED.call_once(raise_soft_limits);
    (request.stack, request.umask) = (Some(Size(Some(STACK))), Some(0o022));
    request.env.push("PYTHONHASHSEED=0".into());
    if options.keeps_callers_locale {
        request
            .env
            .extend((!caller_has("LANG") && !caller_has("LC_ALL")).then(|| "LANG=C".into()));
        return;
    }
    // `runner` passes these on, and an empty one counts as none.
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let of_locale = names.filter(|name| name.starts_with("LC_") || name == "LANGUAGE");
    request
        .env
        .extend(of_locale.map(|name| OsString::from(name + "=")));
    request
        .env
        .extend(["LANG=C.UTF-8", "TZ=UTC", "TERM=dumb"].map(Into::into));
}

/// Runs inherit these from `grader`, and a shell's `ulimit` may have lowered them.
fn raise_soft_limits() {
    use Resource::*;
    for resource in [
        RLIMIT_AS,
        RLIMIT_CPU,
        RLIMIT_DATA,
        RLIMIT_FSIZE,
        RLIMIT_NOFILE,
        RLIMIT_NPROC,
    ] {
        let most = if resource == RLIMIT_NOFILE {
            OPEN_FILES
        } else {
            RLIM_INFINITY
        };
        _ = getrlimit(resource).and_then(|(_, hard)| setrlimit(resource, hard.min(most), hard));
    }
}

/// Has the timeout leave out the time spent waiting for a core.
pub fn make_timeout_fair(request: &mut Request) {
    request.fair_timeout = Some(std::mem::replace(&mut request.timeout, Time(None)));
}

/// What the caller has set that a run with one of these `options` does not get, and that staff may be counting on.
pub fn warnings<'a>(options: impl Iterator<Item = &'a RunOptions>) -> Vec<String> {
    let (mut names_zone, mut names_stack) = (false, false);
    let mut variables = BTreeSet::new();
    for options in options {
        variables.extend(
            options
                .env
                .iter()
                .filter_map(|variable| variable.split_once('=')),
        );
        let is_zone = |variable: &String| variable.split('=').next() == Some("TZ");
        names_zone |= options.keeps_callers_locale || options.env.iter().any(is_zone);
        names_stack |= options.limits.stack.is_some();
    }
    let is_utc = |zone: &str| {
        ["", "UTC", "UTC0", "GMT", "GMT0"]
            .contains(&zone.trim_start_matches(':').trim_start_matches("Etc/"))
    };
    let zone = env::var("TZ").ok().filter(|zone| !names_zone && !is_utc(zone)).map(|zone| {
        format!("TZ is {zone} here, but tests run in UTC. To use that zone, set `env = [\"TZ={zone}\"]`.")
    });
    let stack = getrlimit(Resource::RLIMIT_STACK).ok().filter(|(soft, _)| !names_stack && *soft > STACK).map(|(soft, _)| {
        let size = Size(Some(soft).filter(|soft| *soft != RLIM_INFINITY));
        format!("The stack limit is larger here than the 8M that tests get. If they need it, set `stack = \"{size}\"`.")
    });
    let hard_limits = [
        (Resource::RLIMIT_AS, "-v"),
        (Resource::RLIMIT_DATA, "-d"),
        (Resource::RLIMIT_CPU, "-t"),
    ]
    .into_iter()
    .filter(|(resource, _)| getrlimit(*resource).is_ok_and(|(_, hard)| hard != RLIM_INFINITY))
    .map(|(_, option)| {
        format!(
            "`ulimit -H {option}` sets a limit here that grader cannot lift, and tests inherit it."
        )
    });
    let unknown = variables.into_iter().filter(|(name, value)| is_unknown(name, value)).map(|(name, value)| {
        format!("This machine does not have {name}={value}, so programs will ignore it. Install it, or correct the name.")
    });
    zone.into_iter()
        .chain(stack)
        .chain(hard_limits)
        .chain(unknown)
        .collect()
}

/// Whether a variable names a time zone or a locale that is not installed.
fn is_unknown(name: &str, value: &str) -> bool {
    let plain = |locale: &str| locale.to_lowercase().replace('-', "");
    match name {
        "TZ" => {
            !value.contains(',')
                && value.contains('/')
                && !Path::new("/usr/share/zoneinfo")
                    .join(value.trim_start_matches(':'))
                    .exists()
        }
        _ if (name == "LANG" || name.starts_with("LC_")) && value.contains('_') => {
            let listing = Program::new("locale").args(["-a"]).output();
            listing.is_ok_and(|it| {
                !String::from_utf8_lossy(&it.stdout)
                    .lines()
                    .any(|locale| plain(locale) == plain(value))
            })
        }
        _ => false,
    }
}

/// Tells the runtimes that size their heap by the machine about the memory limit, if staff have set one.
///
/// The JVM prints each variable that it takes options from, so it gets them from a script, which is put in the private
/// folder `scratch`. Returns the folder that must then come first on `PATH`.
pub fn tell_runtimes(request: &mut Request, scratch: &Path) -> Result<Option<PathBuf>> {
    let Some(limit) = request
        .memory
        .0
        .filter(|_| request.memory != machine::memory_limit())
    else {
        return Ok(None);
    };
    // The rest is for the runtime itself.
    let total = limit >> 20;
    let heap = (total * 3 / 4)
        .min(total.saturating_sub(80))
        .max(total / 3)
        .max(4);
    let told = [
        format!("NODE_OPTIONS=--max-old-space-size={heap}"),
        format!("GOMEMLIMIT={heap}MiB"),
    ];
    request.env.splice(..0, told.map(Into::into));

    let own_path = request
        .env
        .iter()
        .rev()
        .find_map(|it| it.to_str()?.strip_prefix("PATH="))
        .map(str::to_owned);
    let search_path = own_path
        .clone()
        .map(Into::into)
        .or(env::var_os("PATH"))
        .unwrap_or_default();
    let is_installed =
        |tool: &&str| env::split_paths(&search_path).any(|folder| folder.join(tool).is_file());
    let tools: Vec<&str> = ["java", "javac"].into_iter().filter(is_installed).collect();
    if tools.is_empty() {
        return Ok(None);
    }
    let name = PathBuf::from(format!("jvm-{heap}"));
    for tool in tools {
        let option = if tool == "javac" { "-J-XX" } else { "-XX" };
        let script = format!(
            "#!/bin/sh\nexec \"$(PATH=${{PATH##*\"${{0%/*}}\":}}; command -v {tool})\" \
             {option}:ErgoHeapSizeLimit={heap}m {option}:MaxRAMPercentage=100.0 \"$@\"\n"
        );
        static WRITING: Mutex<()> = Mutex::new(());
        let _turn = WRITING.lock();
        if !scratch.join(&name).join(tool).exists() {
            tree::force_file(scratch, &name.join(tool), 0o755, |file| {
                file.write_all(script.as_bytes())
            })
            .or_fault("cannot write the script that starts Java")?;
        }
    }
    let folder = scratch.join(name);
    request.ro.push(folder.clone());
    request
        .env
        .extend(own_path.map(|path| format!("PATH={}:{path}", folder.display()).into()));
    Ok(Some(folder))
}
