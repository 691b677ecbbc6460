//! Reads an assignment's folder: its TOML, command files, annotated scripts and records.

mod each;
mod folder;
pub mod foreign;
pub mod groups;
mod kinds;
mod leaderboard;
pub mod place;
pub mod records;
pub mod schema;
pub mod script;
mod test;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

pub use kinds::suite::expand as expand_suite;
use place::{Place, StaffFile, suggest};

use crate::model::assignment::{Assignment, Build, Job, Part, Rules, Sample, Source, Supplied};
use crate::model::options::RunOptions;
use crate::model::policy::Policy;
use crate::model::test::Content;
use crate::support::error::{Context, Error, Result};
use crate::support::pattern::Pattern;

pub const FILE_NAME: &str = "assignment.toml";

/// The assignment in `dir`, without what `grader record` has stored.
pub fn load_unrecorded(dir: &Path) -> Result<Assignment> {
    let dir = if dir.ends_with(FILE_NAME) && dir.is_file() {
        dir.parent().unwrap_or(dir)
    } else {
        dir
    };
    let dir = if dir.as_os_str().is_empty() {
        Path::new(".")
    } else {
        dir
    };
    if !dir.join(FILE_NAME).is_file() {
        return Err(Error::Invalid(format!(
            "{} has no {FILE_NAME}: name an assignment's folder, or make one with `grader init`",
            dir.display()
        )));
    }
    load_folder(dir, None)
}

/// `whole` is the folder of the assignment of which this is a part.
fn load_folder(dir: &Path, whole: Option<&Path>) -> Result<Assignment> {
    let source = StaffFile::read(&dir.join(FILE_NAME))?;
    let root = source.parse_toml()?;
    let top = Place::new(&source, &root);
    let file: schema::File = top.read()?;
    if file.version.is_some_and(|version| version != 1) {
        return Err(top.error(
            "version",
            "this grader reads version 1",
            "install a newer grader, or write 1",
        ));
    }
    let mut finder = Finder::new(dir, saved_on_windows(&source.path))?;
    let name = file.name.clone().unwrap_or_else(|| {
        finder
            .dir
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string()
    });

    let mut parts = Vec::new();
    let mut own = load_part(&file, &top, &mut finder, whole)?;
    if whole.is_some() {
        own.prefix = format!("{name}: ");
        let only_for_whole = [
            "parts",
            "time_budget",
            "jobs",
            "samples",
            "package",
            "late",
            "submission_limit",
        ];
        if let Some(key) = only_for_whole.iter().find(|key| top.has(key)) {
            return Err(top.error(
                key,
                format_args!("a part cannot have `{key}`"),
                "move it to the outer assignment",
            ));
        }
    }
    if !own.jobs.is_empty()
        || !own.sources.is_empty()
        || (own.build.is_some() && file.parts.is_empty())
    {
        parts.push(own);
    } else if file.parts.is_empty() {
        return Err(top.error(
            "",
            "the assignment has nothing to grade",
            "add a [[test]], [[folder]] or [[script]]",
        ));
    } else if let Some(key) = ["submission", "build", "defaults"]
        .iter()
        .find(|key| top.has(key))
    {
        return Err(top.error(
            key,
            format_args!("parts do not inherit [{key}]"),
            "move it into each part",
        ));
    }
    for path in &file.parts {
        finder.file(&top, "parts", &path.join(FILE_NAME))?;
        parts.extend(load_folder(&dir.join(path), Some(&finder.dir))?.parts);
    }

    if let (Some(place), Some(setup)) = (top.table("package"), &file.package.setup) {
        finder.file(&place, "setup", setup)?;
    }
    Ok(Assignment {
        dir: finder.dir,
        name,
        message: file.message,
        parts,
        time_budget: file.time_budget,
        jobs: file.jobs,
        samples: file
            .samples
            .into_iter()
            .map(|(path, score)| Sample {
                path,
                score: score.0,
            })
            .collect(),
        package: file.package,
        policy: Policy {
            late: file.late,
            submission_limit: file.submission_limit,
        },
    })
}

fn load_part(
    file: &schema::File,
    top: &Place,
    finder: &mut Finder,
    whole: Option<&Path>,
) -> Result<Part> {
    let defaults = top.table("defaults");
    let mut jobs: Vec<(usize, Job)> = Vec::new();
    for (index, place) in top.tables("test").iter().enumerate() {
        let place = place.over(defaults.as_ref());
        let mut keys: schema::TestKeys = place.read()?;
        let name = keys
            .name
            .clone()
            .unwrap_or_else(|| format!("test {}", index + 1));
        let found = match keys.each.take() {
            Some(pattern) => each::load(&pattern, &keys, &place, finder)?,
            None => {
                keys.name = Some(name.clone());
                vec![test::load(keys, &place, finder)?]
            }
        };
        jobs.extend(groups::join(found, &name, &place));
    }
    for (table, place) in file.folder.iter().zip(top.tables("folder")) {
        let found = folder::load(
            table,
            &place.over(defaults.as_ref()),
            finder,
            file.folder.len() > 1,
        )?;
        let name = table
            .keys
            .name
            .clone()
            .unwrap_or_else(|| table.path.components().as_path().display().to_string());
        jobs.extend(groups::join(found, &name, &place));
    }
    for (table, place) in file.script.iter().zip(top.tables("script")) {
        let job = script::load(&table.path, &place.over(defaults.as_ref()), finder)?;
        jobs.extend(groups::join(
            vec![job],
            &table.path.to_string_lossy(),
            &place,
        ));
    }
    jobs.sort_by_key(|(position, _)| *position);

    let build = file
        .build
        .as_ref()
        .zip(top.table("build"))
        .map(|(keys, place)| build(keys, &place, finder))
        .transpose()?;
    file.source
        .iter()
        .zip(top.tables("source"))
        .try_for_each(|(rule, place)| check_source(rule, &place))?;

    let folders = [Some(finder.dir.as_path()), whole].into_iter().flatten();
    let reference = folders
        .map(|dir| dir.join("reference"))
        .find(|reference| reference.is_dir());
    let reference = reference
        .map(|path| finder.find(top, "", &path))
        .transpose()?;
    let place = top.table("submission").unwrap_or(top.clone());
    let patterns = |key, list: &[String]| -> Result<Vec<Pattern>> {
        list.iter()
            .map(|text| Pattern::new(text).map_err(|problem| place.error(key, problem, "")))
            .collect()
    };
    let limits = Rules::default();
    let submission = Rules {
        required: patterns("required", &file.submission.required)?,
        optional: patterns("optional", &file.submission.optional)?,
        goes_on: file.submission.goes_on,
        replaces_supplied: file.submission.replaces_supplied,
        max_size: file
            .submission
            .max_size
            .map_or(limits.max_size, |size| size.0.unwrap_or(u64::MAX)),
        max_files: file.submission.max_files.unwrap_or(limits.max_files),
        reference: reference.clone(),
        folder_name: whole
            .and(finder.dir.file_name())
            .map(|name| name.display().to_string()),
    };
    let has_supplied = finder.dir.join("supplied").is_dir();
    let mut supplied = if has_supplied {
        finder.supplied(top, &["supplied/.".into()])?
    } else {
        Vec::new()
    };
    let mut jobs: Vec<_> = jobs.into_iter().map(|(_, job)| job).collect();
    kinds::student_modules::withhold_tests(&mut supplied, &mut jobs)?;
    Ok(Part {
        dir: finder.dir.clone(),
        prefix: String::new(),
        reference,
        submission,
        supplied,
        build,
        sources: file.source.clone(),
        jobs,
        needs: Default::default(),
        shared_directory: file.shared_directory,
        outside: std::mem::take(&mut finder.outside),
        warnings: std::mem::take(&mut finder.warnings),
    })
}

fn build(keys: &schema::Build, place: &Place, finder: &Finder) -> Result<Build> {
    test::check_command(&keys.run, place)?;
    Ok(Build {
        run: keys.run.clone(),
        name: keys.name.clone().unwrap_or_else(|| "build".into()),
        points: keys.points.0,
        goes_on: keys.goes_on,
        options: finder.options(&keys.options, place)?,
    })
}

fn check_source(rule: &Source, place: &Place) -> Result<()> {
    let lists = [
        &rule.banned_includes,
        &rule.banned_functions,
        &rule.required_functions,
    ];
    if lists.iter().all(|list| list.is_empty()) && rule.allowed_includes.is_none() {
        let fix = "add banned_includes, allowed_includes, banned_functions or required_functions";
        return Err(place.error("", "this rule checks nothing", fix));
    }
    for text in &rule.files {
        Pattern::new(text).map_err(|problem| place.error("files", problem, ""))?;
        if [".py", ".java", ".js", ".ts", ".rs", ".go", ".sh", ".s"]
            .iter()
            .any(|other| text.ends_with(other))
        {
            let fix = "source rules read only C and C++; for another language, write a `checker`";
            return Err(place.error("files", format_args!("{text} is not C or C++"), fix));
        }
    }
    let is_name = |name: &&String| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "_:".contains(c))
    };
    match rule.banned_functions.iter().find(|name| !is_name(name)) {
        Some(name) => Err(place.error(
            "banned_functions",
            format_args!("`{name}` is no name"),
            "write it as \"strlen\"",
        )),
        None => Ok(()),
    }
}

fn saved_on_windows(path: &Path) -> bool {
    fs::read(path)
        .is_ok_and(|bytes| bytes.starts_with("\u{feff}".as_bytes()) || bytes.contains(&b'\r'))
}

/// Finds the staff files that an assignment names.
struct Finder {
    dir: PathBuf,
    saved_on_windows: bool,
    outside: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl Finder {
    fn new(dir: &Path, saved_on_windows: bool) -> Result<Self> {
        let dir = dir.canonicalize().or_invalid(dir.display())?;
        Ok(Self {
            dir,
            saved_on_windows,
            outside: Vec::new(),
            warnings: Vec::new(),
        })
    }

    fn locate(&self, place: &Place, key: &str, path: &Path) -> Result<PathBuf> {
        let full = self.dir.join(path);
        full.canonicalize().map_err(|cause| {
            let neighbours = full
                .parent()
                .and_then(|parent| fs::read_dir(parent).ok())
                .into_iter()
                .flatten()
                .flatten();
            let names: Vec<_> = neighbours
                .map(|entry| entry.file_name().display().to_string())
                .collect();
            let fix = suggest(
                &full.file_name().unwrap_or_default().to_string_lossy(),
                &names,
            );
            place.error(
                key,
                format_args!("cannot find {}: {cause}", full.display()),
                fix,
            )
        })
    }

    fn find(&mut self, place: &Place, key: &str, path: &Path) -> Result<PathBuf> {
        let found = self.locate(place, key, path)?;
        if !found.starts_with(&self.dir) {
            self.outside.push(found.clone());
        }
        Ok(found)
    }

    fn file(&mut self, place: &Place, key: &str, path: &Path) -> Result<PathBuf> {
        let found = self.find(place, key, path)?;
        if !found.is_file() {
            return Err(place.error(
                key,
                format_args!("{} is not a regular file", path.display()),
                "",
            ));
        }
        Ok(found)
    }

    fn content(&mut self, place: &Place, key: &str, path: &Path) -> Result<Content> {
        let found = self.file(place, key, path)?;
        Ok(if self.saved_on_windows {
            Content::WindowsFile(found)
        } else {
            Content::File(found)
        })
    }

    fn supplied(&mut self, place: &Place, paths: &[String]) -> Result<Vec<Supplied>> {
        let one = |text: &String| {
            let path = Path::new(text);
            let from = self.find(place, "supplied", path)?;
            if self.dir.starts_with(&from) {
                return Err(place.error(
                    "supplied",
                    "this would hand the whole assignment to students' code",
                    "",
                ));
            }
            let to = match crate::support::tree::inner_path(path) {
                _ if text.ends_with("/.") => PathBuf::new(),
                Some(inner) => inner,
                None => path.file_name().unwrap_or_default().into(),
            };
            Ok(Supplied { from, to })
        };
        paths.iter().map(one).collect()
    }

    /// Paths of the machine are left for `runner` to find: they may exist only where the grading happens.
    fn options(&self, keys: &schema::OptionKeys, place: &Place) -> Result<RunOptions> {
        let paths = |key, verb, paths: &Option<Vec<PathBuf>>| {
            let one = |path: &PathBuf| match path
                .is_relative()
                .then(|| self.locate(place, key, path))
                .transpose()?
            {
                Some(found)
                    if self.dir.starts_with(&found) && (key == "rw" || self.dir == found) =>
                {
                    Err(place.error(
                        key,
                        format_args!("this would let students' code {verb} the whole assignment"),
                        "",
                    ))
                }
                found => Ok(found.unwrap_or_else(|| path.clone())),
            };
            paths.iter().flatten().map(one).collect::<Result<Vec<_>>>()
        };
        let schema::OptionKeys {
            timeout,
            net,
            tty,
            gpu,
            ..
        } = *keys;
        let env = keys
            .env
            .as_ref()
            .map(schema::Env::words)
            .unwrap_or_default();
        Ok(RunOptions {
            timeout,
            limits: keys.limits(),
            ro: paths("ro", "read", &keys.ro)?,
            rw: paths("rw", "change", &keys.rw)?,
            env,
            net,
            tty,
            gpu,
            ..RunOptions::default()
        })
    }
}
