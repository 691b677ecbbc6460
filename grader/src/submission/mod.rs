//! A submission, as students really hand it in: a folder or a zip, copied safely into a directory of ours.

mod listing;
mod select;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use listing::{Entry, Listing, Origin};
use runner::Size;

use crate::model::assignment::{Part, Rules, Supplied, staff_files};
use crate::support::error::{Context, Error, Result};
use crate::support::files::unix_text;
use crate::support::text;
use crate::support::tree;

/// A script that is longer than this is mostly data, and is copied as it is.
const LONGEST_SCRIPT: u64 = 1 << 20;

/// What came of copying a submission. All sentences are for the student.
#[derive(Debug, Default)]
pub struct Intake {
    pub files: Vec<String>,
    pub notes: Vec<String>,
    /// Why it cannot be graded: it is too large or damaged, or lacks a required file.
    pub refusal: Option<String>,
}

enum Failure {
    /// The submission's fault.
    Refused(String),
    Ours(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

pub struct Submission {
    /// The listing, or why there can be none.
    listing: Result<Listing, String>,
}

impl Submission {
    /// Lists a folder, a zip or a lone file. What is `excluded` is not part of it, even if it lies inside.
    pub fn open(path: &Path, excluded: &[PathBuf]) -> Result<Self> {
        let path = path.canonicalize().or_invalid(format_args!(
            "cannot find the submission {}",
            path.display()
        ))?;
        let listed = if path.is_dir() {
            Listing::of_folder(&path, excluded)
        } else if path.is_file() && is_zip(&path) {
            Listing::of_zip(&path)
        } else {
            return Err(Error::Invalid(format!(
                "the submission {} is neither a folder nor a zip file",
                path.display()
            )));
        };
        Self::from_listing(listed)
    }

    pub fn empty() -> Self {
        Self {
            listing: Ok(Listing::default()),
        }
    }

    fn from_listing(listed: Result<Listing, Failure>) -> Result<Self> {
        match listed {
            Ok(listing) => Ok(Self {
                listing: Ok(listing),
            }),
            Err(Failure::Refused(why)) => Ok(Self { listing: Err(why) }),
            Err(Failure::Ours(error)) => Err(error),
        }
    }

    /// Enters the folders that hold everything, whatever the rules would say. Returns their path.
    pub fn enter_lone_folder(&mut self) -> Option<String> {
        let Listing {
            entries, folders, ..
        } = self.listing.as_mut().ok()?;
        let (first, last) = (&entries.first()?.name, &entries.last()?.name);
        let folder = first[..=first.find('/')?].to_owned();
        last.starts_with(&folder).then(|| {
            entries
                .iter_mut()
                .for_each(|entry| drop(entry.name.drain(..folder.len())));
            *folders = folders
                .iter()
                .filter_map(|name| Some(name.strip_prefix(&folder)?.to_owned()))
                .collect();
            folder
        })
    }

    /// The files of a folder that `rules` take, less its binaries: each name, and where the file is.
    fn sources(&self, rules: &Rules) -> Vec<(String, PathBuf)> {
        let entries = self
            .listing
            .as_ref()
            .map_or(&[][..], |listing| &listing.entries);
        let files = select::select(entries, rules, &[]).files.into_iter();
        let source = |(name, entry): (String, &Entry)| match &entry.origin {
            Origin::File(path)
                if !is_native(&magic(path))
                    && !name.ends_with(".class")
                    && !name.ends_with('~') =>
            {
                Some((name, path.clone()))
            }
            _ => None,
        };
        files.filter_map(source).collect()
    }

    /// Copies what `rules` take into the directory `to`. An error is never the student's fault.
    pub fn copy_to(&mut self, to: &Path, rules: &Rules) -> Result<Intake> {
        // An upload form that takes one file gets a zip, and hands it over unopened.
        if let Ok(Listing { entries, .. }) = &self.listing
            && let [
                Entry {
                    name,
                    origin: Origin::File(path),
                    ..
                },
            ] = &entries[..]
            && name.to_lowercase().ends_with(".zip")
            && !rules.required.is_empty()
            && !rules
                .required
                .iter()
                .chain(&rules.optional)
                .any(|pattern| pattern.spelling(name).is_some())
        {
            return Self::from_listing(Listing::of_zip(path))?.copy_to(to, rules);
        }
        let copied = match &mut self.listing {
            Ok(listing) => copy(listing, to, rules),
            Err(why) => Err(Failure::Refused(why.clone())),
        };
        match copied {
            Ok(intake) => Ok(intake),
            Err(Failure::Refused(why)) => Ok(Intake {
                refusal: Some(why),
                ..Intake::default()
            }),
            Err(Failure::Ours(error)) => Err(error),
        }
    }
}

/// Puts the student's files and the supplied ones into `dir`.
pub fn fill(dir: &Path, part: &Part, submission: &mut Submission) -> Result<Intake> {
    let student_last = part.submission.replaces_supplied;
    if student_last {
        install(&part.supplied, dir)?;
    }
    let mut intake = submission.copy_to(dir, &part.submission)?;
    if !student_last {
        install(&part.supplied, dir)?;
        let supplied = staff_files(&part.supplied)?;
        intake.files.retain(|name| {
            !supplied
                .iter()
                .any(|(to, _)| to.as_os_str() == name.as_str())
        });
    }
    Ok(intake)
}

/// The source files of a part's reference, if it has one: each name, and where the file is.
pub fn reference_sources(part: &Part) -> Result<Option<Vec<(String, PathBuf)>>> {
    let sources = |path| Ok(Submission::open(path, &[])?.sources(&part.submission));
    part.reference.as_deref().map(sources).transpose()
}

fn copy(listing: &mut Listing, to: &Path, rules: &Rules) -> Result<Intake, Failure> {
    let reference = rules
        .reference
        .as_ref()
        .map(|path| Listing::of_folder(path, &[]))
        .transpose()?
        .unwrap_or_default();
    let model: Vec<String> = reference
        .entries
        .iter()
        .map(|entry| entry.name.clone())
        .collect();
    let entries = listing.entries.clone();
    let selection = select::select(&entries, rules, &model);
    let too_much = |limit: String| {
        Failure::Refused(format!(
            "The submission has more than {limit}: hand in only your own source files."
        ))
    };
    let too_large = || too_much(format!("{}B of files", Size(Some(rules.max_size))));
    if selection.files.len() > rules.max_files {
        return Err(too_much(format!("{} files", rules.max_files)));
    } else if selection
        .files
        .values()
        .fold(0u64, |sum, entry| sum.saturating_add(entry.size))
        > rules.max_size
    {
        return Err(too_large());
    }

    let folders = listing
        .folders
        .iter()
        .filter_map(|folder| folder.strip_prefix(selection.wrapper));
    for folder in folders
        .filter(|folder| rules.takes(folder))
        .take(rules.max_files)
        .filter(|it| !to.join(it).exists())
    {
        tree::force_dir(to, Path::new(folder)).or_fault("cannot copy a folder")?;
    }
    let mut intake = Intake {
        notes: selection.notes,
        ..Intake::default()
    };
    let (mut binaries, mut converted, mut made_executable) = (Vec::new(), Vec::new(), Vec::new());
    let mut room = rules.max_size;
    for (name, entry) in &selection.files {
        let asked_for = rules.required.iter().any(|pattern| pattern.text == *name);
        let executable = entry.executable;
        let written = listing.read(entry, |file| {
            let mut file = file.take(room.saturating_add(1));
            let written = write_fixed(&mut file, to, Path::new(name), executable, asked_for)?;
            Ok((written, file.limit().checked_sub(1)))
        })?;
        room = written.1.ok_or_else(too_large)?;
        let Some(fixed) = written.0 else {
            binaries.push(name);
            continue;
        };
        converted.extend(fixed.line_endings.then_some(name));
        made_executable.extend(fixed.execute_bit.then_some(name));
        intake.files.push(name.clone());
    }
    for (names, what) in [
        (
            listing.irregular.iter().collect(),
            "Links, special files and paths that leave the submission were left out",
        ),
        (
            binaries,
            "Compiled programs were left out, since the grader builds its own",
        ),
        (converted, "Windows line endings were converted in"),
        (made_executable, "Scripts were made executable"),
    ] {
        if !names.is_empty() {
            intake
                .notes
                .push(format!("{what}: {}.", text::list(&names)));
        }
    }
    if listing.has_macos_files {
        intake
            .notes
            .push("The files that macOS adds (__MACOSX, .DS_Store) were ignored.".into());
    }
    let missing = rules
        .required
        .iter()
        .filter(|pattern| !intake.files.iter().any(|name| pattern.matches(name)));
    let missing: Vec<&str> = missing.map(|pattern| pattern.text.as_str()).collect();
    if !missing.is_empty() {
        let files = if missing.len() == 1 {
            "A required file is"
        } else {
            "Required files are"
        };
        let sentence = format!("{files} missing: {}.", missing.join(", "));
        if rules.goes_on {
            intake.notes.push(sentence)
        } else {
            intake.refusal = Some(sentence)
        }
    }
    Ok(intake)
}

struct Fixed {
    line_endings: bool,
    execute_bit: bool,
}

/// Writes a file so that, if it is a script, it runs. A native binary is dropped, unless `keep_binary`.
fn write_fixed(
    from: &mut impl Read,
    root: &Path,
    name: &Path,
    executable: bool,
    keep_binary: bool,
) -> io::Result<Option<Fixed>> {
    let mut start = Vec::new();
    from.by_ref().take(LONGEST_SCRIPT).read_to_end(&mut start)?;
    if is_native(&start) && !keep_binary {
        return tree::force_dir(root, name.parent().unwrap_or(Path::new(""))).map(|_| None);
    }
    let extension = name.extension().unwrap_or_default();
    let is_script =
        start.starts_with(b"#!") || start.starts_with("\u{feff}#!".as_bytes()) || extension == "sh";
    let is_makefile = extension == "mk"
        || name
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case("makefile"));
    let length = start.len();
    if (is_script || is_makefile || extension == "bash") && (length as u64) < LONGEST_SCRIPT {
        start = unix_text(start);
    }
    let mode = if executable || is_script || start.starts_with(b"\x7fELF") {
        0o755
    } else {
        0o644
    };
    tree::force_file(root, name, mode, |file| {
        file.write_all(&start)
            .and_then(|()| io::copy(from, file))
            .map(drop)
    })?;
    Ok(Some(Fixed {
        line_endings: start.len() != length,
        execute_bit: is_script && !executable,
    }))
}

/// ELF, an archive of objects, Mach-O, or a Windows program.
fn is_native(start: &[u8]) -> bool {
    let magics: [&[u8]; 5] = [
        b"\x7fELF",
        b"!<arch>\n",
        b"\xcf\xfa\xed\xfe",
        b"\xca\xfe\xba\xbe\0\0\0\x02",
        b"MZ\x90\0",
    ];
    magics.iter().any(|magic| start.starts_with(magic))
}

/// The first bytes of a file, or none if it cannot be read.
fn magic(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    _ = File::open(path).and_then(|file| file.take(8).read_to_end(&mut start));
    start
}

fn is_zip(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
        || magic(path).starts_with(b"PK")
}

/// Copies staff's files over whatever is in `dir`.
pub fn install(supplied: &[Supplied], dir: &Path) -> Result<()> {
    for (to, from) in staff_files(supplied)? {
        let copy = || {
            let metadata = from.metadata()?;
            if metadata.is_dir() {
                tree::force_dir(dir, &to)?;
            } else if metadata.is_file() {
                write_fixed(
                    &mut File::open(&from)?,
                    dir,
                    &to,
                    metadata.mode() & 0o100 != 0,
                    true,
                )?;
            }
            io::Result::Ok(())
        };
        copy().or_fault(format_args!("cannot copy {}", from.display()))?;
    }
    Ok(())
}
