//! Gives runs the Python that the caller's `PATH` names, where the sandbox would otherwise hide it.

mod installation;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use runner::Request;

use self::installation::{Command, Installation, on_path};
use super::launch::shell_words;
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

const NAMES: [&str; 2] = ["python3", "python"];
/// Every run can read these, less what is hidden in them.
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/lib", "/lib64", "/opt", "/nix", "/snap"];

/// What a Python must not bring into a run. The paths hold no symlink.
pub struct Secrets {
    hidden: Vec<PathBuf>,
    /// The submission, the reference and the samples. No Python that is in one of them is even started.
    solutions: Vec<PathBuf>,
}

impl Secrets {
    pub fn new(
        hidden: impl IntoIterator<Item = impl AsRef<Path>>,
        solutions: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Self {
        let real = |path: &Path| path.canonicalize().ok();
        Self {
            hidden: Vec::from_iter(hidden.into_iter().filter_map(|it| real(it.as_ref()))),
            solutions: Vec::from_iter(solutions.into_iter().filter_map(|it| real(it.as_ref()))),
        }
    }
}

/// By default the system's, which needs nothing.
#[derive(Default)]
pub struct Python {
    ro: Vec<PathBuf>,
    user_base: Option<PathBuf>,
    /// Holds a script for each of its commands.
    programs: Option<PathBuf>,
    /// Runs then get the system's, which will do only for commands that have no use for Python.
    pub refusal: Option<Refusal>,
    pub warnings: Vec<String>,
}

pub struct Refusal {
    pub fault: Error,
    /// The commands that would have been this Python's.
    pub commands: Vec<String>,
}

impl Python {
    /// Puts its scripts in the private folder `scratch`.
    pub fn of_caller(secrets: &Secrets, scratch: &Path) -> Result<Self> {
        let is_open = |path: &Path| {
            path.canonicalize()
                .is_ok_and(|real| SYSTEM.iter().any(|system| real.starts_with(system)))
                && holder(&secrets.hidden, path).is_none()
        };
        let is_systems = |file: &Path| is_open(file) && file.parent().is_some_and(is_open);
        let mut on_path = NAMES.into_iter().filter_map(on_path);
        let Some(named) = on_path.find(|file| !is_systems(file)) else {
            return Ok(Self::default());
        };
        let entrance = named.parent().expect("it is in a folder");

        // The control's sandbox knows of no submission, so the first answer stands, also where that is a refusal.
        static ASKED: OnceLock<Result<Installation, String>> = OnceLock::new();
        let asked = ASKED.get_or_init(|| {
            let around = holder(&secrets.solutions, entrance);
            match around.or_else(|| holder(&secrets.solutions, &named)) {
                Some(solution) => Err(format!(
                    "it is part of {}, which is being graded",
                    solution.display()
                )),
                None => Installation::ask(&named),
            }
        });
        let found = match asked {
            Ok(found) => found,
            Err(why) => return Ok(Self::refused(&named, why, Vec::new())),
        };
        if is_systems(&found.executable) {
            return Ok(Self::default());
        }
        let mut commands = BTreeMap::from_iter(found.commands(entrance));
        let linked = NAMES.into_iter().filter(|name| {
            installation::on_path(name).is_some_and(|file| file.parent() == Some(entrance))
        });
        commands.extend(linked.map(|name| (name.into(), Command::Interpreter)));
        let paths = found.paths();
        if let Some(why) = objection(found, &paths, secrets) {
            return Ok(Self::refused(&named, &why, commands.into_keys().collect()));
        }

        let programs = scratch.join("python");
        write_commands(&found.interpreter(), &commands, &programs)?;
        let paths = paths.into_iter().map(|(path, _)| path);
        // A link may lead into the system, and is then still needed.
        let ro: Vec<PathBuf> = paths
            .filter(|path| !is_systems(path))
            .chain([programs.clone()])
            .collect();
        Ok(Self {
            warnings: [passed_over_version(&named), slow_folder(&ro)]
                .into_iter()
                .flatten()
                .collect(),
            ro,
            user_base: found.user_base.clone(),
            programs: Some(programs),
            refusal: None,
        })
    }

    fn refused(named: &Path, why: &str, mut commands: Vec<String>) -> Self {
        commands.extend(NAMES.into_iter().chain(["pytest"]).map(Into::into));
        let message = format!(
            "tests cannot use {}, the Python on your PATH, because {why}. Put another Python first on PATH, or set \
             PATH in `env`.",
            named.display()
        );
        Self {
            warnings: vec![message.clone()],
            refusal: Some(Refusal {
                fault: Error::Fault(message),
                commands,
            }),
            ..Self::default()
        }
    }

    /// To be called after staff's options are applied.
    pub fn open(&self, request: &mut Request) {
        if self.programs(request).is_none() {
            return;
        }
        // Without mounts, nothing can be read-only inside what is writable.
        let is_needed = |path: &&PathBuf| !request.rw.iter().any(|open| path.starts_with(open));
        request.ro.extend(self.ro.iter().filter(is_needed).cloned());
        if let Some(base) = &self.user_base {
            let variable = OsString::from_iter(["PYTHONUSERBASE=".as_ref(), base.as_os_str()]);
            request.env.insert(0, variable);
        }
    }

    pub fn has_command(&self, name: &str) -> bool {
        let mut programs = self.programs.iter();
        !name.contains('/') && programs.any(|folder| folder.join(name).is_file())
    }

    /// The folder that must come first on `PATH`, unless staff have set their own.
    pub fn programs(&self, request: &Request) -> Option<PathBuf> {
        self.programs.clone().filter(|_| !sets_path(&request.env))
    }
}

pub fn sets_path(variables: &[impl AsRef<std::ffi::OsStr>]) -> bool {
    variables
        .iter()
        .any(|it| it.as_ref().as_encoded_bytes().starts_with(b"PATH="))
}

/// The one of `folders` that `path` is really in.
fn holder<'a>(folders: &'a [PathBuf], path: &Path) -> Option<&'a PathBuf> {
    let real = path.canonicalize().ok()?;
    folders.iter().find(|folder| real.starts_with(folder))
}

/// Why opening `paths` would give something away. They may be inside what is hidden, as a `.venv` is.
fn objection(
    found: &Installation,
    paths: &[(PathBuf, PathBuf)],
    secrets: &Secrets,
) -> Option<String> {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let closed = || secrets.hidden.iter().chain(&secrets.solutions).chain(&home);
    let is_systems = |real: &Path| SYSTEM.iter().any(|system| real.starts_with(system));
    for (path, real) in paths {
        let shown = path.display();
        if let Some(solution) = holder(&secrets.solutions, real) {
            return Some(format!("it needs {shown}, inside {}", solution.display()));
        }
        // What the system's folders hold is hidden in them as it always is.
        if is_systems(real) && holder(&secrets.hidden, real).is_none() {
            continue;
        }
        if let Some(secret) = closed().find(|secret| secret.starts_with(real)) {
            return Some(format!(
                "opening its folder {shown} would open {}, which must stay hidden",
                secret.display()
            ));
        }
    }
    let prefixes = [&found.prefix, &found.base_prefix].map(|it| it.canonicalize().ok());
    let is_prefix = |secret: &&PathBuf| prefixes.iter().flatten().any(|it| it == *secret);
    if let Some(secret) = closed().find(|it| is_prefix(it) && !is_systems(it) && *it != "/") {
        return Some(format!(
            "it is installed directly in {}, whose `lib` and `bin` may hold anything",
            secret.display()
        ));
    }
    let mut sources = found.copied_from.iter();
    let solution = sources.find_map(|source| holder(&secrets.solutions, source))?;
    Some(format!(
        "a copy of {} is installed in it, which `pip uninstall` would remove",
        solution.display()
    ))
}

/// Scripts, because a link would lose the virtual environment, and a shim takes longer than most tests.
fn write_commands(
    interpreter: &Path,
    commands: &BTreeMap<String, Command>,
    folder: &Path,
) -> Result<()> {
    let write = |path: &Path, content: &[u8]| {
        let scratch = folder.parent().expect("it is in the scratch folder");
        let inner = path.strip_prefix(scratch).expect("it is in the folder");
        tree::force_file(scratch, inner, 0o755, |file| file.write_all(content))
            .or_fault("cannot write the scripts that start Python")
    };
    for (name, command) in commands {
        let mut words = vec![interpreter.into()];
        if let Command::Script(file) = command {
            // Python imports from a script's folder, where `pytest.py` would be taken for the module.
            let copy = folder.join(".scripts").join(name).join(name);
            let text = fs::read(file).or_fault(format_args!("cannot read {}", file.display()))?;
            write(&copy, &text)?;
            words.push(copy.into());
        }
        let script = [b"#!/bin/sh\nexec ", &*shell_words(&words)?, b" \"$@\"\n"];
        write(&folder.join(name), &script.concat())?;
    }
    Ok(())
}

/// The caller's shell heeds `pyenv local`, but that file could be a student's.
fn passed_over_version(named: &Path) -> Option<String> {
    if !named.parent()?.ends_with("shims") || env::var_os("PYENV_VERSION").is_some() {
        return None;
    }
    let current = env::current_dir().ok()?;
    let mut files = current.ancestors().map(|up| up.join(".python-version"));
    Some(format!(
        "{} does not choose the Python for tests. To choose one, use `pyenv shell` or `pyenv global`.",
        files.find(|file| file.is_file())?.display()
    ))
}

/// For root, `runner` opens a private folder file by file.
fn slow_folder(paths: &[PathBuf]) -> Option<String> {
    let is_private = |path: &&PathBuf| {
        path.ends_with("lib") && path.metadata().is_ok_and(|it| it.mode() & 0o004 == 0)
    };
    let folder = paths.iter().find(is_private)?.display();
    nix::unistd::geteuid().is_root().then(|| {
        format!("{folder} is private, so every test waits while its files are opened. To save that time, run `chmod -R o+rX` on it.")
    })
}
