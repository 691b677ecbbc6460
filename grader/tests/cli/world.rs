//! A temporary folder to work in, and the commands that run there.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Done, Json, binaries};

/// Relative paths and commands start in `work`, beside which are `home` and `tmp`.
pub struct World {
    pub root: String,
    _folder: TempDir,
}

impl World {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("grader-test-").unwrap();
        for name in ["work", "home", "tmp"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        Self {
            root: folder.path().canonicalize().unwrap().display().to_string(),
            _folder: folder,
        }
    }

    pub fn path(&self, path: impl AsRef<Path>) -> String {
        Path::new(&self.root)
            .join("work")
            .join(path)
            .display()
            .to_string()
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path)).unwrap();
    }

    /// Writes a file, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.mkdir(path.as_ref().parent().unwrap());
        fs::write(self.path(path), content).unwrap();
    }

    /// Copies a tree, so that it is called `to`.
    pub fn copy(&self, from: impl AsRef<Path>, to: &str) {
        self.call(&["cp", "-R", &self.path(from), to]).ok();
        self.call(&["chmod", "-R", "u+w", to]).ok();
    }

    /// Removes a folder, if it is there.
    pub fn remove(&self, folder: impl AsRef<Path>) {
        if self.exists(&folder) {
            fs::remove_dir_all(self.path(folder)).unwrap();
        }
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).expect(&path)
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        fs::symlink_metadata(self.path(path)).is_ok()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// A command with none of the user's environment. Tools in their home would be outside the sandbox.
    pub fn call(&self, words: &[&str]) -> Call<'_> {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env_clear();
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin",
            binaries::FOLDER.display()
        );
        Call(command, self)
            .cwd(".")
            .env("PATH", &path)
            .env("HOME", &format!("{}/home", self.root))
            .env("TMPDIR", &format!("{}/tmp", self.root))
    }

    pub fn sh(&self, script: &str) -> Call<'_> {
        self.call(&["sh", "-c", script])
    }
}

/// A command that has not started yet.
#[must_use]
pub struct Call<'a>(Command, &'a World);

impl Call<'_> {
    pub fn cwd(mut self, folder: &str) -> Self {
        self.0.current_dir(self.1.path(folder));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn input(mut self, text: String) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.rewind().unwrap();
        self.0.stdin(file);
        self
    }

    /// Runs it to its end, whatever its exit status. What it prints must be UTF-8.
    pub fn run(mut self) -> Done {
        let words = [self.0.get_program()].into_iter().chain(self.0.get_args());
        let line = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        let output = self.0.output().expect(&line);
        Done {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).expect(&line),
            stderr: String::from_utf8(output.stderr).expect(&line),
            line,
        }
    }

    /// Runs it, and checks that it exits with 0.
    #[track_caller]
    pub fn ok(self) -> Done {
        let done = self.run();
        assert!(done.code == 0, "failed: {done}");
        done
    }

    /// Runs it, whatever its exit status, and parses its standard output.
    #[track_caller]
    pub fn json(self) -> Json {
        let done = self.run();
        match serde_json::from_str(&done.stdout) {
            Ok(value) => Json {
                value,
                from: Some(done),
            },
            Err(error) => panic!("printed no JSON ({error}): {done}"),
        }
    }
}
