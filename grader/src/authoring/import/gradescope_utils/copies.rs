//! Which of the student's files the autograder expects, and where its scripts put them.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::run_script::PLUMBING;
use super::{Autograder, RUN_SCRIPT};
use crate::support::shell::{self, Call, Script};

const SUBMISSION: &str = "/autograder/submission";
const SOURCE: &str = "/autograder/source";

#[derive(Default)]
pub struct Copies {
    /// The student's files that a script or a test names.
    pub named: BTreeSet<String>,
    /// Those that are copied whatever happens.
    pub required: BTreeSet<String>,
    /// Each file of the autograder's that a student's file replaces, and the name of that.
    pub replaced: BTreeSet<(String, String)>,
    /// Whether files that no script names are copied among the autograder's.
    pub mixes_folders: bool,
    /// Whether a command has run in the submission, so that a file there may be its product.
    may_have_built: bool,
}

impl Copies {
    pub fn find(autograder: &Autograder) -> Self {
        let mut copies = Self::default();
        copies.follow(
            autograder,
            RUN_SCRIPT,
            "/autograder".into(),
            &mut BTreeSet::new(),
        );
        for name in checked_files(autograder) {
            if copies.mixes_folders && autograder.folder.join(&name).is_file() {
                copies.replaced.insert((name.clone(), name.clone()));
            }
            copies.named.insert(name);
        }
        copies
    }

    fn follow(
        &mut self,
        autograder: &Autograder,
        name: &str,
        mut dir: PathBuf,
        seen: &mut BTreeSet<String>,
    ) {
        let Some(text) = autograder.code.get(name) else {
            return;
        };
        if !shell::is_script(text) || !seen.insert(name.into()) {
            return;
        }
        let script = shell::read(text);
        for call in &script.calls {
            let paths: Vec<PathBuf> = (call.texts().into_iter())
                .filter(|word| !word.starts_with('-'))
                .map(|word| resolved(&dir, &expanded(word, &script)))
                .collect();
            match (call.program(), &paths[..]) {
                ("cd" | "pushd", [_, to]) => dir = to.clone(),
                ("cp" | "mv" | "ln" | "rsync", [_, from @ .., to]) => {
                    from.iter()
                        .for_each(|from| self.add(autograder, call, from, to));
                }
                (program, _) => {
                    self.may_have_built |= !PLUMBING.contains(&program)
                        && paths.iter().any(|path| path.starts_with(SUBMISSION));
                    for helper in paths.iter().take(2).filter_map(|path| inside(path, SOURCE)) {
                        if helper.ends_with(".sh") {
                            self.follow(autograder, &helper, dir.clone(), seen);
                        }
                    }
                }
            }
        }
    }

    fn add(&mut self, autograder: &Autograder, call: &Call, from: &Path, to: &Path) {
        let Some(name) = inside(from, SUBMISSION) else {
            return;
        };
        let target = inside(to, SOURCE);
        if name.is_empty() || name.contains(['*', '?', '[', '{', '$', '`']) {
            self.mixes_folders |= target.is_some_and(|it| it.is_empty());
            return;
        }
        if let Some(mut target) = target.map(PathBuf::from) {
            if autograder.folder.join(&target).is_dir() {
                target.extend(from.file_name());
            }
            if autograder.folder.join(&target).is_file() {
                self.replaced
                    .insert((target.display().to_string(), name.clone()));
            }
        }
        self.required
            .extend((!call.is_conditional && !self.may_have_built).then(|| name.clone()));
        self.named.insert(name);
    }
}

/// The names that are spelled out in calls of `check_submitted_files`.
fn checked_files(autograder: &Autograder) -> Vec<String> {
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"check_submitted_files\(\s*\[([^\]]*)\]").unwrap());
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"["'](\w[\w ./-]*)["']"#).unwrap());
    (autograder.code.values())
        .flat_map(|text| LIST.captures_iter(text))
        .filter_map(|list| list.get(1))
        .flat_map(|list| NAME.captures_iter(list.as_str()))
        .map(|name| name[1].to_owned())
        .filter(|name| !name.contains(".."))
        .collect()
}

/// `word` with the values of the script's variables, which may use each other.
fn expanded(word: &str, script: &Script) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+)\}|\$(\w+)").unwrap());
    const LONGEST_VALUE: usize = 200;
    let value = |found: &Captures| {
        let (whole, [name]) = found.extract();
        let mut values = script.assignments.iter().filter(|(it, _)| it == name);
        match (values.next(), values.next()) {
            (Some((_, only)), None) if only.text.len() <= LONGEST_VALUE => only.text.clone(),
            _ => whole.into(),
        }
    };
    (0..3).fold(word.into(), |word: String, _| {
        VARIABLE.replacen(&word, 8, value).into()
    })
}

fn resolved(dir: &Path, word: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in dir.join(word).components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
    }
    path
}

fn inside(path: &Path, folder: &str) -> Option<String> {
    Some(path.strip_prefix(folder).ok()?.to_str()?.into())
}
