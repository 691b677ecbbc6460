//! What a test works with.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::users::{Caller, TEACHER};
use crate::{Call, Host, Process, emulated, json, processes, sys};

/// The caller's work directory, in which the test and its commands start.
pub const WORK: &str = "/srv/work";

/// A throwaway machine. Helpers that make a file give it to the caller, and return its absolute path.
pub struct World {
    pub host: Host,
    /// The caller's user and group id.
    pub uid: u32,
    /// The caller's home.
    pub home: &'static str,
    /// The caller's `PATH`.
    pub path: String,
    /// Whether this is a real host, not an emulated one.
    pub native: bool,
    caller: Caller,
    is_caller: AtomicBool,
    exported: Mutex<Vec<(String, String)>>,
    old_processes: BTreeSet<i32>,
}

impl World {
    pub(crate) fn new(host: Host, native: bool) -> Self {
        let caller = Caller::new(host, !native);
        let world = Self {
            host,
            uid: caller.user.id,
            home: caller.user.home,
            path: if native {
                std::env::var("PATH").unwrap()
            } else {
                emulated::PATH.into()
            },
            native,
            caller,
            is_caller: AtomicBool::new(false),
            exported: Mutex::default(),
            old_processes: processes::ids(),
        };
        fs::create_dir_all(TEACHER.home).unwrap();
        world.chown(TEACHER.home, TEACHER.id);
        world.cd(world.mkdir(WORK));
        world
    }

    /// Makes a folder, and those above it that are missing.
    #[track_caller]
    pub fn mkdir(&self, path: impl AsRef<Path>) -> String {
        let path = absolute(path);
        let missing: Vec<&Path> = path
            .ancestors()
            .take_while(|folder| !folder.exists())
            .collect();
        for folder in missing.into_iter().rev() {
            checked(folder, fs::create_dir(folder));
            self.chown(folder, self.uid);
        }
        text(&path)
    }

    /// Writes a file, making its folders.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> String {
        let path = absolute(path);
        self.mkdir(path.parent().unwrap());
        checked(&path, fs::write(&path, content));
        self.chown(&path, self.uid)
    }

    /// Writes a file that can be executed.
    #[track_caller]
    pub fn script(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> String {
        self.chmod(self.write(path, content), 0o755)
    }

    /// Makes `link` point to `target`.
    #[track_caller]
    pub fn symlink(&self, target: impl AsRef<Path>, link: impl AsRef<Path>) -> String {
        let link = absolute(link);
        self.mkdir(link.parent().unwrap());
        checked(&link, symlink(target, &link));
        self.chown(link, self.uid)
    }

    /// Copies a file or a tree, such as an example under [`REPO`](crate::REPO), so that it is called `to`.
    #[track_caller]
    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> String {
        let (from, to) = (absolute(from), absolute(to));
        if let Ok(target) = from.read_link() {
            return self.symlink(target, to);
        }
        if from.is_dir() {
            self.mkdir(&to);
            for name in self.list(&from) {
                self.copy(from.join(&name), to.join(&name));
            }
        } else {
            self.write(&to, checked(&from, fs::read(&from)));
        }
        self.chmod(to, checked(&from, fs::metadata(&from)).permissions().mode())
    }

    #[track_caller]
    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) -> String {
        let path = absolute(path);
        checked(
            &path,
            fs::set_permissions(&path, Permissions::from_mode(mode)),
        );
        text(&path)
    }

    /// Sets both the user and the group to `id`.
    #[track_caller]
    pub fn chown(&self, path: impl AsRef<Path>, id: u32) -> String {
        let path = absolute(path);
        checked(&path, lchown(&path, Some(id), Some(id)));
        text(&path)
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = absolute(path);
        checked(&path, fs::read_to_string(&path))
    }

    /// The metadata of the path itself, even if it is a symbolic link.
    #[track_caller]
    pub fn stat(&self, path: impl AsRef<Path>) -> fs::Metadata {
        let path = absolute(path);
        checked(&path, path.symlink_metadata())
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        absolute(path).symlink_metadata().is_ok()
    }

    /// The names in a folder, sorted.
    #[track_caller]
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let folder = absolute(folder);
        let entries = checked(&folder, fs::read_dir(&folder));
        let mut names: Vec<String> = entries
            .map(|entry| text(entry.unwrap().file_name().as_ref()))
            .collect();
        names.sort();
        names
    }

    /// The living processes that have started since the world did.
    pub fn processes(&self) -> Vec<Process> {
        processes::living_except(&self.old_processes)
    }

    /// Makes later commands start in `folder`. The relative paths of the other helpers still start at [`WORK`].
    #[track_caller]
    pub fn cd(&self, folder: impl AsRef<Path>) {
        let folder = absolute(folder);
        checked(&folder, std::env::set_current_dir(&folder));
    }

    /// Sets a variable for all later commands.
    pub fn export(&self, name: &str, value: &str) {
        self.exported
            .lock()
            .unwrap()
            .push((name.into(), value.into()));
    }

    /// A command that the caller runs, with no sandbox.
    pub fn call(&self, words: &[&str]) -> Call {
        let mut command = self.plain_command(words);
        if !self.is_caller.load(Ordering::Relaxed) {
            sys::start_as(&mut command, self.caller.clone());
        }
        Call::new(command)
    }

    /// A command that root runs, free of the host's restrictions: a server, say.
    pub fn call_as_root(&self, words: &[&str]) -> Call {
        Call::new(self.plain_command(words)).env("HOME", "/root")
    }

    /// A shell script that the caller runs, with no sandbox.
    pub fn sh(&self, script: &str) -> Call {
        self.call(&["sh", "-c", script])
    }

    /// `runner OPTIONS -- COMMAND`, run by the caller.
    pub fn runner(&self, options: &[&str], command: &[&str]) -> Call {
        self.call(&[&["runner"], options, &["--"], command].concat())
    }

    /// `runner OPTIONS -- sh -c SCRIPT`, run by the caller.
    pub fn runner_sh(&self, options: &[&str], script: &str) -> Call {
        self.runner(options, &["sh", "-c", script])
    }

    /// Checks that `script` starts but fails under `runner`, and then, as a control, that it succeeds without.
    #[track_caller]
    pub fn denied(&self, options: &[&str], script: &str) {
        self.denied_and(options, script, || ());
    }

    /// Like [`World::denied`]. `unharmed` looks at the effect from outside, before the control has any.
    #[track_caller]
    pub fn denied_and(&self, options: &[&str], script: &str, unharmed: impl FnOnce()) {
        let report = self
            .runner_sh(options, &format!("echo started; {script}"))
            .json();
        report.has(json!({"status": "exited"}));
        assert!(
            report.text("stdout").starts_with("started\n"),
            "did not start: {report}"
        );
        assert!(report["exit_code"] != 0, "was allowed: {report}");
        unharmed();
        let control = self.sh(script).run();
        assert!(
            control.code == 0,
            "fails without the sandbox too: {control}"
        );
    }

    /// Makes this process the caller for good, so that later commands need nothing between fork and exec.
    pub fn become_caller(&self) {
        self.caller.assume().unwrap();
        self.is_caller.store(true, Ordering::Relaxed);
    }

    fn plain_command(&self, words: &[&str]) -> Command {
        // Found here, because a search of a changed PATH would cost each spawn a fork.
        let mut on_path = self
            .path
            .split(':')
            .map(|folder| Path::new(folder).join(words[0]));
        let found = on_path.find(|program| !words[0].contains('/') && program.is_file());
        let mut command = Command::new(found.unwrap_or_else(|| words[0].into()));
        command.args(&words[1..]).env_clear();
        command.envs([("PATH", self.path.as_str()), ("HOME", self.home)]);
        command.envs(self.exported.lock().unwrap().iter().cloned());
        command
    }
}

fn absolute(path: impl AsRef<Path>) -> PathBuf {
    Path::new(WORK).join(path)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[track_caller]
fn checked<T>(path: &Path, result: std::io::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{}: {error}", path.display()),
    }
}
