//! An assignment in the making: its files, its TOML, and what staff must be told.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::authoring::tree::Tree;
use crate::load::load_unrecorded;
use crate::support::error::{Context, Result};

/// TOML in the order written, with comments.
#[derive(Default)]
pub struct Toml(String);

impl Toml {
    pub fn table(&mut self, header: &str) -> &mut Self {
        let _ = writeln!(self.0, "\n{header}");
        self
    }

    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>) -> &mut Self {
        let value = match value.into() {
            toml::Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                (number as i64).into()
            }
            value => value,
        };
        let _ = writeln!(self.0, "{key} = {value}");
        self
    }

    pub fn set_some(&mut self, key: &str, value: Option<impl Into<toml::Value>>) -> &mut Self {
        match value {
            Some(value) => self.set(key, value),
            None => self,
        }
    }

    pub fn timeout(&mut self, seconds: f64) -> &mut Self {
        self.set(
            "timeout",
            format!("{}s", (seconds * 1000.0).ceil() / 1000.0),
        )
    }

    pub fn comment(&mut self, text: &str) -> &mut Self {
        for line in text.lines() {
            let _ = writeln!(self.0, "{}", format!("# {}", printable(line)).trim_end());
        }
        self
    }

    pub fn append(&mut self, other: &Toml) {
        self.0.push_str(&other.0);
    }

    pub fn append_as_comment(&mut self, other: &Toml) {
        self.table("# Not carried over:")
            .comment(other.0.trim_start());
    }

    /// For the tools whose tests see the files that earlier tests left.
    pub fn share_directory(&mut self) -> &mut Self {
        self.comment("As before, tests run in order in one directory. If none needs another's files, remove this")
            .comment("line, and they run in parallel.")
            .set("shared_directory", true)
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub struct Draft {
    pub tree: Tree,
    /// By the folder that each is in. The main one's is empty.
    tomls: BTreeMap<PathBuf, Toml>,
    notes: Vec<String>,
    /// Nothing outside this folder is copied, whatever a link in the source says.
    root: PathBuf,
}

impl Draft {
    pub fn new(root: &Path) -> Self {
        Self {
            tree: Tree::default(),
            tomls: BTreeMap::new(),
            notes: Vec::new(),
            root: root.into(),
        }
    }

    pub fn note(&mut self, text: impl AsRef<str>) {
        self.notes.push(printable(text.as_ref()));
    }

    pub fn assignment(&mut self, folder: impl AsRef<Path>, toml: Toml) {
        self.tomls.insert(folder.as_ref().into(), toml);
    }

    pub fn copy(&mut self, source: &Path, path: impl AsRef<Path>) -> Result<()> {
        self.copy_if(source, path, |_| true)
    }

    /// `keep` is asked about each file and folder in `source`.
    pub fn copy_if(
        &mut self,
        source: &Path,
        path: impl AsRef<Path>,
        keep: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let mut strays = Vec::new();
        self.tree.copy(source, path, |file| {
            if !keep(file) {
                return false;
            }
            let is_inside = file
                .canonicalize()
                .is_ok_and(|real| real.starts_with(&self.root));
            strays.extend((!is_inside).then(|| file.to_owned()));
            is_inside
        })?;
        for stray in strays {
            self.note(format!(
                "{} is a link that leads out of the course, and was not copied.",
                stray.display()
            ));
        }
        Ok(())
    }

    fn write_tomls(&mut self) {
        let mut seen = HashSet::new();
        self.notes.retain(|note| seen.insert(note.clone()));
        for (folder, toml) in &self.tomls {
            let mut whole = Toml::default();
            if folder == Path::new("") && !self.notes.is_empty() {
                whole.comment("Not carried over, or for you to check:");
                for note in &self.notes {
                    whole.comment(&format!("- {note}"));
                }
                whole.0.push('\n');
            }
            whole.append(toml);
            self.tree.text(folder.join("assignment.toml"), whole.0);
        }
    }

    /// Notes what `grader` will object to once the draft is in `folder`, such as a bad annotation in a script.
    pub fn try_loading(&mut self, folder: &Path) -> Result<()> {
        self.write_tomls();
        let private = tempfile::tempdir().or_fault("cannot make a temporary folder")?;
        let staged = self.tree.stage(private.path())?;
        if let Err(error) = load_unrecorded(staged.path()) {
            let error = error
                .to_string()
                .replace(&*staged.path().to_string_lossy(), &folder.to_string_lossy());
            let summary: Vec<_> = error.lines().take(2).map(str::trim).collect();
            self.note(format!("Fix this first: {}", summary.join(" ")));
        }
        Ok(())
    }

    /// Writes the assignment, and returns the notes.
    pub fn create(mut self, folder: &Path) -> Result<Vec<String>> {
        self.write_tomls();
        self.tree.create(folder)?;
        Ok(self.notes)
    }
}
