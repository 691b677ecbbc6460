//! What only the compiler knows: the text after macros, and whether two types are the same.

use std::path::{Path, PathBuf};

use super::{CPP_EXTENSIONS, Inspection, has_extension};
use crate::process::program::{Output, Program};
use crate::support::error::{Context, Result};
use crate::support::files::in_memory;

/// A line of one of the student's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

/// A translation unit after the preprocessor, less everything that is not the student's.
#[derive(Default)]
pub struct Expanded {
    pub text: String,
    /// For each line of `text`.
    pub places: Vec<Place>,
    /// Headers with their quotes or brackets, as the student's files include them.
    pub includes: Vec<(String, Place)>,
}

pub struct Unit<'a> {
    pub file: &'a str,
    pub is_cpp: bool,
    inspection: &'a Inspection,
}

impl<'a> Unit<'a> {
    pub fn new(file: &'a str, inspection: &'a Inspection) -> Self {
        let is_cpp = has_extension(file, &CPP_EXTENSIONS)
            || (inspection.headers_are_cpp && !has_extension(file, &["c"]));
        Self {
            file,
            is_cpp,
            inspection,
        }
    }

    /// Runs the compiler on a file that includes this one, and goes on with `more`.
    fn compile(&self, options: &[&str], more: &str) -> Result<Output> {
        let compiler = self
            .inspection
            .compiler
            .as_deref()
            .unwrap_or(if self.is_cpp { "g++" } else { "gcc" });
        let fits =
            |flag: &&String| !flag.starts_with("-std=") || flag.contains("++") == self.is_cpp;
        let run = || {
            let input = in_memory(format!("#include \"./{}\"\n{more}", self.file).as_bytes())?;
            Program::new(compiler)
                .args(self.inspection.flags.iter().filter(fits))
                .args(
                    self.inspection
                        .header_folders
                        .iter()
                        .flat_map(|folder| ["-idirafter", folder]),
                )
                .args(options)
                .args(["-w", "-x", if self.is_cpp { "c++" } else { "c" }, "-"])
                .envs([("LC_ALL", "C")])
                .stdin(input)
                .output()
        };
        run().or_fault(format_args!(
            "a [[source]] rule needs {compiler}, which cannot be run"
        ))
    }

    /// The inner error is what the compiler said.
    pub fn expand(&self) -> Result<Result<Expanded, String>> {
        let output = self.compile(&["-E", "-dI"], "")?;
        if !output.ending.is_success() {
            return Ok(Err(String::from_utf8_lossy(
                &crate::support::text::without_colour(&output.stderr),
            )
            .into()));
        }
        let mut expanded = Expanded::default();
        // Files are told apart by how they were entered, because `#line` can give them any name.
        let mut entered: Vec<Option<String>> = Vec::new();
        let mut line = 0;
        for text in String::from_utf8_lossy(&output.stdout).lines() {
            if let Some((number, path, flags)) = line_marker(text) {
                match flags.split_whitespace().next() {
                    Some("1") => entered.push(student_file(Path::new(path), self.inspection)),
                    Some("2") => _ = entered.pop(),
                    _ => {}
                }
                line = number;
                continue;
            }
            if let Some(Some(file)) = entered.last() {
                let place = Place {
                    file: file.clone(),
                    line,
                };
                if text.starts_with("#include") || text.starts_with("#import") {
                    let header = text.split_once(' ').map_or("", |(_, header)| {
                        header.split(" /*").next().unwrap_or(header)
                    });
                    expanded.includes.push((header.trim().into(), place));
                } else if !text.trim().is_empty() && !text.starts_with('#') {
                    expanded.text.extend([text, "\n"]);
                    expanded.places.push(place);
                }
            }
            line += 1;
        }
        Ok(Ok(expanded))
    }

    /// Which of `prototypes` this unit defines. Defining one again is a "redefinition" only if the types agree.
    pub fn defines(&self, prototypes: &[(&str, &str)]) -> Result<Vec<bool>> {
        let marker = uuid::Uuid::new_v4().simple();
        let mut more =
            String::from("#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n");
        for (index, (name, prototype)) in prototypes.iter().enumerate() {
            if name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                more += &format!("#undef {name}\n");
            }
            more += &format!(
                "#line 1 \"{marker}-{index}\"\n{} {{}}\n",
                prototype.trim().trim_end_matches(';')
            );
        }
        let said = self.compile(&["-fsyntax-only"], &more)?.stderr;
        let said = String::from_utf8_lossy(&said);
        let is_redefined = |index| {
            let own = format!("{marker}-{index}:");
            said.lines()
                .any(|line| line.starts_with(&own) && line.contains("error: redefinition of"))
        };
        Ok((0..prototypes.len()).map(is_redefined).collect())
    }
}

/// `# 12 "path" 1 3`: the next line's number, its file, and whether that is entered (1) or returned to (2).
pub fn line_marker(line: &str) -> Option<(usize, &str, &str)> {
    let (number, rest) = line.trim_start().strip_prefix('#')?.split_once('"')?;
    let (path, flags) = rest.rsplit_once('"')?;
    Some((number.trim().parse().ok()?, path, flags))
}

/// The path from the work directory to a file that is in it.
pub fn local_file(path: &Path) -> Option<PathBuf> {
    Some(
        path.canonicalize()
            .ok()?
            .strip_prefix(std::env::current_dir().ok()?)
            .ok()?
            .into(),
    )
}

pub fn student_file(path: &Path, inspection: &Inspection) -> Option<String> {
    Some(local_file(path)?.display().to_string()).filter(|name| !inspection.supplied.contains(name))
}
