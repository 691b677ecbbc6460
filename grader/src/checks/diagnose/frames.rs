//! The frames of a stack, and which of them a student is shown.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::checks::ending::{file_and_line, notebook_cell, own_source};
use crate::support::code_spans::code;
use crate::support::{text, tree};

const SHOWN_FRAMES: usize = 12;
/// How the names of a language's own functions start, which a program may have linked in.
const RUNTIME_PREFIXES: [&str; 12] = [
    "_",
    "std::",
    "core::",
    "alloc::",
    "<std::",
    "<core::",
    "<alloc::",
    "rust_",
    "operator new",
    "operator delete",
    "pthread_",
    "malloc_",
];
const RUNTIME_NAMES: [&str; 10] = [
    "abort",
    "raise",
    "gsignal",
    "malloc",
    "free",
    "cfree",
    "start_thread",
    "clone",
    "clone3",
    "execute_native_thread_routine",
];

/// In a stack, the innermost comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Its code is in the work directory, and not in a library of the machine's.
    pub is_local: bool,
    /// How often the stack has it again, as in a recursion.
    pub repeats: usize,
}

/// The student's files, in the directory where they ran.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub dir: Option<&'a Path>,
    pub files: &'a [String],
}

/// Each distinct item where it first comes, with how often it comes again. That folds any pattern of recursion.
pub fn fold<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let (mut folded, mut seen) = (Vec::<(T, usize)>::new(), HashMap::<T, usize>::new());
    for item in items {
        match seen.get(&item) {
            Some(&index) => folded[index].1 += 1,
            None => {
                seen.insert(item.clone(), folded.len());
                folded.push((item, 0));
            }
        }
    }
    folded
}

impl Frame {
    /// Whether a student or staff wrote it, as far as its name tells.
    pub fn is_of_program(&self) -> bool {
        let name = self.function.as_str();
        // A template's name starts with its return type.
        let is_template = name
            .split('<')
            .next()
            .is_some_and(|it| it.contains(" std::"));
        self.is_local
            && !is_template
            && !RUNTIME_NAMES.contains(&name)
            && !RUNTIME_PREFIXES.iter().any(|it| name.starts_with(it))
    }

    /// ``at list.c:5, in `insert` ``, or as much of that as is known.
    pub fn place(&self) -> String {
        let line = self.file.as_ref().map(|file| match self.line {
            Some(line) => format!("at {}", file_and_line(file, line)),
            None => format!("in {}", text::brief(file, 200)),
        });
        let function = (!["", "<module>"].contains(&self.function.as_str()))
            .then(|| format!("in {}", code(text::brief(&self.function, 80))));
        Vec::from_iter(line.into_iter().chain(function)).join(", ")
    }
}

impl Sources<'_> {
    /// The frames in the student's files, under the names that the student knows. Failing that, those without a file.
    pub fn own(&self, frames: &[Frame]) -> Vec<Frame> {
        let in_own_file = |frame: &Frame| {
            let path = frame.file.as_ref()?;
            let is_elsewhere = path.starts_with('/')
                && self
                    .dir
                    .is_some_and(|dir| !Path::new(path).starts_with(dir));
            let file = own_source(path, self.files).filter(|_| !is_elsewhere)?;
            Some(Frame {
                file: Some(file),
                ..frame.clone()
            })
        };
        let mut own: Vec<Frame> = frames.iter().filter_map(in_own_file).collect();
        if own.is_empty() {
            let is_named = |it: &&Frame| it.file.is_none() && !it.function.is_empty();
            own.extend(
                frames
                    .iter()
                    .filter(is_named)
                    .filter(|it| it.is_of_program())
                    .cloned(),
            );
        }
        own.dedup_by(|outer, inner| {
            let is_same = outer.place() == inner.place();
            if is_same {
                inner.repeats = inner
                    .repeats
                    .saturating_add(outer.repeats)
                    .saturating_add(1);
            }
            is_same
        });
        own
    }

    /// A line for each of the student's `own` frames, with its source.
    pub fn listing(&self, own: &[Frame]) -> String {
        let mut lines = String::new();
        for frame in own.iter().take(SHOWN_FRAMES) {
            lines += &frame.place();
            if frame.repeats > 0 {
                lines += &format!(" ({} calls deep)", frame.repeats.saturating_add(1));
            }
            let source = frame.file.as_ref().zip(frame.line);
            match source.and_then(|(file, line)| source_line(self.dir?, file, line as usize)) {
                Some(code) if !code.is_empty() => lines += &format!(":  {code}\n"),
                _ => lines += "\n",
            }
        }
        if own.len() > SHOWN_FRAMES {
            lines += &format!(
                "and {}\n",
                text::count(own.len() - SHOWN_FRAMES, "more call")
            );
        }
        lines
    }
}

/// The text of a line, counted from 1, of a file in `dir`.
pub fn source_line(dir: &Path, file: &str, line: usize) -> Option<String> {
    let source = match notebook_cell(file) {
        Some((notebook, cell)) => cell_source(dir, notebook, cell)?.into_bytes(),
        None => tree::read_regular(dir, Path::new(file), 256 << 10).unwrap_or_default(),
    };
    let code = source
        .split(|byte| *byte == b'\n')
        .nth(line.checked_sub(1)?);
    Some(text::brief(code.unwrap_or_default().trim_ascii(), 100))
}

/// The text of a code cell, counted from 1.
pub fn cell_source(dir: &Path, notebook: &str, number: usize) -> Option<String> {
    let saved = tree::read_regular(dir, Path::new(notebook), 4 << 20).ok()?;
    let notebook: serde_json::Value = serde_json::from_slice(&saved).ok()?;
    let cells = notebook["cells"].as_array()?.iter();
    let mut code = cells.filter(|cell| cell["cell_type"] == "code");
    let source = &code.nth(number.checked_sub(1)?)?["source"];
    match source.as_array() {
        Some(lines) => lines.iter().map(serde_json::Value::as_str).collect(),
        None => source.as_str().map(Into::into),
    }
}
