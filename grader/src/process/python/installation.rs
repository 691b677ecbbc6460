//! Finds a Python on the caller's `PATH`, and asks it where its files are.

use std::env;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::process::program::Program;
use crate::support::text;

/// A cluster's file system can be very slow at first.
const TIMEOUT: Duration = Duration::from_secs(60);
/// `lib` also has the C libraries of pyenv, uv and conda. conda has its own time zones and terminals.
const LIBRARIES: [&str; 4] = ["lib", "lib64", "share/zoneinfo", "share/terminfo"];
const LONGEST_SCRIPT: u64 = 1 << 20;

/// The file that the caller's shell would start, if no relative folder is searched.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0)
}

/// What `describe.py` prints.
#[derive(Deserialize)]
pub struct Installation {
    pub executable: PathBuf,
    pub prefix: PathBuf,
    pub base_prefix: PathBuf,
    /// Only if it has packages there.
    pub user_base: Option<PathBuf>,
    folders: Vec<PathBuf>,
    pub copied_from: Vec<PathBuf>,
}

pub enum Command {
    Interpreter,
    /// Such as `pytest`.
    Script(PathBuf),
}

impl Installation {
    /// `python` may be a shim. It starts in `/`, so that no file in the current directory chooses the version.
    pub fn ask(python: &Path) -> Result<Self, String> {
        let output = Program::new(python)
            .args(["-S", "-B", "-c", include_str!("describe.py")])
            .without(|name, _| {
                name.starts_with("PYTHON")
                    && !["PYTHONUSERBASE", "PYTHONNOUSERSITE"].contains(&name)
                    || name == "PYENV_DIR"
            })
            .dir("/")
            .timeout(TIMEOUT)
            .output()
            .map_err(|cause| format!("it cannot be started: {cause}"))?;
        let said = String::from_utf8_lossy(&output.stdout);
        serde_json::from_str(said.lines().last().unwrap_or_default()).map_err(|_| {
            let errors = String::from_utf8_lossy(&output.stderr);
            format!(
                "it does not run as a Python 3: {}",
                text::brief(text::one_line(errors.trim()).as_str(), 300)
            )
        })
    }

    pub fn is_virtual(&self) -> bool {
        self.prefix != self.base_prefix
    }

    /// A virtual environment is known by the link that starts it.
    pub fn interpreter(&self) -> PathBuf {
        let real = self.executable.canonicalize().ok();
        real.filter(|_| !self.is_virtual())
            .unwrap_or_else(|| self.executable.clone())
    }

    /// What it needs to read, each with where that really is. What `.pth` files name is not among them.
    pub fn paths(&self) -> Vec<(PathBuf, PathBuf)> {
        let mut paths = vec![self.interpreter()];
        for prefix in [&self.prefix, &self.base_prefix] {
            paths.extend(LIBRARIES.map(|name| prefix.join(name)));
        }
        // The `bin` of a base may hold compilers, which would displace the system's and lack their own files.
        if self.is_virtual() {
            paths.extend(["pyvenv.cfg", "bin"].map(|name| self.prefix.join(name)));
        }
        paths.extend(self.folders.iter().cloned());
        let mut needed: Vec<(PathBuf, PathBuf)> = Vec::new();
        for path in paths {
            let Ok(real) = path.canonicalize() else {
                continue;
            };
            let holds_it = |(outer, real_outer): &(PathBuf, PathBuf)| {
                path.strip_prefix(outer)
                    .is_ok_and(|rest| real_outer.join(rest) == real)
            };
            if !needed.iter().any(holds_it) {
                needed.push((path, real));
            }
        }
        needed
    }

    /// Those of its commands that the caller's `PATH` leads to, directly or through the folder `entrance`.
    pub fn commands(&self, entrance: &Path) -> Vec<(String, Command)> {
        let interpreter = self.executable.canonicalize().ok();
        let folders = [Some(&self.prefix), self.user_base.as_ref()];
        let mut commands = Vec::new();
        for folder in folders.into_iter().flatten().map(|top| top.join("bin")) {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let (file, name) = (entry.path(), entry.file_name());
                let name = name.to_string_lossy();
                let is_reached = on_path(&name)
                    .is_some_and(|found| found == file || found.parent() == Some(entrance));
                if !is_reached {
                    continue;
                } else if file.canonicalize().ok() == interpreter {
                    commands.push((name.into(), Command::Interpreter));
                } else if is_python_script(&file) {
                    commands.push((name.into(), Command::Script(file)));
                }
            }
        }
        commands
    }
}

/// Where the interpreter's path is long or has a space, installers start it from a second line that Python ignores.
fn is_python_script(file: &Path) -> bool {
    let is_small = file
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() <= LONGEST_SCRIPT);
    let mut start = Vec::new();
    if is_small {
        _ = fs::File::open(file).and_then(|file| file.take(1024).read_to_end(&mut start));
    }
    let start = String::from_utf8_lossy(&start);
    let mut lines = start.lines();
    let program = lines.next().and_then(|line| line.strip_prefix("#!"));
    program.is_some_and(|program| {
        let name = program.rsplit('/').next().unwrap_or(program);
        name.contains("python") || lines.next().is_some_and(|it| it.starts_with("'''exec'"))
    })
}
